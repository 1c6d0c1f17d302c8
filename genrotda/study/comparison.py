"""`Comparison`: what `compare` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import pandas as pd

from genrotda.study.intervals import paired_interval
from genrotda.study.scores import SCORES, scores_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The scores that are a mean over rows, and so can be compared day by day; and what each sums.
PAIRED = {"mae": "absolute", "mae_whole": "absolute_whole", "mse": "squared"}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The errors of each task, method and seed. Start with `scores`, `summary` and `against`."""

    sums: pd.DataFrame  # as `error_sums` gives them
    trust: pd.DataFrame  # unlabelled rows that were `injected` as abnormal, `distrusted`, `caught`

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each task, method and seed, with mae, mae_whole, rmse, r2 and bias."""
        return scores_of(self._sums_by("day"), ["task", "method", "seed"]).reset_index()

    def summary(self) -> pd.DataFrame:
        """Each method's mean scores. Every task and seed counts the same."""
        return self.scores.groupby("method", sort=False)[SCORES].mean()

    def against(self, reference: str, score: str = "mae") -> pd.DataFrame:
        """Each other method's score minus that of `reference`; below 0 is better.

        The intervals from `low` to `high` hold all together, with 95% confidence.
        `score` is "mae", "mae_whole" or "mse".
        """
        base = self.daily(reference, score)
        others = [method for method in self.sums.method.unique() if method != reference]
        intervals = [paired_interval(self.daily(m, score) - base, len(others)) for m in others]
        return pd.DataFrame(
            intervals, pd.Index(others, name="method"), columns=["difference", "low", "high"]
        )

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
        return type(self)(sums, trust)

    def mae_by(self, grouping: Literal["day", "hour", "size"]) -> pd.DataFrame:
        """The MAE for each day, hour of the day or station size, with a column for each method."""
        return scores_of(self._sums_by(grouping), ["group", "method"]).mae.unstack()

    def daily(self, method: str, score: str = "mae") -> pd.DataFrame:
        """One method's score, days by seeds, averaged over the tasks. Its mean is the score."""
        if score not in PAIRED:
            raise ValueError(f"score must be one of {list(PAIRED)}, not {score!r}.")
        days = self._sums_by("day")
        if method not in set(days.method):
            raise ValueError(f"No method {method!r}; there are {list(days.method.unique())}.")
        days = days[days.method == method]

        # Days differ in their rows, and tasks in their days. So each day holds the task's score,
        # plus how far it pulls on that score. With equal days, that is simply the day's score.
        errors = days.pivot_table(PAIRED[score], "group", ["task", "seed"], fill_value=0)
        rows = days.pivot_table("rows", "group", ["task", "seed"], fill_value=0)
        overall = errors.sum() / rows.sum()
        per_day = overall + (errors - overall * rows) / rows.mean()
        return per_day.T.groupby("seed").mean().T.rename_axis("day")

    def _sums_by(self, grouping: str) -> pd.DataFrame:
        return self.sums[self.sums.by == grouping]

    def __repr__(self) -> str:
        return self.summary().round(4).to_string()
