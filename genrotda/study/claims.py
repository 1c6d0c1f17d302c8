"""What the paper finds in its four experiments, and whether that comes out in ours.

Each experiment has a function, which asks a question for each finding. The paper's answer is yes.
"""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from genrotda.method.parameters import METHODS, OT_METHODS
from genrotda.study.comparison import Comparison, Interval
from genrotda.study.months import digits_for

PAPER = {
    "Main results": "On March 2025 → 2026, Gen-ROTDA has the lowest MAE, and Gen-OTDA the lowest "
    "RMSE.",
    "Multi-year": "On average, Gen-ROTDA is slightly the best of the four OT methods. It does not "
    "beat Fine-tuning and MMD adaptation.",
    "Robustness": "With up to 20% abnormal rows, the MAE rises far less with trimmed transport "
    "than with untrimmed. This is the central claim.",
    "Ablation": "Trimming gives most of the gain. The generator adds a little.",
}
UNTRIMMED = ["Sinkhorn OTDA", "Gen-OTDA"]

YES, NO, TIE, UNCLEAR = "yes", "no", "a tie", "not clear"
NO_EVIDENCE = "no evidence"
# A comparison can rule out a loss that matters, and leave a large gain open.
_NO_WORSE = "no worse"
_WORST_FIRST = [NO, UNCLEAR, TIE, _NO_WORSE, YES]

Tables = Mapping[str, pd.DataFrame]  # by name, as `Comparison.daily` gives them


def main_results(result: Comparison, margin: float) -> pd.DataFrame:
    """On the same test rows, the lowest RMSE is also the highest R²."""
    mae = {method: result.daily(method) for method in METHODS}
    rmse = {method: result.daily(method, "rmse") for method in METHODS}
    lowest_mae = weigh(result, "MAE", "Gen-ROTDA", mae, margin)
    lowest_rmse = weigh(result, "RMSE", "Gen-OTDA", rmse, margin)
    return _table(
        {
            "Does Gen-ROTDA have the lowest MAE?": lowest_mae,
            "Does Gen-OTDA have the lowest RMSE?": lowest_rmse,
        }
    )


def multi_year(result: Comparison, margin: float) -> pd.DataFrame:
    """The paper concedes the second finding. It allows any lead that is too small to matter."""
    four = {method: result.daily(method) for method in OT_METHODS}
    three = {name: result.daily(name) for name in ["Gen-ROTDA", "Fine-tuning", "MMD adaptation"]}
    best = weigh(result, "MAE", "Gen-ROTDA", four, margin)
    behind = weigh(result, "MAE", "Gen-ROTDA", three, margin, side="above", bound=-margin)
    return _table(
        {
            "Is Gen-ROTDA the best OT method?": best,
            "Are Fine-tuning and MMD adaptation at least as good?": behind,
        }
    )


def robustness(clean: Comparison, spoiled: Mapping[str, Comparison], margin: float) -> pd.DataFrame:
    """The central claim. `spoiled` has a result for each kind of abnormal row."""
    findings = {}
    for kind, result in spoiled.items():
        rises = _rises(clean, result)
        three = {method: rises[method] for method in ["Gen-ROTDA", *UNTRIMMED]}
        finding = weigh(clean, f"Rise in MAE with {kind}", "Gen-ROTDA", three, margin)
        if not _hurts(clean, rises, margin):
            finding["outcome"] = NO_EVIDENCE
        findings[f"With {kind}, does the MAE rise less with trimming?"] = finding
    return _table(findings)


def size_of_rises(
    clean: Comparison, spoiled: Mapping[str, Comparison], margin: float
) -> pd.DataFrame:
    """The two halves of the central claim, each by itself."""
    findings = {}
    for kind, result in spoiled.items():
        is_evidence = _hurts(clean, _rises(clean, result), margin)
        for method in ["Gen-ROTDA", *UNTRIMMED]:
            both = {kind: result.daily(method), "clean rows": clean.daily(method)}
            if method in UNTRIMMED:
                question = f"With {kind}, does {method} get clearly worse?"
                finding = weigh(clean, f"MAE of {method}", kind, both, margin, "above", margin)
            else:
                question = f"With {kind}, does {method} barely change?"
                finding = weigh(clean, f"MAE of {method}", kind, both, margin, "below", margin)
            findings[question] = finding if is_evidence else finding | {"outcome": NO_EVIDENCE}
    return _table(findings)


def ablation(result: Comparison, margin: float) -> pd.DataFrame:
    """Each part's gain is the mean of its gain with the other part, and without it."""
    neither, both = result.daily("Sinkhorn OTDA"), result.daily("Gen-ROTDA")
    trimmed, generated = result.daily("ROTDA"), result.daily("Gen-OTDA")
    trimming = ((neither - trimmed) + (generated - both)) / 2
    generator = ((neither - generated) + (trimmed - both)) / 2
    gains = {"trimming": trimming, "the generator": generator}
    errors = {"with the generator": (generated + both) / 2, "without it": (neither + trimmed) / 2}

    most = weigh(result, "Gain in MAE", "trimming", gains, margin, side="above")
    if most["outcome"] == YES and result.interval(trimming).low <= 0:
        most["outcome"] = UNCLEAR  # to do less harm than the generator is no gain
    little = weigh(result, "MAE", "with the generator", errors, margin)
    return _table(
        {
            "Does trimming gain more than the generator?": most,
            "Is it better with the generator than without?": little,
        }
    )


def _rises(clean: Comparison, spoiled: Comparison) -> dict[str, pd.DataFrame]:
    """Each OT method's daily MAE with abnormal rows, minus its own without, on the same seeds."""
    return {method: spoiled.daily(method) - clean.daily(method) for method in OT_METHODS}


def _hurts(result: Comparison, rises: Tables, margin: float) -> bool:
    """Rows that hurt no method cannot show which method resists them."""
    intervals = [result.interval(rise) for rise in rises.values()]
    return any(rise.low > 0 and rise.difference > margin for rise in intervals)


def weigh(
    result: Comparison,
    what: str,
    name: str,
    tables: Tables,
    margin: float,
    side: Literal["above", "below"] = "below",
    bound: float = 0.0,
) -> dict[str, Any]:
    """Is the table `name`, minus each of the others, on that `side` of the `bound`?

    The finding needs all these comparisons, so each may pass on its plain 95% interval. But any
    one can bring it down by chance, so one that does not pass is judged on an interval that is
    widened for their number. The result shows the comparison that decides.
    """
    others = [other for other in tables if other != name]
    form = f"z.{max(digits_for(margin), 2)}f"
    rows = []
    for other in others:
        gaps = tables[name] - tables[other]
        interval = result.interval(gaps)
        if _outcome(interval, side, bound, margin) != YES:
            interval = result.interval(gaps, comparisons=len(others))
        own = tables[name].where(gaps.notna()).mean().mean()  # on the seeds that both have
        values = f"{name} ({own:{form}}) minus {other} ({own - interval.difference:{form}})"
        rows.append(
            {
                "measured": f"{what}: {values}",
                **interval._asdict(),
                "the paper needs": f"{side} {bound:g}",
                "outcome": _outcome(interval, side, bound, margin),
            }
        )
    rows.sort(key=lambda row: row["difference"], reverse=side == "below")  # least favourable first
    decides = min(rows, key=lambda row: _WORST_FIRST.index(row["outcome"]))
    return decides | {"outcome": UNCLEAR} if decides["outcome"] == _NO_WORSE else decides


def _outcome(interval: Interval, side: str, bound: float, margin: float) -> str:
    # How far the interval's two ends lie on the paper's side of the bound.
    least, most = interval.low - bound, interval.high - bound
    if side == "below":
        least, most = -most, -least
    if least > 0:
        return YES
    if most < 0:
        return NO
    if bound != 0 or least <= -margin:  # a bound other than 0 holds the margin already
        return UNCLEAR
    return TIE if most < margin else _NO_WORSE


def _table(findings: dict[str, dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(findings, orient="index").rename_axis("question")


def verdict(findings: pd.DataFrame) -> str:
    """One experiment's findings, in a few words."""
    outcomes = set(findings.outcome) - {NO_EVIDENCE}
    if outcomes == {YES}:
        return "It comes out"
    if YES in outcomes:
        return "It comes out in part"
    if NO in outcomes or outcomes == {TIE}:
        return "It does not come out"
    return "It is not clear"


def reasons(findings: pd.DataFrame) -> str:
    """Each finding as a question, and its outcome as the answer."""
    answers = findings.outcome[findings.outcome != NO_EVIDENCE].str.capitalize()
    sentences = [f"{question} {answer}." for question, answer in answers.items()]
    if harmless := len(findings) - len(answers):
        share = f"{harmless} of the {len(findings)} kinds of abnormal row"
        sentences.append(f"With {share}, no OT method is clearly hurt, so that is no evidence.")
    return " ".join(sentences)
