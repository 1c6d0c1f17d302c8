"""Results on disk, under a key of their inputs, this package's code and its libraries."""

import hashlib
import os
import pickle
import sys
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib

PACKAGE = Path(__file__).parents[1]
LIBRARIES = ("numpy", "pandas", "POT", "pyarrow", "scikit-learn", "scipy", "torch")


def project_root() -> Path:
    """The checkout around the working folder, or else the working folder."""
    here = Path.cwd()
    return next((f for f in (here, *here.parents) if (f / "run_all.sh").exists()), here)


def cache_root() -> Path:
    return Path(os.environ.get("GENROTDA_CACHE") or project_root() / ".cache").resolve()


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def versions() -> dict[str, str]:
    return {"python": sys.version.split()[0], **{name: version(name) for name in LIBRARIES}}


@cache
def code_hash() -> str:
    """Changes with any code that computes a result."""
    steps = ("data", "method", "forecast", "study")
    files = sorted(file for step in steps for file in (PACKAGE / step).glob("*.py"))
    return joblib.hash([[file_hash(file) for file in files], versions()])


# Taken at import: a kernel that outlives an edit still runs the old code.
code_hash()


def place(*inputs: Any) -> Path:
    """Where the result for these inputs lies, if it has been stored."""
    return cache_root() / "results" / code_hash()[:12] / f"{joblib.hash(inputs)}.pickle"


def load(path: Path | None) -> Any:
    """The stored result, or None."""
    try:
        return pickle.loads(path.read_bytes()) if path else None
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        return None


def store(path: Path, result: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        pickle.dump(result, file)
    Path(file.name).replace(path)
