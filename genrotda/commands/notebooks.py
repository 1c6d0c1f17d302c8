"""Execute notebooks, and leave neither a kernel nor anything that varies between runs."""

import hashlib
import logging
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
import psutil
from nbconvert.preprocessors import ClearMetadataPreprocessor, CoalesceStreamsPreprocessor
from nbformat import NotebookNode
from papermill.translators import PythonTranslator

from genrotda.study.settings import DEFAULT, LOCAL, Settings, parameters_in

_INJECTED = "injected-parameters"  # papermill's tag
# JupyterLab would put language_info back.
_KEPT_METADATA = {"jupytext", "kernelspec", "language_info"}


def own_parameters(source: Path) -> dict[str, Any]:
    """The parameters that a notebook's first code cell sets."""
    cells = [cell.source for cell in jupytext.read(source).cells if _has_tag(cell, "parameters")]
    try:
        return Settings.checked(**parameters_in("\n".join(cells))).model_dump(exclude_unset=True)
    except Exception as error:  # the cell is a user's code
        raise ValueError(f"In the first cell of {source.name}: {error}") from None


def _has_tag(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def source_hash(notebook: NotebookNode) -> str:
    """Changes with the text of any cell but the injected parameters."""
    cells = [cell.source.strip() for cell in notebook.cells if not _has_tag(cell, _INJECTED)]
    return hashlib.sha256("\0".join(cells).encode()).hexdigest()[:16]


def read_executed(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, 4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(
            f"{path} is not a readable notebook; it may hold git's conflict markers. "
            "Restore it, or delete it and run that notebook again."
        ) from error


def execute(source: Path, result: Path, parameters: dict[str, Any]) -> None:
    """Run `source` into `result`. After a failure, `result` shows the error in its place."""
    # papermill warns of each parameter that the first cell does not show. Its errors are raised.
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    result.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(jupytext.read(source), result)
    path = str(result).replace("{", "{{").replace("}", "}}")  # papermill fills in a path's braces
    notebook = papermill.execute_notebook(
        path, path, parameters,
        progress_bar={"desc": source.stem, "leave": False} if sys.stderr.isatty() else False,
        request_save_on_cell_execute=False,
        extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
    )  # fmt: skip

    # The injected cell shows only what differs from the first cell, and nothing of this machine.
    usual = DEFAULT.model_dump() | own_parameters(source)
    changed = {name: value for name, value in parameters.items() if value != usual[name]}
    shown = {name: value for name, value in changed.items() if name not in LOCAL}
    [injected] = [cell for cell in notebook.cells if _has_tag(cell, _INJECTED)]
    injected.source = PythonTranslator.codify(shown).strip()
    if not shown:
        notebook.cells.remove(injected)
    _tidy(notebook)
    nbformat.write(notebook, result)


def _tidy(notebook: NotebookNode) -> None:
    count = 0
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        # The rest, such as jupytext's count of blank lines, keeps the .ipynb equal to its .py.
        kept = cell.metadata.keys() - {"papermill", "execution"}
        cell.metadata = {key: cell.metadata[key] for key in kept if cell.metadata[key] != []}
        if cell.cell_type == "code":
            cell.execution_count = count = count + 1
            for output in list(cell.outputs):
                if "execution_count" in output:
                    output.execution_count = count
                if output.get("name") == "stderr":  # warnings carry this machine's paths
                    print(output.text.rstrip())
                    cell.outputs.remove(output)
    CoalesceStreamsPreprocessor().preprocess(notebook, {})  # timing decides where text is split
    clear = ClearMetadataPreprocessor(preserve_nb_metadata_mask=_KEPT_METADATA)
    clear.clear_cell_metadata = False
    clear.preprocess(notebook, {})
    notebook.metadata.genrotda = {"source_hash": source_hash(notebook)}


@contextmanager
def side_by_side(work: Callable, files: list[Path], lanes: int) -> Iterator[dict[Future, Path]]:
    """Each job, and its file. Leaving the block early stops the kernels, and all that they started.

    If this process is killed instead, a kernel ends by itself, and joblib's workers with it.
    """
    not_ours = set(psutil.Process().children(recursive=True))
    jobs: dict[Future, Path] = {}
    with ThreadPoolExecutor(lanes) as pool:
        try:
            for file in files:
                jobs[pool.submit(work, file)] = file
            yield jobs
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            while not all(job.done() for job in jobs):  # one may be starting a kernel
                _stop(set(psutil.Process().children(recursive=True)) - not_ours)


def _stop(processes: set[psutil.Process]) -> None:
    for stop in psutil.Process.terminate, psutil.Process.kill:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                stop(process)
        time.sleep(0.2)
