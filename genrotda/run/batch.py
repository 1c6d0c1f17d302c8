"""Run notebooks into a staging folder, and stop them all at a failure or an interrupt."""

import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nbclient.exceptions import DeadKernelError
from papermill.exceptions import PapermillExecutionError

from genrotda.data.files import list_files
from genrotda.project import project_root
from genrotda.run.manifest import Record, describe
from genrotda.run.notebooks import execute, own_parameters
from genrotda.run.plan import Plan, months_of, reads_months, reads_own_data
from genrotda.run.staging import stop_processes
from genrotda.study.provenance import ALL_CODE, file_hash, versions
from genrotda.study.settings import LOCAL, Settings

_KEPT = "Earlier outputs are untouched."


def run_in_order(plan: Plan, staging: Path) -> dict[str, Record]:
    """Each notebook's entry in the manifest. Its outputs are in `staging`, under its name."""
    notebooks, quick = plan.notebooks, plan.settings.quick
    _set_up_kernels(quick)

    def run(source: Path) -> Record:
        print(f"[{notebooks.index(source) + 1}/{len(notebooks)}] {source.stem}", flush=True)
        began = time.monotonic()
        record = _run_one(source, staging / source.stem, plan)
        print(f"        {source.stem} took {time.monotonic() - began:.0f} s", flush=True)
        return record

    records = {}
    # A quick run is mostly start-up, which one core cannot share; so two notebooks overlap.
    lanes = 2 if quick else 1
    with ThreadPoolExecutor(lanes) as pool:
        running = {source.stem: pool.submit(run, source) for source in notebooks}
        for name, future in running.items():
            try:
                records[name] = future.result()
            except BaseException as error:
                pool.shutdown(wait=False, cancel_futures=True)
                while not all(other.done() for other in running.values()):
                    stop_processes(staging)
                    time.sleep(0.3)
                sys.exit(
                    f"{_explain(error, staging / name / 'notebooks' / f'{name}.ipynb')} {_KEPT}"
                )
    return records


def _set_up_kernels(quick: bool) -> None:
    """Kernels inherit this process's environment."""
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # so that they run on this Python
    os.environ["TQDM_DISABLE"] = "1"  # a cell's progress bar is for someone who watches it
    if quick:  # two kernels run at once, and their threads would fight
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def _explain(error: BaseException, notebook: Path) -> str:
    if isinstance(error, KeyboardInterrupt):
        return f"Interrupted in {notebook.stem}."
    if isinstance(error, DeadKernelError):
        return f"{notebook.stem} failed: its kernel died, perhaps for lack of memory."
    if not isinstance(error, PapermillExecutionError):
        return f"{notebook.stem} failed: {type(error).__name__}: {error}."
    failed = project_root() / "runs" / "failed" / notebook.name
    failed.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(notebook, failed)
    return f"{notebook.stem} failed: {error.ename}: {error.evalue}\nIts traceback is in {failed}."


def _run_one(source: Path, folder: Path, plan: Plan) -> Record:
    settings = Settings.checked(**own_parameters(source) | plan.given)
    result = folder / "notebooks" / f"{source.stem}.ipynb"
    execute(source, result, plan.given | {"out": str(folder)}, progress=sys.stderr.isatty())

    inputs = plan.inputs if reads_months(source, settings) else []
    if own_data := reads_own_data(source, settings):
        paths = filter(None, [settings.before, settings.after, settings.stations, settings.weather])
        inputs = describe(list_files(paths))
    files = {f.relative_to(folder).as_posix(): f for f in folder.rglob("*") if f.is_file()}
    return {
        "inputs": inputs,
        "months": months_of(source, settings, plan.months),
        "own data": own_data,
        "simulated": plan.simulated,
        "parameters": settings.model_dump(exclude=LOCAL),
        "versions": versions() | {"genrotda code": ALL_CODE},
        "outputs": sorted(files),
        # Running a notebook by hand changes its bytes, so it is known by its cells instead.
        "hashes": {name: file_hash(file) for name, file in files.items() if file != result},
    }
