"""Find the files in folders and nested archives, and refuse more input than any real export."""

import csv
import gzip
import io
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
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, TypeAlias

import pandas as pd

PathName = str | os.PathLike[str]
Input: TypeAlias = PathName | pd.DataFrame | Iterable[PathName | pd.DataFrame]

SUFFIXES = (".csv", ".tsv", ".zip", ".gz", ".parquet", ".xlsx", "station_information.json")
MAX_UNPACKED_BYTES, MAX_NESTING, MAX_FILES = 50 * 10**9, 4, 20_000
MAX_COMPRESSION = 200  # trip files shrink about 5 times; checked from 100 MB on
_DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)
# A number after another one, as in "2025_03_10", belongs to a date. "trips_03" may be a month.
_PART = re.compile(r"(.+?)(?:[-_ ]part[-_ ]?(\d+)|(?<!\d)_([1-9]\d?))\..+", re.I)
_SURELY_PART = re.compile(r"\d{6}.*tripdata|[-_ ]part[-_ ]?\d", re.I)


class NoTripsError(ValueError):
    """The files are readable, but hold no trip to count."""


@dataclass
class Source:
    """One file, wherever it lies, or a DataFrame. The parts of an export share its number."""

    label: str
    name: str = ""
    open: Callable[[], IO] = io.BytesIO
    named: bool = False  # by the user, rather than found in a folder or an archive
    frame: pd.DataFrame | None = None
    export: int = 0


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Put the file's name before any fault met while reading it."""
    try:
        yield
    except _DAMAGED as error:
        raise ValueError(f"{label}: the archive is truncated or damaged ({error}).") from error
    except UnicodeError:
        raise ValueError(
            f"{label}: is not in the encoding that it was read in. Save it as 'CSV UTF-8', or pass "
            "its own, as in encoding='cp1252', or --encoding cp1252 for a forecast command."
        ) from None
    except (ValueError, RuntimeError, SyntaxError, csv.Error) as error:
        raise ValueError(f"{label}: {error}") from error


def check_limit(amount: int, limit: int, what: str, advice: str = "") -> None:
    if amount > limit:
        raise ValueError(f"past the limit of {limit:,} {what}. {advice}".strip())


def check_unpacked(size: int, packed: int, so_far: int = 0) -> None:
    """Refuse what unpacks to more than any real export does."""
    if so_far + size > MAX_UNPACKED_BYTES:
        raise ValueError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB.")
    if size > max(10**8, MAX_COMPRESSION * packed):
        raise ValueError(f"unpacks to more than the limit of {MAX_COMPRESSION} times its size.")


def named_month(name: str) -> pd.Period | None:
    """The month that a Citi Bike file name states."""
    found = re.match(r"(?:JC-)?(20\d\d)(0[1-9]|1[0-2])[- ]citi?bike", name, re.I)
    return pd.Period(f"{found[1]}-{found[2]}", "M") if found else None


def is_sound_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (*_DAMAGED, OSError):
        return False


def list_files(paths: PathName | Iterable[PathName]) -> list[Path]:
    """Expand folders, and add the other parts of an export that was named by one part."""
    files: list[Path] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(path).expanduser()
        if path.is_dir():
            inside = (file for file in sorted(path.rglob("*")) if file.is_file())
            files += [file for file in inside if _is_data(file.relative_to(path).as_posix())]
        elif not path.exists():
            raise FileNotFoundError(f"{path} does not exist.")
        elif (part := _PART.fullmatch(path.name)) and _SURELY_PART.search(path.name):
            siblings = (f for f in sorted(path.parent.iterdir()) if f.suffixes == path.suffixes)
            parts = {file: _PART.fullmatch(file.name) for file in siblings}
            files += [file for file, other in parts.items() if other and other[1] == part[1]]
        else:
            files.append(path)
    if not files:
        raise ValueError(f"No {', '.join(SUFFIXES[:-1])} file in {paths}.")
    return list({file.resolve(): file for file in files}.values())


@contextmanager
def open_sources(given: Input, month: str | None = None) -> Iterator[list[Source]]:
    """Every file, out of its archives, and then every DataFrame. They open within this context."""
    items = [given] if isinstance(given, str | os.PathLike | pd.DataFrame) else list(given)
    frames = [item for item in items if isinstance(item, pd.DataFrame)]
    paths = [item for item in items if not isinstance(item, pd.DataFrame)]
    with ExitStack() as stack:
        sources = _Walk(month, stack).find(paths) if paths or not frames else []
        sources += [Source("The DataFrame", named=True, frame=frame) for frame in frames]
        _number_exports(sources)
        yield sources


class _Walk:
    """Collects the files inside archives. What has to be unpacked lasts as long as `stack`."""

    def __init__(self, month: str | None, stack: ExitStack) -> None:
        self.month = pd.Period(month, "M") if month else None
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.files: list[Source] = []
        self.other_months: set[str] = set()
        self.unpacked = self.visited = 0
        # A process may hold about a thousand files open. A zip closes when the cache drops it.
        self.open_zip = lru_cache(maxsize=16)(zipfile.ZipFile)
        stack.callback(self.open_zip.cache_clear)

    def find(self, paths: list[PathName]) -> list[Source]:
        files, named = list_files(paths), {Path(path).expanduser() for path in paths}
        top = os.path.commonpath([(p if p.is_dir() else p.parent).absolute() for p in named])
        for path in files:
            label = os.path.relpath(path, top)  # several folders may hold a file of this name
            self.visit(Source(label, path.name, partial(path.open, "rb"), path in named), path)
        if not self.files and self.other_months:
            held = ", ".join(sorted(self.other_months))
            raise NoTripsError(f"No trip to count in {self.month}. The files hold {held}.")
        if not self.files:
            raise ValueError(f"No table in {', '.join(map(str, paths))}.")
        return self.files

    def visit(self, file: Source, path: Path | None = None, depth: int = 0) -> None:
        """`path` is where the file lies on the disk, if it does."""
        suffix = PurePosixPath(file.name).suffix.lower()
        with naming(file.label):
            self.visited += 1
            check_limit(self.visited, 2 * MAX_FILES, "files and archives")
            if suffix not in (".zip", ".gz"):
                self.files.append(file)
                check_limit(len(self.files), MAX_FILES, "files")
                return
            if depth == MAX_NESTING:
                raise ValueError(f"archives are nested past the limit of {depth} levels.")
            members = list(self._unzip(file, path)) if suffix == ".zip" else [self._gunzip(file)]
        for member in members:
            self.visit(member, depth=depth + 1)

    def _unzip(self, file: Source, path: Path | None) -> Iterator[Source]:
        if path is None:  # a zip is read from its end, and seeking inside another zip starts over
            path = self.scratch / str(self.visited)
            with file.open() as inner, path.open("wb") as copy:
                shutil.copyfileobj(inner, copy)
        members = [info for info in self.open_zip(path).infolist() if _is_data(info.filename)]
        for info in sorted(members, key=lambda info: info.filename):
            check_unpacked(info.file_size, info.compress_size, self.unpacked)
            self.unpacked += info.file_size
            name = PurePosixPath(info.filename).name
            # Of a year's bundle, we read the month and its neighbours, which overlap with it.
            stated = None if named_month(file.name) else named_month(name)
            if stated and self.month and abs((stated - self.month).n) > 1:
                self.other_months.add(str(stated))
            else:
                opener = partial(lambda member: self.open_zip(path).open(member), info)
                yield Source(f"{file.label}/{info.filename}", name, opener)

    def _gunzip(self, file: Source) -> Source:
        path = self.scratch / str(self.visited)
        with file.open() as packed, gzip.open(packed) as inner, path.open("wb") as copy:
            while block := inner.read(2**22):  # gzip declares no size, so it is measured
                copy.write(block)
                check_unpacked(copy.tell(), packed.tell(), self.unpacked)
            self.unpacked += copy.tell()
        return Source(file.label, file.name[:-3], partial(path.open, "rb"), file.named)


def _is_data(relative: str) -> bool:
    parts = PurePosixPath(relative).parts
    hidden = any(part.startswith((".", "__MACOSX", "~$")) and part != ".." for part in parts)
    return not hidden and relative.lower().endswith(SUFFIXES)


def _number_exports(files: list[Source]) -> None:
    """A part that comes a second time belongs to a second copy. Refuse an export with a gap."""
    exports: dict[object, int] = {}
    parts_of: dict[str, Counter[int]] = defaultdict(Counter)
    surely_parts = set()
    for position, file in enumerate(files):
        export: object = position
        if part := _PART.fullmatch(file.name):
            stem, number = part[1], int(part[2] or part[3])
            parts_of[stem][number] += 1
            export = stem, parts_of[stem][number]
            if _SURELY_PART.search(file.name):
                surely_parts.add(stem)
        file.export = exports.setdefault(export, len(exports))
    for stem, parts in parts_of.items():
        gap = next((number for number in range(1, max(parts)) if number not in parts), None)
        lacks_just_one = 1 in parts and len(parts) == max(parts) - 1
        if gap and (lacks_just_one or stem in surely_parts):
            raise ValueError(
                f"{stem}: part {gap} is missing; found parts {sorted(parts)}. "
                "If these numbers are not parts, write them as 01, 02 and so on."
            )
