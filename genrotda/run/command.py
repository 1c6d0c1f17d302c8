"""Run the notebooks in order, then publish their outputs together."""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from genrotda.run.batch import run_in_order
from genrotda.run.notebooks import PATHS, defaults
from genrotda.run.publish import publish
from genrotda.run.report import write_report
from genrotda.study import cache
from genrotda.study.context import Study
from genrotda.study.parameters import from_command_line

QUICK = {
    "seeds": 2, "stress_seeds": 2, "variant_seeds": 1, "n_source": 600, "n_labelled": 300,
    "n_unlabelled": 300, "abnormal_shares": [0.2], "n_jobs": 1,
}  # fmt: skip


def parse(arguments: list[str] | None, sources: Path) -> tuple[list[Path], dict[str, Any]]:
    """The notebooks to run and the parameters given, checked."""
    parser = argparse.ArgumentParser(
        "./run_all.sh", description=__doc__, epilog="./run_all.sh test runs the tests.",
        allow_abbrev=False,
    )  # fmt: skip
    parser.add_argument("--data", metavar="DIR", help="read trips here instead of downloading")
    parser.add_argument("--out", metavar="DIR", help="write here instead of into the checkout")
    parser.add_argument("--quick", action="store_true", help="few seeds and small samples")
    parser.add_argument("--simulated", action="store_true", help="run on a simulated city")
    parser.add_argument("--only", metavar="05,07", help="run these notebooks only")
    parser.add_argument(
        "-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"),
        help="set a notebook parameter; see docs/running.md",
    )  # fmt: skip
    options = parser.parse_args(arguments)
    given = {name: from_command_line(name, text) for name, text in options.p}
    for flag in "data", "out", "quick", "simulated":
        if getattr(options, flag) == "":
            raise ValueError(f"--{flag} is empty.")
        given |= {flag: value} if (value := getattr(options, flag)) else {}
    for name in PATHS:
        if given.get(name):
            given[name] = str(Path(given[name]).expanduser().resolve())
            if name != "out" and not Path(given[name]).exists():
                raise ValueError(f"{name}: {given[name]} does not exist.")
    if bool(given.get("before")) != bool(given.get("after")):
        raise ValueError("Give both before and after, or neither.")
    known = {path.name[:2]: path for path in sorted(sources.glob("[0-9][0-9]_*.py"))}
    wanted = (
        [n.strip().zfill(2)[:2] for n in options.only.split(",")] if options.only else list(known)
    )
    if unknown := [number for number in wanted if number not in known]:
        raise ValueError(f"No notebook {', '.join(unknown)}; there are {', '.join(known)}.")
    return [known[number] for number in sorted(set(wanted))], given


def prepare(notebooks: list[Path], given: dict[str, Any]) -> Study | None:
    """Get and read the study's months once, unless none of these notebooks needs them."""
    if {path.name[:2] for path in notebooks} <= {"00", "11" if given.get("before") else ""}:
        return None
    study = Study.of(defaults(next(notebooks[0].parent.glob("01_*.py"))) | given)
    for month, reason in study.missing.items():
        print(f"Missing {month}: {reason}.")
    print(f"Main task: {study.label}. Tasks in all: {len(study.pairs)}.", flush=True)
    return study


def choose_out(root: Path, given: dict[str, Any], simulated: bool) -> Path:
    """The checkout for a full run on the study's real data; a folder that git ignores otherwise."""
    marks = {"simulated": simulated, "own": given.get("before"), "quick": given.get("quick")}
    kind = "-".join(mark for mark, applies in marks.items() if applies)
    out = Path(given["out"]) if given.get("out") else root / "runs" / kind if kind else root
    if kind and out == root:
        raise ValueError(f"A {kind} run never overwrites the committed results; change --out.")
    return out


def run(arguments: list[str] | None) -> None:
    root = Path(os.environ.get("GENROTDA_ROOT") or cache.project_root()).resolve()
    notebooks, given = parse(arguments, root / "notebooks")
    os.chdir(root)
    if given.get("quick"):  # two kernels run at once, and their threads would fight
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    given = (QUICK if given.get("quick") else {}) | given
    files, simulated = [], bool(given.get("simulated"))
    if study := prepare(notebooks, given):
        origin, simulated = study.origin, study.origin.simulated
        files = sorted({f for month in study.demand for f in origin.files(study.system, month)})
        if not given.get("data"):  # so that no notebook asks the bucket again
            given |= {"simulated": True} if simulated else {"data": str(origin.path)}
    del study  # its tables would hold a large city's worth of memory all through the run
    out = choose_out(root, given, simulated)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=out) as staging:
        records = run_in_order(notebooks, Path(staging), given, files, simulated)
        for stop in signal.SIGINT, signal.SIGTERM:  # half of a new run must not meet half an old
            signal.signal(stop, signal.SIG_IGN)
        publish(Path(staging), out, root / "notebooks", records)
    report = write_report(out)
    for name, table in ("05_main_results", "main_results"), ("11_your_own_data", "own_backtest"):
        if name in records:
            results = pd.read_csv(out / "figures" / "tables" / f"{table}.csv")
            print(f"\n{results[['method', 'mae', 'rmse', 'r2']].round(4).to_string(index=False)}")
            break
    print(
        f"\nFigures and tables: {out / 'figures'}\nNotebooks: {out / 'notebooks'}\nReport: {report}"
    )
    if simulated:
        print("These results are simulated: no real trip went into them.")


def main(arguments: list[str] | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(arguments)
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Earlier outputs are untouched.")


if __name__ == "__main__":
    main()
