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


def verdicts() -> None:
    claims = _table("claims")
    notebooks = ["05_main_results", "06_multi_year", "07_robustness", "08_ablation"]
    links = zip(claims.experiment, notebooks, strict=True)
    intervals = claims.apply(_with_interval, axis=1, digits=4)
    verdict = claims.verdict.str.partition(". ")
    columns = {
        "Experiment": [f"[{name}](notebooks/{notebook}.ipynb)" for name, notebook in links],
        "The paper says": claims.paper_says,
        "We measure [95% interval]": intervals + ". " + claims["we measure"],
        "Verdict": "**" + verdict[0] + ".** " + verdict[2],
    }
    _print_table(pd.DataFrame(columns))


def findings() -> None:
    residual = _table("residual_features", "method").mae
    by_pair = _table("residual_by_pair", "task")
    harm = by_pair["Gen-ROTDA"] - by_pair["Fine-tuning"]
    harm_left = by_pair["Gen-ROTDA, residual"] - by_pair["Fine-tuning, residual"]
    marches, same_month = (harm_left.filter(regex=names) for names in (r"Mar \d+ → \d", r"→ \d"))
    planted = _table("planted_in_real_rows", "planted shift", "method")
    planted = planted.xs("Gen-ROTDA", level="method").apply(_with_interval, axis=1)
    _print_text(
        f"""- **On real changes in demand, moving hurts a little.** Over {len(same_month)} pairs of
        months, Gen-ROTDA's MAE is {residual["Gen-ROTDA"]:.3f}. Fine-tuning, which uses the same
        rows and moves none, has {residual["Fine-tuning"]:.3f}.""",
        f"""- **It can help when only the features drift,** as with a faulty counter. We simulated
        that in real rows. If last year's features are too low, moving changes the MAE by
        {planted["features alone, up"]}. If its labels are lower too, as when demand really grows,
        the change is {planted["features and labels, up"]}.""",
        f"""- **Residual features, another reading of the paper, help only in places.** With them,
        moving changes the mean MAE by {same_month.mean():+z.4f} in place of
        {harm[same_month.index].mean():+z.4f}. On the Marches it is {marches.mean():+z.4f}, but on
        {same_month.idxmax()} it is {same_month.max():+z.4f}.""",
    )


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
    of_one_month = scores.bias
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
        "The paper's finding": rooms.columns,
        f"Readings, of {len(rooms)}, on the paper's side": (rooms > 0).sum(),
        "The most by which it held (trips)": rooms.max().map("{:+z.4f}".format),
    }
    _print_table(pd.DataFrame(columns))
