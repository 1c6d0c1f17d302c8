"""Gradient boosting that is quick on weighted rows.

Boosting first sorts each column's values into a few bins. With weights, scikit-learn 1.9 needs
longer for that than for growing the trees, unless a column has few values already.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.ensemble import HistGradientBoostingRegressor


def binned(inputs: ArrayLike, bins: int) -> np.ndarray:
    """A copy in which each value is the nearest of its column's `bins` quantiles.

    A tree splits halfway between two values. So it sends a new row to the nearest quantile too,
    and new rows need no binning.
    """
    copy = np.array(inputs, dtype=float)
    shares = (np.arange(bins) + 0.5) / bins
    for column in copy.T:
        levels = np.unique(np.quantile(column, shares, method="inverted_cdf"))
        # One level would erase a column that is nearly always the same.
        if len(levels) > 1 and len(np.unique(column)) > bins:
            halfway = (levels[:-1] + levels[1:]) / 2
            column[:] = levels[np.searchsorted(halfway, column)]
    return copy


class BinnedBoosting(HistGradientBoostingRegressor):
    """scikit-learn's boosting, fitted on `binned` columns."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return super().fit(binned(X, self.max_bins), y, sample_weight)
