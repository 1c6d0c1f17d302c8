"""However a run is stopped, it leaves nothing behind. A set-up that cannot work says why."""

import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from conftest import ROOT, is_alive, wait_until

WAITS = """# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python, language: python}
# ---

# %%
import os, subprocess, time
import joblib
from genrotda.study.jobs import run_in_parallel
worker, _ = run_in_parallel([joblib.delayed(os.getpid)()] * 2, n_jobs=2)
program = subprocess.Popen(["sleep", "60"], start_new_session=True, stderr=subprocess.DEVNULL)
with open("draft", "w") as file:
    print(os.getpid(), worker, program.pid, file=file)
os.rename("draft", "pids")
time.sleep(300)
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks/00_overview.py").write_text(WAITS)
    for name in "run_all.sh", "pyproject.toml", "constraints.txt":
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def start(root, python=sys.executable):
    def as_in_a_terminal():  # a test run in the background ignores these
        for stop in signal.SIGINT, signal.SIGHUP:
            signal.signal(stop, signal.SIG_DFL)

    return subprocess.Popen(
        [root / "run_all.sh"],
        env=os.environ | {"PYTHON": str(python)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=as_in_a_terminal,
    )


@pytest.mark.parametrize(
    ("victim", "stop", "said"),
    [
        ("runner", signal.SIGHUP, "Interrupted in 00_overview"),
        ("runner", signal.SIGKILL, ""),
        ("kernel", signal.SIGKILL, "kernel died"),
    ],
)
@pytest.mark.slow
def test_nothing_stays(root, victim, stop, said):
    with start(root) as runner:
        wait_until((root / "pids").exists)
        kernel, worker, program = map(int, (root / "pids").read_text().split())
        os.kill(kernel if victim == "kernel" else runner.pid, stop)
        assert said in runner.communicate(timeout=60)[1]
    wait_until(lambda: not (is_alive(kernel) or is_alive(worker) or list(root.glob(".staging-*"))))
    assert not (root / "figures").exists()
    if stop == signal.SIGHUP:  # only then is the run still there, with its tree of processes
        assert not is_alive(program)
    elif is_alive(program):
        os.kill(program, signal.SIGTERM)


@pytest.mark.slow
def test_a_swap_is_undone_when_its_run_is_killed(tmp_path):
    (tmp_path / "table.csv").write_text("earlier")
    code = """
import os, pathlib, signal
from genrotda.commands.staging import staging_in, swap_in
with staging_in(pathlib.Path.cwd()) as staging:
    new = {name: staging / name for name in ("table.csv", "added.csv", "unwritten.csv")}
    new["table.csv"].write_text("newer")
    new["added.csv"].write_text("newer")
    try:
        swap_in(staging, new, [])
    finally:
        os.kill(os.getpid(), signal.SIGKILL)
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert done.returncode == -signal.SIGKILL
    wait_until(lambda: not list(tmp_path.glob(".staging-*")))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"table.csv": "earlier"}


@pytest.mark.parametrize("megabytes", [40, 120])
@pytest.mark.slow
def test_ctrl_c_while_the_libraries_load_gives_one_line(root, megabytes):
    with start(root) as runner:
        wait_until(lambda: psutil.Process(runner.pid).memory_info().rss > megabytes * 1e6)
        runner.send_signal(signal.SIGINT)
        said = runner.communicate(timeout=60)[1]
    assert said.startswith("Interrupted")
    assert len(said.splitlines()) == 1


def pretend_python(path, kind):
    """Has no packages, makes a .venv of itself, and does nothing else."""
    path.write_text(f"""#!/bin/sh
case "$*" in
    *platform*) echo "{kind}" ;;
    *find_spec*) exit 1 ;;
    "-m venv --clear"*) rm -rf "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python" ;;
esac
""")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("kind", ["3.15 Linux x86_64", "3.10 Linux x86_64", "3.12 Darwin x86_64"])
def test_an_unsupported_python_is_named_and_the_retry_works(root, kind):
    (root / ".venv/bin").mkdir(parents=True)
    pretend_python(root / ".venv/bin/python", kind)
    said = start(root, pretend_python(root / "wrong", kind)).communicate()[1]
    assert all(words in said for words in (kind, "3.11 to 3.14", "PYTHON=", "environment.yml"))
    retry = start(root, pretend_python(root / "right", "3.13 Linux x86_64"))
    assert (retry.communicate()[1], retry.returncode) == ("", 0)
    assert "3.13" in (root / ".venv/bin/python").read_text()
