"""A job fits some methods on one sample, and scores them. All that it needs comes with it.

So it can run here, on another core, or on a Dask cluster. But a user's own code can read a file, a
global variable or other test rows, and we cannot see that. So `compare` never stores its scores,
runs it in the caller's process, and checks its predictions.
"""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from threadpoolctl import threadpool_limits

from genrotda.counts.estimator import CountTransfer
from genrotda.method.anchor import fit_anchor
from genrotda.method.estimator import GenROTDA
from genrotda.method.fast.bins import BinnedBoosting
from genrotda.method.fast.coupling import Coupling, couple
from genrotda.method.inputs import seeded
from genrotda.project import code_hash, load_result, store_result
from genrotda.study.comparison import error_sums
from genrotda.study.tasks import HIDDEN, Sample

DISTRUSTED_BELOW = 0.5
# The code that turns a task and a method into errors. An edit elsewhere keeps the cached fits.
FITTING = ["method/**/*.py", "counts/*.py", "data/ids.py"]
FITTING += ["study/tasks.py", "study/comparison.py", "study/jobs.py"]
FITTING_CODE = code_hash(*FITTING)  # now: a kernel that outlives an edit still runs the old code
_OURS = GenROTDA, CountTransfer, BinnedBoosting
ROUNDS, EXCEPTIONS = 40, 5  # a coin falls on one side so often less than once in a million tries
ALIKE = 0.2  # as a cosine; noise with a fixed seed stays far below it
_UNCHANGED = 1e-4  # in float32, a prediction's last digits depend on the number of rows


class Outcome(NamedTuple):
    """What is kept of one fit."""

    sums: pd.DataFrame
    trust: dict[str, int]


class _SharedSteps:
    """A speed trick: a `memory` for `GenROTDA`. No result changes.

    The methods of one seed have the same anchor, with abnormal rows too, and many have the same
    generator. So each is fitted once in a job and, with a `folder`, once for all jobs.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.results: dict[str, Any] = {}
        self.plans: dict[tuple[str, float], Coupling] = {}

    def cache(self, step: Callable[..., Any]) -> Callable[..., Any]:
        """`step`, but computed only once for the same inputs."""
        if step is couple:
            return self._couple

        def cached(*inputs: Any) -> Any:
            key = joblib.hash([step.__name__, inputs])
            result = self.remembered(key, partial(step, *inputs))
            if step is fit_anchor:
                anchor, held_out = result
                return _SharedAnchor(anchor, key, self), held_out
            return result

        return cached

    def _couple(
        self, source: np.ndarray, target: np.ndarray, keep_mass: float, reg: float, method: str
    ) -> Coupling:
        """Trimming comes after the plan is solved. So a trimmed plan has the whole one in it."""
        plan = joblib.hash([source, target, reg, method])
        if (plan, keep_mass) not in self.plans:
            self.plans[plan, keep_mass] = coupling = couple(source, target, keep_mass, reg, method)
            if method == "trim":
                self.plans[plan, 1] = replace(coupling, threshold=np.inf)
        return self.plans[plan, keep_mass]

    def remembered(self, key: str, compute: Callable[[], Any]) -> Any:
        stored = f"{FITTING_CODE}/steps/{key}"
        result = self.results.get(key)
        if result is None and self.folder:
            result = load_result(stored, self.folder)
        if result is None:
            result = compute()
            if self.folder:
                store_result(stored, result, self.folder)
        self.results[key] = result
        return result


class _SharedAnchor(NamedTuple):
    """Stands in for a fitted anchor, since every method asks it about the same rows."""

    anchor: Any
    key: str
    shared: _SharedSteps

    def predict(self, stable: np.ndarray) -> np.ndarray:
        key = joblib.hash([self.key, stable])
        return self.shared.remembered(key, partial(self.anchor.predict, stable))


def run_job(
    sample: Sample, test: pd.DataFrame, estimators: dict[str, Any], seed: int, cache: Path | None
) -> dict[str, Outcome]:
    shared = _SharedSteps(cache)
    outcomes = {}
    trimmed_first = sorted(estimators, key=lambda name: _is_untrimmed(estimators[name]))
    # One thread keeps sums in one order, so that any number of workers gives the same digits.
    with threadpool_limits(1), joblib.parallel_config("sequential", n_jobs=1):
        for name in trimmed_first:
            try:
                outcomes[name] = _fit_and_score(name, estimators[name], sample, test, seed, shared)
            except Exception as error:
                error.add_note(f"This happened in the method {name!r}, with seed {seed}.")
                raise
    return outcomes


def _is_untrimmed(estimator: Any) -> bool:
    return type(estimator) is GenROTDA and estimator.keep_mass == 1


def _fresh(estimator: Any, seed: int, shared: _SharedSteps) -> Any:
    """An unfitted copy that follows the seed."""
    model = clone(estimator, safe=False)
    if hasattr(model, "random_state"):
        model.random_state = seed
    if isinstance(model, GenROTDA):
        # Steps that the user wrote, or that a subclass may change, are not remembered.
        is_plain = type(model) is GenROTDA and model.anchor is None
        model.memory = shared if is_plain else None
    elif hasattr(model, "get_params"):
        model = seeded(model, seed)
    return model


def _fit_and_score(
    name: str, estimator: Any, sample: Sample, test: pd.DataFrame, seed: int, shared: _SharedSteps
) -> Outcome:
    model = _fresh(estimator, seed, shared)
    X, y, domain = sample.for_fit()
    model.fit(X, y, sample_domain=domain)
    if has_own_code(estimator):
        predicted = _checked_predictions(name, model, test, seed)
    else:
        predicted = _predictions(model, test)
    fractions, whole = predicted.T
    return Outcome(error_sums(test, fractions, whole), _trust_counts(model, sample))


def _checked_predictions(name: str, model: Any, test: pd.DataFrame, seed: int) -> np.ndarray:
    """`_predictions`, but only if each comes from its own row."""
    untouched = _copy(model)  # a model could remember the rows that it has predicted
    predicted = _predictions(model, test)
    try:
        leaks = reads_other_rows(
            lambda rows: _predictions(_copy(untouched), rows), predicted, test, seed
        )
    except Exception as error:
        error.add_note("A method must be able to predict any test rows without the others.")
        raise
    if leaks:
        raise ValueError(
            f"The method {name!r} is refused: a prediction changes when other test rows are left "
            "out. One row's lags are other rows' labels, so its score cannot be trusted. Predict "
            "each row from its own columns only, in the order of X, and learn any mean or scale in "
            "fit. For more lags, pass transfer_features to compare."
        )
    return predicted


def _copy(model: Any) -> Any:
    try:
        return deepcopy(model)
    except Exception:  # such as a model that holds an open file
        return model


def _predictions(model: Any, test: pd.DataFrame) -> np.ndarray:
    """Two columns: the output of `predict`, and that of `predict_median` if there is one."""
    fractions = whole = _one_for_each_row(model.predict, test)
    if hasattr(model, "predict_median"):
        whole = _one_for_each_row(model.predict_median, test)
    return np.column_stack([fractions, whole])


def _one_for_each_row(predict: Callable[..., Any], test: pd.DataFrame) -> np.ndarray:
    predicted = np.asarray(predict(test.drop(columns=HIDDEN)), dtype=float)
    if predicted.shape not in [(len(test),), (len(test), 1)]:
        raise ValueError(f"{len(test):,} test rows got predictions of shape {predicted.shape}.")
    if not np.isfinite(predicted).all():
        raise ValueError("Some predictions are NaN or infinite.")
    return np.maximum(predicted.ravel(), 0)


def _trust_counts(model: Any, sample: Sample) -> dict[str, int]:
    distrusted = np.zeros(len(sample.unlabelled), bool)
    if type(model) in (GenROTDA, CountTransfer):  # a subclass may have fitted on other rows
        distrusted = model.target_trust_[len(sample.labelled) :] < DISTRUSTED_BELOW
    return {
        "injected": int(sample.abnormal.sum()),
        "distrusted": int(distrusted.sum()),
        "caught": int((distrusted & sample.abnormal).sum()),
    }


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
    packed = (run(cloudpickle.dumps(call), FITTING_CODE) for call in calls)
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
    if callers_code != FITTING_CODE:
        raise ValueError(
            "A Dask worker runs another version of genrotda, or of its libraries, so its scores "
            "could differ. Install the same versions there, and start the workers again."
        )
    function, arguments, keywords = pickle.loads(packed)
    return function(*arguments, **keywords)


def has_own_code(value: Any) -> bool:
    """False only for plain values, and for our and scikit-learn's estimators made of those."""
    kind = type(value)  # not `isinstance`: a subclass is the user's code
    if value is None or kind in (bool, int, float, str) or isinstance(value, np.number):
        return False
    if kind in (list, tuple):
        return any(map(has_own_code, value))
    if kind is dict:
        return has_own_code(list(value.items()))
    from_scikit_learn = isinstance(value, BaseEstimator) and kind.__module__.startswith("sklearn.")
    if kind in _OURS or from_scikit_learn:
        return has_own_code(vars(value))
    return True


def reads_other_rows(
    predict: Callable[[pd.DataFrame], np.ndarray],
    predicted: np.ndarray,
    test: pd.DataFrame,
    seed: int,
) -> bool:
    """`predicted` is `predict(test)`. No call of `predict` may remember an earlier one.

    We predict a few rows twice: among the others, and alone. If the two differ, the method reads
    other rows, whose lags hold labels, or it is random. So we try again and again. Changes that
    come from other rows are alike nearly every time, and random changes are not.
    """
    rng = np.random.default_rng(seed)
    few = _few_rows(test, rng)

    def change(present: np.ndarray, among_others: np.ndarray) -> np.ndarray:
        """For each of the few rows, what the other `present` rows do to its prediction."""
        changes = np.zeros_like(predicted)
        if (present & few).any():
            alone = predict(test[present & few])
            gap = among_others[few[present]] - alone
            changes[present & few] = gap * (np.abs(gap) > _UNCHANGED * (alone + alone.mean()))
        return changes

    first = change(np.ones(len(test), bool), predicted)
    if not first.any():
        return False
    station_day = test.groupby(["station_id", "day"]).ngroup().to_numpy()
    unlike = 0
    for _ in range(ROUNDS):
        # Leaving out whole days keeps neighbours together, but noise then falls on other rows.
        share = rng.uniform(0.5, 0.9)
        present = (rng.random(station_day.max() + 1) < share)[station_day]
        before = first[present]
        if before.any():
            again = change(present, predict(test[present]))[present]
            lengths = np.linalg.norm(before) * np.linalg.norm(again)
            unlike += np.vdot(before, again) <= ALIKE * lengths
        if unlike > EXCEPTIONS:
            return False
    return True


def _few_rows(test: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """About a tenth of the rows, and unlike the rest: even their means and extremes differ."""
    few = rng.random(len(test)) < np.where(test.trips > test.trips.mean(), 0.25, 0.05)
    for _, column in test.select_dtypes(["number", "datetime"]).items():
        low, high = column.quantile([0.005, 0.995])
        few &= ~((column < low) | (column > high)).to_numpy(bool, na_value=False)
    return few
