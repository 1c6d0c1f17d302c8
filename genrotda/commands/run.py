"""`genrotda run` runs the notebooks and publishes their outputs; `report` builds the site alone."""

import json
import os
import re
import shutil
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterable
from concurrent.futures import as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import jupytext
import pandas as pd
from nbclient.exceptions import DeadKernelError
from papermill.exceptions import PapermillExecutionError

from genrotda.commands import folder
from genrotda.commands.folder import LISTING, MANIFEST, REPORT, Manifest, Record, read_manifest
from genrotda.commands.letter import write_letter
from genrotda.commands.notebooks import (
    execute,
    own_parameters,
    read_executed,
    side_by_side,
    source_hash,
)
from genrotda.commands.site import build_site
from genrotda.commands.staging import clear_abandoned, files_in, staging_in, swap_in
from genrotda.data.files import list_files
from genrotda.project import (
    code_hash,
    file_hash,
    is_checkout,
    material,
    notebook_sources,
    project_root,
    tag,
    versions,
)
from genrotda.study.comparison import SCORES
from genrotda.study.mine import try_own_methods
from genrotda.study.months import Pairs, for_months
from genrotda.study.settings import LOCAL, OWN_DATA, Settings

_CODE = code_hash("data/*.py", "method/**/*.py", "counts/*.py", "forecast/*.py", "study/*.py")
# The tables that a run prints at its end: those of the first of these notebooks that ran.
_PRINTED = {
    "05_main_results": ["main_results"],
    "11_your_own_data": ["own_forecast_scores", "own_backtest"],
}


@dataclass
class Plan:
    """What a run will do: which notebooks, with which parameters, on which files."""

    notebooks: list[Path]
    given: dict[str, Any]
    simulated: bool
    inputs: list[Record] = field(default_factory=list)  # the files of the study's months
    months: list[str] = field(default_factory=list)  # those that were found
    place: str = ""
    digits: int = 4


def run(options: Namespace) -> None:
    os.chdir(project_root())
    plan = make_plan(options.notebooks, options.given)
    out = _choose_out(plan)
    run_into(out, plan)

    ran = [source.stem for source in plan.notebooks]
    tables = next((tables for name, tables in _PRINTED.items() if name in ran), [])
    for name in tables:
        if (file := out / "figures" / "tables" / f"{name}.csv").exists():
            results = pd.read_csv(file).filter(["method", *SCORES, "daily_error"])
            print(f"\n{name}\n{results.round(4).to_string(index=False)}")
    print(f"\nFigures and tables: {out / 'figures'}\nNotebooks: {out / 'notebooks'}")
    print(f"Report: {out / REPORT}")
    if plan.simulated:
        print("These results are simulated: no real trip went into them.")


def report(options: Namespace) -> None:
    out = (options.out or usual_out({}, simulated=False)).expanduser().resolve()
    clear_abandoned(out)
    if not read_manifest(out):
        raise ValueError(
            f"{out} has no {MANIFEST}. Name the folder of one run with --out; a sweep has one "
            "for each value. After papermill itself, use: jupyter nbconvert --to html NOTEBOOK."
        )
    if options.html:
        write_letter(out, read_manifest(out), options.html.expanduser())
        print(f"One file to send: {options.html}")
        return
    with staging_in(out) as staging:
        _publish(staging, {}, options.binder)
    print(f"Report: {out / REPORT}")


def make_plan(notebooks: list[Path], given: dict[str, Any]) -> Plan:
    """Check each notebook's first cell. Then get and read the months once, for all notebooks."""
    for source in notebooks:
        own_parameters(source)
    settings = Settings.checked(**given)
    if not any(_reads_months(source, settings) for source in notebooks):
        return Plan(notebooks, given, settings.simulated)

    months = Pairs(settings)
    for reason in dict.fromkeys(months.missing.values()):
        missing = [month for month, why in months.missing.items() if why == reason]
        print(f"Missing {', '.join(missing)}: {reason}.")
    print(f"Main task: {months.label()}. Pairs in all: {len(months.same_month)}.", flush=True)
    if settings.methods:
        try_own_methods(months)
    origin = months.origin
    files = {file for month in months.demand for file in origin.files(month)}
    if settings.stations and not settings.after:
        files.update(list_files(settings.stations))
    if settings.name == origin.city:  # then it changes nothing
        given = {name: value for name, value in given.items() if name != "name"}
    if not settings.data:  # so that no notebook asks the bucket again
        given = given | ({"simulated": True} if origin.simulated else {"data": str(origin.path)})
    inputs, found = _describe(sorted(files)), sorted(months.demand)
    return Plan(notebooks, given, origin.simulated, inputs, found, months.city, months.digits)


def months_of(source: Path, settings: Settings, months: list[str]) -> list[str]:
    """Those of the study's months that this notebook reads. Only `Pairs` takes further ones."""
    if not _reads_months(source, settings):
        return []
    reads_all = "Pairs" in source.read_text("utf-8")
    main_months = for_months(months, settings).main_months
    return [month for month in months if reads_all or month in main_months]


def _reads_months(source: Path, settings: Settings) -> bool:
    return source.stem != "00_overview" and not _reads_own_data(source, settings)


def _reads_own_data(source: Path, settings: Settings) -> bool:
    return source.stem == "11_your_own_data" and bool(settings.after)


def _describe(files: Iterable[Path]) -> list[Record]:
    return [{"name": f.name, "bytes": f.stat().st_size, "sha256": file_hash(f)} for f in files]


def usual_out(given: dict[str, Any], simulated: bool) -> Path:
    """The checkout for the study on real data, at its defaults; a folder in runs/ otherwise."""
    marks = {"simulated": simulated, "own": given.get("after"), "quick": given.get("quick")}
    kind = "-".join(mark for mark, applies in marks.items() if applies)
    if given.get("out"):
        if kind and is_checkout(Path(given["out"])):
            raise ValueError(f"A {kind} run never overwrites the committed results; change --out.")
        return Path(given["out"])
    root = project_root()
    place = re.sub(r"\W+", "-", given.get("name", "").lower()).strip("-")
    own_files = {name: given[name] for name in ("methods", "stations") if given.get(name)}
    if kind:
        return root / "runs" / f"{kind}-{place}".strip("-")
    if changed := folder.unusual(given) | own_files:
        return root / "runs" / f"{place or 'custom'}-{tag(changed)}"
    return root if is_checkout(root) else root / "runs" / "full"  # which may have its own figures/


def _choose_out(plan: Plan) -> Path:
    """The usual folder for this kind of run or, if another study is there, a folder of its own."""
    out = usual_out(plan.given, plan.simulated)
    if not plan.given.get("out") and (other := _other_study(out, plan)):
        print(f"{other} So this run gets a folder of its own.")
        kind = "custom" if out == project_root() else out.name
        code = tag(folder.unusual(plan.given), folder.data_of(plan.inputs))
        return project_root() / "runs" / f"{kind}-{code}"
    return out


def _other_study(out: Path, plan: Plan) -> str:
    """How a notebook that stays in `out` was run differently; empty if none was."""
    may_differ = {*LOCAL, *OWN_DATA, "simulated", "abnormal_shares"}  # only 07 reads the last
    if plan.given.get("after"):
        may_differ |= {"columns", "dayfirst", "encoding"}
    now = Settings.checked(**plan.given).model_dump(exclude=may_differ)
    for name, record in sorted(read_manifest(out).items()):
        source = notebook_sources() / f"{name}.py"
        if source in plan.notebooks or record.get("own data"):
            continue
        # Before version 0.4, which records the months, two seed counts had another meaning.
        excused = [] if "months" in record else ["stress_seeds", "variant_seeds"]
        excused += folder.unusual(own_parameters(source)) if source.exists() else []
        for parameter, then in record["parameters"].items():
            if then != now.get(parameter, then) and parameter not in excused:
                return f"{out} holds {name} with {parameter} {then}, not {now[parameter]}."
        data = folder.data_of(record["inputs"])
        if data and plan.inputs and data != folder.data_of(plan.inputs):
            return f"{out} holds {name} from other data."
    return ""


def is_finished(out: Path, plan: Plan) -> bool:
    """Whether `out` holds this very run. A user's methods may read anything, so they run again."""
    manifest = read_manifest(out)
    for source in plan.notebooks:
        record = manifest.get(source.stem, {})
        if any(record.get(name) != value for name, value in _going_in(plan, source).items()):
            return False
        if not all((out / name).is_file() for name in record["outputs"]):
            return False
        executed = read_executed(out / "notebooks" / f"{source.stem}.ipynb")
        if source_hash(executed) != source_hash(jupytext.read(source)):
            return False
    return not plan.given.get("methods")


def run_into(out: Path, plan: Plan, is_check: bool = False, site: bool = True) -> None:
    """Run the plan, and publish all of it or nothing.

    A check takes nothing from the cache. It may join another check, which read other months.
    """
    if plan.given.get("data") and out.resolve().is_relative_to(plan.given["data"]):
        raise ValueError(f"The tables in {out} would be read as data next time. Change --out.")
    with staging_in(out) as staging:
        if not is_check and (other := _other_study(out, plan)):
            raise ValueError(f"{other} Run all its notebooks again, or change --out.")
        _check_known_outputs(out, plan.notebooks)
        print(f"Output folder: {out}", flush=True)

        # The kernels inherit these.
        os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # so that they run on this Python
        os.environ["TQDM_DISABLE"] = "1"  # a cell's progress bar is for someone who watches it
        if is_check:
            os.environ["GENROTDA_CACHE"] = str(staging / "cache")
        # While one notebook starts up or draws, it leaves cores idle. So a second one runs beside
        # it, unless n_jobs limits a full run.
        lanes = 1
        is_limited = plan.given.get("n_jobs", -1) != -1 and not plan.given.get("quick")
        if len(plan.notebooks) > 1 and not is_limited:
            lanes = 2
            os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

        records = _run_notebooks(plan, staging, lanes)
        try:
            _publish(staging, records, site=site)
        except (OSError, ValueError) as error:
            raise ValueError(f"Nothing was published, and {out} is as it was. {error}") from error


def _check_known_outputs(out: Path, notebooks: list[Path]) -> None:
    """Raise now, rather than after the run, for what is already known to stop it."""
    names = [source.stem for source in notebooks]
    known = {MANIFEST, REPORT, LISTING}
    for name in names:
        known |= {f"notebooks/{name}.ipynb", f"report/notebooks/{name}.html"}
        with suppress(KeyError, ValueError):  # the committed run tells what else a notebook writes
            known.update(read_manifest(material())[name]["outputs"])
    folder.check_replaceable(known, out)
    for name in {*names, *read_manifest(out)}:
        if (executed := out / "notebooks" / f"{name}.ipynb").exists():
            read_executed(executed)


def _run_notebooks(plan: Plan, staging: Path, lanes: int) -> Manifest:
    """The first notebook that fails stops the others, even one that started before it."""
    records: Manifest = {}
    with side_by_side(partial(_run_one, plan, staging, lanes), plan.notebooks, lanes) as jobs:
        try:
            for job in as_completed(jobs):
                name = jobs[job].stem
                if error := job.exception():
                    sys.exit(f"{_explain(error, name, staging)} Earlier outputs are untouched.")
                records[name] = job.result()
                folder.check_replaceable(records[name]["outputs"], staging.parent)
        except KeyboardInterrupt:
            running = " and ".join(source.stem for job, source in jobs.items() if job.running())
            sys.exit(f"Interrupted in {running or 'a pause'}. Earlier outputs are untouched.")
    return records


def _run_one(plan: Plan, staging: Path, lanes: int, source: Path) -> Record:
    """Its record for the manifest. Its outputs are in `staging`, under its name."""
    print(f"[{plan.notebooks.index(source) + 1}/{len(plan.notebooks)}] {source.stem}", flush=True)
    began = time.monotonic()
    record = _going_in(plan, source)
    out = staging / source.stem
    result = out / "notebooks" / f"{source.stem}.ipynb"
    parameters = plan.given | {"out": str(out)}
    # Workers take seconds to start, so the lanes divide the cores, until one of them may fall idle.
    if lanes > 1 and source not in plan.notebooks[-lanes:] and parameters.get("n_jobs", -1) == -1:
        parameters["n_jobs"] = max(joblib.cpu_count() // lanes, 1)
    execute(source, result, parameters)
    print(f"        {source.stem} took {time.monotonic() - began:.0f} s", flush=True)
    files = files_in(out)
    hashes = {name: file_hash(file) for name, file in files.items() if file != result}
    return record | {"outputs": sorted(files), "hashes": hashes}


def _going_in(plan: Plan, source: Path) -> Record:
    settings = Settings.checked(**own_parameters(source) | plan.given)
    methods = {}
    if "own_methods(" in source.read_text("utf-8"):
        methods["methods"] = settings.methods and file_hash(Path(settings.methods))
    inputs = plan.inputs if _reads_months(source, settings) else []
    if own_data := _reads_own_data(source, settings):
        paths = filter(None, [settings.before, settings.after, settings.stations, settings.weather])
        inputs = _describe(list_files(paths))
    return {
        "inputs": inputs,
        "months": months_of(source, settings, plan.months),
        "own data": own_data,
        "simulated": plan.simulated,
        "parameters": settings.model_dump(exclude=LOCAL),
        "versions": versions() | {"genrotda code": _CODE},
        **methods,
    }


def _explain(error: BaseException, name: str, staging: Path) -> str:
    if isinstance(error, DeadKernelError):
        return f"{name} failed: its kernel died, perhaps for lack of memory."
    if not isinstance(error, PapermillExecutionError):
        return f"{name} failed: {type(error).__name__}: {error}."
    failed = project_root() / "runs" / "failed" / f"{name}.ipynb"
    failed.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(staging / name / "notebooks" / failed.name, failed)
    return f"{name} failed: {error.ename}: {error.evalue}\nIts traceback is in {failed}."


def _publish(
    staging: Path, records: Manifest, binder: str | None = None, site: bool = True
) -> None:
    """Replace the site, and the outputs of the notebooks in `records`. The others' stay."""
    out, built = staging.parent, staging / "built"
    manifest = read_manifest(out) | records
    stay = {name: out / name for name in folder.outputs_of(manifest) if (out / name).is_file()}
    new: dict[str, Path] = {}
    for name in records:
        new |= files_in(staging / name)

    if site:
        build_site(manifest, stay | new, built / "report", binder)
        _write_json({"genrotda": sorted(files_in(built / "report"))}, built / LISTING)
    if records:
        _write_json(manifest, built / MANIFEST)
    new |= files_in(built)

    outdated = [name for name in folder.made_by_runs(out) - {*stay, *new} if (out / name).is_file()]
    folder.check_replaceable(new, out)
    folder.keep_edits([*new, *outdated], out)
    for stop in signal.Signals:  # the work is done, so it is too late to interrupt it
        if signal.getsignal(stop) is signal.default_int_handler:
            signal.signal(stop, lambda *_: None)
    swap_in(staging, new, outdated)
    if out / "notebooks" == notebook_sources():
        for name in records:  # jupytext distrusts a source that is older than its pair
            (out / "notebooks" / f"{name}.py").touch()


def _write_json(content: dict[str, Any], file: Path) -> None:
    text = json.dumps(content, indent=1, sort_keys=True, ensure_ascii=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text + "\n", "utf-8")
