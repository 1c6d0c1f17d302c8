"""The plots that several notebooks draw."""

from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from genrotda.study.dots import ALARM, GREY, SOURCE, TARGET, as_label, style


def panels(
    columns: int = 1, height: float = 3.4, rows: int = 1, width: float = 9.5, **shared: Any
) -> tuple[Figure, Any]:
    """A figure that is, by default, as wide as the page. Sizes are in inches."""
    return plt.subplots(rows, columns, figsize=(width, height), **shared)


def lines(ax: Axes, table: pd.DataFrame, xlabel: str, ylabel: str = "") -> None:
    """One line for each column of methods. Those without a look of their own get one."""
    spare = zip(cycle(["#009E73", "#CC79A7", GREY, "#117733", "#AA4499"]), cycle("oPs^Xd*"))
    for method, values in table.items():
        look = style(str(method))
        if look["color"] == GREY:
            look["color"], look["marker"] = next(spare)
            look["ls"] = "--"
        ax.plot(values.dropna(), label=as_label(method), **look)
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
