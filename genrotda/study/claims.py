"""The paper's seven claims, each as the differences that must lie on one side of a bound."""

from typing import Literal, NamedTuple

import pandas as pd

from genrotda.method.presets import METHODS, OT_METHODS
from genrotda.study.comparison import Comparison

CLAIMS = {
    1: "Gen-ROTDA has the lowest MAE",
    2: "Gen-OTDA has the lowest RMSE and the highest R²",
    3: "Over all transfers, Gen-ROTDA is the best of the four OT methods",
    4: "Over all transfers, it does not beat Fine-tuning and MMD adaptation",
    5: "With 20% abnormal rows its MAE barely moves",
    6: "With such rows, Sinkhorn OTDA and Gen-OTDA get clearly worse",
    7: "Trimming gives most of the gain; the generator adds a little",
}
CLEAN = "clean rows"


class Test(NamedTuple):
    """One part of a claim, in one `case` of the data. `differences` is days by (task, seed)."""

    claim: int
    case: str
    measured: str
    differences: pd.DataFrame
    side: Literal["above", "below"]
    bound: float = 0.0


def best_method(result: Comparison) -> list[Test]:
    """Claims 1 and 2. On the same test rows, the lowest RMSE is also the highest R²."""
    return [
        *_lower_than(1, result, "Gen-ROTDA", list(METHODS), "mae"),
        *_lower_than(2, result, "Gen-OTDA", list(METHODS), "rmse"),
    ]


def over_transfers(result: Comparison, margin: float) -> list[Test]:
    """Claims 3 and 4. "Does not beat" allows any lead that is too small to matter."""
    lower = _lower_than(4, result, "Gen-ROTDA", ["Fine-tuning", "MMD adaptation"], "mae")
    not_lower = [test._replace(side="above", bound=-margin) for test in lower]
    return [*_lower_than(3, result, "Gen-ROTDA", OT_METHODS, "mae"), *not_lower]


def under_abnormal_rows(
    clean: Comparison, spoiled: Comparison, kind: str, margin: float
) -> list[Test]:
    """Claims 5 and 6, for one kind. Each method is set against itself on the same seeds."""

    def rise(claim: int, method: str, side: Literal["above", "below"]) -> Test:
        change = (spoiled.daily(method) - clean.daily(method)).dropna(axis=1, how="all")
        return Test(claim, kind, f"MAE rise of {method}", change, side, margin)

    return [
        rise(5, "Gen-ROTDA", "below"),
        rise(6, "Sinkhorn OTDA", "above"),
        rise(6, "Gen-OTDA", "above"),
    ]


def parts_of_the_gain(result: Comparison, case: str = CLEAN) -> list[Test]:
    """Claim 7. Each part's gain is averaged over having the other part and not."""
    plain = result.daily("Sinkhorn OTDA")
    trimmed = result.daily("ROTDA")
    generated = result.daily("Gen-OTDA")
    both = result.daily("Gen-ROTDA")
    trimming = (plain - trimmed + generated - both) / 2
    generator = (plain - generated + trimmed - both) / 2
    return [
        Test(7, case, "MAE gain of trimming − the generator's", trimming - generator, "above"),
        Test(7, case, "MAE gain of the generator", generator, "above"),
    ]


def all_tests(clean: Comparison, spoiled: dict[str, Comparison], margin: float) -> list[Test]:
    """Every claim on the same tasks. `spoiled` has a result for each kind of abnormal row."""
    tests = [*best_method(clean), *over_transfers(clean, margin), *parts_of_the_gain(clean)]
    for kind, result in spoiled.items():
        tests += under_abnormal_rows(clean, result, kind, margin)
    return sorted(tests, key=lambda test: test.claim)


def _lower_than(
    claim: int, result: Comparison, method: str, others: list[str], score: str
) -> list[Test]:
    own = result.daily(method, score)
    return [
        Test(
            claim,
            CLEAN,
            f"{score.upper()}: {method} − {other}",
            own - result.daily(other, score),
            "below",
        )
        for other in others
        if other != method
    ]
