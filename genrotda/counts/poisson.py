"""Tools for counts: a cautious ratio, a fit with an offset, and the spread around a mean."""

from typing import Any

import numpy as np
from scipy import optimize, stats


def shrunk(counted: np.ndarray, expected: np.ndarray, pull: float | np.ndarray) -> np.ndarray:
    """counted / expected, pulled towards 1 as if `pull` more trips had come just as expected."""
    return (counted + pull) / (expected + pull)


def fit_with_offset(model: Any, features: Any, trips: np.ndarray, offset: np.ndarray) -> Any:
    """Fit a Poisson model so that offset × its prediction is the expected count.

    scikit-learn has no offsets. A fit of trips / offset, weighted by the offset, is the same thing.
    """
    return model.fit(features, trips / offset, sample_weight=offset)


def negative_binomial(mean: np.ndarray, spread: np.ndarray) -> stats.rv_discrete:
    """Variance mean + mean² / size, where log(size) is a line in log(mean)."""
    intercept, slope = spread
    size = np.exp(intercept) * mean**slope
    return stats.nbinom(size, size / (size + mean))


def fit_spread(mean: np.ndarray, trips: np.ndarray) -> np.ndarray:
    """The `spread` under which these counts are the most likely."""

    def loss(spread: np.ndarray) -> float:
        return -negative_binomial(mean, spread).logpmf(trips).mean()

    return optimize.minimize(loss, [1.0, 0.5], bounds=[(-3, 8), (0, 1)], tol=1e-6).x
