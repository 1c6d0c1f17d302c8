"""What holds for one operator's files, and for no other's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Operator:
    timezone: str | None = None  # says which hour the clock skips; never converts a time
    city: tuple[float, float] | None = None  # tells apart operators that share a header
    depots: str = ""
    id_digits: int = 0  # a spreadsheet drops the leading zeros of such an id
    two_decimals: str = ""  # and the last zero of such a one

    def spell(self, station: str) -> str:
        if station.isdigit():
            return station.zfill(self.id_digits)
        if station and re.fullmatch(self.two_decimals, station):
            return f"{float(station.replace(',', '.')):.2f}"
        return station

    def is_depot(self, station: str) -> bool:
        return bool(station and re.fullmatch(self.depots, station, re.I))


UNKNOWN = Operator()
CITI_BIKE = Operator(
    "America/New_York",
    city=(40.7, -74.0),
    depots=r"SYS\d{3}|JCSYS|Shop Morgan|Lab - NYC",
    two_decimals=r"[2-8]\d{3}[.,]\d\d?0*",
)
DIVVY = Operator("America/Chicago", city=(41.9, -87.6))
CAPITAL = Operator("America/New_York", city=(38.9, -77.0))
TORONTO = Operator("America/Toronto", city=(43.7, -79.4))
HELSINKI = Operator("Europe/Helsinki", id_digits=3)
LONDON = Operator("Europe/London", id_digits=6)
LONDON_BEFORE_2022 = Operator("Europe/London")

_JERSEY_ID, _NEW_YORK_ID = r"(?:JC|HB)\d{3}", r"[2-8]\d{3}\.\d\d"


def recognise(candidates: Sequence[Operator], ids: pd.Series, lat: float, lng: float) -> Operator:
    """Whose table this is: the first of its layout's operators that its position allows.

    Citi Bike's ids are unlike any other's, so they are known in any layout.
    """
    for operator in candidates:
        if operator.city is None or pd.isna(lat + lng):
            return operator
        if abs(lat - operator.city[0]) + abs(lng - operator.city[1]) < 1:
            return operator
    citi_bike_ids = ids.str.fullmatch(f"{_JERSEY_ID}|{_NEW_YORK_ID}")
    return CITI_BIKE if citi_bike_ids.mean() > 0.75 else UNKNOWN


def visitors(trips: pd.Series) -> pd.Series:
    """Which stations lie across the Hudson from the system that the files are about.

    Citi Bike's Jersey City files hold a few trips from New York's stations, and the reverse.
    `trips` has each station's total, by id.
    """
    jersey = pd.Series(trips.index.str.fullmatch(_JERSEY_ID), trips.index)
    new_york = pd.Series(trips.index.str.fullmatch(_NEW_YORK_ID), trips.index)
    if trips[new_york].mean() < 0.05 * trips[jersey].mean():
        return new_york
    return jersey & (trips[jersey].mean() < 0.05 * trips[new_york].mean())
