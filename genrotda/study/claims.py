"""The paper's seven claims, as rules that turn results into verdicts."""

from typing import NamedTuple

import pandas as pd

from genrotda.method.presets import METHODS, OT_METHODS
from genrotda.study.comparison import Comparison
from genrotda.study.intervals import paired_interval

SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "too close to call"
CLAIMS = {
    1: "Gen-ROTDA has the lowest MAE",
    2: "Gen-OTDA has the lowest RMSE and the highest R²",
    3: "Over all transfers, Gen-ROTDA is the best of the four OT methods",
    4: "Over all transfers, it does not beat Fine-tuning and MMD adaptation",
    5: "With 20% abnormal rows its MAE barely moves",
    6: "There, Sinkhorn OTDA and Gen-OTDA get clearly worse",
    7: "Trimming gives most of the gain; the generator adds a little",
}


class Test(NamedTuple):
    """A claim's part: these days-by-seeds differences lie on `side` of `bound`."""

    measured: str
    differences: pd.DataFrame
    side: str
    bound: float = 0.0


def tests_of(
    main: Comparison, transfers: Comparison, stressed: Comparison, margin: float
) -> dict[int, list[Test]]:
    """What must hold for each claim, from the main task, all tasks, and the 20% abnormal runs."""

    def versus(
        result: Comparison, method: str, others: list[str], side: str, score: str = "mae"
    ) -> list[Test]:
        own = result.daily(method, score)
        return [
            Test(f"{score.upper()}: {method} − {other}", own - result.daily(other, score), side)
            for other in others
            if other != method
        ]

    def rise(method: str, side: str) -> Test:
        change = stressed.daily(method) - main.daily(method)
        return Test(f"MAE rise of {method}", change, side, margin)

    plain = main.daily("Sinkhorn OTDA")
    trimmed = main.daily("ROTDA")
    generated = main.daily("Gen-OTDA")
    both = main.daily("Gen-ROTDA")
    trimming = (plain - trimmed + generated - both) / 2
    generator = (plain - generated + trimmed - both) / 2
    return {
        1: versus(main, "Gen-ROTDA", list(METHODS), "below"),
        2: versus(main, "Gen-OTDA", list(METHODS), "below", "mse"),
        3: versus(transfers, "Gen-ROTDA", OT_METHODS, "below"),
        4: versus(transfers, "Gen-ROTDA", ["Fine-tuning", "MMD adaptation"], "above"),
        5: [rise("Gen-ROTDA", "below")],
        6: [rise("Sinkhorn OTDA", "above"), rise("Gen-OTDA", "above")],
        7: [
            Test("MAE gain of trimming − that of the generator", trimming - generator, "above"),
            Test("MAE gain of the generator", generator, "above"),
        ],
    }


def weigh(tests: dict[int, list[Test]]) -> pd.DataFrame:
    """One row a test: its interval, corrected within its claim, and its own verdict."""
    rows = []
    for claim, parts in tests.items():
        for test in parts:
            interval = paired_interval(test.differences, len(parts))
            above, below = interval.low > test.bound, interval.high < test.bound
            holds, fails = (above, below) if test.side == "above" else (below, above)
            rows.append(
                {
                    "claim": claim,
                    "verdict": SUPPORTED if holds else CONTRADICTED if fails else UNDECIDED,
                    "measured": test.measured,
                    **interval._asdict(),
                    "side": test.side,
                    "bound": test.bound,
                }
            )
    return pd.DataFrame(rows)


def verdicts(evidence: pd.DataFrame) -> pd.DataFrame:
    """One row a claim. A claim is as good as its weakest test, which the row shows."""
    ranked = evidence.assign(
        standing=evidence.verdict.map({CONTRADICTED: 0, UNDECIDED: 1, SUPPORTED: 2}),
        room=(evidence.difference - evidence.bound) * evidence.side.map({"above": 1, "below": -1}),
    )
    weakest = ranked.sort_values(["claim", "standing", "room"]).drop_duplicates("claim")
    table = weakest[evidence.columns].reset_index(drop=True)
    table.insert(2, "paper_says", table.claim.map(CLAIMS))
    return table
