"""MAE, RMSE and R² in trips, and intervals for paired differences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

_SUMS = ["rows", "absolute", "squared", "trips", "trips_squared"]


class Interval(NamedTuple):
    difference: float
    low: float
    high: float


def error_sums(test: pd.DataFrame, predicted: np.ndarray) -> pd.DataFrame:
    """Sums from which every score follows, `by` day, by hour and by station size."""
    trips = test.trips.to_numpy(float)
    error = np.maximum(predicted, 0) - trips
    terms = np.ones(len(trips)), np.abs(error), error**2, trips, trips**2
    tables = []
    for by, key in {"day": test.day, "hour": test.hour.dt.hour, "size": test["size"]}.items():
        sums = pd.DataFrame({n: np.bincount(key, t) for n, t in zip(_SUMS, terms, strict=True)})
        tables.append(sums[sums.rows > 0].reset_index(names="key").assign(by=by))
    return pd.concat(tables, ignore_index=True)


def scores(results: pd.DataFrame, keys: Sequence[str], by: str = "day") -> pd.DataFrame:
    """MAE, RMSE and R² for each group of `keys`. With "key" among them, for each `by`."""
    sums = results[results.by == by].groupby(list(keys), sort=False)[_SUMS].sum()
    return pd.DataFrame(
        {
            "mae": sums.absolute / sums.rows,
            "rmse": np.sqrt(sums.squared / sums.rows),
            "r2": 1 - sums.squared / (sums.trips_squared - sums.trips**2 / sums.rows),
        }
    )


def daily(results: pd.DataFrame, method: str, error: str = "absolute") -> pd.DataFrame:
    """One method's mean "absolute" or "squared" error, days by seeds, averaged over the rest."""
    rows = results[(results.by == "day") & (results.method == method)]
    return rows.assign(mean=rows[error] / rows.rows).pivot_table("mean", "key", "seed")


def paired_interval(differences: pd.DataFrame, comparisons: int = 1) -> Interval:
    """The mean of a days-by-seeds table of paired differences, with a 95% interval.

    Rows of one day share its weather, so whole days are resampled (a symmetric bootstrap-t,
    Bonferroni-corrected for `comparisons`). That takes the drawn samples as given, so the
    interval is then widened by the standard error over seeds. One column leaves days alone.
    """
    table = differences.dropna(axis=1, how="all").dropna().to_numpy(float)
    days, seeds = table.mean(axis=1), table.mean(axis=0)
    mean = float(days.mean())
    if len(days) < 4:
        return Interval(mean, -np.inf, np.inf)
    draws = np.random.default_rng(0).choice(days, (20_000, len(days)))
    spread = draws.std(axis=1, ddof=1) / np.sqrt(len(days))
    t = np.abs(draws.mean(axis=1) - mean) / np.maximum(spread, 1e-12)
    variance = days.var(ddof=1) / len(days)
    if len(seeds) > 1:
        variance += seeds.var(ddof=1) / len(seeds)
    half = float(max(np.quantile(t, 1 - 0.05 / comparisons), 1.96) * np.sqrt(variance))
    return Interval(mean, mean - half, mean + half)


def against(results: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Each other method's MAE minus that of `reference`, with simultaneous intervals."""
    others = [method for method in results.method.unique() if method != reference]
    base = daily(results, reference)
    intervals = [paired_interval(daily(results, method) - base, len(others)) for method in others]
    return pd.DataFrame(intervals, pd.Index(others, name="method"))
