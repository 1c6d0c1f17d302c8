"""The two figures of notebook 09."""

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
    figure, axes = plots.panels(rows=len(table), height=1 + 0.75 * len(table))
    for ax, row in zip(axes, table.itertuples(), strict=True):
        colour = _COLOURS[row.verdict]
        reach = 1.15 * max(
            row.bound - row.corrected_low, row.corrected_high - row.bound, row.tolerance
        )
        papers_end = row.bound + (reach if row.side == "above" else -reach)
        ax.set(xlim=(row.bound - reach, row.bound + reach), yticks=[])
        ax.axvspan(row.bound, papers_end, color="#d5efe2")
        ax.axvspan(row.bound - row.tolerance, row.bound + row.tolerance, color="#e4e4e4")
        ax.axvline(row.bound, color="black", lw=0.8)
        ax.hlines(0, row.corrected_low, row.corrected_high, colour, lw=0.8)
        ax.hlines(0, row.low, row.high, colour, lw=2.5)
        ax.plot(row.difference, 0, "o", color=colour)
        ax.set_title(row.measured, size=8.5, pad=2)
        ax.locator_params(axis="x", nbins=6)
        ax.grid(False)

        case = "" if row.case == CLEAN else f" ({row.case})"
        claim = textwrap.fill(f"{row.claim}. {row.paper_says}{case}", 36)
        ax.set_ylabel(claim, rotation=0, ha="right", va="center", size=9.5)
        pairs = f"pairs: {row.holds} hold, {row.tie} tie, {row.fails} fail"
        ax.text(1.03, 0.6, row.verdict, color=colour, weight="bold", transform=ax.transAxes)
        ax.text(1.03, 0.35, pairs, size=9, va="top", transform=ax.transAxes)
    axes[-1].set_xlabel("trips; green is the paper's side, and grey the tolerance")
    return figure


def specification_curve(curve: pd.DataFrame, cells: pd.DataFrame) -> Figure:
    """A row for each reading: its interval, then a block of pairs for each claim."""
    curve = curve.sort_values("difference")
    widths = [2.4] + [1] * len(_SHORT)
    height = 2.6 + 0.26 * len(curve)
    figure, (left, *blocks) = plots.panels(len(widths), height, sharey=True, width_ratios=widths)
    for ax, claim in zip(blocks, _SHORT, strict=True):
        _block(ax, cells.xs(claim, level="claim").reset_index(), list(curve.index))
        ax.set_title(f"{claim}\n{_SHORT[claim]}", size=9.5)
    plots.dots(left, curve, "trips", method="Gen-ROTDA")
    left.locator_params(axis="x", nbins=3)
    left.set_title("MAE: Gen-ROTDA\n− Fine-tuning", size=9.5)

    key = figure.colorbar(blocks[0].images[0], ax=blocks, location="bottom", aspect=45, pad=0.02)
    key.set_label("← the claim fails (−) | it holds (+) →, by this many trips")
    return figure


def _block(ax: Axes, cells: pd.DataFrame, readings: list[str]) -> None:
    pairs = list(cells.task.unique())
    room = cells.pivot(index="reading", columns="task", values="room").loc[readings, pairs]
    ax.imshow(room, cmap="RdBu", vmin=-_FULL_COLOUR, vmax=_FULL_COLOUR, aspect="auto")
    for cell in cells.itertuples():
        place = pairs.index(cell.task), readings.index(cell.reading)
        ink = "white" if abs(cell.room) > 0.6 * _FULL_COLOUR else "black"
        ax.text(*place, _SIGNS[cell.outcome], color=ink, size=8, ha="center", va="center")
    ax.set_xticks(range(len(pairs)), list(ascii_letters[: len(pairs)]), size=8)
    ax.grid(False)
