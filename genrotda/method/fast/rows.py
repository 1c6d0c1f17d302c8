"""Make many rows few: merge equal ones, and sample evenly from the rest."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree


class Weighted(NamedTuple):
    """Rows, and the share of the mass that each one holds."""

    rows: np.ndarray
    shares: np.ndarray


def merge_equal(rows: np.ndarray) -> tuple[Weighted, np.ndarray]:
    """The distinct rows in sorted order, and each row's place among them.

    Equal rows have equal costs, so the plan treats them as one row with their summed mass.
    `np.unique(rows, axis=0)` gives the same, but is slow on a million rows.
    """
    place = np.zeros(len(rows), np.int64)
    for column in rows.T:
        rank, values = pd.factorize(column, sort=True)
        place, _ = pd.factorize(place * len(values) + rank, sort=True)
    distinct = np.empty((place.max() + 1, rows.shape[1]))
    distinct[place] = rows
    return Weighted(distinct, np.bincount(place) / len(rows)), place


def even_sample(cloud: Weighted, size: int) -> Weighted:
    """At most `size` weighted rows that stand for all.

    A k-d tree puts neighbours next to each other, so equal steps along its order cover the
    space more evenly than random draws do, and need no seed.
    """
    if len(cloud.rows) <= size:
        return cloud
    order = cKDTree(cloud.rows).indices
    steps = (np.arange(size) + 0.5) / size
    hits = np.searchsorted(cloud.shares[order].cumsum(), steps)
    picked, times = np.unique(hits, return_counts=True)
    return Weighted(cloud.rows[order[picked]], times / size)
