"""What a run will do: which notebooks, with which parameters, on which files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from genrotda.run.manifest import describe
from genrotda.show.labels import label
from genrotda.study.pairs import Pairs
from genrotda.study.periods import find_origin, read_months
from genrotda.study.settings import Settings


@dataclass
class Plan:
    notebooks: list[Path]
    given: dict[str, Any]
    simulated: bool = False
    inputs: list[dict[str, Any]] = field(default_factory=list)  # the files of the study's months
    months: list[str] = field(default_factory=list)  # those that were found

    @property
    def settings(self) -> Settings:
        return Settings.checked(**self.given)


def make_plan(
    notebooks: list[Path], given: dict[str, Any], needed: list[str] | None = None
) -> Plan:
    """Get and read the months once, for all notebooks. The `needed` ones must all be there."""
    settings = Settings.checked(**given)
    if not any(reads_months(source, settings) for source in notebooks):
        return Plan(notebooks, given, settings.simulated)

    if needed:
        _require(needed, settings)
    months = Pairs(settings)
    for reason in dict.fromkeys(months.missing.values()):
        missing = [month for month, why in months.missing.items() if why == reason]
        print(f"Missing {', '.join(missing)}: {reason}.")
    print(f"Main task: {label(months)}. Pairs in all: {len(months.same_month)}.", flush=True)
    origin = months.origin
    files = {file for month in months.demand for file in origin.files(settings.system, month)}
    if not settings.data:  # so that no notebook asks the bucket again
        given = given | ({"simulated": True} if origin.simulated else {"data": str(origin.path)})
    return Plan(notebooks, given, origin.simulated, describe(sorted(files)), sorted(months.demand))


def _require(months: list[str], settings: Settings) -> None:
    origin = find_origin(settings.data, settings.simulated, settings.system, months)
    _, missing = read_months(origin, months, settings)
    if missing:
        raise ValueError(f"The study needs {', '.join(missing)}, which {origin.path} lacks.")


def reads_months(source: Path, settings: Settings) -> bool:
    """The overview needs no data, and notebook 11 none of ours if it gets the user's."""
    return source.stem != "00_overview" and not reads_own_data(source, settings)


def months_of(source: Path, settings: Settings, months: list[str]) -> list[str]:
    """Those of the study's months that this notebook reads. Only `Pairs` takes further ones."""
    if not reads_months(source, settings):
        return []
    if "Pairs" in source.read_text("utf-8"):
        return months
    return [month for month in months if month in settings.main_months]


def reads_own_data(source: Path, settings: Settings) -> bool:
    return source.stem == "11_your_own_data" and bool(settings.after)
