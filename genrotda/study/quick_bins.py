"""A speed trick for `compare`, which saves about a sixth of its time. No result changes.

Before weighted boosting, scikit-learn 1.9 finds each feature's bins. For every single bin edge it
calls a general function, which checks and sorts the already sorted column again. That takes longer
than growing the trees. While a job runs, a function for sorted columns stands in.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
import sklearn

_SLOW = "sklearn.ensemble._hist_gradient_boosting.binning._weighted_percentile"


def quick_bins() -> AbstractContextManager[Any]:
    # The function is private, so we replace it only in the version that the tests compare with.
    if sklearn.__version__ != "1.9.1":
        return nullcontext()
    return patch(_SLOW, percentile_of_sorted)


def percentile_of_sorted(
    values: np.ndarray, weights: np.ndarray, percent: float, average: bool = True
) -> float:
    """The value at which the running weight passes `percent`. On a tie, the mean with the next."""
    running = np.cumsum(weights, dtype=float)
    wanted = percent / 100 * running[-1]
    place = np.searchsorted(running, wanted)
    is_tie = running[place] - wanted <= np.finfo(float).eps
    if average and is_tie and place + 1 < len(values):
        return (values[place] + values[place + 1]) / 2
    return values[place]
