"""An output folder: its manifest, and which of its files a run may replace.

The manifest has a record for each notebook, of what went in and what came out.
"""

import json
import os
import re
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import jupytext
from pydantic import BaseModel, TypeAdapter, ValidationError

from genrotda.commands.notebooks import read_executed, source_hash
from genrotda.data.simulate import is_simulated
from genrotda.project import file_hash, notebook_sources
from genrotda.study.settings import DEFAULT, LOCAL, QUICK

MANIFEST = "figures/manifest.json"
REPORT = "report/index.html"
LISTING = "report/files.json"  # the site's files; users may keep others beside them
_OUR_TITLE = re.compile(rb"<title>Gen-ROTDA, re-run( \(simulated\))?<")  # in every version
Record = dict[str, Any]
Manifest = dict[str, Record]


class _Input(BaseModel):
    name: str
    sha256: str


class _StoredRecord(BaseModel):
    """What every version has written."""

    inputs: list[_Input]
    parameters: dict[str, Any]
    versions: dict[str, str]
    simulated: bool
    outputs: list[str]


def read_manifest(out: Path) -> Manifest:
    path = out / MANIFEST
    if not path.exists():
        return {}
    with suppress(ValueError):
        manifest = json.loads(path.read_bytes())
        TypeAdapter(dict[str, _StoredRecord]).validate_python(manifest)
        outputs = [PurePath(name) for name in outputs_of(manifest)]
        if outputs and not any(name.is_absolute() or ".." in name.parts for name in outputs):
            return manifest
    raise ValueError(
        f"{path} is not a manifest that a run wrote, or it is damaged. "
        "Restore it, move it away, or change --out."
    )


def outputs_of(manifest: Manifest) -> set[str]:
    return {name for record in manifest.values() for name in record["outputs"]}


def data_of(inputs: list[Record]) -> list[str]:
    """What tells these inputs from others. A simulated file has other bytes on each machine."""
    return sorted(file["name"] if is_simulated(file["name"]) else file["sha256"] for file in inputs)


def unusual(parameters: dict[str, Any]) -> dict[str, Any]:
    """Those that change results, and are not as in a plain run of that size."""
    usual = DEFAULT.model_dump() | (QUICK if parameters.get("quick") else {})
    changed = {name: value for name, value in parameters.items() if value != usual.get(name, value)}
    return {name: value for name, value in changed.items() if name not in LOCAL}


def differences(manifest: Manifest) -> dict[str, list[list[str]]]:
    """For each thing in which the notebooks differ, the groups of those that agree on it."""
    groups: dict[str, dict[str, list[str]]] = {}
    for notebook, record in sorted(manifest.items()):
        facts = record["parameters"] | {"the code's version": record["versions"]}
        if record["inputs"]:
            facts["the data"] = data_of(record["inputs"])
        if "methods" in record:
            facts["your methods"] = record["methods"]
        for name, value in facts.items():
            value = float(value) if isinstance(value, int) else value  # 60 is 60.0
            text = json.dumps(value, sort_keys=True)
            groups.setdefault(name, {}).setdefault(text, []).append(notebook)
    return {name: list(group.values()) for name, group in groups.items() if len(group) > 1}


def made_by_runs(out: Path) -> set[str]:
    """The outputs in the manifest, and the files of the site."""
    made = outputs_of(read_manifest(out))
    with suppress(OSError, ValidationError, KeyError):  # then the list is not ours
        listing = TypeAdapter(dict[str, list[str]]).validate_json((out / LISTING).read_bytes())
        inside = [page for page in listing["genrotda"] if ".." not in PurePath(page).parts]
        made |= {LISTING, *(f"report/{page}" for page in inside)} - {REPORT}
    if (out / REPORT).is_file() and _OUR_TITLE.search((out / REPORT).read_bytes()):
        made.add(REPORT)
    return made


def check_replaceable(names: Iterable[str], out: Path) -> None:
    made = made_by_runs(out) | {MANIFEST}
    if out / "notebooks" == notebook_sources():  # JupyterLab makes a notebook's pair too
        made |= {f"notebooks/{source.stem}.ipynb" for source in notebook_sources().glob("*.py")}

    in_the_way = set()
    for name in names:
        if (out / name).is_dir() or (os.path.lexists(out / name) and name not in made):
            in_the_way.add(name)
        in_the_way.update(str(folder) for folder in Path(name).parents if (out / folder).is_file())
    if in_the_way:
        raise ValueError(
            f"This run would replace files in {out} that no run made: "
            f"{', '.join(sorted(in_the_way))}. Move them away, or change --out."
        )


def keep_edits(names: Iterable[str], out: Path) -> None:
    """Copy those of these outputs that someone has changed: that work exists nowhere else."""
    records = read_manifest(out).values()
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for name in sorted(names):
        as_written = {record.get("hashes", {}).get(name) for record in records} - {None}
        if (out / name).exists() and _is_edited(out / name, as_written):
            copy = out / "runs" / "edited" / f"{stamp}-{name.replace('/', '-')}"
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(out / name, copy)
            print(f"{name} had edits, which this run replaces. They are kept in {copy}.")


def _is_edited(file: Path, hashes: set[str]) -> bool:
    """Running a notebook by hand changes its bytes, so it is known by its cells instead."""
    source = notebook_sources() / f"{file.stem}.py"
    if file.match("notebooks/*.ipynb") and source.exists():
        notebook = read_executed(file)
        as_run = notebook.metadata.get("genrotda", {}).get("source_hash")
        return source_hash(notebook) not in (as_run, source_hash(jupytext.read(source)))
    return bool(hashes) and file_hash(file) not in hashes
