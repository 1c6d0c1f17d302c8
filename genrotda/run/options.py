"""The command lines of `genrotda run`, `check` and `report`."""

import argparse
import json
import textwrap
from pathlib import Path
from typing import Any

from genrotda.study.settings import PATHS, QUICK, Settings


def parse(
    arguments: list[str], sources: Path, command: str = "run"
) -> tuple[list[Path], dict[str, Any]]:
    """The notebooks to run and the parameters given, checked."""
    parser = _run_parser() if command == "run" else _check_parser()
    options = parser.parse_args(arguments)
    given = dict(options.p)
    for flag in "data", "out", "quick", "simulated":
        value = getattr(options, flag, None)
        if value == "":
            raise ValueError(f"--{flag} is empty.")
        if value:
            given[flag] = value
    given = Settings.checked(**given).model_dump(exclude_unset=True)

    for name in PATHS:
        if given.get(name):
            given[name] = str(Path(given[name]).expanduser().resolve())
            if name != "out" and not Path(given[name]).exists():
                raise ValueError(f"{name}: {given[name]} does not exist.")
    if Path(given.get("out", "")).is_file():
        raise ValueError(f"out: {given['out']} is a file. Name a folder.")
    Settings.checked(**given).check_own_data()
    if given.get("quick"):
        given = QUICK | given
    return _notebooks(sources, options.only), given


def parse_report(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "genrotda report",
        description="Build the site in report/ from the notebooks as they were last run. "
        "It runs none of them, and needs neither data nor a network.",
        allow_abbrev=False,
    )
    parser.add_argument("--out", metavar="DIR", type=Path, help="the output folder of another run")
    parser.add_argument(
        "--binder",
        metavar="OWNER/NAME",
        default="",
        help="link to this GitHub repository on Binder",
    )
    return parser.parse_args(arguments)


def _notebooks(sources: Path, only: str | None) -> list[Path]:
    known = sorted(sources.glob("[0-9][0-9]_*.py"))
    if only is None:
        return known
    return sorted({_notebook(word.strip(), known) for word in only.split(",")})


def _notebook(word: str, known: list[Path]) -> Path:
    """The notebook called 5, 05 or 05_main_results."""
    name = Path(word).stem if word.endswith((".py", ".ipynb")) else word.zfill(2)
    found = [path for path in known if name in (path.stem, path.name[:2])]
    if not found:
        raise ValueError(f"No notebook {word}; there are {', '.join(path.stem for path in known)}.")
    if len(found) > 1:
        raise ValueError(
            f"{word} may be {' or '.join(p.stem for p in found)}. Give its whole name."
        )
    return found[0]


def _run_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "genrotda run",
        description="Run the notebooks in order, then publish their outputs together.\n"
        "./run_all.sh takes the same options, and has more commands:\n"
        "  report    build the site from the committed notebooks, with no data\n"
        "  grade     grade a folder of homework; see grade --help\n"
        "  homework  make the students' notebook; see homework --help\n"
        "  check     run the committed study again, and compare its tables; see check --help\n"
        "  forecast  forecast the next hours from your counts; see forecast --help\n"
        "  backtest  score that forecast on past days; see backtest --help\n"
        "  docs      copy the tables' figures into the README and the docs\n"
        "  test      run the tests",
        epilog=_parameter_list(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--quick", action="store_true", help="few seeds and small samples")
    parser.add_argument("--simulated", action="store_true", help="run on a simulated city")
    return _with_shared_options(parser, "set one of the parameters below")


def _check_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "genrotda check",
        description="Run the committed study again, into runs/check, and compare every table. "
        "The exit status is 0 if all are identical.",
        allow_abbrev=False,
    )
    return _with_shared_options(parser, "set n_jobs or scheduler")


def _with_shared_options(parser: argparse.ArgumentParser, p_help: str) -> argparse.ArgumentParser:
    parser.add_argument("--data", metavar="DIR", help="read trips here instead of downloading")
    parser.add_argument("--out", metavar="DIR", help="write the outputs here")
    parser.add_argument("--only", metavar="05,07", help="run these notebooks only")
    parser.add_argument(
        "-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help=p_help
    )
    return parser


def _parameter_list() -> str:
    lines = ["parameters, with their defaults:"]
    for name, field in Settings.model_fields.items():
        lines.append(f"  {name} {json.dumps(field.default, separators=(',', ':'))}")
        lines.append(textwrap.indent(textwrap.fill(str(field.description), 72), " " * 6))
    return "\n".join(lines)
