"""CSV, Parquet, xlsx and DataFrames, each as a sheet that can be read in batches of columns."""

import csv
import io
import itertools
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from genrotda.data import limits
from genrotda.data.archives import File

_HEADER_LINES = 20  # a title or export details may stand above the header
_BATCH_ROWS = 2**17


@dataclass(frozen=True)
class Header:
    """A line that may be the header."""

    names: list[str]
    line: int = 0
    delimiter: str = ","


class Sheet:
    malformed = 0  # rows with the wrong number of fields, met in the last pass

    def headers(self) -> Iterator[Header]:
        raise NotImplementedError

    def batches(self, header: Header, numbers: list[int]) -> Iterator[list[pa.Array]]:
        """The columns with these numbers, below the header."""
        raise NotImplementedError


def sheets_of(source: File | pd.DataFrame, encoding: str) -> Iterator[Sheet]:
    if isinstance(source, pd.DataFrame):
        yield FrameSheet(source)
    elif source.name.lower().endswith(".parquet"):
        yield ParquetSheet(source)
    elif source.name.lower().endswith(".xlsx"):
        with source.open() as file:
            yield from map(WorkbookSheet, _open_workbook(file).worksheets)
    else:
        yield CsvSheet(source, encoding)


class CsvSheet(Sheet):
    def __init__(self, file: File, encoding: str) -> None:
        self.file, self.encoding = file, encoding

    def headers(self) -> Iterator[Header]:
        with io.TextIOWrapper(self.file.open(), self.encoding, errors="replace") as text:
            for number in range(_HEADER_LINES):
                line = text.readline(limits.MAX_LINE + 1).lstrip("\ufeff").rstrip("\n")
                limits.check(len(line), limits.MAX_LINE, "characters in a line")
                for delimiter in ",;\t|" if line else "":
                    limits.check(line.count(delimiter) + 1, limits.MAX_COLUMNS, "columns")
                    yield Header(next(csv.reader([line], delimiter=delimiter)), number, delimiter)

    def batches(self, header: Header, numbers: list[int]) -> Iterator[list[pa.Array]]:
        self.malformed = 0

        def skip(row: pyarrow.csv.InvalidRow) -> str:
            if row.text.count("\n") > 5:
                return "error"  # an unclosed quote has swallowed the rows below it
            self.malformed += bool(row.text.strip(" \t`" + header.delimiter))
            return "skip"

        wanted = list(map(str, numbers))
        reading = pyarrow.csv.ReadOptions(
            column_names=list(map(str, range(len(header.names)))),
            skip_rows=header.line + 1,
            encoding=self.encoding,
            block_size=2**22,
            use_threads=False,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=header.delimiter, newlines_in_values=True, invalid_row_handler=skip
        )
        converting = pyarrow.csv.ConvertOptions(
            include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
        )
        with self.file.open() as file:
            for batch in pyarrow.csv.open_csv(file, reading, parsing, converting):
                yield batch.columns


class ParquetSheet(Sheet):
    def __init__(self, file: File) -> None:
        self.file = file

    def headers(self) -> Iterator[Header]:
        with self.file.open() as file:
            yield Header(pyarrow.parquet.read_schema(file).names)

    def batches(self, header: Header, numbers: list[int]) -> Iterator[list[pa.Array]]:
        wanted = [header.names[number] for number in numbers]
        with self.file.open() as file:
            # As a dictionary, a long text that stands in every row is in memory once.
            parquet = pyarrow.parquet.ParquetFile(file, read_dictionary=wanted)
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            pages = sum(group.total_byte_size for group in groups)
            values = 8 * len(wanted) * parquet.metadata.num_rows
            limits.check_unpacked(max(pages, values), packed=file.seek(0, io.SEEK_END))
            for batch in parquet.iter_batches(_BATCH_ROWS, columns=wanted):
                yield [batch[name] for name in wanted]


def _open_workbook(file: Any) -> openpyxl.Workbook:
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(size, packed=file.seek(0, io.SEEK_END))
    limits.check(size, limits.MAX_WORKBOOK_BYTES, "unpacked bytes", "Save it as CSV.")
    try:
        return openpyxl.load_workbook(file, read_only=True, data_only=True)
    except (KeyError, OSError) as error:
        raise ValueError(f"is not a readable workbook ({error}).") from error


class WorkbookSheet(Sheet):
    """Read row by row, so that a stray cell in a far corner costs nothing."""

    def __init__(self, sheet: Any) -> None:
        self.sheet = sheet
        sheet.reset_dimensions()  # some programs state a wrong size

    def headers(self) -> Iterator[Header]:
        rows = self.sheet.iter_rows(1, _HEADER_LINES, 1, limits.MAX_COLUMNS, values_only=True)
        for number, row in enumerate(rows):
            names = ["" if cell is None else str(cell) for cell in row]
            if filled := [column for column, name in enumerate(names) if name]:
                yield Header(names[: filled[-1] + 1], number)

    def batches(self, header: Header, numbers: list[int]) -> Iterator[list[pa.Array]]:
        last_row = 2**20  # of any spreadsheet
        rows = self.sheet.iter_rows(
            header.line + 2, last_row, 1, max(numbers) + 1, values_only=True
        )
        filled = (row for row in rows if any(cell is not None for cell in row))
        while batch := list(itertools.islice(filled, _BATCH_ROWS // 8)):
            yield [
                pa.array(pd.array([row[n] for row in batch], object).astype("str")) for n in numbers
            ]


class FrameSheet(Sheet):
    def __init__(self, frame: pd.DataFrame) -> None:
        named_levels = [name for name in frame.index.names if name and name not in frame]
        self.frame = frame.reset_index(named_levels) if named_levels else frame

    def headers(self) -> Iterator[Header]:
        yield Header(list(map(str, self.frame.columns)))

    def batches(self, header: Header, numbers: list[int]) -> Iterator[list[pa.Array]]:
        for first in range(0, len(self.frame), _BATCH_ROWS):
            columns = [self.frame.iloc[first : first + _BATCH_ROWS, number] for number in numbers]
            yield [_as_arrow(column) for column in columns]


def _as_arrow(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "O":  # text, or a mixture of types
        return pa.array(column.astype("str").to_numpy(object, na_value=""), pa.string())
    return pa.chunked_array(pa.array(column)).combine_chunks()
