"""Input past a limit is refused by name, and odd input below it costs little."""

import gzip
import resource
import tracemalloc

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from trip_files import CLEAN, HEADER, RIGHT, counts, text, trip, zipped

from genrotda import read_demand
from genrotda.data import files, observed


@pytest.mark.slow
def test_archives_and_the_grid(save, monkeypatch):
    nested = text(CLEAN)
    for level in range(5):
        nested = zipped({"t.zip" if level else "t.csv": nested})
    with pytest.raises(ValueError, match="nested past the limit"):
        read_demand(save(nested, "deep.zip"))
    for name, member in {"bomb.zip": "t.csv", "bomb.xlsx": "xl/sharedStrings.xml"}.items():
        with pytest.raises(ValueError, match="times its size"):
            read_demand(save(zipped({member: bytes(110_000_000)}), name))
    monkeypatch.setattr(observed, "MAX_GRID_ROWS", 50)
    with pytest.raises(ValueError, match="limit of 50 rows"):
        read_demand(save(text(CLEAN)))
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(ValueError, match="unpacks to more"):
        read_demand(save(gzip.compress(text(CLEAN).encode()), "big.csv.gz"))


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["XFD3000", "XFD1", "XFD1048576"])
def test_a_stray_cell_in_a_far_corner_of_a_workbook_costs_nothing(tmp_path, cell):
    book = openpyxl.Workbook()
    for line in text(CLEAN).splitlines():
        book.active.append(line.split(","))
    book.active[cell] = "oops"
    book.save(tmp_path / "trips.xlsx")
    tracemalloc.start()
    demand = read_demand(tmp_path / "trips.xlsx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts(demand) == RIGHT
    assert peak < 50e6


@pytest.mark.slow
def test_a_small_parquet_file_of_endless_rows_is_refused(tmp_path):
    row = {"started_at": "2025-03-13 08:10:00", "start_station_id": "A"}
    table = pa.table({name: pa.repeat(value, 10**6) for name, value in row.items()})
    with pyarrow.parquet.ParquetWriter(tmp_path / "rows.parquet", table.schema) as writer:
        for _ in range(10):
            writer.write_table(table)
    with pytest.raises(ValueError, match=r"rows\.parquet.*times its size"):
        read_demand(tmp_path)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: "x" * 10**7, "characters in a line"),
        (lambda: text([*CLEAN, "x" * 10**7]), "line past the limit"),
        (lambda: HEADER + ",c" * 20_000 + "\n", "5,000 columns"),
        (lambda: text([trip(1, station="x" * 2000)]), "bytes in a value"),
    ],
)
def test_lines_columns_and_values(save, make, cause):
    with pytest.raises(ValueError, match=cause):
        read_demand(save(make()))


@pytest.mark.slow
def test_more_zips_than_file_handles(save, tmp_path):
    for number in range(300):
        save(zipped({"t.csv": text([trip(number)])}), f"day {number}.zip")
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, usual[1]))
    try:
        assert read_demand(tmp_path).trips.sum() == 300
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)
