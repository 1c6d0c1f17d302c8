"""Small made-up problems that show one effect each."""

import numpy as np
import pandas as pd


def shifted_clouds(
    outlier_share: float = 0.15, rows: int = 120, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A 2-D source, a shifted target, and which target rows were replaced by far outliers."""
    rng = np.random.default_rng(seed)
    source, target, far = rng.normal(0, [1.0, 0.7], (3, rows, 2))
    outlier = np.arange(rows) < round(outlier_share * rows)
    return (
        source,
        np.where(outlier[:, None], 0.6 * far + [9, -3], target + np.array([1.5, 1.5])),
        outlier,
    )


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
