"""`./run_all.sh check`, on a small project."""

import json
import shutil

import pytest
from conftest import ROOT, run_all

from genrotda.data.simulate import write_simulated_month
from genrotda.run.check import table_changes
from genrotda.run.plan import months_of
from genrotda.study.settings import Settings

TABLE = "method,mae,bias\nROTDA,0.891234,-0.3\nGen-ROTDA,0.889,\n"


@pytest.mark.parametrize(
    ("again", "found"),
    [
        (TABLE, []),
        (TABLE.replace("234", "235"), ["line 2 (ROTDA), mae: was 0.891234, now 0.891235"]),
        (
            TABLE.replace("Gen-ROTDA,0.889,", "Mine,0.889,0"),
            [
                "line 3 (Gen-ROTDA), method: was Gen-ROTDA, now Mine",
                "line 3 (Gen-ROTDA), bias: was empty, now 0",
            ],
        ),
        (TABLE + "Mine,1,1\n", ["it had 2 rows, and now has 3"]),
        ("a\n1\n", ["the columns were ['method', 'mae', 'bias'], and are now ['a']"]),
        ("", ["it is not a readable table"]),
        (None, ["there is no new table"]),
        (
            TABLE.replace("\n", "\r\n"),
            ["the cells are equal, but the line ends, the quotes or the encoding are not"],
        ),
    ],
)
def test_only_equal_tables_pass_and_each_other_cell_is_named(save, tmp_path, again, found):
    if again is not None:
        save(again, "again.csv")
    assert table_changes(save(TABLE, "committed.csv"), tmp_path / "again.csv") == found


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

    first, _, further = add("2024-03"), add("2025-03"), add("2025-02")
    done = run_all("--data", data, "-p", "n_source", 321, "--out", root, root=root)
    assert done.returncode == 0, done.stderr
    manifest = (root / "figures/manifest.json").read_bytes()
    assert json.loads(manifest)["01_data_prep"]["months"] == ["2024-03", "2025-03"]

    further.unlink()  # which this notebook does not read
    add("2026-03")  # a month that the committed run did not have stays out
    status, printed = check("--data", data)
    assert (status, printed.count("identical  "), "All 7 tables are" in printed) == (0, 7, True)
    assert "other files" not in printed
    assert "libraries" not in printed
    assert ".staging-" in (root / "runs/check/notebooks/01_data_prep.ipynb").read_text()

    split = root / "figures/tables/split.csv"
    split.write_text(split.read_text().replace("321", "322"))
    manifest = manifest.replace(b'"numpy": "', b'"numpy": "0.')
    (root / "figures/manifest.json").write_bytes(manifest)
    status, printed = check("--data", data)
    assert (status, printed.count("identical  "), "DIFFERS    split" in printed) == (1, 6, True)
    assert "(source), used per seed: was 322, now 321" in printed
    assert "numpy is " in printed.splitlines()[0]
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


def test_a_notebook_needs_the_further_months_only_if_it_reads_them():
    months = ["2024-02", "2024-03", "2025-03"]
    sources = sorted(ROOT.glob("notebooks/*.py"))
    needed = [len(months_of(source, Settings(), months)) for source in sources]
    assert needed == [0, 2, 2, 2, 2, 2, 3, 3, 3, 3, 2, 2, 3]
