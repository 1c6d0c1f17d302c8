"""Run jobs on this machine's cores, or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

import joblib


def run_in_parallel(
    calls: Iterable[Any], n_jobs: int, scheduler: str, own_code: list[str]
) -> Iterator[Any]:
    """The results of `joblib.delayed` calls, in their order, each as soon as it is there.

    joblib keeps its workers between calls, with the modules that they have imported. After an
    edit to the user's own module they would run its old code. Other `initargs` make new workers,
    so `own_code` holds that code's fingerprints.
    """
    if not scheduler:
        start = {"initializer": _end_with_parent, "initargs": (os.getpid(), own_code)}
        yield from joblib.Parallel(n_jobs, return_as="generator", batch_size=1, **start)(calls)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("A scheduler needs Dask: pip install 'dask[distributed]'.") from error
    with Client(scheduler, timeout=10), joblib.parallel_config("dask"):
        yield from joblib.Parallel(-1, return_as="generator", batch_size=1)(calls)


def _end_with_parent(parent: int, _own_code: list[str]) -> None:
    """joblib's workers would wait for ever for a kernel that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.getppid() == parent:  # on Windows, a launcher stands between the two
        threading.Thread(target=watch, daemon=True).start()
