"""What a notebook shows: figures and tables, which `Page` also saves, and computed sentences."""

import base64
import hashlib
import io
import math
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from genrotda.output import as_csv
from genrotda.project import is_checkout, project_root
from genrotda.show.tables import NO_INTERVAL, as_html, as_latex, readable
from genrotda.study.dots import ALARM, use_theme

TOY = "Toy data, simulated for illustration"
# JupyterLab draws this kind of chart itself, with no kernel and no network.
VEGA_LITE = "application/vnd.vegalite.v5+json"
PHONE_WIDTH = 5.4  # inches; on a screen of 390 pixels, the text is then 11 pixels high


class Page:
    """The outputs of one notebook. `label` names the data and task in each title and caption.

    A table has `digits` decimals, unless it asks for others.
    """

    def __init__(
        self, out: str, label: str = TOY, simulated: bool = False, digits: int = 4
    ) -> None:
        # Stepping through a notebook never touches the committed figures.
        default = "runs/interactive-simulated" if simulated else "runs/interactive"
        root = project_root()
        self.folder = (root / Path(out or default).expanduser()).resolve() / "figures"
        if simulated and is_checkout(self.folder.parent):
            raise ValueError("Simulated results do not go into the committed figures; change out.")
        self.label, self.simulated, self.digits = label, simulated, digits
        use_theme()
        if simulated:
            say("> **These results are simulated.** No real trip went into them.")

    def figure(
        self,
        figure: Figure,
        name: str,
        title: str,
        alt: str,
        label: str = "",
        chart: dict[str, Any] | None = None,
        wide: bool = False,
    ) -> None:
        """Save the figure as PNG and PDF, and show it. `alt` says what it draws.

        A Vega-Lite `chart` takes the figure's place wherever it can be drawn. A `wide` figure
        cannot be made narrow, so a phone scrolls it sideways.
        """
        plt.close(figure)
        label = label or self.label

        # In a paper, the caption takes the title's place. The mark of simulated data must stay.
        if self.simulated or "simulated" in label:
            is_whole = self.simulated or label.startswith("Toy")
            mark = "SIMULATED data" if is_whole else "Partly SIMULATED data"
            figure.suptitle(mark, x=0.995, ha="right", size=10, color=ALARM)
        facts = {"CreationDate": None, "Subject": label}
        self._save(f"{name}.pdf", _picture(figure, "pdf", metadata=facts))

        self._set_title(figure, title, label)
        png = _picture(figure, "png")
        saved = self._save(f"{name}.png", png) | {"wide": wide}
        if not wide:
            _stack_panels(figure)
            self._set_title(figure, title, label)
        self._save(f"phone/{name}.png", png if wide else _picture(figure, "png"))

        forms: dict[str, Any] = {"image/png": base64.b64encode(png).decode()}
        if chart:
            forms[VEGA_LITE] = chart
        metadata = {"image/png": {"alt": alt, "width": 900}, "genrotda": saved}
        display(Output(alt, forms), metadata=metadata)

    def table(
        self,
        table: pd.DataFrame,
        name: str,
        caption: str = "",
        label: str = "",
        digits: int | None = None,
        best: Iterable[str] = (),
        csv_only: Iterable[str] = (),
        show: bool = True,
    ) -> None:
        """Save the table as CSV and LaTeX, and show it, or only its caption.

        A named index becomes columns. In the columns that `best` names, the best value is bold.
        Those that `csv_only` names would make the table too wide for a page.
        """
        label = label or self.label
        caption = f"{caption} {label}.".strip()
        if self.simulated:
            caption += " These results are simulated."
        digits = self.digits if digits is None else digits
        shown = readable(table.drop(columns=list(csv_only)), caption, digits, best)
        self._save(f"tables/{name}.tex", as_latex(shown, name).encode())
        flat = table.reset_index(drop=not any(table.index.names))
        saved = self._save(f"tables/{name}.csv", as_csv(self._marked(flat)))

        text, html = shown.cells.to_string(index=False), as_html(shown, name)
        if not show:
            text = f"Saved as the table {name}: {caption}"
            html = f'<p class="saved"><small>{escape(text)}</small></p>'
        display(Output(text, {"text/html": html}), metadata={"genrotda": saved})

    def csv(self, table: pd.DataFrame, relative: str) -> None:
        self._save(relative, as_csv(self._marked(table)))

    def _set_title(self, figure: Figure, title: str, label: str) -> None:
        """The figure grows by the title's height, so that its panels keep theirs."""
        colour = ALARM if self.simulated else "black"
        label = f"SIMULATED: {label}" if self.simulated else label
        letters = int(9.4 * figure.get_figwidth())
        lines = textwrap.wrap(title, letters) + textwrap.wrap(label, letters)
        text = "\n".join(lines)
        figure.suptitle(text, x=0.5, ha="center", size=13, color=colour, parse_math=False)
        figure.set_figheight(figure.get_figheight() + 0.22 * len(lines))

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data="simulated") if self.simulated else table

    def _save(self, relative: str, content: bytes) -> dict[str, Any]:
        """Return what the site needs to offer this very file beside the output."""
        (self.folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / relative).write_bytes(content)
        return {"file": f"figures/{relative}", "sha256": hashlib.sha256(content).hexdigest()}


def _picture(figure: Figure, form: str, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=form, dpi=160, **options)
    return file.getvalue()


def _stack_panels(figure: Figure) -> None:
    """Put the panels below each other, each with its own labels."""
    panels = [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]
    if not panels:
        return
    rows, _ = panels[0].get_subplotspec().get_gridspec().get_geometry()  # type: ignore[union-attr]
    panel_height = (figure.get_figheight() - 0.44) / rows
    figure.set_size_inches(PHONE_WIDTH, panel_height * len(panels))

    column = figure.add_gridspec(len(panels), 1)
    for place, ax in enumerate(panels):
        ax.set_subplotspec(column[place])
        ax.tick_params(labelleft=True, labelbottom=True)
        if ax.get_shared_y_axes().joined(ax, panels[0]) and not ax.get_ylabel():
            ax.set_ylabel(panels[0].get_ylabel())
        ax.xaxis.label.set_wrap(True)
        ax.title.set_wrap(True)

    for legend in figure.legends[:]:
        names = [text.get_text() for text in legend.get_texts()]
        marks = [mark for mark in legend.legend_handles if mark is not None]
        legend.remove()
        figure.legend(marks, names, loc="outside lower center", ncols=2)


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
    """The names in a row, each `as_text`."""
    return separator.join(map(as_text, names)) or "none"


def ranking(scores: pd.Series, digits: int = 4) -> str:
    """The names with their scores, from the lowest up."""
    ordered = scores.sort_values(kind="stable")
    return ", ".join(f"{as_text(name)} ({score:.{digits}f})" for name, score in ordered.items())


def with_interval(gap: Any, digits: int = 3) -> str:
    """A `difference`, with its interval from `low` to `high`."""
    value, low, high = (f"{end:+z.{digits}f}" for end in (gap.difference, gap.low, gap.high))
    return f"{value} [{low}, {high}]" if math.isfinite(gap.high) else f"{value} {NO_INTERVAL}"


def as_text(value: object) -> str:
    """`value`, such that Markdown, HTML and MathJax show it as written."""
    return re.sub(
        r"[^\w ,.'→-]|_|(?<!\w)-", lambda found: f"<span>&#{ord(found[0])};</span>", str(value)
    )
