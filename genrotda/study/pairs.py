"""`Pairs`: the paper's month in each year, and the further months that give more evidence."""

import calendar
from functools import cached_property

import numpy as np

from genrotda.study.months import Months, Pair
from genrotda.study.periods import read_months, stated_month
from genrotda.study.samples import Task
from genrotda.study.settings import Settings

PAPERS_YEARS = "2025 → 2026"
# Winter to summer and back, then two smaller steps: one up and one down.
ACROSS_SEASONS = [
    ("2025-01", "2025-07"),
    ("2025-06", "2026-01"),
    ("2025-03", "2025-06"),
    ("2025-08", "2025-11"),
]


class Pairs(Months):
    """As `Months`, but with the further months too, and names such as "Mar 2024 → 2025".

    Attributes
    ----------
    same_month : the names of the pairs of one calendar month, one or two years apart
    papers_month : those among them of the paper's month
    across_seasons : the names of a few pairs of different seasons
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, also_fetch=settings.other_months)
        self._read_other_months()
        main = self.pairs[self.main_name]
        papers = self.pairs.values()
        same = [
            (source, target)
            for source in sorted(self.demand, key=lambda month: (month[5:], month))
            for target in sorted(self.demand)
            if source[5:] == target[5:] and int(target[:4]) - int(source[:4]) in (1, 2)
        ]
        across = [pair for pair in ACROSS_SEASONS if set(pair) <= set(self.demand)]

        self.main_name = name_of(main)
        self.papers_month = [name_of(pair) for pair in sorted(papers)]
        self.same_month = [name_of(pair) for pair in same]
        self.across_seasons = [name_of(pair) for pair in across]
        self.pairs = {name_of(pair): pair for pair in same + across}

    def _read_other_months(self) -> None:
        settings, wanted = self.settings, self.settings.other_months
        origin = self.origin
        if settings.more_months is None:  # or a large file of the user's is read 22 more times
            named = {stated_month(file) for file in origin.files(settings.system)}
            absent = [month for month in wanted if month not in named]
            self.missing |= {
                month: origin.missing.get(month, "no file is named for the month")
                for month in absent
            }
            wanted = [month for month in wanted if month in named]
        demand, missing = read_months(origin, wanted, settings)
        self.demand |= demand
        self.missing |= missing

    def tasks_of(self, names: list[str]) -> dict[str, Task]:
        return {name: self.task(name) for name in names}

    @property
    def tasks(self) -> dict[str, Task]:
        """The tasks that the claims are judged on."""
        return self.tasks_of(self.same_month)

    @property
    def papers_years(self) -> list[str]:
        return [name for name in self.same_month if name.endswith(PAPERS_YEARS)]

    @cached_property
    def panel(self) -> dict[str, Task]:
        """A few pairs that share no month, chosen without a look at any score.

        The main task comes first, then the paper's years, then the largest changes in demand.
        """
        by_change = sorted(self.same_month, key=lambda name: -abs(np.log(self.growth(name))))
        chosen: list[str] = []
        for name in [self.main_name, *self.papers_years, *by_change]:
            taken = {month for other in chosen for month in self.pairs[other]}
            if taken.isdisjoint(self.pairs[name]):
                chosen.append(name)
        return self.tasks_of(chosen[: self.settings.panel_pairs])


def name_of(pair: Pair) -> str:
    """Such as "Mar 2024 → 2025", or "Jan 2025 → Jul 2025"."""
    source, target = (f"{calendar.month_abbr[int(month[5:])]} {month[:4]}" for month in pair)
    return f"{source} → {target[4:] if source[:3] == target[:3] else target}"
