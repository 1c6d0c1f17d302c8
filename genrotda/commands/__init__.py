"""The commands and their options. A command is imported only after its options are read.

run.py, check.py        run the notebooks; and compare their tables with the committed ones
notebooks.py            executes one
staging.py, folder.py   put a run's outputs into place, all or none, and replace no user's file
site.py                 builds the site, for `run` and `report`
grade.py                makes the students' notebook, and grades it
"""

import json
import textwrap
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from genrotda import forecast
from genrotda.project import material, notebook_sources
from genrotda.study.settings import PATHS, QUICK, Settings

COMMANDS = {
    "run": "Run the notebooks in order, then publish their outputs together.",
    "check": "Run the committed study again. Exit with 0 if every table is identical.",
    "report": "Build the site from the notebooks as they were last run, with no data.",
    "homework": "Make the students' notebook from the solution.",
    "grade": "Grade each notebook in a folder. This runs its code.",
    "forecast": "Forecast the next hours from your counts.",
    "backtest": "Score that forecast on past days.",
}
_ONLY_IN_RUN_ALL = {"docs": "Copy the tables' figures into the docs.", "test": "Run the tests."}


def load(arguments: list[str]) -> Callable[[], None]:
    """The command that these words ask for, ready to be called."""
    if arguments and arguments[0] in ("forecast", "backtest"):  # they read their own options
        from genrotda.forecast.command import backtest_command, forecast_command

        command = forecast_command if arguments[0] == "forecast" else backtest_command
        return partial(command, arguments[1:])
    options = parse(arguments)
    module = {"report": "run", "homework": "grade"}.get(options.command, options.command)
    try:
        return partial(resolve_name(f"genrotda.commands.{module}:{options.command}"), options)
    except ModuleNotFoundError as error:
        raise ValueError(
            f"Running the notebooks needs {error.name}. Install genrotda again as you "
            'did before, but with its extra: pip install ".[notebooks]" in a clone, or '
            'pip install "genrotda[notebooks] @ git+<the clone URL>".'
        ) from None


def parse(arguments: list[str]) -> Namespace:
    """Those of `run` and `check` also get `notebooks`, and the checked parameters as `given`."""
    options = _parser().parse_args(arguments)
    if options.command in ("run", "check"):
        options.given = _given(options)
        options.notebooks = sorted(notebook_sources().glob("[0-9][0-9]_*.py"))
        if options.only is not None:
            words = options.only.split(",")
            options.notebooks = sorted({_named(word.strip(), options.notebooks) for word in words})
    return options


def _parser() -> ArgumentParser:
    parser = ArgumentParser("genrotda", description="The companion to the Gen-ROTDA paper.")
    commands = parser.add_subparsers(dest="command", required=True)
    run, check, report, homework, grade, *_ = [
        commands.add_parser(name, help=job, description=job, allow_abbrev=False)
        for name, job in COMMANDS.items()
    ]
    run.formatter_class = RawDescriptionHelpFormatter
    run.epilog = _commands_and_parameters()
    run.add_argument("--quick", action="store_true", help="few seeds and small samples")
    run.add_argument("--simulated", action="store_true", help="run on a simulated city")
    for command, what in (run, "set a parameter"), (check, "set n_jobs or scheduler"):
        command.add_argument("--data", metavar="DIR", help="read trips here instead of downloading")
        command.add_argument("--out", metavar="DIR", help="write the outputs here")
        command.add_argument("--only", metavar="05,07", help="run these notebooks only")
        command.add_argument("-p", nargs=2, action="append", metavar=("NAME", "VALUE"), help=what)

    report.add_argument("--out", metavar="DIR", type=Path, help="the output folder of another run")
    report.add_argument("--binder", metavar="OWNER/NAME", help="link to this repository on Binder")

    homework.add_argument("out", type=Path, metavar="FILE", help="such as homework.ipynb")
    grade.add_argument("folder", type=Path, metavar="FOLDER", help="subfolders are read too")
    grade.add_argument("--out", type=Path, default="grades.csv", help="default: grades.csv")
    grade.add_argument("--seconds", type=int, default=60, help="limit for one cell; default: 60")
    for command in homework, grade:
        usual = material() / "homework" / "solution.py"
        command.add_argument("--solution", type=Path, default=usual, help="your own version of it")
    return parser


def _commands_and_parameters() -> str:
    lines = ["./run_all.sh takes the same options, or one of these commands with its own:"]
    lines += [f"  {name:10}{job}" for name, job in (COMMANDS | _ONLY_IN_RUN_ALL).items()]
    lines.append("\nparameters, with their defaults:")
    for name, field in Settings.model_fields.items():
        lines.append(f"  {name} {json.dumps(field.default, separators=(',', ':'))}")
        lines.append(textwrap.indent(textwrap.fill(str(field.description), 72), " " * 6))
    return "\n".join(lines)


def _given(options: Namespace) -> dict[str, Any]:
    given = dict(options.p or [])
    for flag in "data", "out", "quick", "simulated":
        value = getattr(options, flag, None)
        if value == "":
            raise ValueError(f"--{flag} is empty.")
        if value:
            given[flag] = value
    settings = Settings.checked(**given)
    settings.check_own_data()
    if settings.holidays:
        forecast.check_holidays(settings.holidays)

    given = settings.model_dump(exclude_unset=True)
    for name in filter(given.get, PATHS):
        path = Path(given[name]).expanduser().resolve()
        if name != "out" and not path.exists():
            raise ValueError(f"{name}: {path} does not exist.")
        if name == "out" and path.is_file():
            raise ValueError(f"out: {path} is a file. Name a folder.")
        given[name] = str(path)
    return QUICK | given if settings.quick else given


def _named(word: str, known: list[Path]) -> Path:
    """The notebook called 5, 05 or 05_main_results."""
    name = Path(word).stem if word.endswith((".py", ".ipynb")) else word.zfill(2)
    found = [path for path in known if name in (path.stem, path.name[:2])]
    if not found:
        raise ValueError(f"No notebook {word}; there are {', '.join(path.stem for path in known)}.")
    if len(found) > 1:
        names = " or ".join(path.stem for path in found)
        raise ValueError(f"{word} may be {names}. Give its whole name.")
    return found[0]
