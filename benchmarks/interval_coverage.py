"""How often do the 95% intervals hold the truth? By simulation, where it is known to be 0.

python benchmarks/interval_coverage.py docs/tables/coverage.csv
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from genrotda.study.comparison import Interval, Lineage, interval_over_tasks, paired_interval

DAYS = 17
# The committed study's pairs, as (source, target).
_YEARS = {
    **{month: [(22, 24), (24, 25), (24, 26), (25, 26)] for month in ("Jan", "Feb")},
    "Mar": [(21, 22), (22, 24), (24, 25)],
    **{month: [(22, 24), (24, 25)] for month in ("May", "Aug", "Sep", "Nov")},
}
PAIRS = [(f"{month}{a}", f"{month}{b}") for month, years in _YEARS.items() for a, b in years]
MONTHS = sorted({month for pair in PAIRS for month in pair})


def one_pair(rng: Generator, seeds: int, seed_luck: float) -> Interval:
    of_days = rng.standard_t(6, (DAYS, 1))  # heavy tails, for days of odd weather
    of_seeds = rng.normal(0, seed_luck, seeds)
    return paired_interval(pd.DataFrame(of_days + of_seeds + rng.normal(0, 0.5, (DAYS, seeds))))


def many_pairs(rng: Generator, seeds: int, shared_seeds: bool) -> Interval:
    """Each month's luck enters every pair that has it."""
    luck = dict(zip(MONTHS, rng.normal(size=len(MONTHS)), strict=True))
    of_pairs = np.repeat([luck[source] + luck[target] for source, target in PAIRS], seeds)
    first_seeds = [0 if shared_seeds else MONTHS.index(target) for _, target in PAIRS]
    of_seeds = rng.normal(0, 2, (len(MONTHS), seeds))[first_seeds].ravel()

    lineages = {
        str(pair): Lineage(frozenset(pair), first)
        for pair, first in zip(PAIRS, first_seeds, strict=True)
    }
    columns = pd.MultiIndex.from_product([lineages, range(seeds)], names=["task", "seed"])
    table = of_pairs + of_seeds + rng.normal(0, 0.5, (DAYS, len(columns)))
    return interval_over_tasks(pd.DataFrame(table, columns=columns), lineages)


WORLDS: dict[str, Callable[[Generator, int], Interval]] = {
    "One pair; only the days matter": partial(one_pair, seed_luck=0),
    "One pair; days and seeds matter": partial(one_pair, seed_luck=0.4),
    "One pair; the seeds matter most": partial(one_pair, seed_luck=3),
    "19 pairs that share months": partial(many_pairs, shared_seeds=False),
    "19 pairs that share months and seeds": partial(many_pairs, shared_seeds=True),
}


def coverage(world: str, seeds: int, repeats: int) -> float:
    rng = np.random.default_rng(seeds)
    intervals = [WORLDS[world](rng, seeds) for _ in range(repeats)]
    return float(np.mean([interval.low < 0 < interval.high for interval in intervals]))


if __name__ == "__main__":
    table = pd.DataFrame(
        {f"{n} seeds": {world: coverage(world, n, 4000) for world in WORLDS} for n in (2, 3, 5, 10)}
    )
    table.rename_axis("world").round(4).to_csv(sys.argv[1])
    print(table)
