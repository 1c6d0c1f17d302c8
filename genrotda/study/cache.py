"""Results on disk, under a key of their inputs, the code that computed them, and its libraries."""

import hashlib
import pickle
import tempfile
from pathlib import Path
from typing import Any

import joblib

from genrotda.project import cache_root


def place(code: str, *inputs: Any) -> Path:
    """Where the result for these inputs lies, if it has been stored. `code` is a `code_hash`."""
    return cache_root() / "results" / code / f"{joblib.hash(inputs)}.pickle"


def load(path: Path) -> Any:
    """The stored result; None if there is none, or if it is damaged."""
    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    return pickle.loads(content) if checksum == _checksum(content) else None


def store(path: Path, result: Any) -> None:
    content = pickle.dumps(result)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.writelines([_checksum(content), b"\n", content])
    Path(file.name).replace(path)


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
