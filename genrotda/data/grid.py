"""Lay counted trips out as station-hours, with a zero only where zero was observed."""

import numpy as np
import pandas as pd

MAX_GRID_ROWS = 100_000_000
_STRAY_SHARE = 0.05  # a month with less than this share of one typical day holds only strays
_IMPLAUSIBLE_SILENCE = 30  # trips that the silent end of a day would have had

# Clock rules by position, for files that name no zone: (zone, lat range, lng range).
_CLOCKS = (
    ("America/New_York", (24, 72), (-170, -52)),
    ("Europe/London", (36, 61), (-11, 1.8)),
    ("Europe/Paris", (35, 72), (-10, 24)),
    ("Europe/Helsinki", (34, 71), (20, 32)),
)


def skipped_hours(hours: pd.DatetimeIndex, zone: str) -> np.ndarray:
    """Which of these wall-clock hours daylight saving skips in `zone`."""
    either = np.zeros(len(hours), bool)
    return hours.tz_localize(zone, nonexistent="NaT", ambiguous=either).isna()


def likely_zones(lat: float, lng: float) -> list[str]:
    """The zones whose clock changes may apply at a position; all of them if it is unknown."""
    return [
        zone
        for zone, (south, north), (west, east) in _CLOCKS
        if np.isnan(lat + lng) or (south <= lat <= north and west <= lng <= east)
    ]


def build_grid(
    records: dict[str, np.ndarray], stations: pd.DataFrame, timezone: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The demand table, and the months in it that hold only strays.

    `stations` is indexed by the numbers in `records["station"]`, and sorted by `station_id`.
    """
    slot, distinct = pd.factorize(records["start"].view(np.int64) // (3600 * 10**6))
    seen = pd.DatetimeIndex(distinct.astype("M8[h]").astype("M8[us]"))
    if timezone:  # a clock that was set forward late
        seen += pd.to_timedelta(skipped_hours(seen, timezone).astype(int), "h")
    city = pd.Series(_totals(slot, records["trips"], len(seen)), seen).groupby(level=0).sum()
    zones = [timezone] if timezone else likely_zones(*stations[["lat", "lng"]].median())
    hours, strays = _observed_hours(city[city > 0], zones)

    month, months = pd.factorize(hours.to_period("M"))
    rank = pd.Series(range(len(stations)), stations.index).reindex(range(stations.index.max() + 1))
    row = rank.fillna(-1).to_numpy(np.int32)[records["station"]]
    column = hours.get_indexer(seen).astype(np.int32)[slot]
    trips = records["trips"]
    if column.min() < 0:  # stated zeros on a closed day
        row, trips, column = (values[column >= 0] for values in (row, trips, column))
    if len(stations) * len(hours) > MAX_GRID_ROWS:
        raise ValueError(
            f"{len(stations):,} stations by {len(hours):,} hours is past the limit of "
            f"{MAX_GRID_ROWS:,} rows. Read one month at a time, and check the station column."
        )
    cell = row * np.int32(len(hours)) + column
    counts = _totals(cell, trips, len(stations) * len(hours)).reshape(len(stations), -1)
    present = np.zeros((len(stations), len(months)), bool)
    present[row, month.astype(np.int16)[column]] = True
    present[:, months.astype(str).isin(strays)] = False
    has_row = present[:, month] | (counts > 0)
    at_station = np.arange(len(stations), dtype=np.int32).repeat(has_row.sum(axis=1))
    demand = {
        "station_id": stations.station_id.array.take(at_station),
        "hour": np.broadcast_to(hours.to_numpy(), has_row.shape)[has_row],
        "trips": counts[has_row],
        "lat": stations.lat.to_numpy()[at_station],
        "lng": stations.lng.to_numpy()[at_station],
    }
    return pd.DataFrame(demand, copy=False), strays


def _totals(places: np.ndarray, trips: np.ndarray, size: int) -> np.ndarray:
    totals = np.zeros(size, np.int64)
    for first in range(0, len(trips), 2**20):  # in blocks, so that no wide copy is made of all
        block = slice(first, first + 2**20)
        np.add.at(totals, places[block], trips[block].astype(np.int64))
    return totals


def _observed_hours(city: pd.Series, zones: list[str]) -> tuple[pd.DatetimeIndex, list[str]]:
    daily = city.groupby(city.index.normalize()).sum()
    typical = np.quantile(daily, 0.5, weights=daily, method="inverted_cdf")
    month = daily.index.to_period("M")
    stray = daily.groupby(month).transform("sum") < _STRAY_SHARE * typical
    days = daily.index[~stray].to_numpy()
    hours = pd.DatetimeIndex((days[:, None] + np.arange(24).astype("m8[h]")).ravel())
    counts = city.reindex(hours, fill_value=0).to_numpy().reshape(-1, 24)
    observed = np.ones(counts.shape, bool)
    # An export may begin or end in the middle of a day; the rest of that day is not zero.
    first, last = np.flatnonzero(counts[0])[0], np.flatnonzero(counts[-1])[-1]
    for day, edge, silent in (0, first, slice(0, first)), (-1, last, slice(last + 1, 24)):
        usual = np.delete(counts, day, axis=0)[:, silent].sum(axis=1)
        # With no other day to go by, only a busy last hour shows that the export was cut.
        if (np.quantile(usual, 0.25) if len(usual) else counts[day, edge]) > _IMPLAUSIBLE_SILENCE:
            observed[day, silent] = False
    hours = hours[observed.ravel()]
    for zone in zones:
        hours = hours[~skipped_hours(hours, zone)]
    return hours.union(city.index), sorted(set(month[stray].astype(str)))
