"""Find the study's months: in a folder, in the bucket, or in a simulated city."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from genrotda.data import simulate
from genrotda.data.archives import NoTripsError, list_files, may_hold
from genrotda.data.demand import read_demand
from genrotda.data.download import BucketUnreachableError, bundle_year, download, system_of
from genrotda.study import cache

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
        period = pd.Period(month, "M")
        return [
            f
            for f in files
            if may_hold(f.name, period) and bundle_year(f.name) in (None, period.year)
        ]

    def city(self, system: str) -> str:
        if self.simulated:
            return "Simulated city"
        found = {system_of(file.name) for file in self.files(system)} - {None}
        return CITIES[str(found.pop())] if found else "Your data"


def find_origin(data: str, simulated: bool, system: str, months: list[str]) -> Origin:
    """`data` if given; else the download; the simulated city if asked for, or if offline."""
    if data and simulated:
        raise ValueError("Choose data or simulated, not both.")
    if data:
        path = cache.project_root() / Path(data).expanduser()
        return Origin(path, all("tripdata-simulated" in file.name for file in list_files(path)))
    if not simulated:
        folder = cache.cache_root() / "downloads" / system
        try:
            return Origin(folder, False, download(system, months, folder))
        except BucketUnreachableError as cause:
            print(f"Nothing is cached and {cause}. Running on a SIMULATED city instead.")
    version = cache.file_hash(Path(simulate.__file__))[:12]
    folder = cache.cache_root() / "simulated" / f"{system}-{months[0][-2:]}-{version}"
    for month in months:
        simulate.write_simulated_month(folder, month, *simulate.SIZES[system])
    return Origin(folder, True)


def read_months(
    origin: Origin,
    system: str,
    months: list[str],
    min_seconds: float,
    timezone: str,
    test_from: int,
) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
    """The demand table of each usable month, and for the others the reason."""
    found, missing = {}, {}
    for month in months:
        files = origin.files(system, month)
        place = cache.place(
            month, [(f.name, cache.file_hash(f)) for f in files], min_seconds, timezone
        )
        if files and (demand := cache.load(place)) is None:
            try:
                demand = read_demand(
                    files, month, min_seconds=min_seconds, timezone=timezone or None
                )
            except NoTripsError:
                demand = pd.DataFrame()
            cache.store(place, demand)
        if not files or demand.empty:
            missing[month] = origin.missing.get(month, "no trips in the data")
            continue
        days = demand.hour.dt.day
        if days.min() > 6 or days.max() < test_from:
            missing[month] = f"trips on days {days.min()} to {days.max()} only"
        else:
            found[month] = demand
    return found, missing


def year_pairs(months: list[str]) -> list[tuple[str, str]]:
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
