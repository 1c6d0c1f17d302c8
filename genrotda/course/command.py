"""`genrotda homework` and `genrotda grade`."""

import argparse
import os
from pathlib import Path

import jupytext
import nbformat
import pandas as pd

from genrotda.course.grading import checks_of, grade_one
from genrotda.course.handout import without_solutions
from genrotda.output import write_whole
from genrotda.project import material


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

    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # so that the kernels run on this Python
    rows = []
    for file in _submissions(options.folder):
        name = file.relative_to(options.folder).as_posix()
        row = {"file": name} | grade_one(file, solution, options.seconds)
        rows.append(row)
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


def _submissions(folder: Path) -> list[Path]:
    """Every file gets a row, so that a student who sent a PDF or a zip is not overlooked."""

    def is_hidden(file: Path) -> bool:
        return any(part.startswith((".", "__")) for part in file.relative_to(folder).parts)

    files = sorted(file for file in folder.rglob("*") if file.is_file() and not is_hidden(file))
    if not files:
        raise ValueError(f"{folder} is not a folder with submissions in it.")
    return files
