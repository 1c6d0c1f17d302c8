"""Make many rows few: merge equal ones, and sample evenly from the rest."""

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree


def merge_equal(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows in sorted order, their shares, and each row's place among them."""
    place = np.zeros(len(rows), np.int64)
    for column in rows.T:
        rank, values = pd.factorize(column, sort=True)
        place = pd.factorize(place * len(values) + rank, sort=True)[0]
    distinct = np.empty((place.max() + 1, rows.shape[1]))
    distinct[place] = rows
    return distinct, np.bincount(place) / len(rows), place


def even_sample(rows: np.ndarray, shares: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` weighted rows that stand for all.

    A k-d tree puts neighbours next to each other, so equal steps along its order cover the
    space more evenly than random draws do, and need no seed.
    """
    if len(rows) <= size:
        return rows, shares
    order = cKDTree(rows).indices
    steps = (np.arange(size) + 0.5) / size
    picked, times = np.unique(np.searchsorted(shares[order].cumsum(), steps), return_counts=True)
    return rows[order[picked]], times / size
