"""`genrotda run` runs the notebooks and publishes their outputs; `report` builds the site alone."""

import os
import signal
from pathlib import Path

import pandas as pd

from genrotda.project import notebook_sources, project_root
from genrotda.run.batch import run_in_order
from genrotda.run.destination import choose_out, usual_out
from genrotda.run.manifest import MANIFEST, read_manifest
from genrotda.run.options import parse, parse_report
from genrotda.run.plan import Plan, make_plan
from genrotda.run.publish import check_publishable, publish, publish_report
from genrotda.run.report import REPORT
from genrotda.run.staging import clear_abandoned, staging_in
from genrotda.study.scores import SCORES


def run(arguments: list[str]) -> None:
    root, sources = project_root(), notebook_sources()
    notebooks, given = parse(arguments, sources)
    os.chdir(root)
    plan = make_plan(notebooks, given)
    out = choose_out(root, sources, plan)
    run_into(out, plan)

    _print_results(out, [source.stem for source in notebooks])
    print(f"\nFigures and tables: {out / 'figures'}\nNotebooks: {out / 'notebooks'}")
    print(f"Report: {out / REPORT}")
    if plan.simulated:
        print("These results are simulated: no real trip went into them.")


def report(arguments: list[str]) -> None:
    options = parse_report(arguments)
    out = (options.out or usual_out(project_root(), {}, simulated=False)).expanduser().resolve()
    clear_abandoned(out)
    if not read_manifest(out):
        raise ValueError(f"{out} has no {MANIFEST}. Name the folder of a run with --out.")
    with staging_in(out) as staging:
        publish_report(staging, notebook_sources(), options.binder)
    print(f"Report: {out / REPORT}")


def run_into(out: Path, plan: Plan, from_scratch: bool = False) -> None:
    """Run the plan and publish it. `from_scratch` takes nothing from the cache."""
    sources = notebook_sources()
    check_publishable(plan.notebooks, out, sources)
    print(f"Output folder: {out}", flush=True)

    with staging_in(out) as staging:
        if from_scratch:
            os.environ["GENROTDA_CACHE"] = str(staging / "cache")
        records = run_in_order(plan, staging)
        for stop in signal.Signals:  # the work is done, and publishing takes seconds
            if signal.getsignal(stop) is signal.default_int_handler:
                signal.signal(stop, signal.SIG_IGN)
        try:
            publish(staging, sources, records)
        except (OSError, ValueError) as error:
            raise ValueError(f"Nothing was published, and {out} is as it was. {error}") from error


def _print_results(out: Path, notebooks: list[str]) -> None:
    """The main table if notebook 05 ran; else those of notebook 11."""
    tables = []
    if "05_main_results" in notebooks:
        tables = ["main_results"]
    elif "11_your_own_data" in notebooks:
        tables = ["own_forecast_scores", "own_backtest"]
    for name in tables:
        if (file := out / "figures" / "tables" / f"{name}.csv").exists():
            results = pd.read_csv(file).filter(["method", *SCORES, "daily_error"])
            print(f"\n{name}\n{results.round(4).to_string(index=False)}")
