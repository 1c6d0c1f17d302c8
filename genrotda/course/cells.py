"""The cells that grading runs: the student's, with the solution's checks in the place of theirs."""

import ast
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


@dataclass
class Step:
    source: str
    check: str = ""  # its name, if this is one of the solution's checks
    remark: bool = False  # whether the teacher is told if it fails
    failure: str = ""


def checks_of(solution: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in solution.cells if "check" in cell.metadata]


def code_of(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def steps_for(cells: list[NotebookNode], solution: NotebookNode) -> Iterator[Step]:
    """A check can be among them more than once."""
    checks = checks_of(solution)
    deleted = [check for check in checks if not any(_holds(cell, check) for cell in cells)]

    def checking(chosen: list[NotebookNode]) -> Iterator[Step]:
        for check in chosen:
            yield from map(Step, _to_restore(check, cells, solution))
            yield Step(_source_of(check, cells, checks), check.metadata.check)

    for cell in cells:
        held = [check for check in checks if _holds(cell, check)]
        above, below = _around(cell.source, held)
        yield Step(above, remark=not held)
        yield from checking(held)
        if below.strip():
            yield Step(below, remark=True)
            yield from checking(held)
        # We do not know where a deleted check stood. So try it after its answer, and at the end.
        defined = _names(cell.source)
        yield from checking([check for check in deleted if defined & _asked_for(check, solution)])
    yield from checking(deleted)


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


def _around(source: str, held: list[NotebookNode]) -> tuple[str, str]:
    """The student's code above and below an unchanged check. Any other cell runs whole."""
    for check in held:
        above, _, below = source.partition(check.source)
        if _parsed(f"{above}\npass"):  # not so if the check was put into quotes
            return above, below
    return source, ""


def _source_of(check: NotebookNode, cells: list[NotebookNode], checks: list[NotebookNode]) -> str:
    """A check that the student never ran must not overwrite the student's own names."""
    own = [cell for cell in cells if not any(_holds(cell, other) for other in checks)]
    clashes = any(_names(cell.source) & _names(check.source) for cell in own)
    if clashes and not any(check.source in cell.source for cell in cells):
        return f"exec({_python(check.source)!r}, globals().copy())"
    return check.source


def _to_restore(
    check: NotebookNode, cells: list[NotebookNode], solution: NotebookNode
) -> list[str]:
    """The given cells that were changed, or whose names the check needs and the student took."""
    theirs = {cell.source.strip() for cell in cells}
    ours = {cell.source.strip() for cell in solution.cells}
    taken = set().union(*map(_names, theirs - ours))
    needed = set(re.findall(r"\w+", check.source))
    restored: list[str] = []
    for cell in reversed(_before(check, solution)):
        defined = _names(cell.source)
        if "given" not in cell.metadata.get("tags", []):
            taken -= defined  # the solution takes these names too
            continue
        if cell.source.strip() not in theirs or defined & needed & taken:
            restored.insert(0, cell.source)
        if defined & needed:
            needed.update(re.findall(r"\w+", cell.source))
    return restored


def _asked_for(check: NotebookNode, solution: NotebookNode) -> set[str]:
    """The names that the solution defines just above this check."""
    answers = [cell for cell in _before(check, solution) if "check" not in cell.metadata]
    return _names(answers[-1].source) if answers else set()


def _before(check: NotebookNode, solution: NotebookNode) -> list[NotebookNode]:
    code = code_of(solution)
    return code[: code.index(check)]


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
