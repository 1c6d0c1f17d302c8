"""Lay counted trips out as station-hours, with a row only where the hour was observed."""

from collections import Counter

import numpy as np
import pandas as pd

from genrotda.data import limits
from genrotda.data.counts import refuse_total_station
from genrotda.data.observed.account import describe, list_silences
from genrotda.data.observed.listed import unknown_hours
from genrotda.data.observed.stations import NOT_LISTED, OBSERVED, STRAY_STATION, absences
from genrotda.data.observed.system import unobserved_hours
from genrotda.data.observed.usual import Timeline, capped, closed_days
from genrotda.data.operators import visitors
from genrotda.data.options import Options
from genrotda.data.records import Rows
from genrotda.data.times import skipped_hours
from genrotda.data.values import EMPTY

_MINUTE, _MINUTES_A_DAY = 60 * 10**6, 24 * 60


def build_grid(
    rows: Rows,
    stations: pd.DataFrame,
    options: Options,
    operators_zone: str | None,
    account: Counter[str],
) -> pd.DataFrame:
    """The demand table. Rows that fall into unobserved hours are added to `account`.

    `stations` is indexed by the numbers in `rows["station"]`, and sorted by `station_id`.
    """
    timeline, hour = _timeline(rows, options)
    start, seconds = rows.pop("start"), rows.pop("seconds")
    reason = unobserved_hours(timeline, start, seconds, options.timezone or operators_zone)
    observed = (reason == "").to_numpy()
    hours = timeline.hours[observed]

    with_trips = _totals(hour, rows["trips"] > 0, len(reason) + 1)[:-1]
    for left_out in "stray date", "unfinished hour":
        account[left_out] += int(with_trips[reason == left_out].sum())
    column = np.append(np.where(observed, observed.cumsum() - 1, -1), -1).astype(np.int32)[hour]
    cell = _cells(rows["station"], stations.index, column, len(hours))

    def grid(values: np.ndarray) -> np.ndarray:
        """Stations by hours: the sum of a value of the rows."""
        return _totals(cell, values, len(stations) * len(hours) + 1)[:-1].reshape(-1, len(hours))

    trips, minutes = rows["trips"], rows["minutes"]
    counts, listed = grid(trips.clip(0)), grid(np.ones_like(minutes)) > 0
    if minutes.any():
        refuse_total_station(counts, stations.station_id)
    tamed = capped(counts)
    absent = absences(tamed, listed, hours)
    strays = visitors(pd.Series(tamed.sum(axis=1), stations.station_id)).to_numpy()
    absent[strays] = np.where(listed[strays], OBSERVED, STRAY_STATION)

    unknown = grid(trips == EMPTY) > 0
    is_open = (absent == OBSERVED) & ~timeline.closed.repeat(24)[observed]
    if minutes.any():
        kinds = {"listed": minutes, "zeros": minutes * (trips == 0), "ones": minutes * (trips == 1)}
        by_cell = {kind: grid(of_rows).clip(max=60) for kind, of_rows in kinds.items()}
        unknown |= unknown_hours(by_cell, is_open, hours)
        account["unfinished hour"] += int(grid(trips > 0)[unknown & is_open].sum())
    silences = list_silences((absent != OBSERVED) & ~unknown & ~strays[:, None], stations, hours)
    absent[unknown & is_open] = NOT_LISTED

    demand = _table(counts, absent == OBSERVED, stations, hours)
    demand.attrs = describe(reason, absent)
    demand.attrs |= {"stray_stations": list(stations.station_id[strays]), "silences": silences}
    return demand


def _timeline(rows: Rows, options: Options) -> tuple[Timeline, np.ndarray]:
    """The system's trips by minute, and each row's hour in them; -1 on a day that is left out."""
    slot, minutes = pd.factorize(rows["start"].view(np.int64) // _MINUTE)
    if zone := options.timezone:  # a clock that was set forward late
        minutes = minutes + 60 * skipped_hours(pd.DatetimeIndex(minutes.astype("M8[m]")), zone)
    trips = _totals(slot, capped(rows["trips"]), len(minutes))
    day = pd.DatetimeIndex(minutes.astype("M8[m]").astype("M8[us]")).normalize()
    daily = pd.Series(trips).groupby(day).sum()
    limits.check((daily > 0).sum(), limits.MAX_DAYS, "days with trips", "Check the start column.")
    closed = closed_days(daily)
    if options.month:
        closed = closed[closed.to_period("M") == options.month]
    days = daily.index[daily > 0].union(closed)

    day_number = days.get_indexer(day)
    place = np.where(day_number < 0, -1, day_number * _MINUTES_A_DAY + minutes % _MINUTES_A_DAY)
    by_minute = _totals(place, trips, len(days) * _MINUTES_A_DAY).reshape(-1, 60)
    return Timeline(days, by_minute, days.isin(closed)), (place // 60).astype(np.int32)[slot]


def _totals(places: np.ndarray, trips: np.ndarray, size: int) -> np.ndarray:
    totals = np.zeros(size, np.int64)
    for first in range(0, len(trips), 2**20):  # in blocks, so that no wide copy is made of all
        block = slice(first, first + 2**20)
        np.add.at(totals, places[block], trips[block].astype(np.int64))
    return totals


def _cells(station: np.ndarray, numbers: pd.Index, column: np.ndarray, hours: int) -> np.ndarray:
    """Each row's place among the stations by hours; -1 in an hour that is not observed."""
    advice = "Read one month at a time, and check the station column."
    limits.check(len(numbers) * hours, limits.MAX_GRID_ROWS, "rows (stations times hours)", advice)
    line = numbers.get_indexer(range(numbers.max() + 1)).astype(np.int32)[station]
    return np.where(column < 0, -1, line * np.int32(hours) + column)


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
