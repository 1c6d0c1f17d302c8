"""The plots that several notebooks draw, and the two figures of the claims."""

import math
import textwrap
from string import ascii_letters
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from genrotda.study.claims import CLEAN, CONTRADICTED, NEGLIGIBLE, SUPPORTED, UNDECIDED
from genrotda.study.dots import ALARM, GREY, SOURCE, TARGET, dots, interval_line, style

_COLOURS = {SUPPORTED: "#00795a", CONTRADICTED: ALARM, NEGLIGIBLE: SOURCE, UNDECIDED: GREY}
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


def panels(
    columns: int = 1, height: float = 3.4, rows: int = 1, width: float = 9.5, **shared: Any
) -> tuple[Figure, Any]:
    """A figure that is, by default, as wide as the page. Sizes are in inches."""
    return plt.subplots(rows, columns, figsize=(width, height), **shared)


def lines(ax: Axes, table: pd.DataFrame, xlabel: str, ylabel: str = "") -> None:
    """One line for each column of methods."""
    for method, values in table.items():
        ax.plot(values.dropna(), label=method, **style(str(method)))
    ax.set(xlabel=xlabel, ylabel=ylabel)


def cloud(ax: Axes, rows: np.ndarray, colour: str, label: str, **look: Any) -> None:
    """The first two columns of `rows`, as points."""
    look = {"s": 30, "lw": 0} | look
    ax.scatter(rows[:, 0], rows[:, 1], color=colour, label=label, **look)


def arrows(ax: Axes, start: np.ndarray, end: np.ndarray) -> None:
    """An arrow from each 2-D row of `start` to the same row of `end`."""
    x, y = start.T
    dx, dy = (end - start).T
    ax.quiver(x, y, dx, dy, angles="xy", scale_units="xy", scale=1, color="#cccccc", width=0.003)


def legend_below(figure: Figure, ax: Axes, columns: int = 4) -> None:
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def station_map(ax: Axes, stations: pd.DataFrame) -> None:
    """Stations (`lat`, `lng`, `trips`, `status`), with an area in proportion to their trips."""
    placed = stations.dropna(subset=["lat", "lng"])
    if placed.empty:
        ax.text(0.5, 0.5, "No station has a position", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return
    area = 10 + placed.trips / placed.trips.max() * min(320, 30_000 / len(placed))
    looks = {"both periods": (SOURCE, "o"), "new": (TARGET, "^"), "gone": (ALARM, "X")}
    for status, (colour, marker) in looks.items():
        rows = placed[placed.status == status]
        total = (stations.status == status).sum()
        label = f"{status} ({total:,}{f', {len(rows):,} drawn' if len(rows) < total else ''})"
        ax.scatter(rows.lng, rows.lat, area[rows.index], colour, marker=marker, alpha=0.7, lw=0)
        ax.scatter([], [], 80, colour, marker=marker, label=label)
    ax.set(xlabel="longitude (degrees)", ylabel="latitude (degrees)")
    ax.set_aspect(1 / np.cos(np.radians(placed.lat.median())), adjustable="datalim")
    ax.locator_params(axis="x", nbins=4)
    ax.figure.legend(loc="outside lower center", ncols=3)


def verdict_figure(table: pd.DataFrame) -> Figure:
    """A strip for each row of the table `claims`."""
    rows = math.ceil(len(table) / 2)
    figure, axes = panels(2, 0.4 + 1.95 * rows, rows)
    for ax, row in zip(axes.flat, table.itertuples(), strict=True):
        colour = _COLOURS[row.verdict]
        points = [point for point in (row.low, row.difference, row.high) if math.isfinite(point)]
        reach = 1.15 * max(abs(point - row.bound) for point in points) or 1
        papers_end = row.bound + (reach if row.side == "above" else -reach)
        ax.set(xlim=(row.bound - reach, row.bound + reach), ylim=(-1, 2.2), yticks=[])
        strip = {"ymax": 0.6}  # the verdict stands above it
        ax.axvspan(row.bound, papers_end, color="#c3e8d5", **strip)
        ax.axvline(row.bound, color="black", lw=0.8, **strip)
        interval_line(ax, 0, row.low, row.high, colour)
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
    figure, (left, *blocks) = panels(len(widths), height, sharey=True, width_ratios=widths)
    for ax, claim in zip(blocks, _SHORT, strict=True):
        _block(ax, cells.xs(claim, level="claim").reset_index(), list(curve.index), pairs, margin)
        ax.set_title(f"{claim}\n{_SHORT[claim]}", size=11)
    dots(left, curve, "trips", method="Gen-ROTDA")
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
