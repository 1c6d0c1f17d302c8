"""`read_demand`: trip or count files in, departures per station and hour out."""

import os
import re
import warnings
import zoneinfo
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from genrotda.data.archives import NoTripsError, Paths, Table, find_tables, naming
from genrotda.data.duplicates import find_repeats
from genrotda.data.grid import build_grid
from genrotda.data.layouts import check_columns
from genrotda.data.records import Reading, Records, join, read_positions, read_records, station_id
from genrotda.data.tables import sheets

DROP_REASONS = (
    "malformed", "no start time", "another month", "no start station", "depot", "duplicate",
    "too short",
)  # fmt: skip


def read_demand(
    paths: Paths,
    month: str | None = None,
    *,
    min_seconds: float = 60,
    columns: Mapping[str, str] | None = None,
    stations: Paths | pd.DataFrame | None = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
) -> pd.DataFrame:
    """Count departures per station and local hour, zeros included.

    Parameters
    ----------
    paths : a file, a folder or a list of them
        Trips, or counts per hour, as CSV, zip, gzip, Parquet or xlsx.
    month : "YYYY-MM", optional
        Keep the trips that start in this month. Without it, every trip.
    min_seconds : float
        Drop trips that last from 0 up to this long.
    columns : dict, optional
        Your column's name for each role, such as ``{"start": "Out", "station_id": "Dock"}``.
    stations : a file or a DataFrame, optional
        `station_id`, `lat` and `lng`. These positions come before those in the trips.
    timezone : str, optional
        The city's zone, such as "Europe/Oslo". Needed when times are in UTC.
    dayfirst : bool, optional
        Whether 10/01/2016 is in January. Needed when nothing in the file settles it.

    Returns
    -------
    DataFrame
        `station_id`, `hour`, `trips`, `lat`, `lng`. ``attrs["account"]`` has the rows read,
        counted, and dropped by reason.
    """
    _check_options(month, min_seconds, timezone, dayfirst)
    reading = Reading(pd.Period(month, "M") if month else None, min_seconds, timezone, dayfirst)
    roles = check_columns(columns)
    with ExitStack() as stack, ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        tables = find_tables(paths, reading.month, stack)
        results = list(pool.map(partial(_read_table, roles=roles, reading=reading), tables))
    listed = [item for found in results for item in found if isinstance(item, pd.DataFrame)]
    read = [item for found in results for item in found if isinstance(item, Records)]
    account: Counter[str] = sum((item.account for item in read), Counter())
    records = _count_once(read, account)
    if not records or not records["trips"].any():
        months = sorted({str(np.datetime64(int(m), "M")) for item in read for m in item.months})
        raise NoTripsError(
            f"No trip to count{f' in {month}' if month else ''} in {tables[0].label}"
            f"{' and the other files' if len(tables) > 1 else ''}. Rows: {dict(+account)}."
            + (f" The files hold {', '.join(months)}." if months else "")
        )
    days, clock = np.divmod(records["start"][:100_000].view(np.int64), 86_400 * 10**6)
    if not clock.any() and len(set(days)) > 2:
        raise ValueError(f"{tables[0].label}: has dates but no time of day; hours are needed.")
    positions = _positions(records, reading, [*_given_positions(stations, roles), *listed])
    demand, strays = build_grid(records, positions, timezone)
    if account["malformed"]:
        warnings.warn(
            f"Left out {account['malformed']:,} rows with the wrong number of fields.", stacklevel=2
        )
    demand.attrs = {
        "account": {
            "rows read": account["rows read"],
            **{reason: account[reason] for reason in DROP_REASONS},
            "rows counted": len(records["trips"]),
            "trips counted": int(records["trips"].sum()),
        },
        "stray_months": strays,
        "timezone": timezone,
    }
    return demand


def _check_options(month: Any, min_seconds: Any, timezone: Any, dayfirst: Any) -> None:
    if month is not None and not re.fullmatch(r"\d{4}-(0?[1-9]|1[0-2])", str(month)):
        raise ValueError(f"month must look like '2025-03', not {month!r}.")
    if not min_seconds >= 0:
        raise ValueError(f"min_seconds must be 0 or more, not {min_seconds!r}.")
    if dayfirst not in (None, True, False):
        raise ValueError(f"dayfirst must be True or False, not {dayfirst!r}.")
    try:
        zoneinfo.ZoneInfo("UTC" if timezone is None else timezone)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"Unknown timezone {timezone!r}; name one like 'Europe/Oslo'.") from None


def _read_table(
    table: Table, roles: dict[str, str], reading: Reading
) -> list[Records | pd.DataFrame]:
    found: list[Records | pd.DataFrame] = []
    with naming(table.label):
        for sheet in sheets(table, roles):
            if "start" not in sheet.roles:
                found.append(read_positions(sheet))
                continue
            found.append(read_records(sheet, reading))
    return found


def _count_once(read: list[Records], account: Counter[str]) -> dict[str, np.ndarray]:
    if not read:
        return {}
    records = join([item.columns for item in read])
    pa.default_memory_pool().release_unused()
    repeat = find_repeats(records)
    short = records["short"] & ~repeat
    account.update({"duplicate": int(repeat.sum()), "too short": int(short.sum())})
    keep = ~(repeat | short)
    return {name: records.pop(name)[keep] for name in ("station", "start", "trips", "lat", "lng")}


def _given_positions(
    stations: Paths | pd.DataFrame | None, roles: dict[str, str]
) -> list[pd.DataFrame]:
    if stations is None:
        return []
    if isinstance(stations, pd.DataFrame):
        if absent := {"station_id", "lat", "lng"} - set(stations):
            raise ValueError(f"stations= lacks the columns {sorted(absent)}.")
        ids = stations.station_id.map(lambda value: station_id(str(value)))
        return [stations[["lat", "lng"]].astype(float).assign(station_id=ids)]
    found = []
    with ExitStack() as stack:
        for table in find_tables(stations, None, stack):
            with naming(table.label):
                try:
                    found += [read_positions(sheet) for sheet in sheets(table, roles)]
                except ValueError as error:
                    raise ValueError(f"stations= needs station_id, lat and lng: {error}") from None
    return found


def _positions(
    records: dict[str, np.ndarray], reading: Reading, listed: list[pd.DataFrame]
) -> pd.DataFrame:
    """One median position for each station that has rows."""
    observed = pd.DataFrame({name: records.pop(name) for name in ("lat", "lng")}, copy=False)
    stations = observed.groupby(records["station"]).median()
    stations["station_id"] = pd.array(list(reading.stations), "str")[stations.index]
    for table in reversed(listed):
        given = table.groupby("station_id").median().reindex(stations.station_id)
        stations.update(given.set_axis(stations.index))
    return stations.sort_values("station_id")
