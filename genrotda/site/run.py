"""The run that a site shows, and the note on each page that says which run it is."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from genrotda.data.download import system_of
from genrotda.study.periods import CITIES
from genrotda.study.settings import DEFAULT, QUICK

MANUAL_NOTE = (
    '<p class="run-note">A page of the manual. Any results on it are from the published runs, '
    "whichever run the notebooks' pages show.</p>"
)


@dataclass
class Run:
    records: dict[str, dict[str, Any]]  # the manifest
    differences: dict[str, list[list[str]]]  # what its notebooks do not have in common
    notebooks: dict[str, NotebookNode]
    files: dict[str, Path]  # where each output lies

    @property
    def simulated(self) -> bool:
        return any(record["simulated"] for record in self.records.values())


def run_note(record: dict[str, Any]) -> str:
    """Such as "This page shows a full run on Citi Bike's trips in Jersey City, ..."."""
    parameters = record["parameters"]
    quick = parameters.get("quick")
    size = "a quick run, with few seeds and small samples," if quick else "a full run"
    usual = DEFAULT.model_dump() | (QUICK if quick else {})
    changed = [
        f"{name} = {value}"
        for name, value in parameters.items()
        if value != usual.get(name, value) and name not in ("quick", "simulated")
    ]
    how = f"Parameters: {', '.join(changed)}." if changed else "Default parameters."
    text = f"This page shows {size} on {_data(record)}. {how}"
    if record["simulated"]:
        return warning(f"These results are simulated, and say nothing about real demand. {text}")
    return f'<p class="run-note">{_one_line(text)}</p>'


def warning(text: str) -> str:
    return f'<p class="run-note alarm">{_one_line(text)}</p>'


def below_the_title(page: str, *notes: str) -> str:
    title, _, body = page.partition("\n")
    return "\n\n".join([title, *notes, body])


def _one_line(text: str) -> str:
    """After an empty line, Markdown would no longer take it as plain text."""
    return escape(" ".join(text.split()))


def _data(record: dict[str, Any]) -> str:
    names = [file["name"] for file in record["inputs"]]
    if not names:
        return "a simulated toy"
    if record.get("own data"):
        return f"your own data: {', '.join(names[:3])}{', and more' * (len(names) > 3)}"

    cities = {CITIES[system] for system in map(system_of, names) if system}
    source = f"Citi Bike's trips in {' and '.join(sorted(cities))}" if cities else "your own data"
    if record["simulated"]:
        source = "a simulated city"
    if months := record.get("months"):  # early versions did not record them
        source += f", {len(months)} months from {months[0]} to {months[-1]}"
    return source
