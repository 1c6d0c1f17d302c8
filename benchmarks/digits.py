"""Whole fits on the main task, printed so that two processors can be compared with `diff`.

    python benchmarks/digits.py TRIPS > here.txt

It is for a processor on which `./run_all.sh check` would take too long, such as an emulated one.
"""

import hashlib
import sys
from pathlib import Path

from genrotda import METHODS, CountTransfer, DemandForecaster, compare
from genrotda.method.parameters import OUR_METHODS
from genrotda.output import as_csv
from genrotda.study.months import Months
from genrotda.study.settings import Settings

SEEDS = 2

if __name__ == "__main__":
    months = Months(Settings(data=str(Path(sys.argv[1]).resolve()), years=[2024, 2025]))
    tasks = {"clean": months.main, "spikes": months.main.spoiled("spikes")}
    methods = METHODS | OUR_METHODS | {"CountTransfer (ours)": CountTransfer()}
    result = compare(tasks, methods, SEEDS, n_jobs=1, cache=False)
    print(as_csv(result.scores).decode(), flush=True)

    before, after = months.tables(months.main_name)
    forecast = DemandForecaster(24).fit(before, after).forecast(after)
    print(f"Forecast: {forecast['mean'].sum():.6f} trips")
    print(f"Its file: {hashlib.sha256(as_csv(forecast)).hexdigest()}")
