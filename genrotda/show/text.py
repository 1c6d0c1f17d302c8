"""Computed sentences."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from IPython.display import display

# With one seed or very few days, chance cannot be measured, and an interval has no ends.
NO_INTERVAL = "[no interval]"


@dataclass(repr=False)
class Output:
    """Something that a notebook shows in one of its rich `forms`, and a script prints as text."""

    text: str
    forms: dict[str, Any]

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return self.forms

    def __repr__(self) -> str:
        return self.text


def say(markdown: str) -> None:
    """Show computed prose. Pass text that comes from data through `as_text`."""
    display(Output(markdown, {"text/markdown": markdown}))


def answer(markdown: str) -> None:
    """Show an exercise's computed answer, folded, so that the reader can try first."""
    folded = f"<details><summary>Answer</summary>\n\n{markdown}\n\n</details>"
    display(Output(markdown, {"text/markdown": folded}))


def listed(names: Iterable[object], separator: str = ", ") -> str:
    return separator.join(map(str, names)) or "none"


def ranking(scores: pd.Series) -> str:
    """The names with their scores, from the lowest up."""
    ordered = scores.sort_values(kind="stable")
    return listed(f"{name} ({score:.4f})" for name, score in ordered.items())


def with_interval(gap: Any, digits: int = 3) -> str:
    """A `difference`, with its interval from `low` to `high`."""
    value, low, high = (f"{end:+z.{digits}f}" for end in (gap.difference, gap.low, gap.high))
    return f"{value} [{low}, {high}]" if math.isfinite(gap.high) else f"{value} {NO_INTERVAL}"


def as_text(value: object) -> str:
    """`value`, such that Markdown, HTML and MathJax show it as written."""
    return re.sub(r"[^\w ,.]|_", lambda found: f"<span>&#{ord(found[0])};</span>", str(value))
