"""Turn written times into local wall-clock times, without guessing."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_STAMP = (
    r"(?i)^(?P<date>.*?)(?:[ T,]+(?P<hour>\d{1,2})[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:\.\d+)?))?\s*(?P<half>[AP]M)?"
    r"\s*(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
)
# Seconds since 1970, down to nanoseconds, for 2001 to 2033. So 2024050108 is not taken for one.
_EPOCH = r"^(1\d{9}(\d{3}){0,3}(\.\d+)?|1\.\d+e\+0?(9|12|15|18))$"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)")


class TimeReader:
    """Reads the times of one table; `starts` gives its start column anew, to settle day order."""

    def __init__(
        self,
        starts: Callable[[], Iterable[pa.Array]],
        timezone: str | None,
        dayfirst: bool | None,
        layout_dayfirst: bool | None,
    ) -> None:
        self.starts, self.timezone = starts, timezone
        self.dayfirst, self.layout_dayfirst = dayfirst, layout_dayfirst

    def read(self, text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Local times, and times to take durations from. NaT where unreadable."""
        with suppress(pa.ArrowInvalid):  # plain ISO times, which nearly every file has
            times = text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
            return times, times
        wall, offset = self._wall_and_offset(text)
        zoned = ~np.isnat(offset)
        instant = np.where(zoned, wall - offset, wall)
        if self.timezone and zoned.any():
            utc = pd.DatetimeIndex(instant[zoned], tz="UTC")
            wall[zoned] = utc.tz_convert(self.timezone).tz_localize(None)
        elif (offset == np.timedelta64(0, "m")).any():
            raise ValueError(
                "its times are in UTC, and demand is counted in local hours. "
                "Name the city's timezone, as in timezone='Europe/Oslo'."
            )
        return wall, instant

    def _wall_and_offset(self, text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The time as written, and how far it is ahead of UTC; NaT if it does not say."""
        is_epoch = pc.match_substring_regex(text, _EPOCH)
        if is_epoch.true_count:
            since_1970 = pc.if_else(is_epoch, text, "nan").cast(pa.float64()).to_numpy()
            per_second = 1000 ** np.round(np.log10(since_1970 / 1.5e9) / 3)
            utc = (since_1970 / per_second * 1e6).round().astype("M8[us]")
            return utc, np.zeros(len(text), "m8[m]")
        parts = _split(text)
        hour, minute, second = (_numbers(parts.field(n)) for n in ("hour", "minute", "second"))
        half = pc.utf8_upper(parts.field("half")).to_numpy(zero_copy_only=False)
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "PM"))
        clock = ((hour * 3600 + minute * 60 + second) * 1e6).round().astype("m8[us]")
        wall = _each_distinct(parts.field("date"), self._date, "M8[us]") + clock
        wall[hour > 24] = np.datetime64("NaT")
        offset = _each_distinct(parts.field("zone"), _offset, "m8[m]")
        # In "07:00-08:00", the second time is the hour's end and no offset.
        minutes_later = (-offset - clock)[~np.isnat(offset)] / np.timedelta64(1, "m") % (24 * 60)
        if np.isin(minutes_later, [59, 60]).all():
            offset[:] = np.timedelta64("NaT")
        return wall, offset

    def _date(self, text: str) -> np.datetime64:
        if found := _YEAR_FIRST.fullmatch(text):
            year, month, day = map(int, found.groups())
        elif found := _YEAR_LAST.fullmatch(text):
            month, day, year = map(int, found.groups())
            if day != month and self._day_comes_first(text):
                day, month = month, day
            year += 0 if year > 99 else 1900 if year > 68 else 2000
        elif re.search(r"[A-Za-z]{3}", text) and len(re.findall(r"\d+", text)) == 2:
            return pd.to_datetime(text, format="mixed", errors="coerce").to_datetime64()
        else:
            return np.datetime64("NaT")
        try:
            return np.datetime64(f"{year:04}-{month:02}-{day:02}")
        except ValueError:
            return np.datetime64("NaT")

    def _day_comes_first(self, example: str) -> bool:
        if self.dayfirst is not None:
            return self.dayfirst
        dates: set[tuple[str, str]] = set()
        for text in self.starts():
            written = map(_YEAR_LAST.fullmatch, pc.unique(_split(text).field("date")).to_pylist())
            for found in filter(None, written):
                first, second = found[1], found[2]
                dates.add((first, second))
                if max(int(first), int(second)) > 12:
                    self.dayfirst = int(first) > 12
                    return self.dayfirst
        self.dayfirst = self.layout_dayfirst
        if self.dayfirst is None or _saved_otherwise(dates, self.dayfirst):
            raise ValueError(
                f"the date {example!r} can be read day first or month first, and no other date "
                "settles it. Pass dayfirst=True or dayfirst=False."
            )
        return self.dayfirst


def _saved_otherwise(dates: set[tuple[str, str]], dayfirst: bool) -> bool:
    """Whether a spreadsheet may have turned the operator's order of day and month around."""
    firsts, seconds = ({date[place] for date in dates} for place in (0, 1))
    days, months = (firsts, seconds) if dayfirst else (seconds, firsts)
    # Operators who put the day first write 08, and the others write 8.
    other_digits = any(len(n) == 1 if dayfirst else n[0] == "0" for n in days | months)
    return other_digits or len(months) > len(days)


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


def _split(text: pa.Array) -> pa.StructArray:
    return pc.extract_regex(pc.replace_substring_regex(text, r"[\s\p{Z}]+", " "), _STAMP)


def _numbers(text: pa.Array) -> np.ndarray:
    return pc.utf8_lpad(text, 1, "0").cast(pa.float64()).to_numpy()


def _each_distinct(text: pa.Array, parse: Callable[[str], object], dtype: str) -> np.ndarray:
    coded = text.dictionary_encode()
    values = np.array([parse(value) for value in coded.dictionary.to_pylist()], dtype=dtype)
    return values[coded.indices.to_numpy()]


def _offset(zone: str) -> int | str:
    if not zone[1:2].isdigit():
        return 0 if zone else "NaT"
    digits = zone[1:].replace(":", "").ljust(4, "0")
    return int(zone[0] + "1") * (60 * int(digits[:2]) + int(digits[2:]))
