"""Step 3: couple source with target rows, trim the dearest pairs, move to barycentres."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from genrotda.method import coupling
from genrotda.method.checks import as_rows, check_positive
from genrotda.method.rows import even_sample, merge_equal

TRANSPORTS = ("trim", "partial", "unbalanced")
MAX_ENTRIES = 2**24  # the largest plan that is solved whole: 4,096 by 4,096 distinct rows
NO_MASS = 1e-6
_BLOCK = 2**17  # entries at a time, which fit the processor's cache


def robust_transport(
    source: ArrayLike,
    target: ArrayLike,
    keep_mass: float = 0.8,
    reg: float = 0.05,
    method: str = "trim",
) -> np.ndarray:
    """Move each source row to the weighted mean of the target rows that it is coupled with.

    The plan P minimises <P, C> + reg * KL(P | uniform), where C_ij is the squared distance from
    source row i to target row j over twice the summed variance of the source's columns. A row
    left with no mass stays where it is. Any number of rows takes bounded working memory.

    Parameters
    ----------
    source, target : arrays of shape (n, d) and (m, d)
    keep_mass : float in (0, 1]
        The share of the mass that is used. At 1, every method is plain Sinkhorn transport.
    reg : float
        Entropic regularisation; more gives a more blurred plan.
    method : str
        "trim" is the paper's: solve for all the mass, then drop the dearest entries.
        "partial" (ours) solves for the cheapest `keep_mass` only. "unbalanced" (ours) softens
        both marginals until `keep_mass` moves.

    Returns
    -------
    array of shape (n, d)
    """
    return couple(source, target, keep_mass, reg, method).move(source)[0]


def target_trust(
    source: ArrayLike,
    target: ArrayLike,
    keep_mass: float = 0.8,
    reg: float = 0.05,
    method: str = "trim",
) -> np.ndarray:
    """The share of each target row's mass that `robust_transport` uses; near 0 is distrusted."""
    return couple(source, target, keep_mass, reg, method).trust(target)


def cost_threshold(plan: np.ndarray, cost: np.ndarray, keep_mass: float) -> float:
    """The smallest cost such that the entries up to it hold `keep_mass` of the plan."""
    if keep_mass == 1:
        return np.inf
    # A float's leading bits sort as it does: a histogram on a log scale, so one bin is sorted.
    plan, cost = plan.ravel(), cost.ravel()
    bins = cost.view(np.int64) >> 44
    cumulative = np.bincount(bins, plan).cumsum()
    wanted = keep_mass * cumulative[-1] * (1 - 1e-9)
    edge = int(np.searchsorted(cumulative, wanted))
    inside = np.flatnonzero(bins == edge)
    inside = inside[np.argsort(cost[inside])]
    reached = plan[inside].cumsum() + (cumulative[edge - 1] if edge else 0)
    last = inside[min(np.searchsorted(reached, wanted), len(inside) - 1)]
    return float(cost[last] * (1 + 1e-9))  # ties that rounding has parted stay together


@dataclass
class Side:
    """The weighted rows that a plan was solved on, and their potential."""

    rows: np.ndarray
    shares: np.ndarray
    potential: np.ndarray
    spare: float = -np.inf  # partial transport: the log weight of staying unmatched


@dataclass
class Coupling:
    """A solved plan. One side's potential gives the plan's line for any row on the other."""

    source: Side
    target: Side
    scale: float
    reg: float
    threshold: float = np.inf
    penalty: float = np.inf

    def move(self, source: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The moved rows, and the share of its mass that each one kept."""
        return self._extend(source, self.target)

    def trust(self, target: ArrayLike) -> np.ndarray:
        """The share of its mass that each target row kept, up to 1."""
        return np.minimum(self._extend(target, self.source)[1], 1)

    def _extend(self, rows: ArrayLike, other: Side) -> tuple[np.ndarray, np.ndarray]:
        distinct, _, place = merge_equal(np.asarray(rows, dtype=float))
        kept = np.empty(len(distinct))
        unit = self.scale * self.reg
        pull = other.potential / self.reg + np.log(other.shares)
        step = max(1, _BLOCK // len(pull))
        for first in range(0, len(distinct), step):
            block = distinct[first : first + step]
            line = cdist(block, other.rows, "sqeuclidean")
            cheap = line <= self.threshold * self.scale
            line *= -1 / unit
            line += pull
            top = line.max(axis=1)
            line -= top[:, None]
            np.exp(np.maximum(line, -600, out=line), out=line)
            whole = line.sum(axis=1)
            line *= cheap
            left = line.sum(axis=1)
            log_pull = top + np.log(whole)
            # Balanced rows send all their mass; the other two kinds send what pays.
            log_sent = log_pull - np.logaddexp(log_pull, other.spare)
            log_sent += log_pull * self.reg / (self.penalty + self.reg)
            kept[first : first + step] = share = np.exp(log_sent) * left / whole
            moves = share >= NO_MASS
            block[moves] = (line @ other.rows)[moves] / left[moves, None]
        return distinct[place], kept[place]


def couple(
    source: ArrayLike, target: ArrayLike, keep_mass: float, reg: float, method: str
) -> Coupling:
    """Solve the plan on the distinct rows, or on an even sample of them if they are too many."""
    check_transport(keep_mass, reg, method)
    x, a, _ = merge_equal(as_rows(source, "source"))
    y, b, _ = merge_equal(as_rows(target, "target"))
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"source has {x.shape[1]} columns and target has {y.shape[1]}.")
    if max(np.abs(x).max(), np.abs(y).max()) > 1e100:
        raise ValueError("Values beyond 1e100 are too large to take distances of.")
    # A source without spread has no scale of its own; its distance to the target stands in.
    scale = 2 * (a @ (x - a @ x) ** 2).sum() or np.median(((y - x[0]) ** 2).sum(axis=1)) or 1.0
    y, b = even_sample(y, b, MAX_ENTRIES // min(len(x), int(MAX_ENTRIES**0.5)))
    x, a = even_sample(x, a, MAX_ENTRIES // len(y))
    cost = cdist(x, y, "sqeuclidean")
    cost /= scale

    if method == "partial" and keep_mass < 1:
        f, g = coupling.partial(a, b, cost, reg, keep_mass)
        spare_f, spare_g = np.array([f[-1], g[-1]]) / reg + np.log(1 - keep_mass)
        return Coupling(Side(x, a, f[:-1], spare_f), Side(y, b, g[:-1], spare_g), scale, reg)
    if method == "unbalanced" and keep_mass < 1:
        (f, g), penalty = coupling.unbalanced(a, b, cost, reg, keep_mass)
        return Coupling(Side(x, a, f), Side(y, b, g), scale, reg, penalty=penalty)
    f, g = coupling.balanced(a, b, cost, reg)
    plan = coupling.plan_of(a, b, cost, reg, (f, g))
    plan *= b / plan.sum(axis=0)  # exact columns: 20% outliers then hold 20%, and all are dropped
    threshold = cost_threshold(plan, cost, keep_mass)
    return Coupling(Side(x, a, f), Side(y, b, g), scale, reg, threshold)


def check_transport(keep_mass: float, reg: float, method: str) -> None:
    check_positive("keep_mass", keep_mass, at_most=1)
    check_positive("reg", reg)
    if not 1e-9 <= reg <= 1e9:
        raise ValueError(f"reg must be between 1e-9 and 1e9, not {reg!r}; costs are near 1.")
    if method not in TRANSPORTS:
        raise ValueError(f"The transport method must be one of {TRANSPORTS}, not {method!r}.")
