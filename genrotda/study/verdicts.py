"""Turn a claim's tests into a verdict, and count the pairs in which it holds."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from genrotda.study.claims import CLAIMS, Test
from genrotda.study.comparison import Comparison
from genrotda.study.intervals import Interval
from genrotda.study.tolerance import tolerance

SUPPORTED = "supported"
NEGLIGIBLE = "no difference that matters"
UNDECIDED = "cannot tell"
CONTRADICTED = "contradicted"
VERDICTS = [SUPPORTED, CONTRADICTED, NEGLIGIBLE, UNDECIDED]
# One test alone can also leave open just whether it ties or wins. Beside a test that ties, the
# claim is then a tie. Without one, we cannot tell.
_NO_WORSE = "a tie or better"
_STANDING = [CONTRADICTED, UNDECIDED, NEGLIGIBLE, _NO_WORSE, SUPPORTED]
_KEY = ["claim", "case"]


def weigh(tests: list[Test], result: Comparison, margin: float) -> pd.DataFrame:
    """A row for each test, with its interval and its own verdict. `result` has the tests' tasks.

    A claim needs all its parts, so each may pass on its plain 95% interval. But any one part can
    contradict it or make it a tie, so for that the interval is corrected for the number of parts.
    """
    parts = Counter((test.claim, test.case) for test in tests)
    rows = []
    for test in tests:
        plain = result.interval(test.differences)
        corrected = result.interval(test.differences, parts[test.claim, test.case])
        slack = tolerance(test.differences.shape[1], test.score)
        rows.append(
            {
                "claim": test.claim,
                "case": test.case,
                "verdict": _verdict(test, plain, corrected, margin, slack),
                "measured": test.measured,
                **plain._asdict(),
                "side": test.side,
                "bound": test.bound,
                "tolerance": slack,
                "corrected_low": corrected.low,
                "corrected_high": corrected.high,
            }
        )
    return pd.DataFrame(rows)


def _verdict(test: Test, plain: Interval, corrected: Interval, margin: float, slack: float) -> str:
    least_room = min(_room(test, plain.low), _room(test, plain.high))
    most_room = max(_room(test, corrected.low), _room(test, corrected.high))
    if least_room > slack:
        return SUPPORTED
    if most_room < -slack:
        return CONTRADICTED
    if test.bound != 0 or least_room <= -margin + slack:  # other bounds hold the margin already
        return UNDECIDED
    return NEGLIGIBLE if most_room < margin - slack else _NO_WORSE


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

    `room` is how far the weakest part lies on the paper's side. `outcome` is "holds" or "fails"
    if that is more than another processor could change, and "tie" if not.
    """
    tables = []
    for test in tests:
        fits = test.differences.mean().groupby("task", sort=False)
        room = _room(test, fits.mean())
        slack = tolerance(fits.size().min(), test.score)
        tables.append(room.to_frame("room").assign(claim=test.claim, case=test.case, slack=slack))
    table = pd.concat(tables).groupby([*_KEY, "task"], sort=False).min()
    outcomes = [table.room > table.slack, table.room < -table.slack]
    return table[["room"]].assign(outcome=np.select(outcomes, ["holds", "fails"], "tie"))
