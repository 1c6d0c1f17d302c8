"""`Study`: a notebook's parameters, and the data and experiments that follow from them."""

import calendar
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from genrotda.study.experiments import Trial, run_trials
from genrotda.study.parameters import checked
from genrotda.study.periods import Origin, find_origin, read_months, year_pairs
from genrotda.study.tasks import Sample, Task, make_task


@dataclass
class Study:
    """The parameters that notebooks 01-11 share; docs/running.md describes each."""

    data: str
    simulated: bool
    system: str
    month: int
    years: list[int]
    timezone: str
    min_seconds: float
    min_trips: int
    unlabelled_from: int
    test_from: int
    n_source: int
    n_labelled: int
    n_unlabelled: int
    keep_mass: float
    reg: float
    target_weight: float
    seeds: int
    n_jobs: int
    scheduler: str

    @classmethod
    def of(cls, parameters: dict[str, Any]) -> Self:
        """Take the parameters out of a notebook's `globals()`."""
        study = cls(**{f.name: checked(f.name, parameters[f.name]) for f in fields(cls)})
        if study.unlabelled_from >= study.test_from:
            raise ValueError("unlabelled_from must be an earlier day than test_from.")
        return study

    @property
    def months(self) -> list[str]:
        return [f"{year}-{self.month:02}" for year in sorted(set(self.years))]

    @cached_property
    def origin(self) -> Origin:
        return find_origin(self.data, self.simulated, self.system, self.months)

    @cached_property
    def _read(self) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
        options = self.min_seconds, self.timezone, self.test_from
        return read_months(self.origin, self.system, self.months, *options)

    @property
    def demand(self) -> dict[str, pd.DataFrame]:
        """The demand table of each month at hand."""
        return self._read[0]

    @property
    def missing(self) -> dict[str, str]:
        """The months not at hand, and why."""
        return self._read[1]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Source and target month of each task, the main one last."""
        return year_pairs(list(self.demand))

    def task(self, source: str, target: str) -> Task:
        split = self.min_trips, self.unlabelled_from, self.test_from
        name = f"{source[:4]} → {target[:4]}"
        return make_task(name, self.demand[source], self.demand[target], *split)

    @cached_property
    def main(self) -> Task:
        return self.task(*self.pairs[-1])

    @cached_property
    def tasks(self) -> list[Task]:
        return [*(self.task(*pair) for pair in self.pairs[:-1]), self.main]

    @property
    def label(self) -> str:
        """Data set and main task, for titles."""
        return f"{self.place} {self.main.name}"

    @property
    def place(self) -> str:
        return f"{self.origin.city(self.system)}, {calendar.month_name[self.month]}"

    @property
    def beside_the_paper(self) -> str:
        """What to tell a reader wherever the paper's figures stand beside ours."""
        if self.label in ("Jersey City, March 2025 → 2026", "New York, March 2025 → 2026"):
            return "Both are for March 2025 → 2026, but the sampling and the models are our own."
        return (
            f"The paper's figures are for Citi Bike, March 2025 → 2026. Ours are for {self.label}, "
            "a different task, so compare the order of the methods and not the size of the errors."
        )

    @property
    def sizes(self) -> dict[str, Any]:
        return {n: getattr(self, n) for n in ("n_source", "n_labelled", "n_unlabelled")}

    @property
    def settings(self) -> dict[str, Any]:
        """The parameters that go to `GenROTDA`."""
        return {n: getattr(self, n) for n in ("keep_mass", "reg", "target_weight")}

    def sample(self, seed: int = 0, **changes: Any) -> Sample:
        """One draw from the main task."""
        return self.main.draw(seed, **self.sizes | changes)

    def run(self, trials: list[Trial], seeds: int | None = None) -> pd.DataFrame:
        """Run the trials, with the study's parameters wherever they set none of their own."""
        filled = [
            replace(
                trial,
                models={name: self.settings | own for name, own in trial.models.items()},
                sample=self.sizes | trial.sample,
            )
            for trial in trials
        ]
        return run_trials(filled, seeds or self.seeds, self.n_jobs, self.scheduler)
