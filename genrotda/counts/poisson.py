"""Tools for hourly counts, which `CountTransfer` and the forecaster share."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

DAY, WEEK = 24, 168  # in hours
ONE_HOUR, ONE_DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
A_MONDAY = pd.Timestamp("1970-01-05")  # hours are numbered from its midnight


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

    def loss_and_gradient(spread: np.ndarray) -> tuple[float, np.ndarray]:
        # A gradient from differences would lose half of its digits, and differ by processor.
        counts = negative_binomial(mean, spread)
        size, _ = counts.args
        by_size = special.digamma(trips + size) - special.digamma(size)
        by_size += (mean - trips) / (size + mean) - np.log1p(mean / size)
        by_intercept = by_size * size
        by_slope = by_intercept * np.log(mean)
        return -counts.logpmf(trips).mean(), -np.array([by_intercept.mean(), by_slope.mean()])

    bounds = [(-3, 8), (0, 1)]
    return optimize.minimize(loss_and_gradient, [1.0, 0.5], jac=True, bounds=bounds, tol=1e-6).x
