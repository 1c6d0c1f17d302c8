"""Tables and sentences on what was read, and on how two periods differ."""

import pandas as pd

from genrotda.data.ids import without_strays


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
