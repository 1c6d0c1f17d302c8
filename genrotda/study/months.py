"""`Months`: the demand tables that the settings ask for, and the tasks that they give."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from genrotda.study.periods import find_origin, read_months
from genrotda.study.samples import Task
from genrotda.study.settings import Settings
from genrotda.study.tasks import day_number, make_task

Pair = tuple[str, str]  # the source's month and the target's, such as "2024-03"


class Months:
    """One calendar month in several years.

    Attributes
    ----------
    demand : the demand table of each month that was found
    missing : the other months, and why
    pairs : each task's name, and its two months; the main task comes last
    """

    def __init__(self, settings: Settings, also_fetch: Sequence[str] = ()) -> None:
        wanted = settings.main_months
        self.settings = settings
        fetched = [*wanted, *also_fetch]
        self.origin = find_origin(settings.data, settings.simulated, settings.system, fetched)
        self.simulated = self.origin.simulated
        self.demand, self.missing = read_months(self.origin, wanted, settings)
        self.pairs = {f"{a[:4]} → {b[:4]}": (a, b) for a, b in year_pairs(list(self.demand))}
        self.main_name = list(self.pairs)[-1]
        self._tasks: dict[str, Task] = {}

    def tables(self, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The task's two demand tables."""
        source, target = self.pairs[name]
        return self.demand[source], self.demand[target]

    def task(self, name: str) -> Task:
        if name not in self._tasks:
            task = make_task(name, *self.tables(name), self.settings)
            self._tasks[name] = replace(task, first_seed=self._first_seed(name))
        return self._tasks[name]

    def _first_seed(self, name: str) -> int:
        """Each target month has seeds of its own, so that no seed's luck runs through all pairs."""
        _, target = self.pairs[name]
        _, main_target = self.pairs[self.main_name]
        return 0 if target == main_target else 1000 * int(target.replace("-", ""))

    @property
    def tasks(self) -> dict[str, Task]:
        return {name: self.task(name) for name in self.pairs}

    @property
    def main(self) -> Task:
        return self.task(self.main_name)

    def growth(self, name: str) -> float:
        """The target's mean demand before its test days, over the source's."""
        source, target = self.tables(name)
        early = target[day_number(target) < self.settings.test_from]
        return early.trips.mean() / source.trips.mean()

    @cached_property
    def lesson(self) -> Task:
        """The task to teach on: the one whose demand changed most."""
        return self.task(max(self.pairs, key=lambda name: abs(np.log(self.growth(name)))))

    @property
    def lesson_and_main(self) -> dict[str, Task]:
        """Both tasks by name; only one if they are the same."""
        return {task.name: task for task in (self.lesson, self.main)}


def year_pairs(months: list[str]) -> list[Pair]:
    """Every pair one or two years apart. The last is the main task: the latest adjacent pair."""
    gaps = {(a, b): int(b[:4]) - int(a[:4]) for a in months for b in months}
    pairs = sorted(pair for pair, gap in gaps.items() if gap in (1, 2))
    if not pairs:
        raise ValueError(
            f"The experiments need one month in two years at most two apart, and the data has "
            f"{', '.join(months) or 'none of those asked for'}. See the parameters years and month."
        )
    main = max(pairs, key=lambda pair: (-gaps[pair], pair))
    return [*(pair for pair in pairs if pair != main), main]
