"""Grade each submission as Run All shows it, with the solution's checks in the place of its own."""

import re
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir
from threading import Event
from typing import Any

import joblib
import nbformat
from nbformat import NotebookNode

from genrotda.course.cells import checks_of, code_of, steps_for
from genrotda.course.kernel import run
from genrotda.run.staging import staging_in, stop_processes

Row = dict[str, Any]
_USES_A_LIBRARY = re.compile(r"^\s*(from|import) +(ot\b|genrotda(?!\.study\.toys))", re.MULTILINE)


@contextmanager
def grading(files: list[Path], solution: NotebookNode, seconds: int) -> Iterator[Iterator[Row]]:
    """A row for each file, in order, from all cores. However this ends, no kernel is left."""
    cores = joblib.cpu_count()
    _allow_open_files(100 + 50 * cores)
    stopped = Event()
    with staging_in(Path(gettempdir())) as staging, ThreadPoolExecutor(cores) as pool:
        jobs = []
        try:
            for file in files:
                jobs.append(pool.submit(_grade, file, solution, seconds, staging, stopped))
            yield (job.result() for job in jobs)
        finally:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)
            while not all(job.done() for job in jobs):
                stop_processes(staging)
                time.sleep(0.3)


def _allow_open_files(number: int) -> None:
    """Each kernel needs about 30, and macOS allows only 256 unless we ask."""
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < allowed < number:  # no limit is written as -1
            wanted = min(number, most) if most > 0 else number
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _grade(file: Path, solution: NotebookNode, seconds: int, staging: Path, stopped: Event) -> Row:
    """The points for each check, their total, and remarks. `seconds` is the limit for one cell."""
    if file.suffix.lower() != ".ipynb" or not file.is_file():
        return {"remarks": "Not graded: it is not an .ipynb file."}
    try:
        cells = code_of(nbformat.reads(file.read_text("utf-8-sig"), 4))
        steps = list(steps_for(cells, solution))
    except Exception as error:  # whatever is wrong with one file, the others must get their grades
        return {"remarks": f"Not graded: it cannot be read. {error}"[:200]}
    starts = [" ".join(step.source.split())[:30] for step in steps]
    try:
        run(steps, seconds, staging, stopped)
    except Exception as error:
        return {"remarks": f"Not graded: it could not be run. {error}"[:200]}

    points, remarks = {}, []
    if any(_USES_A_LIBRARY.search(cell.source) for cell in cells):
        remarks.append("Read this one: it imports POT or the package's own method")
    for start, step in zip(starts, steps, strict=True):
        if step.remark and step.failure:
            remarks.append(f'The cell "{start}" failed: {step.failure}')
            break  # the later ones often fail because of this one
    for check in checks_of(solution):
        name = check.metadata.check
        failures = [step.failure for step in steps if step.check == name]
        points[name] = 0 if all(failures) else check.metadata.points
        if all(failures):
            remarks.append(f"{name}: {failures[-1]}")
    return {"total": sum(points.values()), **points, "remarks": " | ".join(remarks)}
