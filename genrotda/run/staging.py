"""The hidden folder in which a run works. However the run ends, nothing of it stays.

A run that is killed cannot tidy up. So it first starts this file as a small second process, which
waits for the run to end and then does that. It imports nothing from the package, to start fast.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

_LOCK = "genrotda.lock"
_JOURNAL = "journal.json"  # is there only while files are being swapped
_MARK = "GENROTDA_STAGING"  # in the environment of every process that the run starts


@contextmanager
def staging_in(out: Path) -> Iterator[Path]:
    out.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".staging-", dir=out))
    watcher = subprocess.Popen(
        [sys.executable, "-P", __file__, staging],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that it outlives a closed terminal
    )
    os.environ[_MARK] = str(staging)
    with watcher, FileLock(staging / _LOCK):
        try:
            yield staging
        finally:
            del os.environ[_MARK]
            _tidy_up(staging)


def clear_abandoned(out: Path) -> None:
    """Undo what a power cut left in `out`, and refuse a folder in which another run works."""
    for lock in out.glob(f".staging-*/{_LOCK}"):
        try:
            _tidy_up_after_its_run(lock.parent)
        except Timeout:
            raise ValueError(f"Another run is writing to {out}. Wait, or change --out.") from None


def swap_in(staging: Path, new: list[str], outdated: list[str]) -> None:
    """Move `new` from staging/new to the output folder, and take `outdated` out of it.

    If this stops half way, leaving the staging folder undoes it.
    """
    out = staging.parent
    added = [name for name in new if not os.path.lexists(out / name)]
    (staging / "draft").write_text(json.dumps(added), "utf-8")
    (staging / "draft").replace(staging / _JOURNAL)
    for name in [*new, *outdated]:
        if os.path.lexists(out / name):
            _move(out / name, staging / "old" / name)
    for name in new:
        _move(staging / "new" / name, out / name)
    (staging / _JOURNAL).unlink()


def stop_processes(staging: Path) -> None:
    """By their mark, since the workers of a dead kernel are no longer anyone's children."""
    for stop in psutil.Process.terminate, psutil.Process.kill:
        for process in _marked(staging):
            with suppress(psutil.NoSuchProcess):
                stop(process)
        deadline = time.monotonic() + 3
        while _marked(staging) and time.monotonic() < deadline:
            time.sleep(0.1)


def _marked(staging: Path) -> list[psutil.Process]:
    others = (p for p in psutil.process_iter(["environ"]) if p.pid != os.getpid())
    return [p for p in others if (p.info["environ"] or {}).get(_MARK) == str(staging)]


def _tidy_up_after_its_run(staging: Path) -> None:
    if staging.exists():
        with FileLock(staging / _LOCK, timeout=4):
            _tidy_up(staging)


def _tidy_up(staging: Path) -> None:
    stop_processes(staging)
    out, old, journal = staging.parent, staging / "old", staging / _JOURNAL
    if journal.exists():
        for name in json.loads(journal.read_text("utf-8")):
            with suppress(FileNotFoundError, NotADirectoryError):
                (out / name).unlink()
        for file in [file for file in old.rglob("*") if not file.is_dir()]:
            _move(file, out / file.relative_to(old))
    shutil.rmtree(staging, ignore_errors=True)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


if __name__ == "__main__":
    sys.stdin.read()  # returns when the run has ended
    _tidy_up_after_its_run(Path(sys.argv[1]))
