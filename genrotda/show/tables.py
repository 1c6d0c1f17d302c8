"""Tables for people: words as headers, intervals beside their values, and the best in bold.

The CSV keeps the short column names and more digits, for programs. The last functions here make the
tables, and the notes below them, that say what was read for each period.
"""

import re
import textwrap
from collections.abc import Iterable
from html import escape
from typing import NamedTuple

import pandas as pd
from pandas.api.types import is_float_dtype, is_numeric_dtype
from pandas.io.formats.style import Styler
from pylatexenc.latexencode import unicode_to_latex

from genrotda.data.ids import without_strays
from genrotda.output import rounded

# With one seed or very few days, chance cannot be measured, and an interval has no ends.
NO_INTERVAL = "[no interval]"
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
    "station_id": "Station",
    "paper_mae": "The paper's MAE",
    "paper_says": "The paper says",
}
_SIGNED = {"difference", "bias", "growth"}
_WITHOUT_UNIT = {"r2", "r2_seed_sd", "bias", "covered", "covered_busy", "daily_covered"}
_HIGH_IS_GOOD = {"r2", "precision", "recall"}
_COMPARED = {"method", "step"}  # the rows that differ only in this are compared with each other
_NO_FORECAST = "Counting noise"  # a floor, which cannot be the best method

_LINES_ON_A_PAGE = 38
_LONG_TEXT = 36  # letters; a column with more breaks its lines
_COMMANDS = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "−": "$-$", "²": "$^2$", "±": r"$\pm$"}
    | {"→": r"$\to$", "×": r"$\times$", "÷": r"$\div$", "≈": r"$\approx$"}
)
_ENVIRONMENT = r"""\begin{table}[htbp]
\centering
%s
\smallskip\small
%% With the package graphicx, a table that is too wide shrinks to fit.
\providecommand{\resizebox}[3]{#3}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%s}
\end{table}
"""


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
    decimals = {name: _decimals(name, digits) for name in table}
    cells = pd.DataFrame(
        {
            name: _as_text(table[name], decimals[name], name in keys, name in signed)
            for name in table
        }
    )
    if "task" in cells and all(task in caption for task in cells.task):
        del cells["task"]  # the caption names it already
    cells = _with_intervals(cells)
    bold = pd.DataFrame(False, cells.index, cells.columns)
    for name in best:
        bold[name] = _is_best(table, name, keys, decimals[name])
    if bold.any(axis=None):
        caption += " Bold is the best value; a small lead may be chance."

    numeric = [is_numeric_dtype(table[name]) for name in cells]
    headers = [_header(name, table) for name in cells]
    return Readable(cells.set_axis(headers, axis=1), bold, numeric, caption)


def _decimals(name: str, digits: int) -> int:
    """`digits` follows the size of the errors, and these columns do not."""
    if name == "paper_mae":
        return 4
    return min(max(digits, 3), 4) if name in _WITHOUT_UNIT else digits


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


def as_html(table: Readable, name: str) -> str:
    # Bold is a tag and not a style, as JupyterLab and GitHub drop the styles of a saved notebook.
    cells = table.cells.map(escape)
    cells = cells.mask(table.bold.to_numpy(), "<strong>" + cells + "</strong>")
    styler = Styler(cells, uuid=name, cell_ids=False).hide().format_index(escape="html", axis=1)
    for number, is_number in enumerate(table.numeric):
        look = "text-align: right; white-space: nowrap" if is_number else "text-align: left"
        styler.set_table_styles([{"selector": f".col{number}", "props": look}], overwrite=False)
    html = styler.to_html()
    caption = f'<p class="caption"><em>{escape(table.caption)}</em></p>'
    return f'<div class="result-table">{caption}<div class="scrolls">{html}</div></div>'


def as_latex(table: Readable, name: str) -> str:
    """One `table` environment or, for a long table, one for each page. It needs booktabs."""
    kinds, headers = "", []
    header_width = 14 if table.cells.shape[1] <= 10 else 7
    for (header, texts), is_number in zip(table.cells.items(), table.numeric, strict=True):
        side = "r" if is_number else "l"
        kinds += "p{5cm}" if texts.str.len().max() > _LONG_TEXT else side
        header_lines = map(_escaped, textwrap.wrap(header, header_width, break_long_words=False))
        headers.append(rf"\shortstack[{side}]{{" + r"\\{}".join(header_lines) + "}")
    cells = table.cells.map(_escaped).set_axis(headers, axis=1)
    # At the start of a row, [ and * would be options of the line break before them.
    cells = cells.replace(r"^(?=\s*[\[*])", "{}", regex=True)
    cells = cells.mask(table.bold.to_numpy(), r"\textbf{" + cells + "}")

    pages = []
    caption = rf"\caption{{{_escaped(table.caption)}}}\label{{tab:{name}}}"
    lines = table.cells.map(len).max(axis=1).map(lambda letters: letters // _LONG_TEXT + 1)
    page = (lines.cumsum() - 1) // _LINES_ON_A_PAGE
    for number in list(page.unique()) or [0]:
        styler = cells[page == number].style.hide()
        tabular = styler.to_latex(column_format=kinds, hrules=True)
        pages.append(_ENVIRONMENT % (caption, tabular.strip()))
        caption = rf"Table~\ref{{tab:{name}}}, continued.\par"
    return "\n".join(pages)


def _escaped(text: str) -> str:
    with_minus = re.sub(r"(?<!\w)-(?=\d)", "−", text)
    commands = with_minus.translate(_COMMANDS).replace("--", "-{}-")
    return unicode_to_latex(commands, non_ascii_only=True, unknown_char_warning=False)


def compare_stations(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Each station's position, its trips in the later period it has, and its `status`."""
    old, new = (
        table.groupby("station_id").agg({"lat": "first", "lng": "first", "trips": "sum"})
        for table in map(without_strays, (before, after))
    )
    stations = new.combine_first(old).assign(status="both periods")
    stations.loc[~stations.index.isin(old.index), "status"] = "new"
    stations.loc[~stations.index.isin(new.index), "status"] = "gone"
    return stations


def overlap_note(stations: pd.DataFrame) -> str:
    """A sentence on how many stations both periods share."""
    later = stations[stations.status != "gone"]
    share = (later.status == "both periods").mean()
    note = f"{share:.0%} of the later period's {len(later):,} stations were there before."
    if share < 0.5:
        note += " **That overlap is low**: check whether the operator renumbered its stations."
    return note


def describe(periods: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Size and level of each period's demand table."""
    rows = {
        name: {
            "stations": without_strays(demand).station_id.nunique(),
            "days observed": demand.hour.dt.normalize().nunique(),
            "station-hours": len(demand),
            "trips per station-hour": demand.trips.mean(),
            "share of zeros": (demand.trips == 0).mean(),
        }
        for name, demand in periods.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("period")


def accounts(periods: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Rows read, dropped by reason, and counted, in each period."""
    rows = {name: demand.attrs["account"] for name, demand in periods.items()}
    return pd.DataFrame(rows).rename_axis("rows")


def unobserved(periods: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The station-hours that have no row in each period, by reason."""
    rows = {name: demand.attrs["unobserved"] for name, demand in periods.items()}
    return pd.DataFrame(rows).rename_axis("station-hours without a row")


def gaps_note(periods: dict[str, pd.DataFrame], most: int = 12) -> str:
    """A list of the times at which no station was observed."""
    gaps = [gap for demand in periods.values() for gap in demand.attrs["gaps"]]
    if not gaps:
        return "The system as a whole was observed all the time."
    lines = [*gaps[:most], f"and {len(gaps) - most:,} more"] if len(gaps) > most else gaps
    return "No station has a row from:\n\n" + "\n".join(f"- {line}" for line in lines)
