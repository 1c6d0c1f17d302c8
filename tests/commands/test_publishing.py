"""A run replaces only what a run made, publishes all or nothing, and keeps studies apart."""

import json
import shutil
from itertools import count

import nbformat
import pytest
from tiny_project import Project, write

from genrotda.commands.staging import staging_in


@pytest.fixture(scope="module")
def with_data(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    project.add_months("2024-03", "2025-03")
    project.add_months("2024-03", "2025-03", folder="other data", seed=1)
    return project.root


@pytest.fixture
def project(with_data, tmp_path):
    return Project(shutil.copytree(with_data, tmp_path / "project"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("report/index.html", "<title>My report</title>"),
        ("report", "a file"),
        ("report/files.json", '["mine"]'),
        ("report/notebooks/02_b.html", "mine"),
        ("figures", "a file"),
        ("figures/manifest.json", '{"name": "my app"}'),
        ("figures/manifest.json", "{}"),
        ("notebooks/01_a.ipynb", nbformat.writes(nbformat.v4.new_notebook())),
    ],
)
def test_your_own_file_stops_the_run_before_it_starts(project, name, text):
    write(project.root / "mine" / name, text)
    before = project.files()
    with pytest.raises(ValueError, match=name):
        project.run("--out", project.root / "mine")
    assert (project.executed, project.files()) == ([], before)


@pytest.mark.parametrize("name", ["figures/02_b_plot.png", "figures/02_b_plot.png/notes.txt"])
def test_so_does_one_that_a_committed_notebook_wrote(project, name):
    project.run()
    write(project.root / "mine" / name, "mine")
    before = project.files()
    with pytest.raises(ValueError, match=r"02_b_plot\.png"):
        project.run("--out", project.root / "mine")
    assert (len(project.executed), project.files()) == (2, before)


@pytest.mark.parametrize(("n_jobs", "never_begun"), [(1, "03_c"), (-1, "04_d")])
def test_any_other_stops_it_as_soon_as_its_notebook_ends(project, n_jobs, never_begun):
    for name in "02_b", "03_c", "04_d":  # each lane may have begun one more by then
        project.write_notebook(name, "import time; time.sleep(0.5)")
    write(project.root / "figures/01_a_plot.png", "mine")
    before = project.files()
    with pytest.raises(ValueError, match=r"no run made: figures/01_a_plot\.png"):
        project.run("-p", "n_jobs", n_jobs)
    assert never_begun not in project.executed
    assert project.files() == before


def test_a_failure_does_not_wait_for_a_notebook_that_began_before_it(project):
    project.write_notebook("01_a", "import time; time.sleep(1)")
    project.write_notebook("02_b", "raise KeyError('planted')")
    project.write_notebook("03_c", "import time; time.sleep(0.5)")
    project.write_notebook("04_d")
    with pytest.raises(SystemExit, match="02_b failed: KeyError"):
        project.run()
    assert "04_d" not in project.executed


@pytest.mark.parametrize(("n_jobs", "expected"), [(-1, ["4", "-1", "-1"]), (3, ["3", "3", "3"])])
def test_the_lanes_divide_the_cores_until_the_last_notebooks(
    project, monkeypatch, n_jobs, expected
):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    for name in "01_a", "02_b", "03_c":
        project.write_notebook(name, f'save("{name}.txt", str(n_jobs))')
    project.run("-p", "n_jobs", n_jobs)
    assert [file.read_text() for file in sorted(project.root.glob("*.txt"))] == expected


def test_a_misspelled_name_in_a_first_cell_stops_the_run_before_it_starts(project):
    project.write_notebook("02_b", first_cell="n_labeled = 100\n")
    with pytest.raises(ValueError, match=r"first cell of 02_b\.py.*Did you mean n_labelled"):
        project.run()
    assert project.executed == []


@pytest.mark.slow
def test_other_files_stay_outdated_outputs_go_and_edited_ones_are_kept(project):
    write(project.root / "figures/mine.png", "mine")
    project.write_notebook("01_a", 'save("figures/phone/01_a_plot.png", "narrow")')
    project.run()
    write(project.root / "figures/01_a_plot.png", "retouched")
    write(project.root / "figures/phone/01_a_plot.png", "retouched too")
    project.write_notebook("01_a")
    project.run()
    figures = {path.name for path in project.root.glob("figures/**/*.png")}
    assert figures == {"mine.png", "01_a_plot.png", "02_b_plot.png"}
    assert project.files("figures/phone") == {}
    kept = [text for path, text in project.files("runs/edited").items() if path.suffix == ".png"]
    assert sorted(kept) == [b"retouched", b"retouched too"]


@pytest.mark.slow
def test_an_edited_notebook_is_kept_unless_its_source_has_the_edit(project):
    project.run()
    for name in "01_a", "02_b":
        path = project.root / f"notebooks/{name}.ipynb"
        path.write_text(path.read_text().replace("a plot", "my plot"))
    source = project.root / "notebooks/01_a.py"
    source.write_text(source.read_text().replace("a plot", "my plot"))
    project.run()
    [(path, text)] = project.files("runs/edited").items()
    assert path.name.endswith("02_b.ipynb")
    assert b"my plot" in text


def test_a_manifest_cannot_have_a_file_outside_its_folder_removed(project):
    project.run()
    path = project.root / "figures/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["01_a"]["outputs"].append("../thesis.tex")
    path.write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="not a manifest"):
        project.run()


@pytest.mark.parametrize("only", ["01", "01,02"])
@pytest.mark.slow
def test_a_conflict_marker_is_named_and_changes_nothing(project, only):
    project.run()
    write(project.root / "notebooks/02_b.ipynb", "<<<<<<< HEAD\n{}")
    before = project.files()
    with pytest.raises(ValueError, match=r"02_b\.ipynb"):
        project.run("--only", only)
    assert (len(project.executed), project.files()) == (2, before)


@pytest.mark.parametrize("failing_move", [0, 7, 16, 24])
@pytest.mark.slow
def test_a_failure_at_any_point_of_the_swap_is_undone(project, monkeypatch, failing_move):
    project.run()
    project.write_notebook("01_a", 'save("figures/00_new.png", "new")')
    project.write_notebook("02_b", 'save("figures/02_b_plot.png", "another plot")')
    before = project.files()
    moves, move = count(), shutil.move

    def move_or_fail(source, target):
        if next(moves) == failing_move:
            raise OSError(28, "No space left on device")
        move(source, target)

    monkeypatch.setattr(shutil, "move", move_or_fail)
    with pytest.raises(ValueError, match=r"Nothing was published.*No space"):
        project.run()
    assert project.files() == before


@pytest.mark.parametrize("command", ["run --data data", "report"])
@pytest.mark.slow
def test_the_next_command_undoes_a_swap_that_a_power_cut_stopped(project, command):
    project.run()
    before, left = project.files(), project.root / ".staging-left"
    write(left / "genrotda.lock", "")
    write(left / "journal.json", '["added.png"]')
    write(project.root / "added.png", "newer")
    shutil.move(project.root / "figures", left / "old/figures")
    project.command(*command.split())
    assert project.files().keys() == before.keys()


@pytest.mark.slow
def test_two_runs_do_not_share_a_folder(project):
    with staging_in(project.root) as staging:
        with pytest.raises(ValueError, match="Another run"):
            project.run()
        assert list(project.root.glob(".staging-*")) == [staging]


@pytest.mark.parametrize(
    ("arguments", "data", "cause"),
    [(["-p", "years", "[2024,2025]"], "data", "years"), ([], "other data", "other data")],
)
@pytest.mark.slow
def test_another_study_gets_its_own_folder_or_is_refused(project, arguments, data, cause):
    project.run()
    before = project.files()
    with pytest.raises(ValueError, match=f"holds 02_b .*{cause}"):
        project.run("--only", "01", "--out", project.root, *arguments, data=data)
    for only in "01", "02":
        project.run("--only", only, *arguments, data=data)
    assert before.items() < project.files().items()
    (own,) = project.root.glob("runs/*/figures/manifest.json")
    assert list(json.loads(own.read_text())) == ["01_a", "02_b"]


@pytest.mark.slow
def test_the_report_says_when_one_notebook_has_other_parameters(project):
    page = project.root / "report/index.html"
    project.run()
    assert "not all run alike" not in page.read_text()
    project.write_notebook("02_b", first_cell="seeds = 3\n")
    for only in "02", "01":
        project.run("--only", only)
        assert "seeds: 01_a against 02_b" in page.read_text()
    assert not list(project.root.glob("runs/custom*"))


@pytest.mark.slow
def test_the_report_alone_replaces_its_own_files_and_no_others(project):
    with pytest.raises(ValueError, match="has no figures/manifest"):
        project.command("report")
    project.run()
    write(project.root / "report/notebooks/mine.html", "mine")
    (project.root / "notebooks/02_b.ipynb").unlink()
    outputs = project.files("figures")
    project.command("report")
    assert {path.name for path in project.files("report/notebooks")} == {"01_a.html", "mine.html"}
    assert (len(project.executed), project.files("figures")) == (2, outputs)

    write(project.root / "report/notebooks/02_b.html", "mine too")
    before = project.files()
    with pytest.raises(ValueError, match=r"02_b\.html"):
        project.run()
    assert project.files() == before


def test_a_report_of_one_page_from_an_earlier_version_is_replaced(project):
    write(project.root / "report/index.html", "<!doctype html><title>Gen-ROTDA, re-run</title>")
    project.run()
    assert "There is no verdict here" in (project.root / "report/index.html").read_text()


def test_the_reports_list_cannot_have_a_file_outside_its_folder_removed(project):
    project.run()
    write(project.root / "thesis.tex", "mine")
    names = ["../thesis.tex", str(project.root / "thesis.tex")]
    listing = json.loads((project.root / "report/files.json").read_text())
    write(project.root / "report/files.json", json.dumps({"genrotda": listing["genrotda"] + names}))
    project.command("report")
    assert (project.root / "thesis.tex").exists()
