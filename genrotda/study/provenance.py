"""What a result was computed with: which files, which code and which libraries."""

import hashlib
import sys
from importlib.metadata import version
from pathlib import Path

import joblib

from genrotda.project import PACKAGE

LIBRARIES = ("numpy", "pandas", "POT", "pyarrow", "scikit-learn", "scipy", "torch")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def versions() -> dict[str, str]:
    return {"python": sys.version.split()[0], **{name: version(name) for name in LIBRARIES}}


def _code_hash() -> str:
    steps = ("data", "method", "counts", "forecast", "daily", "study")
    files = sorted(file for step in steps for file in (PACKAGE / step).rglob("*.py"))
    return joblib.hash([[file_hash(file) for file in files], versions()])[:12]


# Changes with any code that computes a result. It is taken at import, because a kernel that
# outlives an edit still runs the old code.
CODE_HASH = _code_hash()
