"""Where the study's months come from: a folder, the bucket or a simulated city."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from tqdm import tqdm

from genrotda import project
from genrotda.data import simulate
from genrotda.data.demand import read_demand, read_each_month
from genrotda.data.download import BucketUnreachableError, bundle_year, download, fetch, system_of
from genrotda.data.files import NoTripsError, list_files, named_month
from genrotda.study.settings import Settings

CITIES = {"jc": "Jersey City", "nyc": "New York"}
_READING_CODE = project.code_hash("data/*.py")  # now: a kernel can outlive an edit


@dataclass
class Origin:
    """The folder or file that the months are read from; or the tables that the caller has read."""

    path: Path | None
    settings: Settings
    simulated: bool
    missing: dict[str, str] = field(default_factory=dict)  # the months that the bucket lacks
    given: dict[str, pd.DataFrame] = field(default_factory=dict)

    def files(self, month: str | None = None) -> list[Path]:
        """The files that may hold `month`; of two Citi Bike systems, those of ours."""
        files = list_files(self.path) if self.path else []
        if set(CITIES) <= {system_of(file.name) for file in files}:
            files = [file for file in files if system_of(file.name) in (None, self.settings.system)]
        if month is None:
            return files
        # A neighbouring month's file is left out, so a month is the same beside any others.
        return [
            file
            for file in files
            if stated_month(file) in (None, month)
            and bundle_year(file.name) in (None, int(month[:4]))
        ]

    @property
    def city(self) -> str:
        """As far as the files' names tell it."""
        if self.simulated:
            return "Simulated city"
        found = {system_of(file.name) for file in self.files()} - {None}
        return CITIES[str(found.pop())] if found else "Your data"

    def read(self, months: list[str]) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
        """The demand table of each usable month, and for the others the reason."""
        found, missing = {}, {}
        for month in tqdm(months, "Reading months", leave=False, delay=5):
            files = self.files(month)
            if any(map(_is_dated, files)):
                demand = self._cached(files, partial(read_demand, files, month), month)
            else:
                demand = self.by_contents.get(month, {})
            if len(demand) == 0:
                missing[month] = self.missing.get(month, "no trips in the data")
                continue
            days = demand.hour.dt.day
            if days.min() > 6 or days.max() < self.settings.test_from:
                missing[month] = f"trips on days {days.min()} to {days.max()} only"
            else:
                found[month] = demand
        return found, missing

    @cached_property
    def by_contents(self) -> dict[str, pd.DataFrame]:
        """Every month in the files that are not named as Citi Bike names them."""
        files = [file for file in self.files() if not _is_dated(file)]
        if not files:
            return self.given
        paths = self.path if files == self.files() else files  # a folder may hold other tables too
        return self._cached(files, partial(read_each_month, paths), "each month")

    def _cached(self, files: list[Path], read: Callable[..., Any], what: str) -> Any:
        """Empty if the files have no such trips."""
        options = self.settings.reading
        if self.settings.after and self.city != "Your data":  # the others describe `after`
            options = {name: options[name] for name in ("min_seconds", "timezone")}
        lists = list_files(options["stations"]) if options.get("stations") else []
        contents = [(file.name, project.file_hash(file)) for file in files + lists]
        key = f"{_READING_CODE}/{joblib.hash([what, contents, options])}"
        result = project.load_result(key)
        if result is None:
            try:
                result = read(**options)
            except NoTripsError:
                if not any(map(_is_dated, self.files())):  # then there is no trip at all
                    raise
                result = {}
            project.store_result(key, result)
        return result


def _is_dated(file: Path) -> bool:
    return bool(stated_month(file) or bundle_year(file.name))


def stated_month(file: Path) -> str | None:
    """The month in a Citi Bike file's name, or in that of counts such as JC-202501-counts.csv."""
    if counts := re.match(r"JC-(20\d\d)(\d\d)-[a-z]", file.name):
        return f"{counts[1]}-{counts[2]}"
    month = named_month(file.name)
    return str(month) if month else None


def downloads_of(system: str) -> Path:
    return project.cache_root() / "downloads" / system


def place_file(settings: Settings, name: str, url: str = "") -> Path:
    """A file of another place: from the folder `places` if it is there, or else from `url`."""
    folder = settings.path("places") or project.project_root() / "places"
    if (folder / name).is_file():
        return folder / name
    if not url:
        raise FileNotFoundError(f"the folder of places lacks {name}")
    return fetch(url, name, downloads_of("places"))


def find_origin(settings: Settings, months: list[str]) -> Origin:
    """`data` if given; else the download; the simulated city if asked for, or if offline."""
    system = settings.system
    if settings.data and settings.simulated:
        raise ValueError("Choose data or simulated, not both.")
    if path := settings.path("data"):
        simulated = all(simulate.is_simulated(file.name) for file in list_files(path))
        return Origin(path, settings, simulated)
    if not settings.simulated:
        if settings.name not in ("", CITIES[system]):
            raise ValueError(
                f"name is {settings.name!r}, but with no data the study reads {CITIES[system]}'s "
                "trips. Set data to a folder, or change name."
            )
        folder = downloads_of(system)
        try:
            return Origin(folder, settings, False, download(system, months, folder))
        except BucketUnreachableError as cause:
            print(f"Nothing is cached and {cause}. Running on a SIMULATED city instead.")
    version = project.file_hash(Path(simulate.__file__))[:12]
    folder = project.cache_root() / "simulated" / f"{system}-{version}"
    for month in months:
        simulate.write_simulated_month(folder, month, *simulate.SIZES[system])
    return Origin(folder, settings, True)
