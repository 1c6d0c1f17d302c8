"""How a comparison is drawn: one theme, one look for each method, and dots with intervals."""

import re
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

SOURCE, TARGET, MOVED, ALARM, GREY = "#0072B2", "#E69F00", "#009E73", "#B2182B", "#666666"
# Safe for colour-blind readers; markers differ too, since no palette keeps so many apart.
_STYLES = {
    "Anchor-only": ("#999999", "X"),
    "Source-only": ("#332288", "<"),
    "Target-only": ("#999933", ">"),
    "Fine-tuning": ("#000000", "s"),
    "MMD adaptation": ("#882255", "p"),
    "Sinkhorn OTDA": ("#56B4E9", "v"),
    "ROTDA": ("#E69F00", "^"),
    "Gen-OTDA": ("#0072B2", "D"),
    "Gen-ROTDA": ("#D55E00", "o"),
    "Gen-partial (ours)": ("#009E73", "P"),
    "Gen-unbalanced (ours)": ("#CC79A7", "*"),
    "CountTransfer (ours)": ("#44AA99", "d"),
    "Repaired (ours)": ("#AA4499", "H"),
    "Forecaster (ours)": ("#117733", "h"),
}


def use_theme() -> None:
    """Change matplotlib's defaults, for all later figures."""
    style = {
        "figure.constrained_layout.use": True,
        "figure.constrained_layout.w_pad": 0.08,
        "figure.constrained_layout.h_pad": 0.07,
        "figure.dpi": 100,
        "grid.color": "#e8e8e8",
        "axes.spines.top": False,
        "axes.spines.right": False,
        # Large enough for the back row of a class.
        "font.size": 12,
        "axes.titlesize": 13,
        "axes.labelsize": 12,
        "xtick.labelsize": 12,
        "ytick.labelsize": 12,
        "legend.fontsize": 12,
        "lines.linewidth": 2,
        "lines.markersize": 8,
        "axes.formatter.useoffset": False,
        "font.sans-serif": ["DejaVu Sans"],
        "legend.frameon": False,
        "legend.columnspacing": 1.2,
        "legend.handletextpad": 0.4,
        "pdf.fonttype": 42,
    }
    sns.set_theme("notebook", "whitegrid", "colorblind", rc=style)


def style(method: str) -> dict[str, Any]:
    """The method's colour and marker, as keywords for matplotlib."""
    colour, marker = _STYLES.get(method, (GREY, "o"))
    return {"color": colour, "marker": marker}


def as_label(name: object) -> str:
    """Matplotlib would take $ for mathematics, and leave a name with a first _ out of a legend."""
    return re.sub(r"^_", " _", str(name).replace("$", r"\$"))


def dots(
    ax: Axes, table: pd.DataFrame | pd.Series, xlabel: str, zero: bool = True, method: str = ""
) -> None:
    """One dot a row, from the top. A table has `difference`, `low` and `high`.

    Each dot has the look of the method that names its row, or all have that of `method`.
    """
    values = table if isinstance(table, pd.Series) else table.difference
    for place, (name, value) in enumerate(values.items()):
        look = style(method or str(name))
        if isinstance(table, pd.DataFrame):
            _interval_line(ax, place, table.low.iloc[place], table.high.iloc[place], look["color"])
        ax.plot(value, place, markersize=10, **look)
    if zero and isinstance(table, pd.DataFrame):
        ax.axvline(0, color="black", lw=0.8)
    ax.set_yticks(range(len(values)), [as_label(name) for name in values.index])
    ax.set(xlabel=xlabel, ylim=(len(values) - 0.4, -0.6))
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))


def _interval_line(ax: Axes, height: float, low: float, high: float, colour: str) -> None:
    """An interval that has no ends is dotted, and crosses the whole plot."""
    if np.isinf(high):
        ax.axhline(height, color=colour, lw=1.5, ls=":")
        across = ax.get_yaxis_transform()  # x runs from 0 to 1
        ax.text(0.5, height, "no interval", transform=across, ha="center", va="bottom", size=10)
    else:
        ax.hlines(height, low, high, colour, lw=3)


def differences_figure(table: pd.DataFrame, reference: str, score: str) -> Figure:
    """Paired differences as a whole figure. The caller's matplotlib settings stay as they are."""
    with plt.rc_context():
        use_theme()
        figure = Figure(figsize=(8.5, 1.6 + 0.36 * len(table)))
        ax = figure.subplots()
        reference = as_label(reference)
        unit = "trips²" if score == "mse" else "trips"
        dots(ax, table, f"{score.upper()} minus {reference}'s ({unit})\nbelow 0 is better")
        intervals = "with 95% intervals"
        if np.isinf(table.high).any():
            intervals = "with too few seeds or days for intervals"
        ax.set_title(f"Each method against {reference}, {intervals}")
    return figure
