"""`./run_all.sh check`, on a small project with two notebooks."""

import json
import shutil

import pandas as pd
import pytest
from conftest import ROOT, run_all

from genrotda.data.simulate import write_simulated_month
from genrotda.run.agreement import agreement, allowed_gap

TABLES = ROOT / "figures" / "tables"


def again(tmp_path, name, change):
    table = pd.read_csv(TABLES / f"{name}.csv")
    change(table)
    table.to_csv(tmp_path / f"{name}.csv", index=False)
    return agreement(TABLES / f"{name}.csv", tmp_path / f"{name}.csv")


def one_more_row(table):
    table.loc[len(table)] = table.loc[0]


def setting(column, value):
    def change(table):
        table.loc[1, column] = value(table[column][1])

    return change


@pytest.mark.parametrize(
    ("name", "change", "agrees", "detail"),
    [
        ("main_results", lambda table: None, True, "identical"),
        ("main_results", setting("mae", lambda mae: mae + 0.001), True, "line 3, mae"),
        ("main_results", setting("mae", lambda mae: mae + 0.007), False, "line 3, mae"),
        ("main_results", setting("bias", lambda _: None), False, "nan"),
        ("main_results", setting("method", lambda _: "Mine"), False, "was Source-only, now Mine"),
        ("main_results", lambda table: table.update(table.mae + 1), False, "worst of 9 cells"),
        ("main_results", lambda table: table.pop("bias"), False, "columns"),
        ("main_results", one_more_row, False, "rows"),
        ("periods", setting("station-hours", lambda rows: rows + 1), False, "station-hours"),
        ("claims", setting("verdict", lambda word: f"not {word}"), False, "verdict"),
        ("claims", setting("difference", lambda gap: gap + 0.1), False, "difference"),
        ("claims", setting("measured", lambda _: "another test"), False, "measured"),
    ],
)
def test_numbers_may_move_a_little_and_words_not_at_all(tmp_path, name, change, agrees, detail):
    found = again(tmp_path, name, change)
    assert found.agrees == agrees
    assert detail in found.detail


def test_on_another_processor_only_an_open_verdict_may_change(tmp_path):
    committed = pd.read_csv(TABLES / "claims.csv")
    for row, verdict in committed.verdict.items():
        moved = committed.assign(difference=committed.difference + 0.0001)
        moved.loc[row, "verdict"] = "another"
        moved.to_csv(tmp_path / "claims.csv", index=False)
        found = agreement(TABLES / "claims.csv", tmp_path / "claims.csv")
        assert found.agrees == (verdict == "cannot tell")


def test_more_fits_get_less_tolerance():
    gaps = [allowed_gap(name, "mae") for name in ("multi_year_scores", "main_results", "all_pairs")]
    assert gaps[0] > gaps[1] > gaps[2] > allowed_gap("a new table", "mae")


def test_the_command(tmp_path):
    root, data = tmp_path / "project", tmp_path / "data"
    (root / "notebooks").mkdir(parents=True)
    data.mkdir()
    shutil.copy(ROOT / "run_all.sh", root)
    shutil.copy(ROOT / "notebooks/01_data_prep.py", root / "notebooks")
    with (root / "notebooks/01_data_prep.py").open("a") as source:
        source.write("\n# %%\nimport os\n\nprint(os.environ['GENROTDA_CACHE'])\n")

    def add(month):  # renamed, to pass for a real file
        name = f"JC-{month.replace('-', '')}-citibike-tripdata.csv.zip"
        return write_simulated_month(tmp_path, month, 8, 4000).rename(data / name)

    def check(*options):
        done = run_all("check", *options, root=root)
        return done.returncode, done.stdout + done.stderr

    first, _ = add("2024-03"), add("2025-03")
    done = run_all("--data", data, "-p", "n_source", 321, "--out", root, root=root)
    assert done.returncode == 0, done.stderr
    manifest = (root / "figures/manifest.json").read_bytes()
    assert json.loads(manifest)["01_data_prep"]["months"] == ["2024-03", "2025-03"]

    add("2026-03")  # a month that the committed run did not have stays out
    status, printed = check("--data", data)
    assert (status, printed.count("agrees "), "All 7 tables agree" in printed) == (0, 7, True)
    assert ".staging-" in (root / "runs/check/notebooks/01_data_prep.ipynb").read_text()

    split = root / "figures/tables/split.csv"
    split.write_text(split.read_text().replace("321", "322"))
    status, printed = check("--data", data)
    assert (status, printed.count("agrees "), "DIFFERS  split" in printed) == (1, 6, True)
    assert "322" in split.read_text()
    assert (root / "figures/manifest.json").read_bytes() == manifest

    first.unlink()
    add("2023-03")
    refusals = {
        "needs 2024-03": ["--data", data],
        "Nothing was checked": [],
        "seeds cannot be set": ["-p", "seeds", 1],
        "never overwrites": ["--out", root],
    }
    for message, options in refusals.items():
        status, printed = check(*options)
        assert (status, message in printed) == (1, True), printed
