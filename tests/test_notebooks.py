"""All notebooks on the simulated city, and what they wrote."""

import ast
import json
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
    assert global_names(module) & set(Settings.model_fields) == set()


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
    assert list(years)[:3] == ["2023 → 2025", "2025 → 2026", "average"]
    np.testing.assert_allclose(years["2025 → 2026"], main.mae)
    average = table(out, "all_pairs").set_index("method").mae
    per_pair = table(out, "multi_year_scores").pivot(index="method", columns="task", values="mae")
    same_month = ["Mar 2023 → 2025", "Mar 2025 → 2026", "Aug 2024 → 2025"]
    assert set(per_pair) == {
        *same_month,
        "Aug 2025 → Nov 2025",
    }
    np.testing.assert_allclose(
        average, per_pair.loc[list(METHODS), same_month].mean(axis=1), atol=1e-5
    )
    curves = table(out, "robustness").groupby("method").mae.nunique()
    assert curves["Fine-tuning"] == 1 < curves["Gen-OTDA"]
    assert table(out, "distrusted_rows").query("kind == 'spikes'").recall.min() > 0.7
    assert table(out, "transport_agreement").mean_gap_sd.max() < 0.005
    ablation = table(out, "ablation").set_index("variant").difference
    assert ablation["no generator"] == pytest.approx(
        average["ROTDA"] - average["Gen-ROTDA"], abs=1e-5
    )
    verdicts = table(out, "claims")
    assert list(verdicts.claim) == [1, 2, 3, 4, 5, 5, 5, 6, 6, 6, 7, 7]
    assert set(verdicts.holds + verdicts.fails) == {len(same_month)}
    rises = table(out, "robustness_rise").query("method == 'Gen-ROTDA'")
    np.testing.assert_allclose(verdicts.query("claim == 5").difference, rises.difference, atol=1e-5)
    evidence = table(out, "claim_evidence").query("claim == 1")
    others = main.mae.drop("Gen-ROTDA")
    np.testing.assert_allclose(evidence.difference, main.mae["Gen-ROTDA"] - others, atol=1e-5)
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
    of_trips = results - {"distrusted_rows", "planted_shift"}
    assert len(of_trips) > 12
    assert [name for name in of_trips if tables[name].filter(like="bias").empty] == []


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
    assert exercises == 15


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
    assert "There is no verdict here" in first_page
    assert not list(tmp_path.glob("report/**/next_24_hours.csv"))

    job = [*files[2::3], "--columns", columns, "--days", 3, "--totals", tmp_path / "days.csv"]
    backtest_command(list(map(str, job)))
    by_command = pd.read_csv(tmp_path / "days.csv").drop(columns="counts_end")
    pd.testing.assert_frame_equal(table(tmp_path, "own_forecast_days"), by_command.round())
