"""The rules, on made-up results with known answers."""

import numpy as np
import pandas as pd
import pytest

from genrotda import METHODS
from genrotda.show.page import ranking
from genrotda.study import claims
from genrotda.study.claims import (
    CONTRADICTED,
    NEGLIGIBLE,
    SUPPORTED,
    UNDECIDED,
    pair_by_pair,
    verdicts,
    weigh,
)
from genrotda.study.comparison import Comparison, Lineage, paired_interval, sides

MARGIN = 0.005
SEEDS = 25


def made_up(mae, rmse=None, noise=0.002):
    """Every method at 1 unless named. The noise has a mean of zero, so ties are exact."""
    rng, tables = np.random.default_rng(len(mae)), []
    cells = pd.MultiIndex.from_product([range(15, 32), range(SEEDS)], names=["group", "seed"])
    cells = cells.to_frame(index=False)
    for method in METHODS:
        chance = rng.normal(0, noise, len(cells)) + np.sin(cells.group) / 5
        chance -= chance.mean()
        errors = {
            "absolute": mae.get(method, 1) + chance,
            "squared": (rmse or {}).get(method, 1) ** 2 + chance,
        }
        tables.append(cells.assign(task="t", method=method, by="day", rows=1, **errors))
    return Comparison(pd.concat(tables), pd.DataFrame(), {"t": Lineage(frozenset("t"), 0)})


def judge(mae, rmse=None, average=None, rises=None, noise=0.002):
    main, overall = made_up(mae, rmse, noise), made_up(average or mae, noise=noise)
    tests = claims.best_method(main) + claims.over_transfers(overall, MARGIN)
    for kind, rise in (rises or {}).items():
        spoiled = made_up({name: mae.get(name, 1) + rise.get(name, 0) for name in METHODS})
        tests += claims.under_abnormal_rows(main, spoiled, kind, MARGIN)
    tests += claims.parts_of_the_gain(main)
    return verdicts(weigh(tests, main, MARGIN))


def test_a_world_in_which_the_paper_is_right():
    table = judge(
        {"Gen-ROTDA": 0.94, "ROTDA": 0.95, "Gen-OTDA": 0.99},
        {"Gen-OTDA": 0.9},
        {"Gen-ROTDA": 0.95, "Fine-tuning": 0.9, "MMD adaptation": 0.9},
        {"spikes": {"Sinkhorn OTDA": 0.03, "Gen-OTDA": 0.03}},
    )
    assert list(table.verdict) == [SUPPORTED] * 7


def test_a_world_in_which_it_is_wrong():
    table = judge(
        {"Gen-ROTDA": 0.95, "Gen-OTDA": 0.95, "Source-only": 0.9},
        {"Gen-OTDA": 0.95, "ROTDA": 0.9},
        {"Gen-ROTDA": 0.95, "ROTDA": 0.9},
        {"spikes": {"Gen-ROTDA": 0.03, "Sinkhorn OTDA": 0.03}},
    )
    assert list(table.verdict) == [CONTRADICTED] * 7
    assert table.measured[0] == "MAE: Gen-ROTDA − Source-only"
    assert list(table.difference[:2]) == pytest.approx([0.05, 0.05], abs=1e-5)


def test_a_tie_supports_does_not_beat_and_is_no_difference_only_if_it_is_measured_well():
    assert list(judge({}).verdict[[0, 2, 3, 4]]) == [NEGLIGIBLE, NEGLIGIBLE, SUPPORTED, NEGLIGIBLE]
    assert set(judge({}, noise=0.1).verdict) == {UNDECIDED}


def test_being_best_is_a_tie_if_one_rival_ties_and_none_can_be_far_ahead():
    def verdict(*gaps):
        wobble = np.resize([-1.0, 1.0], (16, 1)) * np.ones(SEEDS)
        columns = pd.MultiIndex.from_product([["t"], range(SEEDS)], names=["task", "seed"])
        tables = [pd.DataFrame(mean + size * wobble, columns=columns) for mean, size in gaps]
        tests = [claims.Test(3, "", "", table, "below") for table in tables]
        return verdicts(weigh(tests, made_up({}), MARGIN)).verdict.item()

    ties, ties_or_wins, may_lose = (0, 0.001), (-0.01, 0.02), (0, 0.02)
    assert verdict(ties, ties_or_wins) == NEGLIGIBLE
    assert verdict(ties_or_wins) == verdict(ties, may_lose) == UNDECIDED


def test_each_kind_of_abnormal_row_has_its_own_verdict():
    rises = {"spikes": dict.fromkeys(METHODS, 0.03), "outages": {}}
    table = judge({}, rises=rises).set_index(["claim", "case"]).verdict
    assert [table[5, "spikes"], table[5, "outages"]] == [CONTRADICTED, SUPPORTED]
    assert [table[6, "spikes"], table[6, "outages"]] == [SUPPORTED, CONTRADICTED]


def test_many_parts_make_it_harder_to_contradict_a_claim_but_not_to_support_it():
    noise = np.random.default_rng(0).normal(size=17)
    days = (noise - noise.mean()) / noise.std(ddof=1) + 2.6 / np.sqrt(17)  # 2.6 standard errors
    gain = pd.DataFrame({("t", 0): days, ("t", 1): days}).rename_axis(columns=["task", "seed"])

    def verdict(side, parts):
        tests = [claims.Test(1, "", "a gain", gain, side)] * parts
        return verdicts(weigh(tests, made_up({}), MARGIN)).verdict.item()

    assert [verdict("above", 1), verdict("above", 8)] == [SUPPORTED, SUPPORTED]
    assert [verdict("below", 1), verdict("below", 8)] == [CONTRADICTED, UNDECIDED]


@pytest.mark.parametrize(("lead", "verdict"), [(0.0002, SUPPORTED), (-0.0002, CONTRADICTED)])
def test_a_small_lead_counts_if_it_is_beyond_chance(lead, verdict):
    result = made_up({"Gen-ROTDA": 1 - lead}, noise=0)
    tests = claims.best_method(result)
    assert verdicts(weigh(tests, result, MARGIN)).verdict[0] == verdict
    assert pair_by_pair(tests).room.iloc[0] == pytest.approx(lead)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_each_verdict_can_be_read_off_the_interval_beside_it(seed):
    rng = np.random.default_rng(seed)
    result = made_up({name: rng.normal(1, 0.005) for name in METHODS}, noise=0.03)
    table = weigh(claims.all_tests(result, {}, MARGIN), result, MARGIN)
    above, below = table.low > table.bound, table.high < table.bound
    wants_above = table.side == "above"
    assert above.where(wants_above, below).equals(table.verdict == SUPPORTED)
    assert below.where(wants_above, above).equals(table.verdict == CONTRADICTED)


def test_a_ranking_is_the_real_order():
    scores = pd.Series({"Gen-ROTDA": 0.8892, "Sinkhorn OTDA": 0.8915, "Source-only": 0.8866})
    assert ranking(scores) == "Source-only (0.8866), Gen-ROTDA (0.8892), Sinkhorn OTDA (0.8915)"


def test_a_difference_is_clear_if_its_interval_is_on_one_side():
    table = pd.DataFrame({"low": [-9, -9, 1e-6], "high": [-1e-6, 1, 9]}, list("abc"))
    assert [list(names) for names in sides(table)] == [["a"], ["c"]]


def test_against_corrects_for_the_number_of_methods():
    result = made_up({"ROTDA": 0.9})
    gap = result.daily("ROTDA") - result.daily("Gen-ROTDA")
    assert tuple(result.against("Gen-ROTDA").loc["ROTDA"]) == pytest.approx(paired_interval(gap, 8))
    assert result.against("Gen-ROTDA").difference["ROTDA"] == pytest.approx(-0.1)
