"""Fit and predict with CountTransfer on simulated cities of growing size, beside Fine-tuning.

    python benchmarks/counting.py

The samples grow with the city. The first is as large as Jersey City, and the last as New York.
"""

import pandas as pd
from measure import measure

from genrotda import METHODS, CountTransfer, GenROTDA
from genrotda.data.simulate import simulate_demand
from genrotda.study.features import CALENDAR, TRANSFER
from genrotda.study.settings import Protocol
from genrotda.study.tasks import make_task

MONTHS = "2024-03", "2025-03"


def count_transfer(sample: tuple, test: pd.DataFrame) -> None:
    CountTransfer().fit(*sample).predict_median(test)


def fine_tuning(sample: tuple, test: pd.DataFrame) -> None:
    model = GenROTDA(["lat", "lng", *CALENDAR], TRANSFER, **METHODS["Fine-tuning"])
    model.fit(*sample).predict(test)


if __name__ == "__main__":
    for times in 1, 5, 25:
        months = [simulate_demand(month, 85 * times, 70_000 * times) for month in MONTHS]
        sizes = Protocol(n_source=4000 * times, n_labelled=500 * times, n_unlabelled=1000 * times)
        task = make_task("simulated", *months, sizes)
        rows = task.draw(0).for_fit(), task.test
        seconds, megabytes, _ = measure(count_transfer, *rows)
        plain, _, _ = measure(fine_tuning, *rows)
        print(
            f"{85 * times:,} stations, {len(task.test):,} test rows: {seconds:.2f} s, "
            f"{megabytes:,.0f} MB, {seconds / plain:.1f} times Fine-tuning's time"
        )
