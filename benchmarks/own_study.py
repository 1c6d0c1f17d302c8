"""Time a study of Pittsburgh's trips, exact transport and a sweep, and then on ten times the city.

python benchmarks/own_study.py PITTSBURGH

The larger city is simulated: ten copies of each station, with trips drawn anew, and ten times the
rows in each sample.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from genrotda import GenROTDA
from genrotda.study.months import Months
from genrotda.study.settings import DEFAULT, Settings

COLUMNS = {"start": "Start Date", "station_id": "Start Station Id", "seconds": "Duration"}
COMMANDS = {
    "05 to 08, on one pair": ["--only", "05,06,07,08"],
    "05 alone": ["--only", "05"],
    "05, a sweep of 3": ["--only", "05", "--sweep", "keep_mass", "[0.6,0.8,1]"],
}


def ten_times(demand: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    copies = [
        demand.assign(station_id=demand.station_id + f"-{copy}", trips=rng.poisson(demand.trips))
        for copy in range(10)
    ]
    return pd.concat(copies)


def measure(study: dict, folder: Path) -> pd.Series:
    """Seconds, each from an empty cache."""
    seconds = {}
    (folder / "study.yml").write_text(yaml.safe_dump(study))
    for name, options in COMMANDS.items():
        with TemporaryDirectory() as root:
            command = [
                sys.executable,
                "-m",
                "genrotda",
                "run",
                "-f",
                folder / "study.yml",
                *options,
            ]
            environment = os.environ | {"GENROTDA_ROOT": root, "GENROTDA_CACHE": f"{root}/cache"}
            began = time.perf_counter()
            subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
            seconds[name] = time.perf_counter() - began

    task = Months(Settings(**study)).main
    for transport in "exact", "exact", "trim":  # the first fit also imports POT
        model = GenROTDA(task.stable, task.transfer, transport=transport)
        began = time.perf_counter()
        model.fit(*task.draw(0).for_fit())
        seconds[f"one fit, {transport}"] = time.perf_counter() - began
    return pd.Series(seconds)


def main(data: Path) -> None:
    usual = {"data": str(data), "columns": COLUMNS, "years": [2024, 2025], "more_months": []}
    with TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(0)
        tables = Months(Settings(**usual)).demand.values()
        pd.concat(ten_times(table, rng) for table in tables).to_csv(folder / "x.csv", index=False)
        sizes = ["n_source", "n_labelled", "n_unlabelled"]
        large = {"data": str(folder / "x.csv")} | {n: 10 * getattr(DEFAULT, n) for n in sizes}
        times = pd.DataFrame({"usual": measure(usual, folder), "ten times": measure(large, folder)})
    print(times.assign(ratio=times["ten times"] / times.usual).round(1))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
