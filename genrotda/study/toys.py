"""Ours: made-up problems, and shifts that we plant in real rows."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from genrotda.study.features import add_features
from genrotda.study.tasks import Task, shuffled

_ROLES = {"source": ["source"], "target": ["labelled", "unlabelled", "test"]}


def shifted_clouds(
    outlier_share: float = 0.15, rows: int = 120, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A 2-D source, a shifted target, and which target rows were replaced by far outliers."""
    rng = np.random.default_rng(seed)
    source, target, far = rng.normal(0, [1.0, 0.7], (3, rows, 2))
    outlier = np.arange(rows) < round(outlier_share * rows)
    target = np.where(outlier[:, None], 0.6 * far + [9, -3], target + 1.5)
    return source, target, outlier


def drifting_sensor(
    outlier_share: float = 0.0, seed: int = 0
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, pd.DataFrame]:
    """`X`, `y`, `sample_domain` and test rows of a problem with a planted shift.

    Demand depends on the hour and on a hidden level, which two sensors report. In the target
    both read 2 too high, so a model of the source is misled. 30 target rows have labels.
    """
    rng = np.random.default_rng(seed)
    domain = np.repeat([1, -1, 0], [600, 430, 1000])
    hour, level = rng.uniform(0, 24, len(domain)), rng.normal(size=len(domain))
    readings = level[:, None] + rng.normal(0, 0.3, (len(domain), 2)) + 2 * (domain < 1)[:, None]
    unlabelled = np.flatnonzero(domain < 0)[30:]
    readings[unlabelled[: round(outlier_share * len(unlabelled))]] += 15
    trips = rng.poisson(np.exp(2 + 0.4 * np.sin(hour / 24 * 2 * np.pi) + 0.6 * level))
    rows = pd.DataFrame({"hour": hour, "sensor_1": readings[:, 0], "sensor_2": readings[:, 1]})
    y = trips.astype(float)
    y[unlabelled] = np.nan
    seen = domain != 0
    return rows[seen], y[seen], domain[seen], rows.assign(trips=trips)[~seen]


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

    changes: dict = {role: swapped(getattr(task, role)) for role in _ROLES[side]}
    return replace(task, **changes)
