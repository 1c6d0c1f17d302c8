"""Turn a claim's tests into a verdict, and count the pairs in which it holds."""

from collections import Counter
from typing import Any

import pandas as pd

from genrotda.study.claims import CLAIMS, Test
from genrotda.study.comparison import Comparison
from genrotda.study.intervals import Interval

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
