"""The simple forecasts that any model has to beat, and the error that none can."""

import numpy as np
import pandas as pd
from scipy import stats


def naive_forecasts(past: pd.DataFrame, current: pd.DataFrame) -> pd.DataFrame:
    """For each row of `current`, forecasts from counts that are at least a day old.

    "Profile mean" is the mean so far of this station, hour and type of day, in `current`. Where
    that has no value yet, `past` stands in; where a lag is unobserved, the profile mean does.
    """

    def slots(table: pd.DataFrame) -> list[pd.Series]:
        return [table.station_id, table.hour.dt.hour, table.hour.dt.day_of_week >= 5]

    ordered = current.sort_values("hour")
    so_far = ordered.trips.groupby(slots(ordered))
    profile = ((so_far.cumsum() - ordered.trips) / so_far.cumcount()).reindex(current.index)
    before = past.trips.groupby(slots(past)).mean()
    profile = profile.fillna(before.reindex(slots(current)).set_axis(current.index)).fillna(0)
    counts = current.set_index(["station_id", "hour"]).trips

    def days_ago(days: int) -> pd.Series:
        then = [current.station_id, current.hour - pd.Timedelta(days=days)]
        return counts.reindex(then).set_axis(current.index).fillna(profile)

    return pd.DataFrame(
        {
            "Always zero": 0.0,
            "Same hour yesterday": days_ago(1),
            "Same hour last week": days_ago(7),
            "Profile mean": profile,
        }
    )


def counting_noise(rates: np.ndarray) -> pd.Series:
    """The scores of the true mean and median, if counts were Poisson at exactly these rates."""
    counts = stats.poisson(rates)

    def mae(forecast: np.ndarray) -> float:
        shortfall = forecast * counts.cdf(forecast) - rates * counts.cdf(forecast - 1)
        return np.mean(rates - forecast + 2 * shortfall)

    rmse = np.sqrt(rates.mean())  # a Poisson count's variance is its rate
    return pd.Series(
        {"mae": mae(rates), "mae_whole": mae(counts.median()), "rmse": rmse, "bias": 0}
    )
