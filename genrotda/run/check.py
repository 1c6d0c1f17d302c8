"""`genrotda check`: run the committed study again, and say whether each table is the same."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genrotda.data.download import BucketUnreachableError, download
from genrotda.project import notebook_sources, project_root
from genrotda.run.command import run_into
from genrotda.run.manifest import MANIFEST, Record, data_of, differences, outputs_of, read_manifest
from genrotda.run.options import parse
from genrotda.run.plan import Plan, make_plan, months_of
from genrotda.run.staging import clear_abandoned
from genrotda.study.periods import downloads_of
from genrotda.study.provenance import releases, versions
from genrotda.study.settings import Settings

_MAY_BE_GIVEN = {"data", "out", "n_jobs", "scheduler"}
_CELLS_SHOWN = 10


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
    other_libraries = _other_libraries(committed)
    if other_libraries:
        print(other_libraries, flush=True)
    _mention_changed_results(root)
    plan = _same_study(notebooks, committed, given)

    clear_abandoned(out)
    run_into(out, plan, from_scratch=True)
    again = {name: record for name, record in read_manifest(out).items() if name in committed}
    if other_libraries:  # once more, as the first line is far above by now
        print(f"\n{other_libraries}")
    _report(sorted(outputs_of(committed) | outputs_of(again)), root, out)


def _other_libraries(committed: dict[str, Record]) -> str:
    """A sentence on the libraries that are not those of the committed run; or nothing."""
    here = releases(versions())
    changes = {
        f"{name} is {here[name]} here, and was {then}"
        for record in committed.values()
        for name, then in releases(record["versions"]).items()
        if then != here[name]
    }
    if not changes:
        return ""
    return (
        "The libraries' versions are not those of the committed run, so the tables may differ: "
        f"{'; '.join(sorted(changes))}. constraints.txt has the pinned versions."
    )


def _same_study(notebooks: list[Path], committed: dict[str, Record], given: dict[str, Any]) -> Plan:
    """The committed parameters, on exactly the committed months that these notebooks read."""
    if mixed := sorted(set(differences(committed)) - {"the code's version"}):
        raise ValueError(
            f"The notebooks' results differ in {', '.join(mixed)}. Run them all again."
        )
    if any("months" not in record for record in committed.values()):
        raise ValueError("A version before 0.4 made these results. Run them all again first.")
    fullest = max(committed.values(), key=lambda record: len(record["months"]))
    parameters = fullest["parameters"] | given
    settings = Settings.checked(**parameters)
    read = [months_of(source, settings, committed[source.stem]["months"]) for source in notebooks]
    months = max(read, key=len)

    if months:
        parameters["years"] = [int(month[:4]) for month in settings.main_months if month in months]
        parameters["more_months"] = [month for month in settings.other_months if month in months]
        if not settings.data and not settings.simulated:
            parameters["data"] = _downloaded(settings.system, months)

    plan = make_plan(notebooks, parameters, needed=months)
    if not set(data_of(plan.inputs)) <= set(data_of(fullest["inputs"])):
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
        found = table_changes(root / table, out / table)
        print(f"{'DIFFERS  ' if found else 'identical'}  {table.stem}")
        for line in found[:_CELLS_SHOWN]:
            print(f"    {line}")
        if len(found) > _CELLS_SHOWN:
            print(f"    and {len(found) - _CELLS_SHOWN:,} more cells")
        if found:
            differing.append(table.stem)
    print(f"\nThe new tables are in {out / 'figures' / 'tables'}.", flush=True)
    if differing:
        sys.exit(f"{len(differing)} of {len(tables)} tables differ: {', '.join(differing)}.")
    print(f"All {len(tables)} tables are identical.")


def table_changes(committed: Path, again: Path) -> list[str]:
    """A line for each cell in which two CSV files differ. Empty only if their bytes are equal."""
    for path, which in (committed, "committed"), (again, "new"):
        if not path.is_file():
            return [f"there is no {which} table"]
    if committed.read_bytes() == again.read_bytes():
        return []
    try:
        old, new = (
            pd.read_csv(path, dtype=str, keep_default_na=False) for path in (committed, again)
        )
    except ValueError:
        return ["it is not a readable table"]
    if list(old) != list(new):
        return [f"the columns were {list(old)}, and are now {list(new)}"]
    if len(old) != len(new):
        return [f"it had {len(old):,} rows, and now has {len(new):,}"]
    cells = [
        f"line {row + 2} ({old.iat[row, 0]}), {old.columns[column]}: "
        f"was {old.iat[row, column] or 'empty'}, now {new.iat[row, column] or 'empty'}"
        for row, column in np.argwhere(old.to_numpy() != new.to_numpy())
    ]
    return cells or ["the cells are equal, but the line ends, the quotes or the encoding are not"]
