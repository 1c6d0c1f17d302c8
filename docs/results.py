"""The figures in the README and the docs, from the tables. `./run_all.sh docs` writes them in.

Each function prints what goes between one pair of cog's markers.
"""

import re
import textwrap
from pathlib import Path

import pandas as pd

from genrotda.commands import folder, front

_OURS = "Forecaster (ours)"


def _table(name: str, *index: str, folder: str = "docs") -> pd.DataFrame:
    return pd.read_csv(f"{folder}/tables/{name}.csv", index_col=list(index) or None)


def _print_table(table: pd.DataFrame) -> None:
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print("", *("| " + " | ".join(map(str, row)) + " |" for row in rows), "", sep="\n")


def _print_text(text: str) -> None:
    print(textwrap.fill(" ".join(text.split()), 105, break_on_hyphens=False))


def story() -> None:
    manifest = folder.read_manifest(Path())
    text = front.story(manifest, {name: Path(name) for name in folder.outputs_of(manifest)})
    print(re.sub(r"\n{3,}", "\n\n", f"\n{text}\n"))


def bias() -> None:
    ours = _table("count_by_pair", "task", folder="figures").bias.filter(regex=r"→ \d")
    papers = _table("multi_year_scores", "method", folder="figures").bias["Gen-ROTDA"]
    _print_text(
        f"""The predicted totals can be far off. On Jersey City's {len(papers)} pairs, Gen-ROTDA's
        bias runs from {papers.min():+z.0%} to {papers.max():+z.0%}, and `CountTransfer`'s from
        {ours.min():+z.0%} to {ours.max():+z.0%}."""
    )


def peers() -> None:
    mae = _table("peers", "method").mae_whole
    ours = ["Fine-tuning", "CountTransfer (ours)"]
    theirs = mae.drop(ours)
    _print_text(
        f"""On Jersey City's pairs, with one seed, their [MAEs of whole numbers](tables/peers.csv)
        run from {theirs.min():.3f} to {theirs.max():.3f}. Fine-tuning has {mae[ours[0]]:.3f}, and
        `CountTransfer` {mae[ours[1]]:.3f}."""
    )


def oslo_daily() -> None:
    ours, last_week, _ = _table("oslo_daily", "method").daily_error
    _print_text(
        f"""A sudden fall is hard too. In notebook 11's backtest on Oslo's last 14 days of 2022,
        without weather or holidays, daily totals were off by {ours:.0%} on average. Repeating
        last week's counts was off by {last_week:.0%}."""
    )


def forecast_rivals() -> None:
    table = _table("forecast_rivals", "method")
    columns = {
        f"On {table.days.iloc[0]:.0f} days": table.index,
        "MAE, whole numbers": table.mae_whole.map("{:.3f}".format),
        "Error of daily totals": table.daily_error.map("{:.1%}".format),
        "CPU seconds a day": table.cpu_seconds.map("{:.1f}".format, "ignore").fillna(""),
    }
    _print_table(pd.DataFrame(columns))


def forecast_days() -> None:
    table = _table("forecast_days", "method", "kind")
    plain, informed = (
        table.loc[_OURS, "all"],
        table.loc[f"{_OURS}, with weather and holidays", "all"],
    )
    _print_text(
        f"""On all {plain.days:.0f} days, weather and holidays take the error of our daily totals
        from {plain.daily_error:.1%} to {informed.daily_error:.1%}. Then
        {informed.daily_covered:.0%} of the totals lie inside their 90% interval.
        [Another table](tables/forecast_days.csv) has each month."""
    )


def coverage() -> None:
    shares = _table("coverage", "world").to_numpy()
    _print_text(
        f"""That is in {shares.min():.1%} to {shares.max():.1%} of them. With few seeds, intervals
        are too wide for one pair, and slightly too narrow for groups."""
    )


def search() -> None:
    rooms = _table("search", "reading")
    columns = {
        "The paper's finding": rooms.columns,
        f"Mixtures, of {len(rooms)}, in which it holds": (rooms > 0).sum(),
    }
    _print_table(pd.DataFrame(columns))
