"""Execute one notebook from its .py source, and leave in it nothing that varies between runs."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
from nbformat import NotebookNode
from papermill.translators import PythonTranslator

from genrotda.study.settings import DEFAULT, LOCAL, Settings


def own_parameters(source: Path) -> dict[str, Any]:
    """The parameters that a notebook's first code cell sets."""
    values: dict[str, Any] = {}
    for cell in jupytext.read(source).cells:
        if "parameters" in cell.metadata.get("tags", []):
            exec(cell.source, values)
    return {name: value for name, value in values.items() if name in Settings.model_fields}


def read_executed(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, 4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(
            f"{path} is not a readable notebook; it may hold git's conflict markers. "
            "Restore it, or delete it and run that notebook again."
        ) from error


def source_hash(notebook: NotebookNode) -> str:
    """Changes with the text of any cell but the injected parameters."""
    cells = [cell.source.strip() for cell in notebook.cells if not _is_injected(cell)]
    return hashlib.sha256("\0".join(cells).encode()).hexdigest()[:16]


def execute(source: Path, result: Path, parameters: dict[str, Any], progress: bool) -> None:
    """Run `source` into `result`. After a failure, `result` shows the error in its place."""
    # papermill warns of each parameter that the notebook's first cell does not show. Its
    # errors come back as exceptions too.
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    result.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(jupytext.read(source), result)
    bar = {"desc": source.stem, "leave": False} if progress else False
    papermill.execute_notebook(
        result, result, parameters, progress_bar=bar,
        request_save_on_cell_execute=False,
        extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
    )  # fmt: skip
    usual = DEFAULT.model_dump() | own_parameters(source)
    changed = {k: v for k, v in parameters.items() if k not in LOCAL and v != usual[k]}
    nbformat.write(_tidy(nbformat.read(result, 4), changed), result)


def _tidy(notebook: NotebookNode, changed: dict[str, Any]) -> NotebookNode:
    notebook.cells = [cell for cell in notebook.cells if changed or not _is_injected(cell)]
    count = 0
    for number, cell in enumerate(notebook.cells):
        if _is_injected(cell):
            cell.source = PythonTranslator.codify(changed, "Parameters of this run").strip()
        cell.id = f"cell-{number}"
        # The rest, such as jupytext's count of blank lines, keeps the .ipynb equal to its .py.
        cell.metadata = {
            key: value
            for key, value in cell.metadata.items()
            if key not in ("papermill", "execution") and value != []
        }
        if cell.cell_type == "code":
            cell.execution_count = count = count + 1
            # Warnings carry this machine's paths; they are shown in the terminal instead.
            for output in [o for o in cell.outputs if o.get("name") == "stderr"]:
                print(output.text.rstrip())
                cell.outputs.remove(output)
            for output in cell.outputs:
                if "execution_count" in output:
                    output.execution_count = count
    notebook.metadata = {
        "jupytext": notebook.metadata.jupytext,
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": notebook.metadata.language_info,  # JupyterLab would put it back
        "genrotda": {"source_hash": source_hash(notebook)},
    }
    return notebook


def _is_injected(cell: NotebookNode) -> bool:
    return "injected-parameters" in cell.metadata.get("tags", [])
