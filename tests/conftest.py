import os
import subprocess
from pathlib import Path

import pytest

from genrotda.data.simulate import simulate_demand
from genrotda.study.tasks import make_task

ROOT = Path(__file__).parents[1]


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


def run_all(*arguments, root=ROOT):
    command = [root / "run_all.sh", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)


@pytest.fixture(scope="session")
def simulated_run(isolated, tmp_path_factory):
    """Every notebook through papermill, with the bucket out of reach and nothing cached."""
    out = tmp_path_factory.mktemp("run")
    done = run_all("--quick", "--out", out, "-p", "years", "[2024,2025,2026]")
    assert done.returncode == 0, done.stdout + done.stderr
    return out, done.stdout
