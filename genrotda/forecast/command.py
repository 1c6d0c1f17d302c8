"""`genrotda forecast` and `genrotda backtest`: files in, a CSV out.

The libraries take seconds to load, so they are imported only once the options are parsed.
"""

import argparse
import json
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from genrotda import forecast

if TYPE_CHECKING:
    from pandas import DataFrame

_SCORES_EXPLAINED = """
mae_whole, rmse, bias: of the station-hours. daily_error: the mean error of a whole day's total.
covered, daily_covered: the share that lay inside the 90% interval.
A dash: not observed, or no forecast covers a whole day."""


def forecast_command(arguments: list[str]) -> None:
    parser = _parser("forecast", "Forecast each station's trips in the hours after PATH ends.")
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="FILE", help="the CSV to write")
    add("--new-stations", type=Path, metavar="FILE", help="also forecast: station_id, lat, lng")
    options = parser.parse_args(arguments)
    forecaster, demand, weather = _read(options)

    forecaster.fit(demand, weather=weather)
    hours, days = forecast.daily_forecast(forecaster, demand, weather, options.new_stations)
    _write(options, hours, days)
    end = hours.counts_end.iloc[0]
    print(f"The counts end at {end:%Y-%m-%d %H:%M}. The whole city, with a 90% interval:\n")
    _print_days(days.drop(columns="counts_end"))
    covered = set(hours.station_id)
    print(f"\nWrote {options.out}. Stations: {len(covered):,}.")
    if gone := [station for station in forecast.left_out(demand) if station not in covered]:
        print(f"Left out, with no counts in the last week: {', '.join(gone)}.")
    _warn_if_old(end, options.hours, demand.attrs["timezone"])


def backtest_command(arguments: list[str]) -> None:
    parser = _parser("backtest", "Make that forecast again on the last days of PATH, and score it.")
    add = parser.add_argument
    add("--out", type=Path, metavar="FILE", help="a CSV of every station-hour")
    add("--days", type=int, default=7, help="how many forecasts (default: 7)")
    add("--at", type=int, default=0, metavar="HOUR", help="when each day's counts end (default: 0)")
    options = parser.parse_args(arguments)

    result = forecast.backtest(*_read(options), options.days, options.at)
    _write(options, result.hours, result.days)
    ends = result.days.counts_end
    print(f"Days with enough counts around them: {ends.nunique()}, of {options.days} asked for.")
    if skipped := (ends.max() - ends.min()).days + 1 - ends.nunique():
        print(f"Days between them that were closed, or lack counts: {skipped}.")
    print("The whole city, with a 90% interval:\n")
    _print_days(result.days.assign(counts_end=ends.dt.strftime("%m-%d %H:%M")))
    print(f"\n{result.scores.reset_index().round(3).to_string(index=False, na_rep='-')}")
    print(_SCORES_EXPLAINED)


def _parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"genrotda {command}", None, description, allow_abbrev=False)
    add = parser.add_argument
    add("paths", type=Path, nargs="+", metavar="PATH", help="files or folders of trips or counts")
    add("--hours", type=int, default=24, help="1 to 48 hours ahead (default: 24)")
    add("--weather", type=Path, metavar="FILE", help="by the hour: the past, and the hours ahead")
    add("--holidays", metavar="US", help="a country, a region (US-NJ), or dates with commas")
    add("--totals", type=Path, metavar="FILE", help="a CSV of the city's daily totals")

    add = parser.add_argument_group("reading PATH, as in read_demand").add_argument
    add("--timezone", metavar="ZONE", help="the city's, such as Europe/Oslo")
    add("--stations", type=Path, metavar="FILE", help="positions: station_id, lat, lng")
    add("--columns", type=_json, metavar="JSON", help="""such as '{"start": "Out"}'""")
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="01/02/2025 is in February")
    add("--encoding", metavar="NAME", help="of CSV files that are not UTF-8, such as cp1252")
    return parser


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        message = """write JSON, with double quotes inside: '{"start": "Out"}'"""
        raise argparse.ArgumentTypeError(message) from None


def _read(options: Any) -> tuple[Any, "DataFrame", "DataFrame | None"]:
    """The forecaster, the counts and the weather. A typing mistake does not wait for the files."""
    from genrotda.data.demand import read_demand, read_weather

    if not 1 <= options.hours <= forecast.MAX_HORIZON:
        raise ValueError(f"--hours must be from 1 to {forecast.MAX_HORIZON}, not {options.hours}.")
    forecast.check_holidays(options.holidays)
    _check_outputs(options)

    reading = "timezone", "stations", "columns", "dayfirst", "encoding"
    demand = read_demand(options.paths, **{name: getattr(options, name) for name in reading})
    weather = None
    if options.weather:
        weather = read_weather(options.weather, demand.attrs["timezone"], options.dayfirst)
    return forecast.DemandForecaster(options.hours, options.holidays), demand, weather


def _check_outputs(options: Any) -> None:
    others = [getattr(options, name, None) for name in ("weather", "stations", "new_stations")]
    taken = [_full(path) for path in [*options.paths, *others] if path]
    for out in map(_full, filter(None, [options.out, options.totals])):
        if out.exists() and not out.is_file():
            raise ValueError(f"{out} is not a file. Name a CSV file to write.")
        if out in taken:
            raise ValueError(f"{out} is named twice. An output may not replace another file.")
        if out.suffix.lower() in (".xlsx", ".parquet", ".zip", ".gz", ".json"):
            raise ValueError(f"{out} would hold CSV. End its name with .csv.")
        if folders := [path for path in taken if path in out.parents]:
            raise ValueError(
                f"{out} lies in {folders[0]}, so the next run would read it as input. "
                "Write it to another folder."
            )
        taken.append(out)


def _full(path: Path) -> Path:
    return path.expanduser().resolve()


def _write(options: Any, hours: "DataFrame", days: "DataFrame") -> None:
    from genrotda.output import write_whole

    wanted = [(options.out, hours), (options.totals, days.assign(day=days.day.dt.date))]
    write_whole({_full(path): table for path, table in wanted if path})


def _print_days(days: "DataFrame") -> None:
    readable = days.assign(day=days.day.dt.strftime("%a %Y-%m-%d"))
    print(readable.to_string(index=False, na_rep="-", float_format="{:.0f}".format))


def _warn_if_old(counts_end: datetime, hours: int, timezone: str | None) -> None:
    from pandas import Timestamp

    age = (Timestamp.now(timezone).tz_localize(None) - counts_end).total_seconds() / 3600
    if age < min(hours, 24):
        return
    ago = f"{age / 24:,.0f} days" if age >= 48 else f"{age:.0f} hours"
    part = "All" if age >= hours else "Much"
    print(
        f"Warning: the counts ended {ago} ago, at {counts_end:%Y-%m-%d %H:%M}. "
        f"{part} of this forecast is for hours that have passed. Add newer counts.",
        file=sys.stderr,
    )
