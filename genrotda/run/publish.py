"""Move a finished run's outputs into place, and record what made them."""

import json
import shutil
import time
from pathlib import Path
from typing import Any

import jupytext
import nbformat

from genrotda.run.notebooks import source_hash


def read_manifest(out: Path) -> dict[str, Any]:
    """For each notebook in `out`: its inputs, parameters, versions and outputs."""
    path = out / "figures" / "manifest.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def publish(staging: Path, out: Path, sources: Path, records: dict[str, dict[str, Any]]) -> None:
    """Replace the outputs of the notebooks in `records`; those of the others stay."""
    manifest = read_manifest(out)
    for name, record in records.items():
        _keep_edits(out / "notebooks" / f"{name}.ipynb", sources / f"{name}.py", out)
        for relative in record["outputs"]:
            (out / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staging / name / relative, out / relative)
        manifest[name] = record
        if out / "notebooks" == sources:
            (sources / f"{name}.py").touch()  # jupytext distrusts a source older than its pair
    text = json.dumps(manifest, indent=1, sort_keys=True, ensure_ascii=False)
    (out / "figures").mkdir(exist_ok=True)
    (out / "figures" / "manifest.json").write_text(text + "\n", "utf-8")


def _keep_edits(executed: Path, source: Path, out: Path) -> None:
    """An .ipynb that was edited without its .py holds work that exists nowhere else."""
    if not executed.exists():
        return
    notebook = nbformat.read(executed, 4)
    known = (
        notebook.metadata.get("genrotda", {}).get("source_hash"),
        source_hash(jupytext.read(source)),
    )
    if source_hash(notebook) not in known:
        copy = out / "runs" / "edited" / f"{time.strftime('%Y%m%d-%H%M%S')}-{executed.name}"
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(executed, copy)
        print(f"{executed.name} had edits that its .py lacks. They were not run; see {copy}.")
