"""The runner, on a copy of the project."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import jupytext
import nbformat
import pytest
from conftest import ROOT
from tiny_project import NOTEBOOK, Project, write

from genrotda.commands import COMMANDS, parse
from genrotda.commands.run import usual_out
from genrotda.project import project_root
from genrotda.study.settings import Settings


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.setenv("GENROTDA_ROOT", str(ROOT))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-p keepmass 0.5", "Did you mean keep_mass"),
        ("-p seeds many", "seeds cannot be"),
        ("-p seeds 2.5", "seeds cannot be"),
        ("-p seeds true", "seeds cannot be"),
        ("-p keep_mass 80", "keep_mass cannot be"),
        ("-p system paris", "system cannot be"),
        ("-p years 2024", "years cannot be"),
        ("--only 05,42", "No notebook 42"),
        ("--only 055", "No notebook 055"),
        ("-p test_from 7", "earlier day"),
        ("--data no-such-folder", "does not exist"),
        ("-p before .", "before needs after too"),
    ],
)
def test_bad_arguments_stop_before_anything_runs(arguments, message):
    with pytest.raises(ValueError, match=message):
        parse(["run", *arguments.split()])


def test_values_get_their_types():
    words = "--only 7,05 -p reg 1e-3 -p quick False -p years [2024,2025] -p system nyc -p month 03"
    options = parse(["run", *words.split()])
    assert [path.name[:2] for path in options.notebooks] == ["05", "07"]
    assert options.given == {
        "reg": 0.001,
        "quick": False,
        "years": [2024, 2025],
        "system": "nyc",
        "month": 3,
    }


def test_two_notebooks_with_one_number_are_known_by_name(tmp_path, monkeypatch):
    Project(tmp_path, ["00_overview", "00_scratch"])
    monkeypatch.setenv("GENROTDA_ROOT", str(tmp_path))
    assert len(parse(["run"]).notebooks) == 2
    [named] = parse(["run", "--only", "00_overview"]).notebooks
    assert named == tmp_path / "notebooks/00_overview.py"
    with pytest.raises(ValueError, match="00_overview or 00_scratch"):
        parse(["run", "--only", "00"])


def test_the_help_describes_every_parameter(capsys):
    with pytest.raises(SystemExit):
        parse(["run", "--help"])
    printed = " ".join(capsys.readouterr().out.split())
    for name, field in Settings.model_fields.items():
        assert f" {name} " in printed
        assert field.description in printed


@pytest.mark.slow
def test_help_needs_none_of_the_notebooks_libraries_and_a_command_names_the_extra():
    code = f"""
import contextlib, sys
sys.modules.update(dict.fromkeys(["filelock", "jupytext", "nbformat", "pandas", "papermill"]))
from genrotda.commands import load
for command in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        load([command, "--help"])()
load(["homework", "new.ipynb"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert [name for name in COMMANDS if f"usage: genrotda {name}" not in done.stdout] == []
    assert "needs jupytext. Install genrotda again" in done.stderr


def test_another_projects_folder_is_no_checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("GENROTDA_ROOT", raising=False)
    (tmp_path / "run_all.sh").write_text("make all")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    assert project_root() == tmp_path / "work"
    assert usual_out({}, simulated=False) == tmp_path / "work/runs/full"
    shutil.copy(ROOT / "run_all.sh", tmp_path)
    assert project_root() == tmp_path


@pytest.mark.slow
def test_a_wheel_runs_its_own_notebooks_into_a_folder_of_version_0_1(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    carried = sorted(path.name for path in tmp_path.glob("installed/genrotda/notebooks/*"))
    assert carried == [*sorted(path.name for path in ROOT.glob("notebooks/*.py")), "study.yml"]
    # With its own data, this notebook needs none of the study's months.
    tiny = NOTEBOOK + "\n# %%\nprint('from the', 'wheel')\n"
    write(tmp_path / "installed/genrotda/notebooks/11_your_own_data.py", tiny)
    write(tmp_path / "mine.csv", "")

    out = tmp_path / "work/runs/own"
    shutil.copytree(ROOT / "tests/stored/0.1.0-output", out)
    earlier = json.loads((out / "figures/manifest.json").read_text())
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed"), "GENROTDA_ROOT": ""}
    options = ["--only", "11", "-p", "after", tmp_path / "mine.csv"]
    command = [sys.executable, "-m", "genrotda", "run", *options]
    done = subprocess.run(command, cwd=tmp_path / "work", env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert [path.name for path in (tmp_path / "work").iterdir()] == ["runs"]
    assert earlier.items() < json.loads((out / "figures/manifest.json").read_text()).items()
    assert "from the wheel" in (out / "report/notebooks/11_your_own_data.html").read_text()
    assert "00 Gen-ROTDA in five minutes" in (out / "report/notebooks/00_overview.html").read_text()
    assert (out / "report/docs/glossary.html").exists()
    assert (out / "report/homework/homework.ipynb").exists()


def test_only_a_full_real_run_writes_into_the_checkout():
    assert usual_out({}, simulated=False) == ROOT
    assert usual_out({"seeds": 10, "n_jobs": 1, "data": "trips"}, simulated=False) == ROOT
    others = [usual_out(given, False) for given in ({"system": "nyc"}, {"seeds": 3})]
    assert [out.parent for out in set(others)] == [ROOT / "runs"] * 2
    for given, simulated in ({"quick": True}, False), ({}, True), ({"after": "a.csv"}, False):
        assert usual_out(given, simulated).parent == ROOT / "runs"
        with pytest.raises(ValueError, match="never overwrites"):
            usual_out(given | {"out": str(ROOT)}, simulated)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "my project", ["01_a"])
    project.add_months("2024-03", "2025-03")
    return project


@pytest.mark.slow
def test_reruns_leave_no_diff_and_failures_no_damage(project, tmp_path, capsys):
    chatty = """import warnings
warnings.warn(out)
for word in "one", "two":
    print(word, flush=True)
seeds"""
    project.write_notebook("01_a", chatty)
    project.run(kernels=True)
    printed = capsys.readouterr().out
    assert "Missing 2021-03, 2022-03, 2023-03, 2026-03" in printed
    assert "UserWarning" in printed
    before = project.files()
    assert not any(str(tmp_path).encode() in content for content in before.values())
    record = json.loads((project.root / "figures/manifest.json").read_text())["01_a"]
    assert [len(file["sha256"]) for file in record["inputs"]] == [64, 64]
    assert record["parameters"]["reg"] == 0.05
    assert "torch" in record["versions"]
    executed = nbformat.read(project.root / "notebooks/01_a.ipynb", 4)
    source = (project.root / "notebooks/01_a.py").read_text()
    assert jupytext.writes(executed, "py:percent") == source
    assert [cell.execution_count for cell in executed.cells[1:]] == [1, 2, 3, 4]
    printed, result = executed.cells[-1].outputs
    assert (printed.text, result.execution_count) == ("one\ntwo\n", 4)

    project.write_notebook("01_a", chatty + "\n\n# %%\nraise KeyError('planted')")
    with pytest.raises(SystemExit, match="01_a failed: KeyError: 'planted'"):
        project.run("-p", "seeds", 3, "--out", project.root, kernels=True)
    assert "planted" in (project.root / "runs/failed/01_a.ipynb").read_text()
    shutil.rmtree(project.root / "runs")
    project.write_notebook("01_a", chatty)
    assert project.files() == before

    project.run(kernels=True)
    assert project.files() == before


@pytest.mark.slow
def test_a_folder_may_have_braces_and_the_notebook_shows_what_was_changed(project):
    project.run("--out", "a{b}", "-p", "seeds", 3, "-p", "reg", 0.05, kernels=True)
    assert "mine,3" in (project.root / "a{b}/figures/tables/01_a.csv").read_text()
    executed = nbformat.read(project.root / "a{b}/notebooks/01_a.ipynb", 4)
    assert executed.cells[2].source == "# Parameters\nseeds = 3"
