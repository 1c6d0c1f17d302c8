"""Read every file or DataFrame, and sort what they hold into trips, stations and neither."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from genrotda.data import layouts, positions
from genrotda.data.archives import File, Paths, find_files, naming
from genrotda.data.counts import check_counts
from genrotda.data.formats import sheets_of
from genrotda.data.options import Options
from genrotda.data.plausibility import check_plausible
from genrotda.data.records import Records, StationNumbers, read_records
from genrotda.data.tables import Matcher, Table, UnknownLayoutError

Input: TypeAlias = Paths | pd.DataFrame | Iterable[pd.DataFrame]


@dataclass
class Content:
    """What one file or DataFrame holds."""

    label: str
    export: int
    records: list[Records] = field(default_factory=list)
    stations: list[pd.DataFrame] = field(default_factory=list)
    column_names: list[str] = field(default_factory=list)
    skipped: UnknownLayoutError | None = None


def read_all(
    given: Input, matcher: Matcher, options: Options, numbers: StationNumbers
) -> list[Content]:
    items = [given] if isinstance(given, str | os.PathLike | pd.DataFrame) else list(given)
    frames = [item for item in items if isinstance(item, pd.DataFrame)]
    paths = [item for item in items if not isinstance(item, pd.DataFrame)]
    with ExitStack() as stack:
        files = find_files(paths, options.month, stack) if paths or not frames else []
        exports = [*(file.export for file in files), *range(len(files), len(files) + len(frames))]
        pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
        stack.callback(pool.shutdown, cancel_futures=True)
        read = partial(_read, matcher=matcher, options=options, numbers=numbers)
        return list(pool.map(read, [*files, *frames], exports))


def match_trips_or_stations(
    header: Sequence[str], columns: layouts.Columns
) -> layouts.Match | None:
    if match := layouts.match_trips(header, columns):
        return match
    if layouts.has_time_of_day(header, columns):  # trips in an unknown layout have positions too
        return None
    return layouts.match_stations(header, columns)


def _read(
    source: File | pd.DataFrame,
    export: int,
    matcher: Matcher,
    options: Options,
    numbers: StationNumbers,
) -> Content:
    content = Content(source.label if isinstance(source, File) else "The DataFrame", export)
    with naming(content.label):
        if isinstance(source, File) and source.name.lower().endswith(".json"):
            content.stations.append(positions.read_feed(source))
            return content

        unknown = []
        for sheet in sheets_of(source, options.encoding):
            try:
                table = Table.of(sheet, matcher, options)
            except UnknownLayoutError as error:
                unknown.append(error)
                continue
            content.column_names += table.header.names
            if "start" not in table.match.roles:
                content.stations.append(positions.read_stations(table))
                continue
            records = read_records(table, options, numbers)
            records.label = content.label
            check_plausible(records.rows, table, options.min_seconds)
            if "trips" in table.match.roles:
                check_counts(records, table, options.timezone)
            records.rows["source"] = np.full(len(records.rows["start"]), export, np.int32)
            content.records.append(records)

        if not content.column_names:  # a workbook's other sheets may hold anything
            only_lay_there = isinstance(source, File) and not source.named
            if not only_lay_there or any(error.may_hold_trips for error in unknown):
                raise unknown[0]
            content.skipped = unknown[0]
    return content
