"""Run jobs on this machine's cores, or on a Dask cluster."""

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
        restart = {"initializer": _do_nothing, "initargs": (own_code,)} if own_code else {}
        yield from joblib.Parallel(n_jobs, return_as="generator", batch_size=1, **restart)(calls)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("A scheduler needs Dask: pip install 'dask[distributed]'.") from error
    with Client(scheduler, timeout=10), joblib.parallel_config("dask"):
        yield from joblib.Parallel(-1, return_as="generator", batch_size=1)(calls)


def _do_nothing(_: list[str]) -> None:
    pass
