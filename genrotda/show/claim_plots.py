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
_SIGNS = {"holds": "+", "tie": "", "fails": "−"}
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
        reach = 1.15 * max(
            row.bound - row.corrected_low, row.corrected_high - row.bound, row.tolerance
        )
        papers_end = row.bound + (reach if row.side == "above" else -reach)
        ax.set(xlim=(row.bound - reach, row.bound + reach), ylim=(-1, 2.2), yticks=[])
        strip = {"ymax": 0.6}  # the verdict stands above it
        ax.axvspan(row.bound, papers_end, color="#c3e8d5", **strip)
        ax.axvspan(row.bound - row.tolerance, row.bound + row.tolerance, color="#e4e4e4", **strip)
        ax.axvline(row.bound, color="black", lw=0.8, **strip)
        ax.hlines(0, row.corrected_low, row.corrected_high, colour, lw=1.2)
        ax.hlines(0, row.low, row.high, colour, lw=4)
        ax.plot(row.difference, 0, "o", color=colour, markersize=10)
        ax.locator_params(axis="x", nbins=4)
        ax.spines["left"].set_visible(False)
        ax.grid(False)

        case = "" if row.case == CLEAN else f" ({row.case})"
        claim = textwrap.fill(f"Claim {row.claim}. {row.paper_says}{case}", 48)
        ax.set_title(claim, loc="left", size=12)
        ax.text(0, 0.72, row.verdict, color=colour, weight="bold", transform=ax.transAxes)
        pairs = f"Pairs: {row.holds} hold, {row.tie} tie, {row.fails} fail"
        ax.set_xlabel(f"{row.measured}\n{pairs}\n", size=11)
    figure.supxlabel("In trips. Green is the paper's side; grey is the tolerance.", size=11)
    return figure


def specification_curve(curve: pd.DataFrame, cells: pd.DataFrame, pairs: list[str]) -> Figure:
    """A row for each reading: its interval, then a block of pairs for each claim."""
    curve = curve.sort_values("difference")
    widths = [2.4] + [1] * len(_SHORT)
    height = 2.8 + 0.3 * len(curve)
    figure, (left, *blocks) = plots.panels(len(widths), height, sharey=True, width_ratios=widths)
    for ax, claim in zip(blocks, _SHORT, strict=True):
        _block(ax, cells.xs(claim, level="claim").reset_index(), list(curve.index), pairs)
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


def _block(ax: Axes, cells: pd.DataFrame, readings: list[str], pairs: list[str]) -> None:
    room = cells.pivot(index="reading", columns="task", values="room").loc[readings, pairs]
    ax.imshow(room, cmap="RdBu", vmin=-_FULL_COLOUR, vmax=_FULL_COLOUR, aspect="auto")
    for cell in cells.itertuples():
        place = pairs.index(cell.task), readings.index(cell.reading)
        ink = "white" if abs(cell.room) > 0.6 * _FULL_COLOUR else "black"
        ax.text(*place, _SIGNS[cell.outcome], color=ink, size=10, ha="center", va="center")
    ax.set_xticks(range(len(pairs)), list(ascii_letters[: len(pairs)]), size=10)
    ax.grid(False)
