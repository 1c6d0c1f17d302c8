"""Which column means what. A new layout is one more entry in `LAYOUTS`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from genrotda.data import operators
from genrotda.data.operators import Operator

Columns = dict[str, list[str]]  # the user's column names, by role

ROLES = (
    "start", "station_id", "end", "seconds", "milliseconds", "lat", "lng", "trips",
    "ride_id", "bike_id", "end_station_id",
)  # fmt: skip
_ROLES_OF_SEVERAL_COLUMNS = ("start", "end", "station_id", "end_station_id", "trips")
# Other names that `columns=` accepts for a role.
_ROLE_ALIASES = {
    "hour": "start", "started_at": "start", "start_time": "start", "time": "start",
    "ended_at": "end", "end_time": "end", "station": "station_id",
    "start_station_id": "station_id", "start_lat": "lat", "start_lng": "lng",
    "count": "trips", "duration": "seconds",
}  # fmt: skip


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
        _MODERN, _WITH_RIDE_ID, (operators.CITI_BIKE, operators.DIVVY, operators.CAPITAL)
    ),
    "Citi Bike before 2021": Layout(
        {"start": "start time", "end": "stop time", "seconds": "trip duration",
         "station_id": "start station id", "end_station_id": "end station id",
         "bike_id": "bike id", **_POSITION},
        operators=(operators.CITI_BIKE,),
        dayfirst=False,
    ),
    "Toronto": Layout(
        {"start": "start time|trip start time", "end": "end time|trip stop time",
         "seconds": "trip duration|trip duration seconds", "ride_id": "trip id",
         "station_id": "start station id|from station id", "bike_id": "bike id",
         "end_station_id": "end station id|to station id", **_POSITION},
        operators=(operators.TORONTO,),
    ),
    "Divvy before 2020": Layout(
        {"start": "start time", "end": "end time|stop time", "seconds": "trip duration",
         "ride_id": "trip id", "station_id": "from station id", "bike_id": "bike id",
         "end_station_id": "to station id", **_POSITION},
        _WITH_RIDE_ID, (operators.DIVVY,),
    ),
    "Divvy, spring 2019": Layout(
        {"start": "01 Rental Details Local Start Time", "end": "01 Rental Details Local End Time",
         "seconds": "01 Rental Details Duration In Seconds Uncapped",
         "ride_id": "01 Rental Details Rental ID", "station_id": "03 Rental Start Station ID"},
        operators=(operators.DIVVY,),
    ),
    "Capital Bikeshare before 2020": Layout(
        {"start": "start date", "end": "end date", "station_id": "start station number",
         "bike_id": "bike number", "end_station_id": "end station number"},
        operators=(operators.CAPITAL,),
    ),
    "London": Layout(
        {"start": "start date", "end": "end date", "milliseconds": "total duration (ms)",
         "station_id": "start station number", "end_station_id": "end station number",
         "ride_id": "number", "bike_id": "bike number"},
        _WITH_RIDE_ID, (operators.LONDON,), dayfirst=True,
    ),
    "London before 2022": Layout(
        {"start": "start date", "end": "end date", "seconds": "duration", "ride_id": "rental id",
         "station_id": "start station id", "end_station_id": "end station id",
         "bike_id": "bike id"},
        _WITH_RIDE_ID, (operators.LONDON_BEFORE_2022,), dayfirst=True,
    ),
    "Helsinki": Layout(
        {"start": "departure", "end": "return", "seconds": "duration (sec.)",
         "station_id": "departure station id", "end_station_id": "return station id"},
        operators=(operators.HELSINKI,),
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


def plain(name: str) -> str:
    """A column name without case, spaces or punctuation."""
    return re.sub(r"[^\w\0]|_", "", unicodedata.normalize("NFKC", name).casefold())


def check_columns(columns: Mapping[str, str | Sequence[str]] | None) -> Columns:
    """The user's `columns=`, as a list of names for each role."""
    checked = {}
    for given, names in (columns or {}).items():
        role = _ROLE_ALIASES.get(given, given)
        if role not in ROLES:
            raise ValueError(
                "columns= maps a role to your column's name, as in {'start': 'Departure time'}. "
                f"{given!r} is not a role; the roles are {', '.join(ROLES)}."
            )
        checked[role] = list(map(str, names if isinstance(names, list | tuple) else [names]))
        if len(checked[role]) != 1 and not (names and role in _ROLES_OF_SEVERAL_COLUMNS):
            raise ValueError(f"columns= takes one column for {role!r}, not {names!r}.")
    return checked


def match_trips(header: Sequence[str], columns: Columns) -> Match | None:
    """How to read a table of trips or counts. `columns` counts only if it fits the header."""
    names = [plain(name) for name in header]
    given = _find_given(columns, names)
    if set(columns) - set(given) - {"lat", "lng"}:  # positions may be in a file of stations
        given = {}

    known = []
    for layout in LAYOUTS.values():
        found = _find(layout.columns, names)
        if all(role in found for role in layout.needs):
            known.append((len(found), len(layout.needs), layout))
    if known:
        most = max(known, key=lambda fit: fit[:2])[:2]
        best = [layout for *fit, layout in known if tuple(fit) == most]
        orders = {layout.dayfirst for layout in best}
        roles = _find(_COUNT, names) | _find(best[0].columns, names) | given
        return Match(roles, best[0].operators, orders.pop() if len(orders) == 1 else None)

    # These names mean the same anywhere, so they complete a `columns=`.
    roles = _find(_COUNTS, names) | _find(_MODERN, names) | given
    one_series = "start" in given or (len(names) == 2 and "trips" in roles)
    if "start" in roles and (one_series or (given and "station_id" in roles)):
        return Match(roles)
    return None


def match_stations(header: Sequence[str], columns: Columns) -> Match | None:
    """How to read a table of stations and their positions."""
    names = [plain(name) for name in header]
    roles = _find(_STATIONS, names) | _find_given(columns, names)
    if all(role in roles for role in _STATIONS):
        return Match({role: roles[role] for role in _STATIONS})
    return None


def has_time_of_day(header: Sequence[str], columns: Columns) -> bool:
    """A list of stations may say on which date each one opened, but has no such column."""
    names = [plain(name) for name in header]
    named_so = any(re.search("time|hour|started", name) for name in names)
    return named_so or "start" in _find_given(columns, names)


def may_hold_trips(header: Sequence[str], columns: Columns) -> bool:
    """Whether a table in no known layout might still be trips, so that it cannot be skipped."""
    line = " ".join(header).casefold()
    unreadable = "\ufffd" in line or "\0" in line
    has_time = re.search("time|hour|start|date", line)
    has_trips = re.search("station|dock|trip|ride|rental|bike|depart", line)
    has_given_start = "start" in _find_given(columns, [plain(name) for name in header])
    return bool(unreadable or has_given_start or (has_time and has_trips))


def absent_names(header: Sequence[str], columns: Columns) -> list[str]:
    """The names in `columns` that the header lacks."""
    names = set(map(plain, header))
    return [name for wanted in columns.values() for name in wanted if plain(name) not in names]


def _find(spellings_by_role: Mapping[str, str], names: list[str]) -> dict[str, list[int]]:
    return {
        role: [names.index(name)]
        for role, spellings in spellings_by_role.items()
        for name in map(plain, reversed(spellings.split("|")))
        if name in names
    }


def _find_given(columns: Columns, names: list[str]) -> dict[str, list[int]]:
    return {
        role: [names.index(plain(name)) for name in wanted]
        for role, wanted in columns.items()
        if all(plain(name) in names for name in wanted)
    }
