"""All notebooks on the simulated city, and what they wrote."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import jupytext
import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
from conftest import ROOT, run_all

from genrotda import METHODS
from genrotda.data.simulate import simulate_demand
from genrotda.run.__main__ import QUICK
from genrotda.run.notebooks import defaults, source_hash
from genrotda.study import claims
from genrotda.study.parameters import TYPES, checked

SOURCES = sorted((ROOT / "notebooks").glob("*.py"))
SOLUTION = re.compile(r"<summary>Solution</summary>\s*```python\n(.*?)```", re.S)


def table(out, name):
    return pd.read_csv(out / "figures" / "tables" / f"{name}.csv")


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_each_ipynb_is_its_py_executed(source):
    executed = nbformat.read(source.with_suffix(".ipynb"), 4)
    assert source_hash(executed) == source_hash(jupytext.read(source))
    assert all(cell.execution_count for cell in executed.cells if cell.cell_type == "code")
    assert set(papermill.inspect_notebook(str(source.with_suffix(".ipynb")))) == set(
        defaults(source)
    )


def test_notebooks_agree_on_defaults_and_each_has_a_type():
    seen = {}
    for source in SOURCES:
        for name, value in defaults(source).items():
            assert checked(name, value) == seen.setdefault(name, value), (source.name, name)
    assert set(seen) == set(TYPES)


def test_a_simulated_run_says_so_everywhere(simulated_run):
    out, printed = simulated_run
    assert "cannot be reached" in printed
    assert "simulated" in printed.splitlines()[-1]
    for path in out.glob("figures/tables/*.csv"):
        assert set(pd.read_csv(path).data) == {"simulated"}, path.name
        assert "simulated" in path.with_suffix(".tex").read_text()
    manifest = json.loads((out / "figures/manifest.json").read_text())
    assert list(manifest) == [source.stem for source in SOURCES]
    for name, record in manifest.items():
        pictures = [out / path for path in record["outputs"] if path.endswith(".png")]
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
    assert list(years)[:4] == ["2024 → 2025", "2024 → 2026", "2025 → 2026", "average"]
    np.testing.assert_allclose(years["2025 → 2026"], main.mae)
    robustness = table(out, "robustness")
    assert robustness["Fine-tuning"].nunique() == 1 < robustness["Gen-OTDA"].nunique()
    assert table(out, "distrusted_rows").query("kind == 'spikes'").recall.min() > 0.7
    assert table(out, "transport_agreement").mean_gap_sd.max() < 0.005
    ablation = table(out, "ablation").set_index("variant").difference
    assert ablation["no generator"] == pytest.approx(
        main.mae["ROTDA"] - main.mae["Gen-ROTDA"], abs=1e-5
    )
    verdicts = table(out, "claims")
    assert list(verdicts.claim) == list(claims.CLAIMS)
    assert set(verdicts.verdict) <= {claims.SUPPORTED, claims.CONTRADICTED, claims.UNDECIDED}
    ladder = table(out, "ladder").set_index("step").mae
    assert ladder["Counting noise"] < ladder["Forecaster (ours)"] < ladder["Gen-ROTDA"]
    backtest = table(out, "own_backtest").set_index("method").mae
    assert backtest["Forecaster (ours)"] == ladder["Forecaster (ours)"]


def test_the_solutions_run(simulated_run, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    given = QUICK | {
        "simulated": True,
        "quick": True,
        "years": [2024, 2025, 2026],
        "out": str(tmp_path),
    }

    def run(source):
        notebook = jupytext.read(source)
        solutions = [code for cell in notebook.cells for code in SOLUTION.findall(cell.source)]
        notebook.cells += map(nbformat.v4.new_code_cell, solutions)
        parameters = {name: given[name] for name in defaults(source) if name in given}
        nbformat.write(notebook, path := tmp_path / f"{source.stem}.ipynb")
        papermill.execute_notebook(path, path, parameters, progress_bar=False)
        return len(solutions)

    with ThreadPoolExecutor(2) as pool:
        assert all(count >= 2 for count in pool.map(run, SOURCES[2:9]))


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
    assert "rank among the sorted ids" in (tmp_path / "report/index.html").read_text()
