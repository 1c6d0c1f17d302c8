"""`run --sweep`: one run for each value of a parameter, and then one table and one figure."""

import os
import signal
from argparse import Namespace
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from genrotda import show
from genrotda.commands import folder
from genrotda.commands.run import Plan, is_finished, make_plan, run_into, usual_out
from genrotda.project import project_root, tag

# For each notebook, the table of its errors.
_TABLES = {
    "02_anchor_fit": "lesson_baseline",
    "03_generator": "lesson_generator",
    "04_robust_ot": "lesson_method",
    "05_main_results": "main_results",
    "06_multi_year": "all_pairs",
    "07_robustness": "robustness",
    "08_ablation": "ablation",
    "12_a_better_method": "few_labels",
}
_OUTPUTS = ["sweep.png", "sweep.pdf", "phone/sweep.png", "tables/sweep.csv", "tables/sweep.tex"]


def sweep(options: Namespace) -> None:
    os.chdir(project_root())
    notebooks, (name, _) = options.notebooks, options.sweep
    scored = [source.stem for source in notebooks if source.stem in _TABLES]
    if not scored:
        raise ValueError(f"A sweep needs a notebook that compares methods: {', '.join(_TABLES)}.")
    plans = {value: make_plan(notebooks, given) for value, given in options.runs.items()}
    first = next(iter(plans.values()))
    out = _folder_for(name, first)
    if not any(out.glob(f"*=*/{folder.MANIFEST}")):  # then no sweep made what is there
        folder.check_replaceable([f"figures/{output}" for output in _OUTPUTS], out)

    errors = {}
    handlers = {stop: signal.getsignal(stop) for stop in signal.Signals}
    for value, plan in plans.items():
        its_out = out / f"{name}={quote(value, safe='[],')}"
        if is_finished(its_out, plan):
            print(f"{its_out} is finished already.")
        else:
            run_into(its_out, plan, site=False)  # a site can take as long as the notebook
        for stop, handler in handlers.items():  # a run's last moments cannot be interrupted
            if handler is signal.default_int_handler:
                signal.signal(stop, handler)
        errors[value] = pd.concat([_errors(its_out, notebook) for notebook in scored])

    places = dict.fromkeys(plan.place for plan in plans.values())
    page = show.Page(str(out), "; ".join(places), first.simulated, first.digits)
    _show(page, name, pd.concat(errors, names=[name]))
    print(f"\nThe table: {out / 'figures/tables/sweep.csv'}\nEach run: {out / name}=VALUE")


def _folder_for(name: str, plan: Plan) -> Path:
    if plan.given.get("out"):
        return usual_out(plan.given, plan.simulated)
    others = {other: value for other, value in plan.given.items() if other != name}
    return project_root() / "runs" / f"sweep-{name}-{tag(others)}"


def _errors(out: Path, notebook: str) -> pd.DataFrame:
    """A row for each method, with the `experiment` that scored it."""
    file = out / "figures" / "tables" / f"{_TABLES[notebook]}.csv"
    table = pd.read_csv(file, keep_default_na=False, na_values=[""])
    table = table.rename(columns={"variant": "method", "20%": "mae"})
    table["experiment"] = _TABLES[notebook]
    if "kind" in table:
        table["experiment"] += ", 20% " + table.kind
    return table.set_index("method").filter(["mae", "rmse", "r2", "bias", "experiment"])


def _show(page: show.Page, name: str, table: pd.DataFrame) -> None:
    page.table(table, "sweep", f"Each method's errors, in trips, for each value of {name}.")
    close = table.drop(["Anchor-only", "Target-only"], level="method", errors="ignore")
    by_experiment = close.groupby("experiment", sort=False).mae
    figure, axes = show.panels(1, 4 * len(by_experiment), len(by_experiment), squeeze=False)
    for ax, (experiment, mae) in zip(axes.flat, by_experiment, strict=True):
        show.lines(ax, mae.unstack(sort=False), name, "MAE (trips)")
        ax.set_title(experiment.replace("_", " ").capitalize())
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    alt = f"sweep.png shows the MAE against {name}, for all but Anchor-only and Target-only."
    page.figure(figure, "sweep", f"The MAE for each value of {name}", alt, wide=True)
