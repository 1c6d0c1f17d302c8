"""What a run will do: which notebooks, with which parameters, on which files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from genrotda.run.manifest import describe
from genrotda.show.labels import label
from genrotda.study.months import Months
from genrotda.study.settings import Settings


@dataclass
class Plan:
    notebooks: list[Path]
    given: dict[str, Any]
    simulated: bool = False
    inputs: list[dict[str, Any]] = field(default_factory=list)  # the files of the study's months

    @property
    def settings(self) -> Settings:
        return Settings.checked(**self.given)


def make_plan(notebooks: list[Path], given: dict[str, Any]) -> Plan:
    """Get and read the months once, for all notebooks."""
    settings = Settings.checked(**given)
    if not any(reads_months(source, settings) for source in notebooks):
        return Plan(notebooks, given, settings.simulated)

    months = Months(settings)
    for month, reason in months.missing.items():
        print(f"Missing {month}: {reason}.")
    print(f"Main task: {label(months)}. Tasks in all: {len(months.pairs)}.", flush=True)
    origin = months.origin
    files = {file for month in months.demand for file in origin.files(settings.system, month)}
    if not settings.data:  # so that no notebook asks the bucket again
        given = given | ({"simulated": True} if origin.simulated else {"data": str(origin.path)})
    return Plan(notebooks, given, origin.simulated, describe(sorted(files)))


def reads_months(source: Path, settings: Settings) -> bool:
    """The overview needs no data, and notebook 11 none of ours if it gets the user's."""
    return source.stem != "00_overview" and not reads_own_data(source, settings)


def reads_own_data(source: Path, settings: Settings) -> bool:
    return source.stem == "11_your_own_data" and bool(settings.before)
