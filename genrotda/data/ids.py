"""Station ids, as text with one spelling each, and the check of a demand table.

Cached fits are keyed on this file, so it imports nothing else from the package.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

NULLS = ["", "NULL", "null", "Null", r"\N", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None"]
NULLS += ["0000-00-00 00:00:00"]
FEW_ONES = 0.01  # where so few counts are 1, hardly any can be 0


def station_id(value: object) -> str:
    """Text without stray spaces, and `119` for `119.0`. Empty if there is no id."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    if re.fullmatch(r"\d(\.\d+)?e\+\d\d", text):  # a long id in a column of floats
        return f"{float(text):.0f}"
    return "" if text in NULLS else re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def as_text(ids: pd.Series, spellings: dict[str, str] | None = None) -> pd.Series:
    codes, values = pd.factorize(ids)
    texts = [spellings[text] if spellings else text for text in map(station_id, values)]
    # A missing id has the code -1, which takes the last text.
    return pd.Series(pd.array([*texts, ""], "str").take(codes), ids.index, name=ids.name)


@lru_cache(maxsize=100_000)  # each of many files has the same ids
def as_number(station: str) -> str:
    """What a spreadsheet or pandas leaves of an id: the same for `007` and `7`."""
    if not re.fullmatch(r"[0-9]{1,12}([.,][0-9]{1,3})?", station):
        return station
    return np.format_float_positional(float(station.replace(",", ".")))


def full_spellings(ids_of_tables: Iterable[Iterable[str]]) -> dict[str, str]:
    """Each id in full: `7` in one table is the `007` of another, unless some table has both."""
    everyone: set[str] = set()
    apart: set[str] = set()
    for ids in map(set, ids_of_tables):
        everyone |= ids
        apart |= {number for number, count in Counter(map(as_number, ids)).items() if count > 1}
    longest = {as_number(text): text for text in sorted(sorted(everyone), key=len)}
    return {
        text: text if as_number(text) in apart else longest[as_number(text)] for text in everyone
    }


def with_same_ids(*tables: pd.DataFrame) -> list[pd.DataFrame]:
    """The tables, with `station_id` as text, and spelled alike in all of them."""
    full = full_spellings(as_text(table.station_id.drop_duplicates()) for table in tables)
    return [table.assign(station_id=as_text(table.station_id, full)) for table in tables]


def check_demand(demand: pd.DataFrame, name: str) -> None:
    """Raise a `ValueError` that calls the table `name`."""
    if not isinstance(demand, pd.DataFrame) or not {"station_id", "hour", "trips"} <= set(demand):
        raise ValueError(f"{name} must be a table of station_id, hour and trips; see read_demand.")
    if demand.empty:
        raise ValueError(f"{name} is empty.")
    trips = demand.trips.astype(float)
    # A long table has few different ids and hours, so we check those and not every row.
    station, ids = pd.factorize(demand.station_id, use_na_sentinel=False)
    hour, hours = pd.factorize(demand.hour, use_na_sentinel=False)
    if not pd.api.types.is_datetime64_dtype(hours) or (hours != hours.floor("h")).any():
        raise ValueError(f"{name}.hour must hold whole local hours, without a time zone.")
    if not (np.isfinite(trips) & (trips >= 0) & (trips == trips.round())).all():
        raise ValueError(f"{name}.trips must be whole numbers from 0; leave out unobserved rows.")
    number, texts = pd.factorize(as_text(pd.Series(ids)))
    cells = np.sort(number[station] * len(hours) + hour)
    if "" in texts or not np.diff(cells).all():
        raise ValueError(f"{name} must have one row for each station and hour, with an id.")
    near_zero = trips.all() and (trips == 1).mean() >= FEW_ONES
    if near_zero and len(demand) < 0.9 * len(texts) * len(hours):
        raise ValueError(
            f"{name} lists only hours with trips. read_demand adds the zeros, for rows that are "
            "left out; it takes an empty count to be unknown."
        )


def without_strays(demand: pd.DataFrame) -> pd.DataFrame:
    """Leave out another system's stations, which have rows only for their few trips."""
    return demand[~demand.station_id.isin(demand.attrs.get("stray_stations", []))]
