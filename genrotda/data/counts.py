"""A table of counts is not a list of trips: its rows are never added up on a guess."""

import re
import zoneinfo

import numpy as np
import pandas as pd

from genrotda.data.records import Records, Rows
from genrotda.data.tables import Table
from genrotda.data.values import EMPTY

_MINUTE = 60 * 10**6
_ENOUGH_ROWS = 20  # fewer can be alike by chance
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|all( stations)?", re.I)


def check_counts(records: Records, table: Table, zone: str | None) -> None:
    """Refuse several counts for one time, unless they are copies. Note the time each covers."""
    rows, roles = records.rows, table.match.roles
    start = rows["start"].view(np.int64)
    offset = pd.Series(start % (5 * _MINUTE))
    on_time = offset.isin(offset.mode().head(1)).to_numpy()
    is_regular = on_time.sum() > 0.9 * len(start)  # or its rows are events, such as groups
    if is_regular or (rows["trips"] > 1).any():
        rows["is_repeat"] = _copies(rows, table, zone)
        _refuse_running_totals(rows)
    records.has_totals = is_regular and "end_station_id" not in roles
    if records.has_totals:
        rows["minutes"][on_time] = _steps(rows["station"][on_time], start[on_time]) // _MINUTE
    elif (rows["trips"] == 0).any():
        rows["minutes"][:] = 60
    del rows["written_as"]


def _refuse_running_totals(rows: Rows) -> None:
    counts = pd.DataFrame({name: rows[name] for name in ("station", "start", "trips")})
    changes = counts.query("trips > 0").sort_values("start").groupby("station").trips.diff()
    if (changes > 0).sum() > 50 * ((changes < 0).sum() + 1):
        raise ValueError(
            "has counts that only rise, like the readings of a meter. Pass their differences: "
            "-table.groupby(<station>)[<count>].diff(-1), with the rows in the order of time."
        )


def _steps(station: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The time from count to count, by station and day: a counter may go from quarters to hours."""
    days = pd.Series(start).groupby([station, start // (24 * 60 * _MINUTE)])
    day, steps = days.ngroup().to_numpy(), np.full(days.ngroups, 60 * _MINUTE)
    np.gcd.at(steps, day, start - days.transform("min").to_numpy())
    shown = pd.Series(steps, days.size().index).where(days.size() >= 4)
    shortest = np.gcd(np.gcd.reduce(np.diff(start)), 60 * _MINUTE)
    return shown.groupby(level=0).ffill().fillna(shortest).to_numpy()[day]


def _copies(rows: Rows, table: Table, zone: str | None) -> np.ndarray:
    counts = pd.DataFrame({name: rows[name] for name in ("written_as", "start", "trips")})
    keys = ["written_as", "start"]
    several = counts[counts.duplicated(keys, keep=False)]
    twice = several.groupby(keys).trips.transform("size") == 2
    hours = several.start.dt.floor("h")
    if hours.nunique() <= 2 * hours.dt.year.nunique() and twice.all():
        repeated = [hour for hour in hours.unique() if _clocks_change(hour, zone)]
        several = several[~hours.isin(repeated)]
    differ = several[several.groupby(keys).trips.transform("nunique") > 1]
    may_be_kinds = table.unused_names and len(several) < _ENOUGH_ROWS
    if len(differ) or (len(several) and (may_be_kinds or counts.trips.max() == 1)):
        raise ValueError(_several_counts(table, (differ if len(differ) else several).start.min()))
    return counts.index.isin(several.index[several.duplicated(keys)])


def _clocks_change(hour: pd.Timestamp, zone: str | None) -> bool:
    """Whether the clocks change in this hour: in `zone` or, without one, anywhere."""
    time = hour.to_pydatetime()
    zones = map(zoneinfo.ZoneInfo, [zone] if zone else zoneinfo.available_timezones())
    return any(zone.utcoffset(time) != zone.utcoffset(time.replace(fold=1)) for zone in zones)


def _several_counts(table: Table, time: pd.Timestamp) -> str:
    keys, counts = table.names("start", "station_id", "end_station_id"), table.names("trips")
    others = table.unused_names[:40]
    hint = "" if "station_id" in table.match.roles else " Or add 'station_id' to columns=."
    return (
        f"has several counts for one station at {time}. Its other columns are {others}. "
        "Pass a DataFrame with one count for each. If the rows are kinds, such as arrivals or a "
        f"total, choose one: table[table[{(others or ['kind'])[0]!r}] == <kind>]. If they are "
        f"revisions: table.drop_duplicates({keys}, keep='last'). If they count different trips: "
        f"table.groupby({keys}, as_index=False)[{counts}].sum(skipna=False).{hint}"
    )


def mark_repeated_totals(tables: list[Records]) -> None:
    """Where several tables count the same station and time, they must agree, and one is kept."""
    if len(tables) < 2:
        return
    keys = ["station", "start"]
    frames = [pd.DataFrame({n: t.rows[n] for n in [*keys, "trips", "is_repeat"]}) for t in tables]
    rows = pd.concat(frames, keys=range(len(tables)), names=["table", "row"]).reset_index()
    busy = rows.start.where(rows.trips > 0).groupby(rows.table)
    rows["inside"] = rows.start.between(busy.transform("min"), busy.transform("max"), "neither")
    rows = rows[rows.duplicated(keys, keep=False) & ~rows.is_repeat]
    held = rows.groupby([*keys, "table"], as_index=False).agg({"trips": "sum", "inside": "all"})
    held = held.sort_values("trips", ascending=False, kind="stable")
    fullest = held.groupby(keys).transform("first")

    # An export that was cut within an hour has a lower count at its own end.
    was_cut = ~held.inside & (fullest.inside | (held.trips == 0))
    clashes = held[(held.trips != fullest.trips) & (held.trips != EMPTY) & ~was_cut]
    if len(clashes):
        first = clashes.start.idxmin()
        raise ValueError(
            f"{tables[held.table[first]].label} and {tables[fullest.table[first]].label} give "
            f"different counts for one station at {held.start[first]}. Leave one of them out, or "
            "take the hours that both cover out of the older one. If they count different trips, "
            "add them up: pd.concat(map(pd.read_csv, files)).groupby([<time>, <station>], "
            "as_index=False)[<count>].sum(skipna=False). If each file is one station, "
            "give it a column station_id."
        )
    not_needed = held.loc[held.table != fullest.table, [*keys, "table"]]
    for table, repeats in rows.merge(not_needed).groupby("table"):
        tables[table].rows["is_repeat"][repeats.row] = True


def refuse_total_station(counts: np.ndarray, ids: pd.Series) -> None:
    """`counts` is stations by hours. A row of totals would count every trip twice."""
    system = counts.sum(axis=0)
    is_total = ids.map(_TOTAL.fullmatch).notna().to_numpy() & (len(ids) > 1)
    if len(ids) > 2 and len(np.unique(system)) >= 5:
        is_total |= ((2 * counts == system) & (counts > 0)).sum(axis=1) > 0.8 * (system > 0).sum()
    if is_total.any():
        name = ids[is_total].iloc[0]
        raise ValueError(
            f"The station_id {name!r} seems to be the total of the other stations. Pass a "
            f"DataFrame without it: table[table[<station column>] != {name!r}]."
        )
