"""`read_demand`: trip or count files in, departures per station and hour out. The lists of
stations and the weather, which go with a demand table, are read here too."""

import json
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from genrotda.data import layouts, values
from genrotda.data.files import Input, NoTripsError, Source, check_limit, naming, open_sources
from genrotda.data.gaps import MAX_DAYS, Timeline
from genrotda.data.ids import as_text, with_same_ids
from genrotda.data.observed import demand_table
from genrotda.data.records import Records, join
from genrotda.data.repeats import find_repeats
from genrotda.data.tables import Batch, Matcher, Options, Table, tables_in
from genrotda.data.values import Rows

Weather: TypeAlias = str | os.PathLike[str] | pd.DataFrame

DROP_REASONS = (
    "malformed", "no start time", "another month", "no start station", "depot", "duplicate",
    "too short", "stray date", "unfinished hour",
)  # fmt: skip
# Each column of the weather, with the range outside which it must be in another unit.
WEATHER = {
    "temperature_c": (-70, 60),
    "rain_mm": (0, 500),
    "snow_cm": (0, 100),
    "rain_chance": (0, 1),
    "wind_kmh": (0, 400),
}
MAX_FEED_BYTES = 10**8
_NAME_THE_COLUMNS = (
    " Name the ones to use: columns={'start': '<start time>', 'station_id': '<start station>'}, "
    "with 'trips' for counts per hour. If the names look wrong, the file is not UTF-8: pass its "
    "encoding=. If each station has a column, melt the table with pandas and pass the DataFrame. "
    "If it holds no trips, leave it out. A forecast command takes --encoding, and "
    """--columns '{"start": "<start time>", "station_id": "<start station>"}'."""
)


@dataclass
class Content:
    """What one file or DataFrame holds."""

    label: str
    records: list[Records] = field(default_factory=list)
    stations: list[pd.DataFrame] = field(default_factory=list)
    column_names: list[str] = field(default_factory=list)
    skipped: str = ""  # why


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
        `station_id`, `lat` and `lng`. These positions come before those in the trips. Such a
        file among `paths` is used too.
    timezone : str, optional
        The city's zone, such as "Europe/Oslo". Needed when times are in UTC, or count from
        1970. It also tells which hour daylight saving skips.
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
    contents, given, options = _open(
        paths, month, min_seconds, columns, stations, timezone, dayfirst, encoding
    )
    records = [item for content in contents for item in content.records]
    return _as_demand(records, contents, given, options)


def read_each_month(paths: Input, **keywords: Any) -> dict[str, pd.DataFrame]:
    """`read_demand` for every month in the files, in one pass. A few stray days are no month."""
    contents, given, options = _open(paths, None, **keywords)
    by_month = defaultdict(list)
    for content in contents:
        for item in content.records:
            for month, part in item.by_month().items():
                by_month[month].append(part)

    tables = {}
    for month, records in sorted(by_month.items()):
        starts = np.concatenate([item.rows["start"] for item in records])
        if np.ptp(starts) > np.timedelta64(3, "D"):
            with suppress(NoTripsError):
                tables[month] = _as_demand(records, contents, given, replace(options, month=month))
    return tables


def _open(
    paths: Input,
    month: str | None,
    min_seconds: float,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    stations: Input | None = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> tuple[list[Content], list[Content], Options]:
    """What the files hold, what the lists in `stations` hold, and the checked options."""
    roles = layouts.check_columns(columns)
    options = Options(month, min_seconds, roles, timezone, dayfirst, encoding or "utf-8")
    given = read_lists(stations, "stations", options)
    contents = _read_all(paths, layouts.match_either, _NAME_THE_COLUMNS, options)
    _check_all_was_used(contents, given, options)
    return contents, given, options


def _as_demand(
    records: list[Records], contents: list[Content], given: list[Content], options: Options
) -> pd.DataFrame:
    month, timezone = options.month, options.timezone
    account: Counter[str] = sum((item.account for item in records), Counter())
    rows, ids = _count_once(records, options.min_seconds, account)
    if not (rows["trips"] > 0).any():
        where = contents[0].label + (" and the other files" if len(contents) > 1 else "")
        fates = ", ".join(f"{count:,} {fate}" for fate, count in (+account).items())
        message = f"No trip to count{f' in {month}' if month else ''} in {where}: {fates}."
        months = ", ".join(sorted(set().union(*(item.other_months for item in records))))
        raise NoTripsError(message + (f" The files hold {months}." if months else ""))
    places = _locate(rows, ids, given, contents)
    zones = {item.operator.timezone for item in records}
    zone = timezone or (zones.pop() if len(zones) == 1 else None)
    demand = demand_table(rows, places, Timeline(rows, month, timezone), zone, account)

    if malformed := account["malformed"]:
        warnings.warn(f"Left out {malformed:,} rows with the wrong number of fields.", stacklevel=3)
    if skipped := [content.label for content in contents if content.skipped]:
        message = f"Skipped {', '.join(skipped[:10])}: neither trips, counts nor stations."
        warnings.warn(message, stacklevel=3)
    demand.attrs["account"] = {
        **{fate: account[fate] for fate in ("rows read", *DROP_REASONS)},
        "rows counted": account["rows read"] - sum(account[fate] for fate in DROP_REASONS),
        "trips counted": int(demand.trips.sum()),
    }
    demand.attrs |= {"skipped_files": skipped, "timezone": zone}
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
    with naming(f"{name}= needs the columns station_id, lat and lng"):
        any_month = replace(options or Options(), month=None)
        return _read_all(stations, layouts.match_stations, "", any_month)


def _read_all(given: Input, matcher: Matcher, advice: str, options: Options) -> list[Content]:
    """`advice` is for a table whose header `matcher` does not know."""
    threads = min(4, os.cpu_count() or 1)
    with open_sources(given, options.month) as sources, ThreadPoolExecutor(threads) as pool:
        return list(pool.map(partial(_read, matcher, advice, options), sources))


def _read(matcher: Matcher, advice: str, options: Options, source: Source) -> Content:
    content = Content(source.label)
    with naming(source.label):
        if source.name.lower().endswith(".json"):
            return replace(content, stations=[_read_feed(source)])
        unknown = []
        for table in tables_in(source, matcher, options):
            if not isinstance(table, Table):
                unknown.append(table)
                continue
            content.column_names += table.header
            if "start" in table.match.roles:
                content.records.append(Records(source, table))
            else:
                content.stations.append(pd.concat(map(_positions, table)))
        if content.column_names:  # a workbook's other sheets may hold anything
            return content

        names = [name[:40] for name in unknown[0][:40]]
        absent = layouts.absent_names(unknown[0], options.columns)
        cause = f"has no column {absent}" if absent else "is in no known layout"
        content.skipped = f"{cause}. Its columns are {names}.{advice}" if names else "is empty."
        if source.named or any(layouts.may_hold_trips(line, options.columns) for line in unknown):
            raise ValueError(content.skipped)
        return content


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
    records: list[Records], min_seconds: float, account: Counter[str]
) -> tuple[Rows, pd.Index]:
    rows, ids = join(records)
    pa.default_memory_pool().release_unused()
    tables = [(item.label, item.export, item.has_totals) for item in records]
    repeat = find_repeats(rows, pd.DataFrame(tables, columns=["label", "export", "has_totals"]))
    # Negative durations are real trips across the hour that repeats in autumn.
    short = (rows["seconds"] >= 0) & (rows["seconds"] < min_seconds) & ~repeat
    account.update({"duplicate": int(repeat.sum()), "too short": int(short.sum())})
    keep = ~(repeat | short)
    names = ("station", "start", "seconds", "trips", "minutes", "lat", "lng")
    return {name: rows.pop(name)[keep] for name in names}, ids


def _positions(batch: Batch) -> pd.DataFrame:
    positions = pd.DataFrame(values.coordinates(batch["lat"], batch["lng"]))
    return positions.assign(station_id=as_text(batch["station_id"].to_pandas()))


def _read_feed(file: Source) -> pd.DataFrame:
    """A GBFS `station_information` feed. Some operators' trips use its `short_name` as the id."""
    with file.open() as content:
        text = content.read(MAX_FEED_BYTES + 1)
    check_limit(len(text), MAX_FEED_BYTES, "bytes in a feed")
    try:
        feed = pd.DataFrame(json.loads(text)["data"]["stations"], dtype=object)
        stations = pd.DataFrame({"lat": feed["lat"], "lng": feed["lon"]}, dtype=float)
        stations["station_id"] = as_text(feed["station_id"])
        if "short_name" in feed:  # from version 3 on, a list of translations
            names = feed["short_name"].explode().groupby(level=0).first()
            names = names.map(lambda name: name["text"] if isinstance(name, dict) else name)
            stations["short_name"] = as_text(names)
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"is not a GBFS station_information feed ({error!r}).") from error
    return stations


def _locate(rows: Rows, ids: pd.Index, given: list[Content], found: list[Content]) -> pd.DataFrame:
    """A median position for each station: from `stations=`, a list beside the trips, or these."""
    of_trips = pd.DataFrame({name: rows.pop(name) for name in ("lat", "lng")}, copy=False)
    places = of_trips.groupby(rows["station"]).median()
    places.insert(0, "station_id", ids[places.index])
    for contents in found, given:
        lists = [listed for content in contents for listed in content.stations]
        medians = [with_ids_of(places, listed).groupby("station_id").median() for listed in lists]
        matched = [median.reindex(places.station_id).set_axis(places.index) for median in medians]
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


def with_ids_of(stations: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    """The list, with the ids that `stations` uses. A feed has two kinds to choose from."""
    choices = []
    for name in listed.columns.intersection(["station_id", "short_name"]):
        own, choice = with_same_ids(stations, listed.assign(station_id=listed[name]))
        as_theirs = dict(zip(own.station_id, stations.station_id, strict=True))
        choice["station_id"] = choice.station_id.map(as_theirs).fillna(choice.station_id)
        choices.append(choice[["station_id", "lat", "lng"]])
    found = [rows.station_id.where(rows.station_id.isin(stations.station_id)) for rows in choices]
    matches = [ids.count() for ids in found]
    if not found[0].equals(found[-1]) and min(matches) > max(matches) / 2:
        raise ValueError(
            "The ids of the trips match both station_id and short_name in the feed, and these are "
            "different stations. Choose one: pass genrotda.read_stations(<feed>, 'short_name') or "
            "read_stations(<feed>, 'station_id') in its place, or save that table as CSV."
        )
    return choices[matches.index(max(matches))].query("station_id != ''")


def read_weather(
    weather: Weather, timezone: str | None = None, dayfirst: bool | None = None
) -> pd.DataFrame:
    """`hour` and the known columns. Of two rows for one hour, the later counts."""
    options = Options(timezone=timezone, dayfirst=dayfirst)
    with naming("The weather"):
        if not isinstance(weather, str | os.PathLike | pd.DataFrame):
            raise ValueError(f"must be a DataFrame or a file, not a {type(weather).__name__}.")
        with open_sources(weather) as sources:
            tables = [_weather_in(source, options) for source in sources]
    return pd.concat(tables).groupby("hour", as_index=False).last()


def _match_weather(header: list[str], _: layouts.Columns) -> layouts.Match | None:
    roles = layouts.find({"start": "hour"} | {name: name for name in WEATHER}, header)
    return layouts.Match(roles) if "start" in roles and len(roles) > 1 else None


def _weather_in(source: Source, options: Options) -> pd.DataFrame:
    for table in tables_in(source, _match_weather, options):
        if isinstance(table, Table):  # a workbook's other sheets may hold anything
            if unused := [name for name in table.unused_names if name]:
                warnings.warn(f"The weather's columns {unused} are not used.", stacklevel=2)
            parts: list[pd.DataFrame] = []
            for batch in table:
                parts.append(_weather_rows(batch, table))
                check_limit(sum(map(len, parts)), 24 * MAX_DAYS, "rows")
            return pd.concat(parts)
    raise ValueError(
        f"needs the column hour, and any of {', '.join(WEATHER)}. "
        "docs/forecast-tomorrow.md shows how to make them from an Open-Meteo export."
    )


def _weather_rows(batch: Batch, table: Table) -> pd.DataFrame:
    text = batch.pop("start")
    hours, _ = table.times(text)
    values.refuse(text, np.isnat(hours), "hour", "Write it as 2025-03-31 18:00.")
    values.refuse(text, hours > hours.astype("M8[h]"), "hour", "Give one row for each whole hour.")
    rows = pd.DataFrame({"hour": hours})
    for name, text in batch.items():
        rows[name] = numbers = values.numbers(text)
        values.refuse(text, np.isnan(numbers), name, "Write a number, or leave the cell empty.")
        low, high = WEATHER[name]
        if len(outside := numbers[(numbers < low) | (numbers > high)]):
            raise ValueError(f"{name} is {outside[0]:g}, not from {low} to {high}; check its unit.")
    return rows
