"""Time whole runs beside those of an earlier checkout, each from an empty cache.

git worktree add ../earlier 4bd8166
.venv/bin/python benchmarks/study.py TRIPS ../earlier
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parents[1]
THE_PAPER = "01,02,03,04,05,06,07,08"


def seconds(checkout: Path, data: Path, *options: str) -> float:
    with TemporaryDirectory() as folder:
        environment = os.environ | {"GENROTDA_CACHE": f"{folder}/cache", "PYTHON": sys.executable}
        command = [checkout / "run_all.sh", "--data", data, "--out", f"{folder}/out", *options]
        began = time.perf_counter()
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began


def report(name: str, now: float, then: float) -> None:
    print(f"{name}: {now:.0f} s, against {then:.0f} s. Ratio: {now / then:.2f}", flush=True)


def main(data: Path, earlier: Path) -> None:
    full = seconds(earlier, data)
    report("Notebooks 01 to 08, against all", seconds(HERE, data, "--only", THE_PAPER), full)
    report("All notebooks", seconds(HERE, data), full)
    report("--quick", seconds(HERE, data, "--quick"), seconds(earlier, data, "--quick"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
