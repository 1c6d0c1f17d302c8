"""Stream the useful columns of a CSV, Parquet or xlsx table, as text."""

import csv
import io
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError

from genrotda.data.archives import Table, check_unpacked
from genrotda.data.layouts import match_layout, unknown_layout

NULLS = ["", "NULL", "null", "Null", r"\N", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None"]
_HEADER_LINES = 20  # a title or export details may stand above the header

Batch = dict[str, pa.Array]


def sheets(table: Table, columns: Mapping[str, str]) -> list["TextTable"]:
    """The table itself or, for a workbook, each sheet that is in a known layout."""
    if not table.name.lower().endswith(".xlsx"):
        return [TextTable(table, columns)]
    with table.open() as file:
        content = io.BytesIO(file.read())
    with zipfile.ZipFile(content) as archive:
        check_unpacked(sum(i.file_size for i in archive.infolist()), content.getbuffer().nbytes)
    try:
        book = pd.read_excel(
            content, None, header=None, dtype=str, engine="calamine", keep_default_na=False
        )
    except CalamineError as error:
        raise ValueError(f"is not a readable workbook ({error}).") from error
    found, faults = [], []
    for sheet in book.values():
        text = sheet.to_csv(index=False, header=False).encode()
        try:
            found.append(TextTable(replace(table, open=partial(io.BytesIO, text)), columns))
        except ValueError as fault:
            faults.append(fault)
    if not found:
        raise faults[0]
    return found


class TextTable:
    """A table whose header is understood. Iterating gives batches of columns by role."""

    def __init__(self, table: Table, columns: Mapping[str, str]) -> None:
        self.table = table
        self.is_parquet = table.name.lower().endswith(".parquet")
        self.malformed = 0
        candidates = list(self._headers())
        if not candidates:
            raise ValueError("is empty.")
        for skip, delimiter, header in candidates:
            if match := match_layout(header, columns):
                self.skip, self.delimiter, self.header = skip, delimiter, header
                self.roles, self.dayfirst = match
                return
        raise unknown_layout(max((header for *_, header in candidates), key=len), columns)

    def _headers(self) -> Iterator[tuple[int, str, list[str]]]:
        with self.table.open() as file:
            if self.is_parquet:
                yield 0, "", pyarrow.parquet.read_schema(file).names
                return
            lines = file.read(2**16).splitlines()[:_HEADER_LINES]
        if lines and b"\0" in lines[0]:
            raise ValueError("is not UTF-8 text. Save it as 'CSV UTF-8'.")
        for number, line in enumerate(lines):
            if text := line.decode("utf-8-sig", errors="replace").strip("\r\n"):
                for delimiter in ",;\t|":
                    yield number, delimiter, next(csv.reader([text], delimiter=delimiter))

    def __iter__(self) -> Iterator[Batch]:
        self.malformed = 0
        names = self.header if self.is_parquet else [str(n) for n in range(len(self.header))]
        wanted = list({names[number] for number in self.roles.values()})
        with self.table.open() as file:
            if self.is_parquet:
                batches = pyarrow.parquet.ParquetFile(file).iter_batches(2**17, columns=wanted)
            else:
                batches = pyarrow.csv.open_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        column_names=names, skip_rows=self.skip, block_size=2**22, use_threads=False
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.delimiter,
                        newlines_in_values=True,
                        invalid_row_handler=self._skip,
                    ),
                    pyarrow.csv.ConvertOptions(
                        include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
                    ),
                )
            for number, batch in enumerate(batches):
                if number == 0 and not self.is_parquet:
                    batch = batch.slice(1)  # the header
                if len(batch):
                    yield {role: _text(batch[names[n]]) for role, n in self.roles.items()}

    def _skip(self, row: pyarrow.csv.InvalidRow) -> str:
        if row.text.count("\n") > 5:
            return "error"  # an unclosed quote has swallowed the rows below it
        self.malformed += bool(row.text.strip(" \t`" + self.delimiter))
        return "skip"


def _text(column: pa.Array) -> pa.Array:
    return pc.ascii_trim_whitespace(column.cast(pa.string())).fill_null("")
