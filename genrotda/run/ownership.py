"""A run replaces only what a run made, and keeps a copy of whatever was edited since."""

import ast
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

import jupytext

from genrotda.run.manifest import MANIFEST, Record, outputs_of
from genrotda.run.notebooks import read_executed, source_hash
from genrotda.run.report import files_of_report
from genrotda.study.provenance import file_hash

# What each method of `Page` writes. Its second argument is the name.
_WRITTEN_BY = {
    "figure": ("figures/{}.png", "figures/{}.pdf", "figures/phone/{}.png"),
    "table": ("figures/tables/{}.csv", "figures/tables/{}.tex"),
    "csv": ("figures/{}",),
}


def expected_outputs(source: Path) -> set[str]:
    """The files that a notebook's code names, known before it runs."""
    outputs = {f"notebooks/{source.stem}.ipynb"}
    try:
        code = ast.parse(source.read_bytes())
    except SyntaxError:
        return outputs  # running it shows the error in its cell
    for node in ast.walk(code):
        match node:
            case ast.Call(ast.Attribute(ast.Name("page"), method), [_, ast.Constant(name), *_]):
                outputs.update(form.format(name) for form in _WRITTEN_BY.get(method, ()))
    return outputs


def check_replaceable(
    names: Iterable[str], out: Path, sources: Path, manifest: dict[str, Record]
) -> None:
    made = {MANIFEST, *outputs_of(manifest), *files_of_report(out)}
    if out / "notebooks" == sources:  # JupyterLab makes a notebook's pair too
        made.update(f"notebooks/{source.stem}.ipynb" for source in sources.glob("*.py"))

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


def keep_edits(names: list[str], out: Path, sources: Path, manifest: dict[str, Record]) -> None:
    """Copy those of these outputs that someone has changed: that work exists nowhere else."""
    stamp = time.strftime("%Y%m%d-%H%M%S")
    edited = [out / name for name in names if _is_edited(name, out, sources, manifest)]
    for file in edited:
        copy = out / "runs" / "edited" / f"{stamp}-{file.name}"
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
        print(f"{file.name} had edits, which this run replaces. They are kept in {copy}.")


def _is_edited(name: str, out: Path, sources: Path, manifest: dict[str, Record]) -> bool:
    file = out / name
    if not file.exists():
        return False
    source = sources / f"{file.stem}.py"
    if file.suffix == ".ipynb" and source.exists():
        notebook = read_executed(file)
        as_run = notebook.metadata.get("genrotda", {}).get("source_hash")
        return source_hash(notebook) not in (as_run, source_hash(jupytext.read(source)))
    as_written = {record.get("hashes", {}).get(name) for record in manifest.values()} - {None}
    return bool(as_written) and file_hash(file) not in as_written
