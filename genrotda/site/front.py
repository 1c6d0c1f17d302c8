"""The first page: the verdict in plain words, computed from the run's tables, and the menu."""

from pathlib import Path, PurePosixPath

import jinja2
import pandas as pd

from genrotda.site.notebook import picture
from genrotda.site.run import Run, run_note

_PICTURE = "figures/06_verdict.png"
_ALT = "How moving last year's data changes the error: with real demand, and with a faulty counter."
# Each section of the menu takes the pages that start with these words, and that are still left.
_MENU = {
    "Learn the method": [f"notebooks/0{number}" for number in range(5)],
    "Test it": ["notebooks/0"],
    "Use it": ["notebooks/"],
    "Teach it": ["homework/", "docs/teaching", "docs/glossary"],
    "Manual": ["README", "docs/running", "docs/site", "docs/", "CHANGELOG"],
}


def front_page(run: Run, pages: list[str]) -> str:
    def table(name: str) -> pd.DataFrame | None:
        file = run.files.get(f"figures/tables/{name}.csv")
        return pd.read_csv(file) if file else None

    claims, verdict = table("claims"), table("verdict")
    fullest = max(
        run.records.values(), key=lambda record: len(record.get("months", record["inputs"]))
    )
    months = set(fullest.get("months", []))  # early versions did not record them
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(Path(__file__).with_name("front.md").read_text("utf-8"))
    return template.render(
        note=run_note(run.records.get("09_claims", fullest)),
        differences=run.differences,
        simulated=run.simulated,
        claims=[] if claims is None else _verdicts_by_claim(claims),
        main_claim=_main_claim(claims),
        lacks_the_papers_task=bool(months) and not {"2025-03", "2026-03"} <= months,
        trimming_leads=_trimming_leads(table("claim_evidence")),
        situations=[] if verdict is None else verdict.to_dict("records"),
        picture=picture(PurePosixPath(_PICTURE), _ALT, up="") if _PICTURE in run.files else "",
        saving=_saving(table("count_summary")),
        menu=_menu(pages),
    )


def _main_claim(claims: pd.DataFrame | None) -> dict[str, int] | None:
    """In how many pairs claim 1 holds. Stored tables may lack these counts, or have a third."""
    if claims is None or "holds" not in claims:
        return None
    counts = claims.filter(["holds", "tie", "fails"]).iloc[0]
    return {"holds": counts.holds, "pairs": counts.sum()}


def _verdicts_by_claim(claims: pd.DataFrame) -> list[dict]:
    """A claim may have been judged in several cases, such as with spikes and with noise."""
    rows = []
    for number, cases in claims.groupby("claim"):
        verdict = cases.verdict.iloc[0]
        detail = ""
        if cases.verdict.nunique() > 1:
            verdict = "supported in part" if (cases.verdict == "supported").any() else "mixed"
            detail = "; ".join("with " + cases.case + ": " + cases.verdict)
        rows.append({"number": number, "verdict": verdict, "detail": detail})
    return rows


def _trimming_leads(evidence: pd.DataFrame | None) -> bool:
    """Claim 7 has two halves. Is the first supported, and the second not?"""
    if evidence is None:
        return False
    tests = evidence[evidence.claim == 7]
    is_first = tests.measured.str.contains("trimming")
    return (tests.verdict == "supported").equals(is_first)


def _saving(summary: pd.DataFrame | None) -> float | None:
    """The share of Gen-ROTDA's error that CountTransfer saves."""
    if summary is None:
        return None
    errors = summary.set_index(["pairs", "method"]).mae_whole["all same-month pairs"]
    return 1 - errors["CountTransfer (ours)"] / errors["Gen-ROTDA"]


def _menu(pages: list[str]) -> dict[str, list[str]]:
    menu: dict[str, list[str]] = {}
    left = list(pages)
    for section, starts in _MENU.items():
        for start in starts:
            for page in [page for page in left if page.startswith(start)]:
                menu.setdefault(section, []).append(page)
                left.remove(page)
    return menu
