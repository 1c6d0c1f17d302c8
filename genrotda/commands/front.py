"""The site's first page, and the part of the README that tells the same story.

`story.md` has the words, and `front.md` puts them on the page. All numbers are from a run's tables.
"""

import re
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import pandas as pd

from genrotda.commands.folder import Manifest, Record, differences, unusual
from genrotda.data.download import system_of
from genrotda.study.claims import PAPER
from genrotda.study.origin import CITIES

Files = dict[str, Path]  # where each output lies, by its name in the manifest
# Each section of the menu takes the pages that start with these words, and that are still left.
_MENU = {
    "Learn the method": [f"notebooks/0{number}" for number in range(5)],
    "The paper's experiments": ["notebooks/0"],
    "Beyond the paper (ours)": ["notebooks/"],
    "Teach it": ["homework/", "docs/teach", "docs/glossary"],
    "Manual": ["README", "docs/run", "docs/check", "docs/follow", "docs/plan"],
    "Use it yourself": ["docs/read", "docs/study", "docs/com", "docs/for", "docs/", "CHANGELOG"],
}


def front_page(manifest: Manifest, files: Files, pages: list[str]) -> str:
    """It ends with the menu of `pages`."""
    forecast = next((record for record in manifest.values() if record.get("own data")), None)
    record = forecast or manifest.get("09_claims") or max(manifest.values(), key=_months_read)
    return (
        _templates(manifest, files, on_site=True)
        .get_template("front.md")
        .render(
            note=run_note(record),
            is_forecast=bool(forecast),
            place=record["parameters"].get("name"),
            differences=differences(manifest),
            menu=_menu(pages),
        )
    )


def story(manifest: Manifest, files: Files) -> str:
    """For the README."""
    return _templates(manifest, files, on_site=False).get_template("story.md").render()


def _templates(manifest: Manifest, files: Files, on_site: bool) -> jinja2.Environment:
    def table(name: str) -> list[dict[str, Any]]:
        """Its rows; none if the run lacks it."""
        file = files.get(f"figures/tables/{name}.csv")
        return pd.read_csv(file, keep_default_na=False).to_dict("records") if file else []

    def figure(name: str, alt: str) -> str:
        address = f"figures/{name}.png"
        return f'<div class="result-figure">{picture(address, alt)}</div>' * (address in files)

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, trim_blocks=True)
    templates.filters["text"] = lambda text: re.sub(r"[\\`*_\[\]<>$|{}&#]", r"\\\g<0>", str(text))
    templates.globals |= {
        "table": table,
        "figure": figure,
        "paper": PAPER,
        "on_site": on_site,
        "simulated": is_simulated(manifest),
        "is_own": any(map(_is_own, manifest.values())),
    }
    return templates


def picture(address: str, alt: str) -> str:
    """A narrow screen gets the picture whose panels stand below each other."""
    folder, _, name = quote(address).rpartition("/")
    return (
        f'<picture><source media="(max-width: 640px)" srcset="{folder}/phone/{name}">'
        f'<img src="{folder}/{name}" alt="{escape(alt)}"></picture>'
    )


def _menu(pages: list[str]) -> dict[str, list[str]]:
    menu: dict[str, list[str]] = {}
    left = list(pages)
    for section, starts in _MENU.items():
        for start in starts:
            for page in [page for page in left if page.startswith(start)]:
                menu.setdefault(section, []).append(page)
                left.remove(page)
    return menu


def _months_read(record: Record) -> int:
    """Early versions recorded no months, only their files."""
    return len(record["months"] if "months" in record else record["inputs"])


def _cities(record: Record) -> set[str]:
    return {CITIES[system] for file in record["inputs"] if (system := system_of(file["name"]))}


def _is_own(record: Record) -> bool:
    """Whether a user brought the data or the methods."""
    is_other_city = record["inputs"] and not _cities(record)
    return bool(is_other_city or record["parameters"].get("name") or record.get("methods"))


def is_simulated(manifest: Manifest) -> bool:
    return any(record["simulated"] for record in manifest.values())


def run_note(record: Record) -> str:
    """Such as "This page shows a full run on Citi Bike's trips in Jersey City, ..."."""
    changed = unusual(record["parameters"])
    changed.pop("simulated", None)
    changed.pop("name", None)
    is_quick = changed.pop("quick", False)
    size = "a quick run, with few seeds and small samples," if is_quick else "a full run"
    values = ", ".join(f"{name} = {value}" for name, value in sorted(changed.items()))
    how = (
        f"Parameters: {values}."
        if changed
        else f"{'Its usual' if is_quick else 'Default'} parameters."
    )
    text = f"This page shows {size} on {_data(record)}. {how}"
    if record["simulated"]:
        text = f"These results are simulated, and say nothing about real demand. {text}"
    return note(text, alarm=record["simulated"])


def _data(record: Record) -> str:
    names = [file["name"] for file in record["inputs"]]
    if not names:
        return "a simulated toy"
    if record.get("own data"):
        return f"your own data: {', '.join(names[:3])}{', and more' * (len(names) > 3)}"

    cities = _cities(record)
    source = f"Citi Bike's trips in {' and '.join(sorted(cities))}" if cities else "your own data"
    if place := record["parameters"].get("name"):
        source = f"data from {place}"
    if record["simulated"]:
        source = "a simulated city"
    if months := record.get("months"):  # early versions did not record them
        source += f", {len(months)} months from {months[0]} to {months[-1]}"
    if "figures/tables/places.csv" in record["outputs"] and not record["simulated"]:
        source += ", and on any other places that notebook 14 could read"
    return source


def note(text: str, alarm: bool = False) -> str:
    """On one line: after an empty line, Markdown would no longer take it as plain text."""
    return f'<p class="run-note{" alarm" * alarm}">{escape(" ".join(text.split()))}</p>'
