"""Counts as an hours-by-stations array, and sums over it that look backwards only."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import cKDTree

WEEK = 168
LONGEST_GAP_WEEKS = 3  # a longer pause counts as this long, so last year fades but stays of use
MAX_CELLS = 60_000_000
_NEIGHBOURS = 6


@dataclass
class Panel:
    """`counts[t, s]` is NaN where unobserved. Hour 0 is a Monday's midnight."""

    counts: np.ndarray
    hour: np.ndarray  # t and s of each row of the table
    station: np.ndarray
    neighbours: sparse.csr_array

    @classmethod
    def of(cls, demand: pd.DataFrame) -> "Panel":
        hours = (demand.hour.to_numpy() - np.datetime64("1970-01-05")) // np.timedelta64(1, "h")
        week, weeks = pd.factorize(hours // WEEK, sort=True)
        place = np.minimum(np.diff(weeks, prepend=weeks[0]), LONGEST_GAP_WEEKS + 1).cumsum()
        station, stations = pd.factorize(demand.station_id, sort=True)
        shape = (place[-1] + 1) * WEEK, len(stations)
        if shape[0] * shape[1] > MAX_CELLS:
            raise ValueError(
                f"{shape[1]:,} stations by {shape[0]:,} hours is past the limit of "
                f"{MAX_CELLS:,}. Pass a shorter span."
            )
        hour = place[week] * WEEK + hours % WEEK
        counts = np.full(shape, np.nan, np.float32)
        counts[hour, station] = demand.trips
        positions = demand[["lat", "lng"]].groupby(station).first().to_numpy(float)
        return cls(counts, hour, station, _neighbours(positions))

    def nearby(self, values: np.ndarray) -> np.ndarray:
        """For each station, the sum of `values` over its nearest others."""
        return values @ self.neighbours.T


def remembered(values: np.ndarray, half_life: float, period: int = 1) -> np.ndarray:
    """The fading sum of `values` at t, t - period, t - 2 period, ...; `half_life` is in hours."""
    sums = values.reshape(-1, period, values.shape[1]).astype(np.float32)
    fade = np.float32(0.5 ** (period / half_life))
    for step in range(1, len(sums)):
        sums[step] += fade * sums[step - 1]
    return sums.reshape(values.shape)


def earlier(values: np.ndarray, hours: int) -> np.ndarray:
    """`values` as they were `hours` before; 0 before the start."""
    shifted = np.zeros_like(values)
    shifted[hours:] = values[: len(values) - hours]
    return shifted


def citywide(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1, keepdims=True)


def _neighbours(positions: np.ndarray) -> sparse.csr_array:
    known = np.flatnonzero(np.isfinite(positions).all(axis=1))
    size, count = len(positions), min(_NEIGHBOURS, len(known) - 1)
    if count < 1:
        return sparse.csr_array((size, size), dtype=np.float32)
    flat = positions[known] * [1, np.cos(np.radians(np.median(positions[known, 0])))]
    nearest = cKDTree(flat).query(flat, count + 1)[1][:, 1:]
    pairs = known.repeat(count), known[nearest.ravel()]
    return sparse.csr_array((np.ones(nearest.size, np.float32), pairs), shape=(size, size))
