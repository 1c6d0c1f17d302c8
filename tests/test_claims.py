"""The rules on made-up results with known answers, and the intervals' coverage."""

import numpy as np
import pandas as pd
import pytest

from genrotda import METHODS
from genrotda.study import claims
from genrotda.study.claims import CONTRADICTED, SUPPORTED, UNDECIDED
from genrotda.study.comparison import Comparison
from genrotda.study.intervals import paired_interval


def made_up(mae, mse=None, seed=0):
    """Every method at 1 unless named. The noise has a mean of zero, so ties are exact."""
    rng, tables = np.random.default_rng(seed), []
    cells = pd.MultiIndex.from_product([range(15, 32), range(5)], names=["group", "seed"]).to_frame(
        index=False
    )
    for method in METHODS:
        noise = rng.normal(0, 0.002, len(cells))
        noise += np.sin(cells.group) / 5 - noise.mean()
        errors = {
            "absolute": mae.get(method, 1) + noise,
            "squared": (mse or {}).get(method, 1) + noise,
        }
        tables.append(cells.assign(task="", method=method, by="day", rows=1, **errors))
    return Comparison(pd.concat(tables), trust=pd.DataFrame())


def judge(mae, mse, average, rises):
    stressed = made_up({name: mae.get(name, 1) + rise for name, rise in rises.items()}, seed=1)
    tests = claims.tests_of(made_up(mae, mse), made_up(average), stressed, margin=0.005)
    return claims.verdicts(claims.weigh(tests))


def test_a_world_in_which_the_paper_is_right():
    verdicts = judge(
        {"Gen-ROTDA": 0.94, "ROTDA": 0.95, "Gen-OTDA": 0.99},
        {"Gen-OTDA": 0.9},
        {"Gen-ROTDA": 0.95, "Fine-tuning": 0.9, "MMD adaptation": 0.9},
        {"Gen-ROTDA": 0, "Sinkhorn OTDA": 0.03, "Gen-OTDA": 0.03},
    )
    assert list(verdicts.verdict) == [SUPPORTED] * 7


def test_a_world_in_which_it_is_wrong():
    verdicts = judge(
        {"Gen-ROTDA": 0.95, "Gen-OTDA": 0.95, "Source-only": 0.9},
        {"Gen-OTDA": 0.95, "ROTDA": 0.9},
        {"Gen-ROTDA": 0.95, "ROTDA": 0.9},
        {"Gen-ROTDA": 0.03, "Sinkhorn OTDA": 0.03, "Gen-OTDA": 0},
    )
    assert list(verdicts.verdict) == [CONTRADICTED] * 7
    assert verdicts.measured[0] == "MAE: Gen-ROTDA − Source-only"
    assert verdicts.difference[0] == pytest.approx(0.05)


def test_a_world_of_ties():
    assert list(judge({}, {}, {}, dict.fromkeys(METHODS, 0.005)).verdict) == [UNDECIDED] * 7


@pytest.mark.parametrize("seed_effect", [0.0, 0.5])
def test_intervals_cover_the_truth_when_days_and_seeds_differ(seed_effect):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        table = (
            0.3
            + rng.standard_t(6, (17, 1))
            + rng.normal(0, seed_effect, 10)
            + rng.normal(0, 0.5, (17, 10))
        )
        _, low, high = paired_interval(pd.DataFrame(table))
        covered.append(low < 0.3 < high)
    assert 0.92 <= np.mean(covered) <= 0.985


def test_eight_intervals_hold_together():
    rng = np.random.default_rng(1)

    def false_alarm():
        intervals = [paired_interval(pd.DataFrame(rng.normal(size=17)), 8) for _ in range(8)]
        return any(low > 0 or high < 0 for _, low, high in intervals)

    assert np.mean([false_alarm() for _ in range(120)]) <= 0.1


def test_a_claims_intervals_are_corrected_for_its_number_of_tests():
    noise = np.random.default_rng(0).normal(size=17)
    days = pd.DataFrame((noise - noise.mean()) / noise.std(ddof=1) + 2.6 / np.sqrt(17))
    test = claims.Test("a gain of 2.6 standard errors", days, "above")
    evidence = claims.weigh({1: [test], 2: [test] * 8})
    assert list(claims.verdicts(evidence).verdict) == [SUPPORTED, UNDECIDED]


def test_against_corrects_for_the_number_of_methods():
    result = made_up({"ROTDA": 0.9})
    gap = result.daily("ROTDA") - result.daily("Gen-ROTDA")
    assert tuple(result.against("Gen-ROTDA").loc["ROTDA"]) == paired_interval(gap, comparisons=8)
    assert result.against("Gen-ROTDA").difference["ROTDA"] == pytest.approx(-0.1)


def test_too_few_days_decide_nothing():
    assert paired_interval(pd.DataFrame([1.0, 1.1, 0.9]))[1:] == (-np.inf, np.inf)
