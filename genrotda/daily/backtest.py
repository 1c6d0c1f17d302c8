"""`backtest`: make the daily forecast again on past days, and score it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from tqdm import tqdm

from genrotda.data.checks import check_demand, without_strays
from genrotda.data.sources import Input
from genrotda.data.weather import Weather, read_weather
from genrotda.forecast.forecaster import DemandForecaster
from genrotda.forecast.totals import totals

OURS, LAST_WEEK = "Forecaster (ours)", "Same hour last week"
_HOUR, _WEEK = pd.Timedelta(hours=1), pd.Timedelta(days=7)


@dataclass
class Backtest:
    """Each forecast beside what was counted (`trips`), and the count a week before (`last_week`).

    Both are NaN where they were not observed. `counts_end` says which forecast a row is from.
    """

    hours: pd.DataFrame  # for each station and hour
    days: pd.DataFrame  # for the whole city and each day

    @property
    def scores(self) -> pd.DataFrame:
        """Both forecasts, on the station-hours and the whole days for which both can be scored."""
        hours = self.hours.dropna()
        days = whole_days(self.days.dropna())
        ours = scores_of(hours, days, mean="mean", whole="median") | {
            "covered": hours.trips.between(hours.low, hours.high).mean(),
            "daily_covered": days.trips.between(days.low, days.high).mean(),
        }
        last_week = scores_of(hours, days, mean="last_week", whole="last_week")
        return pd.DataFrame([ours, last_week], pd.Index([OURS, LAST_WEEK], name="method"))


def scores_of(hours: pd.DataFrame, days: pd.DataFrame, mean: str, whole: str) -> dict[str, float]:
    """Of the forecast whose mean, and whose whole numbers, are in the columns with these names."""
    errors = hours[mean] - hours.trips
    return {
        "mae_whole": (hours[whole] - hours.trips).abs().mean(),
        "rmse": np.sqrt(errors.pow(2).mean()),
        "bias": errors.mean() / np.float64(hours.trips.mean()),
        "daily_error": (days[mean] / days.trips - 1).abs().mean(),
    }


def whole_days(days: pd.DataFrame) -> pd.DataFrame:
    """A day has 23 hours when the clocks go forward. One without trips has no relative error."""
    return days[(days.hours >= 23) & (days.trips > 0)]


def backtest(
    forecaster: DemandForecaster,
    demand: pd.DataFrame,
    weather: Weather | None = None,
    days: int = 7,
    at: int = 0,
    n_jobs: int = 2,
) -> Backtest:
    """On each of the last `days` days, fit on the counts before `at` o'clock, and forecast."""
    check_demand(demand, "demand")
    starts = starts_of(demand, forecaster.horizon, days, at)
    if weather is not None:
        weather = read_weather(weather, demand.attrs.get("timezone"))

    def one_day(start: pd.Timestamp) -> tuple[pd.DataFrame, pd.DataFrame]:
        return daily_forecast(forecaster, demand[demand.hour < start], weather)

    calls = Parallel(n_jobs, return_as="generator")(map(delayed(one_day), starts))
    results = tqdm(calls, "Backtest", len(starts), leave=False, unit="day", disable=None)
    hours, by_day = (pd.concat(tables, ignore_index=True) for tables in zip(*results, strict=True))
    return Backtest(_beside_counts(hours, demand), _beside_totals(by_day, hours, demand))


def daily_forecast(
    forecaster: DemandForecaster,
    demand: pd.DataFrame,
    weather: Weather | None = None,
    new_stations: Input | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The daily job: fit on every count, and forecast each station-hour and each day's total."""
    fitted = clone(forecaster).fit(demand, weather=weather)
    hours, replay = fitted.forecast_and_replay(demand, weather, new_stations)
    days = totals(hours, replay, by="day")
    counts_end = demand.hour.max() + _HOUR
    return hours.assign(counts_end=counts_end), days.assign(counts_end=counts_end)


def starts_of(demand: pd.DataFrame, horizon: int, days: int, at: int) -> pd.DatetimeIndex:
    """The last `days` times at `at` o'clock that follow a count, and can be scored."""
    if days < 1 or at not in range(24):
        raise ValueError(f"days must be 1 or more, and at from 0 to 23, not {days} and {at}.")
    observed = pd.DatetimeIndex(demand.hour.unique()).sort_values()
    usable = (
        (observed.hour == at)
        & (observed - _HOUR).isin(observed)
        & (observed - _WEEK).normalize().isin(observed.normalize())
        & (observed + (horizon - 1) * _HOUR <= observed[-1])
    )
    if not usable.any():
        raise ValueError(
            f"The backtest needs a week of counts before {at:02}:00 of some day, and "
            f"{horizon} hours after it. The counts run from {observed[0]} to {observed[-1]}."
        )
    return observed[usable][-days:]


def _beside_counts(hours: pd.DataFrame, demand: pd.DataFrame) -> pd.DataFrame:
    counts = demand.set_index(["station_id", "hour"]).trips
    return hours.assign(
        trips=counts.reindex([hours.station_id, hours.hour]).to_numpy(float),
        last_week=counts.reindex([hours.station_id, hours.hour - _WEEK]).to_numpy(float),
    )


def _beside_totals(days: pd.DataFrame, hours: pd.DataFrame, demand: pd.DataFrame) -> pd.DataFrame:
    """The city's trips include those of a station that opened after the forecast was made."""
    city = without_strays(demand).groupby("hour").trips.sum()
    covered = hours[["counts_end", "hour"]].drop_duplicates()
    covered = covered.assign(
        day=covered.hour.dt.normalize(),
        trips=city.reindex(covered.hour).to_numpy(float),
        last_week=city.reindex(covered.hour - _WEEK).to_numpy(float),
    )
    sums = covered.groupby(["counts_end", "day"])[["trips", "last_week"]].sum(skipna=False)
    return days.join(sums, on=["counts_end", "day"])
