"""The homework's cells: those that students get, and those that grading runs."""

import ast
import re
import symtable
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jupytext
import nbformat
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

# These are nbgrader's markers.
_SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.MULTILINE | re.DOTALL)
_STUB = r"\1raise NotImplementedError  # your code here"
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
Cells = list[NotebookNode]


def homework(options: Namespace) -> None:
    """Write the solution, with a stub in the place of each marked part."""
    refuse_to_replace(options.out)
    if options.out.suffix != ".ipynb":
        raise ValueError(f"{options.out} must end in .ipynb.")
    notebook = jupytext.read(options.solution)
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec}  # no pairing with its source
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        markers = len(re.findall("(BEGIN|END) SOLUTION", cell.source))
        cell.source, stubs = _SOLUTION.subn(_STUB, cell.source)
        if markers != 2 * stubs:
            raise ValueError(
                "A solution must stand between ### BEGIN SOLUTION and ### END SOLUTION, "
                f"but one in cell {number + 1} has only one of them."
            )
    options.out.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, options.out)
    print(f"The students' notebook: {options.out}")


def refuse_to_replace(file: Path) -> None:
    """It may hold a student's answers, or grades that were corrected by hand."""
    if file.exists():
        raise ValueError(f"{file} exists already. Delete it, or name another file.")


@dataclass
class Step:
    source: str
    check: str = ""  # its name, if this is one of the solution's checks
    remark: str = ""  # what the teacher is told if it fails
    failure: str = ""


def code_of(notebook: NotebookNode) -> Cells:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def checks_of(cells: Cells) -> Cells:
    return [cell for cell in cells if "check" in cell.metadata]


def steps_for(cells: Cells, solution: Cells) -> Iterator[Step]:
    """The student's cells, with the solution's checks in the place of theirs, some repeatedly."""
    checks = checks_of(solution)
    deleted = [check for check in checks if not any(_holds(cell, check) for cell in cells)]
    own = [cell for cell in cells if not any(_holds(cell, check) for check in checks)]

    def checking(chosen: Cells) -> Iterator[Step]:
        for check in chosen:
            yield from map(Step, _to_restore(check, cells, solution))
            source = check.source
            # A check that the student never ran must not overwrite the student's own names.
            clashes = any(_names(cell.source) & _names(source) for cell in own)
            if clashes and not any(source in cell.source for cell in cells):
                source = f"exec({_python(source)!r}, globals().copy())"
            yield Step(source, check.metadata.check)

    for cell in cells:
        held = [check for check in checks if _holds(cell, check)]
        above, below = _around(cell.source, held)
        yield Step(above) if held else _students(above)
        yield from checking(held)
        if below.strip():
            yield _students(below)
            yield from checking(held)
        # We do not know where a deleted check stood. So try it after its answer, and at the end.
        defined = _names(cell.source)
        yield from checking([check for check in deleted if defined & _asked_for(check, solution)])
    yield from checking(deleted)


def _students(source: str) -> Step:
    return Step(source, remark=f'The cell "{" ".join(source.split())[:30]}" failed')


def shortened(source: str) -> str:
    """For a cell that killed its kernel: leave out what acts, and keep what defines an answer."""
    statements = _parsed(source)
    for kinds in (*_DEFINITIONS, ast.Assign, ast.AnnAssign), _DEFINITIONS:
        kept = [statement for statement in statements if isinstance(statement, kinds)]
        if kept != statements:
            return "\n".join(map(ast.unparse, kept))
    return ""


def _holds(cell: NotebookNode, check: NotebookNode) -> bool:
    """Some editors lose a cell's metadata, so most of the check's lines are a sign too."""
    lines = set(check.source.splitlines()) - {""}
    shared = lines.intersection(cell.source.splitlines())
    return cell.metadata.get("check") == check.metadata.check or len(shared) > len(lines) / 2


def _around(source: str, held: Cells) -> tuple[str, str]:
    """The student's code above and below an unchanged check. Any other cell runs whole."""
    for check in held:
        above, _, below = source.partition(check.source)
        if _parsed(f"{above}\npass"):  # not so if the check was put into quotes
            return above, below
    return source, ""


def _to_restore(check: NotebookNode, cells: Cells, solution: Cells) -> list[str]:
    """The given cells that were changed, or whose names the check needs and the student took."""
    theirs = {cell.source.strip() for cell in cells}
    ours = {cell.source.strip() for cell in solution}
    taken = set().union(*map(_names, theirs - ours))
    needed = set(re.findall(r"\w+", check.source))
    restored: list[str] = []
    for cell in reversed(solution[: solution.index(check)]):
        defined = _names(cell.source)
        if "given" not in cell.metadata.get("tags", []):
            taken -= defined  # the solution takes these names too
            continue
        if cell.source.strip() not in theirs or defined & needed & taken:
            restored.insert(0, cell.source)
        if defined & needed:
            needed.update(re.findall(r"\w+", cell.source))
    return restored


def _asked_for(check: NotebookNode, solution: Cells) -> set[str]:
    """The names that the solution defines just above this check."""
    answers = [cell for cell in solution[: solution.index(check)] if "check" not in cell.metadata]
    return _names(answers[-1].source) if answers else set()


@cache
def _names(source: str) -> set[str]:
    """The names that a cell defines."""
    try:
        symbols = symtable.symtable(_python(source), "cell", "exec").get_symbols()
    except (SyntaxError, ValueError):
        return set()
    return {name.get_name() for name in symbols if name.is_local() or name.is_declared_global()}


def _parsed(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(_python(source)).body
    except (SyntaxError, ValueError):
        return []


def _python(source: str) -> str:
    """A cell may have lines such as `%pip install`, which only IPython understands."""
    return TransformerManager().transform_cell(source)
