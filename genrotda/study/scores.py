"""Scores in trips, by way of sums that can be added over days, hours or stations."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

SCORES = ["mae", "mae_whole", "rmse", "r2", "bias"]


def score(trips: ArrayLike, predicted: ArrayLike, whole: ArrayLike) -> pd.Series:
    """The five scores of one forecast. `whole`, such as its median, is rounded for `mae_whole`."""
    sums = _terms(trips, predicted, whole).sum().to_frame().T
    return scores_of(sums).iloc[0]


def error_sums(test: pd.DataFrame, predicted: ArrayLike, whole: ArrayLike) -> pd.DataFrame:
    """Sums for each `group`, three times: `by` day, by hour of the day, and by station size."""
    terms = _terms(test.trips, predicted, whole)
    groupings = {"day": test.day, "hour": test.hour.dt.hour, "size": test["size"]}
    sums = {by: terms.groupby(group.to_numpy()).sum() for by, group in groupings.items()}
    return pd.concat(sums, names=["by", "group"]).reset_index()


def scores_of(total: pd.DataFrame) -> pd.DataFrame:
    """The scores for each row of sums."""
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


def _terms(trips: ArrayLike, predicted: ArrayLike, whole: ArrayLike) -> pd.DataFrame:
    trips, predicted = np.asarray(trips, float), np.asarray(predicted, float)
    return pd.DataFrame(
        {
            "rows": 1,
            "absolute": np.abs(predicted - trips),
            "absolute_whole": np.abs(np.asarray(whole, float).round() - trips),
            "squared": (predicted - trips) ** 2,
            "predicted": predicted,
            "trips": trips,
            "trips_squared": trips**2,
        }
    )
