"""`robust_transport` and `target_trust`: step 3 on its own, with checked inputs."""

import numpy as np
from numpy.typing import ArrayLike

from genrotda.method.fast.blocks import Coupling
from genrotda.method.fast.coupling import couple
from genrotda.method.inputs import source_and_target
from genrotda.method.parameters import KEEP_MASS, REG, KeepMass, Reg, Transport, checked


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
    left with no mass stays where it is. Any number of rows takes bounded working memory.

    Parameters
    ----------
    source, target : arrays of shape (n, d) and (m, d)
        The columns of two DataFrames are matched by name.
    keep_mass : float in (0, 1]
        The share of the mass that is used. At 1, every method is plain Sinkhorn transport.
    reg : float
        Entropic regularisation; more gives a more blurred plan.
    method : str
        "trim" is the paper's: solve for all the mass, then drop the most expensive entries.
        "partial" (ours) solves for the cheapest `keep_mass` only. "unbalanced" (ours) softens
        both marginals until `keep_mass` moves.

    Returns
    -------
    array of shape (n, d), with the columns in the source's order
    """
    source, target = source_and_target(source, target)
    return _couple(source, target, keep_mass, reg, method).move(source).rows


def target_trust(
    source: ArrayLike,
    target: ArrayLike,
    keep_mass: float = KEEP_MASS,
    reg: float = REG,
    method: str = "trim",
) -> np.ndarray:
    """The share of each target row's mass that `robust_transport` uses; near 0 is distrusted."""
    source, target = source_and_target(source, target)
    return _couple(source, target, keep_mass, reg, method).trust(target)


def _couple(
    source: np.ndarray, target: np.ndarray, keep_mass: float, reg: float, method: str
) -> Coupling:
    keep_mass = checked("keep_mass", keep_mass, KeepMass)
    reg = checked("reg", reg, Reg)
    method = checked("method", method, Transport)
    return couple(source, target, keep_mass, reg, method)
