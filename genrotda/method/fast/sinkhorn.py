"""Sinkhorn's loop, made safe against outliers. It returns only plans that meet their marginals.

For row masses a and column masses b, the solution is two vectors f and g, the *potentials*:

    P_ij = a_i b_j exp((f_i + g_j - C_ij) / reg)

The plain loop rescales the kernel exp(-C / reg), which rounds to zero for a far outlier. POT then
returns a broken plan with only a warning, and its solver on logarithms is very slow. This loop
differs from the plain one in three ways, none of which changes the solution:

- The kernel holds the potentials found so far. Its entries that matter then stay near 1.
  It is built again when the potentials have moved far.
- Each update goes somewhat too far (over-relaxation), which saves most of the iterations.
- If the potentials have far to go, it solves a more blurred problem first, and then sharpens it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

TOLERANCE = 1e-3  # the share of the mass that may be misplaced, on either marginal
_SMALL = 100_000  # up to this many entries, a tighter aim costs next to nothing
_MAX_WORK = 2e10  # entries times iterations in the last stage, so that a failure comes quickly

# Limits on exponents. They keep all products far from overflow and from underflow.
_KERNEL_LIMIT = 300
_REBUILD_ABOVE = 100


class ConvergenceError(ValueError, RuntimeError):
    """No transport plan with the right marginals was found."""


class Potentials(NamedTuple):
    f: np.ndarray
    g: np.ndarray


@dataclass(frozen=True)
class Problem:
    """With a finite `penalty`, the plan may miss its marginals, and pays that much KL for it."""

    a: np.ndarray
    b: np.ndarray
    cost: np.ndarray
    reg: float
    penalty: float = np.inf

    def exponents(self, f: np.ndarray, g: np.ndarray) -> np.ndarray:
        """(f_i + g_j - C_ij) / reg, in place, as this array can be large."""
        exponents = f[:, None] - self.cost
        exponents += g
        exponents *= 1 / self.reg
        return exponents

    def plan(self, f: np.ndarray, g: np.ndarray) -> np.ndarray:
        plan = self.exponents(f + self.reg * np.log(self.a), g + self.reg * np.log(self.b))
        return np.exp(plan.clip(-600, 50, out=plan), out=plan)

    def marginal(self, masses: np.ndarray, potential: np.ndarray) -> np.ndarray:
        """The row or column sums that the best plan has. Without a penalty, `masses` itself."""
        return masses * np.exp(np.clip(-potential / self.penalty, -200, 200))


def solve(problem: Problem, start: Potentials | None = None) -> tuple[Potentials, np.ndarray]:
    """The potentials and their plan, or a `ConvergenceError`."""
    if start is None:  # these put a 1 into every row and every column of the kernel
        f = problem.cost.min(axis=1)
        start = Potentials(f, (problem.cost - f[:, None]).min(axis=0))
    aim = 1e-7 if problem.cost.size <= _SMALL else TOLERANCE / 2

    potentials, converged = _iterate(problem, start, aim, iterations=200, rebuilds=1)
    if not converged:
        potentials = start
        for reg in _blurred_regs(problem, start):
            potentials, _ = _iterate(replace(problem, reg=reg), potentials, 10 * TOLERANCE, 100)
        iterations = int(min(20_000, _MAX_WORK / problem.cost.size))
        potentials, _ = _iterate(problem, potentials, aim, iterations)

    plan = problem.plan(*potentials)
    row_sums = problem.marginal(problem.a, potentials.f)
    column_sums = problem.marginal(problem.b, potentials.g)
    error = np.maximum(
        _misplaced(plan.sum(axis=1), row_sums), _misplaced(plan.sum(axis=0), column_sums)
    )
    if not error <= TOLERANCE:
        raise ConvergenceError(
            f"The transport plan did not converge at reg={problem.reg:g}: its marginals are off "
            f"by {error:.2g}. Raise reg, or remove rows that lie extremely far out."
        )
    return potentials, plan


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


def _blurred_regs(problem: Problem, start: Potentials) -> np.ndarray:
    """From a `reg` at which no entry underflows, down towards the real one in steps of 4."""
    exponents = problem.exponents(*start)
    widest = -exponents.min(where=np.isfinite(exponents), initial=0)
    stages = min(int(np.emath.logn(4, 1 + widest / 30)), 30)
    return problem.reg * 4.0 ** np.arange(stages, 0, -1)


def _iterate(
    problem: Problem, start: Potentials, aim: float, iterations: int, rebuilds: float = np.inf
) -> tuple[Potentials, bool]:
    """Update f and g in turn, until the marginals are within `aim` or a limit is reached."""
    a, b, reg, penalty = problem.a, problem.b, problem.reg, problem.penalty
    damping = 1 / (1 + reg / penalty)  # 1 without a penalty
    f, g = start
    f_held, g_held, kernel = f, g, _kernel(problem, f, g)

    def scaled(masses: np.ndarray, change: np.ndarray) -> np.ndarray:
        exponents = np.clip(change / reg, -_KERNEL_LIMIT, _KERNEL_LIMIT)
        return masses * np.exp(exponents)

    for _ in range(iterations):
        if max((f - f_held).max(), (g - g_held).max()) > _REBUILD_ABOVE * reg:
            if rebuilds == 0:
                break
            rebuilds -= 1
            f_held, g_held, kernel = f, g, _kernel(problem, f, g)
        if penalty < np.inf:
            # Even out the two sides' mass, which the loop does only slowly. The plan stays.
            ratio = problem.marginal(a, f).sum() / problem.marginal(b, g).sum()
            shift = penalty / 2 * np.log(ratio)
            f, f_held, g, g_held = f + shift, f_held + shift, g - shift, g_held - shift

        row_pull = kernel @ scaled(b, g - g_held)
        row_error = _misplaced(scaled(a, f - f_held) * row_pull, problem.marginal(a, f))
        if row_error < aim / 2:
            column_sums = scaled(b, g - g_held) * (scaled(a, f - f_held) @ kernel)
            if _misplaced(column_sums, problem.marginal(b, g)) < aim:
                return Potentials(f, g), True
        f = _overshoot(f, damping * (f_held - reg * np.log(row_pull)), reg)

        column_pull = scaled(a, f - f_held) @ kernel
        g = _overshoot(g, damping * (g_held - reg * np.log(column_pull)), reg)
    return Potentials(f, g), False


def _kernel(problem: Problem, f: np.ndarray, g: np.ndarray) -> np.ndarray:
    kernel = problem.exponents(f, g)
    kernel.clip(-_KERNEL_LIMIT, _KERNEL_LIMIT, out=kernel)
    return np.exp(kernel, out=kernel)


def _overshoot(old: np.ndarray, best: np.ndarray, reg: float) -> np.ndarray:
    """Go 80% past Sinkhorn's update. The cap keeps each step an improvement."""
    return best + 0.8 * np.clip(best - old, -0.3 * reg, 0.3 * reg)


def _misplaced(sums: np.ndarray, wanted: np.ndarray) -> float:
    return np.abs(sums - wanted).sum() / min(wanted.sum(), 1)
