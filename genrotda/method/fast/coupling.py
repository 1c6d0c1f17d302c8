"""Solve the three forms of robust transport, on merged rows or on an even sample of them."""

from dataclasses import replace
from math import isqrt

import numpy as np
from scipy.spatial.distance import cdist

from genrotda.method.fast.blocks import Coupling, Side
from genrotda.method.fast.rows import even_sample, merge_equal
from genrotda.method.fast.sinkhorn import ConvergenceError, Potentials, Problem, solve
from genrotda.method.fast.threshold import cost_threshold
from genrotda.method.scaling import cost_unit

MAX_ENTRIES = 2**24  # the largest plan that is solved whole: 4,096 by 4,096 distinct rows


def couple(
    source: np.ndarray, target: np.ndarray, keep_mass: float, reg: float, method: str
) -> Coupling:
    """Solve the plan between two checked arrays. At `keep_mass` 1, all methods are the same."""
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


def find_penalty(problem: Problem, keep_mass: float) -> tuple[Potentials, float]:
    """Unbalanced transport: search for the penalty at which `keep_mass` moves in all."""
    reg = problem.reg
    weakest = reg / 10
    # Sets that lie far apart need a stronger penalty before any mass moves.
    gap = np.median(problem.cost.min(axis=1))
    penalty = max(0.5, gap / (-2 * np.log(keep_mass)))
    potentials = None
    for _ in range(40):
        potentials, _ = solve(replace(problem, penalty=penalty), potentials)
        moved = problem.a @ np.exp(-potentials.f / penalty)
        close_enough = abs(moved - keep_mass) < 0.02 * keep_mass * (1 - keep_mass)
        if close_enough or (moved > keep_mass and penalty <= weakest):
            return potentials, penalty
        # The mass is close to exp(-W / (2 penalty + reg)), for a W that changes slowly.
        W = -(2 * penalty + reg) * np.log(np.clip(moved, 1e-30, 1))
        penalty = max((-W / np.log(keep_mass) - reg) / 2, weakest)
    raise ConvergenceError(
        f"Unbalanced transport did not converge on a mass of {keep_mass:g}. Lower keep_mass."
    )
