"""`genrotda check`: run the committed study again, and say whether each table is the same."""

import os
import shutil
import subprocess
import sys
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genrotda.commands import folder
from genrotda.commands.run import Plan, make_plan, months_of, run_into
from genrotda.data.download import BucketUnreachableError, download
from genrotda.project import project_root, releases, versions
from genrotda.study.months import for_months
from genrotda.study.origin import downloads_of, find_origin
from genrotda.study.settings import Settings

_CELLS_SHOWN = 10
_PLACES = "figures/tables/places.csv"


def check(options: Namespace) -> None:
    root = project_root()
    if fixed := sorted(set(options.given) - {"data", "places", "out", "n_jobs", "scheduler"}):
        raise ValueError(f"A check keeps the committed parameters, so {fixed[0]} cannot be set.")
    out = Path(options.given.get("out") or root / "runs" / "check")
    if out.resolve() == root.resolve():
        raise ValueError("A check never overwrites the committed results; change --out.")
    os.chdir(root)

    manifest = folder.read_manifest(root)
    notebooks = [source for source in options.notebooks if source.stem in manifest]
    if not notebooks:
        raise ValueError(f"{root / folder.MANIFEST} has no such results. Run the check in a clone.")
    committed = {source.stem: manifest[source.stem] for source in notebooks}
    caveats = _caveats(committed)
    print(caveats, end="", flush=True)
    run_into(out, _same_study(notebooks, committed, options.given), is_check=True)
    print(caveats)  # once more, as the first lines are far above by now

    written = folder.read_manifest(out)
    again = {name: written[name] for name in committed}
    outputs = map(Path, sorted(folder.outputs_of(committed) | folder.outputs_of(again)))
    tables = [output for output in outputs if output.match("figures/tables/*.csv")]
    left_out = _places_in(root) - _places_in(out) if Path(_PLACES) in tables else set()
    changes = {table.stem: table_changes(root / table, out / table, left_out) for table in tables}
    for name, lines in changes.items():
        if len(lines) > _CELLS_SHOWN:
            lines = [*lines[:_CELLS_SHOWN], f"and {len(lines) - _CELLS_SHOWN:,} more cells"]
        print(f"{'DIFFERS  ' if lines else 'identical'}  {name}", *lines, sep="\n    ")
    print(f"\nThe new tables are in {out / 'figures' / 'tables'}.", flush=True)
    if left_out:
        print(f"NOT CHECKED, for lack of their data: the rows of {', '.join(sorted(left_out))}.")
    if differing := [name for name in changes if changes[name]]:
        sys.exit(f"{len(differing)} of {len(tables)} tables differ: {', '.join(differing)}.")
    print(f"All {len(tables)} tables are identical{' in their other rows' * bool(left_out)}.")


def _places_in(out: Path) -> set[str]:
    return set(pd.read_csv(out / _PLACES, dtype=str).place) if (out / _PLACES).exists() else set()


def _caveats(committed: folder.Manifest) -> str:
    """A line if the libraries are not those of the committed run, and one if figures/ is not."""
    text = ""
    here = releases(versions())
    changes = {
        f"{name} is {here[name]} here, and was {then}"
        for record in committed.values()
        for name, then in releases(record["versions"]).items()
        if then != here[name]
    }
    if changes:
        text += "The libraries' versions are not those of the committed run, so the tables may "
        text += f"differ: {'; '.join(sorted(changes))}. constraints.txt has the pinned versions.\n"
    if Path(".git").exists() and shutil.which("git"):
        diff = subprocess.run(["git", "diff", "--quiet", "HEAD", "figures"], capture_output=True)
        if diff.returncode == 1:
            text += "figures/ has changed since the last commit, and the check compares with it as "
            text += "it is. To check the committed results, first run: git restore figures\n"
    return text


def _same_study(notebooks: list[Path], committed: folder.Manifest, given: dict[str, Any]) -> Plan:
    """The committed parameters, on exactly the committed months that these notebooks read."""
    if mixed := ", ".join(sorted(set(folder.differences(committed)) - {"the code's version"})):
        raise ValueError(f"The notebooks' results differ in {mixed}. Run them all again.")
    if any("months" not in record for record in committed.values()):
        raise ValueError("A version before 0.4 made these results. Run them all again first.")
    fullest = max(committed.values(), key=lambda record: len(record["months"]))
    parameters = Settings.checked(**fullest["parameters"]).model_dump(exclude_defaults=True) | given
    settings = Settings.checked(**parameters)
    read = [months_of(source, settings, committed[source.stem]["months"]) for source in notebooks]
    if months := max(read, key=len):
        found = for_months(months, settings)
        parameters["years"] = [int(month[:4]) for month in found.main_months if month in months]
        parameters["more_months"] = [month for month in found.other_months if month in months]
        parameters["data"] = _data_with(months, settings)

    plan = make_plan(notebooks, parameters)
    if not set(folder.data_of(plan.inputs)) <= set(folder.data_of(fullest["inputs"])):
        print("These are other files than the committed run read, for the same months.")
    return plan


def _data_with(months: list[str], settings: Settings) -> str:
    """A run would go on with fewer months, or with a simulated city. That checks nothing."""
    data = settings.data
    if not data and not settings.simulated:
        data = str(downloads_of(settings.system))
        try:
            download(settings.system, months, Path(data))
        except BucketUnreachableError as error:
            raise ValueError(f"Nothing was checked: {error}. Try again, or pass --data.") from None
    origin = find_origin(settings.model_copy(update={"data": data}), months)
    _, missing = origin.read(months)
    if missing:
        raise ValueError(f"The study needs {', '.join(missing)}, which {origin.path} lacks.")
    return data


def table_changes(committed: Path, again: Path, left_out: Collection[str] = ()) -> list[str]:
    """A line for each cell in which two CSV files differ. Empty only if their bytes are equal.

    The rows of the places that were `left_out` do not count.
    """
    for path, which in (committed, "committed"), (again, "new"):
        if not path.is_file():
            return [f"there is no {which} table"]
    if committed.read_bytes() == again.read_bytes():
        return []
    try:
        old, new = (pd.read_csv(path, dtype=str, na_filter=False) for path in (committed, again))
    except ValueError:
        return ["it is not a readable table"]
    if left_out and "place" in old:
        old = old[~old.place.isin(left_out)].reset_index(drop=True)
        if old.equals(new):
            return []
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
