"""How far a result can move on another processor, and rankings that respect it.

Last digits decide where a tree splits, so one fit's score changes a little, and at random. A mean
over several fits changes less. `docs/checking.md` has the measurements.
"""

import numpy as np
import pandas as pd

# For the difference between two methods in one fit each, in trips.
_ONE_FIT = {"mae": 0.011, "rmse": 0.025}


def tolerance(fits: int, score: str = "mae") -> float:
    """A mean difference over this many fits shows nothing if it is smaller than this."""
    return _ONE_FIT[score] / np.sqrt(fits)


def sides(differences: pd.DataFrame, tolerance: float | pd.Series) -> tuple[pd.Index, pd.Index]:
    """The rows whose interval lies clearly below zero, and those clearly above it."""
    below, above = differences.high < -tolerance, differences.low > tolerance
    return differences.index[below], differences.index[above]


def ranking(scores: pd.Series, tolerance: float) -> str:
    """From the lowest score up, such as "A ≈ B < C". Neighbours within `tolerance` get a ≈."""
    ordered = scores.sort_values()
    tier = (ordered.diff() > tolerance).cumsum().reindex(scores.index)
    return " < ".join(" ≈ ".join(tied.index) for _, tied in scores.groupby(tier))


def lowest(scores: pd.Series, tolerance: float) -> str:
    """The name with the lowest score or, if others are within `tolerance` of it, all of them."""
    return " ≈ ".join(scores.index[scores <= scores.min() + tolerance])
