"""A user's own code can read a file, a global variable or other test rows, and we cannot see that.

So `compare` never stores its scores, runs it in the caller's process, and checks its predictions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from genrotda.counts.estimator import CountTransfer
from genrotda.method.estimator import GenROTDA
from genrotda.method.fast.bins import BinnedBoosting

_OURS = GenROTDA, CountTransfer, BinnedBoosting
ROUNDS, EXCEPTIONS = 40, 5  # a coin falls on one side so often less than once in a million tries
ALIKE = 0.2  # as a cosine; noise with a fixed seed stays far below it
_UNCHANGED = 1e-4  # in float32, a prediction's last digits depend on the number of rows


def has_own_code(value: Any) -> bool:
    """False only for plain values, and for our and scikit-learn's estimators made of those."""
    kind = type(value)  # not `isinstance`: a subclass is the user's code
    if value is None or kind in (bool, int, float, str) or isinstance(value, np.number):
        return False
    if kind in (list, tuple):
        return any(map(has_own_code, value))
    if kind is dict:
        return has_own_code(list(value.items()))
    from_scikit_learn = isinstance(value, BaseEstimator) and kind.__module__.startswith("sklearn.")
    if kind in _OURS or from_scikit_learn:
        return has_own_code(vars(value))
    return True


def reads_other_rows(
    predict: Callable[[pd.DataFrame], np.ndarray],
    predicted: np.ndarray,
    test: pd.DataFrame,
    seed: int,
) -> bool:
    """`predicted` is `predict(test)`. No call of `predict` may remember an earlier one.

    We predict a few rows twice: among the others, and alone. If the two differ, the method reads
    other rows, whose lags hold labels, or it is random. So we try again and again. Changes that
    come from other rows are alike nearly every time, and random changes are not.
    """
    rng = np.random.default_rng(seed)
    few = _few_rows(test, rng)

    def change(present: np.ndarray, among_others: np.ndarray) -> np.ndarray:
        """For each of the few rows, what the other `present` rows do to its prediction."""
        changes = np.zeros_like(predicted)
        if (present & few).any():
            alone = predict(test[present & few])
            gap = among_others[few[present]] - alone
            changes[present & few] = gap * (np.abs(gap) > _UNCHANGED * (alone + alone.mean()))
        return changes

    first = change(np.ones(len(test), bool), predicted)
    if not first.any():
        return False
    station_day = test.groupby(["station_id", "day"]).ngroup().to_numpy()
    unlike = 0
    for _ in range(ROUNDS):
        # Leaving out whole days keeps neighbours together, but noise then falls on other rows.
        share = rng.uniform(0.5, 0.9)
        present = (rng.random(station_day.max() + 1) < share)[station_day]
        before = first[present]
        if before.any():
            again = change(present, predict(test[present]))[present]
            lengths = np.linalg.norm(before) * np.linalg.norm(again)
            unlike += np.vdot(before, again) <= ALIKE * lengths
        if unlike > EXCEPTIONS:
            return False
    return True


def _few_rows(test: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """About a tenth of the rows, and unlike the rest: even their means and extremes differ."""
    few = rng.random(len(test)) < np.where(test.trips > test.trips.mean(), 0.25, 0.05)
    for _, column in test.select_dtypes(["number", "datetime"]).items():
        low, high = column.quantile([0.005, 0.995])
        few &= ~((column < low) | (column > high)).to_numpy(bool, na_value=False)
    return few
