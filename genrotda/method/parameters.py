"""The settings of `GenROTDA`: those that make the nine methods, their defaults and their ranges."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

_NOTHING_MOVES = {"generator": False, "transport": None}
METHODS: dict[str, dict[str, Any]] = {
    "Anchor-only": {**_NOTHING_MOVES, "train_on": "nothing"},
    # The anchor is fitted on target labels, and this method may see none.
    "Source-only": {**_NOTHING_MOVES, "train_on": "source", "anchor": "none"},
    "Target-only": {**_NOTHING_MOVES, "train_on": "target"},
    "Fine-tuning": _NOTHING_MOVES,
    "MMD adaptation": {"transport": None, "label_weight": 0.0, "supervised_weight": 0.0},
    "Sinkhorn OTDA": {"generator": False, "keep_mass": 1.0},
    "ROTDA": {"generator": False},
    "Gen-OTDA": {"keep_mass": 1.0},
    "Gen-ROTDA": {},
}
"""The paper's nine methods by name, each as the settings of `GenROTDA` that make it."""
OUR_METHODS: dict[str, dict[str, Any]] = {
    "Gen-partial (ours)": {"transport": "partial"},
    "Gen-unbalanced (ours)": {"transport": "unbalanced"},
}
REPAIRED: dict[str, Any] = {"residual_features": True, "feature_anchors": True, "check_move": True}
"""Our repair, as in ``GenROTDA(A, T, **REPAIRED)``: new features, and a move only if it helps."""
OT_METHODS = ["Sinkhorn OTDA", "ROTDA", "Gen-OTDA", "Gen-ROTDA"]

GENERATOR_STEPS = 150
KEEP_MASS = 0.8
REG = 0.05
TARGET_WEIGHT = 2.0
NO_MASS = 1e-6  # a row that keeps less than this share of its own mass has none left

KeepMass = Annotated[float, Field(gt=0, le=1)]
Reg = Annotated[float, Field(ge=1e-9, le=1e9)]  # costs are near 1
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Transport = Literal["trim", "exact", "partial", "unbalanced"]


def checked(name: str, value: Any, allowed: Any) -> Any:
    """Return `value` if it has the type and the range that `allowed` states."""
    if isinstance(value, np.generic):
        value = value.item()
    try:
        return TypeAdapter(allowed).validate_python(value, strict=True)
    except ValidationError as error:
        reason = error.errors()[-1]["msg"]
        raise ValueError(f"{name} cannot be {value!r}: {reason}.") from None
