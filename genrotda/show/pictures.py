"""One figure in three forms: for a screen, for a paper, and for a phone."""

import io
import textwrap
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from genrotda.show.plots import ALARM

PHONE_WIDTH = 5.4  # inches; on a screen of 390 pixels, the text is then 11 pixels high


class Pictures(NamedTuple):
    png: bytes
    pdf: bytes
    phone: bytes


def render(figure: Figure, title: str, label: str, simulated: bool, wide: bool) -> Pictures:
    """This rearranges the figure, and closes it."""
    plt.close(figure)

    # In a paper, the caption takes the title's place. The mark of simulated data must stay.
    if simulated or "simulated" in label:
        mark = "SIMULATED data" if simulated or label.startswith("Toy") else "Partly SIMULATED data"
        figure.suptitle(mark, x=0.995, ha="right", size=10, color=ALARM)
    pdf = _saved(figure, "pdf", metadata={"CreationDate": None, "Subject": label})

    if simulated:
        label = f"SIMULATED: {label}"
    _set_title(figure, title, label, ALARM if simulated else "black")
    png = _saved(figure, "png")
    if wide:
        return Pictures(png, pdf, png)

    _stack_panels(figure)
    _set_title(figure, title, label, ALARM if simulated else "black")
    return Pictures(png, pdf, _saved(figure, "png"))


def _saved(figure: Figure, form: str, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=form, dpi=160, **options)
    return file.getvalue()


def _set_title(figure: Figure, title: str, label: str, colour: str) -> None:
    """The figure grows by the title's height, so that its panels keep theirs."""
    letters = int(9.4 * figure.get_figwidth())
    lines = textwrap.wrap(title, letters) + textwrap.wrap(label, letters)
    figure.suptitle("\n".join(lines), x=0.5, ha="center", size=13, color=colour, parse_math=False)
    figure.set_figheight(figure.get_figheight() + 0.22 * len(lines))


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
