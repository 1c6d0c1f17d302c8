"""`Page`: show a figure or a table, and save it where the run keeps its outputs."""

import base64
import io
import textwrap
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from genrotda.output import as_csv
from genrotda.project import is_checkout, project_root
from genrotda.show.plots import ALARM, use_theme
from genrotda.show.text import Output, say

TOY = "Toy data, simulated for illustration"
# JupyterLab draws this kind of chart itself, with no kernel and no network.
VEGA_LITE = "application/vnd.vegalite.v5+json"
_LATEX = {"→": r"$\to$", "−": "$-$", "²": "$^2$", "×": r"$\times$", "÷": r"$\div$"}


class Page:
    """The outputs of one notebook. `label` names the data and task under each title."""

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
    ) -> None:
        """Title the figure, save it as PNG and PDF, and show it. `alt` says what it draws.

        A Vega-Lite `chart` takes the figure's place wherever it can be drawn.
        """
        plt.close(figure)
        lines = [title, *textwrap.wrap(label or self.label, 105)]
        figure.suptitle("\n".join(lines), fontsize=11, parse_math=False)
        if self.simulated:
            figure.text(0.995, 0.99, "SIMULATED", color=ALARM, weight="bold", ha="right", va="top")
        png = io.BytesIO()
        figure.savefig(png, format="png")
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{name}.png").write_bytes(png.getvalue())
        figure.set_layout_engine("none")  # laid out once already
        figure.savefig(self.folder / f"{name}.pdf", metadata={"CreationDate": None})

        forms: dict[str, Any] = {"image/png": base64.b64encode(png.getvalue()).decode()}
        if chart:
            forms[VEGA_LITE] = chart
        display(Output(alt, forms), metadata={"image/png": {"alt": alt}})

    def table(self, table: pd.DataFrame, name: str, digits: int = 4, show: bool = True) -> None:
        """Save the table as CSV and LaTeX, and show it. A named index becomes columns."""
        table = table.reset_index(drop=not any(table.index.names)).rename_axis(columns=None)
        table = self._marked(table)
        self.csv(table, f"tables/{name}.csv")
        latex = table.style.hide().format(precision=digits, escape="latex", na_rep="--")
        text = latex.format_index(escape="latex", axis=1).to_latex(hrules=True)
        for sign, command in _LATEX.items():
            text = text.replace(sign, command)
        (self.folder / f"tables/{name}.tex").write_text(text, "utf-8")
        if show:
            number = f"{{:.{digits}f}}".format
            options = {"index": False, "na_rep": "", "float_format": number}
            html = table.to_html(border=0, **options)
            display(Output(table.to_string(**options), {"text/html": html}))

    def csv(self, table: pd.DataFrame, relative: str) -> None:
        (self.folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / relative).write_bytes(as_csv(self._marked(table)))

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(data="simulated") if self.simulated else table
