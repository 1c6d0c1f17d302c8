"""Simulated New York-sized archives to a demand table: read_demand beside plain pandas."""

import zipfile
from pathlib import Path

import pandas as pd
from measure import measure

from genrotda import read_demand
from genrotda.data.simulate import SIZES, write_simulated_month
from genrotda.project import cache_root


def with_pandas(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        trips = pd.concat(pd.read_csv(archive.open(name)) for name in archive.namelist())
    trips = trips.drop_duplicates("ride_id")
    start, end = (pd.to_datetime(trips[c], format="ISO8601") for c in ("started_at", "ended_at"))
    trips = trips.assign(hour=start.dt.floor("h"))[end - start >= pd.Timedelta(seconds=60)]
    return trips.groupby(["start_station_id", "hour"]).size().sum()


def with_genrotda(paths: list[Path]) -> int:
    return read_demand(paths).trips.sum()


if __name__ == "__main__":
    folder = cache_root() / "benchmark"
    months = [write_simulated_month(folder, f"2026-{m:02}", *SIZES["nyc"]) for m in range(1, 11)]
    cases = {
        "pandas, one month": (with_pandas, months[2]),
        "read_demand, one month": (with_genrotda, months[2:3]),
        "read_demand, ten months": (with_genrotda, months),
    }
    # The cases take turns, and the median counts, so that a busy spell hits all alike.
    rounds = [{name: measure(*case) for name, case in cases.items()} for _ in range(3)]
    runs = {name: sorted(timings[name] for timings in rounds)[1] for name in cases}
    for name, (seconds, megabytes, trips) in runs.items():
        print(f"{name}: {seconds:.1f} s, {megabytes:,.0f} MB, {trips:,} simulated trips")
    plain, one, ten = (run[0] for run in runs.values())
    print(f"{plain / one:.1f} times as fast as pandas; ten months take {ten / one:.1f} times one")
