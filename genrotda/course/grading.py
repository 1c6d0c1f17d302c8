"""Grade one submission: run its cells, and then the checks as the solution has them."""

import logging
import re
import secrets
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook, new_output

_SILENT = logging.Logger("grading", logging.CRITICAL)  # the remarks say what went wrong
_USES_A_LIBRARY = re.compile(r"^\s*(from|import) +(ot\b|genrotda(?!\.study\.toys))", re.MULTILINE)


def checks_of(solution: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in solution.cells if "check" in cell.metadata]


def grade_one(file: Path, solution: NotebookNode, seconds: int) -> dict[str, Any]:
    """The points for each check, their total, and remarks. `seconds` is the limit for one cell."""
    checks = checks_of(solution)
    if file.suffix.lower() != ".ipynb":
        return {"remarks": "Not graded: it is not an .ipynb file."}
    try:
        code = _code_of(file)
    except Exception as error:  # whatever is wrong with one file, the others must get their grades
        return {"remarks": f"Not graded: it cannot be read. {error}"[:200]}

    # A check passes only if it runs to its last line, and so prints this word.
    word = secrets.token_hex()
    given = [cell.source for cell in solution.cells if "given" in cell.metadata.get("tags", [])]
    endings = [f"{check.source}\nprint('{word}')" for check in checks]
    cells = _executed([*code, *given, *endings], seconds)

    points, remarks = {}, []
    for cell in cells[: len(code)]:
        if _errors(cell):
            start = " ".join(cell.source.split())[:30]
            remarks.append(f'The cell "{start}" failed: {_why(cell)}')
            break  # the later ones often fail because of this one
    for check, cell in zip(checks, cells[-len(checks) :], strict=True):
        passed = any(word in output.get("text", "") for output in cell.outputs)
        points[check.metadata.check] = check.metadata.points if passed else 0
        if not passed:
            remarks.append(f"{check.metadata.check}: {_why(cell)}")
    if any(map(_USES_A_LIBRARY.search, code)):
        remarks.insert(0, "Read this one: it imports POT or the package's own method")
    return {"total": sum(points.values()), **points, "remarks": " | ".join(remarks)}


def _code_of(file: Path) -> list[str]:
    """The student's code, without their copy of the checks."""
    with warnings.catch_warnings(action="ignore"):  # about cell ids, which do not matter here
        notebook = nbformat.reads(file.read_text("utf-8-sig"), 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [cell.source for cell in cells if "check" not in cell.metadata]


def _executed(code: list[str], seconds: int) -> list[NotebookNode]:
    """A cell that fails, hangs or kills its kernel does not stop the others."""
    cells = [new_code_cell(source) for source in code]
    left = list(cells)
    while (fatal := _run(left, seconds)) is not None:
        left.pop(fatal).outputs = [new_output("error", ename="Error", evalue="the kernel died")]
    return cells


def _run(cells: list[NotebookNode], seconds: int) -> int | None:
    """In a new kernel and an empty folder. Return the place of the cell that killed the kernel."""
    started = []
    with TemporaryDirectory() as folder:
        notebook = new_notebook()
        notebook.cells = cells
        client = NotebookClient(
            notebook,
            kernel_name="python3",
            resources={"metadata": {"path": folder}},
            allow_errors=True,
            timeout=seconds,
            interrupt_on_timeout=True,
            error_on_timeout={"ename": "KeyboardInterrupt", "evalue": "", "traceback": []},
            shutdown_kernel="immediate",
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
            on_cell_start=lambda cell, cell_index: started.append(cell_index),
            log=_SILENT,
        )
        try:
            client.execute()
        except DeadKernelError:
            return started[-1]
    return None


def _errors(cell: NotebookNode) -> list[NotebookNode]:
    return [output for output in cell.outputs if output.output_type == "error"]


def _why(cell: NotebookNode) -> str:
    errors = _errors(cell)
    if not errors or errors[0].ename == "KeyboardInterrupt":
        return "it took too long"
    if errors[0].ename == "NotImplementedError":
        return "not written"
    return f"{errors[0].ename}: {errors[0].evalue}"[:150]
