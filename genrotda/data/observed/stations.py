"""The hours in which a station was not there, while the system ran."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from genrotda.data.observed.system import MISSING_INSIDE, runs

REASONS = ("observed", "not open yet", "closed", "gone", "stray station", "not listed")
OBSERVED, NOT_OPEN_YET, CLOSED, GONE, STRAY_STATION, NOT_LISTED = range(len(REASONS))
# Stations run out of bikes for hours or days, and those zeros are real. So a silence must last.
LEAST_HOURS = {NOT_OPEN_YET: 24, CLOSED: 7 * 24, GONE: 48}
# Unless this many trips are missing. It takes fewer at the end, where counts are often late.
MISSING_ALONE = {NOT_OPEN_YET: 500, CLOSED: 500, GONE: 100}
_LATE_HOURS = 6
SURELY_ABSENT_HOURS = 45 * 24
EVIDENCE = 12  # chance gives such a silence once in e^12, or 160,000, times
NEW_PERIOD = pd.Timedelta(days=7)


def absences(counts: np.ndarray, listed: np.ndarray, hours: pd.DatetimeIndex) -> np.ndarray:
    """Stations by observed hours: a number in `REASONS`. `listed` is where the input has a row."""
    reasons = np.zeros(counts.shape, np.int8)
    for period in _periods(counts, hours):
        system = counts[:, period].sum(axis=0)
        present = listed[:, period].any(axis=1)
        seen_before = listed[:, : period.start].any(axis=1)
        reasons[~present, period] = np.where(seen_before, GONE, NOT_OPEN_YET)[~present, None]
        for station in np.flatnonzero(present):
            reasons[station, period] = _absences_of(counts[station, period], system)
        failed = _failures(counts[:, period]) & (reasons[:, period] == OBSERVED)
        reasons[:, period][failed] = CLOSED
    return reasons


def _failures(counts: np.ndarray) -> np.ndarray:
    """A station may be empty for days. Not so a very busy one, or many at the same time."""
    silent, failed = np.zeros((2, *counts.shape), bool)
    silences = [(n, part) for n, trips in enumerate(counts) for part in _silences(trips)]
    for station, silence in silences:
        silent[station, silence] = True
    share = counts.sum(axis=1) / max(counts.sum(), 1)
    whole_system = counts.sum(axis=0) / (share @ ~silent).clip(0.01)
    stations_out = np.zeros(counts.shape[1])
    for station, silence in silences:
        missing = share[station] * whole_system[silence].sum()
        length, kind = silence.stop - silence.start, _kind_of(silence, counts.shape[1])
        if missing < MISSING_INSIDE or length >= LEAST_HOURS[CLOSED]:
            continue
        if length >= 1.5 * _habit(np.flatnonzero(counts[station]), kind, counts.shape[1]):
            failed[station, silence] = missing >= MISSING_ALONE[kind]
            stations_out[silence] += 1
    return failed | (silent & (stations_out >= max(3, np.count_nonzero(share) / 10)))


def _silences(trips: np.ndarray) -> Iterator[slice]:
    first, after = runs(trips == 0)
    long = after - first >= np.where(after == len(trips), _LATE_HOURS, min(LEAST_HOURS.values()))
    return map(slice, first[long], after[long])


def _periods(counts: np.ndarray, hours: pd.DatetimeIndex) -> list[slice]:
    """A long pause or a renumbering starts a period, and each has its own stations."""
    pauses = [0, *np.flatnonzero(hours.diff() > NEW_PERIOD), len(hours)]
    starts = []
    for first, after in pairwise(pauses):
        starts.append(first)
        if renumbered := _renumbering(counts[:, first:after], hours[first:after]):
            starts.append(first + renumbered)
    return list(map(slice, starts, [*starts[1:], len(hours)]))


def _renumbering(counts: np.ndarray, hours: pd.DatetimeIndex) -> int | None:
    """The hour at which nearly all ids give way to others, if there is one."""
    has_trips, totals = counts > 0, counts.sum(axis=1)
    first_hour = has_trips.argmax(axis=1)
    last_hour = len(hours) - 1 - has_trips[:, ::-1].argmax(axis=1)
    # For a change at the end of each hour: the trips on each side, and those of its own ids.
    before = counts.sum(axis=0).cumsum()
    after = before[-1] - before
    only_before = np.bincount(last_hour, totals, len(hours)).cumsum()
    only_after = before[-1] - np.bincount(first_hour, totals, len(hours)).cumsum()
    enough = np.minimum(before, after) >= MISSING_INSIDE
    replaced = enough * np.minimum(only_before / before.clip(1), only_after / after.clip(1))
    if replaced.max() < 0.9:
        return None
    best = np.flatnonzero(replaced == replaced.max()) + 1
    return int(min(best, key=lambda at: hours[at].hour))  # midnight, if that fits as well


def _absences_of(trips: np.ndarray, system: np.ndarray) -> np.ndarray:
    reasons = np.zeros(len(trips), np.int8)
    busy = np.flatnonzero(trips)
    if not len(busy):
        return reasons
    # Riders come in groups, so an hour's 9 trips count as 3, and one hour alone shows nothing.
    visits = np.sqrt(trips).sum() - np.sqrt(trips.max())
    while_open = system[busy[0] : busy[-1] + 1].sum()

    for silence in _silences(trips):
        kind = _kind_of(silence, len(trips))
        length, elsewhere = silence.stop - silence.start, system[silence].sum()
        otherwise = while_open - elsewhere if kind == CLOSED else while_open
        # If its trips followed the system's, each visit had the chance `outside` to miss this.
        outside = otherwise / (otherwise + elsewhere)
        unlikely = -visits * np.log(outside) >= EVIDENCE
        lasts = length >= max(LEAST_HOURS[kind], 1.5 * _habit(busy, kind, len(trips)))
        if (unlikely and lasts) or length >= SURELY_ABSENT_HOURS:
            reasons[silence] = kind
    return reasons


def _kind_of(silence: slice, hours: int) -> int:
    if silence.start == 0:
        return NOT_OPEN_YET
    return GONE if silence.stop == hours else CLOSED


def _habit(busy: np.ndarray, kind: int, hours: int) -> int:
    """The longest pause that comes back, as at a station that sleeps every weekend."""
    # Two closures are no habit: such a long pause has to come back every three weeks.
    longer_ones = max(2, hours // (21 * 24)) if kind == CLOSED else 1
    pauses = np.sort(np.diff(busy))[::-1]
    return pauses[longer_ones] if longer_ones < len(pauses) else 0
