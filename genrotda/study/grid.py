"""Run the grid of tasks, methods and seeds, except for the fits that the cache has."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import joblib
import pandas as pd
from tqdm import tqdm

from genrotda.study import cache
from genrotda.study.comparison import Comparison
from genrotda.study.fingerprints import Fingerprint, fingerprint
from genrotda.study.intervals import Lineage
from genrotda.study.jobs import Outcome, run_job
from genrotda.study.samples import Task
from genrotda.study.workers import run_in_parallel


class Fit(NamedTuple):
    """One method on one sample of one task."""

    task: str
    method: str
    seed: int
    estimator: Any
    key: Path  # equal for equal fits, and the place of the result in the cache
    storable: bool


def run_grid(
    tasks: dict[str, Task],
    estimators: dict[tuple[str, str], Any],
    seeds: int,
    n_jobs: int,
    scheduler: str,
    use_cache: bool,
) -> Comparison:
    """`estimators` has one for each task and method. A fit is stored as soon as its job ends."""
    fits, own_code = [], set()
    for (task, method), estimator in estimators.items():
        known = fingerprint(estimator)
        digest, has_own_code = known or Fingerprint(uuid4().hex, has_own_code=True)
        storable = use_cache and known is not None
        if has_own_code:
            own_code.add(digest)
        for seed in range(seeds):
            key = cache.place(tasks[task].fingerprint, digest, tasks[task].first_seed + seed)
            fits.append(Fit(task, method, seed, estimator, key, storable))

    outcomes = {fit.key: cache.load(fit.key) for fit in fits if fit.storable}
    missing = [fit for fit in fits if outcomes.get(fit.key) is None]
    for fit, outcome in _run(missing, tasks, n_jobs, scheduler, sorted(own_code)):
        outcomes[fit.key] = outcome
        if fit.storable:
            cache.store(fit.key, outcome)
    return _collect(fits, outcomes, tasks)


def _run(
    fits: list[Fit], tasks: dict[str, Task], n_jobs: int, scheduler: str, own_code: list[str]
) -> Iterator[tuple[Fit, Outcome]]:
    """One job for each sample. Equal fits under several names run once."""
    distinct = {fit.key: fit for fit in fits}
    jobs: dict[tuple[str, int], list[Fit]] = {}
    for fit in distinct.values():
        jobs.setdefault((fit.task, fit.seed), []).append(fit)
    if not jobs:
        return
    calls = (_call(tasks[task], seed, job) for (task, seed), job in jobs.items())
    finished = run_in_parallel(calls, n_jobs, scheduler, own_code)
    with tqdm(total=len(distinct), desc="Fitting", unit="fit", leave=False) as progress:
        for outcomes, job in zip(finished, jobs.values(), strict=True):
            yield from ((fit, outcomes[fit.method]) for fit in job)
            progress.update(len(job))


def _call(task: Task, number: int, job: list[Fit]) -> Any:
    seed = task.first_seed + number
    estimators = {fit.method: fit.estimator for fit in job}
    return joblib.delayed(run_job)(task.draw(seed), task.test, estimators, seed)


def _collect(fits: list[Fit], outcomes: dict[Path, Outcome], tasks: dict[str, Task]) -> Comparison:
    names = ["task", "method", "seed"]
    named = {(fit.task, fit.method, fit.seed): outcomes[fit.key] for fit in fits}
    sums = pd.concat({name: outcome.sums for name, outcome in named.items()}, names=names)
    index = pd.MultiIndex.from_tuples(list(named), names=names)
    trust = pd.DataFrame([outcome.trust for outcome in named.values()], index)
    sums = sums.reset_index(names).reset_index(drop=True)
    lineages = {name: Lineage(task.station_months, task.first_seed) for name, task in tasks.items()}
    return Comparison(sums, trust.reset_index(), lineages)
