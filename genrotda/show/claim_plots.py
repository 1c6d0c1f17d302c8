"""The two figures of notebook 09."""

import math
import textwrap
from string import ascii_letters

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from genrotda.show import plots
from genrotda.study.claims import CLEAN
from genrotda.study.verdicts import CONTRADICTED, NEGLIGIBLE, SUPPORTED, UNDECIDED

_COLOURS = {
    SUPPORTED: "#00795a",
    CONTRADICTED: plots.ALARM,
    NEGLIGIBLE: plots.SOURCE,
    UNDECIDED: plots.GREY,
}
_SHORT = {
    1: "lowest\nMAE",
    2: "lowest\nRMSE",
    3: "best\nOT",
    4: "no\nlead",
    5: "barely\nmoves",
    6: "others\nworsen",
    7: "trim\nmatters",
}
_FULL_COLOUR = 0.03  # trips


def verdict_figure(table: pd.DataFrame) -> Figure:
    """A strip for each row of the table `claims`."""
    rows = math.ceil(len(table) / 2)
    figure, axes = plots.panels(2, 0.4 + 1.95 * rows, rows)
    for ax, row in zip(axes.flat, table.itertuples(), strict=True):
        colour = _COLOURS[row.verdict]
        points = [point for point in (row.low, row.difference, row.high) if math.isfinite(point)]
        reach = 1.15 * max(abs(point - row.bound) for point in points) or 1
        papers_end = row.bound + (reach if row.side == "above" else -reach)
        ax.set(xlim=(row.bound - reach, row.bound + reach), ylim=(-1, 2.2), yticks=[])
        strip = {"ymax": 0.6}  # the verdict stands above it
        ax.axvspan(row.bound, papers_end, color="#c3e8d5", **strip)
        ax.axvline(row.bound, color="black", lw=0.8, **strip)
        plots.interval_line(ax, 0, row.low, row.high, colour)
        ax.plot(row.difference, 0, "o", color=colour, markersize=10)
        ax.locator_params(axis="x", nbins=4)
        ax.spines["left"].set_visible(False)
        ax.grid(False)

        case = "" if row.case == CLEAN else f" ({row.case})"
        claim = textwrap.fill(f"Claim {row.claim}. {row.paper_says}{case}", 48)
        ax.set_title(claim, loc="left", size=12)
        ax.text(0, 0.72, row.verdict, color=colour, weight="bold", transform=ax.transAxes)
        pairs = f"It holds in {row.holds} of {row.holds + row.fails} pairs"
        ax.set_xlabel(f"{row.measured}\n{pairs}\n", size=11)
    figure.supxlabel("In trips. Green is the paper's side.", size=11)
    return figure


def specification_curve(
    curve: pd.DataFrame, cells: pd.DataFrame, pairs: list[str], margin: float
) -> Figure:
    """A row for each reading: its interval, then a block of pairs for each claim."""
    curve = curve.sort_values("difference", kind="stable")
    widths = [2.4] + [1] * len(_SHORT)
    height = 2.8 + 0.3 * len(curve)
    figure, (left, *blocks) = plots.panels(len(widths), height, sharey=True, width_ratios=widths)
    for ax, claim in zip(blocks, _SHORT, strict=True):
        _block(ax, cells.xs(claim, level="claim").reset_index(), list(curve.index), pairs, margin)
        ax.set_title(f"{claim}\n{_SHORT[claim]}", size=11)
    plots.dots(left, curve, "trips", method="Gen-ROTDA")
    left.locator_params(axis="x", nbins=2)
    left.set_title("MAE: Gen-ROTDA\n− Fine-tuning", size=11)

    key = figure.colorbar(blocks[0].images[0], ax=blocks, location="bottom", aspect=45, pad=0.02)
    key.set_label("← the claim fails (−) | it holds (+) →, by this many trips")

    letters = zip(ascii_letters, pairs, strict=False)
    names = [f"({letter}) {pair}".replace(" ", "\N{NO-BREAK SPACE}") for letter, pair in letters]
    figure.supxlabel(textwrap.fill(",  ".join(names), 80), size=11)
    return figure


def _block(
    ax: Axes, cells: pd.DataFrame, readings: list[str], pairs: list[str], margin: float
) -> None:
    room = cells.pivot(index="reading", columns="task", values="room").loc[readings, pairs]
    ax.imshow(room, cmap="RdBu", vmin=-_FULL_COLOUR, vmax=_FULL_COLOUR, aspect="auto")
    for cell in cells[cells.room.abs() >= margin].itertuples():
        place = pairs.index(cell.task), readings.index(cell.reading)
        ink = "white" if abs(cell.room) > 0.6 * _FULL_COLOUR else "black"
        sign = "+" if cell.room > 0 else "−"
        ax.text(*place, sign, color=ink, size=10, ha="center", va="center")
    ax.set_xticks(range(len(pairs)), list(ascii_letters[: len(pairs)]), size=10)
    ax.grid(False)
