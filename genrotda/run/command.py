"""`genrotda run`: run the notebooks in order, then publish their outputs together."""

import os
import signal
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from genrotda.project import is_checkout, notebook_sources, project_root
from genrotda.run.batch import reads_months, run_in_order
from genrotda.run.options import parse
from genrotda.run.publish import publish
from genrotda.run.report import write_report
from genrotda.show.labels import label
from genrotda.study.months import Months
from genrotda.study.periods import Origin
from genrotda.study.settings import Settings


def run(arguments: list[str]) -> None:
    root, sources = project_root(), notebook_sources()
    notebooks, given = parse(arguments, sources)
    os.chdir(root)
    settings = Settings.checked(**given)
    files: list[Path] = []
    simulated = settings.simulated
    if any(reads_months(source, settings) for source in notebooks):
        origin, files = _prepare_months(settings)
        simulated = origin.simulated
        if not settings.data:  # so that no notebook asks the bucket again
            given |= {"simulated": True} if simulated else {"data": str(origin.path)}

    out = choose_out(root, given, simulated)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=out) as staging:
        records = run_in_order(notebooks, Path(staging), given, files, simulated)
        for stop in signal.SIGINT, signal.SIGTERM:  # half of a new run must not meet half an old
            signal.signal(stop, signal.SIG_IGN)
        publish(Path(staging), out, sources, records)
    report = write_report(out)

    _print_results(out, list(records))
    print(f"\nFigures and tables: {out / 'figures'}\nNotebooks: {out / 'notebooks'}")
    print(f"Report: {report}")
    if simulated:
        print("These results are simulated: no real trip went into them.")


def _prepare_months(settings: Settings) -> tuple[Origin, list[Path]]:
    """Get and read the months once, for all notebooks. Return where they are, and their files."""
    months = Months(settings)
    for month, reason in months.missing.items():
        print(f"Missing {month}: {reason}.")
    print(f"Main task: {label(months)}. Tasks in all: {len(months.pairs)}.", flush=True)
    files = {f for month in months.demand for f in months.origin.files(settings.system, month)}
    return months.origin, sorted(files)


def choose_out(root: Path, given: dict[str, Any], simulated: bool) -> Path:
    """The checkout for a full run on the study's real data; a folder in runs/ otherwise."""
    marks = {"simulated": simulated, "own": given.get("before"), "quick": given.get("quick")}
    kind = "-".join(mark for mark, applies in marks.items() if applies)
    if given.get("out"):
        if kind and is_checkout(Path(given["out"])):
            raise ValueError(f"A {kind} run never overwrites the committed results; change --out.")
        return Path(given["out"])
    if is_checkout(root) and not kind:
        return root
    return root / "runs" / (kind or "full")  # any other folder may have its own figures/


def _print_results(out: Path, notebooks: list[str]) -> None:
    tables = {"05_main_results": "main_results", "11_your_own_data": "own_backtest"}
    for notebook, table in tables.items():
        if notebook in notebooks:
            results = pd.read_csv(out / "figures" / "tables" / f"{table}.csv")
            print(f"\n{results[['method', 'mae', 'rmse', 'r2']].round(4).to_string(index=False)}")
            return
