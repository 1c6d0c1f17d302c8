"""The study's months, from a folder, the bucket or a simulated city, and their tasks."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from tqdm import tqdm

from genrotda import project
from genrotda.data import simulate
from genrotda.data.demand import read_demand
from genrotda.data.download import BucketUnreachableError, bundle_year, download, system_of
from genrotda.data.files import NoTripsError, list_files, named_month
from genrotda.study.settings import Settings
from genrotda.study.tasks import Task, day_number, make_task

Pair = tuple[str, str]  # the source's month and the target's, such as "2024-03"
CITIES = {"jc": "Jersey City", "nyc": "New York"}
# Winter to summer and back, then two smaller steps: one up and one down.
ACROSS_SEASONS = [
    ("2025-01", "2025-07"),
    ("2025-06", "2026-01"),
    ("2025-03", "2025-06"),
    ("2025-08", "2025-11"),
]
_READING_CODE = project.code_hash("data/*.py")  # now: a kernel can outlive an edit


class Months:
    """One calendar month in several years.

    Attributes
    ----------
    demand : the demand table of each month that was found
    missing : the other months, and why
    pairs : each task's name, and its two months; the main task comes last
    city, place : words for titles, such as "Jersey City" and "Jersey City, March"
    """

    def __init__(self, settings: Settings, also_fetch: Sequence[str] = ()) -> None:
        self.settings = settings
        self.origin = find_origin(settings, [*settings.main_months, *also_fetch])
        self.simulated = self.origin.simulated
        self.city = self.origin.city
        self.place = f"{self.city}, {calendar.month_name[settings.month]}"
        self.demand, self.missing = read_months(self.origin, settings.main_months, settings)
        self._tasks: dict[str, Task] = {}

        pairs = _year_pairs(list(self.demand))
        if not pairs:
            raise ValueError(
                "The experiments need one month in two years at most two apart, and the data has "
                f"{', '.join(self.demand) or 'none of those asked for'}. "
                "See the parameters years and month."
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
        return self.label() in [f"{city}, March 2025 → 2026" for city in CITIES.values()]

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

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, also_fetch=settings.other_months)
        # By default, a large file of the user's is not read 22 more times.
        named_only = settings.more_months is None
        demand, missing = read_months(self.origin, settings.other_months, settings, named_only)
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


@dataclass
class Origin:
    """The folder or file that the months are read from."""

    path: Path
    system: str
    simulated: bool
    missing: dict[str, str] = field(default_factory=dict)  # the months that the bucket lacks

    def files(self, month: str | None = None) -> list[Path]:
        """The files that may hold `month`; of two Citi Bike systems, those of ours."""
        files = list_files(self.path)
        if set(CITIES) <= {system_of(file.name) for file in files}:
            files = [file for file in files if system_of(file.name) in (None, self.system)]
        if month is None:
            return files
        # A neighbouring month's file is left out, so a month is the same beside any others.
        return [
            file
            for file in files
            if _stated_month(file) in (None, month)
            and bundle_year(file.name) in (None, int(month[:4]))
        ]

    @property
    def city(self) -> str:
        if self.simulated:
            return "Simulated city"
        found = {system_of(file.name) for file in self.files()} - {None}
        return CITIES[str(found.pop())] if found else "Your data"


def _stated_month(file: Path) -> str | None:
    """The month in a Citi Bike file's name, or in that of counts such as JC-202501-counts.csv."""
    if counts := re.match(r"JC-(20\d\d)(\d\d)-[a-z]", file.name):
        return f"{counts[1]}-{counts[2]}"
    month = named_month(file.name)
    return str(month) if month else None


def downloads_of(system: str) -> Path:
    return project.cache_root() / "downloads" / system


def find_origin(settings: Settings, months: list[str]) -> Origin:
    """`data` if given; else the download; the simulated city if asked for, or if offline."""
    system = settings.system
    if settings.data and settings.simulated:
        raise ValueError("Choose data or simulated, not both.")
    if path := settings.path("data"):
        simulated = all(simulate.is_simulated(file.name) for file in list_files(path))
        return Origin(path, system, simulated)
    if not settings.simulated:
        folder = downloads_of(system)
        try:
            return Origin(folder, system, False, download(system, months, folder))
        except BucketUnreachableError as cause:
            print(f"Nothing is cached and {cause}. Running on a SIMULATED city instead.")
    version = project.file_hash(Path(simulate.__file__))[:12]
    folder = project.cache_root() / "simulated" / f"{system}-{version}"
    for month in months:
        simulate.write_simulated_month(folder, month, *simulate.SIZES[system])
    return Origin(folder, system, True)


def read_months(
    origin: Origin, months: list[str], settings: Settings, named_only: bool = False
) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
    """The demand table of each usable month, and for the others the reason."""
    found, missing = {}, {}
    for month in tqdm(months, "Reading months", leave=False, delay=5):
        files = origin.files(month)
        if named_only and month not in map(_stated_month, files):
            missing[month] = origin.missing.get(month, "no file is named for the month")
            continue
        demand = _read_month(files, month, settings)
        if demand.empty:
            missing[month] = origin.missing.get(month, "no trips in the data")
            continue
        days = demand.hour.dt.day
        if days.min() > 6 or days.max() < settings.test_from:
            missing[month] = f"trips on days {days.min()} to {days.max()} only"
        else:
            found[month] = demand
    return found, missing


def _read_month(files: list[Path], month: str, settings: Settings) -> pd.DataFrame:
    """Empty if the files have no trip in that month."""
    if not files:
        return pd.DataFrame()
    options: dict = {"min_seconds": settings.min_seconds, "timezone": settings.timezone or None}
    contents = [(file.name, project.file_hash(file)) for file in files]
    key = f"{_READING_CODE}/{joblib.hash([month, contents, options])}"
    demand = project.load_result(key)
    if demand is None:
        try:
            demand = read_demand(files, month, **options)
        except NoTripsError:
            demand = pd.DataFrame()
        project.store_result(key, demand)
    return demand
