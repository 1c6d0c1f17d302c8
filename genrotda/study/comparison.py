"""`Comparison`: what `compare` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import pandas as pd

from genrotda.study.intervals import Interval, Lineage, groups_of, interval_over_tasks
from genrotda.study.scores import SCORES, scores_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The scores that can be compared day by day, and what each sums.
PAIRED = {"mae": "absolute", "mae_whole": "absolute_whole", "mse": "squared", "rmse": "squared"}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The errors of each task, method and seed. Start with `scores`, `summary` and `against`."""

    sums: pd.DataFrame  # as `error_sums` gives them
    trust: pd.DataFrame  # unlabelled rows that were `injected` as abnormal, `distrusted`, `caught`
    lineages: dict[str, Lineage]  # for each task

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each task, method and seed, with mae, mae_whole, rmse, r2 and bias."""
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

    def plot(self, reference: str, score: str = "mae") -> "Figure":
        """`against` as a figure."""
        from genrotda.show.plots import differences_figure  # here, as workers never draw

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
        return _scores_by(self._sums_by(grouping), ["group", "method"]).mae.unstack()

    def daily(self, method: str, score: str = "mae") -> pd.DataFrame:
        """One method's score, days by (task, seed). A column's mean is that fit's score."""
        if score not in PAIRED:
            raise ValueError(f"score must be one of {list(PAIRED)}, not {score!r}.")
        days = self._days
        if method not in days.method.unique():
            raise ValueError(f"No method {method!r}; there are {list(days.method.unique())}.")
        days = days[days.method == method]

        # Days differ in their rows, and tasks in their days. So each day holds the task's score,
        # plus how far it pulls on that score. With equal days, that is simply the day's score.
        errors = days.pivot_table(PAIRED[score], "group", ["task", "seed"], fill_value=0)
        rows = days.pivot_table("rows", "group", ["task", "seed"], fill_value=0)
        overall = errors.sum() / rows.sum()
        per_day = overall + (errors - overall * rows) / rows.mean()
        if score == "rmse":  # a small change in the MSE moves its root by change / (2 × root)
            root = np.sqrt(overall)
            per_day = root + ((per_day - overall) / (2 * root)).fillna(0)
        return per_day.rename_axis("day")

    @cached_property
    def _days(self) -> pd.DataFrame:
        return self._sums_by("day")

    def _sums_by(self, grouping: str) -> pd.DataFrame:
        return self.sums[self.sums.by == grouping]

    def __repr__(self) -> str:
        return self.summary().round(4).to_string()


def _scores_by(sums: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return scores_of(sums.groupby(keys, sort=False).sum(numeric_only=True))
