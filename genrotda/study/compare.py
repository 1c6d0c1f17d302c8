"""`compare`: run any methods on the same samples of any tasks.

It makes the tasks, lists the fits, and takes what it can from the cache. `jobs.py` runs the others.
"""

import inspect
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import joblib
import pandas as pd
from sklearn.base import clone
from tqdm import tqdm

from genrotda.method.estimator import GenROTDA
from genrotda.method.generator import LossWeights
from genrotda.method.parameters import METHODS, checked
from genrotda.project import PACKAGE, cache_root, code_hash, load_result, store_result
from genrotda.study import jobs
from genrotda.study.comparison import Comparison, Lineage
from genrotda.study.features import LAG_NAME
from genrotda.study.jobs import has_own_code
from genrotda.study.settings import DEFAULT, Protocol, Seeds
from genrotda.study.tasks import Task, make_task


def compare(
    tasks: Mapping[str, tuple[pd.DataFrame, pd.DataFrame] | Task],
    methods: Mapping[str, Any] = METHODS,
    seeds: int = DEFAULT.seeds,
    *,
    anchor_features: Sequence[str] | None = None,
    transfer_features: Sequence[str] | None = None,
    n_jobs: int = DEFAULT.n_jobs,
    scheduler: str = "",
    cache: bool = True,
    **protocol: int,
) -> Comparison:
    """Fit every method on the same samples of every task, and score it on the same test rows.

    Parameters
    ----------
    tasks : dict of name to (before, after)
        Two tables from `read_demand`: the source and the target. A ready `Task` works too.
    methods : dict of name to method
        A method is a dict of `GenROTDA`'s settings, or any estimator with
        ``fit(X, y, sample_domain)`` and ``predict(X)``. Its `random_state` is set to each seed.
        It is refused if its prediction for one test row depends on the other test rows.
    seeds : int
        How often the samples are drawn.
    anchor_features, transfer_features : lists of names, optional
        A and T, for each `GenROTDA` that names none itself: columns of X, among them your
        tables' own, or any ``lag_N`` or ``mean_N``, which X then gains.
    n_jobs : int
        Worker processes; -1 is one for each core. Your own code always runs in this process.
    scheduler : str
        A Dask scheduler's address, to fit there instead.
    cache : bool
        Keep the errors of our and scikit-learn's estimators on disk. Your own code runs every time.
    **protocol : int
        `unlabelled_from` (8) and `test_from` (15, up to 25) are days of the target. `n_source`
        (4,000), `n_labelled` (500) and `n_unlabelled` (1,000) are the most rows that are drawn.
        A station needs `min_trips` (10) in the source, or in the target before its test days.

    Returns
    -------
    Comparison
        With `scores`, `summary()`, `against(method)` and `plot(method)`.
    """
    seeds = checked("seeds", seeds, Seeds)
    for name, given in {"tasks": tasks, "methods": methods}.items():
        named = isinstance(given, Mapping) and all(isinstance(key, str) for key in given)
        if not named or not given:
            raise ValueError(f"{name} must be a dict with a name, as text, for each of them.")
    ready = {
        name: _as_task(name, given, protocol, anchor_features, transfer_features)
        for name, given in tasks.items()
    }
    if _package_is_edited():
        warnings.warn(
            "genrotda's code has changed since it was imported. Until you restart Python, the code "
            "in memory runs, in this process and without the cache.",
            stacklevel=2,
        )
        n_jobs, scheduler, cache = 1, "", False

    fits = [fit for name, task in ready.items() for fit in _fits(name, task, methods, seeds)]
    outcomes = {fit.key: load_result(fit.key) for fit in fits if cache and fit.is_known}
    # Equal fits under several names run once.
    missing = {fit.key: fit for fit in fits if outcomes.get(fit.key) is None}
    for fit, outcome in _run(list(missing.values()), ready, n_jobs, scheduler, cache):
        outcomes[fit.key] = outcome
        if cache and fit.is_known:
            store_result(fit.key, outcome)
    return _collect({(fit.task, fit.method, fit.seed): outcomes[fit.key] for fit in fits}, ready)


def _as_task(
    name: str,
    given: Any,
    protocol: dict[str, int],
    anchor_features: Sequence[str] | None,
    transfer_features: Sequence[str] | None,
) -> Task:
    if isinstance(given, Task):
        if protocol or anchor_features is not None or transfer_features is not None:
            raise ValueError(f"{name} is a Task, which has its own features and protocol.")
        return given
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise ValueError(f"The task {name!r} must be a pair of demand tables: (before, after).")
    before, after = given
    return make_task(
        name,
        before,
        after,
        Protocol.checked(**protocol),
        _names("anchor_features", anchor_features),
        _names("transfer_features", transfer_features),
    )


def _names(setting: str, features: Sequence[str] | None) -> list[str] | None:
    if features is None:
        return None
    if isinstance(features, str) or len(features) == 0:
        raise ValueError(f"{setting} must be a list of at least one name, not {features!r}.")
    return checked(setting, list(features), list[str])


def _as_estimator(name: str, method: Any, task: Task) -> Any:
    if isinstance(method, Mapping):
        method = GenROTDA().set_params(**method)
    if isinstance(method, type) or not (hasattr(method, "fit") and hasattr(method, "predict")):
        raise ValueError(
            f"The method {name!r} must be a dict of settings, such as METHODS['ROTDA'], or an "
            "object with fit and predict. For a class, pass Mine(), not Mine. For a step, pass "
            "{'transport': function}."
        )
    try:
        inspect.signature(method.fit).bind("X", "y", sample_domain="domains")
    except TypeError:
        raise ValueError(
            f"The method {name!r} must take fit(X, y, sample_domain), the last by that name. "
            "To try a plain regressor as step 4, pass {'predictor': regressor}."
        ) from None
    estimator = clone(method, safe=False)
    if isinstance(estimator, GenROTDA):
        _fill_features(name, estimator, task)
    return estimator


def _fill_features(name: str, model: GenROTDA, task: Task) -> None:
    if len(model.anchor_features) == 0:
        model.anchor_features = task.stable
    if len(model.transfer_features) == 0:
        model.transfer_features = task.transfer
    for feature in [*model.anchor_features, *model.transfer_features]:
        if LAG_NAME.fullmatch(str(feature)) and feature not in task.test:
            raise ValueError(
                f"The method {name!r} names {feature}, which X lacks. X is the same for all "
                "methods, so name it in compare(transfer_features=...) too."
            )


class _Fit(NamedTuple):
    """One method on one sample of one task."""

    task: str
    method: str
    seed: int
    estimator: Any
    is_known: bool  # whether we know all that its result depends on
    key: str  # its place in the cache if so; otherwise a name that no other fit has


def _fits(name: str, task: Task, methods: Mapping[str, Any], seeds: int) -> Iterator[_Fit]:
    rows = task.fingerprint
    for method, given in methods.items():
        estimator = _as_estimator(method, given, task)
        is_known = type(task) is Task and not has_own_code(estimator)
        used = _settings_in_use(estimator) if type(estimator) is GenROTDA else estimator
        for seed in range(seeds):
            inputs = (rows, used, task.first_seed + seed) if is_known else (name, method, seed)
            key = f"{jobs.FITTING_CODE}/{joblib.hash(inputs)}"
            yield _Fit(name, method, seed, estimator, is_known, key)


def _settings_in_use(model: GenROTDA) -> dict[str, Any]:
    """Only these go into the key. So another `keep_mass` does not fit Fine-tuning again."""
    unused = set()
    if not model.generator:
        unused |= {"generator_steps", *(f"{term}_weight" for term in LossWeights._fields)}
    if not model.transport:
        unused |= {"keep_mass", "reg"}
    if model.transport == "exact":
        unused |= {"reg"}
    if not model.generator and not model.transport:
        unused |= {"align_to"}
    if model.train_on in ("source", "nothing"):
        unused |= {"target_weight"}
    return {name: value for name, value in model.get_params(False).items() if name not in unused}


def _run(
    fits: list[_Fit], tasks: dict[str, Task], n_jobs: int, scheduler: str, cache: bool
) -> Iterator[tuple[_Fit, jobs.Outcome]]:
    """Each fit's outcome, as soon as its job ends."""
    folder = cache_root() if cache and not scheduler else None  # a cluster may not see our disk

    def calls(by_sample: list[list[_Fit]]) -> Iterator[Any]:
        for job in by_sample:
            task = tasks[job[0].task]
            seed = task.first_seed + job[0].seed
            estimators = {fit.method: fit.estimator for fit in job}
            yield joblib.delayed(jobs.run_job)(task.draw(seed), task.test, estimators, seed, folder)

    if not fits:
        return
    if scheduler:
        every_job = _by_sample(fits)
        finished = jobs.run_on_cluster(calls(every_job), scheduler)
    else:
        # A worker has its own modules, variables and folder, so it gets only the known fits.
        here = _by_sample(fit for fit in fits if not fit.is_known)
        anywhere = _by_sample(fit for fit in fits if fit.is_known)
        every_job = here + anywhere
        finished = chain(
            jobs.run_in_parallel(calls(here), n_jobs=1),
            jobs.run_in_parallel(calls(anywhere), n_jobs if anywhere else 1),
        )
    with tqdm(total=len(fits), desc="Fitting", unit="fit", leave=False) as progress:
        for outcomes, job in zip(finished, every_job, strict=True):
            yield from ((fit, outcomes[fit.method]) for fit in job)
            progress.update(len(job))


def _by_sample(fits: Iterable[_Fit]) -> list[list[_Fit]]:
    groups: dict[tuple[str, int], list[_Fit]] = {}
    for fit in fits:
        groups.setdefault((fit.task, fit.seed), []).append(fit)
    return list(groups.values())


def _collect(outcomes: dict[tuple, jobs.Outcome], tasks: dict[str, Task]) -> Comparison:
    names = ["task", "method", "seed"]
    sums = pd.concat({fit: outcome.sums for fit, outcome in outcomes.items()}, names=names)
    index = pd.MultiIndex.from_tuples(list(outcomes), names=names)
    trust = pd.DataFrame([outcome.trust for outcome in outcomes.values()], index)
    lineages = {name: Lineage(task.station_months, task.first_seed) for name, task in tasks.items()}
    return Comparison(sums.reset_index(names).reset_index(drop=True), trust.reset_index(), lineages)


def _package_is_edited() -> bool:
    """On disk, or as by `generator.HIDDEN = 64`. Workers and the cache then hold other code."""
    on_disk = code_hash(*jobs.FITTING) != jobs.FITTING_CODE
    return on_disk or list(map(id, _fitting_code())) != list(map(id, _AT_IMPORT))


def _fitting_code() -> list[Any]:
    """The functions, methods and constants that a fit uses."""
    owners = list(_MODULES)
    for module in _MODULES:
        classes = [value for value in vars(module).values() if isinstance(value, type)]
        owners += [kind for kind in classes if kind.__module__ == module.__name__]
    # Python adds submodules by itself, and names with two underscores, as when it pickles.
    return [
        value
        for owner in owners
        for name, value in vars(owner).items()
        if not name.startswith("__") and not inspect.ismodule(value)
    ]


_FILES = {str(file) for pattern in jobs.FITTING for file in PACKAGE.glob(pattern)}
_OURS = [module for name, module in list(sys.modules.items()) if name.startswith("genrotda.")]
# A folder's __init__.py gains its names as they are first used, which is no edit.
_MODULES: list[Any] = [m for m in _OURS if m.__file__ in _FILES and not hasattr(m, "__path__")]
_AT_IMPORT = _fitting_code()
