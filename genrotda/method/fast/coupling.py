"""The three forms of robust transport, for any number of rows.

Counts repeat, so equal rows are merged. If too many are left, the plan is solved on an even sample.
Once one side's potential g is known, the plan's line for any row x on the other side follows:

    P(x, j) is proportional to b_j exp((g_j - C(x, j)) / reg)

So the whole plan is never stored, and x may be a row that the plan was not solved on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from genrotda.method.fast.sinkhorn import Problem, find_penalty, solve
from genrotda.method.inputs import Clouds
from genrotda.method.parameters import NO_MASS, KeepMass, Reg, Transport, checked
from genrotda.method.rounding import cost_unit

MAX_ENTRIES = 2**24  # the largest plan that is solved whole: 4,096 by 4,096 distinct rows
_BLOCK = 2**17  # entries at a time, which fit the processor's cache
_DROPPED_BITS = 44  # of 64; those left tell apart costs that differ by 0.4%
_DRAWS = 20_000  # about as many rows as the generator draws in a whole training


class Weighted(NamedTuple):
    """Rows, and the share of the mass that each one holds."""

    rows: np.ndarray
    shares: np.ndarray


class Side(NamedTuple):
    """The rows that one side of a plan was solved on, and their potential."""

    cloud: Weighted
    potential: np.ndarray
    log_unmatched: float = -np.inf  # partial transport: the weight of staying without a partner


class Moved(NamedTuple):
    rows: np.ndarray
    kept: np.ndarray  # the share of each row's mass that was used


@dataclass(frozen=True)
class Coupling:
    """A solved plan."""

    source: Side
    target: Side
    cost_unit: float
    reg: float
    threshold: float = np.inf  # trimming: the highest cost that is kept
    penalty: float = np.inf  # unbalanced transport: the price of missing a marginal

    def move(self, source: np.ndarray) -> Moved:
        """The barycentre of each source row."""
        return self._in_blocks(source, self.target)

    def trust(self, target: np.ndarray) -> np.ndarray:
        """The share of its mass that each target row kept, up to 1."""
        return np.minimum(self._in_blocks(target, self.source).kept, 1)

    def _in_blocks(self, rows: np.ndarray, partners: Side) -> Moved:
        distinct, place = merge_equal(rows)
        size = max(1, _BLOCK // len(partners.potential))
        blocks = [
            self._barycentres(distinct.rows[first : first + size], partners)
            for first in range(0, len(distinct.rows), size)
        ]
        moved = np.concatenate([block.rows for block in blocks])
        kept = np.concatenate([block.kept for block in blocks])
        return Moved(moved[place], kept[place])

    def _barycentres(self, rows: np.ndarray, partners: Side) -> Moved:
        # One array serves as cost, as logarithm and as plan: new ones would double the time.
        plan = cdist(rows, partners.cloud.rows, "sqeuclidean")
        cheap = plan <= self.threshold * self.cost_unit
        plan *= -1 / (self.cost_unit * self.reg)
        plan += partners.potential / self.reg + np.log(partners.cloud.shares)
        largest = plan.max(axis=1)
        plan -= largest[:, None]  # each line's largest entry becomes 1, so none underflows
        np.exp(np.maximum(plan, -600, out=plan), out=plan)

        whole = plan.sum(axis=1)
        plan *= cheap
        trimmed = plan.sum(axis=1)
        kept = self._share_sent(largest + np.log(whole), partners) * trimmed / whole

        has_mass = kept >= NO_MASS
        moved = rows.copy()
        moved[has_mass] = (plan @ partners.cloud.rows)[has_mass] / trimmed[has_mass, None]
        return Moved(moved, kept)

    def _share_sent(self, log_pull: np.ndarray, partners: Side) -> np.ndarray:
        """The share of its mass that a row sends, given how strongly its partners pull on it."""
        if self.penalty < np.inf:
            return np.exp(log_pull * self.reg / (self.penalty + self.reg))
        return np.exp(log_pull - np.logaddexp(log_pull, partners.log_unmatched))  # 1 if balanced


def couple(
    source: np.ndarray,
    target: np.ndarray,
    keep_mass: float,
    reg: float,
    method: str,
    rule: Callable | None = None,
) -> Any:
    """Solve the plan between two checked arrays. The result has `move` and `trust`."""
    keep_mass = checked("keep_mass", keep_mass, KeepMass)
    reg = checked("reg", reg, Reg)
    method = checked("method", method, Transport)
    if method == "exact" or rule:
        from genrotda.method.fast.whole import whole_plan  # only now: POT is slow to import

        return whole_plan(source, target, keep_mass, reg, method, rule)

    unit = cost_unit(source, target)
    sources, _ = merge_equal(source)
    targets, _ = merge_equal(target)
    targets = even_sample(targets, MAX_ENTRIES // min(len(sources.rows), isqrt(MAX_ENTRIES)))
    sources = even_sample(sources, MAX_ENTRIES // len(targets.rows))
    cost = cdist(sources.rows, targets.rows, "sqeuclidean")
    cost /= unit
    problem = Problem(sources.shares, targets.shares, cost, reg)

    if method == "partial" and keep_mass < 1:
        (f, g), _ = solve(with_spare_partners(problem, keep_mass))
        spare = np.log(1 - keep_mass)
        source_side = Side(sources, f[:-1], log_unmatched=spare + f[-1] / reg)
        target_side = Side(targets, g[:-1], log_unmatched=spare + g[-1] / reg)
        return Coupling(source_side, target_side, unit, reg)

    if method == "unbalanced" and keep_mass < 1:
        (f, g), penalty = find_penalty(problem, keep_mass)
        return Coupling(Side(sources, f), Side(targets, g), unit, reg, penalty=penalty)

    (f, g), plan = solve(problem)
    threshold = np.inf
    if keep_mass < 1:
        # With exact columns, 20% outliers hold 20% of the mass, and all of them are dropped.
        plan *= targets.shares / plan.sum(axis=0)
        threshold = cost_threshold(plan, cost, keep_mass)
    return Coupling(Side(sources, f), Side(targets, g), unit, reg, threshold)


def with_spare_partners(problem: Problem, keep_mass: float) -> Problem:
    """Partial transport: one more row and column take the mass that stays, at no cost."""
    cost = np.pad(problem.cost, (0, 1))
    cost[-1, -1] = np.inf  # the two spares may not pair with each other
    a = np.append(problem.a, 1 - keep_mass)
    b = np.append(problem.b, 1 - keep_mass)
    return Problem(a, b, cost, problem.reg)


def cost_threshold(plan: np.ndarray, cost: np.ndarray, keep_mass: float) -> float:
    """The smallest cost such that the entries up to it hold `keep_mass`, without a whole sort."""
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


def merge_equal(rows: np.ndarray) -> tuple[Weighted, np.ndarray]:
    """The distinct rows in sorted order, and each row's place among them.

    Equal rows have equal costs, so the plan treats them as one row with their summed mass.
    `np.unique(rows, axis=0)` gives the same, but is slow on a million rows.
    """
    place = np.zeros(len(rows), np.int64)
    for column in rows.T:
        rank, values = pd.factorize(column, sort=True)
        place, _ = pd.factorize(place * len(values) + rank, sort=True)
    distinct = np.empty((place.max() + 1, rows.shape[1]))
    distinct[place] = rows
    return Weighted(distinct, np.bincount(place) / len(rows)), place


def even_sample(cloud: Weighted, size: int) -> Weighted:
    """At most `size` weighted rows that stand for all.

    A k-d tree puts neighbours next to each other, so equal steps along its order cover the
    space more evenly than random draws do, and need no seed.
    """
    if len(cloud.rows) <= size:
        return cloud
    order = cKDTree(cloud.rows).indices
    steps = (np.arange(size) + 0.5) / size
    hits = np.searchsorted(cloud.shares[order].cumsum(), steps)
    picked, times = np.unique(hits, return_counts=True)
    return Weighted(cloud.rows[order[picked]], times / size)


def trusted_rows(clouds: Clouds, keep_mass: float, reg: float, method: str, seed: int) -> Clouds:
    """Our shield: draw both clouds again, each row in proportion to the mass that it keeps."""
    coupling = couple(clouds.source, clouds.target, keep_mass, reg, method)
    source_kept = coupling.move(clouds.source).kept
    target_kept = coupling.trust(clouds.target)
    rng = np.random.default_rng(seed)
    return Clouds(
        source=rng.choice(clouds.source, _DRAWS, p=source_kept / source_kept.sum()),
        target=rng.choice(clouds.target, _DRAWS, p=target_kept / target_kept.sum()),
    )
