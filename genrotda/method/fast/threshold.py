"""The trimming threshold τ, a weighted quantile, without sorting all costs."""

import numpy as np

_DROPPED_BITS = 44  # of 64; those left tell apart costs that differ by 0.4%


def cost_threshold(plan: np.ndarray, cost: np.ndarray, keep_mass: float) -> float:
    """The smallest cost such that the entries up to it hold `keep_mass` of the plan."""
    plan, cost = plan.ravel(), cost.ravel()

    # Read as whole numbers, the bits of positive floats sort as the floats do. So the leading
    # bits are the bins of a histogram on a log scale, which no outlier can stretch.
    bins = cost.view(np.int64) >> _DROPPED_BITS
    mass_in_bin = np.bincount(bins, weights=plan)
    wanted = keep_mass * (1 - 1e-6) * mass_in_bin.sum()
    last_bin = np.searchsorted(mass_in_bin.cumsum(), wanted)

    # Only the bin in which the wanted mass is reached has to be sorted.
    inside = np.flatnonzero(bins == last_bin)
    inside = inside[np.argsort(cost[inside])]
    reached = mass_in_bin[:last_bin].sum() + plan[inside].cumsum()
    last = inside[min(np.searchsorted(reached, wanted), len(inside) - 1)]
    return float(cost[last] * (1 + 1e-9))  # ties that rounding has parted stay together
