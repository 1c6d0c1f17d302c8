"""Time whole runs, each from an empty cache. An earlier checkout to compare with is optional.

git worktree add ../earlier 4bd8166
.venv/bin/python benchmarks/study.py TRIPS PLACES ../earlier
"""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parents[1]
THE_PAPER = "01,02,03,04,05,06,07,08"
ALL_BUT_14 = ",".join(map(str, range(14)))


def seconds(checkout: Path, data: Path, *options: str | Path) -> float:
    with TemporaryDirectory() as folder:
        environment = os.environ | {"GENROTDA_CACHE": f"{folder}/cache", "PYTHON": sys.executable}
        command = [checkout / "run_all.sh", "--data", data, "--out", f"{folder}/out", *options]
        began = time.perf_counter()
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began


def report(name: str, now: float, then: float) -> None:
    print(f"{name}: {now:.0f} s, against {then:.0f} s. Ratio: {now / then:.2f}", flush=True)


def main(data: Path, places: Path, earlier: Path | None = None) -> None:
    ours = partial(seconds, HERE, data, "-p", "places", places)
    full, quick = ours(), ours("--quick")
    report("All notebooks, against all but 14", full, ours("--only", ALL_BUT_14))
    report("The same with --quick", quick, ours("--quick", "--only", ALL_BUT_14))
    if earlier:
        then = seconds(earlier, data)
        report("All notebooks, against the earlier checkout", full, then)
        report("Notebooks 01 to 08, against all of its notebooks", ours("--only", THE_PAPER), then)
        report("--quick, against its --quick", quick, seconds(earlier, data, "--quick"))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
