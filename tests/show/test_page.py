import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from matplotlib.figure import Figure
from nbconvert.filters import markdown2html

from genrotda import show
from genrotda.output import as_csv
from genrotda.show.page import TOY, Page, as_text, say, with_interval
from genrotda.show.tables import as_html, as_latex, readable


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


def test_a_methods_name_and_a_header_stay_text(tmp_path):
    names = ["[12] Ridge", "*best*", "\N{GREEK SMALL LETTER ALPHA}", "a\\b", "a--b"]
    table = pd.DataFrame({"=1+1": 1.0, "<i>": 2.0}, pd.Index(names, name="method"))
    Page(str(tmp_path)).table(table, "t", show=False)
    assert (tmp_path / "figures/tables/t.csv").read_text("utf-8").startswith("method,'=1+1,<i>\n")
    latex = (tmp_path / "figures/tables/t.tex").read_text("ascii")
    starts = [line.split(" & ")[0] for line in latex.splitlines() if line.endswith(r"2.0000 \\")]
    assert starts == [
        "{}[12] Ridge",
        "{}*best*",
        r"\ensuremath{\alpha}",
        r"a\textbackslash{}b",
        "a-{}-b",
    ]
    assert "<i>" not in as_html(readable(table, "<i>", 2, []), "t")


def test_a_plain_script_prints_words(tmp_path, capsys):
    page = Page(str(tmp_path))
    page.figure(Figure(), "empty", "Title", "An empty figure.")
    page.table(pd.DataFrame({"mae": [0.5]}), "t")
    say("A sentence.")
    assert capsys.readouterr().out.split() == [
        "An",
        "empty",
        "figure.",
        "MAE",
        "0.5000",
        "A",
        "sentence.",
    ]


def test_simulated_results_never_reach_the_committed_figures():
    with pytest.raises(ValueError, match="committed"):
        Page(str(ROOT), simulated=True)


def test_a_table_has_words_intervals_and_no_negative_zero():
    table = pd.DataFrame(
        {"difference": [-1e-5, 0.5], "low": [-0.25, np.nan], "high": [0.1, np.nan]},
        pd.Index(["<b>", "b"], name="method"),
    ).assign(mae=[1.0, 2.0], mae_seed_sd=[0.1, np.nan])
    shown = readable(table, "A & B.", 2, [])
    assert shown.cells.to_dict("list") == {
        "Method": ["<b>", "b"],
        "Difference [95% interval]": ["+0.00 [-0.25, +0.10]", "+0.50"],
        "MAE": ["1.00 ± 0.10", "2.00"],
    }
    assert "<b>" not in as_html(shown, "t")
    assert r"\caption{A \& B.}\label{tab:t}" in as_latex(shown, "t")
    assert r"+0.00 [$-$0.25, +0.10]" in as_latex(shown, "t")


def test_the_best_value_is_found_within_each_task_and_by_each_scores_own_direction():
    rows = [
        ("one", "a", 1.0, 0.5, -0.3),
        ("one", "b", 2.0, 0.6, 0.1),
        ("one", "Counting noise", 0.1, 0.9, 0.0),
        ("two", "a", 3.001, 0.2, -0.1),
        ("two", "b", 3.002, 0.1, 0.2),
    ]
    table = pd.DataFrame(rows, columns=["task", "method", "mae", "r2", "bias"])
    shown = readable(table.set_index(["task", "method"]), "", 2, ["mae", "r2", "bias"])
    bold = {name: list(np.flatnonzero(shown.bold[name])) for name in ["mae", "r2", "bias"]}
    assert bold == {"mae": [0, 3, 4], "r2": [1, 3], "bias": [1, 3]}
    assert as_html(shown, "t").count("<strong>") == as_latex(shown, "t").count(r"\textbf") == 7


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_committed_tables_compile(packages, tmp_path):
    tables = [path.read_text("utf-8") for path in sorted(ROOT.glob("figures/tables/*.tex"))]
    start = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
    document = "\\clearpage\n".join([start, *tables, r"\end{document}"])
    (tmp_path / "all.tex").write_text(document, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert len(tables) > 40
    assert "Float too large" not in done.stdout
    if "graphicx" in packages:
        assert not re.search(r"Overfull \\hbox \(\d\d+\.", done.stdout)


@pytest.mark.parametrize(
    ("label", "simulated", "marked"),
    [("City", False, False), ("City", True, True), (TOY, False, True)],
)
def test_a_pdf_has_no_title_but_marks_simulated_data(label, simulated, marked, tmp_path):
    figure, _ = show.panels()
    titles, save = {}, figure.savefig

    def note_the_title(file, format, **options):
        titles.setdefault(format, figure.get_suptitle())
        save(file, format=format, **options)

    figure.savefig = note_the_title
    Page(str(tmp_path), label, simulated).figure(figure, "f", "Headline", "A figure.")
    assert titles["pdf"] == "SIMULATED data" * marked
    assert titles["png"].startswith("Headline")
    assert ("simulated" in titles["png"].lower()) == marked


def test_on_a_phone_the_panels_stand_below_each_other_with_their_own_labels(tmp_path):
    figure, (first, second) = show.panels(2, sharey=True)
    first.set_ylabel("trips")
    Page(str(tmp_path)).figure(figure, "f", "Title", "A figure.")
    assert second.get_position().y1 < first.get_position().y0
    assert second.get_ylabel() == "trips"
    assert second.get_yticklabels()


def test_an_interval_without_ends_is_shown_as_none():
    table = pd.DataFrame({"difference": [0.5], "low": [-np.inf], "high": [np.inf]})
    assert readable(table, "", 2, []).cells.iloc[0, 0] == "+0.50 [no interval]"
    assert with_interval(table.iloc[0], 2) == "+0.50 [no interval]"
    ax = Figure().subplots()
    show.dots(ax, table, "")
    assert [line.get_linestyle() for line in ax.lines].count(":") == 1


def test_a_saved_zero_has_no_sign():
    """Which side of zero the last digits fall on depends on the processor."""
    assert as_csv(pd.DataFrame({"gap": [-1e-17, 1e-17]})) == b"gap\n0.0\n0.0\n"
