"""Step 3: the paper's trimmed optimal transport, in its textbook form.

    C_ij = |x_i - t_j|² / unit                   the cost of pairing source row i with target row j
    P    = argmin Σ P C + reg Σ P log P          the plan; rows sum to 1/n, and columns to 1/m
    P_ij = 0 wherever C_ij > τ                   τ is the smallest cost that keeps `keep_mass`
    x_i  <- Σ_j P_ij t_j / Σ_j P_ij              the barycentre

This form is for reading, and holds all n × m pairs in memory. `GenROTDA` runs `fast/coupling.py`
in its place. The tests hold that equal to this one; for very many rows, it is close.
"""

import numpy as np
import ot

from genrotda.method.parameters import KEEP_MASS, NO_MASS, REG
from genrotda.method.rounding import cost_unit


def trimmed_transport(
    source: np.ndarray, target: np.ndarray, keep_mass: float = KEEP_MASS, reg: float = REG
) -> np.ndarray:
    """Move the source rows towards the target rows: (n, d), (m, d) -> (n, d)."""
    cost = ot.dist(source, target, "sqeuclidean") / cost_unit(source, target)
    plan = sinkhorn_plan(cost, reg)
    plan = trim(plan, cost, keep_mass)
    return barycentres(plan, source, target)


def sinkhorn_plan(cost: np.ndarray, reg: float) -> np.ndarray:
    """The cheapest plan, blurred by `reg`. Working on logarithms is slow, but cannot underflow."""
    source_mass = ot.unif(cost.shape[0])
    target_mass = ot.unif(cost.shape[1])
    plan = ot.sinkhorn(
        source_mass, target_mass, cost, reg, method="sinkhorn_log", numItermax=20_000, stopThr=1e-8
    )
    misplaced = abs(plan.sum(1) - source_mass).sum() + abs(plan.sum(0) - target_mass).sum()
    if not misplaced < 1e-3:  # POT would only warn
        raise ValueError("The plan misses its marginals. Raise reg.")
    return plan


def trim(plan: np.ndarray, cost: np.ndarray, keep_mass: float) -> np.ndarray:
    """Drop the most expensive pairs. Pairs of equal cost stay or go together."""
    if keep_mass == 1:
        return plan
    share = keep_mass * (1 - 1e-6)  # 0.7999999 of the mass is 0.8, as exact as the plan is
    threshold = np.quantile(cost, share, weights=plan, method="inverted_cdf")
    return np.where(cost <= threshold, plan, 0)


def barycentres(plan: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each source row's weighted mean of its partners. A row with no mass left stays."""
    mass = plan.sum(axis=1)
    has_mass = mass >= NO_MASS / len(source)
    moved = source.astype(float)
    moved[has_mass] = plan[has_mass] @ target / mass[has_mass, None]
    return moved
