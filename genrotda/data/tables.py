"""A sheet whose header is understood: its useful columns by role, as text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from genrotda.data import limits
from genrotda.data.formats import Header, Sheet
from genrotda.data.layouts import Columns, Match, absent_names, may_hold_trips
from genrotda.data.options import Options
from genrotda.data.times import join_date_and_time
from genrotda.data.values import add_counts

Batch = dict[str, pa.Array]
Matcher = Callable[[Sequence[str], Columns], Match | None]


class UnknownLayoutError(ValueError):
    """No line near the top of a sheet is a header that we know."""

    def __init__(self, headers: list[Header], columns: Columns) -> None:
        names = max((header.names for header in headers), key=len, default=[])
        self.may_hold_trips = not names or may_hold_trips(names, columns)
        absent = absent_names(names, columns)
        cause = f"has no column {absent}" if absent else "is in no known layout"
        message = (
            f"{cause}. Its columns are {[name[:40] for name in names[:40]]}. Name the ones to use: "
            "columns={'start': '<start time>', 'station_id': '<start station>'}, with 'trips' for "
            "counts per hour. If the names look wrong, the file is not UTF-8: pass its encoding=. "
            "If each station has a column, melt the table with pandas and pass the DataFrame. "
            "If it holds no trips, leave it out."
        )
        super().__init__(message if names else "is empty.")


@dataclass
class Table:
    """Iterating gives batches of columns by role."""

    sheet: Sheet
    header: Header
    match: Match
    timezone: str | None

    @classmethod
    def of(cls, sheet: Sheet, matcher: Matcher, options: Options) -> "Table":
        tried = []
        for header in sheet.headers():
            if match := matcher(header.names, options.columns):
                return cls(sheet, header, match, options.timezone)
            tried.append(header)
        raise UnknownLayoutError(tried, options.columns)

    @property
    def used(self) -> list[int]:
        return sorted({number for numbers in self.match.roles.values() for number in numbers})

    @property
    def unused_names(self) -> list[str]:
        return [name for number, name in enumerate(self.header.names) if number not in self.used]

    def names(self, *roles: str) -> list[str]:
        return [self.header.names[n] for role in roles for n in self.match.roles.get(role, [])]

    def __iter__(self) -> Iterator[Batch]:
        for columns in self.sheet.batches(self.header, self.used):
            text = self._without_filler(dict(zip(self.used, map(self._text, columns), strict=True)))
            if len(text[self.used[0]]):
                yield {
                    role: _combine(role, [text[number] for number in numbers])
                    for role, numbers in self.match.roles.items()
                }

    def _text(self, column: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(column.type):
            return self._text(column.dictionary).take(column.indices).fill_null("")
        if pa.types.is_duration(column.type):
            column = pc.divide(column, pa.scalar(1, pa.duration("s")))
        if getattr(column.type, "tz", None) not in (None, "UTC", "+00:00") and not self.timezone:
            column = pc.local_timestamp(column)  # its own zone is the city's
        text = pc.ascii_trim_whitespace(column.cast(pa.string())).fill_null("")
        longest = pc.max(pc.binary_length(text)).as_py() or 0
        limits.check(longest, limits.MAX_VALUE, "bytes in a value", "Look for an unclosed quote.")
        return text

    def _without_filler(self, text: dict[int, pa.Array]) -> dict[int, pa.Array]:
        """Empty rows, and headers repeated where files were joined, are not rows of data."""
        roles = self.match.roles
        filler = pa.scalar(True)
        for number in [*roles.get("start", []), *roles.get("station_id", [])]:
            title = self.header.names[number].strip()
            filler = pc.and_(filler, pc.is_in(text[number], pa.array(["", title])))
        if not filler.true_count:
            return text
        return {number: column.filter(pc.invert(filler)) for number, column in text.items()}


def _combine(role: str, columns: list[pa.Array]) -> pa.Array:
    if len(columns) == 1:
        return columns[0]
    if role == "trips":
        return add_counts(columns)
    if role in ("start", "end"):
        return join_date_and_time(columns)
    return pc.binary_join_element_wise(*columns, " ")
