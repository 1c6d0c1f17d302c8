"""Which methods hold code of the user's own.

Such code can read a file, a global variable or other test rows, and nothing outside it can tell.
So `compare` never stores its scores, runs it in the caller's process, and checks its predictions.
"""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from genrotda.counts.estimator import CountTransfer
from genrotda.method.estimator import GenROTDA
from genrotda.method.fast.bins import BinnedBoosting

_OURS = GenROTDA, CountTransfer, BinnedBoosting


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
