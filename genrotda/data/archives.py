"""Find the tables in files, folders and nested archives."""

import gzip
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import pandas as pd

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Opener = Callable[[], IO[bytes]]

MAX_UNPACKED_BYTES = 50 * 10**9
MAX_COMPRESSION = 200  # trip files shrink about 5 times; checked from 100 MB on
MAX_NESTING = 4
MAX_TABLES = 20_000
SUFFIXES = (".csv", ".tsv", ".zip", ".gz", ".parquet", ".xlsx")

# "2024_3" is a month and "trips_03" may be one, so neither is taken for a part.
_PART = re.compile(r"(.+?)(?:[-_ ]part[-_ ]?(\d+)|(?<!\D\d{4})(?<!^\d{4})_([1-9]\d?))\..+", re.I)
_SURELY_PART = re.compile(r"tripdata|[-_ ]part[-_ ]?\d", re.I)
_OPERATOR_MONTH = re.compile(r"(?:JC-)?(20\d\d)(0[1-9]|1[0-2])[- ]citi?bike", re.I)


class NoTripsError(ValueError):
    """The files are readable, but hold no trip to count."""


@dataclass
class Table:
    """One table, wherever it lies. The parts of one export share a `source` number."""

    label: str
    name: str
    open: Opener
    source: int = 0


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Put the file's name before any fault met while reading it."""
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{label}: the archive is truncated or damaged ({error}).") from error
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"{label}: {error}") from error


def list_files(paths: Paths) -> list[Path]:
    """Expand folders, and add the other parts of an export that was named by one part."""
    files: list[Path] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(path).expanduser()
        if path.is_dir():
            inside = (file for file in sorted(path.rglob("*")) if file.is_file())
            files += [file for file in inside if _is_data(file.relative_to(path).as_posix())]
        elif not path.exists():
            raise FileNotFoundError(f"{path} does not exist.")
        elif (part := _part(path.name)) and _SURELY_PART.search(path.name):
            siblings = (f for f in sorted(path.parent.iterdir()) if f.suffixes == path.suffixes)
            files += [f for f in siblings if (other := _part(f.name)) and other[0] == part[0]]
        else:
            files.append(path)
    if not files:
        raise ValueError(f"No {', '.join(SUFFIXES)} file in {paths}.")
    return list({file.resolve(): file for file in files}.values())


def named_month(name: str) -> pd.Period | None:
    """The month that a Citi Bike file name states."""
    found = _OPERATOR_MONTH.match(name)
    return pd.Period(f"{found[1]}-{found[2]}", "M") if found else None


def may_hold(name: str, month: pd.Period | None) -> bool:
    """Whether a file may hold trips of `month`; neighbouring months overlap."""
    stated = named_month(name)
    return month is None or stated is None or abs((stated - month).n) <= 1


def find_tables(paths: Paths, month: pd.Period | None, stack: ExitStack) -> list[Table]:
    """Every table under `paths`. They can be opened for as long as `stack` is."""
    walk = _Walk(month, stack)
    for file in list_files(paths):
        walk.visit(Table(file.name, file.name, _opener(file)), depth=0)
    if not walk.tables and walk.other_months:
        held = ", ".join(sorted(walk.other_months))
        raise NoTripsError(f"No trip to count in {month}. The files hold {held}.")
    if not walk.tables:
        raise ValueError(f"No table in {paths}.")
    _join_parts(walk.tables)
    return walk.tables


def check_unpacked(size: int, packed: int, so_far: int = 0) -> None:
    """Refuse what unpacks to more than any real export does."""
    if so_far + size > MAX_UNPACKED_BYTES:
        raise ValueError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB.")
    if size > max(10**8, MAX_COMPRESSION * packed):
        raise ValueError(f"unpacks to more than the limit of {MAX_COMPRESSION} times its size.")


class _Walk:
    def __init__(self, month: pd.Period | None, stack: ExitStack) -> None:
        self.month, self.stack = month, stack
        self.tables: list[Table] = []
        self.other_months: set[str] = set()
        self.unpacked = self.visited = 0

    def visit(self, table: Table, depth: int) -> None:
        suffix = PurePosixPath(table.name).suffix.lower()
        self.visited += 1
        with naming(table.label):
            if self.visited > MAX_TABLES:
                raise ValueError(f"past the limit of {MAX_TABLES:,} files.")
            if suffix not in (".zip", ".gz"):
                self.tables.append(table)
                return
            if depth == MAX_NESTING:
                raise ValueError(f"archives are nested past the limit of {MAX_NESTING} levels.")
            members = self._unzip(table, depth) if suffix == ".zip" else [self._gunzip(table)]
        for member in members:
            self.visit(member, depth + 1)

    def _scratch(self) -> Path:
        return Path(self.stack.enter_context(tempfile.TemporaryDirectory())) / "unpacked"

    def _unzip(self, table: Table, depth: int) -> list[Table]:
        opener = table.open
        if depth:  # a zip is read from its end, and seeking inside another zip starts over
            scratch = self._scratch()
            with table.open() as inner, scratch.open("wb") as copy:
                shutil.copyfileobj(inner, copy)
            opener = _opener(scratch)
        archive = self.stack.enter_context(zipfile.ZipFile(self.stack.enter_context(opener())))
        members = []
        for info in sorted(archive.infolist(), key=lambda info: info.filename):
            name = PurePosixPath(info.filename).name
            if info.is_dir() or not _is_data(info.filename):
                continue
            check_unpacked(info.file_size, info.compress_size, self.unpacked)
            self.unpacked += info.file_size
            # Only a bundle is thinned by name: a month's own zip is always read.
            if named_month(table.name) or may_hold(name, self.month):
                label = f"{table.label}/{info.filename}"
                members.append(Table(label, name, partial(archive.open, info)))
            else:
                self.other_months.add(str(named_month(name)))
        return members

    def _gunzip(self, table: Table) -> Table:
        scratch = self._scratch()  # gzip declares no size, so it is measured while unpacking
        with table.open() as packed, gzip.open(packed) as inner, scratch.open("wb") as copy:
            while block := inner.read(2**22):
                copy.write(block)
                check_unpacked(copy.tell(), packed.tell(), self.unpacked)
            self.unpacked += copy.tell()
        return Table(table.label, table.name[:-3], _opener(scratch))


def _opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def _is_data(relative: str) -> bool:
    parts = PurePosixPath(relative).parts
    hidden = any(part.startswith((".", "__MACOSX", "~$")) and part != ".." for part in parts)
    return not hidden and relative.lower().endswith(SUFFIXES)


def _part(name: str) -> tuple[str, int] | None:
    found = _PART.fullmatch(name)
    return (found[1], int(found[2] or found[3])) if found else None


def _join_parts(tables: list[Table]) -> None:
    """Number the sources, and refuse an export that lacks a part."""
    copies: Counter[tuple[str, int]] = Counter()
    sources: dict[object, int] = {}
    exports: dict[str, dict[int, str]] = defaultdict(dict)
    for position, table in enumerate(tables):
        key: object = position
        if part := _part(table.name):
            key = (part[0], copies[part])
            copies[part] += 1
            exports[part[0]][part[1]] = table.name
        table.source = sources.setdefault(key, len(sources))
    for stem, parts in exports.items():
        gap = next((number for number in range(1, max(parts)) if number not in parts), None)
        if gap and (len(parts) > 1 or _SURELY_PART.search(parts[max(parts)])):
            raise ValueError(f"{stem}: part {gap} is missing; found parts {sorted(parts)}.")
