"""Coverage, by simulation. The true difference is 0, and each kind of chance gets its turn."""

import numpy as np
import pandas as pd
import pytest

from genrotda.study.intervals import Lineage, groups_of, interval_over_tasks, paired_interval

# The committed study's pairs, as (source, target), in its seven groups.
YEARS = {
    **{month: [(22, 24), (24, 25), (24, 26), (25, 26)] for month in ("Jan", "Feb")},
    "Mar": [(21, 22), (22, 24), (24, 25)],
    **{month: [(22, 24), (24, 25)] for month in ("May", "Aug", "Sep", "Nov")},
}
PAIRS = [(f"{month}{a}", f"{month}{b}") for month, years in YEARS.items() for a, b in years]
MONTHS = sorted({month for pair in PAIRS for month in pair})


def covers(interval):
    return interval.low < 0 < interval.high


@pytest.mark.parametrize("seeds", [2, 3, 10])
@pytest.mark.parametrize("seed_effect", [0.0, 0.4, 3.0])
def test_one_task_is_covered_from_two_seeds_up(seeds, seed_effect):
    rng = np.random.default_rng(0)

    def table():
        days, samples = rng.standard_t(6, (17, 1)), rng.normal(0, seed_effect, seeds)
        return pd.DataFrame(days + samples + rng.normal(0, 0.5, (17, seeds)))

    coverage = np.mean([covers(paired_interval(table())) for _ in range(500)])
    assert coverage >= 0.93  # two standard errors under 95%
    if seeds == 10:
        assert coverage <= 0.985


@pytest.mark.parametrize(("seeds", "shared_seeds"), [(1, False), (2, True)])
def test_pairs_that_share_months_are_covered(seeds, shared_seeds):
    rng = np.random.default_rng(0)
    lineages = {
        str(pair): Lineage(frozenset(pair), 0 if shared_seeds else MONTHS.index(pair[1]))
        for pair in PAIRS
    }
    columns = pd.MultiIndex.from_product([lineages, range(seeds)], names=["task", "seed"])

    def table():
        luck = dict(zip(MONTHS, rng.normal(size=len(MONTHS)), strict=True))
        of_pairs = np.repeat([luck[source] + luck[target] for source, target in PAIRS], seeds)
        of_seeds = np.tile(rng.normal(0, 3 * shared_seeds, seeds), len(PAIRS))
        noise = rng.normal(0, 0.5, (17, len(columns)))
        return pd.DataFrame(of_pairs + of_seeds + noise, columns=columns)

    coverage = np.mean([covers(interval_over_tasks(table(), lineages)) for _ in range(300)])
    assert 0.925 <= coverage <= 0.99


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
        return all(covers(paired_interval(pd.DataFrame(rng.normal(size=17)), 8)) for _ in range(8))

    assert np.mean([all_cover() for _ in range(120)]) >= 0.9


def test_too_few_days_decide_nothing():
    assert paired_interval(pd.DataFrame([1.0, 1.1, 0.9]))[1:] == (-np.inf, np.inf)
