"""The students' notebook: the solution, with a stub in the place of each marked part."""

import re
from copy import deepcopy

from nbformat import NotebookNode

# These are nbgrader's markers.
_SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.MULTILINE | re.DOTALL)
_STUB = r"\1raise NotImplementedError  # your code here"


def without_solutions(solution: NotebookNode) -> NotebookNode:
    notebook = deepcopy(solution)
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
    return notebook
