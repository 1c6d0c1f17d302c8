"""The day-ahead forecast beside Chronos-2 and LightGBM: from midnight, for 24 hours, scored alike.

    pip install ".[benchmarks]"
    python benchmarks/forecasting.py PATH [--weather FILE] [--holidays US] [--since 2025-07-01]

PATH holds trips or counts. Every day, each model starts again from the counts before it. Chronos-2
takes about 0.2 s for a station and day, so it and LightGBM run on every third day only.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from rival_forecasters import chronos, chronos_pipeline, lightgbm
from tqdm import tqdm

from genrotda import DemandForecaster, backtest, read_demand
from genrotda.data.demand import read_weather
from genrotda.data.ids import without_strays
from genrotda.forecast.conditions import special_days
from genrotda.forecast.daily import OURS, RIVALS, Backtest, starts_of
from genrotda.forecast.inputs import rows_ahead
from genrotda.study.comparison import interval_over_days

Forecast = Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]
CHRONOS, INFORMED = "Chronos-2", ", with weather and holidays"
SCORES = ["mae_whole", "rmse", "bias", "daily_error"]
RAINY = 0.25  # the mean chance of rain over a day's hours


def ours(
    known: pd.DataFrame, _: pd.DataFrame, weather: pd.DataFrame | None, holidays: str | None
) -> pd.DataFrame:
    return DemandForecaster(24, holidays).fit(known, weather=weather).forecast(known, weather)


def timed(model: Forecast, demand: pd.DataFrame, start: pd.Timestamp) -> tuple[pd.DataFrame, float]:
    """One day's forecast, and the processor's seconds for it. Fitting counts; loading does not."""
    known = demand[demand.hour < start]
    ahead = rows_ahead(known, 24, None)
    if model is chronos:
        chronos_pipeline()
    began = time.process_time()
    forecast = model(known, ahead)
    return forecast.assign(counts_end=start), time.process_time() - began


def on_days(result: Backtest, starts: pd.DatetimeIndex) -> Backtest:
    return Backtest(*(rows[rows.counts_end.isin(starts)] for rows in (result.hours, result.days)))


def beside_rivals(
    models: dict[str, Forecast], demand: pd.DataFrame, starts: pd.DatetimeIndex, result: Backtest
) -> pd.DataFrame:
    """Each model takes the place of ours in `result`, which has the counts and simple rivals."""
    result = on_days(result, starts)
    hours = result.hours.drop(columns=["mean", "median"]).dropna()
    scores, errors = {}, {}
    for name, column in RIVALS.items():
        scores[name] = dict(result.scores.loc[name, SCORES])
        errors[name] = (hours[column].round() - hours.trips).abs().groupby(hours.counts_end).mean()
    for name, model in models.items():
        calls = (delayed(timed)(model, demand, start) for start in tqdm(starts, name, disable=None))
        forecasts, seconds = zip(*Parallel()(calls), strict=True)
        forecast = pd.concat(forecasts)[["counts_end", "station_id", "hour", "mean", "median"]]
        rows = hours.merge(forecast, validate="1:1")
        totals = forecast.groupby(["counts_end", forecast.hour.dt.normalize()])["mean"].sum()
        days = result.days.drop(columns="mean").join(totals, ["counts_end", "day"])
        scores[name] = dict(Backtest(rows, days).scores.loc[OURS, SCORES])
        scores[name]["cpu_seconds"] = sum(seconds) / len(starts)
        errors[name] = (rows["median"] - rows.trips).abs().groupby(rows.counts_end).mean()

    for name, by_day in errors.items():
        scores[name] |= interval_over_days(by_day - errors[CHRONOS])._asdict()
    return pd.DataFrame(scores).T.rename_axis("method").assign(days=len(starts))


def by_kind_of_day(result: Backtest, kinds: dict[str, pd.DatetimeIndex]) -> pd.DataFrame:
    """Our scores on the days of each kind."""
    scores = {}
    for kind, starts in kinds.items():
        part = on_days(result, starts)
        scores[kind] = {"days": len(part.whole_days), **part.scores.loc[OURS]}
    return pd.DataFrame(scores).T.rename_axis("kind")


def kinds_of_day(
    starts: pd.DatetimeIndex, weather: pd.DataFrame | None, holidays: str
) -> dict[str, pd.DatetimeIndex]:
    kinds = {"all": starts, "holidays": starts[special_days(holidays, starts).kind == "holiday"]}
    if weather is not None and "rain_chance" in weather:
        chance = weather.resample("D", on="hour").rain_chance.mean()
        kinds["rain likely"] = starts[chance.reindex(starts) >= RAINY]
    return kinds | {
        str(month): days for month, days in starts.groupby(starts.to_period("M")).items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path")
    parser.add_argument("--weather", metavar="FILE")
    parser.add_argument("--holidays", default="US", help="used with --weather")
    parser.add_argument("--since", type=pd.Timestamp, help="the first day (default: the last 21)")
    parser.add_argument("--every", type=int, default=3, help="days between the rivals' forecasts")
    parser.add_argument("--out", metavar="FOLDER", help="write both tables here")
    options = parser.parse_args()

    demand = without_strays(read_demand(options.path))
    starts = starts_of(demand, horizon=24, days=100_000, at=0)
    starts = starts[starts >= options.since] if options.since else starts[-21:]
    variants = {"": {"weather": None, "holidays": None}}
    weather = None
    if options.weather:
        weather = read_weather(options.weather, demand.attrs["timezone"])
        variants[INFORMED] = {"weather": weather, "holidays": options.holidays}

    models: dict[str, Forecast] = {CHRONOS: chronos}
    kinds = kinds_of_day(starts, weather, options.holidays)
    by_kind = {}
    for suffix, given in variants.items():
        models["LightGBM" + suffix] = partial(lightgbm, **given)
        models[OURS + suffix] = partial(ours, **given)
        forecaster = DemandForecaster(24, given["holidays"])
        result = backtest(forecaster, demand, given["weather"], days=len(starts))
        by_kind[OURS + suffix] = by_kind_of_day(result, kinds)
    every_day = pd.concat(by_kind, names=["method"])
    print(f"Every day\n{every_day.round(3).to_string()}", flush=True)

    some = starts[:: options.every]
    rivals = beside_rivals(models, demand, some, result)
    print("\nBeside the rivals; difference is the MAE minus Chronos-2's")
    print(rivals.round(3).to_string())
    ratio = rivals.loc[OURS] / rivals.loc[CHRONOS].replace(0, float("nan"))
    print(f"Ours over Chronos-2: MAE {ratio.mae_whole:.3f}, CPU time {ratio.cpu_seconds:.3f}")
    if options.out:
        every_day.round(4).to_csv(f"{options.out}/forecast_days.csv")
        rivals.round(4).to_csv(f"{options.out}/forecast_rivals.csv")


if __name__ == "__main__":
    with parallel_config("loky", n_jobs=2, inner_max_num_threads=1):
        main()
