"""`Page`: show a figure or a table, and save it where the run keeps its outputs."""

import base64
import hashlib
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from genrotda.output import as_csv
from genrotda.project import is_checkout, project_root
from genrotda.show.latex import as_latex
from genrotda.show.pictures import render
from genrotda.show.plots import use_theme
from genrotda.show.tables import as_html, readable
from genrotda.show.text import Output, say

TOY = "Toy data, simulated for illustration"
# JupyterLab draws this kind of chart itself, with no kernel and no network.
VEGA_LITE = "application/vnd.vegalite.v5+json"


class Page:
    """The outputs of one notebook. `label` names the data and task in each title and caption."""

    def __init__(self, out: str, label: str = TOY, simulated: bool = False) -> None:
        # Stepping through a notebook never touches the committed figures.
        default = "runs/interactive-simulated" if simulated else "runs/interactive"
        root = project_root()
        self.folder = (root / Path(out or default).expanduser()).resolve() / "figures"
        if simulated and is_checkout(self.folder.parent):
            raise ValueError("Simulated results do not go into the committed figures; change out.")
        self.label, self.simulated = label, simulated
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
        pictures = render(figure, title, label or self.label, self.simulated, wide)
        self._save(f"{name}.pdf", pictures.pdf)
        self._save(f"phone/{name}.png", pictures.phone)
        saved = self._save(f"{name}.png", pictures.png) | {"wide": wide}

        forms: dict[str, Any] = {"image/png": base64.b64encode(pictures.png).decode()}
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
        digits: int = 4,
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
        shown = readable(table.drop(columns=list(csv_only)), caption, digits, best)
        self._save(f"tables/{name}.tex", as_latex(shown, name).encode())
        flat = table.reset_index(drop=not any(table.index.names))
        saved = self._save(f"tables/{name}.csv", as_csv(self._marked(flat)))

        text, html = shown.cells.to_string(index=False), as_html(shown)
        if not show:
            text = f"Saved as the table {name}: {caption}"
            html = f'<p class="saved"><small>{escape(text)}</small></p>'
        display(Output(text, {"text/html": html}), metadata={"genrotda": saved})

    def csv(self, table: pd.DataFrame, relative: str) -> None:
        self._save(relative, as_csv(self._marked(table)))

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data="simulated") if self.simulated else table

    def _save(self, relative: str, content: bytes) -> dict[str, Any]:
        """Return what the site needs to offer this very file beside the output."""
        (self.folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / relative).write_bytes(content)
        return {"file": f"figures/{relative}", "sha256": hashlib.sha256(content).hexdigest()}
