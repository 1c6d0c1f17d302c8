"""Computed sentences."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from IPython.display import display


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


def as_text(value: object) -> str:
    """`value`, such that Markdown, HTML and MathJax show it as written."""
    return re.sub(r"[^\w ,.]|_", lambda found: f"<span>&#{ord(found[0])};</span>", str(value))
