"""A table for people: words as headers, intervals beside their values, and the best in bold.

The CSV keeps the short column names and more digits, for programs.
"""

from collections.abc import Iterable
from html import escape
from typing import NamedTuple

import pandas as pd
from pandas.api.types import is_float_dtype, is_numeric_dtype

from genrotda.output import rounded
from genrotda.show.text import NO_INTERVAL

_HEADERS = {
    "mae": "MAE",
    "mae_whole": "MAE, whole numbers",
    "rmse": "RMSE",
    "r2": "R²",
    "covered": "Share inside the interval",
    "covered_busy": "Share inside, busy stations",
    "daily_covered": "Share of totals inside",
    "daily_error": "Error of daily totals",
    "horizon": "Hours ahead",
    "lead": "Hours ahead",
    "last_week": "Last week's count",
    "four_weeks": "Mean of four weeks",
    "profile_mean": "Profile mean",
    "mean_gap_sd": "Mean gap",
    "largest_gap_sd": "Largest gap",
    "room": "Holds by",
    "station_id": "Station",
    "side": "Must be",
}
_SIGNED = {"difference", "bias", "room", "growth"}
_HIGH_IS_GOOD = {"r2", "precision", "recall"}
_COMPARED = {"method", "step"}  # the rows that differ only in this are compared with each other
_NO_FORECAST = "Counting noise"  # a floor, which cannot be the best method


class Readable(NamedTuple):
    cells: pd.DataFrame  # of text
    bold: pd.DataFrame
    numeric: list[bool]  # for each column
    caption: str


def readable(table: pd.DataFrame, caption: str, digits: int, best: Iterable[str]) -> Readable:
    keys = [str(name) for name in table.index.names if name]
    table = table.reset_index(drop=not keys).rename(columns=str)
    table = rounded(table)  # as in the CSV, so that both round alike

    signed = _SIGNED | ({"low", "high"} if "difference" in table else set())
    cells = pd.DataFrame(
        {name: _as_text(table[name], digits, name in keys, name in signed) for name in table}
    )
    if "task" in cells and all(task in caption for task in cells.task):
        del cells["task"]  # the caption names it already
    cells = _with_intervals(cells)
    bold = pd.DataFrame(False, cells.index, cells.columns)
    for name in best:
        bold[name] = _is_best(table, name, keys, digits)
    if bold.any(axis=None):
        caption += " Bold is the best value; a small lead may be chance."

    numeric = [is_numeric_dtype(table[name]) for name in cells]
    headers = [_header(name, table) for name in cells]
    return Readable(cells.set_axis(headers, axis=1), bold, numeric, caption)


def _as_text(values: pd.Series, digits: int, is_key: bool, signed: bool) -> pd.Series:
    form = "{}"
    if is_float_dtype(values):
        sign = "+" if signed else ""
        form = "{:g}" if is_key else f"{{:{sign}z.{digits}f}}"  # z: no -0.000
    return values.astype(object).map(form.format).where(values.notna(), "")


def _with_intervals(cells: pd.DataFrame) -> pd.DataFrame:
    """Each interval, and each standard deviation, joins the value that it belongs to."""
    cells = cells.copy()
    if {"difference", "low", "high"} <= set(cells):
        low, high = cells.pop("low"), cells.pop("high")
        interval = (" [" + low + ", " + high + "]").mask(high == "+inf", f" {NO_INTERVAL}")
        cells["difference"] += interval.where(low != "", "")
    for name in cells.filter(regex="_seed_sd$"):
        spread = cells.pop(name)
        cells[name.removesuffix("_seed_sd")] += (" ± " + spread).where(spread != "", "")
    return cells


def _is_best(table: pd.DataFrame, name: str, keys: list[str], digits: int) -> pd.Series:
    """Values that look equal are all bold."""
    values = table[name].round(digits)
    badness = values
    if name in _HIGH_IS_GOOD:
        badness = -values
    if name == "bias":
        badness = values.abs()
    badness = badness.mask(table.eq(_NO_FORECAST).any(axis=1))

    groups = [table[key] for key in keys if key not in _COMPARED]
    lowest = badness.groupby(groups).transform("min") if groups else badness.min()
    return badness == lowest


def _header(name: str, table: pd.DataFrame) -> str:
    if name == "difference" and "low" in table:
        return "Difference [95% interval]"
    if name in _HEADERS:
        return _HEADERS[name]
    is_a_feature = "_" in name  # such as lag_1, as the text calls it
    return name if is_a_feature else name[:1].upper() + name[1:]


def as_html(table: Readable) -> str:
    def row(tag: str, texts: Iterable[str]) -> str:
        cells = [
            f'<{tag} style="text-align: {"right" if is_number else "left"}">{text}</{tag}>'
            for text, is_number in zip(texts, table.numeric, strict=True)
        ]
        return f"<tr>{''.join(cells)}</tr>"

    cells = table.cells.map(escape)
    cells = cells.mask(table.bold.to_numpy(), "<strong>" + cells + "</strong>")
    lines = [
        '<div class="result-table">',
        f'<p class="caption"><em>{escape(table.caption)}</em></p>',
        '<div class="scrolls"><table>',
        f"<thead>{row('th', map(escape, cells.columns))}</thead>",
        "<tbody>",
        *(row("td", texts) for texts in cells.to_numpy()),
        "</tbody></table></div></div>",
    ]
    return "\n".join(lines)
