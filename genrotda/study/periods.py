"""Find the study's months: in a folder, in the bucket, or in a simulated city."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from genrotda.data import simulate
from genrotda.data.demand import read_demand
from genrotda.data.download import BucketUnreachableError, bundle_year, download, system_of
from genrotda.data.files import NoTripsError, list_files, named_month
from genrotda.project import cache_root, project_root
from genrotda.study import cache
from genrotda.study.provenance import READING_CODE, file_hash
from genrotda.study.settings import Settings

CITIES = {"jc": "Jersey City", "nyc": "New York"}


@dataclass
class Origin:
    """The folder or file that the months are read from."""

    path: Path
    simulated: bool
    missing: dict[str, str] = field(default_factory=dict)

    def files(self, system: str, month: str | None = None) -> list[Path]:
        """The files that may hold `month`; of two Citi Bike systems, those of `system`."""
        files = list_files(self.path)
        if set(CITIES) <= {system_of(file.name) for file in files}:
            files = [file for file in files if system_of(file.name) in (None, system)]
        if month is None:
            return files
        # A neighbouring month's file is left out, so a month is the same beside any others.
        return [
            file
            for file in files
            if stated_month(file) in (None, month)
            and bundle_year(file.name) in (None, int(month[:4]))
        ]

    def city(self, system: str) -> str:
        if self.simulated:
            return "Simulated city"
        found = {system_of(file.name) for file in self.files(system)} - {None}
        return CITIES[str(found.pop())] if found else "Your data"


def stated_month(file: Path) -> str | None:
    """The month in a Citi Bike file's name, or in that of counts such as JC-202501-counts.csv."""
    if counts := re.match(r"JC-(20\d\d)(\d\d)-[a-z]", file.name):
        return f"{counts[1]}-{counts[2]}"
    month = named_month(file.name)
    return str(month) if month else None


def downloads_of(system: str) -> Path:
    return cache_root() / "downloads" / system


def find_origin(data: str, simulated: bool, system: str, months: list[str]) -> Origin:
    """`data` if given; else the download; the simulated city if asked for, or if offline."""
    if data and simulated:
        raise ValueError("Choose data or simulated, not both.")
    if data:
        path = project_root() / Path(data).expanduser()
        return Origin(path, all(simulate.is_simulated(file.name) for file in list_files(path)))
    if not simulated:
        folder = downloads_of(system)
        try:
            return Origin(folder, False, download(system, months, folder))
        except BucketUnreachableError as cause:
            print(f"Nothing is cached and {cause}. Running on a SIMULATED city instead.")
    version = file_hash(Path(simulate.__file__))[:12]
    folder = cache_root() / "simulated" / f"{system}-{version}"
    for month in months:
        simulate.write_simulated_month(folder, month, *simulate.SIZES[system])
    return Origin(folder, True)


def read_months(
    origin: Origin, months: list[str], settings: Settings
) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
    """The demand table of each usable month, and for the others the reason."""
    found, missing = {}, {}
    for month in tqdm(months, "Reading months", leave=False, delay=5):
        demand = _read_month(origin.files(settings.system, month), month, settings)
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
    min_seconds, timezone = settings.min_seconds, settings.timezone or None
    contents = [(file.name, file_hash(file)) for file in files]
    place = cache.place(READING_CODE, month, contents, min_seconds, timezone)
    demand = cache.load(place)
    if demand is None:
        try:
            demand = read_demand(files, month, min_seconds=min_seconds, timezone=timezone)
        except NoTripsError:
            demand = pd.DataFrame()
        cache.store(place, demand)
    return demand
