"""The forecaster's tables: the counts that it is given, and the rows that it forecasts."""

import pandas as pd

from genrotda.data.checks import check_demand, without_strays
from genrotda.data.demand import read_stations
from genrotda.data.sources import Input
from genrotda.data.times import skipped_hours

_COLUMNS = ["station_id", "hour", "trips", "lat", "lng"]


def checked(demand: pd.DataFrame, name: str) -> pd.DataFrame:
    check_demand(demand, name)
    table = demand.reindex(columns=_COLUMNS).astype({"station_id": str, "trips": float})
    table.attrs = {"timezone": demand.attrs.get("timezone")}
    return table


def joined(spans: dict[str, pd.DataFrame | None]) -> pd.DataFrame:
    """The spans as one table. They may overlap, if they agree there."""
    tables = [checked(span, name) for name, span in spans.items() if span is not None and len(span)]
    if not tables:
        raise ValueError("Both tables are empty.")
    if len(tables) == 1:
        return tables[0]
    both = pd.concat(tables, ignore_index=True).drop_duplicates(["station_id", "hour", "trips"])
    if both.duplicated(["station_id", "hour"]).any():
        raise ValueError("The two tables give different counts for the same station and hour.")
    both.attrs = tables[-1].attrs
    return both


def rows_ahead(demand: pd.DataFrame, horizon: int, new_stations: Input | None) -> pd.DataFrame:
    """Each station of the last day, and each new one, in each of the next `horizon` hours."""
    end = demand.hour.max()
    hours = pd.date_range(end, periods=horizon + 2, freq="h")[1:]
    hours = hours[~skipped_hours(hours, demand.attrs.get("timezone"))][:horizon]

    last_day = without_strays(demand[demand.hour > end - pd.Timedelta(days=1)])
    stations = last_day[["station_id"]].drop_duplicates()
    if new_stations is not None:
        new = read_stations(new_stations, "new_stations")
        unplaced = new.station_id[new.lat.isna() | new.lng.isna()]
        if len(unplaced):
            raise ValueError(f"The new station {unplaced.iloc[0]!r} needs a lat and a lng.")
        stations = pd.concat([stations.astype(str), new]).drop_duplicates("station_id")
    return stations.merge(pd.DataFrame({"hour": hours}), how="cross")
