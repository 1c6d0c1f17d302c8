"""`./run_all.sh check`, on a small project."""

import json

import pytest
from conftest import ROOT
from tiny_project import Project

from genrotda.commands.check import table_changes
from genrotda.commands.run import months_of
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


@pytest.fixture
def project(tmp_path):
    """Its committed run has a parameter of its own, and its notebooks read two of three months."""
    project = Project(tmp_path / "project")
    project.write_notebook("02_b", 'import os; save("cache.txt", os.environ["GENROTDA_CACHE"])')
    project.add_months("2024-03", "2025-03", "2025-02")
    project.run("-p", "seeds", 321, "--out", project.root)
    return project


def test_the_committed_study_runs_again_on_its_own_months_with_no_cache(project, capsys):
    (project.root / "data/JC-202502-citibike-tripdata.zip").unlink()
    project.add_months("2026-03")
    project.command("check", "--data", "data")
    printed = capsys.readouterr().out
    assert "identical  01_a\nidentical  02_b\n" in printed
    assert "All 2 tables are identical" in printed
    assert "other files" not in printed
    assert "libraries" not in printed
    again = json.loads((project.root / "runs/check/figures/manifest.json").read_text())
    assert again["01_a"]["months"] == ["2024-03", "2025-03"]
    assert ".staging-" in (project.root / "runs/check/cache.txt").read_text()


def test_another_table_fails_and_other_libraries_and_files_are_named(project, capsys):
    for name, old, new in [
        ("tables/02_b.csv", "321", "322"),
        ("manifest.json", '"numpy": "', '"numpy": "0.'),
    ]:
        file = project.root / "figures" / name
        file.write_text(file.read_text().replace(old, new))
    project.add_months("2024-03", "2025-03", folder="other data", seed=1)
    committed, _ = project.files("figures"), capsys.readouterr()
    with pytest.raises(SystemExit, match="1 of 2 tables differ: 02_b"):
        project.command("check", "--data", "other data")
    printed = capsys.readouterr().out
    assert "identical  01_a\nDIFFERS    02_b\n    line 2 (mine), seeds: was 322, now 321" in printed
    assert "numpy is " in printed.splitlines()[0]
    assert "other files" in printed
    assert project.files("figures") == committed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--data data", "needs 2024-03"),
        pytest.param("", "Nothing was checked", marks=pytest.mark.slow),
        ("-p seeds 1", "seeds cannot be set"),
        ("--out .", "never overwrites"),
    ],
)
def test_a_check_that_would_prove_nothing_is_refused(project, options, message):
    (project.root / "data/JC-202403-citibike-tripdata.zip").unlink()
    project.add_months("2023-03")
    with pytest.raises(ValueError, match=message):
        project.command("check", *options.split())


def test_a_place_without_data_is_named_and_the_others_are_still_checked(project, capsys):
    def with_table(rows):
        project.write_notebook("02_b", f'save("figures/tables/places.csv", "place,mae\\n{rows}")')

    with_table(r"Oslo,1\nMünster,2\n")
    project.run("--out", project.root)
    with_table(r"Münster,2\n")
    project.command("check", "--data", "data", "-p", "places", "data")
    assert "NOT CHECKED, for lack of their data: the rows of Oslo." in capsys.readouterr().out
    with_table(r"Münster,3\n")
    with pytest.raises(SystemExit, match="differ: places"):
        project.command("check", "--data", "data")


def test_a_notebook_needs_the_further_months_only_if_it_reads_them():
    months = ["2024-02", "2024-03", "2025-03"]
    sources = sorted(ROOT.glob("notebooks/*.py"))
    needed = [len(months_of(source, Settings(), months)) for source in sources]
    assert needed == [0, 2, 2, 2, 2, 2, 3, 3, 3, 3, 2, 2, 3, 3, 3]
