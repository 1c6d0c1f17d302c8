"""A 95% interval for the difference between two methods.

Chance enters in two ways: by the days or pairs of months that we have, and by the samples that
the seeds draw. Each gets its own Student's t half-width, so that few seeds cannot hide behind many
days. The two are joined as independent errors are (Banerjee's interval), which errs on the wide
side.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.sparse.csgraph import connected_components

FEWEST_DAYS = 4


class Interval(NamedTuple):
    difference: float
    low: float
    high: float


class Lineage(NamedTuple):
    """What a task can have in common with another."""

    station_months: frozenset
    first_seed: int


def interval_over_days(differences: pd.Series, comparisons: int = 1) -> Interval:
    """For methods that draw no sample, so that only the days are chance.

    It is Bonferroni-corrected for `comparisons`.
    """
    return _around(differences.mean(), _from_days(differences.dropna(), comparisons))


def paired_interval(differences: pd.DataFrame, comparisons: int = 1) -> Interval:
    """For one task: the mean of a days-by-seeds table, which speaks of that task's months."""
    table = differences.dropna(axis=1, how="all").dropna()
    by_day, by_seed = table.mean(axis=1), table.mean(axis=0)
    from_seeds = _half_width(by_seed.sem(), len(by_seed), comparisons)
    return _around(by_day.mean(), np.hypot(_from_days(by_day, comparisons), from_seeds))


def interval_over_tasks(
    differences: pd.DataFrame, lineages: Mapping[str, Lineage], comparisons: int = 1
) -> Interval:
    """For any number of tasks: the mean of a table of days by (task, seed).

    Groups of tasks that share no month are the independent evidence. With only one group, the
    days take their place, and the interval speaks of that group's months alone.
    """
    differences = differences.dropna(axis=1, how="all")
    scores = differences.mean().unstack("seed")  # tasks by seeds
    lineages = {task: lineages[task] for task in scores.index}
    group = groups_of(lineages)
    if group.nunique() == 1:
        return paired_interval(differences.T.groupby("seed").mean().T, comparisons)

    # The jackknife: how far does the mean move when a whole group is left out?
    by_task, count = scores.mean(axis=1), group.nunique()
    without = np.array([by_task[group != left_out].mean() for left_out in group.unique()])
    error = np.sqrt((count - 1) * np.mean((without - by_task.mean()) ** 2))
    from_groups = _half_width(error, count, comparisons)

    # The luck of a group's own seeds is in that spread already. That of shared seeds is not.
    first_seeds = [lineage.first_seed for lineage in lineages.values()]
    from_seeds = 0.0
    if group.groupby(first_seeds).nunique().max() > 1:
        from_seeds = _half_width(scores.mean().sem(), scores.shape[1], comparisons)
    return _around(by_task.mean(), np.hypot(from_groups, from_seeds))


def groups_of(lineages: Mapping[str, Lineage]) -> pd.Series:
    """A number for each task. Tasks that are linked by shared months get the same one."""
    seen = [lineage.station_months for lineage in lineages.values()]
    linked = np.array([[not one.isdisjoint(other) for one in seen] for other in seen])
    _, numbers = connected_components(linked, directed=False)
    return pd.Series(numbers, index=list(lineages))


def sides(differences: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    """The rows whose whole interval lies below zero, and the rows where it lies above."""
    return differences.index[differences.high < 0], differences.index[differences.low > 0]


def _from_days(by_day: pd.Series, comparisons: int) -> float:
    if len(by_day) < FEWEST_DAYS:
        return np.inf
    return _half_width(by_day.sem(), len(by_day), comparisons)


def _half_width(standard_error: float, count: int, comparisons: int) -> float:
    if count == 1:  # one draw cannot show how far another would be from it
        return np.inf
    return standard_error * stats.t.ppf(1 - 0.025 / comparisons, df=count - 1)


def _around(mean: float, half_width: float) -> Interval:
    return Interval(float(mean), float(mean - half_width), float(mean + half_width))
