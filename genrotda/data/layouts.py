"""Which column means what. A new layout is one more entry in `LAYOUTS`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

ROLES = (
    "start", "station_id", "end", "seconds", "lat", "lng", "trips",
    "ride_id", "bike_id", "end_station_id",
)  # fmt: skip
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
    dayfirst: bool | None = None
    needs: tuple[str, ...] = ("start", "station_id")
    generic: bool = False  # its names mean the same anywhere, so they complete a `columns=`


_POSITION = {
    "lat": "lat|latitude|start lat|start station latitude",
    "lng": "lng|lon|long|longitude|start lng|start lon|start station longitude",
}
LAYOUTS = {
    "Citi Bike, Divvy, Capital Bikeshare, Oslo": Layout(
        {"start": "started at", "end": "ended at", "station_id": "start station id",
         "ride_id": "ride id", "end_station_id": "end station id", **_POSITION},
        generic=True,
    ),
    "Citi Bike before 2021": Layout(
        {"start": "start time", "end": "stop time", "seconds": "trip duration",
         "station_id": "start station id", "end_station_id": "end station id",
         "bike_id": "bike id", **_POSITION},
        dayfirst=False,
    ),
    "Toronto, Divvy before 2020": Layout(
        {"start": "start time", "end": "end time", "seconds": "trip duration",
         "station_id": "start station id|from station id", "ride_id": "trip id",
         "end_station_id": "end station id|to station id", "bike_id": "bike id", **_POSITION},
    ),
    "Capital Bikeshare before 2020, London": Layout(
        {"start": "start date", "end": "end date", "station_id": "start station number",
         "ride_id": "number", "bike_id": "bike number", "end_station_id": "end station number"},
    ),
    "London before 2022": Layout(
        {"start": "start date", "end": "end date", "seconds": "duration", "ride_id": "rental id",
         "station_id": "start station id", "end_station_id": "end station id",
         "bike_id": "bike id"},
        dayfirst=True,
        needs=("start", "station_id", "ride_id"),
    ),
    "Helsinki": Layout(
        {"start": "departure", "end": "return", "seconds": "duration (sec.)",
         "station_id": "departure station id", "end_station_id": "return station id"},
    ),
    "Counts per hour": Layout(
        {"start": "hour", "station_id": "station id|start station id|station",
         "trips": "trips|trip count|count|departures", "end_station_id": "end station id",
         **_POSITION},
        needs=("start", "station_id", "trips"),
        generic=True,
    ),
}  # fmt: skip
_COUNT = Layout({"trips": "trips|trip count"})  # makes a table of counts of any layout
STATIONS = Layout(
    {"station_id": "station id|start station id|station|id", **_POSITION},
    needs=("station_id", "lat", "lng"),
)


def plain(name: str) -> str:
    """A column name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def check_columns(columns: Mapping[str, str] | None) -> dict[str, str]:
    """The user's `columns=`, keyed by role."""
    named = {_ROLE_ALIASES.get(role, role): name for role, name in (columns or {}).items()}
    if unknown := [role for role in named if role not in ROLES]:
        raise ValueError(
            f"columns= maps a role to your column's name, as in {{'start': 'Departure time'}}. "
            f"{unknown} are not roles; the roles are {', '.join(ROLES)}."
        )
    return named


def match_layout(
    header: Sequence[str], columns: Mapping[str, str]
) -> tuple[dict[str, int], bool | None] | None:
    """Each role's column number, and the layout's day order. None if no layout fits."""
    names = [plain(name) for name in header]
    given = {role: names.index(plain(c)) for role, c in columns.items() if plain(c) in names}
    fits = []
    for layout in LAYOUTS.values() if len(given) == len(columns) else ():
        found = _find(layout, names)
        known = all(role in found for role in layout.needs)
        if known or layout.generic:
            found = _find(_COUNT, names) | found | given
            if all(role in found for role in layout.needs):
                fits.append((found, layout.dayfirst))
    if fits:
        most = max(len(found) for found, _ in fits)
        best = [fit for fit in fits if len(fit[0]) == most]
        orders = {dayfirst for _, dayfirst in best}
        return best[0][0], orders.pop() if len(orders) == 1 else None
    renamed = Layout({**STATIONS.columns, **columns})
    found = _find(STATIONS, names) | _find(renamed, names)
    timeless = "start" not in found and not any(re.search("time|date|hour", n) for n in names)
    return (found, None) if timeless and all(role in found for role in STATIONS.needs) else None


def unknown_layout(header: Sequence[str], columns: Mapping[str, str]) -> ValueError:
    """The error for a header that fits no layout."""
    shown = [name[:40] for name in header[:40]]
    absent = [name for name in columns.values() if plain(name) not in map(plain, header)]
    cause = f"has no column {absent}" if absent else "is in no known layout"
    return ValueError(
        f"{cause}. Its columns are {shown}. Name the ones to use: read_demand(path, columns="
        "{'start': '<start time>', 'station_id': '<start station>'}), adding 'trips' for counts "
        "per hour, and 'end', 'lat', 'lng' and 'ride_id' if you have them."
    )


def _find(layout: Layout, names: list[str]) -> dict[str, int]:
    return {
        role: names.index(name)
        for role, spellings in layout.columns.items()
        for name in map(plain, reversed(spellings.split("|")))
        if name in names
    }
