"""The forecaster's tables: the counts that it is given, and the rows that it forecasts."""

import numpy as np
import pandas as pd

from genrotda.data.checks import check_demand, without_strays
from genrotda.data.demand import read_stations
from genrotda.data.observed.system import MISSING_AT_AN_END
from genrotda.data.sources import Input
from genrotda.data.times import skipped_hours

_COLUMNS = ["station_id", "hour", "trips", "lat", "lng"]
_ATTRS = ["timezone", "stray_stations"]
_DAY = pd.Timedelta(days=1)
_FARTHEST_KM = 100


def plain(demand: pd.DataFrame) -> pd.DataFrame:
    """Only what the model uses, in the types that it expects."""
    table = demand.reindex(columns=_COLUMNS).astype({"station_id": str, "trips": float})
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
    if len(tables) == 1:
        return tables[0]
    both = pd.concat(tables, ignore_index=True).drop_duplicates(["station_id", "hour", "trips"])
    if both.duplicated(["station_id", "hour"]).any():
        raise ValueError("The two tables give different counts for the same station and hour.")
    both.attrs = tables[-1].attrs
    return both


def completed(demand: pd.DataFrame, history: pd.DataFrame) -> pd.DataFrame:
    """Mend a table that was read from the last few hours alone, by the day before it.

    Such a file names only the stations that had a trip, and is too short to show where it ends.
    A table that was cut down after reading lacks its rows on purpose, and stays as it is.
    """
    first, last = demand.hour.min(), demand.hour.max()
    as_read = demand.attrs.get("account", {}).get("trips counted") == demand.trips.sum()
    if not as_read or last - first >= 2 * _DAY:
        return demand
    day_before = without_strays(history[history.hour.between(first - _DAY, first, "left")])

    with_trips = demand.hour[demand.trips > 0]
    kept = pd.Series(True, demand.index)
    for silent in demand.hour < with_trips.min(), demand.hour > with_trips.max():
        same_hours = day_before.hour.dt.hour.isin(demand.hour[silent].dt.hour)
        if day_before.trips[same_hours].sum() >= MISSING_AT_AN_END:
            kept &= ~silent

    unnamed = day_before[~day_before.station_id.isin(demand.station_id)]
    stations = unnamed[["station_id", "lat", "lng"]].drop_duplicates("station_id")
    zeros = stations.merge(demand.hour[kept].drop_duplicates(), how="cross").assign(trips=0)
    both = pd.concat([demand[kept], zeros], ignore_index=True)
    both.attrs = demand.attrs
    return both


def rows_ahead(demand: pd.DataFrame, horizon: int, new_stations: Input | None) -> pd.DataFrame:
    """Each station of the last day, and each new one, in each of the next `horizon` hours."""
    end = demand.hour.max()
    hours = pd.date_range(end, periods=horizon + 2, freq="h")[1:]
    hours = hours[~skipped_hours(hours, demand.attrs.get("timezone"))][:horizon]

    last_day = without_strays(demand[demand.hour > end - _DAY])
    stations = last_day[["station_id"]].drop_duplicates()
    if new_stations is not None:
        new = read_stations(new_stations, "new_stations")
        _check_places(new, plain(last_day).drop_duplicates("station_id"))
        stations = pd.concat([stations.astype(str), new]).drop_duplicates("station_id")
    return stations.merge(pd.DataFrame({"hour": hours}), how="cross")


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
