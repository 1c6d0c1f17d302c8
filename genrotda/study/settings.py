"""The type and range of every notebook parameter. Their defaults are in the notebooks."""

import json
from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

_Rows = Annotated[int, Field(ge=20)]
_Seeds = Annotated[int, Field(ge=1, le=1000)]
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Month = Annotated[str, Field(pattern=r"^(\d{4}-(0[1-9]|1[0-2]))?$")]

TYPES: dict[str, Any] = {
    **dict.fromkeys(["data", "out", "timezone", "scheduler", "before", "after", "stations"], str),
    **dict.fromkeys(["simulated", "quick"], bool),
    **dict.fromkeys(["n_source", "n_labelled", "n_unlabelled"], _Rows),
    **dict.fromkeys(["seeds", "stress_seeds", "variant_seeds"], _Seeds),
    **dict.fromkeys(["target_weight", "margin"], _Positive),
    **dict.fromkeys(["before_month", "after_month"], _Month),
    "system": Literal["jc", "nyc"],
    "month": Annotated[int, Field(ge=1, le=12)],
    "years": Annotated[list[Annotated[int, Field(ge=2000, le=2100)]], Field(min_length=2)],
    "min_seconds": Annotated[float, Field(ge=0, allow_inf_nan=False)],
    "min_trips": Annotated[int, Field(ge=0)],
    "unlabelled_from": Annotated[int, Field(ge=3, le=20)],
    "test_from": Annotated[int, Field(ge=6, le=25)],
    "keep_mass": Annotated[float, Field(gt=0, le=1)],
    "reg": Annotated[float, Field(ge=1e-9, le=1e9)],
    "n_jobs": Literal[-1] | Annotated[int, Field(ge=1)],
    "abnormal_shares": Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=1)],
    "columns": dict[str, str],
    "dayfirst": bool | None,
}


def checked(name: str, value: Any) -> Any:
    """`value`, if the parameter `name` can take it."""
    if name not in TYPES:
        close = get_close_matches(name, TYPES, 1)
        hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(sorted(TYPES))}."
        raise ValueError(f"No notebook has a parameter {name!r}. {hint}")
    try:
        return TypeAdapter(TYPES[name]).validate_python(value, strict=True)
    except ValidationError as error:
        raise ValueError(f"{name} cannot be {value!r}: {error.errors()[-1]['msg']}.") from None


def from_command_line(name: str, text: str) -> Any:
    """Read a value as its parameter's type: `0.5`, `1e-3`, `false`, `[2024,2025]`."""
    if TYPES.get(name) in (str, _Month):
        return checked(name, text)
    for read in int, float, json.loads, lambda word: json.loads(word.lower()):
        try:
            value = read(text)
        except ValueError:
            continue
        return checked(name, value)
    return checked(name, text)
