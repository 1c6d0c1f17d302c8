"""A run replaces only what a run made, publishes all or nothing, and keeps studies apart."""

import json
import os
import shutil
import signal
from pathlib import Path

import jupytext
import nbformat
import pytest
from conftest import ROOT

from genrotda.data.simulate import write_simulated_month
from genrotda.run import batch, staging
from genrotda.run.command import report, run
from genrotda.site import build

NOTEBOOK = '# %% [markdown]\n# # {0}\n\n# %%\npage.figure(None, "{0}_plot")\n'


class Project:
    """A checkout with two notebooks. Stand-ins do the work of the kernel and of Sphinx."""

    def __init__(self, root):
        self.root, self.executed, self.also_writes = root, [], []

    def execute(self, source, result, parameters, progress):
        self.executed.append(source.stem)
        for name in [f"figures/{source.stem}_plot.png", *self.also_writes]:
            write(Path(parameters["out"]) / name, f"run {len(self.executed)}")
        write(result, nbformat.writes(jupytext.read(source)))

    def run(self, *arguments, data="data"):
        run(["--data", str(self.root / data), *map(str, arguments)])

    def files(self, folder=""):
        paths = (self.root / folder).rglob("*")
        return {path: path.read_bytes() for path in paths if path.is_file()}


def sphinx(pages, site, simulated):
    write(
        site / "index.html", "<title>Gen-ROTDA, re-run</title>" + (pages / "index.md").read_text()
    )
    for page in pages.glob("notebooks/*"):
        write(site / f"notebooks/{page.stem}.html", page.read_text())


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    for name in "01_a", "02_b":
        write(project.root / f"notebooks/{name}.py", NOTEBOOK.format(name))
    shutil.copy(ROOT / "run_all.sh", project.root)
    for seed, folder in enumerate(["data", "other data"]):
        (project.root / folder).mkdir()
        for month in "2024-03", "2025-03":  # renamed, to pass for real files
            archive = write_simulated_month(tmp_path, month, 3, 900, seed)
            archive.rename(project.root / folder / f"{month}.zip")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ | {"GENROTDA_ROOT": str(project.root)})
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(batch, "execute", project.execute)
    monkeypatch.setattr(build, "_run_sphinx", sphinx)
    return project


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("report/index.html", "<title>My report</title>"),
        ("report", "a file"),
        ("report/files.json", '["mine"]'),
        ("figures/02_b_plot.png", "mine"),
        ("figures/02_b_plot.pdf/notes.txt", "mine"),
        ("figures/manifest.json", '{"name": "my app"}'),
        ("figures/manifest.json", "{}"),
        ("notebooks/01_a.ipynb", nbformat.writes(nbformat.v4.new_notebook())),
    ],
)
def test_your_own_file_stops_the_run_before_it_starts(project, name, text):
    write(project.root / "mine" / name, text)
    before = project.files()
    with pytest.raises(ValueError, match=name.removesuffix("/notes.txt")):
        project.run("--out", project.root / "mine")
    assert (project.executed, project.files()) == ([], before)


def test_a_file_whose_name_the_code_does_not_show_is_safe_too(project):
    write(project.root / "figures/computed.csv", "mine")
    before, project.also_writes = project.files(), ["figures/computed.csv"]
    with pytest.raises(ValueError, match=r"Nothing was published.*computed\.csv"):
        project.run()
    assert project.files() == before


def test_other_files_stay_outdated_outputs_go_and_edited_ones_are_kept(project):
    write(project.root / "figures/mine.png", "mine")
    project.also_writes = ["figures/once.png"]
    project.run()
    write(project.root / "figures/01_a_plot.png", "retouched")
    project.also_writes = []
    project.run()
    figures = {path.name: content for path, content in project.files("figures").items()}
    assert figures.keys() == {"mine.png", "01_a_plot.png", "02_b_plot.png", "manifest.json"}
    assert list(project.files("runs/edited").values()) == [b"retouched"]


def test_a_manifest_cannot_have_a_file_outside_its_folder_removed(project):
    project.run()
    path = project.root / "figures/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["01_a"]["outputs"].append("../thesis.tex")
    path.write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="not a manifest"):
        project.run()


@pytest.mark.parametrize("only", ["01", "01,02"])
def test_a_conflict_marker_is_named_and_changes_nothing(project, only):
    project.run()
    write(project.root / "notebooks/02_b.ipynb", "<<<<<<< HEAD\n{}")
    before = project.files()
    with pytest.raises(ValueError, match=r"02_b\.ipynb"):
        project.run("--only", only)
    assert (len(project.executed), project.files()) == (2, before)


@pytest.mark.parametrize("failing_move", [0, 3, 6, 9, 12])
def test_a_failure_at_any_point_of_the_swap_is_undone(project, monkeypatch, failing_move):
    project.run()
    before, project.also_writes = project.files(), ["figures/00_new.png"]
    moves, move = iter(range(100)), staging._move

    def move_or_fail(source, target):
        if next(moves) == failing_move:
            raise OSError(28, "No space left on device")
        move(source, target)

    monkeypatch.setattr(staging, "_move", move_or_fail)
    with pytest.raises(ValueError, match="No space"):
        project.run()
    assert project.files() == before


def test_the_next_run_undoes_a_swap_that_a_power_cut_stopped(tmp_path):
    left = tmp_path / ".staging-left"
    files = {"genrotda.lock": "", "journal.json": '["added.png"]', "old/kept.png": "earlier"}
    for name, text in (files | {"../kept.png": "newer", "../added.png": "newer"}).items():
        write(left / name, text)
    staging.clear_abandoned(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept.png": "earlier"}


def test_two_runs_do_not_share_a_folder(project):
    with staging.staging_in(project.root), pytest.raises(ValueError, match="Another run"):
        project.run()


@pytest.mark.parametrize(
    ("arguments", "data", "cause"),
    [(["-p", "years", "[2024,2025]"], "data", "years"), ([], "other data", "other data")],
)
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


def test_the_report_says_when_one_notebook_has_other_parameters(project):
    page = project.root / "report/index.html"
    project.run()
    assert "not all run alike" not in page.read_text()
    first_cell = '# %% tags=["parameters"]\nseeds = 3\n\n'
    write(project.root / "notebooks/02_b.py", first_cell + NOTEBOOK.format("02_b"))
    for only in "02", "01":
        project.run("--only", only)
        assert "seeds: 01_a against 02_b" in page.read_text()
    assert not list(project.root.glob("runs/custom*"))


def test_the_report_alone_replaces_its_own_files_and_no_others(project):
    with pytest.raises(ValueError, match="has no figures/manifest"):
        report([])
    project.run()
    write(project.root / "report/notebooks/mine.html", "mine")
    (project.root / "notebooks/02_b.ipynb").unlink()
    outputs = project.files("figures")
    report([])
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
    report([])
    assert (project.root / "thesis.tex").exists()
