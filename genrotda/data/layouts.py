"""Which column means what, and whose file it is. A new layout is one more entry in `LAYOUTS`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from genrotda.data.ids import station_id

Columns = dict[str, list[str]]  # the user's column names, by role

ROLES = (
    "start", "station_id", "end", "seconds", "milliseconds", "lat", "lng", "trips",
    "ride_id", "bike_id", "end_station_id",
)  # fmt: skip
_ROLES_OF_SEVERAL_COLUMNS = ("start", "end", "station_id", "end_station_id", "trips")
JERSEY_ID, NEW_YORK_ID = r"(?:JC|HB)\d{3}", r"[2-8]\d{3}\.\d\d"


@dataclass(frozen=True, eq=False)
class Operator:
    """What holds for one operator's files, and for no other's."""

    timezone: str | None = None  # says which hour the clock skips; never converts a time
    city: tuple[float, float] | None = None  # tells apart operators that share a header
    depots: str = ""
    id_digits: int = 0  # a spreadsheet drops the leading zeros of such an id
    two_decimals: str = ""  # and the last zero of such a one


CITI_BIKE = Operator(
    "America/New_York",
    city=(40.7, -74.0),
    depots=r"SYS\d{3}|JCSYS|Shop Morgan|Lab - NYC",
    two_decimals=r"[2-8]\d{3}[.,]\d\d?0*",
)
DIVVY = Operator("America/Chicago", city=(41.9, -87.6))
CAPITAL = Operator("America/New_York", city=(38.9, -77.0))
UNKNOWN = Operator()


@dataclass(frozen=True)
class Layout:
    """Column names by role, with `|` between spellings; case and punctuation do not count."""

    columns: Mapping[str, str]
    needs: tuple[str, ...] = ("start", "station_id")
    operators: tuple[Operator, ...] = ()
    dayfirst: bool | None = None


_POSITION = {
    "lat": "lat|latitude|start lat|start station latitude",
    "lng": "lng|lon|long|longitude|start lng|start lon|start station longitude",
}
_MODERN = {
    "start": "started at", "end": "ended at", "station_id": "start station id",
    "ride_id": "ride id", "end_station_id": "end station id", **_POSITION,
}  # fmt: skip
_COUNTS = {
    "start": "hour", "station_id": "station id|start station id|station",
    "trips": "trips|trip count|count|departures", "end_station_id": "end station id", **_POSITION,
}  # fmt: skip
_WITH_RIDE_ID = ("start", "station_id", "ride_id")
LAYOUTS = {
    "Oslo": Layout(_MODERN),
    "Citi Bike, Divvy, Capital Bikeshare": Layout(
        _MODERN, _WITH_RIDE_ID, (CITI_BIKE, DIVVY, CAPITAL)
    ),
    "Citi Bike before 2021": Layout(
        {"start": "start time", "end": "stop time", "seconds": "trip duration",
         "station_id": "start station id", "end_station_id": "end station id",
         "bike_id": "bike id", **_POSITION},
        operators=(CITI_BIKE,), dayfirst=False,
    ),
    "Toronto": Layout(
        {"start": "start time|trip start time", "end": "end time|trip stop time",
         "seconds": "trip duration|trip duration seconds", "ride_id": "trip id",
         "station_id": "start station id|from station id", "bike_id": "bike id",
         "end_station_id": "end station id|to station id", **_POSITION},
        operators=(Operator("America/Toronto", city=(43.7, -79.4)),),
    ),
    "Divvy before 2020": Layout(
        {"start": "start time", "end": "end time|stop time", "seconds": "trip duration",
         "ride_id": "trip id", "station_id": "from station id", "bike_id": "bike id",
         "end_station_id": "to station id", **_POSITION},
        _WITH_RIDE_ID, (DIVVY,),
    ),
    "Divvy, spring 2019": Layout(
        {"start": "01 Rental Details Local Start Time", "end": "01 Rental Details Local End Time",
         "seconds": "01 Rental Details Duration In Seconds Uncapped",
         "ride_id": "01 Rental Details Rental ID", "station_id": "03 Rental Start Station ID"},
        operators=(DIVVY,),
    ),
    "Capital Bikeshare before 2020": Layout(
        {"start": "start date", "end": "end date", "station_id": "start station number",
         "bike_id": "bike number", "end_station_id": "end station number"},
        operators=(CAPITAL,),
    ),
    "London": Layout(
        {"start": "start date", "end": "end date", "milliseconds": "total duration (ms)",
         "station_id": "start station number", "end_station_id": "end station number",
         "ride_id": "number", "bike_id": "bike number"},
        _WITH_RIDE_ID, (Operator("Europe/London", id_digits=6),), dayfirst=True,
    ),
    "London before 2022": Layout(
        {"start": "start date", "end": "end date", "seconds": "duration", "ride_id": "rental id",
         "station_id": "start station id", "end_station_id": "end station id",
         "bike_id": "bike id"},
        _WITH_RIDE_ID, (Operator("Europe/London"),), dayfirst=True,
    ),
    "Helsinki": Layout(
        {"start": "departure", "end": "return", "seconds": "duration (sec.)",
         "station_id": "departure station id", "end_station_id": "return station id"},
        operators=(Operator("Europe/Helsinki", id_digits=3),),
    ),
    "Counts per hour": Layout(_COUNTS, ("start", "station_id", "trips")),
}  # fmt: skip
_COUNT = {"trips": "trips|trip count"}  # makes a table of counts of any layout
_STATIONS = {
    "station_id": "station id|start station id|station|id",
    "lat": f"{_POSITION['lat']}|y",
    "lng": f"{_POSITION['lng']}|x",
}


@dataclass(frozen=True)
class Match:
    """How to read a table. One of stations has no `start`."""

    roles: dict[str, list[int]]  # column numbers
    operators: tuple[Operator, ...] = ()
    dayfirst: bool | None = None


@lru_cache(maxsize=10_000)
def plain(name: str) -> str:
    """A column name without case, spaces or punctuation."""
    return re.sub(r"[^\w\0]|_", "", unicodedata.normalize("NFKC", name).casefold())


def check_columns(columns: Mapping[str, str | Sequence[str]] | None) -> Columns:
    """The user's `columns=`, as a list of names for each role."""
    checked = {}
    for role, names in (columns or {}).items():
        if role not in ROLES:
            raise ValueError(
                "columns= maps a role to your column's name, as in {'start': 'Departure time'}. "
                f"{role!r} is not a role; the roles are {', '.join(ROLES)}."
            )
        checked[role] = list(map(str, names if isinstance(names, list | tuple) else [names]))
        if len(checked[role]) != 1 and not (names and role in _ROLES_OF_SEVERAL_COLUMNS):
            raise ValueError(f"columns= takes one column for {role!r}, not {names!r}.")
    return checked


def match_trips(header: list[str], columns: Columns) -> Match | None:
    """How to read a table of trips or counts. `columns` counts only if it fits the header."""
    given = _find_given(columns, header)
    if set(columns) - set(given) - {"lat", "lng"}:  # positions may be in a file of stations
        given = {}

    fits = {}
    for name, layout in LAYOUTS.items():
        found = find(layout.columns, header)
        if all(role in found for role in layout.needs):
            fits[name] = len(found), len(layout.needs)
    if best := [LAYOUTS[name] for name in fits if fits[name] == max(fits.values())]:
        orders = {layout.dayfirst for layout in best}
        roles = find(_COUNT, header) | find(best[0].columns, header) | given
        return Match(roles, best[0].operators, orders.pop() if len(orders) == 1 else None)

    # These names mean the same anywhere, so they complete a `columns=`.
    roles = find(_COUNTS, header) | find(_MODERN, header) | given
    one_series = "start" in given or (len(header) == 2 and "trips" in roles)
    if "start" in roles and (one_series or (given and "station_id" in roles)):
        return Match(roles)
    return None


def match_stations(header: list[str], columns: Columns) -> Match | None:
    """How to read a table of stations and their positions."""
    roles = find(_STATIONS, header) | _find_given(columns, header)
    if all(role in roles for role in _STATIONS):
        return Match({role: roles[role] for role in _STATIONS})
    return None


def match_either(header: list[str], columns: Columns) -> Match | None:
    """Trips in an unknown layout have positions too. But a list of stations has no time of day."""
    has_time = any(re.search("time|hour|started", plain(name)) for name in header)
    if has_time or "start" in _find_given(columns, header):
        return match_trips(header, columns)
    return match_trips(header, columns) or match_stations(header, columns)


def may_hold_trips(header: list[str], columns: Columns) -> bool:
    """Whether a table in no known layout might still be trips, so that it cannot be skipped."""
    line = " ".join(header).casefold()
    unreadable = not header or "\ufffd" in line or "\0" in line
    has_time = re.search("time|hour|start|date", line)
    has_trips = re.search("station|dock|trip|ride|rental|bike|depart", line)
    return bool(unreadable or (has_time and has_trips) or "start" in _find_given(columns, header))


def absent_names(header: list[str], columns: Columns) -> list[str]:
    """The names in `columns` that the header lacks."""
    names = set(map(plain, header))
    return [name for wanted in columns.values() for name in wanted if plain(name) not in names]


def find(spellings_by_role: Mapping[str, str], header: list[str]) -> dict[str, list[int]]:
    """The column of each role that the header has. The first of its spellings wins."""
    names = list(map(plain, header))
    return {
        role: [names.index(name)]
        for role, spellings in spellings_by_role.items()
        for name in map(plain, reversed(spellings.split("|")))
        if name in names
    }


def _find_given(columns: Columns, header: list[str]) -> dict[str, list[int]]:
    names = list(map(plain, header))
    return {
        role: [names.index(plain(name)) for name in wanted]
        for role, wanted in columns.items()
        if all(plain(name) in names for name in wanted)
    }


def recognise(candidates: Sequence[Operator], ids: pd.Series, lat: float, lng: float) -> Operator:
    """Whose table this is: the first of its layout's operators that its position allows."""
    for operator in candidates:
        if operator.city is None or pd.isna(lat + lng):
            return operator
        if abs(lat - operator.city[0]) + abs(lng - operator.city[1]) < 1:
            return operator
    # Citi Bike's ids are unlike any other's, so they are known in any layout.
    return CITI_BIKE if ids.str.fullmatch(f"{JERSEY_ID}|{NEW_YORK_ID}").mean() > 0.75 else UNKNOWN


@lru_cache(maxsize=100_000)  # each of many files has the same ids
def spelled(text: str, operator: Operator) -> str | None:
    """A station's id as its operator writes it. Empty for no station, and None for a depot."""
    station = station_id(text)
    if station.isdigit():
        return station.zfill(operator.id_digits)
    if station and re.fullmatch(operator.two_decimals, station):
        return f"{float(station.replace(',', '.')):.2f}"
    return None if station and re.fullmatch(operator.depots, station, re.I) else station
