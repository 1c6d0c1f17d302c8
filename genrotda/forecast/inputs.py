"""The forecaster's tables: the counts and the weather that it is given, and the rows ahead."""

import warnings

import numpy as np
import pandas as pd

from genrotda.counts.poisson import DAY, ONE_DAY, ONE_HOUR
from genrotda.data.demand import Weather, read_lists, read_weather, with_ids_of
from genrotda.data.files import Input
from genrotda.data.gaps import MISSING_AT_AN_END, MISSING_INSIDE, closed_days
from genrotda.data.ids import check_demand, with_same_ids, without_strays
from genrotda.data.values import skipped_hours
from genrotda.forecast.matrix import CountMatrix

GONE_AFTER = 7 * ONE_DAY  # until then, a station's counts may only be late
FEWEST_WEATHER_HOURS, FEW_WEATHER_HOURS = 3 * DAY, 14 * DAY
_FARTHEST_KM = 100
_ATTRS = ["timezone", "stray_stations"]


class CountsWarning(UserWarning):
    """The forecast is made, but it leaves out a count or a station."""


def plain(demand: pd.DataFrame) -> pd.DataFrame:
    """Only what the model uses."""
    table = demand.reindex(columns=["station_id", "hour", "trips", "lat", "lng"])
    table.attrs = {name: demand.attrs[name] for name in _ATTRS if name in demand.attrs}
    return table.astype({"trips": float})


def extended(demand: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    """With more rows at its end. `pd.concat` alone would drop the `attrs`."""
    both = pd.concat([demand, more], ignore_index=True)
    both.attrs = demand.attrs
    return both


def joined(spans: dict[str, pd.DataFrame | None]) -> pd.DataFrame:
    """The spans as one table. They may overlap, if they agree there."""
    given = {name: span for name, span in spans.items() if span is not None and len(span)}
    if not given:
        raise ValueError("Both tables are empty.")
    for name, span in given.items():
        check_demand(span, name)
    tables = with_same_ids(*map(plain, given.values()))
    if len(tables) == 1:
        return tables[0]
    both = pd.concat(tables, ignore_index=True).drop_duplicates(["station_id", "hour", "trips"])
    if both.duplicated(["station_id", "hour"]).any():
        raise ValueError("The two tables give different counts for the same station and hour.")
    both.attrs = tables[-1].attrs
    return both


def with_closed_days(demand: pd.DataFrame) -> pd.DataFrame:
    """Add the zeros of the days that are closed every week, as `read_demand` does."""
    time, times = pd.factorize(demand.hour)
    hourly = pd.Series(np.bincount(time, demand.trips.fillna(0)), times).sort_index()
    daily = hourly.groupby(hourly.index.normalize()).sum()
    missing = closed_days(daily).difference(daily.index) if daily.any() else daily.index[:0]
    if hourly.index[-1].hour < hourly.index.hour.max():  # the last day is not over
        missing = missing[missing < hourly.index[-1]]
    if missing.empty:
        return demand
    hours = pd.DataFrame({"new_hour": missing.repeat(DAY)})
    hours["new_hour"] += hours.index % DAY * ONE_HOUR
    # Each new hour takes its stations from the last hour that has rows.
    hours["hour"] = hourly.index[hourly.index.searchsorted(hours.new_hour) - 1]
    zeros = hours.merge(demand).assign(hour=lambda rows: rows.pop("new_hour"), trips=0)
    return extended(demand, zeros[demand.columns])


def completed(demand: pd.DataFrame, history: pd.DataFrame) -> pd.DataFrame:
    """Mend a table that was read from the last few hours alone, by the day before it.

    Such a file names only the stations that had a trip, and is too short to show where it ends.
    """
    first, last = demand.hour.min(), demand.hour.max()
    if last - first >= 2 * ONE_DAY:
        return demand
    day_before = without_strays(history[history.hour.between(first - ONE_DAY, first, "left")])

    with_trips = demand.hour[demand.trips > 0]
    kept = pd.Series(True, demand.index)
    for silent in demand.hour < with_trips.min(), demand.hour > with_trips.max():
        same_hours = day_before.hour.dt.hour.isin(demand.hour[silent].dt.hour)
        if day_before.trips[same_hours].sum() >= MISSING_AT_AN_END:
            kept &= ~silent

    unnamed = day_before[~day_before.station_id.isin(demand.station_id)]
    in_these_hours = unnamed.trips.where(unnamed.hour.dt.hour.isin(demand.hour[kept].dt.hour), 0)
    unnamed = unnamed[in_these_hours.groupby(unnamed.station_id).transform("sum") < MISSING_INSIDE]
    stations = unnamed[["station_id", "lat", "lng"]].drop_duplicates("station_id")
    zeros = stations.merge(demand.hour[kept].drop_duplicates(), how="cross").assign(trips=0)
    return extended(demand[kept], zeros)


def last_weeks(demand: pd.DataFrame, history: pd.DataFrame) -> pd.DataFrame:
    """Two weeks of both, so that the newest file may lack a station. Warns of those that went."""
    first = demand.hour.max() - 2 * GONE_AFTER
    both = pd.concat(table[table.hour > first] for table in (history, demand))
    strays = [*history.attrs.get("stray_stations", []), *demand.attrs.get("stray_stations", [])]
    both.attrs = demand.attrs | {"stray_stations": strays}
    if lately := left_out(both):
        message = f"No forecast for {lately}: they have had no counts for a week."
        warnings.warn(message, CountsWarning, stacklevel=2)
    return both


def left_out(demand: pd.DataFrame) -> list[str]:
    """The stations that get no forecast, with the one that went last first."""
    last = without_strays(demand).groupby("station_id").hour.max().sort_values(ascending=False)
    return list(last.index[last <= demand.hour.max() - GONE_AFTER])


def rows_ahead(demand: pd.DataFrame, horizon: int, new_stations: Input | None) -> pd.DataFrame:
    """Each station of the last week, and each new one, in each of the next `horizon` hours."""
    end = demand.hour.max()
    hours = pd.date_range(end, periods=horizon + 2, freq="h")[1:]
    hours = hours[~skipped_hours(hours, demand.attrs.get("timezone"))][:horizon]

    stations = without_strays(demand[demand.hour > end - GONE_AFTER]).drop_duplicates("station_id")
    ids = stations[["station_id"]]
    files = read_lists(new_stations, "--new-stations or new_stations")
    for listed in (table for file in files for table in file.stations):
        new = with_ids_of(stations, listed).query("station_id not in @ids.station_id")
        _check_places(new, stations)
        ids = pd.concat([ids, new]).drop_duplicates("station_id")
    return ids.merge(pd.DataFrame({"hour": hours}), how="cross")


def _check_places(new: pd.DataFrame, known: pd.DataFrame) -> None:
    for station in new.itertuples():
        if np.isnan([station.lat, station.lng]).any():
            raise ValueError(f"The new station {station.station_id!r} needs a lat and a lng.")
        north = known.lat - station.lat
        east = (known.lng - station.lng) * np.cos(np.radians(station.lat))
        km = 111 * np.hypot(north, east).min()
        if km > _FARTHEST_KM:
            raise ValueError(
                f"The new station {station.station_id!r} is over {_FARTHEST_KM} km from all "
                "the others. Check its lat and lng."
            )


def as_matrix(rows: pd.DataFrame, past: pd.DataFrame | None = None) -> CountMatrix:
    """Both tables as one. Its `hour`, `station` and `faulty` begin with those of `rows`."""
    table = rows if past is None or past.empty else extended(rows, past)
    matrix = CountMatrix(with_closed_days(table))
    warn_of_faulty(rows[matrix.faulty[: len(rows)]])
    return matrix


def warn_of_faulty(rows: pd.DataFrame) -> None:
    newest = rows.nlargest(5, "hour").itertuples()
    named = "; ".join(f"{row.trips:.0f} at {row.station_id!r}, {row.hour}" for row in newest)
    if named:
        message = f"Took {len(rows):,} count(s) to be faulty, and used the usual count: {named}."
        warnings.warn(message, CountsWarning, stacklevel=2)


def past_weather(weather: Weather, counts: pd.DataFrame) -> pd.DataFrame:
    """Up to the last count. The forecaster learns from the hours that have both."""
    weather = read_weather(weather, counts.attrs.get("timezone"))
    covered = weather[weather.hour.isin(counts.hour.unique())].drop(columns="hour").count()
    problem = f"The weather's {covered.idxmin()} covers {covered.min()} hours of the counts"
    advice = "Give the weather of past days too: if you can, of a year."
    if covered.min() < FEWEST_WEATHER_HOURS:
        raise ValueError(f"{problem}, and needs {FEWEST_WEATHER_HOURS}. {advice}")
    if covered.min() < FEW_WEATHER_HOURS:
        warnings.warn(f"{problem}, which teach little. {advice}", stacklevel=3)
    return weather[weather.hour <= counts.hour.max()]


def weather_through(hours: pd.Series, earlier: pd.DataFrame, weather: pd.DataFrame) -> pd.DataFrame:
    """The `earlier` weather, then this one up to the last of `hours`, which it must all cover."""
    if absent := [name for name in earlier if name not in weather]:
        raise ValueError(f"The weather lacks {', '.join(absent)}, which the fit had.")
    missing = pd.DatetimeIndex(hours.unique()).difference(weather.dropna().hour).sort_values()
    if len(missing):
        raise ValueError(
            f"The weather lacks {len(missing):,} of the hours asked for, from "
            f"{missing[0]:%Y-%m-%d %H:%M} to {missing[-1]:%Y-%m-%d %H:%M}. "
            "Each of them needs a row, with a value in every column."
        )
    both = pd.concat([earlier, weather[earlier.columns]]).groupby("hour", as_index=False).last()
    return both[both.hour <= hours.max()]
