"""Checks of the method's inputs."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def as_rows(values: ArrayLike, name: str) -> np.ndarray:
    """A non-empty, finite 2-D float array."""
    try:
        # One memory layout, since it decides the order of sums and so the last digits.
        rows = np.require(np.asarray(values, dtype=float), requirements=["C", "A"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers only: {error}") from error
    if rows.size == 0:
        raise ValueError(f"{name} is empty.")
    if rows.ndim != 2:
        raise ValueError(f"{name} must be 2-D, rows by features, not of shape {rows.shape}.")
    if not np.isfinite(rows).all():
        row = np.flatnonzero(~np.isfinite(rows).all(axis=1))[0]
        raise ValueError(f"{name} holds NaN or infinity, first in row {row}.")
    return rows


def check_positive(name: str, value: Any, at_most: float = np.inf, zero: bool = False) -> None:
    """Refuse anything but a finite number above 0 (or at 0, with `zero`) and up to `at_most`."""
    number = float(value) if isinstance(value, Real) else np.nan
    if not (np.isfinite(number) and number <= at_most and (number > 0 or (zero and number == 0))):
        upper = f" and at most {at_most:g}" if np.isfinite(at_most) else ""
        raise ValueError(
            f"{name} must be a finite number {'from' if zero else 'above'} 0{upper}, not {value!r}."
        )
