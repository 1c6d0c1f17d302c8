"""`genrotda check`: run the committed study again, and say whether each table agrees."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from genrotda.data.download import BucketUnreachableError, download
from genrotda.project import notebook_sources, project_root
from genrotda.run.agreement import agreement
from genrotda.run.command import run_into
from genrotda.run.manifest import MANIFEST, Record, data_of, differences, outputs_of, read_manifest
from genrotda.run.options import parse
from genrotda.run.plan import Plan, make_plan
from genrotda.run.staging import clear_abandoned
from genrotda.study.periods import downloads_of
from genrotda.study.settings import Settings

_MAY_BE_GIVEN = {"data", "out", "n_jobs", "scheduler"}


def check(arguments: list[str]) -> None:
    root = project_root()
    notebooks, given = parse(arguments, notebook_sources(), "check")
    if fixed := sorted(set(given) - _MAY_BE_GIVEN):
        raise ValueError(f"A check keeps the committed parameters, so {fixed[0]} cannot be set.")
    out = Path(given.get("out") or root / "runs" / "check")
    if out.resolve() == root.resolve():
        raise ValueError("A check never overwrites the committed results; change --out.")
    os.chdir(root)

    manifest = read_manifest(root)
    notebooks = [source for source in notebooks if source.stem in manifest]
    if not notebooks:
        raise ValueError(f"{root / MANIFEST} has no such results. Run the check in a clone.")
    committed = {source.stem: manifest[source.stem] for source in notebooks}
    _mention_changed_results(root)
    plan = _same_study(notebooks, committed, given)

    clear_abandoned(out)
    run_into(out, plan, from_scratch=True)
    again = {name: record for name, record in read_manifest(out).items() if name in committed}
    _report(sorted(outputs_of(committed) | outputs_of(again)), root, out)


def _same_study(notebooks: list[Path], committed: dict[str, Record], given: dict[str, Any]) -> Plan:
    """The committed parameters, on exactly the committed months."""
    if mixed := sorted(set(differences(committed)) - {"the code's version"}):
        raise ValueError(
            f"The notebooks' results differ in {', '.join(mixed)}. Run them all again."
        )
    if any("months" not in record for record in committed.values()):
        raise ValueError("A version before 0.4 made these results. Run them all again first.")
    fullest = max(committed.values(), key=lambda record: len(record["months"]))
    months, parameters = fullest["months"], fullest["parameters"] | given

    if months:
        settings = Settings.checked(**parameters)
        parameters["years"] = [int(month[:4]) for month in settings.main_months if month in months]
        parameters["more_months"] = [month for month in settings.other_months if month in months]
        if not settings.data and not settings.simulated:
            parameters["data"] = _downloaded(settings.system, months)

    plan = make_plan(notebooks, parameters, needed=months)
    if data_of(plan.inputs) != data_of(fullest["inputs"]):
        print("These are other files than the committed run read, for the same months.")
    return plan


def _downloaded(system: str, months: list[str]) -> str:
    """A run would go on with a simulated city, which checks nothing."""
    try:
        download(system, months, downloads_of(system))
    except BucketUnreachableError as error:
        raise ConnectionError(f"Nothing was checked: {error}. Try again, or pass --data.") from None
    return str(downloads_of(system))


def _mention_changed_results(root: Path) -> None:
    if not (root / ".git").exists() or not shutil.which("git"):
        return
    changed = subprocess.run(["git", "diff", "--quiet", "HEAD", "figures"], capture_output=True)
    if changed.returncode == 1:
        print(
            "figures/ has changed since the last commit, and the check compares with it as it is. "
            "To check the committed results, first run: git restore figures"
        )


def _report(outputs: list[str], root: Path, out: Path) -> None:
    tables = [Path(name) for name in outputs if Path(name).match("figures/tables/*.csv")]
    print()
    differing = []
    for table in tables:
        agrees, detail = agreement(root / table, out / table)
        print(f"{'agrees ' if agrees else 'DIFFERS'}  {table.stem:<23} {detail}")
        if not agrees:
            differing.append(table.stem)
    print(f"\nThe new tables are in {out / 'figures' / 'tables'}.", flush=True)
    if differing:
        sys.exit(f"{len(differing)} of {len(tables)} tables differ: {', '.join(differing)}.")
    print(f"All {len(tables)} tables agree.")
