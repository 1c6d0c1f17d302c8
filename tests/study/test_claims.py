"""The rules, on made-up results with known answers."""

import numpy as np
import pandas as pd
import pytest

from genrotda import METHODS
from genrotda.show.page import ranking
from genrotda.study import claims
from genrotda.study.claims import NO, NO_EVIDENCE, TIE, UNCLEAR, YES, verdict, weigh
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
        errors["absolute_whole"] = errors["absolute"]
        tables.append(cells.assign(task="t", method=method, by="day", rows=1, **errors))
    return Comparison(pd.concat(tables), pd.DataFrame(), {"t": Lineage(frozenset("t"), 0)})


def with_rises(**kinds):
    """For each kind of abnormal row, how much it raises each method's MAE."""
    return {
        kind: made_up({name: 1 + rise.get(name, 0) for name in METHODS})
        for kind, rise in kinds.items()
    }


def days_by_seeds(days):
    columns = pd.MultiIndex.from_product([["t"], range(SEEDS)], names=["task", "seed"])
    return pd.DataFrame(np.outer(days, np.ones(SEEDS)), columns=columns)


UNTRIMMED_SUFFER = {"Sinkhorn OTDA": 0.03, "Gen-OTDA": 0.03}


def test_a_world_in_which_the_paper_is_right():
    main = made_up({"Gen-ROTDA": 0.94, "ROTDA": 0.95, "Gen-OTDA": 0.99}, {"Gen-OTDA": 0.9})
    average = made_up({"Gen-ROTDA": 0.95, "Fine-tuning": 0.9, "MMD adaptation": 0.9})
    spoiled = with_rises(spikes=UNTRIMMED_SUFFER)
    for findings in (
        claims.main_results(main, MARGIN),
        claims.multi_year(average, MARGIN),
        claims.robustness(made_up({}), spoiled, MARGIN),
        claims.size_of_rises(made_up({}), spoiled, MARGIN),
        claims.ablation(main, MARGIN),
    ):
        assert set(findings.outcome) == {YES}
        assert verdict(findings) == "It comes out"


def test_a_world_in_which_it_is_wrong():
    main = made_up(
        {"Gen-ROTDA": 0.95, "Gen-OTDA": 0.95, "Source-only": 0.9}, {"Gen-OTDA": 0.95, "ROTDA": 0.9}
    )
    spoiled = with_rises(spikes={"Gen-ROTDA": 0.03})
    for findings in (
        claims.main_results(main, MARGIN),
        claims.multi_year(made_up({"Gen-ROTDA": 0.95, "ROTDA": 0.9}), MARGIN),
        claims.robustness(made_up({}), spoiled, MARGIN),
        claims.size_of_rises(made_up({}), spoiled, MARGIN),
    ):
        assert set(findings.outcome) == {NO}
        assert verdict(findings) == "It does not come out"
    lowest = claims.main_results(main, MARGIN)
    assert lowest.measured.iloc[0] == "MAE: Gen-ROTDA (0.9500) minus Source-only (0.9000)"
    assert list(lowest.difference) == pytest.approx([0.05, 0.05], abs=1e-5)
    assert list(claims.ablation(main, MARGIN).outcome) == [NO, YES]


def test_the_concession_to_fine_tuning_is_agreement():
    findings = claims.multi_year(made_up({"Fine-tuning": 0.9}), MARGIN)
    assert verdict(findings) == "It comes out in part"
    assert claims.reasons(findings) == (
        "Is Gen-ROTDA the best OT method? A tie. "
        "Are Fine-tuning and MMD adaptation at least as good? Yes."
    )


def test_a_tie_must_be_measured_well():
    assert verdict(claims.main_results(made_up({}), MARGIN)) == "It does not come out"
    assert set(claims.main_results(made_up({}), MARGIN).outcome) == {TIE}
    noisy = claims.multi_year(made_up({}, noise=0.1), MARGIN)
    assert (set(noisy.outcome), verdict(noisy)) == ({UNCLEAR}, "It is not clear")


def test_the_central_claim_is_a_comparison_so_gen_rotda_may_rise_too():
    spoiled = with_rises(spikes=UNTRIMMED_SUFFER | {"Gen-ROTDA": 0.01})
    findings = claims.robustness(made_up({}), spoiled, MARGIN)
    assert (findings.outcome.item(), findings.difference.item()) == (YES, pytest.approx(-0.02))
    assert list(claims.size_of_rises(made_up({}), spoiled, MARGIN).outcome) == [NO, YES, YES]


@pytest.mark.parametrize("rise", [0, 0.002])
def test_rows_that_hurt_no_method_count_neither_way(rise):
    clean = made_up({})
    harmless = with_rises(outages=dict.fromkeys(UNTRIMMED_SUFFER, rise))
    alone = claims.robustness(clean, harmless, MARGIN)
    assert (alone.outcome.item(), verdict(alone)) == (NO_EVIDENCE, "It is not clear")
    assert set(claims.size_of_rises(clean, harmless, MARGIN).outcome) == {NO_EVIDENCE}
    both = claims.robustness(clean, harmless | with_rises(spikes=UNTRIMMED_SUFFER), MARGIN)
    assert verdict(both) == "It comes out"
    assert claims.reasons(both).startswith(
        "With spikes, does the MAE rise less with trimming? Yes."
    )
    assert "1 of the 2 kinds" in claims.reasons(both)


def test_less_harm_than_the_generator_is_no_gain_from_trimming():
    result = made_up({"ROTDA": 1.01, "Gen-OTDA": 1.05, "Gen-ROTDA": 1.06})
    assert list(claims.ablation(result, MARGIN).outcome) == [UNCLEAR, NO]


def test_being_best_is_a_tie_if_one_rival_ties_and_none_can_be_far_ahead():
    def outcome(*gaps):
        wobble = np.resize([-1.0, 1.0], 16)
        rivals = {f"{gap}": days_by_seeds(-gap[0] - gap[1] * wobble) for gap in gaps}
        tables = {"ours": days_by_seeds(0 * wobble), **rivals}
        return weigh(made_up({}), "MAE", "ours", tables, MARGIN)["outcome"]

    ties, ties_or_wins, may_lose = (0, 0.001), (-0.01, 0.02), (0, 0.02)
    assert outcome(ties, ties_or_wins) == TIE
    assert outcome(ties_or_wins) == outcome(ties, may_lose) == UNCLEAR


def test_many_rivals_make_a_no_harder_but_not_a_yes():
    noise = np.random.default_rng(0).normal(size=17)
    days = (noise - noise.mean()) / noise.std(ddof=1) + 2.6 / np.sqrt(17)  # 2.6 standard errors

    def outcome(side, rivals):
        tables = dict.fromkeys("abcdefgh"[:rivals], days_by_seeds(0 * days))
        tables["ours"] = days_by_seeds(days)
        return weigh(made_up({}), "Gain", "ours", tables, MARGIN, side)["outcome"]

    assert [outcome("above", 1), outcome("above", 8)] == [YES, YES]
    assert [outcome("below", 1), outcome("below", 8)] == [NO, UNCLEAR]


@pytest.mark.parametrize(("lead", "outcome"), [(0.0002, YES), (-0.0002, NO)])
def test_a_small_lead_counts_if_it_is_beyond_chance(lead, outcome):
    finding = claims.main_results(made_up({"Gen-ROTDA": 1 - lead}, noise=0), MARGIN).iloc[0]
    assert (finding.outcome, finding.difference) == (outcome, pytest.approx(-lead))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_each_answer_can_be_read_off_the_interval_beside_it(seed):
    rng = np.random.default_rng(seed)
    result = made_up({name: rng.normal(1, 0.005) for name in METHODS}, noise=0.03)
    table = pd.concat([claims.main_results(result, MARGIN), claims.multi_year(result, MARGIN)])
    needs = table["the paper needs"].str.split()
    wants_above, bound = needs.str[0] == "above", needs.str[1].astype(float)
    above, below = table.low > bound, table.high < bound
    assert above.where(wants_above, below).equals(table.outcome == YES)
    assert below.where(wants_above, above).equals(table.outcome == NO)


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
