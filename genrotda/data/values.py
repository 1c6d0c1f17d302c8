"""Turn text into counts and coordinates."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NULLS = ["", "NULL", "null", "Null", r"\N", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None"]
NULLS += ["0000-00-00 00:00:00"]
EMPTY = -1  # the count of an empty cell, which is unknown


def refuse(text: pa.Array, wrong: np.ndarray, what: str, advice: str) -> None:
    """Raise for the first wrong value that is more than an empty cell."""
    values = text.filter(pa.array(wrong))
    values = values.filter(pc.invert(pc.is_in(values, pa.array(NULLS))))
    if len(values):
        raise ValueError(f"cannot read the {what} {values[0].as_py()[:60]!r}. {advice}")


def numbers(text: pa.Array) -> np.ndarray:
    """NaN where there is no number. A decimal comma is read as a point."""
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.float64()).to_numpy()
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    number = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    return pc.if_else(number, text, "nan").cast(pa.float64()).to_numpy()


def counts(text: pa.Array, needed: np.ndarray) -> np.ndarray:
    # "1,200" and "1.000" are ambiguous.
    whole = pc.match_substring_regex(
        text, r"^(\d{1,9}([.,]0{1,2}|[.,]0{4,})?|\d(\.\d+)?[eE]\+?0?[0-8])$"
    )
    values = numbers(pc.if_else(whole, text, "nan"))
    advice = "Write whole numbers of up to 9 digits with no separators, or nothing if unknown."
    refuse(text, needed & (values != values.round()), "count", advice)
    return np.nan_to_num(values, nan=EMPTY).astype(np.int32)


def add_counts(columns: list[pa.Array]) -> pa.Array:
    parts = np.array([counts(column, np.ones(len(column), bool)) for column in columns], np.int64)
    total = pa.array(parts.sum(axis=0), mask=(parts == EMPTY).any(axis=0))
    return total.cast(pa.string()).fill_null("")


def coordinates(lat: pa.Array, lng: pa.Array) -> dict[str, np.ndarray]:
    position = {}
    for role, text, limit in ("lat", lat, 90), ("lng", lng, 180):
        values = numbers(text)
        unusable = ~(np.abs(values) <= limit)
        if unusable.sum() > len(values) / 2:  # a few cannot move a station's median
            refuse(text, unusable, "coordinate", "Write degrees as -74.03.")
        position[role] = np.where(unusable, np.nan, values)
    null_island = (position["lat"] == 0) & (position["lng"] == 0)
    return {role: np.where(null_island, np.nan, values) for role, values in position.items()}
