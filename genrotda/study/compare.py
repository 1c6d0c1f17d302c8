"""Fit and score a grid of trials and seeds, on this machine's cores or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from genrotda.study import cache
from genrotda.study.features import TRANSFER
from genrotda.study.scores import error_sums
from genrotda.study.tasks import Sample, Task

Settings = dict[str, Any]
DISTRUSTED_BELOW = 0.5


@dataclass
class Trial:
    """Models that are fitted on the same samples of one task.

    `sample` holds arguments of `Task.draw`, and `tags` become columns of the results.
    """

    task: Task
    models: dict[str, Settings]
    sample: dict[str, Any] = field(default_factory=dict)
    tags: dict[str, Any] = field(default_factory=dict)


def run_trials(
    trials: list[Trial], seeds: int, n_jobs: int = -1, scheduler: str = ""
) -> pd.DataFrame:
    """Error sums by task, method and seed. Each fit is stored as soon as its job ends."""
    places: dict[tuple[int, int, str], Path | None] = {}
    tables: dict[object, pd.DataFrame] = {}
    jobs = []
    for number, trial in enumerate(trials):
        for seed in range(seeds):
            names = []
            for name in trial.models:
                fit = number, seed, name
                place = places[fit] = _place(trial, name, seed)
                if (place or fit) not in tables:  # equal fits in several trials run once
                    tables[place or fit] = cache.load(place)
                    names += [name] if tables[place or fit] is None else []
            jobs += [(number, seed, names)] if names else []

    def calls() -> Iterator[Any]:
        for number, seed, names in jobs:
            trial = trials[number]
            sample = trial.task.draw(seed, **trial.sample)
            models = [trial.models[name] for name in names]
            yield joblib.delayed(_score)(sample, trial.task.test, trial.task.stable, models, seed)

    if jobs:
        with _backend(scheduler):
            workers = -1 if scheduler else n_jobs  # joblib would keep n_jobs=1 off the cluster
            finished = joblib.Parallel(workers, return_as="generator", batch_size=1)(calls())
            for scored, (number, seed, names) in zip(finished, jobs, strict=True):
                for name, table in zip(names, scored, strict=True):
                    place = places[number, seed, name]
                    tables[place or (number, seed, name)] = table
                    if place:
                        cache.store(place, table)
    results = {fit: tables[place or fit] for fit, place in places.items()}
    labels = pd.DataFrame(
        {"task": trials[n].task.name, **trials[n].tags, "method": name, "seed": seed}
        for n, seed, name in results
    )
    labels = labels.loc[labels.index.repeat([len(table) for table in results.values()])]
    return labels.reset_index(drop=True).join(pd.concat(results.values(), ignore_index=True))


def _place(trial: Trial, name: str, seed: int) -> Path | None:
    """None for a regressor with code of the user's own, whose changes no key would notice."""
    settings = sorted(trial.models[name].items())
    if not _is_library_code(trial.models[name]):
        return None
    spoiled = trial.sample.get("share", 0)
    sample = sorted(
        item for item in trial.sample.items() if spoiled or item[0] not in ("kind", "share")
    )
    return cache.place(trial.task.fingerprint, sample, settings, seed)


def _is_library_code(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_library_code, value.values() if isinstance(value, dict) else value))
    if type(value).__module__.startswith("sklearn") and hasattr(value, "get_params"):
        return _is_library_code(value.get_params(deep=False))
    return value is None or isinstance(value, str | int | float | np.number)


def _score(
    sample: Sample, test: pd.DataFrame, stable: list[str], models: list[Settings], seed: int
) -> list[pd.DataFrame]:
    """One job. All that it needs comes with the call, so workers need no shared disk."""
    from genrotda.method.estimator import GenROTDA  # here, so that cached runs do not load torch

    shared: dict[str, Any] = {}
    anchors: dict[int, np.ndarray] = {}
    data, tables = sample.for_fit(), []
    # On a Dask worker a forest would inherit joblib's threads, and sum its trees in any order.
    with threadpool_limits(1), joblib.parallel_config("sequential", n_jobs=1):
        for settings in models:
            model = GenROTDA(stable, TRANSFER, random_state=seed, **settings).fit(*data, shared)
            if id(model.anchor_) not in anchors:
                anchors[id(model.anchor_)] = model.anchor_.predict(test[stable].to_numpy(float))
            distrusted = model.target_trust_[len(sample.labelled) :] < DISTRUSTED_BELOW
            table = error_sums(test, model.predict(test, anchors[id(model.anchor_)]))
            tables.append(
                table.assign(
                    injected=sample.abnormal.sum(),
                    distrusted=distrusted.sum(),
                    caught=(distrusted & sample.abnormal).sum(),
                )
            )
    return tables


@contextmanager
def _backend(scheduler: str) -> Iterator[None]:
    if not scheduler:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            "A scheduler needs Dask: pip install '.[dask]' in the checkout."
        ) from error
    with Client(scheduler, timeout=10), joblib.parallel_config("dask"):
        yield
