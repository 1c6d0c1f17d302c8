import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import sync_playwright

from genrotda.data.simulate import simulate_demand
from genrotda.study.tasks import make_task

ROOT = Path(__file__).parents[1]
# Two test processes run side by side, and their threads would fight.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a run or a site are slow. They go to one process, so it happens once."""
    for item in items:
        for shared in {"simulated_run", "site"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(shared))
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test reaches the real bucket or the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GENROTDA_BUCKET_URL", "http://127.0.0.1:9")
        patch.setenv("GENROTDA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("GENROTDA_REAL_DATA"):
        pytest.skip("GENROTDA_REAL_DATA names no folder of real data")
    return Path(os.environ["GENROTDA_REAL_DATA"])


@pytest.fixture(scope="session")
def two_marches():
    return [simulate_demand(month, 14, 14_000) for month in ("2024-03", "2025-03")]


@pytest.fixture(scope="session")
def task(two_marches):
    return make_task("2024 → 2025", *two_marches)


@pytest.fixture
def save(tmp_path):
    def write(content, name="trips.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not path:
        pytest.skip("no Chromium on PATH; CHROMIUM can name one")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path) as opened,
    ):
        yield opened


def run_all(*arguments, root=ROOT, cwd=None):
    command = [root / "run_all.sh", *map(str, arguments)]
    environment = os.environ | {"PYTHON": sys.executable}
    return subprocess.run(
        command, capture_output=True, text=True, timeout=900, cwd=cwd, env=environment
    )


def blocks(page, language):
    found = re.findall(r"^```(\S*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    assert {kind for kind, _ in found} <= {"python", "bash", "yaml", "text", "{eval-rst}"}, (
        "a block has no language"
    )
    return [code for kind, code in found if kind == language]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(scope="session")
def simulated_run(isolated, tmp_path_factory):
    """Every notebook, with the bucket out of reach."""
    root = tmp_path_factory.mktemp("project")
    shutil.copy(ROOT / "run_all.sh", root)
    shutil.copytree(
        ROOT / "notebooks", root / "notebooks", ignore=shutil.ignore_patterns("*.ipynb")
    )
    smaller = "-p years [2023,2025,2026] -p seeds 1 -p pair_seeds 1 -p stress_seeds 1"
    smaller += ' -p more_months ["2024-08","2025-08","2025-11"]'
    done = run_all("--quick", *smaller.split(), root=root)
    assert done.returncode == 0, done.stdout + done.stderr
    return root / "runs" / "simulated-quick", done.stdout
