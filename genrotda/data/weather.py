"""Read an hourly weather table, from a file or a DataFrame."""

import os
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from genrotda.data import limits, values
from genrotda.data.archives import File, find_files, naming
from genrotda.data.formats import sheets_of
from genrotda.data.layouts import Columns, Match, plain
from genrotda.data.options import Options
from genrotda.data.tables import Table, UnknownLayoutError
from genrotda.data.times import TimeReader

Weather: TypeAlias = str | os.PathLike[str] | pd.DataFrame

# Each column, with the range outside which it must be in another unit.
COLUMNS = {
    "temperature_c": (-70, 60),
    "rain_mm": (0, 500),
    "snow_cm": (0, 100),
    "rain_chance": (0, 1),
    "wind_kmh": (0, 400),
}


def read_weather(
    weather: Weather, timezone: str | None = None, dayfirst: bool | None = None
) -> pd.DataFrame:
    """`hour` and the known columns. Of two rows for one hour, the later counts."""
    options = Options(timezone=timezone, dayfirst=dayfirst)
    with ExitStack() as stack, naming("The weather"):
        if isinstance(weather, pd.DataFrame):
            sources = [weather]
        elif isinstance(weather, str | os.PathLike):
            sources = find_files([weather], None, stack)
        else:
            raise ValueError(f"must be a DataFrame or a file, not a {type(weather).__name__}.")
        tables = [_read(source, options) for source in sources]
    return pd.concat(tables).groupby("hour", as_index=False).last()


def _read(source: File | pd.DataFrame, options: Options) -> pd.DataFrame:
    for sheet in sheets_of(source, options.encoding):
        with suppress(UnknownLayoutError):  # a workbook's other sheets may hold anything
            return _rows(Table.of(sheet, _match, options), options)
    raise ValueError(
        f"needs the column hour, and any of {', '.join(COLUMNS)}. "
        "docs/forecasting.md shows how to make them from an Open-Meteo export."
    )


def _rows(table: Table, options: Options) -> pd.DataFrame:
    if unused := [name for name in table.unused_names if name]:
        warnings.warn(f"The weather's columns {unused} are not used.", stacklevel=2)

    def written_hours() -> list[pa.Array]:
        return [batch["start"] for batch in table]

    times = TimeReader(written_hours, options.timezone, options.dayfirst, None)
    parts: list[pd.DataFrame] = []
    for batch in table:
        hours = _hours(batch.pop("start"), times)
        columns = {name: _numbers(text, name) for name, text in batch.items()}
        parts.append(pd.DataFrame({"hour": hours, **columns}))
        limits.check(sum(map(len, parts)), 24 * limits.MAX_DAYS, "rows")
    if not parts:
        raise ValueError("has a header but no rows.")
    return pd.concat(parts)


def _match(header: Sequence[str], _: Columns) -> Match | None:
    names = [plain(name) for name in header]
    roles = {name: [names.index(plain(name))] for name in COLUMNS if plain(name) in names}
    if roles and "hour" in names:
        return Match({"start": [names.index("hour")], **roles})
    return None


def _hours(text: pa.Array, times: TimeReader) -> np.ndarray:
    hours, _ = times.read(text)
    values.refuse(text, np.isnat(hours), "hour", "Write it as 2025-03-31 18:00.")
    values.refuse(text, hours > hours.astype("M8[h]"), "hour", "Give one row for each whole hour.")
    return hours.astype("M8[us]")


def _numbers(text: pa.Array, name: str) -> np.ndarray:
    numbers = values.numbers(text)
    low, high = COLUMNS[name]
    values.refuse(text, np.isnan(numbers), name, "Write a number, or leave the cell empty.")
    outside = numbers[(numbers < low) | (numbers > high)]
    if len(outside):
        raise ValueError(f"{name} is {outside[0]:g}, not from {low} to {high}; check its unit.")
    return numbers
