"""Plant a known shift in real rows, by losing some of their trips at random."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from genrotda.study.features import add_features
from genrotda.study.samples import Task, shuffled

ROLES = {"source": ["source"], "target": ["labelled", "unlabelled", "test"]}


def without_shift(task: Task) -> Task:
    """A task within the target's month. Half of its rows before the test become the source."""
    early = pd.concat([task.labelled, task.unlabelled])
    source = shuffled(early, np.random.default_rng(0), len(early) // 2)
    return replace(
        task,
        source=source,
        labelled=task.labelled.drop(source.index, errors="ignore"),
        unlabelled=task.unlabelled.drop(source.index, errors="ignore"),
    )


def thinned(demand: pd.DataFrame, share: float) -> pd.DataFrame:
    """The labels and lags of the same hours, if each trip is kept with the chance `share`."""
    kept = np.random.default_rng(0).binomial(demand.trips, share)
    return add_features(demand.assign(trips=kept)).set_index(["station_id", "hour"])


def plant(
    task: Task, fewer: pd.DataFrame, side: Literal["source", "target"], columns: list[str]
) -> Task:
    """The task, with these columns of one side taken from the `thinned` table `fewer`."""

    def swapped(rows: pd.DataFrame) -> pd.DataFrame:
        same_hours = fewer.reindex([rows.station_id, rows.hour])
        return rows.assign(**{name: same_hours[name].to_numpy() for name in columns})

    changes: dict = {role: swapped(getattr(task, role)) for role in ROLES[side]}
    return replace(task, **changes)
