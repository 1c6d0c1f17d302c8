"""Where things lie: the project's root, its cache, and the notebooks' sources."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parent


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
