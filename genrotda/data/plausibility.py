"""Catch a table that can be read, but whose result cannot be right.

Each check mends the rows where only one reading is possible, and otherwise says what to pass.
"""

import numpy as np
import pandas as pd

from genrotda.data.identity import mix
from genrotda.data.observed.system import runs
from genrotda.data.records import Rows
from genrotda.data.tables import Table

_ENOUGH_ROWS = 20  # fewer can look like anything
_FIVE_MINUTES, _HOUR, _DAY = 300 * 10**6, 3600 * 10**6, 86_400 * 10**6


def check_plausible(rows: Rows, table: Table, min_seconds: float) -> None:
    start = rows["start"].view(np.int64)
    _check_time_of_day(start, has_counts="trips" in table.match.roles)
    if len(start) < _ENOUGH_ROWS or "trips" in table.match.roles:
        return
    if not (start % _FIVE_MINUTES).any():
        _check_rows_are_trips(table)
        if not np.nan_to_num(rows["seconds"] % 300).any():
            rows["seconds"][:] = np.nan  # times this coarse cannot show that a trip was short
    _check_durations(rows["seconds"], min_seconds)
    if rows["has_id"].any():
        _check_ride_ids(rows)
    else:
        _mark_copies(rows)


def _check_time_of_day(start: np.ndarray, has_counts: bool) -> None:
    several_days = len(start) > 1 and np.ptp(start) >= _DAY
    many_trips = len(start) >= _ENOUGH_ROWS and not has_counts
    if (several_days or many_trips) and not (start % _DAY).any():
        raise ValueError(
            "has dates but no time of day: everything starts at midnight. If the time has a "
            "column of its own, name both: columns={'start': ['<date>', '<time>'], ...}."
        )
    hours = np.sort(pd.unique(start % _DAY // _HOUR))
    step = np.gcd.reduce(np.diff(hours))
    if has_counts and len(hours) >= 4 and np.ptp(hours) >= 18 and step > 1:
        raise ValueError(f"has one count for every {step} hours. Pass trips, or counts per hour.")
    if set(hours) == set(range(1, 13)) and np.ptp(start) >= 2 * _DAY:
        raise ValueError(
            "has hours from 1 to 12 only, so its AM and PM are lost. If they have a column of "
            "their own, name it last: columns={'start': ['<date>', '<time>', '<AM or PM>'], ...}."
        )


def _check_rows_are_trips(table: Table) -> None:
    others = [name for name in table.unused_names if name]
    if others and not table.names("end", "seconds", "milliseconds", "ride_id", "bike_id"):
        raise ValueError(
            "has rounded times, so its rows may be counts. Add 'trips' to columns=; its other "
            f"columns are {others[:40]}. If each row is one trip, name its 'end', 'seconds', "
            "'ride_id' or 'bike_id', or pass a DataFrame without those columns."
        )


def _check_ride_ids(rows: Rows) -> None:
    first_rows = pd.DataFrame({name: rows[name][:50_000] for name in ("key", "start", "has_id")})
    starts = first_rows[first_rows.has_id].groupby("key").start
    reused = starts.max() - starts.min() > pd.Timedelta(minutes=1)
    if reused.sum() >= _ENOUGH_ROWS and reused.mean() > 0.01:
        raise ValueError(
            "gives one ride id to trips that start at different times. If that column numbers "
            "the bikes, call it 'bike_id' in columns=; otherwise leave it out."
        )


def _check_durations(seconds: np.ndarray, min_seconds: float) -> None:
    limit = min(min_seconds, 60)  # a higher one may well drop most trips
    share = (seconds < limit).mean()
    if share > 0.5 and limit > 0:
        raise ValueError(
            f"{share:.0%} of its trips seem to last under {limit:g} seconds. Check that 'end' or "
            "'seconds' in columns= names the right column: a date with its time, or seconds. To "
            "count every trip, pass min_seconds=0."
        )


def _mark_copies(rows: Rows) -> None:
    """A few rows without ids are alike, where a group rode together. Many alike are copies."""
    start, seconds = rows["start"].view(np.int64), np.nan_to_num(rows["seconds"]).astype(np.int64)
    if not seconds.any() or len(pd.unique(mix(start % _HOUR, seconds))) < 5:
        return  # such rows say too little to be told apart
    row = pd.Series(mix(rows["key"], start, seconds))
    if row.duplicated().sum() < _ENOUGH_ROWS:
        return
    copies = row.map(_copies_of(row, start))
    rows["is_repeat"] |= (row.groupby(row).cumcount() % copies > 0).to_numpy()
    to_the_second = (start % (60 * 10**6)).any()
    if to_the_second and (share := row[~rows["is_repeat"]].duplicated().mean()) > 0.05:
        raise ValueError(
            f"{share:.0%} of its rows repeat another to the second, and it has no ride ids. To "
            "count them once, pass pd.read_csv(path, dtype=str).drop_duplicates(). To count them "
            "all, number the rows in a column ride_id."
        )


def _copies_of(row: pd.Series, start: np.ndarray) -> pd.Series:
    """How often each row was pasted in: for a stretch of time, every row is then there again."""
    times_written = row.iloc[start.argsort(kind="stable")].value_counts(sort=False)
    copies = pd.Series(1, times_written.index)
    first, after = runs(times_written.to_numpy() > 1)
    long = after - first >= _ENOUGH_ROWS
    for stretch in map(slice, first[long], after[long]):
        copies.iloc[stretch] = np.gcd.reduce(times_written.to_numpy()[stretch])
    return copies
