"""`genrotda homework` makes the students' notebook, and `genrotda grade` grades it.

A submission runs in a new kernel, folder and Python environment, with the solution's checks in the
place of its own.
"""

import ast
import logging
import os
import re
import secrets
import site
import symtable
import sys
import sysconfig
import venv
import warnings
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import joblib
import jupytext
import nbformat
import pandas as pd
from ipykernel.kernelspec import make_ipkernel_cmd
from IPython.core.inputtransformer2 import TransformerManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from genrotda.commands.notebooks import side_by_side
from genrotda.output import write_whole

# These are nbgrader's markers.
_SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.MULTILINE | re.DOTALL)
_STUB = r"\1raise NotImplementedError  # your code here"
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
Cells = list[NotebookNode]
_MADE_BY_PROGRAMS = {"__MACOSX", "__pycache__", ".ipynb_checkpoints", ".virtual_documents"}
_USES_A_LIBRARY = re.compile(r"^\s*(from|import) +(ot\b|genrotda(?!\.study\.toys))", re.MULTILINE)
_IN_WORDS = {"KeyboardInterrupt": "it took too long", "NotImplementedError": "not written"}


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


def grade(options: Namespace) -> None:
    refuse_to_replace(options.out)
    if options.seconds < 1:
        raise ValueError("--seconds must be at least 1.")
    solution = code_of(jupytext.read(options.solution))
    most = {check.metadata.check: check.metadata.points for check in checks_of(solution)}
    if not most:
        raise ValueError(f'{options.solution} has no cell like # %% check="name" points=1.')
    files = sorted(path for path in options.folder.rglob("*") if _gets_a_row(path, options.folder))
    if not files:
        raise ValueError(f"{options.folder} is not a folder with submissions in it.")
    try:  # now, and not after the whole class has run
        write_whole({options.out: pd.DataFrame()})
        options.out.unlink()
    except OSError as error:
        raise ValueError(f"Cannot write {options.out}: {error.strerror}. Change --out.") from None

    rows = []
    cores = joblib.cpu_count()
    _allow_open_files(100 + 50 * cores)
    quiet = warnings.catch_warnings(action="ignore")  # about cell ids, which do not matter here
    with quiet, side_by_side(partial(_grade, solution, options.seconds), files, cores) as jobs:
        for job, file in jobs.items():
            name = os.fsencode(file.relative_to(options.folder)).decode(errors="replace")
            row = {"file": name} | job.result()
            result = f"{row['total']} of {sum(most.values())}" if "total" in row else row["remarks"]
            print(f"{name}: {result}", flush=True)
            rows.append(row)
    grades = pd.DataFrame(rows, columns=["file", "total", *most, "remarks"]).convert_dtypes()
    write_whole({options.out: grades})
    print(f"Grades: {options.out}")


def _gets_a_row(path: Path, folder: Path) -> bool:
    """Every file does, so that a student who sent a PDF or a zip is not overlooked."""
    parts = path.relative_to(folder).parts
    if _MADE_BY_PROGRAMS.intersection(parts) or path.name.startswith("._"):
        return False
    if any(part.startswith(".") for part in parts):
        return path.suffix.lower() == ".ipynb"
    # The search does not enter a link or a locked folder, so these get a row too.
    return not path.is_dir() or path.is_symlink() or not os.access(path, os.R_OK)


def _allow_open_files(number: int) -> None:
    """Each kernel needs about 30, and macOS allows only 256 unless we ask."""
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < allowed < number:  # no limit is written as -1
            wanted = min(number, most) if most > 0 else number
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _grade(solution: Cells, seconds: int, file: Path) -> dict[str, Any]:
    """The points for each check, their total, and remarks. `seconds` is the limit for one cell."""
    if file.suffix.lower() != ".ipynb" or not file.is_file():
        return {"remarks": "Not graded: it is not an .ipynb file."}
    try:
        cells = code_of(nbformat.reads(file.read_text("utf-8-sig"), 4))
        steps = list(steps_for(cells, solution))
    except Exception as error:  # whatever is wrong with one file, the others must get their grades
        return {"remarks": f"Not graded: it cannot be read. {error}"[:200]}
    try:
        _run(steps, seconds)
    except Exception as error:
        return {"remarks": f"Not graded: it could not be run. {error}"[:200]}

    points, remarks = {}, []
    if any(_USES_A_LIBRARY.search(cell.source) for cell in cells):
        remarks.append("Read this one: it imports POT or the package's own method")
    failed = [f"{step.remark}: {step.failure}" for step in steps if step.remark and step.failure]
    remarks += failed[:1]  # the later ones often fail because of the first
    for check in checks_of(solution):
        name = check.metadata.check
        failures = [step.failure for step in steps if step.check == name]
        points[name] = 0 if all(failures) else check.metadata.points
        if all(failures):
            remarks.append(f"{name}: {failures[-1]}")
    return {"total": sum(points.values()), **points, "remarks": " | ".join(remarks)}


def _run(steps: list[Step], seconds: int) -> None:
    """Note each step's failure. One that fails, hangs or kills its kernel stops no other."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        variables = _new_environment(Path(folder, "venv"))
        left = steps
        while any(step.check for step in left):
            client = _client(seconds, variables["PIP_PYTHON"])
            empty = mkdtemp(dir=folder)
            with client.setup_kernel(cwd=empty, env=variables, stdout=DEVNULL, stderr=DEVNULL):
                left = _until_it_dies(client, steps)


def _until_it_dies(client: NotebookClient, steps: list[Step]) -> list[Step]:
    """Return the steps that the kernel did not reach. The fatal one is cut, for the next kernel."""
    for number, step in enumerate(steps):
        try:
            if step.source.strip():
                failure = _failure(client, step)
                step.failure = failure if step.check else step.failure or failure
        except (DeadKernelError, CellTimeoutError) as error:
            has_died = isinstance(error, DeadKernelError)
            step.failure = "the kernel died" if has_died else _IN_WORDS["KeyboardInterrupt"]
            step.source = "" if step.check else shortened(step.source)
            return steps[number + 1 :]
    return []


def _failure(client: NotebookClient, step: Step) -> str:
    # A check passes only if it runs to its last line, and so prints this word.
    word = secrets.token_hex()
    source = f"{step.source}\nprint('{word}')" if step.check else step.source
    outputs = client.execute_cell(new_code_cell(source), 0).outputs
    # After exit(), the kernel lives a moment longer. Ask it, or a later cell would get the blame.
    question = new_code_cell("assert not get_ipython().exit_now")
    if _error(client.execute_cell(question, 0, store_history=False).outputs):
        raise DeadKernelError
    if not step.check:
        return _error(outputs)
    passed = any(word in output.get("text", "") for output in outputs)
    return "" if passed else _error(outputs) or "it did not reach its end"


def _error(outputs: list[nbformat.NotebookNode]) -> str:
    for output in outputs:
        if output.output_type == "error":
            return _IN_WORDS.get(output.ename, f"{output.ename}: {output.evalue}"[:300])
    return ""


def _client(seconds: int, python: str) -> NotebookClient:
    client = NotebookClient(
        new_notebook(cells=[new_code_cell()]),
        kernel_name="python3",
        allow_errors=True,
        timeout=seconds,
        interrupt_on_timeout=True,
        error_on_timeout={"ename": "KeyboardInterrupt", "evalue": "", "traceback": []},
        iopub_timeout=seconds,
        raise_on_iopub_timeout=True,  # for a cell that goes on after the interrupt
        shutdown_kernel="immediate",
        log=logging.Logger("grading", logging.CRITICAL),  # the remarks say what went wrong
    )
    manager = client.create_kernel_manager()
    manager.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])  # not the teacher's kernels
    assert manager.kernel_spec
    manager.kernel_spec.argv = make_ipkernel_cmd(executable=python)
    return client


def _new_environment(folder: Path) -> dict[str, str]:
    """It sees the teacher's packages, but pip changes only its own. Return its variables."""
    # Without system_site_packages, pip would refuse --user.
    venv.create(folder, system_site_packages=True, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
    shared = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    shared += site.getsitepackages()
    lines = [f"import site; site.addsitedir({path!a})\n" for path in shared]
    Path(paths["purelib"], "teacher.pth").write_text("".join(lines), "ascii")
    programs = [paths["scripts"], str(Path(sys.executable).parent), *os.get_exec_path()]
    return os.environ | {
        "PATH": os.pathsep.join(programs),
        "PIP_PYTHON": str(Path(paths["scripts"], "python")),  # for `!pip`, whichever pip that is
        "PYTHONUSERBASE": str(folder),  # for --user
        "VIRTUAL_ENV": str(folder),  # for uv
        "CONDA_PREFIX": str(folder),
        "IPYTHONDIR": str(folder),
        "OMP_NUM_THREADS": "1",  # each core has a kernel, and their threads would fight
        "OPENBLAS_NUM_THREADS": "1",
    }
