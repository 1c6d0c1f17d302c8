"""Every count that the rows reveal.

A row's lags are the labels of earlier hours. So besides its own label, a row reveals four counts
and the total of the last day. An unlabelled row does so too.
"""

import numpy as np
import pandas as pd

LAGS = ["lag_1", "lag_2", "lag_24", "mean_3", "mean_24"]
LARGEST_LAG = 20  # as log(1 + count): no station has so many trips
HOURS_AGO = {"ago_1": 1, "ago_2": 2, "ago_3": 3, "ago_24": 24}
_A_MONDAY = pd.Timestamp("1970-01-05")


def as_counts(X: pd.DataFrame) -> pd.DataFrame:
    """Each row's `time`, in wall-clock hours from a Monday's midnight, and its lags in trips."""
    lags = np.expm1(X[LAGS].astype(float).clip(upper=LARGEST_LAG))
    third = 3 * lags.mean_3 - lags.lag_1 - lags.lag_2
    columns = {
        "time": (X.hour.dt.tz_localize(None) - _A_MONDAY) // pd.Timedelta(hours=1),
        "ago_1": lags.lag_1,
        "ago_2": lags.lag_2,
        "ago_3": third.clip(lower=0),  # it can fall below 0 after an hour that was not observed
        "ago_24": lags.lag_24,
        "last_day": 24 * lags.mean_24,
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def known_counts(rows: pd.DataFrame, lags_as_labels: bool) -> pd.DataFrame:
    """A row for each station-hour whose count is known, even if several rows reveal it."""
    where = rows[["target", "station"]]
    parts = [where.assign(time=rows.time, trips=rows.trips).dropna()]
    if lags_as_labels:
        for column, hours in HOURS_AGO.items():
            parts.append(where.assign(time=rows.time - hours, trips=rows[column]))
    return pd.concat(parts).drop_duplicates(["target", "station", "time"])
