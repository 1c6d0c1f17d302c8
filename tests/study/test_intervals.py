"""Coverage, by the simulations of benchmarks/interval_coverage.py with fewer repeats."""

import numpy as np
import pandas as pd
import pytest
from interval_coverage import PAIRS, WORLDS, coverage

from genrotda.study.comparison import Lineage, groups_of, interval_over_days, interval_over_tasks


def covers(interval):
    return interval.low < 0 < interval.high


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [2, 3, 10])
@pytest.mark.parametrize("world", WORLDS)
def test_the_truth_is_covered_from_two_seeds_up(world, seeds):
    share = coverage(world, seeds, repeats=300)
    assert share >= 0.92  # 95%, less the chance in 300 repeats
    assert share <= 0.99 or seeds < 10  # and not by being needlessly wide


def test_pairs_are_grouped_through_chains_of_shared_months():
    groups = groups_of({str(pair): Lineage(frozenset(pair), 0) for pair in PAIRS})
    assert sorted(groups.value_counts()) == [2, 2, 2, 2, 3, 4, 4]


def test_independent_pairs_give_students_interval():
    lineages = {name: Lineage(frozenset(name), number) for number, name in enumerate("abc")}
    columns = pd.MultiIndex.from_product([lineages, [0]], names=["task", "seed"])
    interval = interval_over_tasks(pd.DataFrame([[1.0, 2, 3]] * 5, columns=columns), lineages)
    assert interval == pytest.approx((2, 2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-3)


def test_eight_intervals_hold_together():
    rng = np.random.default_rng(1)

    def all_cover():
        return all(covers(interval_over_days(pd.Series(rng.normal(size=17)), 8)) for _ in range(8))

    assert np.mean([all_cover() for _ in range(120)]) >= 0.9


def test_too_few_days_decide_nothing():
    assert interval_over_days(pd.Series([1.0, 1.1, 0.9]))[1:] == (-np.inf, np.inf)
