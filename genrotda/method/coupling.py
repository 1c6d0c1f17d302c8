"""Solve entropic transport problems with POT, and accept only plans that meet their marginals.

A solution is two potentials (f, g), for the plan P_ij = a_i b_j exp((f_i + g_j - C_ij) / reg).
"""

import warnings

import numpy as np
import ot

Potentials = tuple[np.ndarray, np.ndarray]

TOLERANCE = 1e-3  # the share of the mass that may be misplaced, on either marginal
_SMALL = 100_000  # entries up to which float64 and a tighter aim cost next to nothing
_FLOOR = 45.0  # kernel entries stop at exp(-45): smaller ones make float32 crawl


class ConvergenceError(ValueError, RuntimeError):
    """No transport plan with the right marginals was found."""


def plan_of(
    a: np.ndarray, b: np.ndarray, cost: np.ndarray, reg: float, potentials: Potentials
) -> np.ndarray:
    """The dense plan that the potentials stand for."""
    f, g = potentials
    plan = (f + reg * np.log(a))[:, None] - cost
    plan += g + reg * np.log(b)
    plan /= reg
    return np.exp(np.clip(plan, -600, 50, out=plan), out=plan)


def balanced(a: np.ndarray, b: np.ndarray, cost: np.ndarray, reg: float) -> Potentials:
    """All of `a` goes to all of `b`."""
    return _solve(a, b, cost, reg, np.inf)


def partial(a: np.ndarray, b: np.ndarray, cost: np.ndarray, reg: float, mass: float) -> Potentials:
    """Only `mass` moves. The rest stays with one more row and column, which cost nothing.

    The potentials have one more entry each, for that row and that column.
    """
    padded = np.pad(cost, (0, 1))
    padded[-1, -1] = np.inf
    return _solve(np.append(a, 1 - mass), np.append(b, 1 - mass), padded, reg, np.inf)


def unbalanced(
    a: np.ndarray, b: np.ndarray, cost: np.ndarray, reg: float, mass: float
) -> tuple[Potentials, float]:
    """Marginals are a KL penalty, as strong as moves `mass` in all. Returns that strength too."""
    # Sets that lie far apart need a stronger penalty before any mass moves.
    penalty, potentials = max(0.5, np.median(cost.min(axis=1)) / (-2 * np.log(mass))), None
    for _ in range(40):
        potentials = _solve(a, b, cost, reg, penalty, potentials)
        moved = a @ np.exp(-potentials[0] / penalty)
        if abs(moved - mass) < 0.02 * mass * (1 - mass) or (moved > mass and penalty <= reg / 10):
            return potentials, penalty
        # The mass is close to exp(-W / (2 penalty + reg)), for a W that changes slowly.
        wanted = (2 * penalty + reg) * np.log(np.clip(moved, 1e-30, 1)) / np.log(mass)
        penalty = max((wanted - reg) / 2, reg / 10)
    raise ConvergenceError(
        f"Unbalanced transport did not converge on a mass of {mass:g}. Lower keep_mass."
    )


def _solve(
    a: np.ndarray,
    b: np.ndarray,
    cost: np.ndarray,
    reg: float,
    penalty: float,
    start: Potentials | None = None,
) -> Potentials:
    if start is None:
        f = cost.min(axis=1)
        start = f, (cost - f[:, None]).min(axis=0)
    potentials, error = _refine(a, b, cost, reg, penalty, start, rounds=2)
    if not error <= _aim(cost):
        # Repair: solve a blurred problem first, and sharpen it step by step.
        spread = np.ptp(cost[np.isfinite(cost)] - np.add.outer(*start)[np.isfinite(cost)])
        potentials = start
        for level in range(min(int(np.log(1 + spread / reg / 30) / np.log(4)), 30), -1, -1):
            potentials, error = _refine(
                a, b, cost, reg * 4.0**level, penalty, potentials, rounds=3 if level else 20
            )
    if not error <= TOLERANCE:
        raise ConvergenceError(
            f"The transport plan did not converge at reg={reg:g}: its marginals are off by "
            f"{error:.2g}. Raise reg, or remove rows that lie extremely far out."
        )
    return potentials


def _refine(
    a: np.ndarray,
    b: np.ndarray,
    cost: np.ndarray,
    reg: float,
    penalty: float,
    potentials: Potentials,
    rounds: int,
) -> tuple[Potentials, float]:
    """Run Sinkhorn on the costs less the potentials, where float32 cannot underflow."""
    small = cost.size <= _SMALL
    dtype, aim = np.float64 if small else np.float32, _aim(cost) / 2
    f, g = potentials
    error = np.inf
    for attempt in range(rounds):
        reduced = cost - f[:, None]
        reduced -= g
        reduced /= reg
        reduced = np.clip(reduced, -_FLOOR, _FLOOR, out=reduced).astype(dtype, copy=False)
        if penalty < np.inf:  # even out both sides' mass, which Sinkhorn does only slowly
            level = (
                penalty / 2 * np.log(_wanted(a, f, penalty).sum() / _wanted(b, g, penalty).sum())
            )
            f, g = f + level, g - level
        rows, columns = _wanted(a, f, penalty), _wanted(b, g, penalty)
        options = {"numItermax": 1000 if small else 400, "log": True}
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # POT only warns; the marginals decide, below
            if penalty == np.inf:
                warm = np.log(a, dtype=dtype), np.log(b, dtype=dtype)
                log = ot.sinkhorn(
                    a.astype(dtype), b.astype(dtype), reduced, 1.0,
                    stopThr=aim / np.sqrt(len(b)), warmstart=warm, **options,
                )[1]  # fmt: skip
                f, g = f + reg * np.log(log["u"] / a), g + reg * np.log(log["v"] / b)
            else:
                log = ot.unbalanced.sinkhorn_knopp_unbalanced(
                    rows, columns, reduced.astype(float), 1.0, penalty / reg,
                    c=np.outer(a, b), stopThr=aim / 10, **options,
                )[1]  # fmt: skip
                f, g = f + reg * log["logu"], g + reg * log["logv"]
            plan = plan_of(a, b, cost, reg, (f, g))
            rows, columns = _wanted(a, f, penalty), _wanted(b, g, penalty)
            off = np.abs(plan.sum(axis=1) - rows).sum(), np.abs(plan.sum(axis=0) - columns).sum()
            error = float(np.max(off) / min(rows.sum(), 1))
        if error <= (_aim(cost) if attempt < 4 else TOLERANCE) or np.isnan(error):
            break
    return (f, g), error


def _aim(cost: np.ndarray) -> float:
    return 1e-6 if cost.size <= _SMALL else TOLERANCE


def _wanted(weights: np.ndarray, potential: np.ndarray, penalty: float) -> np.ndarray:
    """The marginal that an optimal plan has, given its potential."""
    return weights * np.exp(np.clip(-potential / penalty, -200, 200))
