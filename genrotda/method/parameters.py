"""The method's shared defaults, and the ranges that its settings are checked against."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

KEEP_MASS = 0.8
REG = 0.05
TARGET_WEIGHT = 2.0
NO_MASS = 1e-6  # a row that keeps less than this share of its own mass has none left

KeepMass = Annotated[float, Field(gt=0, le=1)]
Reg = Annotated[float, Field(ge=1e-9, le=1e9)]  # costs are near 1
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Transport = Literal["trim", "partial", "unbalanced"]


def checked(name: str, value: Any, allowed: Any) -> Any:
    """Return `value` if it has the type and the range that `allowed` states."""
    if isinstance(value, np.generic):
        value = value.item()
    try:
        return TypeAdapter(allowed).validate_python(value, strict=True)
    except ValidationError as error:
        reason = error.errors()[-1]["msg"]
        raise ValueError(f"{name} cannot be {value!r}: {reason}.") from None
