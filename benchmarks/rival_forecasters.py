"""Chronos-2 and LightGBM as day-ahead forecasters, for forecasting.py.

Each takes the counts so far and the rows to forecast, and gives those rows a mean and a median.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from genrotda.forecast.conditions import special_days

CONTEXT_HOURS = 1024
TRAINING_ROWS = 300_000


@cache
def chronos_pipeline() -> Any:
    from chronos import Chronos2Pipeline  # here, so that LightGBM's process does not load torch

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def chronos(known: pd.DataFrame, ahead: pd.DataFrame) -> pd.DataFrame:
    """Untrained, on each station's last 1,024 hours."""
    counts = _by_hour(known, known.hour.max())[ahead.station_id.unique()].tail(CONTEXT_HOURS)
    series = [counts[station].to_numpy(np.float32, copy=True) for station in counts]
    levels = [0.05, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95]
    quantiles, _ = chronos_pipeline().predict_quantiles(
        series, prediction_length=ahead.hour.nunique(), quantile_levels=[0.5, *levels]
    )
    values = np.concatenate([station[0].numpy() for station in quantiles]).clip(0)
    # It gives quantiles only. The mean of evenly spaced ones is close to the mean.
    return ahead.assign(mean=values[:, 1:].mean(axis=1), median=values[:, 0].round())


def lightgbm(
    known: pd.DataFrame, ahead: pd.DataFrame, weather: pd.DataFrame | None, holidays: str | None
) -> pd.DataFrame:
    """One Poisson model for all stations, on counts up to the midnight before each row."""
    from lightgbm import LGBMRegressor

    counts = _by_hour(known, ahead.hour.max())
    counts = counts.reindex(columns=counts.columns.union(ahead.station_id.unique()))
    by_station, by_hour = _features(counts, weather, holidays)

    def features(rows: pd.DataFrame) -> pd.DataFrame:
        hour = counts.index.get_indexer(rows.hour)
        station = counts.columns.get_indexer(rows.station_id)
        own = {name: table.to_numpy()[hour, station] for name, table in by_station.items()}
        return by_hour.iloc[hour].reset_index(drop=True).assign(**own)

    training = known.sample(min(len(known), TRAINING_ROWS), random_state=0)
    model = LGBMRegressor(
        objective="poisson",
        n_estimators=400,
        learning_rate=0.05,
        min_child_samples=200,
        colsample_bytree=0.6,
        n_jobs=1,
        verbose=-1,
    )
    mean = model.fit(features(training), training.trips).predict(features(ahead))
    return ahead.assign(mean=mean, median=stats.poisson.median(mean))


def _by_hour(known: pd.DataFrame, end: pd.Timestamp) -> pd.DataFrame:
    """Hours by stations. Weeks without any count are cut out, so that older ones stay of use."""
    counts = known.pivot(index="hour", columns="station_id", values="trips")
    counts = counts.reindex(pd.date_range(counts.index[0].normalize(), end, freq="h"))
    weeks_ago = (end - counts.index).days // 7
    return counts[counts.notna().any(axis=1).groupby(weeks_ago).transform("any")]


def _features(
    counts: pd.DataFrame, weather: pd.DataFrame | None, holidays: str | None
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    times = counts.index
    hour, weekday, weekend = times.hour, times.day_of_week, times.day_of_week >= 5

    def earlier_mean(table: pd.DataFrame, groups: list, half_life: float) -> pd.DataFrame:
        """Over the earlier rows of each row's group, with the newer ones counting more."""
        means = [rows.ewm(halflife=half_life).mean().shift() for _, rows in table.groupby(groups)]
        return pd.concat(means).sort_index()

    def up_to_midnight(table: pd.DataFrame, hours: int) -> pd.DataFrame:
        so_far = table.rolling(hours, min_periods=1).mean().shift()
        return so_far.reindex(times.normalize()).set_axis(times)

    by_station = {
        "yesterday": counts.shift(24),
        "last_week": counts.shift(168),
        "this_hour_lately": earlier_mean(counts, [hour, weekend], 4),
        "this_hour": earlier_mean(counts, [hour, weekend], 20),
        "this_weekday": earlier_mean(counts, [hour, weekday], 6),
        **{f"last_{hours}_hours": up_to_midnight(counts, hours) for hours in (6, 24, 168, 672)},
    }
    city = {f"city_{name}": table.mean(axis=1) for name, table in by_station.items()}
    by_hour = pd.DataFrame(city).assign(hour=hour, weekday=weekday)
    if weather is not None:
        now = weather.set_index("hour").reindex(times)
        change = now - up_to_midnight(now, 168)
        lately = now.rolling(4, min_periods=1).mean()
        by_hour = by_hour.join([now, change.add_suffix("_change"), lately.add_suffix("_lately")])
    if holidays:
        kinds = special_days(holidays, times.normalize().unique()).kind
        by_hour = by_hour.join(
            pd.get_dummies(kinds).drop(columns="").reindex(times, method="ffill")
        )
    return by_station, by_hour
