"""Ours: round what the trees learn from, so that every processor grows the same trees.

Processors differ in the last digits of a logarithm or of a long sum. But such a digit can decide
where a tree splits, and then the score changes. So we compute with 16 digits, and keep only 4 or 5:

    0.6931471805599453 on one processor, and 0.6931471805599454 on another -> 0.69317626953125

Three things are rounded: z, the standardised T, and the rows that steps 2 and 3 have moved.
The steps and scales follow the source's spread, measured so that a few wild values cannot set it.
"""

from typing import Self

import numpy as np
from sklearn.preprocessing import StandardScaler

STEPS = 2**14  # about this many lie between a column's median and a typical value
WILD_SHARE = 0.05
WIDE_GAP = 3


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


def without_wild_values(rows: np.ndarray) -> np.ndarray:
    """A copy of `rows` with NaN for each wild value, such as a 999 among counts under 10.

    Sort a column's values by their distance from its median. If one of the farthest 5% is over
    three times as far as the one before it, then it and all after it are wild. A long tail has
    no such gap, so clean data comes back whole.
    """
    tame = rows.copy()
    for column in tame.T:
        distance = np.abs(column - np.median(column))
        ordered = np.sort(distance[distance > 0])  # most counts can equal their median, 0
        if len(ordered) < 10:
            continue
        suspects = int(np.ceil(WILD_SHARE * len(ordered)))
        tail = ordered[-suspects - 1 :]
        after_a_gap = tail[1:][tail[1:] > WIDE_GAP * tail[:-1]]
        column[distance >= after_a_gap.min(initial=np.inf)] = np.nan
    return tame


def cost_unit(source: np.ndarray, target: np.ndarray) -> float:
    """Twice the source's summed variance: the mean squared distance between two of its rows."""
    if np.ptp(source, axis=0).any():
        return 2 * np.nanvar(without_wild_values(source), axis=0).sum()
    # Equal rows have no spread of their own, so their distance to the target stands in.
    return np.median(np.square(target - source[0]).sum(axis=1)) or 1.0
