"""Lay counted trips out as station-hours, with a row only where the station was observed."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from genrotda.data.files import check_limit
from genrotda.data.gaps import (
    MISSING_INSIDE,
    Timeline,
    capped,
    list_gaps,
    runs,
    totals,
    unobserved_hours,
)
from genrotda.data.ids import FEW_ONES
from genrotda.data.layouts import JERSEY_ID, NEW_YORK_ID
from genrotda.data.values import EMPTY, Rows

MAX_GRID_ROWS = 100_000_000
SYSTEM_REASONS = ("clock change", "no data", "outage", "unfinished hour", "stray date")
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
_ENOUGH_MINUTES = 20 * 60
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|all( stations)?", re.I)


def demand_table(
    rows: Rows, stations: pd.DataFrame, timeline: Timeline, zone: str | None, account: Counter[str]
) -> pd.DataFrame:
    """`stations` is indexed by their numbers in `rows`. Trips left out are added to `account`."""
    reason = unobserved_hours(timeline, rows, zone)
    observed = (reason == "").to_numpy()
    hours, ids = timeline.hours[observed], stations.station_id
    trips, minutes = rows["trips"], rows["minutes"]
    with_trips = totals(timeline.hour_of_row, trips > 0, len(reason))
    for left_out in "stray date", "unfinished hour":
        account[left_out] += int(with_trips[reason == left_out].sum())

    advice = "Read one month at a time, and check the station column."
    check_limit(len(ids) * len(hours), MAX_GRID_ROWS, "rows (stations times hours)", advice)
    # Each row's place among the stations by hours; -1 in an hour that is not observed.
    line = ids.index.get_indexer(range(ids.index.max() + 1)).astype(np.int32)[rows["station"]]
    column = np.append(hours.get_indexer(timeline.hours), -1).astype(np.int32)[timeline.hour_of_row]
    cell = np.where(column < 0, -1, line * len(hours) + column)

    def grid(values: np.ndarray) -> np.ndarray:
        """Stations by hours: the sum of a value of the rows."""
        return totals(cell, values, len(ids) * len(hours)).reshape(-1, len(hours))

    counts, listed = grid(trips.clip(0)), grid(np.ones_like(minutes)) > 0
    tamed = capped(counts)
    absent = absences(tamed, listed, hours)
    strays = _across_the_river(ids, tamed.sum(axis=1))
    absent[strays] = np.where(listed[strays], OBSERVED, STRAY_STATION)
    unknown = grid(trips == EMPTY) > 0
    is_open = (absent == OBSERVED) & ~timeline.closed[observed]
    if minutes.any():  # there is a table of counts
        _refuse_total_station(counts, ids)
        kinds = {"listed": minutes, "zeros": minutes * (trips == 0), "ones": minutes * (trips == 1)}
        by_cell = {kind: grid(of_rows).clip(max=60) for kind, of_rows in kinds.items()}
        unknown |= _not_listed(by_cell, is_open, hours)
        account["unfinished hour"] += int(grid(trips > 0)[unknown & is_open].sum())
    silent = (absent != OBSERVED) & ~unknown & ~strays[:, None]
    silences = [
        (station, str(hours[first]), str(hours[after - 1]))
        for station, flags in zip(ids, silent, strict=True)
        for first, after in zip(*runs(flags), strict=True)
    ]
    absent[unknown & is_open] = NOT_LISTED

    has_row = absent == OBSERVED
    demand = stations.take(np.arange(len(ids)).repeat(has_row.sum(axis=1))).reset_index(drop=True)
    demand.insert(1, "hour", np.broadcast_to(hours.to_numpy(), has_row.shape)[has_row])
    demand.insert(2, "trips", counts[has_row])
    demand.attrs = _describe(reason, absent) | {"stray_stations": list(ids[strays])}
    demand.attrs["silences"] = json.dumps(silences)  # one text, since pandas copies attrs often
    return demand


def _describe(reason: pd.Series, absent: np.ndarray) -> dict[str, object]:
    """What was not observed, from each hour's reason and each station's absences."""
    stretches = list_gaps(reason)
    unobserved = dict.fromkeys(SYSTEM_REASONS, 0)
    for _, hours, why in stretches:
        unobserved[why] += hours * len(absent)
    unobserved |= {why: int((absent == REASONS.index(why)).sum()) for why in REASONS[1:]}
    months = reason.index.to_period("M")
    stray_months = months[reason == "stray date"].difference(months[reason == ""])
    return {
        "unobserved": unobserved,
        "gaps": [f"{first:%Y-%m-%d %H:%M}, {hours} h: {why}" for first, hours, why in stretches],
        "stray_months": list(stray_months.astype(str)),
    }


def _across_the_river(ids: pd.Series, trips: np.ndarray) -> np.ndarray:
    """Citi Bike's Jersey City files hold a few trips from New York's stations, and the reverse."""
    jersey, new_york = (ids.str.fullmatch(kind).to_numpy() for kind in (JERSEY_ID, NEW_YORK_ID))
    for home, visitors in (jersey, new_york), (new_york, jersey):
        if home.any() and visitors.any() and trips[visitors].mean() < 0.05 * trips[home].mean():
            return visitors
    return np.zeros(len(ids), bool)


def _refuse_total_station(counts: np.ndarray, ids: pd.Series) -> None:
    """`counts` is stations by hours. A row of totals would count every trip twice."""
    system = counts.sum(axis=0)
    is_total = ids.map(_TOTAL.fullmatch).notna().to_numpy() & (len(ids) > 1)
    if len(ids) > 2 and len(np.unique(system)) >= 5:
        is_total |= ((2 * counts == system) & (counts > 0)).sum(axis=1) > 0.8 * (system > 0).sum()
    if is_total.any():
        name = ids[is_total].iloc[0]
        raise ValueError(
            f"The station_id {name!r} seems to be the total of the other stations. Pass a "
            f"DataFrame without it: table[table[<station column>] != {name!r}]."
        )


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
    changes = [a + _renumbering(counts[:, a:b], hours[a:b]) for a, b in pairwise(pauses)]
    return [slice(*period) for period in pairwise(sorted({*pauses, *changes}))]


def _renumbering(counts: np.ndarray, hours: pd.DatetimeIndex) -> int:
    """The hour at which nearly all ids give way to others; 0 if there is none."""
    has_trips, trips = counts > 0, counts.sum(axis=1)
    first_hour = has_trips.argmax(axis=1)
    last_hour = len(hours) - 1 - has_trips[:, ::-1].argmax(axis=1)
    # For a change at the end of each hour: the trips on each side, and those of its own ids.
    before = counts.sum(axis=0).cumsum()
    after = before[-1] - before
    only_before = np.bincount(last_hour, trips, len(hours)).cumsum()
    only_after = before[-1] - np.bincount(first_hour, trips, len(hours)).cumsum()
    enough = np.minimum(before, after) >= MISSING_INSIDE
    replaced = enough * np.minimum(only_before / before.clip(1), only_after / after.clip(1))
    if replaced.max() < 0.9:
        return 0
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


def _not_listed(
    minutes: dict[str, np.ndarray], is_open: np.ndarray, hours: pd.DatetimeIndex
) -> np.ndarray:
    """The station-hours that a table of counts leaves out, and that are unknown rather than zero.

    `minutes` has each station-hour's minutes that are "listed", or are "zeros" or "ones".
    """
    days = hours.normalize()
    day = {n: pd.Series(m.sum(axis=0)).groupby(days).transform("sum") for n, m in minutes.items()}
    from_counts = (day["listed"] > 0).to_numpy()  # the other days come from lists of trips
    unlisted = (minutes["listed"] < 60) & from_counts
    minutes = minutes | {"unlisted": (60 - minutes["listed"]) * (unlisted & is_open)}
    _, starts, month = np.unique(hours.to_numpy("M8[M]"), return_index=True, return_inverse=True)
    station = {name: np.add.reduceat(grid, starts, axis=1) for name, grid in minutes.items()}
    table = {name: sums.sum(axis=0) for name, sums in station.items()}

    # A table that writes out its zeros means something else by a row that it leaves out.
    nearly_full = table["unlisted"] < table["listed"] / 10
    writes_zeros = (table["zeros"] > np.where(nearly_full, 0, table["ones"] / 4))[month]
    from_another_table = (day["zeros"] == 0) & (day["ones"] > day["listed"] / 10)
    writes_zeros &= nearly_full[month] | ~from_another_table.to_numpy()

    # So does one that has no zeros to write. Otherwise zeros would be about as common as ones.
    has_no_zeros = (table["unlisted"] < table["ones"] / 4) & (table["listed"] >= _ENOUGH_MINUTES)
    for sums in table, station:
        is_busy = (sums["ones"] < FEW_ONES * sums["listed"]) & (sums["listed"] >= _ENOUGH_MINUTES)
        has_no_zeros = has_no_zeros | is_busy

    unknown = unlisted & (writes_zeros | has_no_zeros[:, month])

    if not unknown[is_open].any():
        return unknown
    # An hour of the day, or of the week, that is left out every time is part of a timetable.
    for times in [hours.hour], [hours.day_of_week, hours.hour]:
        listed = pd.DataFrame(minutes["listed"].T).groupby(times).transform("sum")
        chances = pd.DataFrame(is_open.T).groupby(times).transform("sum")
        unknown &= ((listed > 0) | (chances < 3)).to_numpy().T
    return unknown
