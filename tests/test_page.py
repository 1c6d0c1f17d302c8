import pandas as pd
import pytest
from conftest import ROOT
from matplotlib.figure import Figure
from nbconvert.filters import markdown2html

from genrotda.show.page import Page
from genrotda.show.text import as_text, say


def test_text_from_data_stays_text(tmp_path):
    page = Page(str(tmp_path))
    table = pd.DataFrame({"station_id": ["=1+1", "@home", "50% & $5"], "change": [-1.5, 0, 2]})
    page.table(table, "t", show=False)
    saved = pd.read_csv(tmp_path / "figures/tables/t.csv")
    assert list(saved.station_id) == ["'=1+1", "'@home", "50% & $5"]
    assert saved.change[0] == -1.5
    assert r"50\% \& \$5" in (tmp_path / "figures/tables/t.tex").read_text()
    shown = markdown2html(as_text("<img src=x> [a](b) **c**"))
    assert not any(tag in shown for tag in ("<img", "<a ", "<strong"))


def test_a_plain_script_prints_words(tmp_path, capsys):
    page = Page(str(tmp_path))
    page.figure(Figure(), "empty", "Title", "An empty figure.")
    page.table(pd.DataFrame({"mae": [0.5]}), "t")
    say("A sentence.")
    assert capsys.readouterr().out.split() == [
        "An",
        "empty",
        "figure.",
        "mae",
        "0.5000",
        "A",
        "sentence.",
    ]


def test_simulated_results_never_reach_the_committed_figures():
    with pytest.raises(ValueError, match="committed"):
        Page(str(ROOT), simulated=True)
