"""What a result was computed with: which files, which code and which libraries."""

import hashlib
import sys
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import joblib

from genrotda.project import PACKAGE

LIBRARIES = ("numpy", "pandas", "POT", "pyarrow", "scikit-learn", "scipy", "torch")
# The code that turns a task and a method into errors. An edit elsewhere keeps the cached fits.
FITTING = [
    "method/**/*.py",
    "counts/*.py",
    "data/ids.py",
    *(f"study/{name}.py" for name in ("samples", "abnormal", "scores")),
    *(f"study/{name}.py" for name in ("jobs", "sharing", "own_code", "leaks")),
]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def versions() -> dict[str, str]:
    return {"python": sys.version.split()[0], **{name: version(name) for name in LIBRARIES}}


def releases(recorded: dict[str, str]) -> dict[str, str]:
    """The libraries' versions without their builds: 2.13.0+cpu is 2.13.0."""
    return {name: recorded[name].partition("+")[0] for name in LIBRARIES if name in recorded}


def files_of(patterns: Iterable[str]) -> list[Path]:
    return sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))


def code_hash(patterns: Iterable[str]) -> str:
    """Of these files of the package, as they are on disk now, and of the libraries."""
    contents = [file_hash(file) for file in files_of(patterns)]
    return joblib.hash([contents, releases(versions())])[:12]


# These are taken at import, because a kernel that outlives an edit still runs the old code.
READING_CODE = code_hash(["data/**/*.py"])
FITTING_CODE = code_hash(FITTING)
ALL_CODE = code_hash(
    f"{step}/**/*.py" for step in ("data", "method", "counts", "forecast", "daily", "study")
)
