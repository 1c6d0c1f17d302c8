"""Run `joblib.delayed` calls on this machine's cores, or on a Dask cluster.

The results come in the calls' order, each as soon as it is there.
"""

import os
import pickle
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import joblib

from genrotda.study import provenance


def run_in_parallel(calls: Iterable[Any], n_jobs: int) -> Iterator[Any]:
    """With `n_jobs` at 1, they run in this process."""
    start = {"initializer": _end_with_parent, "initargs": (os.getpid(),)}
    yield from joblib.Parallel(n_jobs, return_as="generator", batch_size=1, **start)(calls)


def _end_with_parent(parent: int) -> None:
    """joblib's workers would wait for ever for a kernel that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if sys.platform != "win32":  # there, a launcher stands between the two
        threading.Thread(target=watch, daemon=True).start()


def run_on_cluster(calls: Iterable[Any], scheduler: str) -> Iterator[Any]:
    """The user's modules travel with each call, as they are in memory."""
    try:
        import cloudpickle
        from distributed import Client
    except ImportError as error:
        raise ImportError("A scheduler needs Dask: pip install 'dask[distributed]'.") from error

    registered = cloudpickle.list_registry_pickle_by_value()
    modules = {module for module in _own_modules() if module.__name__ not in registered}
    run = joblib.delayed(_unpack_and_run)
    packed = (run(cloudpickle.dumps(call), provenance.FITTING_CODE) for call in calls)
    with Client(scheduler, timeout=10), joblib.parallel_config("dask"):
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield from joblib.Parallel(-1, return_as="generator", batch_size=1)(packed)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def _own_modules() -> Iterator[ModuleType]:
    """The imported modules that are neither Python's, nor ours, nor installed."""
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__spec__", None)
        if spec is None or spec.name != name:
            continue
        file = Path(spec.origin or "")
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
        is_everywhere = name.partition(".")[0] in {"genrotda", *sys.stdlib_module_names}
        if file.suffix == ".py" and not is_installed and not is_everywhere:
            yield module


def _unpack_and_run(packed: bytes, callers_code: str) -> Any:
    if callers_code != provenance.FITTING_CODE:
        raise ValueError(
            "A Dask worker runs another version of genrotda, or of its libraries, so its scores "
            "could differ. Install the same versions there, and start the workers again."
        )
    function, arguments, keywords = pickle.loads(packed)
    return function(*arguments, **keywords)
