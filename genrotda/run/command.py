"""`genrotda run`: run the notebooks in order, then publish their outputs together."""

import os
import signal
from pathlib import Path

import pandas as pd

from genrotda.project import notebook_sources, project_root
from genrotda.run.batch import run_in_order
from genrotda.run.destination import choose_out
from genrotda.run.options import parse
from genrotda.run.plan import make_plan
from genrotda.run.publish import check_publishable, publish
from genrotda.run.report import REPORT
from genrotda.run.staging import staging_in


def run(arguments: list[str]) -> None:
    root, sources = project_root(), notebook_sources()
    notebooks, given = parse(arguments, sources)
    os.chdir(root)
    plan = make_plan(notebooks, given)
    out = choose_out(root, sources, plan)
    check_publishable(notebooks, out, sources)
    print(f"Output folder: {out}", flush=True)

    with staging_in(out) as staging:
        records = run_in_order(plan, staging)
        for stop in signal.Signals:  # the work is done, and publishing takes seconds
            if signal.getsignal(stop) is signal.default_int_handler:
                signal.signal(stop, signal.SIG_IGN)
        try:
            publish(staging, sources, records)
        except (OSError, ValueError) as error:
            raise ValueError(f"Nothing was published, and {out} is as it was. {error}") from error

    _print_results(out, list(records))
    print(f"\nFigures and tables: {out / 'figures'}\nNotebooks: {out / 'notebooks'}")
    print(f"Report: {out / REPORT}")
    if plan.simulated:
        print("These results are simulated: no real trip went into them.")


def _print_results(out: Path, notebooks: list[str]) -> None:
    tables = {"05_main_results": "main_results", "11_your_own_data": "own_backtest"}
    for notebook, table in tables.items():
        if notebook in notebooks:
            results = pd.read_csv(out / "figures" / "tables" / f"{table}.csv")
            print(f"\n{results[['method', 'mae', 'rmse', 'r2']].round(4).to_string(index=False)}")
            return
