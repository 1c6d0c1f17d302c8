"""The students' notebook: the solution, with a stub in the place of each marked part."""

import re
from copy import deepcopy

from nbformat import NotebookNode

# These are nbgrader's markers.
_SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.MULTILINE | re.DOTALL)


def without_solutions(solution: NotebookNode) -> NotebookNode:
    notebook = deepcopy(solution)
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec}  # no pairing with its source
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.source = _SOLUTION.sub(r"\1raise NotImplementedError  # your code here", cell.source)
        if re.search("(BEGIN|END) SOLUTION", cell.source):
            raise ValueError(
                "A solution must stand between ### BEGIN SOLUTION and ### END SOLUTION, "
                f"but this cell has only one of them:\n{cell.source}"
            )
    return notebook
