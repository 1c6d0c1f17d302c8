"""Find the files in folders and nested archives."""

import csv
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
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO

import pandas as pd

from genrotda.data import limits

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Opener = Callable[[], IO[bytes]]

SUFFIXES = (".csv", ".tsv", ".zip", ".gz", ".parquet", ".xlsx", "station_information.json")

# A number after another one, as in "2025_03_10", belongs to a date. "trips_03" may be a month.
_PART = re.compile(r"(.+?)(?:[-_ ]part[-_ ]?(\d+)|(?<!\d)_([1-9]\d?))\..+", re.I)
_SURELY_PART = re.compile(r"\d{6}.*tripdata|[-_ ]part[-_ ]?\d", re.I)
_OPERATOR_MONTH = re.compile(r"(?:JC-)?(20\d\d)(0[1-9]|1[0-2])[- ]citi?bike", re.I)
# What the CSV libraries' messages mean.
_IN_PLAIN_WORDS = {
    "invalid UTF8|codec can't decode|BOM": "is not in the encoding that it was read in. Pass its "
    "own, as in encoding='cp1252', or save it as 'CSV UTF-8'.",
    "straddl|field larger|header is larger": f"has a line past the limit of {limits.MAX_LINE:,} "
    "characters, or a quote that is never closed.",
    "Empty CSV|Could not skip": "has a header but no rows.",
}


class NoTripsError(ValueError):
    """The files are readable, but hold no trip to count."""


@dataclass
class File:
    """One file, wherever it lies. The parts of one export share an `export` number."""

    label: str
    name: str
    open: Opener
    named: bool = False  # by the user, rather than found in a folder or an archive
    export: int = 0


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Put the file's name before any fault met while reading it."""
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{label}: the archive is truncated or damaged ({error}).") from error
    except (ValueError, RuntimeError, SyntaxError, csv.Error) as error:
        plain = (words for sign, words in _IN_PLAIN_WORDS.items() if re.search(sign, str(error)))
        raise ValueError(f"{label}: {next(plain, error)}") from error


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
        raise ValueError(f"No {', '.join(SUFFIXES[:-1])} file in {paths}.")
    return list({file.resolve(): file for file in files}.values())


def named_month(name: str) -> pd.Period | None:
    """The month that a Citi Bike file name states."""
    found = _OPERATOR_MONTH.match(name)
    return pd.Period(f"{found[1]}-{found[2]}", "M") if found else None


def may_hold(name: str, month: pd.Period | None) -> bool:
    """Whether a file may hold trips of `month`; neighbouring months overlap."""
    stated = named_month(name)
    return month is None or stated is None or abs((stated - month).n) <= 1


def find_files(
    paths: list[str | os.PathLike[str]], month: str | None, stack: ExitStack
) -> list[File]:
    """Every file under `paths`, out of its archives. They open for as long as `stack` is open."""
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    walk = _Walk(pd.Period(month, "M") if month else None, scratch)
    stack.callback(walk.open_zip.cache_clear)
    named = {Path(path).expanduser() for path in paths}
    files = list_files(paths)
    top = os.path.commonpath([p.absolute() if p.is_dir() else p.absolute().parent for p in named])
    for path in files:
        label = os.path.relpath(path, top)  # several folders may hold a file of this name
        walk.visit(File(label, path.name, _opener(path), path in named), path, depth=0)
    if not walk.files and walk.other_months:
        held = ", ".join(sorted(walk.other_months))
        raise NoTripsError(f"No trip to count in {month}. The files hold {held}.")
    if not walk.files:
        raise ValueError(f"No table in {', '.join(map(str, paths))}.")
    _join_parts(walk.files)
    return walk.files


def is_sound_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError):
        return False


class _Walk:
    def __init__(self, month: pd.Period | None, scratch: Path) -> None:
        self.month, self.scratch = month, scratch
        self.files: list[File] = []
        self.other_months: set[str] = set()
        self.unpacked = self.visited = 0
        # A process may hold about a thousand files open. A zip closes when the cache drops it.
        self.open_zip = lru_cache(maxsize=16)(zipfile.ZipFile)

    def visit(self, file: File, path: Path | None, depth: int) -> None:
        """`path` is where the file lies on the disk, if it does."""
        suffix = PurePosixPath(file.name).suffix.lower()
        with naming(file.label):
            self.visited += 1
            limits.check(self.visited, 2 * limits.MAX_FILES, "files and archives")
            if suffix not in (".zip", ".gz"):
                self.files.append(file)
                limits.check(len(self.files), limits.MAX_FILES, "files")
                return
            if depth == limits.MAX_NESTING:
                raise ValueError(f"archives are nested past the limit of {depth} levels.")
            members = self._unzip(file, path) if suffix == ".zip" else [self._gunzip(file)]
        for member in members:
            self.visit(member, None, depth + 1)

    def _unzip(self, file: File, path: Path | None) -> list[File]:
        if path is None:  # a zip is read from its end, and seeking inside another zip starts over
            path = self.scratch / str(self.visited)
            with file.open() as inner, path.open("wb") as copy:
                shutil.copyfileobj(inner, copy)
        members = []
        for info in sorted(self.open_zip(path).infolist(), key=lambda info: info.filename):
            name = PurePosixPath(info.filename).name
            if info.is_dir() or not _is_data(info.filename):
                continue
            limits.check_unpacked(info.file_size, info.compress_size, self.unpacked)
            self.unpacked += info.file_size
            # Only a bundle is thinned by name: a month's own zip is always read.
            if named_month(file.name) or may_hold(name, self.month):
                opener = partial(self._open_member, path, info)
                members.append(File(f"{file.label}/{info.filename}", name, opener))
            else:
                self.other_months.add(str(named_month(name)))
        return members

    def _open_member(self, path: Path, info: zipfile.ZipInfo) -> IO[bytes]:
        return self.open_zip(path).open(info)

    def _gunzip(self, file: File) -> File:
        path = self.scratch / str(self.visited)
        with file.open() as packed, gzip.open(packed) as inner, path.open("wb") as copy:
            while block := inner.read(2**22):  # gzip declares no size, so it is measured
                copy.write(block)
                limits.check_unpacked(copy.tell(), packed.tell(), self.unpacked)
            self.unpacked += copy.tell()
        return File(file.label, file.name[:-3], _opener(path), file.named)


def _opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def _is_data(relative: str) -> bool:
    parts = PurePosixPath(relative).parts
    hidden = any(part.startswith((".", "__MACOSX", "~$")) and part != ".." for part in parts)
    return not hidden and relative.lower().endswith(SUFFIXES)


def _part(name: str) -> tuple[str, int] | None:
    found = _PART.fullmatch(name)
    return (found[1], int(found[2] or found[3])) if found else None


def _join_parts(files: list[File]) -> None:
    """Number the exports, and refuse an export that lacks a part."""
    copies: Counter[tuple[str, int]] = Counter()
    numbers: dict[object, int] = {}
    exports: dict[str, dict[int, str]] = defaultdict(dict)
    for position, file in enumerate(files):
        key: object = position
        if part := _part(file.name):
            key = (part[0], copies[part])
            copies[part] += 1
            exports[part[0]][part[1]] = file.name
        file.export = numbers.setdefault(key, len(numbers))
    for stem, parts in exports.items():
        gap = next((number for number in range(1, max(parts)) if number not in parts), None)
        lacks_just_one = 1 in parts and len(parts) == max(parts) - 1
        if gap and (lacks_just_one or _SURELY_PART.search(parts[max(parts)])):
            raise ValueError(
                f"{stem}: part {gap} is missing; found parts {sorted(parts)}. "
                "If these numbers are not parts, write them as 01, 02 and so on."
            )
