"""The folder `report/`: the site of an output folder, and which files in it a run made."""

import json
import re
from pathlib import Path, PurePath

from pydantic import TypeAdapter, ValidationError

from genrotda.run.manifest import Record, differences, outputs_of
from genrotda.run.notebooks import read_executed
from genrotda.site.build import build_site
from genrotda.site.run import Run

REPORT = "report/index.html"
LISTING = "report/files.json"


def write_report(manifest: dict[str, Record], new: Path, out: Path, binder: str = "") -> list[str]:
    """Build it in `new`, from this run's files there and the earlier ones in `out`."""
    outputs = outputs_of(manifest)
    files = {name: at / name for at in (out, new) for name in outputs if (at / name).exists()}
    notebooks = {
        name: read_executed(files[f"notebooks/{name}.ipynb"])
        for name in sorted(manifest)
        if f"notebooks/{name}.ipynb" in files
    }
    site = new / "report"
    build_site(Run(manifest, differences(manifest), notebooks, files), site, binder)

    pages = sorted(file.relative_to(site).as_posix() for file in site.rglob("*") if file.is_file())
    (new / LISTING).write_text(json.dumps({"genrotda": pages}, indent=1) + "\n", "utf-8")
    return [*(f"report/{page}" for page in pages), LISTING]


def files_of_report(out: Path) -> set[str]:
    """The files in `out` that belong to a report of ours. Users may keep others beside them."""
    made = set()
    if (out / LISTING).is_file():
        try:
            listing = TypeAdapter(dict[str, list[str]]).validate_json((out / LISTING).read_bytes())
        except ValidationError:
            listing = {}
        if "genrotda" in listing:
            inside = [page for page in listing["genrotda"] if ".." not in PurePath(page).parts]
            made = {LISTING, *(f"report/{page}" for page in inside)} - {REPORT}
    if _has_our_title(out / REPORT):
        made.add(REPORT)
    return made


def _has_our_title(path: Path) -> bool:
    """Every version has written this title."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(3000)
    return re.search(rb"<title>Gen-ROTDA, re-run( \(simulated\))?<", start) is not None
