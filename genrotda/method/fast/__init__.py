"""Ours: speed tricks, which the tests hold equal to their plain forms, and two more transports.

`robust_transport` gives the result of `method/transport.py`, faster and for any number of rows.
`coupling.py` makes many rows few, and adds our partial and unbalanced forms and our shield.
`sinkhorn.py` solves for those rows. `whole.py` has the exact plan. `bins.py` speeds up step 4.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from genrotda.method.fast.coupling import couple
from genrotda.method.inputs import as_rows
from genrotda.method.parameters import KEEP_MASS, REG


def robust_transport(
    source: ArrayLike,
    target: ArrayLike,
    keep_mass: float = KEEP_MASS,
    reg: float = REG,
    method: str = "trim",
) -> np.ndarray:
    """Move each source row to the weighted mean of the target rows that it is coupled with.

    The plan P minimises <P, C> + reg * KL(P | uniform), where C_ij is the squared distance from
    source row i to target row j over twice the summed variance of the source's columns. A row
    left with no mass stays where it is. The columns are not standardised.

    Equal rows are merged. Past 2²⁴ pairs of distinct rows, the plan is solved on an even sample and
    extended to every row, so memory is bounded and the result is approximate. "exact" is refused
    past 100 million such pairs. A plan whose row or column sums are off by over 0.1% of the mass
    raises a `ConvergenceError`.

    Parameters
    ----------
    source, target : arrays of shape (n, d) and (m, d)
        The columns of two DataFrames are matched by name.
    keep_mass : float in (0, 1]
        The share of the mass that is used. At 1, nothing is dropped.
    reg : float
        Entropic regularisation; more gives a more blurred plan.
    method : str
        "trim" is the paper's: solve for all the mass, then drop the most expensive entries.
        "exact" does the same with POT's exact plan, which has no `reg` and is held whole.
        "partial" (ours) solves for the cheapest `keep_mass` only. "unbalanced" (ours) softens
        both marginals until `keep_mass` moves. Both undo only a part of a true shift.

    Returns
    -------
    array of shape (n, d)
        The moved rows, with the columns in the source's order.
    """
    source, target = _as_arrays(source, target)
    return couple(source, target, keep_mass, reg, method).move(source).rows


def target_trust(
    source: ArrayLike,
    target: ArrayLike,
    keep_mass: float = KEEP_MASS,
    reg: float = REG,
    method: str = "trim",
) -> np.ndarray:
    """The share of each target row's mass that `robust_transport` uses; near 0 is distrusted."""
    source, target = _as_arrays(source, target)
    return couple(source, target, keep_mass, reg, method).trust(target)


def _as_arrays(source: ArrayLike, target: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Two arrays with the same columns. Those of two DataFrames are matched by name."""
    if isinstance(source, pd.DataFrame) and isinstance(target, pd.DataFrame):
        if set(source) != set(target):
            raise ValueError(
                f"source has the columns {list(source)} and target has {list(target)}. "
                "Give them the same names, or pass arrays to match them by position."
            )
        if list(source) != list(target):
            target = target[source.columns]
    source, target = as_rows(source, "source"), as_rows(target, "target")
    if source.shape[1] != target.shape[1]:
        raise ValueError(f"source has {source.shape[1]} columns and target has {target.shape[1]}.")
    if max(np.abs(source).max(), np.abs(target).max()) > 1e100:
        raise ValueError("Values beyond 1e100 are too large to take distances of.")
    return source, target
