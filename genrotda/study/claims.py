"""The paper's seven claims, and our verdicts.

Each claim is one or more tests: differences that must lie on one side of a bound.
"""

from collections import Counter
from typing import Any, Literal, NamedTuple

import pandas as pd

from genrotda.method.parameters import METHODS, OT_METHODS
from genrotda.study.comparison import Comparison, Interval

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

SUPPORTED = "supported"
NEGLIGIBLE = "no difference that matters"
UNDECIDED = "cannot tell"
CONTRADICTED = "contradicted"
VERDICTS = [SUPPORTED, CONTRADICTED, NEGLIGIBLE, UNDECIDED]
# One test alone can rule out a loss that matters, and leave a gain open. Beside a test with no
# difference that matters, that is the claim's verdict too. Without one, we cannot tell.
_NO_WORSE = "no loss that matters"
_STANDING = [CONTRADICTED, UNDECIDED, NEGLIGIBLE, _NO_WORSE, SUPPORTED]
_KEY = ["claim", "case"]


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
    gaps = {other: own - result.daily(other, score) for other in others if other != method}
    return [
        Test(claim, CLEAN, f"{score.upper()}: {method} − {other}", gap, "below")
        for other, gap in gaps.items()
    ]


def weigh(tests: list[Test], result: Comparison, margin: float) -> pd.DataFrame:
    """A row for each test, with its verdict and the interval behind it. `result` has its tasks.

    A claim needs all its parts, so each may pass on its plain 95% interval. But any one part can
    bring the claim down, so one that does not pass is judged on a wider interval, which is
    corrected for the number of parts.
    """
    parts = Counter((test.claim, test.case) for test in tests)
    rows = []
    for test in tests:
        interval = result.interval(test.differences)
        if _verdict(test, interval, margin) != SUPPORTED:
            interval = result.interval(test.differences, parts[test.claim, test.case])
        rows.append(
            {
                "claim": test.claim,
                "case": test.case,
                "verdict": _verdict(test, interval, margin),
                "measured": test.measured,
                **interval._asdict(),
                "side": test.side,
                "bound": test.bound,
            }
        )
    return pd.DataFrame(rows)


def _verdict(test: Test, interval: Interval, margin: float) -> str:
    least_room, most_room = sorted([_room(test, interval.low), _room(test, interval.high)])
    if least_room > 0:
        return SUPPORTED
    if most_room < 0:
        return CONTRADICTED
    if test.bound != 0 or least_room <= -margin:  # other bounds hold the margin already
        return UNDECIDED
    return NEGLIGIBLE if most_room < margin else _NO_WORSE


def _room(test: Test, value: Any) -> Any:
    """How far `value` lies on the paper's side of the bound."""
    return value - test.bound if test.side == "above" else test.bound - value


def verdicts(evidence: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim and case. It is as good as its weakest test, which the row shows."""
    towards_the_paper = evidence.side.map({"above": 1, "below": -1})
    ranked = evidence.assign(
        standing=evidence.verdict.map(_STANDING.index),
        room=(evidence.difference - evidence.bound) * towards_the_paper,
    )
    weakest = ranked.sort_values(["standing", "room"]).drop_duplicates(_KEY).sort_index()
    table = weakest[evidence.columns].reset_index(drop=True)
    table["verdict"] = table.verdict.replace(_NO_WORSE, UNDECIDED)
    table.insert(1, "paper_says", table.claim.map(CLAIMS))
    return table


def pair_by_pair(tests: list[Test]) -> pd.DataFrame:
    """A row for each claim, case and task, by the mean scores alone.

    `room` is how far the weakest part lies on the paper's side. Above 0, the claim holds.
    """
    tables = []
    for test in tests:
        by_task = test.differences.mean().groupby("task", sort=False).mean()
        room = _room(test, by_task)
        tables.append(room.to_frame("room").assign(claim=test.claim, case=test.case))
    return pd.concat(tables).groupby([*_KEY, "task"], sort=False).min()
