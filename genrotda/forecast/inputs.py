"""The forecaster's tables: the counts that it is given, and the rows that it forecasts."""

import warnings

import numpy as np
import pandas as pd

from genrotda.data.demand import read_lists, with_ids_of
from genrotda.data.files import Input
from genrotda.data.gaps import MISSING_AT_AN_END, MISSING_INSIDE, closed_days
from genrotda.data.ids import check_demand, with_same_ids, without_strays
from genrotda.data.values import skipped_hours

_COLUMNS = ["station_id", "hour", "trips", "lat", "lng"]
_ATTRS = ["timezone", "stray_stations"]
_DAY = pd.Timedelta(days=1)
_HOURS_OF_A_DAY = np.arange(24).astype("m8[h]")
_FARTHEST_KM = 100
GONE_AFTER = pd.Timedelta(days=7)  # until then, a station's counts may only be late


class CountsWarning(UserWarning):
    """The forecast is made, but it leaves out a count or a station."""


def plain(demand: pd.DataFrame) -> pd.DataFrame:
    """Only what the model uses."""
    table = demand.reindex(columns=_COLUMNS).astype({"trips": float})
    table.attrs = {name: demand.attrs[name] for name in _ATTRS if name in demand.attrs}
    return table


def joined(spans: dict[str, pd.DataFrame | None]) -> pd.DataFrame:
    """The spans as one table. They may overlap, if they agree there."""
    tables = []
    for name, span in spans.items():
        if span is not None and len(span):
            check_demand(span, name)
            tables.append(plain(span))
    if not tables:
        raise ValueError("Both tables are empty.")
    tables = with_same_ids(*tables)
    if len(tables) == 1:
        return tables[0]
    both = pd.concat(tables, ignore_index=True).drop_duplicates(["station_id", "hour", "trips"])
    if both.duplicated(["station_id", "hour"]).any():
        raise ValueError("The two tables give different counts for the same station and hour.")
    both.attrs = tables[-1].attrs
    return both


def is_as_read(demand: pd.DataFrame) -> bool:
    return demand.attrs.get("account", {}).get("trips counted") == demand.trips.sum()


def last_weeks(demand: pd.DataFrame, history: pd.DataFrame) -> pd.DataFrame:
    """Two weeks of both, so that a station is not lost when the newest file lacks it."""
    first = demand.hour.max() - 2 * GONE_AFTER
    both = pd.concat(table[table.hour > first] for table in (history, demand))
    strays = [*history.attrs.get("stray_stations", []), *demand.attrs.get("stray_stations", [])]
    both.attrs = demand.attrs | {"stray_stations": strays}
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
    hours = pd.DataFrame({"new_hour": missing.repeat(24) + np.tile(_HOURS_OF_A_DAY, len(missing))})
    hours["hour"] = hourly.index[hourly.index.searchsorted(hours.new_hour) - 1]
    zeros = hours.merge(demand).assign(hour=lambda rows: rows.pop("new_hour"), trips=0)
    both = pd.concat([demand, zeros[demand.columns]], ignore_index=True)
    both.attrs = demand.attrs
    return both


def completed(demand: pd.DataFrame, history: pd.DataFrame) -> pd.DataFrame:
    """Mend a table that was read from the last few hours alone, by the day before it.

    Such a file names only the stations that had a trip, and is too short to show where it ends.
    A table that was cut down after reading lacks its rows on purpose, and stays as it is.
    """
    first, last = demand.hour.min(), demand.hour.max()
    if not is_as_read(demand) or last - first >= 2 * _DAY:
        return demand
    day_before = without_strays(history[history.hour.between(first - _DAY, first, "left")])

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
    both = pd.concat([demand[kept], zeros], ignore_index=True)
    both.attrs = demand.attrs
    return both


def rows_ahead(demand: pd.DataFrame, horizon: int, new_stations: Input | None) -> pd.DataFrame:
    """Each station of the last week, and each new one, in each of the next `horizon` hours."""
    end = demand.hour.max()
    hours = pd.date_range(end, periods=horizon + 2, freq="h")[1:]
    hours = hours[~skipped_hours(hours, demand.attrs.get("timezone"))][:horizon]

    stations = without_strays(demand[demand.hour > end - GONE_AFTER]).drop_duplicates("station_id")
    ids = stations[["station_id"]]
    lists = [table for file in read_lists(new_stations, "new_stations") for table in file.stations]
    for listed in lists:
        new = with_ids_of(stations, listed).query("station_id not in @ids.station_id")
        _check_places(new, plain(stations))
        ids = pd.concat([ids, new]).drop_duplicates("station_id")
    return ids.merge(pd.DataFrame({"hour": hours}), how="cross")


def left_out(demand: pd.DataFrame) -> pd.Index:
    """The stations that get no forecast, with the one that went last first."""
    last = without_strays(demand).groupby("station_id").hour.max().sort_values(ascending=False)
    return last.index[last <= demand.hour.max() - GONE_AFTER]


def warn_of_left_out(recent: pd.DataFrame) -> None:
    lately = left_out(recent)
    if len(lately):
        message = f"No forecast for {list(lately)}: they have had no counts for a week."
        warnings.warn(message, CountsWarning, stacklevel=2)


def warn_of_faulty(rows: pd.DataFrame) -> None:
    newest = rows.nlargest(5, "hour").itertuples()
    named = "; ".join(f"{row.trips:.0f} at {row.station_id!r}, {row.hour}" for row in newest)
    if named:
        message = f"Took {len(rows):,} count(s) to be faulty, and used the usual count: {named}."
        warnings.warn(message, CountsWarning, stacklevel=2)


def _check_places(new: pd.DataFrame, known: pd.DataFrame) -> None:
    known = known.dropna(subset=["lat", "lng"])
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
