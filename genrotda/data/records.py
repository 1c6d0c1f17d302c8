"""Turn a table's text into compact typed rows, and refuse those that cannot be right."""

from collections import Counter, defaultdict
from copy import copy
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genrotda.data import layouts, repeats, values
from genrotda.data.files import Source, check_limit
from genrotda.data.ids import as_number, full_spellings
from genrotda.data.repeats import ENOUGH_ROWS
from genrotda.data.tables import Batch, Table
from genrotda.data.values import DAY, HOUR, MINUTE, Rows

MAX_STATIONS = 100_000
WHOLE_SYSTEM = "all"  # the station of a table that names none
_NO_STATION, _AT_DEPOT = -1, -2
_TIME_ADVICE = "Write times as 2025-03-01 08:15:00, and check dayfirst and for shifted columns."


class Records:
    """The `rows` of one table that have a station and start in the month asked for."""

    def __init__(self, source: Source, table: Table) -> None:
        self.label, self.export = source.label, source.export
        self.ids: dict[str, int] = {}  # the number of each station, in rows["station"]
        self.account: Counter[str] = Counter()
        self.other_months: set[str] = set()
        self._dropped: dict[str, Counter[str]] = defaultdict(Counter)  # by the month of the row
        self.has_totals = False  # whether each row holds all trips of its station and time
        self._number = cache(self._new_number)  # each batch has the same stations
        batches: list[Rows] = []
        for batch in table:
            batch.setdefault("station_id", pa.repeat(WHOLE_SYSTEM, len(batch["start"])))
            if not batches:
                lat, lng = pd.DataFrame(_position(batch)).dropna().median()
                ids = batch["station_id"].to_pandas()
                self.operator = layouts.recognise(table.match.operators, ids, lat, lng)
            batches.append(self._convert(batch, table))
        if table.malformed > self.account["rows read"]:
            raise ValueError(f"most rows do not have the header's {len(table.header)} fields.")
        self.account.update({"rows read": table.malformed, "malformed": table.malformed})
        self.rows = _concatenate(batches)

        has_counts = "trips" in table.match.roles
        _check_time_of_day(self.rows["start"].view(np.int64), has_counts)
        if has_counts:
            self.has_totals = _check_counts(self.rows, table)
        elif len(self.rows["start"]) >= ENOUGH_ROWS:
            _check_trips(self.rows, table)

    def by_month(self) -> dict[str, Self]:
        """For each month in the table, the records that reading it for that month would give."""
        parts = {}
        months = self.rows["start"].astype("M8[M]").view(np.int64)
        for number, chosen in pd.Series(months).groupby(months).indices.items():
            month = str(np.datetime64(int(number), "M"))
            parts[month] = part = copy(self)
            part.rows = {name: column[chosen] for name, column in self.rows.items()}
            part.account = self._dropped[month] + self._dropped["NaT"]
            part.account["malformed"] = self.account["malformed"]
            others = self.account["rows read"] - len(chosen) - part.account.total()
            part.account.update({"rows read": self.account["rows read"], "another month": others})
        self.rows = {}  # so that no row is in memory twice
        return parts

    def _new_number(self, text: str) -> int:
        if station := layouts.spelled(text, self.operator):
            return self.ids.setdefault(station, len(self.ids))
        return _AT_DEPOT if station is None else _NO_STATION

    def _convert(self, batch: Batch, table: Table) -> Rows:
        places = [batch["station_id"]]
        if "end_station_id" in batch and ("trips" in batch or "ride_id" not in batch):
            places.append(batch["end_station_id"])
        numbers = [values.each_distinct(text, self._number, "int32") for text in places]
        check_limit(len(self.ids), MAX_STATIONS, "stations", "Check the station column.")
        station, (start, instant) = numbers[0], table.times(batch["start"])
        values.refuse(batch["start"], np.isnat(start) & (station >= 0), "start time", _TIME_ADVICE)
        keep = self._sort_out(start, station, table.options.month)

        rows = {"station": station, "start": start, **_position(batch)}
        rows["is_repeat"] = np.zeros(len(start), bool)
        rows["minutes"] = np.zeros(len(start), np.int8)  # for which a count covers its station
        if "trips" in batch:
            rows["place"] = repeats.mix(*(pd.util.hash_array(np.array(text)) for text in places))
            rows["trips"] = values.counts(batch["trips"], keep)
            rows["seconds"] = np.full(len(start), np.nan, np.float32)
        else:
            rows["trips"] = np.ones_like(station)
            rows["seconds"] = _seconds(batch, table, instant, keep).astype(np.float32)
        # `007` and `7` may turn out to be one station, so they give a trip the same key.
        hashes = np.array([*map(hash, map(as_number, self.ids)), _AT_DEPOT, _NO_STATION])
        rows |= repeats.identify(batch, rows, [hashes[number] for number in numbers])
        return rows if keep.all() else {name: column[keep] for name, column in rows.items()}

    def _sort_out(self, start: np.ndarray, station: np.ndarray, month: str | None) -> np.ndarray:
        """Which rows to keep. The others go into the account, under the first reason that fits."""
        reasons = {"no start time": np.isnat(start)}
        if month is not None:
            first, after = (np.datetime64(str(pd.Period(month, "M") + n), "us") for n in (0, 1))
            reasons["another month"] = (start < first) | (start >= after)
            others = np.unique(start[reasons["another month"]].astype("M8[M]"))
            self.other_months.update(others.astype(str))
        reasons |= {"no start station": station == _NO_STATION, "depot": station == _AT_DEPOT}
        keep = np.ones(len(start), bool)
        for reason, applies in reasons.items():
            self.account[reason] += int((applies & keep).sum())
            if month is None:
                months, counts = np.unique(
                    start[applies & keep].astype("M8[M]"), return_counts=True
                )
                for its_month, count in zip(months, counts, strict=True):
                    self._dropped[str(its_month)][reason] += int(count)
            keep &= ~applies
        self.account["rows read"] += len(start)
        return keep


def join(tables: list[Records]) -> tuple[Rows, pd.Index]:
    """The rows of all tables, each with its `table`'s number; and the sorted ids of `station`."""
    in_use = (np.array(list(table.ids))[pd.unique(table.rows["station"])] for table in tables)
    full = full_spellings(in_use)
    ids = pd.Index(sorted(set(full.values())), "str")
    check_limit(len(ids), MAX_STATIONS, "stations", "Check the station column.")
    for number, table in enumerate(tables):
        renumbered = ids.get_indexer(list(map(full.get, table.ids))).astype(np.int32)
        table.rows["station"] = renumbered[table.rows["station"]]
        table.rows["table"] = np.full_like(
            table.rows["station"], number, np.min_scalar_type(number)
        )
    return _concatenate([table.rows for table in tables]), ids


def _concatenate(parts: list[Rows]) -> Rows:
    """Empty the parts into one, column by column, so that no row is in memory twice."""
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def _seconds(batch: Batch, table: Table, began: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """How long each trip lasted: as stated or, failing that, from its two times."""
    seconds = np.full(len(began), np.nan)
    if "end" in batch:
        seconds = (table.times(batch["end"])[1] - began) / np.timedelta64(1, "s")
        if np.isnan(seconds).all():
            values.refuse(batch["end"], keep, "end time", _TIME_ADVICE)
    for role, per_second in ("seconds", 1), ("milliseconds", 1000):
        if role in batch:
            # "1,200" is 1200 s in one country and 1.2 s in another; the two times settle it.
            stated = values.numbers(pc.replace_substring(batch[role], ",", "?")) / per_second
            seconds = np.where(np.isnan(stated), seconds, stated)
    return seconds


def _position(batch: Batch) -> Rows:
    if "lat" in batch and "lng" in batch:
        return values.coordinates(batch["lat"], batch["lng"])
    return dict.fromkeys(("lat", "lng"), np.full(len(batch["station_id"]), np.nan))


def _check_time_of_day(start: np.ndarray, has_counts: bool) -> None:
    days = np.ptp(start) // DAY if len(start) else 0
    many_trips = len(start) >= ENOUGH_ROWS and not has_counts
    if (days or many_trips) and not (start % DAY).any():
        raise ValueError(
            "has dates but no time of day: everything starts at midnight. If the time has a "
            "column of its own, name both: columns={'start': ['<date>', '<time>'], ...}."
        )
    hours = np.sort(pd.unique(start % DAY // HOUR))
    step = np.gcd.reduce(np.diff(hours))
    if has_counts and len(hours) >= 4 and np.ptp(hours) >= 18 and step > 1:
        raise ValueError(f"has one count for every {step} hours. Pass trips, or counts per hour.")
    if set(hours) == set(range(1, 13)) and days >= 2:
        raise ValueError(
            "has hours from 1 to 12 only, so its AM and PM are lost. If they have a column of "
            "their own, name it last: columns={'start': ['<date>', '<time>', '<AM or PM>'], ...}."
        )


def _check_trips(rows: Rows, table: Table) -> None:
    if not (rows["start"].view(np.int64) % (5 * MINUTE)).any():
        others = [name for name in table.unused_names if name]
        if others and not table.names("end", "seconds", "milliseconds", "ride_id", "bike_id"):
            raise ValueError(
                "has rounded times, so its rows may be counts. Add 'trips' to columns=; its other "
                f"columns are {others[:40]}. If each row is one trip, name its 'end', 'seconds', "
                "'ride_id' or 'bike_id', or pass a DataFrame without those columns."
            )
        if not np.nan_to_num(rows["seconds"] % 300).any():
            rows["seconds"][:] = np.nan  # times this coarse cannot show that a trip was short
    limit = min(table.options.min_seconds, 60)  # a higher one may well drop most trips
    if limit > 0 and (share := (rows["seconds"] < limit).mean()) > 0.5:
        raise ValueError(
            f"{share:.0%} of its trips seem to last under {limit:g} seconds. Check that 'end' or "
            "'seconds' in columns= names the right column: a date with its time, or seconds. To "
            "count every trip, pass min_seconds=0."
        )
    if rows["has_id"].any():
        repeats.refuse_reused_ids(rows)
    else:
        rows["is_repeat"] = repeats.pasted_trips(rows)


def _check_counts(rows: Rows, table: Table) -> bool:
    """Note the time that each count covers. Return whether it has all of its station's trips."""
    counts = pd.DataFrame({name: rows[name] for name in ("station", "start", "trips")})
    start = rows["start"].view(np.int64)
    offset = pd.Series(start % (5 * MINUTE))
    on_time = offset.isin(offset.mode().head(1)).to_numpy()
    is_regular = on_time.sum() > 0.9 * len(start)  # or its rows are events, such as groups
    counts["place"] = rows.pop("place")
    if is_regular or (counts.trips > 1).any():
        rows["is_repeat"] = repeats.pasted_counts(counts, table)
    changes = counts[counts.trips > 0].sort_values("start").groupby("station").trips.diff()
    if (changes > 0).sum() > 50 * ((changes < 0).sum() + 1):
        raise ValueError(
            "has counts that only rise, like the readings of a meter. Pass their differences: "
            "-table.groupby(<station>)[<count>].diff(-1), with the rows in the order of time."
        )
    has_totals = is_regular and "end_station_id" not in table.match.roles
    if has_totals:
        rows["minutes"][on_time] = _steps(rows["station"][on_time], start[on_time]) // MINUTE
    elif (counts.trips == 0).any():
        rows["minutes"][:] = 60
    return has_totals


def _steps(station: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The time from count to count, by station and day: a counter may go from quarters to hours."""
    days = pd.Series(start).groupby([station, start // DAY])
    day, steps = days.ngroup().to_numpy(), np.full(days.ngroups, HOUR)
    np.gcd.at(steps, day, start - days.transform("min").to_numpy())
    shown = pd.Series(steps, days.size().index).where(days.size() >= 4)
    shortest = np.gcd(np.gcd.reduce(np.diff(start)), HOUR)
    return shown.groupby(level=0).ffill().fillna(shortest).to_numpy()[day]
