"""A user's function in the place of the generator, the transport or the trimming rule."""

import inspect
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from genrotda.method.inputs import as_rows


def own_move(
    step: str, move: Callable, source: np.ndarray, target: np.ndarray, offered: dict[str, Any]
) -> np.ndarray:
    """`move(source, target)`, with those of `offered` that it names and has no default for."""
    further = list(inspect.signature(move).parameters.values())[2:]  # after source and target
    names = [argument.name for argument in further if argument.default is argument.empty]
    asked = {name: copy(offered[name]) for name in names if name in offered}
    return _checked(step, move(source.copy(), target.copy(), **asked), "source", source.shape)


def own_trim(rule: Callable, plan: np.ndarray, cost: np.ndarray, keep_mass: float) -> np.ndarray:
    kept = _checked("trimming", rule(plan, cost, keep_mass), "plan", plan.shape)
    if kept.min() < 0 or kept.sum() > 1.01:
        raise ValueError("trimming must return masses: none below 0, and at most 1 in all.")
    return kept


def _checked(step: str, result: Any, like: str, shape: tuple[int, ...]) -> np.ndarray:
    found = getattr(result, "shape", type(result).__name__)
    if found != shape:
        raise ValueError(f"{step} must return an array of the {like}'s shape {shape}, not {found}.")
    return as_rows(result, f"The result of {step}")
