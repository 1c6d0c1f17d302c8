"""All notebooks on the simulated city, and what they wrote."""

import ast
import json
import os
import re
import subprocess
import symtable
import sys
from itertools import pairwise
from pathlib import Path

import jupytext
import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
from conftest import ROOT, run_all

from genrotda import METHODS
from genrotda.commands.notebooks import source_hash
from genrotda.data.simulate import simulate_demand
from genrotda.forecast.command import backtest_command
from genrotda.study.settings import DEFAULT, Settings, parameters_in

SOURCES = sorted((ROOT / "notebooks").glob("*.py"))
EXPERIMENTS = ["Main results", "Multi-year", "Robustness", "Ablation"]
every_notebook = pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)


def table(out, name):
    return pd.read_csv(out / "figures" / "tables" / f"{name}.csv")


@every_notebook
def test_each_ipynb_is_its_py_executed(source):
    executed = nbformat.read(source.with_suffix(".ipynb"), 4)
    assert source_hash(executed) == source_hash(jupytext.read(source))
    assert all(cell.execution_count for cell in executed.cells if cell.cell_type == "code")
    # Only such a pair opens in JupyterLab when git has made its .ipynb the newer file.
    assert jupytext.writes(executed, "py:percent") == source.read_text("utf-8")


@every_notebook
def test_the_first_cell_shows_a_few_defaults_with_their_types_and_meanings(source):
    shown = papermill.inspect_notebook(str(source.with_suffix(".ipynb")))
    first_cell = next(cell for cell in jupytext.read(source).cells if cell.cell_type == "code")
    assert 1 <= len(shown) <= 8
    assert set(parameters_in(first_cell.source)) == set(shown)
    for name, facts in shown.items():
        default = getattr(DEFAULT, name)
        assert ast.literal_eval(facts["default"]) == default
        assert default is None or facts["inferred_type_name"].startswith(type(default).__name__)
        assert len(facts["help"].split()) >= 4


def test_the_notebooks_need_few_imports():
    imports = [re.findall(r"(?m)^(?:from|import) (genrotda\S*)", s.read_text()) for s in SOURCES]
    assert max(map(len, imports)) <= 4
    assert len(set().union(*imports)) <= 10


@every_notebook
def test_other_cells_reach_parameters_only_through_the_settings(source):
    """A bare `seeds` could be newer than the results."""
    notebook = jupytext.read(source)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"][1:]
    module = symtable.symtable("\n".join(cells), source.name, "exec")
    assigned = {symbol.get_name() for symbol in module.get_symbols() if symbol.is_assigned()}
    own = assigned & {"name", "methods"}  # too common to forbid, if the notebook sets them itself
    assert (global_names(module) - own) & set(Settings.model_fields) == set()


def global_names(scope):
    own = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()}
    return own.union(*map(global_names, scope.get_children()))


@pytest.mark.slow
def test_papermill_itself_sets_parameters_that_the_first_cell_does_not_show(tmp_path):
    given = {"simulated": "true", "years": "[2025,2026]", "n_source": "123", "out": tmp_path}
    options = [str(word) for name, value in given.items() for word in ("-p", name, value)]
    notebook = ROOT / "notebooks/01_data_prep.ipynb"
    command = [sys.executable, "-m", "papermill", notebook, tmp_path / "01.ipynb", *options]
    subprocess.run(command, check=True, capture_output=True)
    assert table(tmp_path, "split")["used per seed"][0] == 123
    assert list(table(tmp_path, "periods").period) == ["2025-03", "2026-03"]


@pytest.mark.slow
def test_a_misspelled_name_stops_papermill_itself(tmp_path):
    notebook = ROOT / "notebooks/05_main_results.ipynb"
    with pytest.raises(papermill.PapermillExecutionError, match="Did you mean n_labelled"):
        papermill.execute_notebook(notebook, tmp_path / "05.ipynb", {"n_labeled": 50})


def test_a_simulated_run_says_so_everywhere(simulated_run):
    out, printed = simulated_run
    assert "cannot be reached" in printed
    assert "simulated" in printed.splitlines()[-1]
    for path in out.glob("figures/tables/*.csv"):
        assert set(pd.read_csv(path).data) == {"simulated"}, path.name
        assert "simulated" in path.with_suffix(".tex").read_text()
    for page in out / "report/index.html", *out.glob("report/notebooks/*.html"):
        assert "These results are simulated" in page.read_text(), page.name
        assert "a quick run" in page.read_text(), page.name
    assert "Simulated data cannot say" in (out / "report/index.html").read_text()
    assert set(pd.read_csv(out / "figures/forecast/next_24_hours.csv").data) == {"simulated"}
    manifest = json.loads((out / "figures/manifest.json").read_text())
    assert list(manifest) == [source.stem for source in SOURCES]
    for name, record in manifest.items():
        pictures = [out / path for path in record["outputs"] if Path(path).match("figures/*.png")]
        assert pictures, name
        assert all(picture.with_suffix(".pdf").stat().st_size > 1000 for picture in pictures)


def test_the_tables_make_sense_and_agree(simulated_run):
    out, printed = simulated_run
    main = table(out, "main_results").set_index("method")
    assert list(main.index) == list(METHODS)
    assert f"{main.mae['Gen-ROTDA']:.4f}" in printed
    assert ((main.mae < main.rmse) & (main.r2 > 0)).all()
    assert main.mae["Fine-tuning"] < main.mae["Anchor-only"]
    years = table(out, "multi_year").set_index("method")
    averages = ["one-year average", "two-year average", "average"]
    assert list(years)[:5] == ["2023 → 2025", "2025 → 2026", *averages]
    two, one = years["2023 → 2025"], years["2025 → 2026"]
    np.testing.assert_allclose(years[averages].T, [one, two, (one + two) / 2], atol=1e-5)
    assert main.paper_mae.dropna().to_dict() == {
        "Source-only": 0.8834,
        "Sinkhorn OTDA": 0.8633,
        "Gen-ROTDA": 0.8625,
    }
    np.testing.assert_allclose(years["2025 → 2026"], main.mae)
    average = table(out, "all_pairs").set_index("method").mae
    per_pair = table(out, "multi_year_scores").pivot(index="method", columns="task", values="mae")
    same_month = ["Mar 2023 → 2025", "Mar 2025 → 2026", "Aug 2024 → 2025"]
    assert set(per_pair) == set(same_month)
    assert list(table(out, "mae_by_pair").pair) == [*same_month, *averages]
    by_pair = table(out, "residual_by_pair").set_index("task")
    assert list(by_pair.index) == [*same_month, "Aug 2025 → Nov 2025"]
    np.testing.assert_allclose(
        by_pair["Gen-ROTDA"][same_month], per_pair.loc["Gen-ROTDA", same_month]
    )
    assert (by_pair["Gen-ROTDA"] != by_pair["Gen-ROTDA, residual"]).all()
    np.testing.assert_allclose(
        average, per_pair.loc[list(METHODS), same_month].mean(axis=1), atol=1e-5
    )
    curves = table(out, "robustness").set_index(["kind", "method"])[["0%", "20%"]]
    np.testing.assert_allclose(curves["0%"], main.mae[curves.index.get_level_values("method")])
    is_flat = (curves["0%"] == curves["20%"]).groupby("method").all()
    assert list(is_flat.index[is_flat]) == ["Fine-tuning"]
    ablation = table(out, "ablation").set_index("variant")
    named = ["Gen-ROTDA", "Gen-OTDA", "ROTDA", "Sinkhorn OTDA", "Fine-tuning"]
    same = table(out, "all_pairs").set_index("method").loc[named, ["mae", "rmse"]]
    np.testing.assert_allclose(ablation[["mae", "rmse"]].iloc[[0, 1, 2, 3, 5]], same)
    assert ablation.difference["no generator"] == pytest.approx(
        average["ROTDA"] - average["Gen-ROTDA"], abs=1e-5
    )
    verdicts = table(out, "claims").set_index("experiment")
    assert list(verdicts.index) == EXPERIMENTS
    assert verdicts.verdict["Main results"].startswith("Not tested.")
    best_other = main.mae.drop("Gen-ROTDA").min()
    assert verdicts.difference.iloc[0] == pytest.approx(
        main.mae["Gen-ROTDA"] - best_other, abs=1e-5
    )
    evidence = table(out, "claim_evidence")
    rises = table(out, "robustness_rise").query("method == 'Gen-ROTDA'")
    barely = evidence[evidence.question.str.contains("barely")]
    np.testing.assert_allclose(barely.difference, rises.difference, atol=1e-5)
    ladder = table(out, "ladder").set_index("step")
    backtest = table(out, "own_backtest").set_index("method")
    for score in "mae", "mae_whole":
        errors = ladder[score]
        assert errors["Counting noise"] < errors["Forecaster (ours)"] < errors["Gen-ROTDA"]
        alike = ["Forecaster (ours)", "Profile mean", "Fine-tuning"]
        np.testing.assert_allclose(backtest[score][alike], errors[alike], atol=1e-5)
    few = table(out, "few_labels").set_index("method").mae_whole
    np.testing.assert_allclose(backtest.mae_whole[few.index], few, atol=1e-5)
    assert ladder.mae_whole["Profile mean"] < ladder.mae["Profile mean"]


def said(out, number):
    """All that a notebook printed or computed as prose, on one line."""
    [path] = out.glob(f"notebooks/{number}_*.ipynb")
    outputs = [
        output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])
    ]
    texts = [output.get("text") or output.data.get("text/markdown", "") for output in outputs]
    return " ".join(" ".join(texts).split())


def test_the_code_in_the_notebooks_agrees_with_the_package(simulated_run):
    out, _ = simulated_run
    assert "the package's differ by 0.000000" in said(out, "02")
    assert "the package's differ by 0.000000" in said(out, "03")
    assert re.search(r"have (\S+); the package's function gives \1\.", said(out, "03"))
    assert re.search(r"is (\S+) before the shuffle and \1 after", said(out, "03"))
    assert "The largest move is **0.0000**" in said(out, "03")
    assert "POT's differ by a mass of 0.0000" in said(out, "04")
    assert "To **0.5, 1.5, 2.5, 3.5, 6.0**" in said(out, "04")
    assert "farther from it than **0.000" in said(out, "04")
    assert "Careful" not in said(out, "04")
    assert re.search(r"the difference is (\S+ ± \S+)\. `result.interval` gives \1", said(out, "06"))
    assert "`study.spoil` differ by 0.000000" in said(out, "07")
    assert float(re.search(r"(\d+)%\*\* of the spikes", said(out, "07"))[1]) > 70
    assert table(out, "transport_agreement").mean_gap_sd.max() < 0.005
    for name, tolerance in {"baseline": 0.02, "generator": 1e-6, "method": 0.02}.items():
        _, yours, theirs = table(out, f"lesson_{name}").mae
        assert yours == pytest.approx(theirs, rel=tolerance)


# For each lesson: its table, and edits that a curious reader makes.
EDITS = {
    "02_anchor_fit": ("baseline", {"leaf=6": "leaf=40", "trees: int = 100": "trees: int = 3"}),
    "03_generator": (
        "generator",
        {
            "units = 32": "units = 128",
            "nn.Tanh(), output": "nn.Tanh(), nn.Linear(units, units), nn.ReLU(), output",
            '        "mmd": mmd(': '        "size": G(T_s).mean().abs(),\n        "mmd": mmd(',
        },
    ),
    "04_robust_ot": ("method", {"np.square(differences)": "np.abs(differences)", "=60": "=5"}),
}
READERS_NAMES = "A = z = cost = plan = source = target = sample = forest = new = toy = G = rows = 0"


@pytest.mark.slow
@pytest.mark.parametrize("name", EDITS)
def test_an_edited_lesson_runs_to_its_end_and_shows_the_effect(name, tmp_path):
    lesson, edits = EDITS[name]
    code = (ROOT / f"notebooks/{name}.py").read_text("utf-8")
    assert "assert " not in code
    for old, new in edits.items():
        assert code.count(old) == 1
        code = code.replace(old, new)
    code = re.sub(r'(tags=\["solution"\]\n)', rf"\1{READERS_NAMES}\n", code)
    small = f"simulated = True; years = [2025, 2026]; out = {str(tmp_path)!r}; generator_steps = 10"
    code = code.replace("\n\n# %%\n", f"\n{small}; n_source = n_unlabelled = 300\n\n# %%\n", 1)
    (tmp_path / "lesson.py").write_text(code, "utf-8")
    environment = os.environ | {"MPLBACKEND": "agg", "PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, tmp_path / "lesson.py"], check=True, env=environment)
    _, yours, theirs = table(tmp_path, f"lesson_{lesson}").mae
    assert abs(yours - theirs) > (0.001 if lesson == "generator" else 0.01)


@pytest.mark.parametrize("number", range(4))
def test_each_experiment_opens_with_the_paper_and_then_its_table_and_figure(number):
    cells = nbformat.read(SOURCES[5 + number].with_suffix(".ipynb"), 4).cells
    assert cells[0].source.startswith(f"# 0{5 + number} {EXPERIMENTS[number]}\n")
    assert "**Paper.**" in cells[0].source
    assert len(cells) <= 22
    first, second, *_ = [output for cell in cells for output in cell.get("outputs", [])]
    name = re.sub("[ -]", "_", EXPERIMENTS[number].lower())
    assert first.metadata.genrotda.file == f"figures/tables/{name}.csv"
    assert "<table" in first.data["text/html"]
    assert "image/png" in second.data


def test_the_steps_to_count_transfer_start_and_end_at_the_methods_themselves(simulated_run):
    out, _ = simulated_run
    steps = table(out, "count_steps").mae.to_numpy()
    few = table(out, "few_labels").set_index("method")
    whole = few.mae_whole[["Gen-ROTDA", "Fine-tuning", "CountTransfer (ours)"]]
    np.testing.assert_allclose(steps[[0, 1, 2, -1]], [few.mae["Gen-ROTDA"], *whole], atol=1e-5)
    spikes = table(out, "count_robustness").query("kind == 'spikes' and pairs == 'early'")
    rise = spikes.set_index("method").difference
    assert rise["CountTransfer (ours)"] < 0.01 < rise["no guard"]


def test_every_table_of_errors_has_the_bias(simulated_run):
    tables = {
        path.stem: pd.read_csv(path) for path in simulated_run[0].glob("figures/tables/*.csv")
    }
    results = {name for name, rows in tables.items() if {"mae", "method", "variant"} & set(rows)}
    assert len(results) > 12
    assert [name for name in results if tables[name].filter(like="bias").empty] == []


def test_every_exercise_has_a_folded_solution_that_prints_a_number():
    exercises = 0
    for source in SOURCES:
        cells = nbformat.read(source.with_suffix(".ipynb"), 4).cells
        for cell, solution in pairwise(cells):
            if re.search(r"^\*\*\d\.\*\*|^## Exercise$", cell.source, re.M):
                exercises += 1
                assert solution.metadata.jupyter.source_hidden
                [printed] = solution.outputs
                assert re.match(r"<details>.*\*\*.*\d", printed.data["text/markdown"], re.S)
    assert exercises == 17


def test_each_notebook_ends_with_a_link_to_the_next():
    following = [f"{source.stem}.ipynb" for source in SOURCES[1:]] + ["../homework/homework.ipynb"]
    for source, name in zip(SOURCES, following, strict=True):
        assert f"]({name})" in jupytext.read(source).cells[-1].source


@pytest.mark.slow
def test_own_counts_without_positions(tmp_path):
    for name, month in {"old": "2024-06", "new": "2025-06"}.items():
        demand = simulate_demand(month, 8, 6000)
        demand["station_id"] = "=" + demand.station_id
        counts = demand.rename(columns={"hour": "Tid", "station_id": "Stativ", "trips": "Antall"})
        counts.drop(columns=["lat", "lng"]).to_csv(tmp_path / f"{name}.csv", sep=";", index=False)
    columns = json.dumps({"start": "Tid", "station_id": "Stativ", "trips": "Antall"})
    files = "-p", "before", tmp_path / "old.csv", "-p", "after", tmp_path / "new.csv"
    done = run_all("--quick", "--only", "11", "--out", tmp_path, *files, "-p", "columns", columns)
    assert done.returncode == 0, done.stderr
    assert "simulated" not in done.stdout.lower()
    tomorrow = pd.read_csv(tmp_path / "figures/forecast/next_24_hours.csv", parse_dates=["hour"])
    assert set(tomorrow.station_id) == set("'" + demand.station_id)
    assert set(tomorrow.hour) == set(pd.date_range("2025-07-01", periods=24, freq="h"))
    assert (
        "rank among the sorted ids"
        in (tmp_path / "report/notebooks/11_your_own_data.html").read_text()
    )

    first_page = (tmp_path / "report/index.html").read_text()
    assert "your own data: old.csv, new.csv" in first_page
    assert re.search(
        r"<h1>Your forecast.*11_next_24_hours.png.*Forecaster \(ours\)", first_page, re.S
    )
    assert "verdict" not in first_page
    assert not list(tmp_path.glob("report/**/next_24_hours.csv"))

    job = [*files[2::3], "--columns", columns, "--days", 3, "--totals", tmp_path / "days.csv"]
    backtest_command(list(map(str, job)))
    by_command = pd.read_csv(tmp_path / "days.csv").drop(columns="counts_end")
    pd.testing.assert_frame_equal(table(tmp_path, "own_forecast_days"), by_command.round())
