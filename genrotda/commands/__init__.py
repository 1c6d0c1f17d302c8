"""The commands and their options. A command is imported only after its options are read.

run.py, check.py        run the notebooks; and compare their tables with the committed ones
sweep.py                runs them for each value of a parameter
notebooks.py            executes one
staging.py, folder.py   put a run's outputs into place, all or none, and replace no user's file
site.py, front.py       build the site, and its first page
letter.py               builds one HTML file to send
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
    try:
        options = parse(arguments)
        if getattr(options, "sweep", None):
            options.command = "sweep"
        module = {"report": "run", "homework": "grade"}.get(options.command, options.command)
        return partial(resolve_name(f"genrotda.commands.{module}:{options.command}"), options)
    except ModuleNotFoundError as error:
        raise ValueError(
            f"Running the notebooks needs {error.name}. Install genrotda again as you "
            'did before, but with its extra: pip install ".[notebooks]" in a clone, or '
            'pip install "genrotda[notebooks] @ git+<the clone URL>".'
        ) from None


def parse(arguments: list[str]) -> Namespace:
    """Those of `run` and `check` also get `notebooks`, and the checked parameters as `given`.

    A sweep also gets `runs`: for each value, the parameters of its run.
    """
    options = _parser().parse_args(arguments)
    if options.command in ("run", "check"):
        options.given = _given(options, {})
        if getattr(options, "sweep", None):
            options.runs = _runs(options, *options.sweep)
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
    run.add_argument("-f", action="append", metavar="FILE", help="a study: parameters in YAML")
    run.add_argument("--sweep", nargs=2, metavar=("NAME", "VALUES"), help="run once for each value")
    for command, what in (run, "set a parameter"), (check, "set places, n_jobs or scheduler"):
        command.add_argument("--data", metavar="DIR", help="read trips here instead of downloading")
        command.add_argument("--out", metavar="DIR", help="write the outputs here")
        command.add_argument("--only", metavar="05,07", help="run these notebooks only")
        command.add_argument("-p", nargs=2, action="append", metavar=("NAME", "VALUE"), help=what)

    report.add_argument("--out", metavar="DIR", type=Path, help="the output folder of another run")
    report.add_argument("--html", metavar="FILE", type=Path, help="only write one file to send")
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


def _given(options: Namespace, swept: dict[str, Any]) -> dict[str, Any]:
    """A study file's values, then the command line's, and then the one that a sweep sets."""
    given: dict[str, Any] = {}
    for file in getattr(options, "f", None) or []:
        given |= _study_in(Path(file).expanduser().resolve(), options.quick)
    given |= dict(options.p or [])
    for flag in "data", "out", "quick", "simulated":
        value = getattr(options, flag, None)
        if value == "":
            raise ValueError(f"--{flag} is empty.")
        if value:
            given[flag] = value
    settings = Settings.checked(**given | swept)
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


def _study_in(file: Path, quick: bool) -> dict[str, Any]:
    """As papermill reads it, but its paths start at the file, and --quick lowers its numbers."""
    import yaml  # only now: the forecast commands and --help do without these two
    from papermill.iorw import NoDatesSafeLoader

    try:
        values = yaml.load(file.read_bytes(), NoDatesSafeLoader) or {}
        if not isinstance(values, dict):
            raise ValueError("Each line must be a name and its value, such as seeds: 3.")
        study = Settings.checked(**{str(name): values[name] for name in values})
    except FileNotFoundError:
        raise ValueError(f"The study {file} does not exist.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(f"In {file}: {error}") from None
    values = study.model_dump(exclude_unset=True)
    for name in filter(values.get, PATHS):
        values[name] = file.parent / Path(values[name]).expanduser()
    for name in values.keys() & QUICK.keys():
        if quick and isinstance(values[name], int):
            values[name] = min(values[name], QUICK[name])
    return values


def _runs(options: Namespace, name: str, text: str) -> dict[str, dict[str, Any]]:
    import yaml

    try:
        values = yaml.safe_load(text)
    except yaml.YAMLError:
        values = None
    if not isinstance(values, list) or not values or name == "out":
        raise ValueError("--sweep takes a parameter and a list, as in: keep_mass [0.6,0.8,1].")
    return {str(value).replace(", ", ","): _given(options, {name: value}) for value in values}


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
