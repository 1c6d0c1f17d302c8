"""Ours: round what the trees learn from, so that every processor grows the same trees.

Processors differ in the last digits of a logarithm or of a long sum. But such a digit can decide
where a tree splits, and then the score changes. So we compute with 16 digits, and keep only 4 or 5:

    0.6931471805599453 on one processor, and 0.6931471805599454 on another -> 0.69317626953125

Three things are rounded: z, the standardised T, and the rows that steps 2 and 3 have moved.
"""

from typing import Self

import numpy as np
from sklearn.preprocessing import StandardScaler

from genrotda.method.scaling import without_wild_values

STEPS = 2**14  # about this many lie between a column's median and a typical value


def step_for(values: np.ndarray) -> float:
    """A step that suits these values, whether they are tiny or huge, or a few are wild."""
    distances = np.abs(values - np.median(values))
    typical = np.median(distances[distances > 0]) if distances.any() else 1.0
    _, exponent = np.frexp(typical)
    # A power of two: its multiples have few binary digits, so they add up without any error.
    return 2.0**exponent / STEPS


def rounded(values: np.ndarray, step: float | np.ndarray) -> np.ndarray:
    """The nearest multiples of `step`."""
    return np.round(values / step) * step + 0.0  # adding 0 turns -0 into 0


def log_labels(y: np.ndarray) -> np.ndarray:
    """z = log(1 + y), rounded."""
    z = np.log1p(y)
    return rounded(z, step_for(np.append(z, 0)))  # with the 0, equal labels have a size too


class Scaler(StandardScaler):
    """Standardises T, and rounds it. A few wild values set neither its scale nor its steps."""

    def fit(self, source: np.ndarray) -> Self:
        super().fit(without_wild_values(source))
        self.steps_ = np.array([step_for(column) for column in super().transform(source).T])
        return self

    def transform(self, transfer: np.ndarray) -> np.ndarray:
        return self.round(super().transform(transfer))

    def round(self, standardised: np.ndarray) -> np.ndarray:
        return rounded(standardised, self.steps_)
