"""The study's months, and the tasks that they give."""

import calendar
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from genrotda.study.origin import CITIES, Origin, find_origin, stated_month
from genrotda.study.settings import Settings
from genrotda.study.tasks import Task, day_number, make_task

Pair = tuple[str, str]  # the source's month and the target's, such as "2024-03"
# Winter to summer and back, then two smaller steps: one up and one down.
ACROSS_SEASONS = [
    ("2025-01", "2025-07"),
    ("2025-06", "2026-01"),
    ("2025-03", "2025-06"),
    ("2025-08", "2025-11"),
]


class Months:
    """One calendar month in several years.

    Attributes
    ----------
    demand : the demand table of each month that was found
    missing : the other months, and why
    pairs : each task's name, and its two months; the main task comes last
    city, place : words for titles, such as "Jersey City" and "Jersey City, March"
    """

    def __init__(self, settings: Settings, origin: Origin | None = None) -> None:
        self.origin = origin or find_origin(settings, settings.main_months)
        if self.origin.by_contents:
            named = filter(None, map(stated_month, self.origin.files()))
            usable, _ = self.origin.read(sorted({*self.origin.by_contents, *named}))
            settings = for_months(list(usable), settings)
        self.settings = settings
        self.simulated = self.origin.simulated
        self.city = self.origin.city
        if settings.name:
            self.city = f"Simulated {settings.name}" if self.simulated else settings.name
        self.place = f"{self.city}, {calendar.month_name[settings.month]}"
        self.demand, self.missing = self.origin.read(settings.main_months)
        self._tasks: dict[str, Task] = {}

        pairs = _year_pairs(list(self.demand))
        if not pairs:
            found = ", ".join(self.origin.by_contents or self.demand) or "none of those asked for"
            raise ValueError(
                "The experiments need one month in two years at most two apart, and the data has "
                f"{found}. See the parameters years and month."
            )
        main = max(pairs, key=lambda pair: (-_years_apart(*pair), pair))  # the latest adjacent one
        pairs.sort(key=lambda pair: pair == main)
        self.pairs = {f"{source[:4]} → {target[:4]}": (source, target) for source, target in pairs}
        self.main_name = list(self.pairs)[-1]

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
    def main(self) -> Task:
        return self.task(self.main_name)

    def growth(self, name: str) -> float:
        """The target's mean demand before its test days, over the source's."""
        source, target = self.tables(name)
        early = target[day_number(target) < self.settings.test_from]
        return early.trips.mean() / source.trips.mean()

    @cached_property
    def _small_error(self) -> float:
        """Half a percent of a plain forecast's MAE before the test days, as 0.001, 0.002, 0.005, …

        That forecast is each station's mean at that hour of the day, so it favours no method.
        """
        rows = pd.concat([self.main.labelled, self.main.unlabelled])
        usual = rows.groupby(["station_id", rows.hour.dt.hour]).trips.transform("mean")
        error = max((rows.trips - usual).abs().mean(), 0.001)
        steps = [float(f"{digit}e{power}") for power in range(-6, 6) for digit in (1, 2, 5)]
        return min(steps, key=lambda step: abs(np.log(step / (0.005 * error))))

    @property
    def margin(self) -> float:
        """The smallest difference that matters. In another city, it follows the errors' size."""
        is_set = "margin" in self.settings.model_fields_set
        return self.settings.margin if is_set or self.is_our_city else self._small_error

    @property
    def digits(self) -> int:
        """The decimals that suit errors of this size: 4 where they are near one trip."""
        return digits_for(self._small_error)

    @cached_property
    def lesson(self) -> Task:
        """The task to teach on: the one whose demand changed most."""
        return self.task(max(self.pairs, key=lambda name: abs(np.log(self.growth(name)))))

    @property
    def lesson_and_main(self) -> dict[str, Task]:
        """Both tasks by name; only one if they are the same."""
        return {task.name: task for task in (self.lesson, self.main)}

    def label(self, name: str = "") -> str:
        """Such as "Jersey City, March 2024 → 2025". Without a name, the main task."""
        source, target = self.pairs[name or self.main_name]
        return f"{self.place} {source[:4]} → {target[:4]}"

    @property
    def has_papers_task(self) -> bool:
        """Whether the main task is the paper's."""
        is_citi_bike = self.origin.city in CITIES.values()
        return is_citi_bike and self.pairs[self.main_name] == ("2025-03", "2026-03")

    @property
    def is_our_city(self) -> bool:
        """Whether this is the data on which we chose our settings."""
        return self.origin.city == CITIES["jc"]

    @property
    def beside_the_paper(self) -> str:
        """What to tell a reader wherever the paper's figures stand beside ours."""
        if self.has_papers_task:
            return "Both are for March 2025 → 2026, but the sampling and the models are our own."
        return (
            "The paper's figures are for Citi Bike, March 2025 → 2026. Ours are for "
            f"{self.label()}, a different task, so compare the order of the methods and not the "
            "size of the errors."
        )


class Pairs(Months):
    """As `Months`, but with the further months too, and names such as "Mar 2024 → 2025".

    Attributes
    ----------
    same_month : the names of the pairs of one calendar month, one or two years apart
    papers_month, papers_years : those among them of the paper's month, and of 2025 → 2026
    across_seasons : the names of a few pairs of different seasons
    """

    def __init__(self, settings: Settings, origin: Origin | None = None) -> None:
        wanted = [*settings.main_months, *settings.other_months]
        super().__init__(settings, origin or find_origin(settings, wanted))
        demand, missing = self.origin.read(self.settings.other_months)
        self.demand |= demand
        self.missing |= missing

        same = _year_pairs(list(self.demand))
        across = [pair for pair in ACROSS_SEASONS if set(pair) <= set(self.demand)]
        self.main_name = _name_of(self.pairs[self.main_name])
        self.papers_month = [_name_of(pair) for pair in sorted(self.pairs.values())]
        self.same_month = [_name_of(pair) for pair in same]
        self.papers_years = [name for name in self.same_month if name.endswith("2025 → 2026")]
        self.across_seasons = [_name_of(pair) for pair in across]
        self.pairs = {_name_of(pair): pair for pair in same + across}

    @classmethod
    def of(cls, name: str, demand: dict[str, pd.DataFrame], settings: Settings) -> Self:
        """Another place under the same protocol, from the demand table of each of its months."""
        protocol = settings.model_dump(exclude={"name", "month", "years", "more_months", "margin"})
        its_own = Settings(name=name, **protocol)
        return cls(its_own, Origin(None, its_own, simulated=False, given=demand))

    def tasks_of(self, names: list[str]) -> dict[str, Task]:
        return {name: self.task(name) for name in names}

    @property
    def tasks(self) -> dict[str, Task]:
        """The tasks that the claims are judged on."""
        return self.tasks_of(self.same_month)

    @property
    def has_papers_pairs(self) -> bool:
        """Whether these are the paper's nine pairs: Citi Bike's Marches of 2021 to 2026."""
        return self.has_papers_task and len(self.papers_month) == 9 and "2021-03" in self.demand

    def years_apart(self, name: str) -> int:
        return _years_apart(*self.pairs[name])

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

    @property
    def label_of_all(self) -> str:
        return f"{self.city}, {_counted(self.same_month)} of months"

    @property
    def label_of_month(self) -> str:
        return f"{self.place}, {_counted(self.papers_month)} of years"

    @property
    def label_of_panel(self) -> str:
        return f"{self.city}, a panel of {_counted(list(self.panel))}"


def for_months(months: list[str], settings: Settings) -> Settings:
    """`settings`, with the choice of months filled in from these, wherever it was left open."""
    is_set = settings.model_fields_set
    years = settings.years if "years" in is_set else sorted({int(month[:4]) for month in months})
    months = [month for month in months if int(month[:4]) in years]
    pairs_of_month = Counter(int(target[5:]) for _, target in _year_pairs(months))
    main = settings.month
    if "month" not in is_set and pairs_of_month and main not in pairs_of_month:
        [(main, _)] = pairs_of_month.most_common(1)
    more = months if settings.more_months is None else settings.more_months
    return settings.model_copy(update={"years": years, "month": main, "more_months": more})


def digits_for(margin: float) -> int:
    """One decimal more than the margin needs."""
    return max(1 - int(np.floor(np.log10(margin))), 1)


def _counted(pairs: list[str]) -> str:
    return "1 pair" if len(pairs) == 1 else f"{len(pairs)} pairs"


def _year_pairs(months: list[str]) -> list[Pair]:
    """Every pair of one calendar month, one or two years apart."""
    months = sorted(months, key=lambda month: (month[5:], month))
    same_month = [(one, other) for one in months for other in months if one[5:] == other[5:]]
    return [pair for pair in same_month if _years_apart(*pair) in (1, 2)]


def _years_apart(source: str, target: str) -> int:
    return int(target[:4]) - int(source[:4])


def _name_of(pair: Pair) -> str:
    """Such as "Mar 2024 → 2025", or "Jan 2025 → Jul 2025"."""
    source, target = (f"{calendar.month_abbr[int(month[5:])]} {month[:4]}" for month in pair)
    return f"{source} → {target[4:] if source[:3] == target[:3] else target}"
