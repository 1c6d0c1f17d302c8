"""Turn text into counts, coordinates and local wall-clock times, without guessing."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genrotda.data.ids import NULLS

Rows = dict[str, np.ndarray]  # equally long arrays
DayOrder = Callable[[str], bool]  # whether the day comes first; asked only for a date in doubt

EMPTY = -1  # the count of an empty cell, which is unknown
SECOND, MINUTE, HOUR, DAY = (seconds * 10**6 for seconds in (1, 60, 3600, 86_400))  # microseconds

_WHOLE_NUMBER = r"^(\d{1,9}([.,]0{1,2}|[.,]0{4,})?|\d(\.\d+)?[eE]\+?0?[0-8])$"  # not 1.000 or 1,200
_STAMP = (
    r"(?i)^(?P<date>.*?)(?:[ T,]+(?P<hour>\d{1,2})[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:\.\d+)?))?\s*(?P<half>[AP]M)?"
    r"\s*(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
)
# Seconds since 1970, down to nanoseconds, for 2001 to 2033. So 2024050108 is not taken for one.
_EPOCH = r"^(1\d{9}(\d{3}){0,3}(\.\d+)?|1\.\d+e\+0?(9|12|15|18))$"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)")


def refuse(text: pa.Array, wrong: np.ndarray, what: str, advice: str) -> None:
    """Raise for the first wrong value that is more than an empty cell."""
    values = text.filter(pa.array(wrong))
    values = values.filter(pc.invert(pc.is_in(values, pa.array(NULLS))))
    if len(values):
        raise ValueError(f"cannot read the {what} {values[0].as_py()[:60]!r}. {advice}")


def each_distinct(text: pa.Array, parse: Callable[[str], object], dtype: str) -> np.ndarray:
    """`parse` of every value, called only once for each different one."""
    coded = text.dictionary_encode()
    values = np.array([parse(value) for value in np.array(coded.dictionary)], dtype)
    return values[coded.indices.to_numpy()]


def numbers(text: pa.Array) -> np.ndarray:
    """NaN where there is no number. A decimal comma is read as a point."""
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.float64()).to_numpy()
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    number = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    return pc.if_else(number, text, "nan").cast(pa.float64()).to_numpy()


def counts(text: pa.Array, needed: np.ndarray | bool = True) -> np.ndarray:
    values = numbers(pc.if_else(pc.match_substring_regex(text, _WHOLE_NUMBER), text, "nan"))
    advice = "Write whole numbers of up to 9 digits with no separators, or nothing if unknown."
    refuse(text, needed & (values != values.round()), "count", advice)
    return np.nan_to_num(values, nan=EMPTY).astype(np.int32)


def coordinates(lat: pa.Array, lng: pa.Array) -> Rows:
    position = {}
    for role, text, limit in ("lat", lat, 90), ("lng", lng, 180):
        values = numbers(text)
        unusable = ~(np.abs(values) <= limit)
        if unusable.sum() > len(values) / 2:  # a few cannot move a station's median
            refuse(text, unusable, "coordinate", "Write degrees as -74.03.")
        position[role] = np.where(unusable, np.nan, values)
    null_island = (position["lat"] == 0) & (position["lng"] == 0)
    return {role: np.where(null_island, np.nan, values) for role, values in position.items()}


def times(text: pa.Array, zone: str | None, dayfirst: DayOrder) -> tuple[np.ndarray, np.ndarray]:
    """Local times, and times to take durations from. NaT where unreadable."""
    with suppress(pa.ArrowInvalid):  # plain ISO times, which nearly every file has
        wall = text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
        return wall, wall
    wall, offset = _wall_and_offset(text, dayfirst)
    zoned = ~np.isnat(offset)
    instant = np.where(zoned, wall - offset, wall)
    if zone:
        utc = pd.DatetimeIndex(instant[zoned], tz="UTC")
        wall[zoned] = utc.tz_convert(zone).tz_localize(None)
    elif (offset == np.timedelta64(0, "m")).any():
        raise ValueError(
            "its times are in UTC, and demand is counted in local hours. "
            "Name the city's timezone, as in timezone='Europe/Oslo', or for a forecast command "
            "as in --timezone Europe/Oslo."
        )
    return wall, instant


def _wall_and_offset(text: pa.Array, dayfirst: DayOrder) -> tuple[np.ndarray, np.ndarray]:
    """The time as written, and how far it is ahead of UTC; NaT if it does not say."""
    is_epoch = pc.match_substring_regex(text, _EPOCH)
    if is_epoch.true_count:
        since_1970 = numbers(pc.if_else(is_epoch, text, "nan"))
        per_second = 1000 ** np.round(np.log10(since_1970 / 1.5e9) / 3)
        utc = (since_1970 / per_second * SECOND).round().astype("M8[us]")
        return utc, np.zeros(len(text), "m8[m]")
    part = _split(text).field
    hour, minute, second = (
        numbers(pc.utf8_lpad(part(name), 1, "0")) for name in ("hour", "minute", "second")
    )
    half = np.array(pc.utf8_upper(part("half")))
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "PM"))
    clock = ((hour * 3600 + minute * 60 + second) * SECOND).round().astype("m8[us]")
    wall = each_distinct(part("date"), partial(_date, dayfirst=dayfirst), "M8[us]") + clock
    wall[hour > 24] = np.datetime64("NaT")
    offset = each_distinct(part("zone"), _offset, "m8[m]")
    # In "07:00-08:00", the second time is the hour's end and no offset.
    minutes_later = (-offset - clock)[~np.isnat(offset)] / np.timedelta64(1, "m") % (24 * 60)
    if np.isin(minutes_later, [59, 60]).all():
        offset[:] = np.timedelta64("NaT")
    return wall, offset


def _split(text: pa.Array) -> pa.StructArray:
    return pc.extract_regex(pc.replace_substring_regex(text, r"[\s\p{Z}]+", " "), _STAMP)


def _date(text: str, dayfirst: DayOrder) -> np.datetime64:
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day = map(int, found.groups())
    elif found := _YEAR_LAST.fullmatch(text):
        month, day, year = map(int, found.groups())
        if day != month and dayfirst(text):
            day, month = month, day
        year += 0 if year > 99 else 1900 if year > 68 else 2000
    elif re.search(r"[A-Za-z]{3}", text) and len(re.findall(r"\d+", text)) == 2:
        return pd.to_datetime(text, format="mixed", errors="coerce").to_datetime64()
    with suppress(ValueError):  # no such day
        if found:
            return np.datetime64(f"{year:04}-{month:02}-{day:02}")
    return np.datetime64("NaT")


def _offset(zone: str) -> int | str:
    if not zone[1:2].isdigit():
        return 0 if zone else "NaT"
    digits = zone[1:].replace(":", "").ljust(4, "0")
    return int(zone[0] + "1") * (60 * int(digits[:2]) + int(digits[2:]))


def day_comes_first(column: Iterable[pa.Array], in_this_layout: bool | None) -> bool | None:
    """By the first date with a number above 12 or, failing that, by the operator's habit."""
    firsts, seconds = set(), set()
    for text in column:
        written = pc.unique(_split(text).field("date")).to_pylist()
        for date in filter(None, map(_YEAR_LAST.fullmatch, written)):
            if max(int(date[1]), int(date[2])) > 12:
                return int(date[1]) > 12
            firsts.add(date[1])
            seconds.add(date[2])
    # A spreadsheet may have turned the operator's order around. Then there seem to be more months
    # than days, or the digits differ: those who put the day first write 08, and the others 8.
    days, months = (firsts, seconds) if in_this_layout else (seconds, firsts)
    other_digits = any(len(n) == 1 if in_this_layout else n[0] == "0" for n in days | months)
    return None if other_digits or len(months) > len(days) else in_this_layout


def join_date_and_time(columns: list[pa.Array]) -> pa.Array:
    """One time from a date, or a year, month and day, and then a time, or an hour and minute."""
    # A date cell comes with a midnight, and a whole number may come as 8.0.
    parts = [pc.replace_substring_regex(c, r"[ T]00:00(:00(\.0+)?)?$|\.0$", "") for c in columns]
    starts_with_year = pc.any(pc.match_substring_regex(parts[0], r"^\d{4}$")).as_py()
    date_parts = 3 if starts_with_year else 1
    text = pc.binary_join_element_wise(*parts[:date_parts], "-")
    text = pc.binary_join_element_wise(text, *parts[date_parts:], " ")
    if len(parts) == date_parts + 1 and pc.any(pc.equal(parts[-1], "24")).as_py():
        raise ValueError("numbers its hours up to 24. Number them from 0 to 23, by their start.")
    for written, usual in (
        (r" (\d\d?) (\d)$", r" \1:0\2"),
        (r" (\d\d?) (\d\d)$", r" \1:\2"),
        (r"(?i) (\d\d?)( ?[AP]M)?$", r" \1:00\2"),
    ):
        text = pc.replace_substring_regex(text, written, usual)
    return pc.ascii_trim_whitespace(text)


def skipped_hours(hours: pd.DatetimeIndex, zone: str | None) -> np.ndarray:
    """Which of these wall-clock times daylight saving skips in `zone`."""
    either = np.zeros(len(hours), bool)
    return hours.tz_localize(zone, nonexistent="NaT", ambiguous=either).isna()
