"""Station ids. Every entry point makes them text here, so that one station has one id."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from genrotda.data.values import NULLS


def station_id(value: object) -> str:
    """Text without stray spaces, and `119` for `119.0`. Empty if there is no id."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    if re.fullmatch(r"\d(\.\d+)?e\+\d\d", text):  # a long id in a column of floats
        return f"{float(text):.0f}"
    return "" if text in NULLS else re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def as_text(ids: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(ids)  # a missing id gets -1, which takes the last text
    texts = pd.array([*map(station_id, distinct), ""], "str")
    if ids.dtype == texts.dtype and list(distinct) == list(texts[:-1]) and not ids.hasnans:
        return ids
    return pd.Series(texts.take(codes), ids.index, name=ids.name)


def as_number(station: str) -> str:
    """What a spreadsheet or pandas leaves of an id: the same for `007` and `7`."""
    if not re.fullmatch(r"[0-9]{1,12}([.,][0-9]{1,3})?", station):
        return station
    return np.format_float_positional(float(station.replace(",", ".")))


def full_spellings(ids_of_tables: Iterable[Collection[str]]) -> dict[str, str]:
    """`7` in one table is the `007` of another, unless some table has both."""
    everyone: set[str] = set()
    apart: set[str] = set()
    for ids in map(set, ids_of_tables):
        everyone |= ids
        apart |= {number for number, count in Counter(map(as_number, ids)).items() if count > 1}
    longest = {as_number(station): station for station in sorted(sorted(everyone), key=len)}
    shortened = (station for station in everyone if as_number(station) not in apart)
    return {station: longest[as_number(station)] for station in shortened}


def with_same_ids(*tables: pd.DataFrame) -> list[pd.DataFrame]:
    """The tables, with `station_id` as text, and spelled alike in all of them."""
    columns = [as_text(table.station_id) for table in tables]
    spellings = full_spellings(column.unique() for column in columns)
    changes = {short: full for short, full in spellings.items() if short != full}
    pairs = zip(tables, columns, strict=True)
    return [table.assign(station_id=column.replace(changes)) for table, column in pairs]
