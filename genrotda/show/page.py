"""`Page`: show a figure, a table or a sentence, and save it where the run keeps its outputs."""

import base64
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import HTML, Markdown, display
from matplotlib.figure import Figure

from genrotda.show.plots import ALARM, use_theme
from genrotda.study.cache import project_root

TOY = "Toy data, simulated for illustration"


def say(markdown: str) -> None:
    """Show computed prose. Pass text that comes from data through `as_text`."""
    display(Markdown(markdown))


def as_text(value: object) -> str:
    """`value`, such that Markdown, HTML and MathJax show it as written."""
    return re.sub(r"[^\w ,.]|_", lambda found: f"<span>&#{ord(found[0])};</span>", str(value))


class Page:
    """The outputs of one notebook. `label` names the data and task under each title."""

    def __init__(self, out: str, label: str = TOY, simulated: bool = False) -> None:
        # Stepping through a notebook never touches the committed figures.
        default = "runs/interactive-simulated" if simulated else "runs/interactive"
        root = project_root()
        self.folder = (root / Path(out or default).expanduser()).resolve() / "figures"
        if simulated and self.folder == root.resolve() / "figures":
            raise ValueError("Simulated results do not go into the committed figures; change out.")
        self.label, self.simulated = label, simulated
        use_theme()
        if simulated:
            say("> **These results are simulated.** No real trip went into them.")

    def figure(self, figure: Figure, name: str, title: str, alt: str, label: str = "") -> None:
        """Title the figure, save it as PNG and PDF, and show it. `alt` says what it draws."""
        display(self._save(figure, name, title, alt, label), metadata=_alt(alt), raw=True)

    def explore(
        self,
        draw: Callable[..., Figure],
        name: str,
        title: str,
        alt: str,
        **sliders: tuple[list[float], float],
    ) -> None:
        """Redraw a toy as sliders move; each is (its values, the first one shown).

        The output also holds the first figure, which shows wherever no kernel runs.
        """
        import ipywidgets

        def redraw(_: Any) -> None:
            figure = draw(**{key: control.value for key, control in controls.items()})
            image.value = _png(self._titled(figure, title, TOY))

        controls = {
            key: ipywidgets.SelectionSlider(
                options=values, value=first, description=key, continuous_update=False,
                style={"description_width": "9em"}, layout={"width": "26em"},
            )
            for key, (values, first) in sliders.items()
        }  # fmt: skip
        first_figure = draw(**{key: control.value for key, control in controls.items()})
        bundle = self._save(first_figure, name, title, alt, TOY)
        image = ipywidgets.Image(value=base64.b64decode(bundle["image/png"]))
        for control in controls.values():
            control.observe(redraw, "value")
        box = ipywidgets.VBox([*controls.values(), image])
        display(box._repr_mimebundle_() | bundle, metadata=_alt(alt), raw=True)

    def table(self, table: pd.DataFrame, name: str, digits: int = 4, show: bool = True) -> None:
        """Save the table as CSV and LaTeX, and show it. A named index becomes columns."""
        table = table.reset_index(drop=not any(table.index.names)).rename_axis(columns=None)
        if self.simulated:
            table = table.assign(data="simulated")
        self.csv(table, f"tables/{name}.csv")
        latex = table.style.hide().format(precision=digits, escape="latex", na_rep="--")
        text = latex.format_index(escape="latex", axis=1).to_latex(hrules=True)
        for sign, command in {"→": r"$\to$", "−": "$-$", "²": "$^2$", "×": r"$\times$"}.items():
            text = text.replace(sign, command)
        (self.folder / f"tables/{name}.tex").write_text(text, "utf-8")
        if show:
            number = f"{{:.{digits}f}}".format
            display(HTML(table.to_html(index=False, border=0, na_rep="", float_format=number)))

    def csv(self, table: pd.DataFrame, relative: str) -> None:
        """Write a CSV in which no text can be taken for a spreadsheet formula."""
        texts = table.select_dtypes(include=["object", "string"])
        safe = table.assign(**texts.replace(r"^([=+\-@\t\r])", r"'\1", regex=True))
        (self.folder / relative).parent.mkdir(parents=True, exist_ok=True)
        safe.round(dict.fromkeys(table.select_dtypes("float"), 6)).to_csv(
            self.folder / relative, index=False, lineterminator="\n"
        )

    def _titled(self, figure: Figure, title: str, label: str) -> Figure:
        plt.close(figure)
        figure.suptitle(f"{title}\n{label}", fontsize=11, parse_math=False)
        if self.simulated:
            figure.text(0.995, 0.99, "SIMULATED", color=ALARM, weight="bold", ha="right", va="top")
        return figure

    def _save(self, figure: Figure, name: str, title: str, alt: str, label: str) -> dict[str, str]:
        png = _png(self._titled(figure, title, label or self.label))
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{name}.png").write_bytes(png)
        figure.set_layout_engine("none")  # laid out once already
        figure.savefig(self.folder / f"{name}.pdf", metadata={"CreationDate": None})
        return {"image/png": base64.b64encode(png).decode(), "text/plain": alt}


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def _alt(alt: str) -> dict[str, dict[str, str]]:
    return {"image/png": {"alt": alt}}
