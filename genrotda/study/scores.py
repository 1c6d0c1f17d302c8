"""Scores in trips, by way of sums that can be added over days, hours or stations."""

import numpy as np
import pandas as pd

SCORES = ["mae", "mae_whole", "rmse", "r2", "bias"]
_SUMS = ["rows", "absolute", "absolute_whole", "squared", "predicted", "trips", "trips_squared"]


def error_sums(test: pd.DataFrame, predicted: np.ndarray, whole: np.ndarray) -> pd.DataFrame:
    """Sums for each `group`, three times: `by` day, by hour of the day, and by station size."""
    trips = test.trips.to_numpy(float)
    terms = pd.DataFrame(
        {
            "rows": 1,
            "absolute": np.abs(predicted - trips),
            "absolute_whole": np.abs(whole - trips),
            "squared": (predicted - trips) ** 2,
            "predicted": predicted,
            "trips": trips,
            "trips_squared": trips**2,
        }
    )
    groupings = {"day": test.day, "hour": test.hour.dt.hour, "size": test["size"]}
    sums = {by: terms.groupby(group.to_numpy()).sum() for by, group in groupings.items()}
    return pd.concat(sums, names=["by", "group"]).reset_index()


def scores_of(sums: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The scores for each combination of `keys`, from error sums of one grouping."""
    total = sums.groupby(keys, sort=False)[_SUMS].sum()
    spread = total.trips_squared - total.trips**2 / total.rows
    return pd.DataFrame(
        {
            "mae": total.absolute / total.rows,
            "mae_whole": total.absolute_whole / total.rows,
            "rmse": np.sqrt(total.squared / total.rows),
            "r2": 1 - total.squared / spread,
            "bias": total.predicted / total.trips - 1,
        }
    )
