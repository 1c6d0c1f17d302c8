"""A 95% interval for the difference between two methods."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Interval(NamedTuple):
    difference: float
    low: float
    high: float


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
