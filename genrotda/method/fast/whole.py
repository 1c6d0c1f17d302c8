"""Plans that are held whole in memory: POT's exact one, and any that a user's rule trims."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import ot
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from genrotda.method.fast.coupling import Moved, Weighted, cost_threshold, merge_equal
from genrotda.method.fast.sinkhorn import Problem, solve
from genrotda.method.own_steps import own_trim
from genrotda.method.rounding import cost_unit
from genrotda.method.transport import barycentres

MAX_PAIRS = 10**8


class WholePlan(NamedTuple):
    """It answers as a `Coupling` does, but only for the source that it was solved on."""

    moved: Moved
    targets: np.ndarray
    received: np.ndarray  # the share of each target row's mass that was used

    def move(self, source: np.ndarray) -> Moved:
        return self.moved

    def trust(self, target: np.ndarray) -> np.ndarray:
        """A row that was not in the plan has the trust of the nearest one that was."""
        _, nearest = cKDTree(self.targets).query(target)
        return np.minimum(self.received[nearest], 1)


def whole_plan(
    source: np.ndarray,
    target: np.ndarray,
    keep_mass: float,
    reg: float,
    method: str,
    rule: Callable | None,
) -> WholePlan:
    """Equal rows are solved as one, so they move alike, whatever their order."""
    sources, row = merge_equal(source)
    targets, column = merge_equal(target)
    pairs = len(source) * len(target) if rule else len(sources.rows) * len(targets.rows)
    if pairs > MAX_PAIRS:
        raise ValueError(
            f"Exact transport, or your own trimming, holds the whole plan. Its {pairs:,} pairs are "
            f"past the limit of {MAX_PAIRS:,}. Use fewer rows, or the paper's transport."
        )
    cost = cdist(sources.rows, targets.rows, "sqeuclidean")
    if method == "exact":  # before the division, whose last digits could decide between ties
        plan = ot.emd(sources.shares, targets.shares, cost, numItermax=2**62)
    cost /= cost_unit(source, target)
    if method != "exact":
        _, plan = solve(Problem(sources.shares, targets.shares, cost, reg))
        plan *= targets.shares / plan.sum(axis=0)

    if rule:  # it sees one line for each of the caller's rows, so equal rows divide their mass
        plan /= np.outer(np.bincount(row), np.bincount(column))
        plan = own_trim(rule, plan[np.ix_(row, column)], cost[np.ix_(row, column)], keep_mass)
        sources, row = Weighted(source, ot.unif(len(source))), np.arange(len(source))
        targets = Weighted(target, ot.unif(len(target)))
    elif keep_mass < 1:
        used = plan > 0  # an exact plan has few entries
        plan[cost > cost_threshold(plan[used], cost[used], keep_mass)] = 0

    moved = barycentres(plan, sources.rows, targets.rows)
    sent = plan.sum(axis=1) / sources.shares
    return WholePlan(Moved(moved[row], sent[row]), targets.rows, plan.sum(axis=0) / targets.shares)
