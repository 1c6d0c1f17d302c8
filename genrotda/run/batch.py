"""Run notebooks into a staging folder, and stop them all at a failure or an interrupt."""

import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from nbclient.exceptions import DeadKernelError
from papermill.exceptions import PapermillExecutionError

from genrotda.data.archives import list_files
from genrotda.project import project_root
from genrotda.run.notebooks import execute, own_parameters
from genrotda.study.provenance import CODE_HASH, file_hash, versions
from genrotda.study.settings import LOCAL, Settings

_KEPT = "Earlier outputs are untouched, and the next run resumes from the cached fits."


def run_in_order(
    notebooks: list[Path], staging: Path, given: dict[str, Any], files: list[Path], simulated: bool
) -> dict[str, dict[str, Any]]:
    """Each notebook's entry in the manifest. Its outputs are in `staging`, under its name."""
    inputs = _describe(files)
    _set_up_kernels(bool(given.get("quick")))

    def run(source: Path) -> dict[str, Any]:
        print(f"[{notebooks.index(source) + 1}/{len(notebooks)}] {source.stem}", flush=True)
        began = time.monotonic()
        record = _run_one(source, staging / source.stem, given, inputs)
        print(f"        {source.stem} took {time.monotonic() - began:.0f} s", flush=True)
        return record | {"simulated": simulated}

    records = {}
    # A quick run is mostly start-up, which one core cannot share; so two notebooks overlap.
    lanes = 2 if given.get("quick") else 1
    with ThreadPoolExecutor(lanes) as pool:
        running = {source.stem: pool.submit(run, source) for source in notebooks}
        for name, future in running.items():
            try:
                records[name] = future.result()
            except BaseException as error:
                pool.shutdown(wait=False, cancel_futures=True)
                while not all(other.done() for other in running.values()):
                    _stop_kernels()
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


def _stop_kernels() -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.terminate()
    time.sleep(0.3)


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


def _describe(files: list[Path]) -> list[dict[str, Any]]:
    return [{"name": f.name, "bytes": f.stat().st_size, "sha256": file_hash(f)} for f in files]


def reads_months(source: Path, settings: Settings) -> bool:
    """The overview needs no data, and notebook 11 none of ours if it gets the user's."""
    has_own_data = source.stem == "11_your_own_data" and settings.before
    return source.stem != "00_overview" and not has_own_data


def _run_one(
    source: Path, folder: Path, given: dict[str, Any], inputs: list[dict[str, Any]]
) -> dict[str, Any]:
    settings = Settings.checked(**own_parameters(source) | given)
    result = folder / "notebooks" / f"{source.stem}.ipynb"
    execute(source, result, given | {"out": str(folder)}, progress=sys.stderr.isatty())
    if not reads_months(source, settings):
        own = [settings.before, settings.after, settings.stations]
        own = [path for path in own if path and source.stem == "11_your_own_data"]
        inputs = _describe(list_files(own)) if own else []
    written = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    return {
        "inputs": inputs,
        "parameters": settings.model_dump(exclude=LOCAL),
        "versions": versions() | {"genrotda code": CODE_HASH},
        "outputs": sorted(written),
    }
