"""Lay counted trips out as station-hours, with a row only where the hour was observed."""

from collections import Counter

import numpy as np
import pandas as pd

from genrotda.data import limits
from genrotda.data.observed.account import describe
from genrotda.data.observed.stations import OBSERVED, absences
from genrotda.data.observed.system import unobserved_hours
from genrotda.data.observed.usual import Timeline
from genrotda.data.operators import visitors
from genrotda.data.records import Rows
from genrotda.data.times import skipped_hours

_MINUTE, _MINUTES_A_DAY = 60 * 10**6, 24 * 60


def build_grid(
    rows: Rows,
    stations: pd.DataFrame,
    timezone: str | None,
    operators_zone: str | None,
    account: Counter[str],
) -> pd.DataFrame:
    """The demand table. Rows that fall into unobserved hours are added to `account`.

    `stations` is indexed by the numbers in `rows["station"]`, and sorted by `station_id`.
    """
    timeline, hour = _timeline(rows, timezone)
    start, seconds = rows.pop("start"), rows.pop("seconds")
    reason = unobserved_hours(timeline, start, seconds, timezone or operators_zone)
    observed = (reason == "").to_numpy()
    hours = timeline.hours[observed]

    with_trips = _totals(hour, rows["trips"] > 0, len(reason) + 1)[:-1]
    for left_out in "stray date", "unfinished hour":
        account[left_out] += int(with_trips[reason == left_out].sum())
    column = np.append(np.where(observed, observed.cumsum() - 1, -1), -1).astype(np.int32)[hour]
    counts, listed = _count(rows, stations.index, column, len(hours))

    strays = visitors(pd.Series(counts.sum(axis=1), stations.station_id)).to_numpy()
    absent = absences(counts, listed, hours, strays)
    demand = _table(counts, absent == OBSERVED, stations, hours)
    demand.attrs = describe(reason, absent) | {"stray_stations": list(stations.station_id[strays])}
    return demand


def _timeline(rows: Rows, timezone: str | None) -> tuple[Timeline, np.ndarray]:
    """The system's trips by minute, and each row's hour in them; -1 on a day without trips."""
    slot, minutes = pd.factorize(rows["start"].view(np.int64) // _MINUTE)
    if timezone:  # a clock that was set forward late
        minutes = minutes + 60 * skipped_hours(pd.DatetimeIndex(minutes.astype("M8[m]")), timezone)
    trips = _totals(slot, rows["trips"], len(minutes))
    day, minute_of_day = np.divmod(minutes, _MINUTES_A_DAY)
    days = np.unique(day[trips > 0])
    limits.check(len(days), limits.MAX_DAYS, "days with trips", "Check the start column.")

    day_number = pd.Index(days).get_indexer(day)
    place = np.where(day_number < 0, -1, day_number * _MINUTES_A_DAY + minute_of_day)
    by_minute = _totals(place, trips, len(days) * _MINUTES_A_DAY).reshape(-1, 60)
    timeline = Timeline(pd.DatetimeIndex(days.astype("M8[D]").astype("M8[us]")), by_minute)
    return timeline, (place // 60).astype(np.int32)[slot]


def _totals(places: np.ndarray, trips: np.ndarray, size: int) -> np.ndarray:
    totals = np.zeros(size, np.int64)
    for first in range(0, len(trips), 2**20):  # in blocks, so that no wide copy is made of all
        block = slice(first, first + 2**20)
        np.add.at(totals, places[block], trips[block].astype(np.int64))
    return totals


def _count(
    rows: Rows, numbers: pd.Index, column: np.ndarray, hours: int
) -> tuple[np.ndarray, np.ndarray]:
    """Stations by hours: the trips, and whether the input has a row there."""
    cells = len(numbers) * hours
    advice = "Read one month at a time, and check the station column."
    limits.check(cells, limits.MAX_GRID_ROWS, "rows (stations times hours)", advice)
    line = numbers.get_indexer(range(numbers.max() + 1)).astype(np.int32)[rows["station"]]
    cell = (line * np.int32(hours) + column)[column >= 0]
    listed = np.zeros(cells, bool)
    listed[cell] = True
    counts = _totals(cell, rows["trips"][column >= 0], cells)
    return counts.reshape(-1, hours), listed.reshape(-1, hours)


def _table(
    counts: np.ndarray, has_row: np.ndarray, stations: pd.DataFrame, hours: pd.DatetimeIndex
) -> pd.DataFrame:
    station = np.arange(len(stations), dtype=np.int32).repeat(has_row.sum(axis=1))
    columns = {
        "station_id": stations.station_id.array.take(station),
        "hour": np.broadcast_to(hours.to_numpy(), has_row.shape)[has_row],
        "trips": counts[has_row],
        "lat": stations.lat.to_numpy()[station],
        "lng": stations.lng.to_numpy()[station],
    }
    return pd.DataFrame(columns, copy=False)
