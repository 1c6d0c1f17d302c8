"""Results on disk, under a key of their inputs, this package's code and its libraries."""

import pickle
import tempfile
from pathlib import Path
from typing import Any

import joblib

from genrotda.project import cache_root
from genrotda.study import provenance


def place(*inputs: Any) -> Path:
    """Where the result for these inputs lies, if it has been stored."""
    return cache_root() / "results" / provenance.CODE_HASH / f"{joblib.hash(inputs)}.pickle"


def load(path: Path) -> Any:
    """The stored result, or None."""
    try:
        return pickle.loads(path.read_bytes())
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        return None


def store(path: Path, result: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        pickle.dump(result, file)
    Path(file.name).replace(path)
