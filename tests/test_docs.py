"""The figures in the docs are those of the committed tables."""

import json
import re

import pandas as pd
import pytest
from conftest import ROOT

from genrotda.study.parameters import TYPES

README = (ROOT / "README.md").read_text("utf-8")
TABLES = ROOT / "figures" / "tables"


def test_the_scoreboard():
    claims = pd.read_csv(TABLES / "claims.csv")
    expected = [
        f"| {row.claim} | {row.paper_says} | **{row.verdict}** | {row.measured} | "
        f"{row.difference:+.4f} [{row.low:+.4f}, {row.high:+.4f}] | {row.side} {row.bound:g} |"
        for row in claims.itertuples()
    ]
    assert re.findall(r"^\| \d \|.*", README, re.M) == expected
    assert claims.task[0] in README


def test_the_headline_errors():
    main = pd.read_csv(TABLES / "main_results.csv", index_col="method").mae
    ladder = pd.read_csv(TABLES / "ladder.csv", index_col="step").mae
    quoted = re.findall(r"^\| ([^|]+) \| [^|]+ \| (\d\.\d{3}) \|$", README, re.M)
    assert len(quoted) >= 4
    known = {**ladder, **main}
    assert quoted == [(name, f"{known[name]:.3f}") for name, _ in quoted]


def test_the_committed_run_is_full_and_real():
    manifest = json.loads((ROOT / "figures/manifest.json").read_text("utf-8"))
    assert len(manifest) == len(list(ROOT.glob("notebooks/*.py")))
    assert not any(run["simulated"] or run["parameters"].get("quick") for run in manifest.values())


def test_every_parameter_is_described():
    page = (ROOT / "docs/running.md").read_text("utf-8")
    assert [name for name in TYPES if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
