"""Station ids. Every entry point makes them text here, so that one station has one id."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from genrotda.data.limits import MAX_STATIONS
from genrotda.data.values import NULLS


def station_id(value: object) -> str:
    """Text without stray spaces, and `119` for `119.0`. Empty if there is no id."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    if re.fullmatch(r"\d(\.\d+)?e\+\d\d", text):  # a long id in a column of floats
        return f"{float(text):.0f}"
    return "" if text in NULLS else re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def as_text(ids: pd.Series) -> pd.Series:
    return _renamed(ids, _texts(ids))


def _texts(ids: pd.Series) -> dict[object, str]:
    return {value: station_id(value) for value in ids.drop_duplicates().dropna()}


def _renamed(ids: pd.Series, texts: dict[object, str]) -> pd.Series:
    if ids.dtype == "str" and list(texts) == list(texts.values()):
        return ids.fillna("")
    return ids.astype(object).map(texts).fillna("").astype("str")


@lru_cache(maxsize=MAX_STATIONS)  # each of many files has the same ids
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
    texts = [_texts(table.station_id) for table in tables]
    full = full_spellings(own.values() for own in texts)
    texts = [{value: full.get(text, text) for value, text in own.items()} for own in texts]
    pairs = zip(tables, texts, strict=True)
    return [table.assign(station_id=_renamed(table.station_id, own)) for table, own in pairs]
