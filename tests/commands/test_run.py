"""The runner, on a copy of the project."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from conftest import ROOT, run_all

from genrotda.data.simulate import write_simulated_month
from genrotda.project import project_root
from genrotda.run.destination import usual_out
from genrotda.run.options import parse
from genrotda.study.settings import Settings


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
        parse(arguments.split(), ROOT / "notebooks")


def test_values_get_their_types():
    words = "--only 7,05 -p reg 1e-3 -p quick False -p years [2024,2025] -p system nyc -p month 03"
    notebooks, given = parse(words.split(), ROOT / "notebooks")
    assert [path.name[:2] for path in notebooks] == ["05", "07"]
    assert given == {
        "reg": 0.001,
        "quick": False,
        "years": [2024, 2025],
        "system": "nyc",
        "month": 3,
    }


def test_two_notebooks_with_one_number_are_known_by_name(tmp_path):
    for name in "00_overview.py", "00_scratch.py":
        (tmp_path / name).touch()
    assert len(parse([], tmp_path)[0]) == 2
    assert parse(["--only", "00_overview"], tmp_path)[0] == [tmp_path / "00_overview.py"]
    with pytest.raises(ValueError, match="00_overview or 00_scratch"):
        parse(["--only", "00"], tmp_path)


def test_the_help_describes_every_parameter(capsys):
    with pytest.raises(SystemExit):
        parse(["--help"], ROOT / "notebooks")
    printed = " ".join(capsys.readouterr().out.split())
    for name, field in Settings.model_fields.items():
        assert f" {name} " in printed
        assert field.description in printed


def test_another_projects_folder_is_no_checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("GENROTDA_ROOT", raising=False)
    (tmp_path / "run_all.sh").write_text("make all")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    assert project_root() == tmp_path / "work"
    assert usual_out(tmp_path, {}, simulated=False) == tmp_path / "runs" / "full"
    shutil.copy(ROOT / "run_all.sh", tmp_path)
    assert project_root() == tmp_path


def test_a_wheel_runs_its_own_notebooks_into_a_folder_of_version_0_1(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    carried = sorted(path.name for path in tmp_path.glob("installed/genrotda/notebooks/*"))
    assert carried == sorted(path.name for path in ROOT.glob("notebooks/*.py"))
    with (tmp_path / "installed/genrotda/notebooks/01_data_prep.py").open("a") as source:
        source.write("\n# %%\nprint('from the', 'wheel')\n")

    out = tmp_path / "work" / "runs" / "simulated"
    shutil.copytree(ROOT / "tests/stored/0.1.0-output", out)
    earlier = json.loads((out / "figures/manifest.json").read_text())
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed"), "GENROTDA_ROOT": ""}
    command = [sys.executable, "-m", "genrotda", "run", "--simulated", "--only", "01"]
    done = subprocess.run(command, cwd=tmp_path / "work", env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert [path.name for path in (tmp_path / "work").iterdir()] == ["runs"]
    assert earlier.items() < json.loads((out / "figures/manifest.json").read_text()).items()
    assert "from the wheel" in (out / "report/notebooks/01_data_prep.html").read_text()
    assert "00 Gen-ROTDA in five minutes" in (out / "report/notebooks/00_overview.html").read_text()
    assert (out / "report/docs/glossary.html").exists()
    assert (out / "report/homework/homework.ipynb").exists()


def test_only_a_full_real_run_writes_into_the_checkout():
    assert usual_out(ROOT, {}, simulated=False) == ROOT
    assert usual_out(ROOT, {"seeds": 10, "n_jobs": 1, "data": "trips"}, simulated=False) == ROOT
    others = [usual_out(ROOT, given, False) for given in ({"system": "nyc"}, {"seeds": 3})]
    assert [out.parent for out in set(others)] == [ROOT / "runs"] * 2
    for given, simulated in ({"quick": True}, False), ({}, True), ({"after": "a.csv"}, False):
        assert usual_out(ROOT, given, simulated).parent == ROOT / "runs"
        with pytest.raises(ValueError, match="never overwrites"):
            usual_out(ROOT, given | {"out": str(ROOT)}, simulated)


@pytest.fixture
def project(tmp_path):
    """The real runner, with two notebooks that are quick to run."""
    root = tmp_path / "my project"
    (root / "notebooks").mkdir(parents=True)
    shutil.copy(ROOT / "run_all.sh", root)
    for name in "01_data_prep.py", "02_anchor_fit.py":
        shutil.copy(ROOT / "notebooks" / name, root / "notebooks")
    (root / "data").mkdir()
    for month in "2024-03", "2025-03":  # renamed, to pass for real files
        write_simulated_month(tmp_path, month, 8, 4000).rename(root / "data" / f"{month}.zip")
    return root


def outputs(root):
    files = [
        *root.glob("figures/**/*.*"),
        *root.glob("notebooks/*.ipynb"),
        *root.glob("report/**/*.*"),
    ]
    return {file.relative_to(root): file.read_bytes() for file in files}


def test_reruns_leave_no_diff_and_failures_no_damage(project, tmp_path, monkeypatch):
    arguments = "--data", project / "data"
    first = run_all(*arguments, root=project)
    assert first.returncode == 0, first.stderr
    assert "Missing 2021-03, 2022-03, 2023-03, 2026-03" in first.stdout
    before = outputs(project)
    assert not any(str(tmp_path).encode() in content for content in before.values())
    record = json.loads((project / "figures/manifest.json").read_text())["01_data_prep"]
    assert [len(file["sha256"]) for file in record["inputs"]] == [64, 64]
    assert record["parameters"]["reg"] == 0.05
    assert "torch" in record["versions"]

    executed = project / "notebooks/02_anchor_fit.ipynb"
    edited = nbformat.read(executed, 4)
    edited.cells[0].source += "\nMy own note."
    nbformat.write(edited, executed)
    monkeypatch.setenv("GENROTDA_CACHE", str(tmp_path / "cold"))
    assert run_all(*arguments, root=project).returncode == 0
    assert outputs(project) == before
    assert "My own note." in next(project.glob("runs/edited/*")).read_text()

    source = project / "notebooks/02_anchor_fit.py"
    code = source.read_text()
    source.write_text(code + "\n# %%\nraise KeyError('planted')\n")
    failed = run_all(*arguments, "-p", "min_trips", "300", "--out", project, root=project)
    assert failed.returncode == 1
    assert "02_anchor_fit failed: KeyError: 'planted'" in failed.stderr
    assert outputs(project) == before
    assert not list(project.glob(".staging-*"))
