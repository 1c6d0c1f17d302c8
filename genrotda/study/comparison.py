"""`Comparison`, which `compare` returns: its scores, and the 95% intervals of their differences.

Scores come from sums, which can be added over days, hours or stations.

Chance enters in two ways: by the days or pairs of months that we have, and by the samples that
the seeds draw. Each gets its own Student's t half-width, so that few seeds cannot hide behind many
days. The two are joined as independent errors are (Banerjee's interval), which errs on the wide
side.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.sparse.csgraph import connected_components

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The scores that can be compared day by day, and what each sums.
PAIRED = {"mae": "absolute", "mae_whole": "absolute_whole", "mse": "squared", "rmse": "squared"}
FEWEST_DAYS = 4
SCORES = ["mae", "mae_whole", "rmse", "r2", "bias"]


class Interval(NamedTuple):
    difference: float
    low: float
    high: float


class Lineage(NamedTuple):
    """What a task can have in common with another."""

    station_months: frozenset
    first_seed: int


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The errors of each task, method and seed. Start with `scores`, `summary` and `against`."""

    sums: pd.DataFrame  # as `error_sums` gives them
    trust: pd.DataFrame  # unlabelled rows that were `injected` as abnormal, `distrusted`, `caught`
    lineages: dict[str, Lineage]  # for each task

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each task, method and seed, with mae, mae_whole, rmse, r2 and bias.

        `mae_whole` scores `predict_median` if the method has it, or else `predict`, rounded.
        `bias` is the predicted total over the true total, minus 1.
        """
        return _scores_by(self._days, ["task", "method", "seed"]).reset_index()

    def summary(self) -> pd.DataFrame:
        """Each method's mean scores. Every task and seed counts the same."""
        return self.scores.groupby("method", sort=False)[SCORES].mean()

    def by_task(self, score: str = "mae") -> pd.DataFrame:
        """One score's mean over the seeds: a row for each task, and a column for each method."""
        return self.scores.pivot_table(score, "task", "method", sort=False)

    def against(self, reference: str, score: str = "mae") -> pd.DataFrame:
        """Each other method's score minus that of `reference`; below 0 is better.

        The intervals from `low` to `high` hold all together, with 95% confidence. Where the
        seeds or the days are too few to measure chance, they run from -inf to inf.
        `score` is "mae", "mae_whole", "mse" or "rmse".
        """
        base = self.daily(reference, score)
        others = [method for method in self.sums.method.unique() if method != reference]
        intervals = [self.interval(self.daily(m, score) - base, len(others)) for m in others]
        return pd.DataFrame(
            intervals, pd.Index(others, name="method"), columns=["difference", "low", "high"]
        )

    def interval(self, differences: pd.DataFrame, comparisons: int = 1) -> Interval:
        """The 95% interval of any difference between tables from `daily`."""
        return interval_over_tasks(differences, self.lineages, comparisons)

    @property
    def groups(self) -> pd.Series:
        """Each task's group. Tasks in different groups share no month."""
        return groups_of(self.lineages)

    @property
    def evidence(self) -> str:
        """A sentence on what an interval over these tasks rests on, and so what it speaks of."""
        pairs, groups = len(self.groups), self.groups.nunique()
        if groups > 1:
            return f"The intervals rest on {pairs} pairs, in {groups} groups that share no month."
        if self.sums.seed.nunique() == 1:
            return "With one seed and no independent pairs, there are no intervals."
        return "No two pairs here are independent, so the intervals speak of these months alone."

    def plot(self, reference: str, score: str = "mae") -> "Figure":
        """`against` as a figure."""
        from genrotda.study.dots import differences_figure  # here, as matplotlib is slow to import

        return differences_figure(self.against(reference, score), reference, score)

    def select(self, *tasks: str) -> Self:
        """The same comparison, for these tasks only."""
        known = list(self.sums.task.unique())
        if not tasks or not set(tasks) <= set(known):
            raise ValueError(f"Choose tasks from {known}, not {list(tasks)}.")
        sums, trust = (table[table.task.isin(tasks)] for table in (self.sums, self.trust))
        return type(self)(sums, trust, {task: self.lineages[task] for task in tasks})

    def mae_by(self, grouping: Literal["day", "hour", "size"]) -> pd.DataFrame:
        """The MAE for each day, hour of the day or station size, with a column for each method."""
        return _scores_by(self.sums[self.sums.by == grouping], ["group", "method"]).mae.unstack()

    def daily(self, method: str, score: str = "mae") -> pd.DataFrame:
        """One method's score, days by (task, seed). A column's mean is that fit's score."""
        if score not in PAIRED:
            raise ValueError(f"score must be one of {list(PAIRED)}, not {score!r}.")
        known = list(self._by_day.columns.unique("method"))
        if method not in known:
            raise ValueError(f"No method {method!r}; there are {known}.")

        # Days differ in their rows, and tasks in their days. So each day holds the task's score,
        # plus how far it pulls on that score. With equal days, that is simply the day's score.
        errors, rows = self._by_day[PAIRED[score], method], self._by_day["rows", method]
        overall = errors.sum() / rows.sum()
        per_day = overall + (errors - overall * rows) / rows.mean()
        if score == "rmse":  # a small change in the MSE moves its root by change / (2 × root)
            root = np.sqrt(overall)
            per_day = root + ((per_day - overall) / (2 * root)).fillna(0)
        return per_day.rename_axis("day")

    @cached_property
    def _days(self) -> pd.DataFrame:
        return self.sums[self.sums.by == "day"]

    @cached_property
    def _by_day(self) -> pd.DataFrame:
        sums = ["rows", *set(PAIRED.values())]
        return self._days.pivot_table(sums, "group", ["method", "task", "seed"], fill_value=0)

    def __repr__(self) -> str:
        return self.summary().round(4).to_string()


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


def groups_of(tasks: Mapping[str, Any]) -> pd.Series:
    """A number for each `Task` or `Lineage`. Those that shared months link get the same one."""
    seen = [task.station_months for task in tasks.values()]
    linked = np.array([[not one.isdisjoint(other) for one in seen] for other in seen])
    _, numbers = connected_components(linked, directed=False)
    return pd.Series(numbers, index=list(tasks))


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


def score(trips: ArrayLike, predicted: ArrayLike, whole: ArrayLike) -> pd.Series:
    """The five scores of one forecast. `whole`, such as its median, is rounded for `mae_whole`."""
    sums = _terms(trips, predicted, whole).sum().to_frame().T
    return _scores_by(sums.assign(of="all rows"), ["of"]).iloc[0]


def scores_of(trips: ArrayLike, predictions: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """The MAE, RMSE and bias of several forecasts of the same rows."""
    scores = {name: score(trips, values, values) for name, values in predictions.items()}
    return pd.DataFrame(scores).T[["mae", "rmse", "bias"]].rename_axis("method")


def error_sums(test: pd.DataFrame, predicted: ArrayLike, whole: ArrayLike) -> pd.DataFrame:
    """Sums for each `group`, three times: `by` day, by hour of the day, and by station size."""
    terms = _terms(test.trips, predicted, whole)
    groupings = {"day": test.day, "hour": test.hour.dt.hour, "size": test["size"]}
    sums = {by: terms.groupby(group.to_numpy()).sum() for by, group in groupings.items()}
    return pd.concat(sums, names=["by", "group"]).reset_index()


def _scores_by(sums: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    total = sums.groupby(keys, sort=False).sum(numeric_only=True)
    spread = total.trips_squared - total.trips**2 / total.rows
    return pd.DataFrame(
        {
            "mae": total.absolute / total.rows,
            "mae_whole": total.absolute_whole / total.rows,
            "rmse": np.sqrt(total.squared / total.rows),
            "r2": 1 - total.squared / spread,
            "bias": total.predicted / total.trips - 1,
        }
    )


def _terms(trips: ArrayLike, predicted: ArrayLike, whole: ArrayLike) -> pd.DataFrame:
    trips, predicted = np.asarray(trips, float), np.asarray(predicted, float)
    return pd.DataFrame(
        {
            "rows": 1,
            "absolute": np.abs(predicted - trips),
            "absolute_whole": np.abs(np.asarray(whole, float).round() - trips),
            "squared": (predicted - trips) ** 2,
            "predicted": predicted,
            "trips": trips,
            "trips_squared": trips**2,
        }
    )
