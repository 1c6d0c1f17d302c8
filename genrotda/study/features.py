"""The stable features A and the transfer features T of each station-hour."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

CALENDAR = ["hour_sin", "hour_cos", "weekday_sin", "weekday_cos", "weekend"]
TRANSFER = ["lag_1", "lag_2", "lag_24", "mean_3", "mean_24"]
# lag_3 is the count 3 hours earlier, and mean_6 is the mean of the last 6 hours.
LAG_NAME = re.compile(r"(lag|mean)_([1-9]\d{0,3})")


def add_features(demand: pd.DataFrame, lags: Sequence[str] = TRANSFER) -> pd.DataFrame:
    """The rows of `demand` that have all their lags, with calendar and lag columns."""
    counts = demand.pivot(index="hour", columns="station_id", values="trips")
    counts = counts.reindex(pd.date_range(counts.index[0], counts.index[-1], freq="h"))
    cell = counts.index.get_indexer(demand.hour), counts.columns.get_indexer(demand.station_id)
    hour, weekday = demand.hour.dt.hour / 24, demand.hour.dt.day_of_week / 7
    rows = demand.assign(
        # Rounded, since the last digits of a sine differ between processors.
        hour_sin=np.sin(2 * np.pi * hour).round(6),
        hour_cos=np.cos(2 * np.pi * hour).round(6),
        weekday_sin=np.sin(2 * np.pi * weekday).round(6),
        weekday_cos=np.cos(2 * np.pi * weekday).round(6),
        weekend=(demand.hour.dt.day_of_week >= 5).astype(float),
        **{name: np.log1p(_look_back(counts, name).to_numpy()[cell]) for name in lags},
    )
    rows.attrs = {}
    return rows.dropna(subset=lags).reset_index(drop=True)


def _look_back(counts: pd.DataFrame, name: str) -> pd.DataFrame:
    """One lag, hours by stations. For an unobserved hour, the last observed one stands in."""
    kind, number = name.split("_")
    hours = int(number)
    if kind == "mean":
        return counts.rolling(hours, min_periods=1).mean().ffill().shift(1)
    if hours % 24 == 0:  # the same hour of the last observed day
        return counts.groupby(counts.index.hour).ffill().shift(hours)
    return counts.ffill().shift(hours)


def locate(source: pd.DataFrame, target: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Columns that tell the anchor where each station is, and a sentence on what they are."""
    both = pd.concat([table.drop_duplicates("station_id") for table in (source, target)])
    places = both.groupby("station_id")[["lat", "lng"]].first()
    unknown = int(places.isna().any(axis=1).sum())
    if unknown == len(places):
        note = "No station has a position, so its rank among the sorted ids stands in."
        return pd.DataFrame({"station_rank": np.arange(len(places))}, places.index), note
    note = "Every station has a position."
    if unknown:
        note = f"{unknown} of {len(places)} stations have no position; the city's centre stands in."
    return places.fillna(places.median()), note
