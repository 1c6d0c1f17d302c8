"""The figures in the README and the docs, from the tables. `./run_all.sh docs` writes them in.

Each function prints what goes between one pair of cog's markers.
"""

import textwrap

import pandas as pd


def _table(name: str, *index: str, folder: str = "figures") -> pd.DataFrame:
    return pd.read_csv(f"{folder}/tables/{name}.csv", index_col=list(index) or None)


def _print_table(table: pd.DataFrame) -> None:
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print("", *("| " + " | ".join(map(str, row)) + " |" for row in rows), "", sep="\n")


def _print_text(*paragraphs: str) -> None:
    for paragraph in paragraphs:
        indent = "  " if paragraph.startswith("- ") else ""
        text = " ".join(paragraph.split())
        print(textwrap.fill(text, 105, subsequent_indent=indent, break_on_hyphens=False))


def _with_interval(row: pd.Series, digits: int = 3) -> str:
    return f"{row.difference:+z.{digits}f} [{row.low:+z.{digits}f}, {row.high:+z.{digits}f}]"


def findings() -> None:
    mae = _table("all_pairs", "method").mae
    by_pair = _table("multi_year_scores").pivot(index="task", columns="method", values="mae")
    harm = by_pair["Gen-ROTDA"] - by_pair["Fine-tuning"]
    same_month = harm.filter(regex=r"→ \d")
    planted = _table("planted_in_real_rows", "planted shift", "method")
    planted = planted.xs("Gen-ROTDA", level="method").apply(_with_interval, axis=1)
    spikes = _table("robustness_rise", "kind", "method").difference["spikes"]
    _print_text(
        f"""- **On real changes in demand, it hurts a little.** Over {len(same_month)} pairs of
        months, its mean absolute error (MAE) is {mae["Gen-ROTDA"]:.3f} trips. Fine-tuning, which
        uses the same rows and moves none, has {mae["Fine-tuning"]:.3f}. The harm is largest where
        demand grew: up to {same_month.max():.2f} in those pairs, and {harm.max():.2f} across
        seasons.""",
        f"""- **It can help when only the features drift,** as with a faulty counter. We simulated
        that in real rows. If last year's features are too low, moving changes the MAE by
        {planted["features alone, up"]}; if this year's are, by {planted["features alone, down"]}.
        The brackets are 95% intervals.""",
        f"""- **The likely cause: real demand moves the labels too.** With the same two shifts in
        features and labels, the changes are {planted["features and labels, up"]} and
        {planted["features and labels, down"]}. Past counts and labels grow together, so moving only
        the first breaks a link that still held.""",
        f"""- **Trimming guards against spikes.** With spikes in 20% of the unlabelled rows, the
        MAE rises by {spikes["Gen-OTDA"]:.3f} without it, and by
        {spikes["Gen-ROTDA"]:.3f} with it.""",
    )


def scoreboard() -> None:
    claims = _table("claims")
    _print_text(
        f"""Claims 1 and 2 are judged on **{claims.task.iloc[0]}**, and the others on
        **{claims.task.iloc[-1]}**. We call the first our *main task*."""
    )
    case = (" (" + claims.case + ")").where(claims.case != "clean rows", "")
    columns = {
        "": claims.claim,
        "The paper says": claims.paper_says + case,
        "Verdict": "**" + claims.verdict + "**",
        "Its weakest part": claims.measured,
        "Measured [95% interval]": [_with_interval(row, 4) for row in claims.itertuples()],
        "Must be": [f"{row.side} {row.bound:g}" for row in claims.itertuples()],
        "Pairs in which it holds": [
            f"{row.holds} of {row.holds + row.fails}" for row in claims.itertuples()
        ],
    }
    _print_table(pd.DataFrame(columns))


def papers_years() -> None:
    scores = _table("papers_years", "task", "method")
    methods = ["Gen-ROTDA", "Sinkhorn OTDA", "Source-only", "Fine-tuning"]
    table = scores.mae.unstack("task").loc[methods, scores.index.unique("task")]
    bias = scores.bias.unstack("task")
    cells = table.map("{:.3f}".format) + bias.map(" ({:+z.0%})".format)
    cells = cells.loc[methods, table.columns].add_prefix("MAE (bias), ")
    paper = _table("beside_the_paper", "method").iloc[:, 0]
    cells[paper.name] = paper.astype(str)
    _print_table(cells.fillna("").rename_axis("Method").reset_index())


def _print_scores(scores: pd.DataFrame, title: str) -> None:
    columns = {
        title: scores.index,
        "MAE, fractions": scores.mae.map("{:.3f}".format),
        "MAE, whole numbers": scores.mae_whole.map("{:.3f}".format),
        "RMSE": scores.rmse.map("{:.3f}".format),
        "Bias": scores.bias.map("{:+z.0%}".format),
    }
    _print_table(pd.DataFrame(columns))


def what_to_use() -> None:
    _print_scores(_table("few_labels", "method"), "With few labels: the paper's rows")
    every_count = _table("ladder", "step").loc[["Profile mean", "Forecaster (ours)"]]
    _print_scores(every_count, "With every earlier count")
    saved = _saved_by_count_transfer()
    everywhere, untouched = saved.loc["all same-month pairs"], saved.loc["later: untouched"]
    _print_text(
        f"""Over all pairs, [`CountTransfer`](docs/api.md#counttransfer) cuts Gen-ROTDA's MAE of
        whole numbers by {everywhere.mae_whole:.1%} and its RMSE by {everywhere.rmse:.1%}. On the
        pairs that had no part in its design, it is {untouched.mae_whole:.1%} and
        {untouched.rmse:.1%}."""
    )


def _saved_by_count_transfer() -> pd.DataFrame:
    scores = _table("count_summary", "method", "pairs")[["mae_whole", "rmse"]]
    return 1 - scores.loc["CountTransfer (ours)"] / scores.loc["Gen-ROTDA"]


def count_bias() -> None:
    scores = _table("count_by_pair", "task").bias
    same_month = scores.filter(regex=r"→ \d")
    across = scores.drop(same_month.index)
    _print_text(
        f"""Over our {len(same_month)} pairs of months its bias averages {same_month.mean():+z.1%},
        but single pairs run from {same_month.min():+z.0%} to {same_month.max():+z.0%}. Across
        seasons they run from {across.min():+z.0%} to {across.max():+z.0%}."""
    )


def peers() -> None:
    _print_scores(_table("peers", "method", folder="docs"), "Method")


def bias() -> None:
    scores = _table("multi_year_scores").query("method == 'Gen-ROTDA'")
    of_one_month = scores[scores.task.str.contains(r"→ \d")].bias
    _print_text(
        f"""Over our {len(of_one_month)} pairs of months, Gen-ROTDA predicted
        {-of_one_month.max():.0%} to {-of_one_month.min():.0%} too few trips in all."""
    )


def own_data() -> None:
    names = {"mae": "MAE", "mae_whole": "MAE, whole", "rmse": "RMSE", "bias": "bias"}
    oslo = _table("oslo", "method", folder="docs")[list(names)]
    table = oslo.map("{:.3f}".format).assign(bias=oslo.bias.map("{:+z.0%}".format))
    _print_table(table.rename(columns=names).rename_axis("Method").reset_index())


def oslo_daily() -> None:
    ours, last_week, four_weeks = _table("oslo_daily", "method", folder="docs").daily_error
    _print_text(
        f"""A day ahead, that fall is hard for the forecaster too. Over the backtest's 14 days, with
        neither weather nor holidays, its daily totals were off by {ours:.0%} on average. Last
        week's were off by {last_week:.0%}, and the mean of four weeks by {four_weeks:.0%}."""
    )


_OURS = "Forecaster (ours)"
_INFORMED = f"{_OURS}, with weather and holidays"


def forecast_headline() -> None:
    rivals = _table("forecast_rivals", "method", folder="docs")
    days = _table("forecast_days", "method", "kind", folder="docs").loc[_INFORMED, "all"]
    ours, chronos = rivals.loc[_OURS], rivals.loc["Chronos-2"]
    _print_text(
        f"""On days that had no part in its design, its MAE a day ahead is {ours.mae_whole:.3f}.
        Last week's count has {rivals.mae_whole["Same hour last week"]:.3f}, and Chronos-2, a large
        pretrained model, has {chronos.mae_whole:.3f} in
        {chronos.cpu_seconds / ours.cpu_seconds:.0f} times the processor time. With a weather
        forecast and holidays, ours has {rivals.mae_whole[_INFORMED]:.3f}, and a day's total is off
        by {days.daily_error:.1%} on average. See [the results](docs/forecasting.md#results)."""
    )


def forecast_rivals() -> None:
    table = _table("forecast_rivals", "method", folder="docs")
    gaps = table.apply(_with_interval, axis=1).mask(table.index == "Chronos-2", "")
    columns = {
        f"On {table.days.iloc[0]:.0f} days": table.index,
        "MAE, whole numbers": table.mae_whole.map("{:.3f}".format),
        "Minus Chronos-2's [95% interval]": gaps,
        "RMSE": table.rmse.map("{:.3f}".format),
        "Bias": table.bias.map("{:+z.0%}".format),
        "Error of daily totals": table.daily_error.map("{:.1%}".format),
        "CPU seconds a day": table.cpu_seconds.map("{:.1f}".format, "ignore").fillna(""),
    }
    _print_table(pd.DataFrame(columns))


def forecast_days() -> None:
    table = _table("forecast_days", "method", "kind", folder="docs")
    plain, informed = table.loc[_OURS], table.loc[_INFORMED]

    def both(score: str, form: str) -> pd.Series:
        return plain[score].map(form.format) + " → " + informed[score].map(form.format)

    columns = {
        "Days": plain.index + plain.days.map(" ({:.0f})".format),
        "MAE, whole numbers": both("mae_whole", "{:.3f}"),
        "Bias": both("bias", "{:+z.0%}"),
        "Error of daily totals": both("daily_error", "{:.1%}"),
        "Totals inside their interval": both("daily_covered", "{:.0%}"),
    }
    _print_table(pd.DataFrame(columns))


def coral() -> None:
    row = _table("coral", "method", folder="docs").loc["CORAL"]
    _print_text(f"CORAL's MAE minus Fine-tuning's is {_with_interval(row)}.")


def coverage() -> None:
    table = _table("coverage", "world", folder="docs").map("{:.1%}".format)
    _print_table(table.rename_axis("Simulated world").reset_index())


def search() -> None:
    rooms = _table("search", "reading", folder="docs")
    columns = {
        "Claim": rooms.columns.str.removeprefix("claim "),
        f"Readings, of {len(rooms)}, on the paper's side": (rooms > 0).sum(),
        "The most by which it held (trips)": rooms.max().map("{:+z.4f}".format),
    }
    _print_table(pd.DataFrame(columns))


def finalists() -> None:
    table = _table("search_finalists", folder="docs")
    letters = dict(zip(table.reading.unique(), "ABC", strict=False))
    _print_text(*(f"- **{letter}:** {reading}." for reading, letter in letters.items()))
    wide = table.assign(reading=table.reading.map(letters))
    wide = wide.pivot_table("verdict", ["claim", "case"], "reading", aggfunc="first", sort=False)
    _print_table(wide.rename_axis(["Claim", "On"]).reset_index())
