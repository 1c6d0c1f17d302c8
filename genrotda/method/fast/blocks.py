"""Read a solved plan for any number of rows, a few rows at a time.

Once one side's potential g is known, the plan's line for any row x on the other side follows:

    P(x, j) is proportional to b_j exp((g_j - C(x, j)) / reg)

So the whole plan is never stored, and x may be a row that the plan was not solved on.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from genrotda.method.fast.rows import Weighted, merge_equal
from genrotda.method.parameters import NO_MASS

_BLOCK = 2**17  # entries at a time, which fit the processor's cache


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
