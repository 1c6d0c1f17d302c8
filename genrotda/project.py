"""The project's folders, and its cache of results.

A result lies under a key of its inputs, the code that computed it, and that code's libraries.
"""

import hashlib
import json
import os
import pickle
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent
LIBRARIES = ("numpy", "pandas", "POT", "pyarrow", "scikit-learn", "scipy", "torch")


def project_root() -> Path:
    """GENROTDA_ROOT if it is set; else the checkout around the working folder; else that folder."""
    if os.environ.get("GENROTDA_ROOT"):
        return Path(os.environ["GENROTDA_ROOT"]).resolve()
    here = Path.cwd()
    return next(filter(is_checkout, [here, *here.parents]), here)


def is_checkout(folder: Path) -> bool:
    """Other projects have a run_all.sh too, so it must be ours."""
    script = folder / "run_all.sh"
    return script.is_file() and b"GENROTDA_ROOT" in script.read_bytes()


def cache_root() -> Path:
    return Path(os.environ.get("GENROTDA_CACHE") or project_root() / ".cache").resolve()


def material() -> Path:
    """The folder with the notebooks, docs and homework: the checkout, or else the package."""
    if is_checkout(project_root()):
        return project_root()
    if (PACKAGE / "notebooks").is_dir():
        return PACKAGE
    return PACKAGE.parent  # installed with pip's --editable


def notebook_sources() -> Path:
    return material() / "notebooks"


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tag(*facts: Any) -> str:
    """A short code for a folder's name, which differs if the facts do."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:8]


def versions() -> dict[str, str]:
    return {"python": sys.version.split()[0], **{name: version(name) for name in LIBRARIES}}


def releases(recorded: dict[str, str]) -> dict[str, str]:
    """The libraries' versions without their builds: 2.13.0+cpu is 2.13.0."""
    return {name: recorded[name].partition("+")[0] for name in LIBRARIES if name in recorded}


def code_hash(*patterns: str) -> str:
    """Of these files of the package, as they are on disk now, and of the libraries."""
    files = sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))
    contents = [*map(file_hash, files), releases(versions())]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:12]


def load_result(key: str, cache: Path | None = None) -> Any:
    """None if the cache has no such result, or if it is damaged."""
    path = (cache or cache_root()) / "results" / key
    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    is_whole = checksum == hashlib.sha256(content).hexdigest().encode()
    return pickle.loads(content) if is_whole else None


def store_result(key: str, result: Any, cache: Path | None = None) -> None:
    path = (cache or cache_root()) / "results" / key
    path.parent.mkdir(parents=True, exist_ok=True)
    content = pickle.dumps(result)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.writelines([hashlib.sha256(content).hexdigest().encode(), b"\n", content])
    Path(file.name).replace(path)
