"""The source's spread, measured so that a few wild values cannot set it."""

import numpy as np

WILD_SHARE = 0.05
WIDE_GAP = 3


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
