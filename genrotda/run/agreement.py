"""Compare a table with its committed copy, within the tolerances in `tolerances.toml`."""

import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from genrotda.study.verdicts import UNDECIDED

_TOLERANCES = tomllib.loads(Path(__file__).with_name("tolerances.toml").read_text("utf-8"))


class Agreement(NamedTuple):
    agrees: bool
    detail: str


def allowed_gap(table: str, column: str) -> float:
    own = _TOLERANCES["tables"].get(table, {})
    if column in own:
        return own[column]
    if "fits" in own and column in _TOLERANCES["one_fit"]:
        return _TOLERANCES["one_fit"][column] / np.sqrt(own["fits"])
    return own.get("other", _TOLERANCES["rounding"])


def agreement(committed: Path, again: Path) -> Agreement:
    """Words must be equal, and numbers close. The detail names the cell that came off worst."""
    for path, which in (committed, "committed"), (again, "new"):
        if not path.is_file():
            return Agreement(False, f"there is no {which} table")
    try:
        old, new = pd.read_csv(committed), pd.read_csv(again)
    except ValueError:
        return Agreement(False, "it is not a readable table")
    if list(old) != list(new) or len(old) != len(new):
        return Agreement(False, "its rows or columns are not the same")
    if old.equals(new):
        return Agreement(True, "identical")

    strain = pd.DataFrame({name: _strain(committed.stem, old[name], new[name]) for name in old})
    if committed.stem == "claims":
        strain = _without_borderline_changes(strain, old, new)
    row, column = strain.stack().idxmax()
    detail = f"line {row + 2}, {column}: was {old[column][row]}, now {new[column][row]}"
    if is_numeric_dtype(old[column]):
        detail += f" (tolerance {allowed_gap(committed.stem, column):.2g})"
    differing = int((strain > 1).sum().sum())
    if differing > 1:
        detail += f"; the worst of {differing} cells"
    return Agreement(differing == 0, detail)


def _without_borderline_changes(
    strain: pd.DataFrame, old: pd.DataFrame, new: pd.DataFrame
) -> pd.DataFrame:
    """A firm verdict must stay. `claim_evidence` checks the numbers that are excused here."""
    strain = strain.copy()
    numbers_moved = old.difference != new.difference
    # An open verdict may lie just outside the tolerance, and end up just inside it.
    strain.loc[numbers_moved & (old.verdict == UNDECIDED), "verdict"] = 0
    # Of two nearly equal tests, either may be the weakest.
    of_that_test = ["measured", "difference", "low", "high", "corrected_low", "corrected_high"]
    strain.loc[numbers_moved & (old.measured != new.measured), of_that_test] = 0
    return strain


def _strain(table: str, old: pd.Series, new: pd.Series) -> pd.Series:
    """Each cell's change, as a share of what is allowed."""
    allowed = allowed_gap(table, str(old.name))
    same = (old == new) | (old.isna() & new.isna()) | (allowed == np.inf)
    strain = pd.Series(np.inf, old.index)
    if is_numeric_dtype(old) and is_numeric_dtype(new):
        strain = ((new - old).abs() / allowed).fillna(np.inf)
    return strain.mask(same, 0)
