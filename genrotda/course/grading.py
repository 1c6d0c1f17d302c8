"""Grade one submission: run its cells, and then the checks as the solution has them."""

import re
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

_TOO_SLOW = {"ename": "TimeoutError", "evalue": "it took too long", "traceback": []}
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
    cells = _executed([*code, *given, *endings], seconds)[-len(checks) :]

    points, remarks = {}, []
    for check, cell in zip(checks, cells, strict=True):
        passed = any(word in output.get("text", "") for output in cell.outputs)
        points[check.metadata.check] = check.metadata.points if passed else 0
        if not passed:
            remarks.append(f"{check.metadata.check}: {_why(cell)}")
    if any(map(_USES_A_LIBRARY.search, code)):
        remarks.insert(0, "Read this one: it imports POT or the package's own method")
    return {"total": sum(points.values()), **points, "remarks": " | ".join(remarks)}


def _code_of(file: Path) -> list[str]:
    """The student's code, without their copy of the checks."""
    notebook = nbformat.reads(file.read_text("utf-8-sig"), 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [cell.source for cell in cells if "check" not in cell.metadata]


def _executed(code: list[str], seconds: int) -> list[NotebookNode]:
    """In a new kernel and an empty folder. A cell that fails or hangs does not stop the others."""
    notebook = new_notebook(cells=[new_code_cell(source) for source in code])
    with TemporaryDirectory() as folder:
        client = NotebookClient(
            notebook,
            kernel_name="python3",
            resources={"metadata": {"path": folder}},
            allow_errors=True,
            timeout=seconds,
            interrupt_on_timeout=True,
            error_on_timeout=_TOO_SLOW,
            shutdown_kernel="immediate",
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
        )
        client.log.disabled = True  # the remarks say what went wrong
        with suppress(DeadKernelError):  # the checks that did not run get no points
            client.execute()
    return notebook.cells


def _why(cell: NotebookNode) -> str:
    errors = [output for output in cell.outputs if output.output_type == "error"]
    if not errors:
        return "it took too long, or the kernel stopped"
    if errors[0].ename == "NotImplementedError":
        return "not written"
    return f"{errors[0].ename}: {errors[0].evalue}"[:150]
