"""What the steps hand to each other."""

from typing import NamedTuple

import numpy as np


class Labelled(NamedTuple):
    """Rows whose label is known, after step 1."""

    transfer: np.ndarray  # T, (rows, transfer features)
    stable: np.ndarray  # A, (rows, stable features)
    anchor: np.ndarray  # a(A), (rows,)
    residual: np.ndarray  # r = log(1 + y) - a(A), (rows,)


class Clouds(NamedTuple):
    """Two sets of transfer features, without their labels."""

    source: np.ndarray
    target: np.ndarray
