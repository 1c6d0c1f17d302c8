"""`genrotda homework` and `genrotda grade`."""

import argparse
import os
import warnings
from pathlib import Path

import jupytext
import nbformat
import pandas as pd

from genrotda.course.cells import checks_of
from genrotda.course.grading import grading
from genrotda.course.handout import without_solutions
from genrotda.output import write_whole
from genrotda.project import material

_MADE_BY_PROGRAMS = {"__MACOSX", "__pycache__", ".ipynb_checkpoints", ".virtual_documents"}


def homework(arguments: list[str]) -> None:
    parser = _parser("homework", "Make the students' notebook from the solution.")
    parser.add_argument("out", type=Path, metavar="FILE", help="such as homework.ipynb")
    options = parser.parse_args(arguments)
    _refuse_to_replace(options.out)
    if options.out.suffix != ".ipynb":
        raise ValueError(f"{options.out} must end in .ipynb.")
    notebook = without_solutions(jupytext.read(options.solution))
    options.out.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, options.out)
    print(f"The students' notebook: {options.out}")


def grade(arguments: list[str]) -> None:
    parser = _parser("grade", "Run each notebook in a folder, and grade it. This runs its code.")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="subfolders are read too")
    parser.add_argument("--out", type=Path, default="grades.csv", help="default: grades.csv")
    parser.add_argument("--seconds", type=int, default=60, help="limit for one cell; default: 60")
    options = parser.parse_args(arguments)
    _refuse_to_replace(options.out)
    if options.seconds < 1:
        raise ValueError("--seconds must be at least 1.")
    solution = jupytext.read(options.solution)
    most = {check.metadata.check: check.metadata.points for check in checks_of(solution)}
    if not most:
        raise ValueError(f'{options.solution} has no cell like # %% check="name" points=1.')

    files = _submissions(options.folder)
    _try_to_write(options.out)

    rows = []
    quiet = warnings.catch_warnings(action="ignore")  # about cell ids, which do not matter here
    with quiet, grading(files, solution, options.seconds) as graded:
        for file, row in zip(files, graded, strict=True):
            name = os.fsencode(file.relative_to(options.folder)).decode(errors="replace")
            rows.append({"file": name} | row)
            result = f"{row['total']} of {sum(most.values())}" if "total" in row else row["remarks"]
            print(f"{name}: {result}", flush=True)
    grades = pd.DataFrame(rows, columns=["file", "total", *most, "remarks"]).convert_dtypes()
    write_whole({options.out: grades})
    print(f"Grades: {options.out}")


def _parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"genrotda {command}", None, description, allow_abbrev=False)
    usual = material() / "homework" / "solution.py"
    parser.add_argument("--solution", type=Path, default=usual, help="your own version of it")
    return parser


def _refuse_to_replace(file: Path) -> None:
    """It may hold a student's answers, or grades that were corrected by hand."""
    if file.exists():
        raise ValueError(f"{file} exists already. Delete it, or name another file.")


def _try_to_write(file: Path) -> None:
    """Now, and not after the whole class has run."""
    try:
        write_whole({file: pd.DataFrame()})
        file.unlink()
    except OSError as error:
        raise ValueError(f"Cannot write {file}: {error.strerror}. Change --out.") from None


def _submissions(folder: Path) -> list[Path]:
    """Every file gets a row, so that a student who sent a PDF or a zip is not overlooked."""

    def gets_a_row(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        if _MADE_BY_PROGRAMS.intersection(parts) or path.name.startswith("._"):
            return False
        if any(part.startswith(".") for part in parts):
            return path.suffix.lower() == ".ipynb"
        # The search does not enter a link or a locked folder, so these get a row too.
        return not path.is_dir() or path.is_symlink() or not os.access(path, os.R_OK)

    files = sorted(filter(gets_a_row, folder.rglob("*")))
    if not files:
        raise ValueError(f"{folder} is not a folder with submissions in it.")
    return files
