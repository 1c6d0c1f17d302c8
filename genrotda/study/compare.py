"""`compare`: run any methods on the same samples of any tasks."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from sklearn.base import clone

from genrotda.method.estimator import GenROTDA
from genrotda.method.parameters import checked
from genrotda.method.presets import METHODS
from genrotda.study.comparison import Comparison
from genrotda.study.features import LAG_NAME
from genrotda.study.grid import run_grid
from genrotda.study.samples import Task
from genrotda.study.settings import DEFAULT, Protocol, Seeds
from genrotda.study.tasks import make_task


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
    **protocol
        min_trips, unlabelled_from, test_from, n_source, n_labelled and n_unlabelled.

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

    estimators = {
        (task_name, method_name): _as_estimator(method_name, method, task)
        for task_name, task in ready.items()
        for method_name, method in methods.items()
    }
    return run_grid(ready, estimators, seeds, n_jobs, scheduler, cache)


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
            "object with fit and predict. For a class, pass Mine(), not Mine."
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
