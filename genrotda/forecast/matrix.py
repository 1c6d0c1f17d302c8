"""Counts as hours by stations, without the faulty ones; and sums that look backwards only."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal, sparse, spatial

from genrotda.counts.poisson import A_MONDAY, DAY, ONE_HOUR, WEEK, shrunk

MAX_CELLS = 60_000_000
LONGEST_GAP_WEEKS = 3  # a longer pause counts as this long, so last year fades but stays of use
FAULTY = 3  # times the ceiling: no crowd is that large
_DAYS, _FEWEST_DAYS = 28, 7  # that set a ceiling
_SLACK = 10  # a group of riders can come to the quietest station
_TRIPS_AROUND_CLOSED_DAYS = 150  # about 25 are then missing from them
_NEIGHBOURS = 6
_ALL = slice(None)


class CountMatrix:
    """A table of counts, in which NaN marks the rows to forecast. Hour 0 is a Monday's midnight."""

    # `ConditionsModel.transform` adds these two, for each hour.
    typical: np.ndarray  # the city's trips at this hour, in this weather, on such a day
    day_off: np.ndarray  # 0 on a working day, 1 at the weekend, in between on a holiday

    def __init__(self, table: pd.DataFrame) -> None:
        # `hour` and `station` say where each row of the table lies in the arrays.
        self.hour, self.times = _hours_without_long_pauses(table.hour)
        self.station, ids = pd.factorize(table.station_id, sort=True)
        shape = len(self.times), len(ids)
        if len(self.times) * len(ids) > MAX_CELLS:
            raise ValueError(
                f"{len(ids):,} stations by {len(self.times):,} hours is past the limit of "
                f"{MAX_CELLS:,}. Pass a shorter span."
            )
        lat, lng = table[["lat", "lng"]].groupby(self.station).first().to_numpy(float).T
        # A flat map, NaN where unknown. A degree east is shorter than a degree north.
        self.positions = np.column_stack([lat, lng * np.cos(np.radians(pd.Series(lat).median()))])

        counts, seen, present = (np.zeros(shape, kind) for kind in (np.float32, bool, bool))
        cell = np.ravel_multi_index((self.hour, self.station), shape)
        counts.put(cell, table.trips.fillna(0))
        seen.put(cell, table.trips.notna())
        present.put(cell, True)  # the station is open there: observed, or to be forecast
        self.ceiling = _ceilings(counts)
        self.faulty = _tame(counts, seen, self.ceiling).take(cell)  # for each row of the table
        closed = _resting(counts, seen) | _resting(citywide(counts), citywide(seen) > 0)
        for values in counts, seen, present:
            values[closed.repeat(DAY, axis=0)] = 0
        self.counts, self.seen, self.present = counts, seen, present  # 0 trips where not seen
        self.city, self.city_seen = counts.sum(axis=1, dtype=float), seen.any(axis=1)
        self.city_ceiling = _ceilings(self.city)[:, 0]

    def since(self, first: int) -> Self:
        """What the stations' model needs, from hour `first` on, which must begin a week."""
        recent = copy(self)
        for name in "times", "counts", "seen", "present", "city", "network", "day_off":
            setattr(recent, name, getattr(self, name)[first:])
        recent.ceiling = self.ceiling[first // DAY :]
        return recent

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
        for station in np.flatnonzero(is_new.any(axis=0)):
            hours = np.flatnonzero(is_new[:, station])
            distance = np.linalg.norm(self.positions - self.positions[station], axis=1)
            known = np.flatnonzero(is_known[hours[0]] & np.isfinite(distance))
            if len(nearest := known[distance[known].argsort(kind="stable")[:_NEIGHBOURS]]):
                # The best places are taken first, so a new station is like its quietest neighbours.
                sizes[hours, station] = np.quantile(sizes[np.ix_(hours, nearest)], 0.1, axis=1)
        return sizes

    def nearby(self, values: np.ndarray) -> np.ndarray:
        """For each station, the sum of `values` over its nearest others."""
        return values @ self._neighbours.T

    @cached_property
    def _neighbours(self) -> sparse.csr_array:
        known = np.flatnonzero(np.isfinite(self.positions).all(axis=1))
        size, count = len(self.positions), min(_NEIGHBOURS, len(known) - 1)
        if count < 1:
            return sparse.csr_array((size, size), dtype=np.float32)
        _, nearest = spatial.cKDTree(self.positions[known]).query(self.positions[known], count + 1)
        pairs = known.repeat(count), known[nearest[:, 1:].ravel()]
        return sparse.csr_array((np.ones(len(known) * count, np.float32), pairs), (size, size))


def _hours_without_long_pauses(times: pd.Series) -> tuple[np.ndarray, pd.DatetimeIndex]:
    """Each time's row in the arrays, and each row's time."""
    which, distinct = pd.factorize(times)
    week, hour_of_week = np.divmod(((distinct - A_MONDAY) // ONE_HOUR).to_numpy(), WEEK)
    lead_ins = week[:, None] - np.arange(LONGEST_GAP_WEEKS + 1)
    kept = np.unique(lead_ins[lead_ins >= week.min()])
    hours = (WEEK * kept[:, None] + np.arange(WEEK)).ravel()
    row = WEEK * np.searchsorted(kept, week) + hour_of_week
    return row[which], A_MONDAY + pd.Index(hours) * ONE_HOUR


def _ceilings(counts: np.ndarray) -> np.ndarray:
    """Days by stations: twice the peak of a very busy day among the last 28, plus 10."""
    peaks = _by_day(counts).max(axis=1)
    days = np.flatnonzero(peaks.any(axis=1))
    if not len(days):
        return np.full(peaks.shape, _SLACK, np.float32)
    peaks_so_far = np.pad(peaks[days], [(_DAYS - 1, 0), (0, 0)])
    recent = np.sort(sliding_window_view(peaks_so_far, _DAYS, axis=0))  # days without trips first
    with_trips = np.count_nonzero(recent, axis=2, keepdims=True)

    def quantile(share: float) -> np.ndarray:
        """pandas' rolling quantile gives the same, but is slow for many stations."""
        place = _DAYS - with_trips + (share * (with_trips - 1)).astype(int)
        return np.take_along_axis(recent, place.clip(max=_DAYS - 1), axis=2)[..., 0]

    # A counter can be stuck for days, so an ordinary day sets a limit too.
    high = np.minimum(quantile(0.9), 10 * quantile(0.4))
    enough = with_trips[..., 0] >= min(_FEWEST_DAYS, len(days))
    own = pd.DataFrame(np.where(enough, high, np.nan)).ffill()
    busiest = own.max(axis=1).to_numpy()[:, None]  # a new station may be like that one
    every_station = pd.DataFrame(np.where(own.isna(), busiest, own), days)
    before_today = every_station.reindex(range(len(peaks))).ffill().shift().bfill()
    typical = np.median(peaks[peaks > 0])  # if no station has enough days
    return 2 * before_today.fillna(typical).to_numpy(np.float32) + _SLACK


def _tame(counts: np.ndarray, seen: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """Cut crowds down to the ceiling, and put the usual count in a faulty one's place.

    This changes `counts`, and returns which ones were faulty.
    """
    hour, station = np.nonzero(counts > _SLACK)
    count, limit = counts[hour, station], ceiling[hour // DAY, station]
    counts[hour, station] = np.where(count > FAULTY * limit, 0, count)  # these show nothing

    # A rush hour's count is wild at night. So the highest count near this hour sets a limit too.
    highest, days_seen = np.zeros((2, len(hour)))
    for days in range(1, _DAYS + 1):
        then = (hour - days * DAY).clip(0)
        was_seen = seen[then, station] & (then > 0)
        days_seen += was_seen
        for near in then - 1, then, then + 1:
            highest = np.maximum(highest, counts[near, station] * was_seen)
    limit = np.minimum(limit, np.where(days_seen >= 3, 2 * highest + _SLACK, np.inf))
    counts[hour, station] = np.minimum(count, limit)

    faulty = np.zeros(counts.shape, bool)
    faulty[hour, station] = count > FAULTY * limit
    for at, where in zip(*np.nonzero(faulty), strict=True):
        days_before = np.arange(at - DAY, -1, -DAY)[:_DAYS]
        usual = counts[days_before[seen[days_before, where]], where]
        counts[at, where] = np.median(usual).round() if len(usual) else 0
    return faulty


def _resting(counts: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Days by stations: this weekday has had no trips for weeks, although the days around had."""
    trips = _by_day(counts).sum(axis=1)
    is_silent = (trips == 0) & (_by_day(seen).sum(axis=1) >= DAY - 1)
    before = sum(earlier(trips, days) for days in range(6))
    after = sum(earlier(trips[::-1], days)[::-1] for days in range(6))
    around = np.minimum(before, after) * is_silent

    def in_three_weeks(values: np.ndarray) -> np.ndarray:
        return np.sum([earlier(values, days) for days in (7, 14, 21)], axis=0)

    closed = (in_three_weeks(trips) == 0) & (in_three_weeks(around > 0) >= 2)
    closed &= in_three_weeks(around) >= _TRIPS_AROUND_CLOSED_DAYS
    # The days that showed it were closed too, and must not pass for very quiet ones.
    return closed | (is_silent & (in_three_weeks(closed[::-1])[::-1] > 0))


def _by_day(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values) // DAY, DAY, -1)


def citywide(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1, keepdims=True)


def earlier(values: np.ndarray, steps: int) -> np.ndarray:
    """`values` as they were `steps` rows before; 0 before the start."""
    shifted = np.zeros_like(values)
    shifted[steps:] = values[: max(len(values) - steps, 0)]
    return shifted


def remembered(values: np.ndarray, half_life: float, period: int = 1) -> np.ndarray:
    """The fading sum of `values` at t, t - period, t - 2 period, ...; `half_life` is in hours."""
    fade = 0.5 ** (period / half_life)
    steps = values.reshape(len(values) // period, -1)
    if steps.shape[1] < 500:  # Python's loop is slow over short rows, and SciPy's over long ones
        numerator, denominator = np.array([[1, 0], [1, -fade]], steps.dtype)
        return signal.lfilter(numerator, denominator, steps, axis=0).reshape(values.shape)
    sums = steps.copy()
    for step in range(1, len(sums)):
        sums[step] += fade * sums[step - 1]
    return sums.reshape(values.shape)


def on_such_days(values: np.ndarray, day_off: np.ndarray, half_life: float, lag: int) -> np.ndarray:
    """The fading sum of `values` at t - lag, and at that hour of each earlier day of t's type.

    `day_off` is 0 on a working day, 1 at the weekend, and in between on a holiday.
    """
    on_working_days = earlier(remembered(values * (1 - day_off), half_life, DAY), lag)
    on_days_off = earlier(remembered(values * day_off, half_life, DAY), lag)
    same_type = (1 - day_off) * on_working_days + day_off * on_days_off
    # The other type counts a little, for it is all that the first weekend has to go by.
    return same_type + 0.04 * (on_working_days + on_days_off)


def log_ratio(counted: np.ndarray, expected: np.ndarray, pull: float) -> np.ndarray:
    # In float32, a logarithm's last digit depends on the processor, and the trees would notice.
    return np.log(shrunk(counted, expected, pull), dtype=float)


def age_for(lead: np.ndarray) -> np.ndarray:
    """How old the newest count of the same hour of the day is, at each lead: 24, 48, ..."""
    return DAY * np.ceil(lead / DAY).astype(int)


def look_up(of_age: Callable[[int], np.ndarray], lead: np.ndarray, *at: np.ndarray) -> np.ndarray:
    """The value `at` each index, in the array made from the newest counts that its lead sees."""
    found, ages = np.empty(len(lead)), age_for(lead)
    for age in np.unique(ages).tolist():
        these = ages == age
        found[these] = of_age(age)[tuple(index[these] for index in at)]
    return found
