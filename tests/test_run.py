"""The runner, on a copy of the project."""

import json
import shutil
import signal
import subprocess
import time

import nbformat
import pytest
from conftest import ROOT, run_all

from genrotda.data.simulate import write_simulated_month
from genrotda.run.__main__ import choose_out, parse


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
        ("--data no-such-folder", "does not exist"),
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


def test_only_a_full_real_run_writes_into_the_checkout():
    assert choose_out(ROOT, {}, simulated=False) == ROOT
    for given, simulated in ({"quick": True}, False), ({}, True), ({"before": "a.csv"}, False):
        assert choose_out(ROOT, given, simulated).parent == ROOT / "runs"
        with pytest.raises(ValueError, match="never overwrites"):
            choose_out(ROOT, given | {"out": str(ROOT)}, simulated)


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
    files = [*root.glob("figures/**/*.*"), *root.glob("notebooks/*.ipynb"), *root.glob("report/*")]
    return {file.relative_to(root): file.read_bytes() for file in files}


def test_reruns_leave_no_diff_and_failures_no_damage(project, tmp_path, monkeypatch):
    arguments = "--data", project / "data"
    first = run_all(*arguments, root=project)
    assert first.returncode == 0, first.stderr
    assert "Missing 2023-03" in first.stdout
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
    failed = run_all(*arguments, "-p", "min_trips", "300", root=project)
    assert failed.returncode == 1
    assert "02_anchor_fit failed: KeyError: 'planted'" in failed.stderr

    source.write_text(code + "\n# %%\nimport time\nopen('waiting', 'w')\ntime.sleep(300)\n")
    command = [project / "run_all.sh", *arguments, "--only", "02", "-p", "n_labelled", "50"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as running:
        while running.poll() is None and not (project / "waiting").exists():
            time.sleep(0.2)
        running.send_signal(signal.SIGTERM)
        assert "Interrupted in 02_anchor_fit" in running.communicate(timeout=60)[1]
    assert outputs(project) == before
    assert not list(project.glob(".staging-*"))
