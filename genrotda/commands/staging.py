"""The hidden folder in which a run works, and from which its files replace the earlier ones.

A run that is killed cannot tidy up. So it first starts this file as a small second process, which
waits for the run to end and then does that. It imports nothing from the package, to start fast.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from filelock import FileLock, Timeout

_LOCK = "genrotda.lock"
_JOURNAL = "journal.json"  # the added files; it is there only while files are being swapped


@contextmanager
def staging_in(out: Path) -> Iterator[Path]:
    out.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".staging-", dir=out))
    watcher = [sys.executable, "-P", __file__, str(staging)]
    with (
        Popen(watcher, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True),
        FileLock(staging / _LOCK),
    ):
        try:
            clear_abandoned(out, but=staging)  # only now, or two runs could both find it free
            yield staging
        finally:
            _tidy_up(staging)


def clear_abandoned(out: Path, but: Path | None = None) -> None:
    """Undo what a power cut left in `out`, and refuse a folder in which another run works."""
    for staging in {lock.parent for lock in out.glob(f".staging-*/{_LOCK}")} - {but}:
        try:
            with FileLock(staging / _LOCK, timeout=1):
                _tidy_up(staging)
        except Timeout:
            raise ValueError(f"Another run is writing to {out}. Wait, or change --out.") from None


def swap_in(staging: Path, new: dict[str, Path], outdated: Iterable[str]) -> None:
    """Move the `new` files into the output folder, and take the `outdated` ones out of it.

    If this stops half way, leaving the staging folder undoes it.
    """
    out = staging.parent
    added = [name for name in new if not os.path.lexists(out / name)]
    (staging / "draft").write_text(json.dumps(added), "utf-8")
    (staging / "draft").replace(staging / _JOURNAL)
    for name in {*new, *outdated} - set(added):
        _move(out / name, staging / "old" / name)
    for name, file in new.items():
        _move(file, out / name)
    (staging / _JOURNAL).unlink()


def files_in(folder: Path) -> dict[str, Path]:
    """By their names, such as figures/05_scores.png."""
    files = [file for file in sorted(folder.rglob("*")) if not file.is_dir()]
    return {file.relative_to(folder).as_posix(): file for file in files}


def _tidy_up(staging: Path) -> None:
    if (staging / _JOURNAL).exists():
        for name in json.loads((staging / _JOURNAL).read_text("utf-8")):
            with suppress(FileNotFoundError, NotADirectoryError):
                (staging.parent / name).unlink()
        for name, file in files_in(staging / "old").items():
            _move(file, staging.parent / name)
    shutil.rmtree(staging, ignore_errors=True)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


if __name__ == "__main__":
    sys.stdin.read()  # returns when the run has ended
    left = Path(sys.argv[1])
    if left.exists():
        time.sleep(2)  # a kernel notices within a second that its run is gone, and ends
        with FileLock(left / _LOCK):
            _tidy_up(left)
