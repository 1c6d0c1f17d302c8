"""robust_transport on real lag features, beside plain POT.

    python benchmarks/transport.py TRIPS CITY

TRIPS holds March 2024 and 2025; every other month that it has in both years is tried too.
CITY holds one month of a large system.
"""

import sys
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import ot
from measure import measure

from genrotda import read_demand, robust_transport
from genrotda.data.files import NoTripsError
from genrotda.method.fast import coupling
from genrotda.study.features import TRANSFER, add_features


def plain(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    cost = ot.dist(source, target) / (2 * source.var(axis=0).sum())
    plan = ot.sinkhorn(ot.unif(len(source)), ot.unif(len(target)), cost, 0.05)
    order = np.argsort(cost, axis=None)
    threshold = cost.ravel()[order[np.searchsorted(plan.ravel()[order].cumsum(), 0.8)]]
    plan[cost > threshold] = 0
    mass = plan.sum(axis=1, keepdims=True)
    return np.where(mass > 1e-6 / len(source), plan @ target / np.maximum(mass, 1e-300), source)


def pot_da(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    mapping = ot.da.SinkhornTransport(reg_e=0.05 * 2 * source.var(axis=0).sum())
    return mapping.fit(Xs=source, Xt=target).transform(Xs=source)


def best_of(runs: int, move: Callable, *rows: np.ndarray) -> tuple[float, np.ndarray]:
    seconds = []
    for _ in range(runs):
        began = time.perf_counter()
        moved = move(*rows)
        seconds.append(time.perf_counter() - began)
    return min(seconds), moved


def mean_move(source: np.ndarray, target: np.ndarray, method: str) -> float:
    return np.abs(robust_transport(source, target, method=method) - source).mean()


def lags(path: str, month: str | None = None) -> np.ndarray:
    rows = add_features(read_demand(path, month))[TRANSFER].to_numpy()
    return np.random.default_rng(0).permutation(rows)


def same_month(trips: str, month: int) -> tuple[np.ndarray, np.ndarray]:
    """4,000 rows of 2024 and of 2025, standardised on the first."""
    old, new = lags(trips, f"2024-{month:02}"), lags(trips, f"2025-{month:02}")
    centre, spread = old.mean(axis=0), old.std(axis=0)
    return (old[:4000] - centre) / spread, (new[:4000] - centre) / spread


def against_pot(name: str, old: np.ndarray, new: np.ndarray) -> None:
    ours, moved = best_of(3, robust_transport, old, new)
    theirs, expected = best_of(2, plain, old, new)
    print(
        f"4,000 x 4,000, {name}: {ours:.2f} s, {theirs / ours:.1f} times as fast as plain POT, "
        f"{np.abs(moved - expected).mean():.5f} sd apart on average"
    )


def main(trips: str, city: str) -> None:
    for month in range(1, 13):
        with suppress(NoTripsError):
            against_pot(f"month {month}", *same_month(trips, month))
    old, new = same_month(trips, 3)
    jitter = np.random.default_rng(0).normal(0, 1e-3, (2, *old.shape))
    against_pot("month 3, jittered so that no rows merge", old + jitter[0], new + jitter[1])
    ours, _ = best_of(3, robust_transport, old, new)
    untrimmed, _ = best_of(1, pot_da, old, new)
    print(f"  {untrimmed / ours:.0f} times as fast as ot.da.SinkhornTransport ({untrimmed:.1f} s)")

    large = lags(city)
    large = (large - large.mean(axis=0)) / large.std(axis=0)
    target = large[-2000:] + 0.25  # the city's own rows, shifted as by a year's growth
    distinct = large + np.random.default_rng(0).normal(0, 1e-3, large.shape)
    for name, rows in {"as they are": large, "jittered, so that none merge": distinct}.items():
        tenth = measure(mean_move, rows[: len(rows) // 10], target, "trim")[0]
        seconds, megabytes, _ = measure(mean_move, rows, target, "trim")
        print(
            f"{len(rows):,} x 2,000, {name}: {seconds:.1f} s, {megabytes:,.0f} MB, "
            f"{seconds / tenth:.1f} times a tenth"
        )
    for method in "partial", "unbalanced":
        seconds, megabytes, _ = measure(mean_move, large, target, method)
        print(f"  {method}, as they are: {seconds:.1f} s, {megabytes:,.0f} MB")

    for method in "trim", "partial", "unbalanced":
        limit = coupling.MAX_ENTRIES
        sampled = robust_transport(large[:200_000], target, method=method)
        coupling.MAX_ENTRIES = 2**40
        gap = np.abs(sampled - robust_transport(large[:200_000], target, method=method))
        coupling.MAX_ENTRIES = limit
        print(
            f"200,000 rows, {method}, sampled against whole: {gap.mean():.4f} sd on average, "
            f"99% within {np.quantile(gap, 0.99):.3f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
