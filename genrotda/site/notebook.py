"""An executed notebook as a page: some code is folded, and outputs get downloads and sliders."""

import json
import re
from copy import deepcopy
from html import escape
from pathlib import PurePosixPath
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from genrotda.show.page import VEGA_LITE
from genrotda.site.run import Run, below_the_title, run_note, warning
from genrotda.study.provenance import file_hash

# Set-up, plots, captions and sentence templates. The tag hide-input folds any other cell.
_FOLDED = re.compile(r"\b(read_parameters|say|page\.figure|page\.table)\(|\bplots\.")
_FOLDED_TAGS = {"parameters", "injected-parameters", "solution"}
_RUN_BY_HAND = (
    "But this notebook, or one of its files, was changed after that run. "
    "Outputs that differ from the run's files have no download."
)


def notebook_page(name: str, run: Run) -> NotebookNode:
    notebook = deepcopy(run.notebooks[name])
    notes = [run_note(run.records[name])]
    has_changed = False
    for cell in notebook.cells:
        if cell.cell_type == "code":
            _fold(cell)
        for output in cell.get("outputs", []):
            file = _file_of(output, run)
            if "genrotda" in output.get("metadata", {}) and not file:
                has_changed = True
            if "image/png" in output.get("data", {}):
                output.data = {"text/html": _figure(output, file)}
            elif file:
                output.data["text/html"] += _downloads(file, {"CSV": ".csv", "LaTeX": ".tex"})

    if has_changed:
        notes.append(warning(_RUN_BY_HAND))
    if not (notebook.cells and _is_title(notebook.cells[0])):
        notebook.cells.insert(0, new_markdown_cell(f"# `{name}`", id="title"))
    notebook.cells[0].source = below_the_title(notebook.cells[0].source, *notes)
    return notebook


def has_sliders(notebook: NotebookNode) -> bool:
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return any(VEGA_LITE in output.get("data", {}) for output in outputs)


def picture(file: PurePosixPath, alt: str, up: str = "../") -> str:
    """A narrow screen gets the picture whose panels stand below each other."""
    phone = file.parent / "phone" / file.name
    return (
        f'<picture><source media="(max-width: 640px)" srcset="{up}{quote(str(phone))}">'
        f'<img src="{up}{quote(str(file))}" alt="{escape(alt)}"></picture>'
    )


def _is_title(cell: NotebookNode) -> bool:
    return cell.cell_type == "markdown" and cell.source.startswith("# ")


def _fold(cell: NotebookNode) -> None:
    tags = set(cell.metadata.get("tags", []))
    if tags & _FOLDED_TAGS or _FOLDED.search(cell.source):
        cell.metadata.tags = sorted(tags | {"hide-input"})
    if "solution" in tags:
        cell.metadata.mystnb = {"code_prompt_show": "Solution", "code_prompt_hide": "Solution"}


def _file_of(output: NotebookNode, run: Run) -> PurePosixPath | None:
    """The run's file that holds exactly what this output shows, if there is one."""
    saved = output.get("metadata", {}).get("genrotda", {})
    path = run.files.get(saved.get("file"))
    return PurePosixPath(saved["file"]) if path and file_hash(path) == saved["sha256"] else None


def _figure(output: NotebookNode, file: PurePosixPath | None) -> str:
    alt = output.metadata.get("image/png", {}).get("alt", "Figure")
    html = f'<img src="data:image/png;base64,{output.data["image/png"]}" alt="{escape(alt)}">'
    if file:
        html = picture(file, alt)
        if output.metadata.genrotda.wide:
            html = f'<div class="scrolls wide">{html}</div>'
    if chart := output.data.get(VEGA_LITE):  # site.js draws it, in the picture's place
        html = f'<div class="sliders" data-chart="{escape(json.dumps(chart))}">{html}</div>'
    if file:
        html += _downloads(file, {"PDF": ".pdf", "PNG": ".png"})
    return f'<div class="result-figure">{html}</div>'


def _downloads(file: PurePosixPath, forms: dict[str, str]) -> str:
    links = [
        f'<a href="../{quote(str(file.with_suffix(suffix)))}" download>{form}</a>'
        for form, suffix in forms.items()
    ]
    return f'<p class="downloads">Download: {" ".join(links)}</p>'
