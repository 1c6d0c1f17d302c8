"""Counts as an hours-by-stations array."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import cKDTree

from genrotda.counts.poisson import shrunk
from genrotda.forecast.bounds import always_closed, ceilings, tame
from genrotda.forecast.fading import DAY, WEEK, earlier, remembered

LONGEST_GAP_WEEKS = 3  # a longer pause counts as this long, so last year fades but stays of use
MAX_CELLS = 60_000_000
_A_MONDAY = np.datetime64("1970-01-05", "us")
_HOUR = np.timedelta64(1, "h")
_NEIGHBOURS = 6
_ALL = slice(None)


@dataclass
class Panel:
    """Hour 0 is a Monday's midnight."""

    counts: np.ndarray  # hours by stations; 0 where not observed
    seen: np.ndarray  # whether the count was observed
    present: np.ndarray  # whether the station is open there: observed, or to be forecast
    ceiling: np.ndarray  # days by stations
    times: pd.DatetimeIndex
    positions: np.ndarray  # on a flat map; NaN where unknown
    hour: np.ndarray  # for each row of the table, its place in the arrays
    station: np.ndarray
    faulty: np.ndarray  # and whether its count was replaced

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Panel":
        """Rows whose `trips` are NaN are those to be forecast."""
        time, distinct = pd.factorize(table.hour.to_numpy())
        hours, times = _hours_without_long_pauses(distinct)
        hour = hours[time]
        station, ids = pd.factorize(table.station_id, sort=True)
        shape = len(times), len(ids)
        if len(times) * len(ids) > MAX_CELLS:
            raise ValueError(
                f"{len(ids):,} stations by {len(times):,} hours is past the limit of "
                f"{MAX_CELLS:,}. Pass a shorter span."
            )
        counts, seen, present = (np.zeros(shape, kind) for kind in (np.float32, bool, bool))
        cell = np.ravel_multi_index((hour, station), shape)
        counts.put(cell, table.trips.fillna(0))
        seen.put(cell, table.trips.notna())
        present.put(cell, True)
        positions = table[["lat", "lng"]].groupby(station).first().to_numpy(float)

        ceiling = ceilings(counts)
        faulty = tame(counts, seen, ceiling).take(cell)
        closed = always_closed(counts, seen) | always_closed(citywide(counts), citywide(seen) > 0)
        is_closed = closed.repeat(DAY, axis=0)
        for values in counts, seen, present:
            values[is_closed] = 0
        return cls(counts, seen, present, ceiling, times, _flat(positions), hour, station, faulty)

    def since(self, first: int) -> "Panel":
        """The arrays from hour `first` on, which must begin a week."""
        arrays = "counts", "seen", "present", "times"
        by_hour = {name: getattr(self, name)[first:] for name in arrays}
        recent = replace(self, ceiling=self.ceiling[first // DAY :], **by_hour)
        recent.network = self.network[first:]
        return recent

    @cached_property
    def city(self) -> np.ndarray:
        """The trips of all stations in each hour."""
        return self.counts.sum(axis=1, dtype=float)

    @cached_property
    def city_ceiling(self) -> np.ndarray:
        return ceilings(self.city)[:, 0]

    @cached_property
    def city_seen(self) -> np.ndarray:
        return self.seen.sum(axis=1) > 0

    @cached_property
    def network(self) -> np.ndarray:
        """How large the network is in each hour. It changes only when stations come or go.

        Without it, a station that closes would look like a fall in demand at all the others.
        """
        hours = np.flatnonzero(self.present.any(axis=1))
        changed = np.diff(self.present[hours], axis=0).any(axis=1)
        before, now = hours[:-1][changed], hours[1:][changed]
        sizes = self.sizes(self.seen, half_life=2 * WEEK, age=3 * DAY, at=now)
        size_before = (sizes * self.present[before]).sum(axis=1, dtype=float)
        size_now = (sizes * self.present[now]).sum(axis=1, dtype=float)
        growth = np.ones(len(self.times))
        growth[now] = size_now / size_before
        return growth.cumprod()

    def sizes(
        self, exposure: np.ndarray, half_life: float, age: int, at: np.ndarray | slice = _ALL
    ) -> np.ndarray:
        """Each station's trips per unit of exposure. A new one starts from its neighbours'."""
        trips = earlier(remembered(self.counts, half_life), age)[at]
        exposed = earlier(remembered(np.asarray(exposure, np.float32), half_life), age)[at]
        typical = (citywide(trips) + 0.01) / (citywide(exposed) + 0.01)
        local = typical * shrunk(self.nearby(trips), self.nearby(exposed) * typical, pull=5)
        sizes = local * shrunk(trips, exposed * local, pull=2)

        is_known = self.present[at] & (exposed > 0)
        is_new = self.present[at] & ~is_known & is_known.any(axis=1, keepdims=True)
        for station in np.flatnonzero(is_new.any(axis=0)).tolist():
            hours = np.flatnonzero(is_new[:, station])
            if len(nearest := self._nearest(station, among=is_known[hours[0]])):
                # The best places are taken first, so a new station is like its quietest neighbours.
                sizes[hours, station] = np.quantile(sizes[np.ix_(hours, nearest)], 0.1, axis=1)
        return sizes

    def _nearest(self, station: int, among: np.ndarray) -> np.ndarray:
        distance = np.linalg.norm(self.positions - self.positions[station], axis=1)
        others = np.flatnonzero(among & np.isfinite(distance))
        return others[distance[others].argsort(kind="stable")[:_NEIGHBOURS]]

    def nearby(self, values: np.ndarray) -> np.ndarray:
        """For each station, the sum of `values` over its nearest others."""
        return values @ self._neighbours.T

    @cached_property
    def _neighbours(self) -> sparse.csr_array:
        known = np.flatnonzero(np.isfinite(self.positions).all(axis=1))
        size, count = len(self.positions), min(_NEIGHBOURS, len(known) - 1)
        if count < 1:
            return sparse.csr_array((size, size), dtype=np.float32)
        nearest = cKDTree(self.positions[known]).query(self.positions[known], count + 1)[1][:, 1:]
        pairs = known.repeat(count), known[nearest.ravel()]
        return sparse.csr_array((np.ones(nearest.size, np.float32), pairs), shape=(size, size))


@dataclass
class Places:
    """Station-hours of a panel. Each is to be forecast from the counts `lead` hours before it."""

    hour: np.ndarray
    station: np.ndarray
    lead: np.ndarray

    @property
    def age(self) -> np.ndarray:
        return age_for(self.lead)

    def look_up(self, from_counts_of_age: Callable[[int], np.ndarray]) -> np.ndarray:
        """Each place's value, in the array that rests on the newest counts that it may see."""
        found = np.empty(len(self.hour))
        ages = self.age
        for age in np.unique(ages).tolist():
            these = ages == age
            found[these] = from_counts_of_age(age)[self.hour[these], self.station[these]]
        return found


def age_for(lead: np.ndarray) -> np.ndarray:
    """How old the newest count of the same hour of the day is, at each lead: 24, 48, ..."""
    return DAY * np.ceil(lead / DAY).astype(int)


def citywide(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1, keepdims=True)


def _hours_without_long_pauses(times: np.ndarray) -> tuple[np.ndarray, pd.DatetimeIndex]:
    """Each time's row in the panel, and each row's time."""
    week, hour_of_week = np.divmod((times - _A_MONDAY) // _HOUR, WEEK)
    with_rows = np.sort(pd.unique(week))
    lead_ins = with_rows[:, None] - np.arange(LONGEST_GAP_WEEKS + 1)
    kept = np.unique(lead_ins[lead_ins >= with_rows[0]])
    hours = (WEEK * kept[:, None] + np.arange(WEEK)).ravel()
    row = WEEK * np.searchsorted(kept, week) + hour_of_week
    return row, pd.DatetimeIndex(_A_MONDAY + hours * _HOUR)


def _flat(positions: np.ndarray) -> np.ndarray:
    """A degree east is shorter than a degree north."""
    return positions * [1, np.cos(np.radians(pd.Series(positions[:, 0]).median()))]
