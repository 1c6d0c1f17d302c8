"""`read_demand`: trip or count files in, departures per station and hour out."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from genrotda.data import layouts, positions
from genrotda.data.archives import NoTripsError
from genrotda.data.counts import mark_repeated_totals
from genrotda.data.duplicates import find_repeats
from genrotda.data.grid import build_grid
from genrotda.data.options import Options
from genrotda.data.records import Records, Rows, StationNumbers, join, join_spellings
from genrotda.data.sources import Content, Input, match_trips_or_stations, read_all

DROP_REASONS = (
    "malformed", "no start time", "another month", "no start station", "depot", "duplicate",
    "too short", "stray date", "unfinished hour",
)  # fmt: skip


def read_demand(
    paths: Input,
    month: str | None = None,
    *,
    min_seconds: float = 60,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    stations: Input | None = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Count departures per station and local hour, with a zero wherever none was observed.

    Parameters
    ----------
    paths : a file, a folder, a DataFrame, or a list of them
        Trips, or counts per hour. A file is CSV, zip, gzip, Parquet or xlsx.
    month : "YYYY-MM", optional
        Keep the trips that start in this month. Without it, every trip.
    min_seconds : float
        Drop trips that last from 0 up to this long.
    columns : dict, optional
        Your columns for each role, such as ``{"start": ["Date", "Hour"], "station_id": "Dock"}``.
        It applies to the files that have them.
    stations : a file, a GBFS feed or a DataFrame, optional
        `station_id`, `lat` and `lng`. These positions come before those in the trips.
    timezone : str, optional
        The city's zone, such as "Europe/Oslo". Needed when times are in UTC.
    dayfirst : bool, optional
        Whether 10/01/2016 is in January. Needed when nothing in the file settles it.
    encoding : str, optional
        Of CSV files that are not UTF-8, such as "cp1252".

    Returns
    -------
    DataFrame
        `station_id`, `hour`, `trips`, `lat`, `lng`. ``attrs["account"]`` has the rows read,
        counted, and dropped by reason; ``attrs["unobserved"]`` the station-hours without a row.
    """
    roles = layouts.check_columns(columns)
    options = Options(month, min_seconds, roles, timezone, dayfirst, encoding or "utf-8")
    numbers = StationNumbers()
    given = read_lists(stations, "stations", options)
    contents = read_all(paths, match_trips_or_stations, options, numbers)
    records = [item for content in contents for item in content.records]
    _check_all_was_used(contents, given, options)

    account: Counter[str] = sum((item.account for item in records), Counter())
    labels = {content.export: content.label for content in contents}
    join_spellings(records, numbers)
    rows = _count_once(records, labels, min_seconds, account)
    if not (rows["trips"] > 0).any():
        raise _no_trips(contents, records, account, month)
    places = _locate(rows, list(numbers.by_id), given, contents)
    zones = {item.operator.timezone for item in records if item.account["rows read"]}
    operators_zone = zones.pop() if len(zones) == 1 else None
    demand = build_grid(rows, places, options, operators_zone, account)

    skipped = [content.label for content in contents if content.skipped]
    _warn(account["malformed"], skipped)
    counted = account["rows read"] - sum(account[reason] for reason in DROP_REASONS)
    demand.attrs["account"] = {
        "rows read": account["rows read"],
        **{reason: account[reason] for reason in DROP_REASONS},
        "rows counted": counted,
        "trips counted": int(demand.trips.sum()),
    }
    demand.attrs["skipped_files"] = skipped
    demand.attrs["timezone"] = timezone or operators_zone
    return demand


def read_stations(stations: Input, ids: str = "station_id") -> pd.DataFrame:
    """`station_id`, `lat` and `lng`, from any list that `stations=` takes.

    `ids` says which field of a GBFS feed is the id: "station_id" or "short_name".
    """
    listed = pd.concat(t for content in read_lists(stations, "stations") for t in content.stations)
    if ids not in listed.drop(columns=["lat", "lng"]):
        raise ValueError(f"ids must be 'station_id' or, for a feed, 'short_name'; not {ids!r}.")
    listed = listed.assign(station_id=listed[ids]).query("station_id != ''")
    return listed[["station_id", "lat", "lng"]].reset_index(drop=True)


def read_lists(stations: Input | None, name: str, options: Options | None = None) -> list[Content]:
    """Lists of stations. Errors call them `name`."""
    if stations is None:
        return []
    try:
        any_month = replace(options or Options(), month=None)
        return read_all(stations, layouts.match_stations, any_month, StationNumbers())
    except ValueError as error:
        cause = str(error).partition(" Name the ones")[0]
        raise ValueError(f"{name}= needs the columns station_id, lat and lng. {cause}") from None


def _check_all_was_used(contents: list[Content], given: list[Content], options: Options) -> None:
    if not any(content.records for content in contents):
        for content in contents:
            if content.skipped:
                raise ValueError(f"{content.label}: {content.skipped}")
        raise NoTripsError(
            f"{contents[0].label}: lists stations, and no trips. If its rows are trips, name their "
            "time: columns={'start': '<start time>', 'station_id': '<start station>'}."
        )
    names = [name for content in contents + given for name in content.column_names]
    if absent := layouts.absent_names(names, options.columns):
        shown = list(dict.fromkeys(names))[:40]
        raise ValueError(f"The input has no column {absent}. Its columns are {shown}.")


def _count_once(
    records: list[Records], labels: dict[int, str], min_seconds: float, account: Counter[str]
) -> Rows:
    mark_repeated_totals([item for item in records if item.has_totals])
    is_total = np.concatenate([np.full(len(i.rows["start"]), i.has_totals) for i in records])
    rows = join([item.rows for item in records])
    pa.default_memory_pool().release_unused()
    repeat = find_repeats(rows, is_total, labels)
    # Negative durations are real trips across the hour that repeats in autumn.
    short = (rows["seconds"] >= 0) & (rows["seconds"] < min_seconds) & ~repeat
    account.update({"duplicate": int(repeat.sum()), "too short": int(short.sum())})
    keep = ~(repeat | short)
    names = ("station", "start", "seconds", "trips", "minutes", "lat", "lng")
    return {name: rows.pop(name)[keep] for name in names}


def _no_trips(
    contents: list[Content], records: list[Records], account: Counter[str], month: str | None
) -> NoTripsError:
    where = contents[0].label + (" and the other files" if len(contents) > 1 else "")
    fates = ", ".join(f"{count:,} {fate}" for fate, count in (+account).items())
    message = f"No trip to count{f' in {month}' if month else ''} in {where}: {fates}."
    if months := sorted(set().union(*(item.other_months for item in records))):
        message += f" The files hold {', '.join(months)}."
    return NoTripsError(message)


def _locate(rows: Rows, ids: list[str], given: list[Content], found: list[Content]) -> pd.DataFrame:
    """The lists in `stations=` come first, then those beside the trips, then the trips' own."""
    places = positions.from_trips(rows, ids)
    for contents in found, given:
        lists = [listed for content in contents for listed in content.stations]
        matched = [positions.from_list(places, listed) for listed in lists]
        needed = contents is given or places.lat.isna().all()
        if lists and needed and not any(np.isfinite(match.lat).any() for match in matched):
            raise ValueError(
                f"The list of stations gives no position for any station. It has ids such as "
                f"{list(lists[0].station_id[:5])}, and the trips have {list(places.station_id[:5])}"
                ". Pass stations= a table whose station_id is the one that the trips use."
            )
        for match in reversed(matched):
            places.update(match)
    return places


def _warn(malformed: int, skipped: list[str]) -> None:
    if malformed:
        warnings.warn(f"Left out {malformed:,} rows with the wrong number of fields.", stacklevel=3)
    if skipped:
        message = f"Skipped {', '.join(skipped[:10])}: neither trips, counts nor stations."
        warnings.warn(message, stacklevel=3)
