"""CSV, Parquet, xlsx and DataFrames, each as a table that gives its useful columns as text."""

import codecs
import csv
import io
import itertools
import re
import zipfile
import zoneinfo
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, Any

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from genrotda.data import values
from genrotda.data.files import Source, check_limit, check_unpacked
from genrotda.data.layouts import Columns, Match

Batch = dict[str, pa.Array]  # some rows of a table: their text, by role
Matcher = Callable[[list[str], Columns], Match | None]
Reader = Callable[["Table"], Iterator[list[pa.Array]]]  # gives the `used` columns, in batches
Headers = Iterable[tuple[list[str], Reader]]  # each line of a sheet that may be its header

MAX_LINE, MAX_COLUMNS, MAX_VALUE, MAX_WORKBOOK_BYTES = 10**6, 5_000, 1_000, 10**9
_HEADER_LINES = 20  # a title or export details may stand above the header
_BATCH_ROWS = 2**17


@dataclass(frozen=True)
class Options:
    """The keywords of one call of `read_demand`, checked."""

    month: str | None = None
    min_seconds: float = 0
    columns: Columns = field(default_factory=dict)
    timezone: str | None = None
    dayfirst: bool | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if self.month is not None and not re.fullmatch(r"\d{4}-(0?[1-9]|1[0-2])", str(self.month)):
            raise ValueError(f"month must look like '2025-03', not {self.month!r}.")
        if not self.min_seconds >= 0:
            raise ValueError(f"min_seconds must be 0 or more, not {self.min_seconds!r}.")
        if self.dayfirst not in (None, True, False):
            raise ValueError(f"dayfirst must be True or False, not {self.dayfirst!r}.")
        try:
            zoneinfo.ZoneInfo("UTC" if self.timezone is None else self.timezone)
        except (KeyError, ValueError, OSError):
            message = f"Unknown timezone {self.timezone!r}; name one like 'Europe/Oslo'."
            raise ValueError(message) from None
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            message = f"Unknown encoding {self.encoding!r}; name one like 'cp1252'."
            raise ValueError(message) from None


@dataclass
class Table:
    """A sheet below its header. Iterating gives batches, so that a large file fits in memory."""

    header: list[str]
    reader: Reader
    match: Match
    options: Options
    dayfirst: bool | None
    malformed: int = 0  # rows with the wrong number of fields

    @property
    def used(self) -> list[int]:
        return sorted({number for numbers in self.match.roles.values() for number in numbers})

    @property
    def unused_names(self) -> list[str]:
        return [name for number, name in enumerate(self.header) if number not in self.used]

    def names(self, *roles: str) -> list[str]:
        return [self.header[number] for role in roles for number in self.match.roles.get(role, [])]

    def times(self, text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        return values.times(text, self.options.timezone, self._day_comes_first)

    def _day_comes_first(self, example: str) -> bool:
        if self.dayfirst is None:
            starts = (batch["start"] for batch in replace(self))  # on a copy, to count no row twice
            self.dayfirst = values.day_comes_first(starts, self.match.dayfirst)
        if self.dayfirst is None:
            raise ValueError(
                f"the date {example!r} can be read day first or month first, and no other date "
                "settles it. Pass dayfirst=True or dayfirst=False. "
                "(Pass --dayfirst or --no-dayfirst to a forecast command.)"
            )
        return self.dayfirst

    def __iter__(self) -> Iterator[Batch]:
        roles, has_rows = self.match.roles, False
        for columns in self.reader(self):
            text = dict(zip(self.used, map(self._text, columns), strict=True))
            # Empty rows, and headers repeated where files were joined, are not rows of data.
            filler = pa.scalar(True)
            for number in [*roles.get("start", []), *roles.get("station_id", [])]:
                title = self.header[number].strip()
                filler = pc.and_(filler, pc.is_in(text[number], pa.array(["", title])))
            if filler.true_count:
                text = {number: column.filter(pc.invert(filler)) for number, column in text.items()}
            if filler.false_count:
                has_rows = True
                yield {role: _combine(role, [text[n] for n in roles[role]]) for role in roles}
        if not has_rows:
            which = f" with the header's {len(self.header)} fields" if self.malformed else ""
            raise ValueError(f"has a header but no rows{which}.")

    def _text(self, column: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(column.type):
            return self._text(column.dictionary).take(column.indices).fill_null("")
        if pa.types.is_duration(column.type):
            column = pc.divide(column, pa.scalar(1, pa.duration("s")))
        is_local = getattr(column.type, "tz", None) not in (None, "UTC", "+00:00")
        if is_local and not self.options.timezone:
            column = pc.local_timestamp(column)  # its own zone is the city's
        try:
            text = pc.ascii_trim_whitespace(column.cast(pa.string())).fill_null("")
        except pa.ArrowInvalid as error:  # only bytes can fail to become text
            raise UnicodeError from error
        longest = pc.max(pc.binary_length(text)).as_py() or 0
        check_limit(longest, MAX_VALUE, "bytes in a value", "Look for an unclosed quote.")
        return text


def _combine(role: str, columns: list[pa.Array]) -> pa.Array:
    if len(columns) == 1:
        return columns[0]
    if role == "trips":
        parts = np.array([values.counts(column) for column in columns], np.int64)
        total = pa.array(parts.sum(axis=0), mask=(parts == values.EMPTY).any(axis=0))
        return total.cast(pa.string()).fill_null("")
    if role in ("start", "end"):
        return values.join_date_and_time(columns)
    return pc.binary_join_element_wise(*columns, " ")


def tables_in(source: Source, matcher: Matcher, options: Options) -> Iterator[Table | list[str]]:
    """For each sheet, the table below the first header that fits; or else its widest line."""
    for headers in _sheets(source, options.encoding):
        widest: list[str] = []
        for header, reader in headers:
            if match := matcher(header, options.columns):
                yield Table(header, reader, match, options, options.dayfirst)
                break
            widest = max(widest, header, key=len)
        else:
            yield widest


def _sheets(source: Source, encoding: str) -> Iterator[Headers]:
    if (frame := source.frame) is not None:
        named_levels = [name for name in frame.index.names if name and name not in frame]
        frame = frame.reset_index(named_levels) if named_levels else frame
        yield [(list(map(str, frame.columns)), partial(_read_frame, frame))]
    elif source.name.lower().endswith(".parquet"):
        with source.open() as file:
            yield [(pyarrow.parquet.read_schema(file).names, partial(_read_parquet, source))]
    elif source.name.lower().endswith(".xlsx"):
        with source.open() as file:
            yield from map(_workbook_headers, _open_workbook(file).worksheets)
    else:
        yield _csv_headers(source, encoding)


def _csv_headers(source: Source, encoding: str) -> Headers:
    with io.TextIOWrapper(source.open(), encoding, errors="replace") as text:
        for number in range(1, _HEADER_LINES + 1):
            line = text.readline(MAX_LINE + 1).lstrip("\ufeff")
            check_limit(len(line), MAX_LINE, "characters in a line")
            for delimiter in ",;\t|" if line.rstrip("\n") else "":
                check_limit(line.count(delimiter) + 1, MAX_COLUMNS, "columns")
                reader = partial(_read_csv, source, number, delimiter)
                header = next(csv.reader([line.rstrip("\n")], delimiter=delimiter))
                yield header, reader if line.endswith("\n") else lambda _: iter([])


def _read_csv(source: Source, above: int, delimiter: str, table: Table) -> Iterator[list[pa.Array]]:
    def skip(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.count("\n") > 5:
            return "error"  # an unclosed quote has swallowed the rows below it
        table.malformed += bool(row.text.strip(" \t`" + delimiter))
        return "skip"

    wanted = list(map(str, table.used))
    reading = pyarrow.csv.ReadOptions(
        column_names=list(map(str, range(len(table.header)))),
        skip_rows=above,
        encoding=table.options.encoding,
        block_size=2**22,
        use_threads=False,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter, newlines_in_values=True, invalid_row_handler=skip
    )
    as_bytes = dict.fromkeys(wanted, pa.binary())
    converting = pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=as_bytes)
    try:
        with source.open() as file:
            for batch in pyarrow.csv.open_csv(file, reading, parsing, converting):
                yield batch.columns
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"cannot be split into rows. Look for a quote that is never closed, a line past the "
            f"limit of {MAX_LINE:,} characters, or a wrong encoding=. {error}"
        ) from error


def _read_parquet(source: Source, table: Table) -> Iterator[list[pa.Array]]:
    wanted = [table.header[number] for number in table.used]
    with source.open() as file:
        # As a dictionary, a long text that stands in every row is in memory once.
        parquet = pyarrow.parquet.ParquetFile(file, read_dictionary=wanted)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        pages = sum(group.total_byte_size for group in groups)
        as_values = 8 * len(wanted) * parquet.metadata.num_rows
        check_unpacked(max(pages, as_values), packed=file.seek(0, io.SEEK_END))
        for batch in parquet.iter_batches(_BATCH_ROWS, columns=wanted):
            yield [batch[name] for name in wanted]


def _open_workbook(file: IO[bytes]) -> openpyxl.Workbook:
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_unpacked(size, packed=file.seek(0, io.SEEK_END))
    check_limit(size, MAX_WORKBOOK_BYTES, "unpacked bytes", "Save it as CSV.")
    try:
        return openpyxl.load_workbook(file, read_only=True, data_only=True)
    except (KeyError, OSError) as error:
        raise ValueError(f"is not a readable workbook ({error}).") from error


def _workbook_headers(sheet: Any) -> Headers:
    sheet.reset_dimensions()  # some programs state a wrong size
    rows = sheet.iter_rows(1, _HEADER_LINES, 1, MAX_COLUMNS, values_only=True)
    for number, row in enumerate(rows, 1):
        names = ["" if cell is None else str(cell) for cell in row]
        if filled := [column for column, name in enumerate(names) if name]:
            yield names[: filled[-1] + 1], partial(_read_worksheet, sheet, number)


def _read_worksheet(sheet: Any, above: int, table: Table) -> Iterator[list[pa.Array]]:
    """Row by row, so that a stray cell in a far corner costs nothing."""
    last_row = 2**20  # of any spreadsheet
    rows = sheet.iter_rows(above + 1, last_row, 1, max(table.used) + 1, values_only=True)
    filled = (row for row in rows if any(cell is not None for cell in row))
    while batch := list(itertools.islice(filled, _BATCH_ROWS // 8)):
        yield [_as_arrow(pd.Series([row[n] for row in batch], dtype=object)) for n in table.used]


def _read_frame(frame: pd.DataFrame, table: Table) -> Iterator[list[pa.Array]]:
    for first in range(0, len(frame), _BATCH_ROWS):
        yield [_as_arrow(frame.iloc[first : first + _BATCH_ROWS, number]) for number in table.used]


def _as_arrow(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "O":  # text, or a mixture of types
        return pa.array(column.astype("str").to_numpy(object, na_value=""), pa.string())
    return pa.chunked_array(pa.array(column)).combine_chunks()
