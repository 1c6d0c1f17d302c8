"""Run the grid of tasks, methods and seeds, except for the fits that the cache has."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import pandas as pd
from tqdm import tqdm

from genrotda.study import cache, provenance
from genrotda.study.comparison import Comparison
from genrotda.study.edits import package_is_edited
from genrotda.study.intervals import Lineage
from genrotda.study.jobs import Outcome, run_job
from genrotda.study.own_code import has_own_code
from genrotda.study.samples import Task
from genrotda.study.workers import run_in_parallel, run_on_cluster


class Fit(NamedTuple):
    """One method on one sample of one task."""

    task: str
    method: str
    seed: int
    estimator: Any
    place: Path | None  # in the cache; None unless we know all that the result depends on

    @property
    def key(self) -> Any:
        """Equal for fits that are known to give the same result."""
        return self.place or (self.task, self.method, self.seed)


def run_grid(
    tasks: dict[str, Task],
    estimators: dict[tuple[str, str], Any],
    seeds: int,
    n_jobs: int,
    scheduler: str,
    use_cache: bool,
) -> Comparison:
    """`estimators` has one for each task and method. A fit is stored as soon as its job ends."""
    if package_is_edited():
        warnings.warn(
            "genrotda's code has changed since it was imported. Until you restart Python, the code "
            "in memory runs, in this process and without the cache.",
            stacklevel=3,
        )
        n_jobs, scheduler, use_cache = 1, "", False
    fits = list(_fits(tasks, estimators, seeds))
    outcomes = {fit.key: cache.load(fit.place) for fit in fits if use_cache and fit.place}
    # Equal fits under several names run once.
    missing = {fit.key: fit for fit in fits if outcomes.get(fit.key) is None}
    for fit, outcome in _run(list(missing.values()), tasks, n_jobs, scheduler):
        outcomes[fit.key] = outcome
        if use_cache and fit.place:
            cache.store(fit.place, outcome)
    return _collect(fits, outcomes, tasks)


def _fits(
    tasks: dict[str, Task], estimators: dict[tuple[str, str], Any], seeds: int
) -> Iterator[Fit]:
    rows = {name: task.fingerprint for name, task in tasks.items()}
    for (name, method), estimator in estimators.items():
        task = tasks[name]
        is_known = type(task) is Task and not has_own_code(estimator)
        for seed in range(seeds):
            inputs = rows[name], estimator, task.first_seed + seed
            place = cache.place(provenance.FITTING_CODE, *inputs) if is_known else None
            yield Fit(name, method, seed, estimator, place)


def _run(
    fits: list[Fit], tasks: dict[str, Task], n_jobs: int, scheduler: str
) -> Iterator[tuple[Fit, Outcome]]:
    if not fits:
        return
    if scheduler:
        jobs = _jobs(fits)
        finished = run_on_cluster(_calls(jobs, tasks), scheduler)
    else:
        # A worker has its own modules, variables and folder, so it gets only the known fits.
        here = _jobs(fit for fit in fits if not fit.place)
        anywhere = _jobs(fit for fit in fits if fit.place)
        jobs = here + anywhere
        finished = chain(
            run_in_parallel(_calls(here, tasks), n_jobs=1),
            run_in_parallel(_calls(anywhere, tasks), n_jobs if anywhere else 1),
        )
    with tqdm(total=len(fits), desc="Fitting", unit="fit", leave=False) as progress:
        for outcomes, job in zip(finished, jobs, strict=True):
            yield from ((fit, outcomes[fit.method]) for fit in job)
            progress.update(len(job))


def _jobs(fits: Iterable[Fit]) -> list[list[Fit]]:
    """One job for each sample."""
    jobs: dict[tuple[str, int], list[Fit]] = {}
    for fit in fits:
        jobs.setdefault((fit.task, fit.seed), []).append(fit)
    return list(jobs.values())


def _calls(jobs: list[list[Fit]], tasks: dict[str, Task]) -> Iterator[Any]:
    for job in jobs:
        task = tasks[job[0].task]
        seed = task.first_seed + job[0].seed
        estimators = {fit.method: fit.estimator for fit in job}
        yield joblib.delayed(run_job)(task.draw(seed), task.test, estimators, seed)


def _collect(fits: list[Fit], outcomes: dict[Any, Outcome], tasks: dict[str, Task]) -> Comparison:
    names = ["task", "method", "seed"]
    named = {(fit.task, fit.method, fit.seed): outcomes[fit.key] for fit in fits}
    sums = pd.concat({name: outcome.sums for name, outcome in named.items()}, names=names)
    index = pd.MultiIndex.from_tuples(list(named), names=names)
    trust = pd.DataFrame([outcome.trust for outcome in named.values()], index)
    sums = sums.reset_index(names).reset_index(drop=True)
    lineages = {name: Lineage(task.station_months, task.first_seed) for name, task in tasks.items()}
    return Comparison(sums, trust.reset_index(), lineages)
