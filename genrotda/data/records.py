"""Turn a table's text into compact typed records, and count what is left out."""

import threading
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genrotda.data import ids, limits, values
from genrotda.data.identity import identify, mix
from genrotda.data.operators import UNKNOWN, Operator, recognise
from genrotda.data.options import Options
from genrotda.data.tables import Batch, Table
from genrotda.data.times import TimeReader

Rows = dict[str, np.ndarray]  # equally long arrays

WHOLE_SYSTEM = "all"  # the station of a table that names none
_NO_STATION, _AT_DEPOT = -1, -2
_TIME_ADVICE = "Write times as 2025-03-01 08:15:00, and check dayfirst and for shifted columns."


class StationNumbers:
    """A number for each station, shared by the threads that read the files."""

    def __init__(self) -> None:
        self.by_id: dict[str, int] = {}
        self._families: dict[str, int] = {}
        self._family_of: list[int] = []
        self._by_spelling: dict[Operator, dict[str, int]] = {}
        self._lock = threading.Lock()

    def of(self, text: pa.Array, operator: Operator) -> np.ndarray:
        """Negative for no station and for depots."""
        coded = text.dictionary_encode()
        spellings = coded.dictionary.to_pylist()
        with self._lock:
            known = self._by_spelling.setdefault(operator, {})
            for spelling in set(spellings).difference(known):
                known[spelling] = self._number(spelling, operator)
        return np.array([known[s] for s in spellings], np.int32)[coded.indices.to_numpy()]

    def families(self, numbers: np.ndarray) -> np.ndarray:
        """The same for `007` and `7`, which may turn out to be one station."""
        return np.array([*self._family_of, _AT_DEPOT, _NO_STATION])[numbers]

    def _number(self, spelling: str, operator: Operator) -> int:
        station = operator.spell(ids.station_id(spelling))
        if not station:
            return _NO_STATION
        if operator.is_depot(station):
            return _AT_DEPOT
        limits.check(len(self.by_id), limits.MAX_STATIONS, "stations", "Check the station column.")
        if station not in self.by_id:
            family = self._families.setdefault(ids.as_number(station), len(self.by_id))
            self._family_of.append(family)
        return self.by_id.setdefault(station, len(self.by_id))


@dataclass
class Records:
    """What one table gave."""

    label: str = ""
    rows: Rows = field(default_factory=dict)
    has_totals: bool = False  # each row holds all trips of its station and time
    account: Counter[str] = field(default_factory=Counter)
    other_months: set[str] = field(default_factory=set)
    operator: Operator = UNKNOWN


def read_records(table: Table, options: Options, stations: StationNumbers) -> Records:
    """The rows of `table` that have a station and start in the month asked for."""
    records, batches = Records(), list[Rows]()
    clock = TimeReader(
        lambda: (batch["start"] for batch in table),
        options.timezone,
        options.dayfirst,
        table.match.dayfirst,
    )
    for batch in table:
        batch.setdefault("station_id", pa.repeat(WHOLE_SYSTEM, len(batch["start"])))
        if not batches:
            records.operator = _operator(table, batch)
        batches.append(_convert(batch, clock, options.month, stations, records))

    malformed = table.sheet.malformed
    if malformed > records.account["rows read"]:
        raise ValueError(f"most rows do not have the header's {len(table.header.names)} fields.")
    if not batches:
        raise ValueError("has a header but no rows.")
    records.account.update({"rows read": malformed, "malformed": malformed})
    records.rows = join(batches)
    return records


def join(batches: list[Rows]) -> Rows:
    """Empty the batches into one, column by column, so that no row is in memory twice."""
    return {name: np.concatenate([b.pop(name) for b in batches]) for name in list(batches[0])}


def join_spellings(tables: list[Records], stations: StationNumbers) -> None:
    """Give one number to a station whose id lost its zeros in some of the tables."""
    names = np.array(list(stations.by_id))
    spellings = ids.full_spellings(names[pd.unique(table.rows["station"])] for table in tables)
    numbers = np.array(
        [stations.by_id[spellings.get(name, name)] for name in stations.by_id], np.int32
    )
    for table in tables:
        table.rows["station"] = numbers[table.rows["station"]]


def _operator(table: Table, batch: Batch) -> Operator:
    centre = pd.DataFrame(_position(batch)).dropna().median()
    return recognise(table.match.operators, batch["station_id"].to_pandas(), centre.lat, centre.lng)


def _convert(
    batch: Batch, clock: TimeReader, month: str | None, stations: StationNumbers, records: Records
) -> Rows:
    station = stations.of(batch["station_id"], records.operator)
    start, instant = clock.read(batch["start"])
    values.refuse(batch["start"], np.isnat(start) & (station >= 0), "start time", _TIME_ADVICE)
    keep = _sort_out(start, station, month, records)

    rows = {"station": station, "start": start, **_position(batch)}
    rows["is_repeat"] = np.zeros(len(start), bool)
    rows["minutes"] = np.zeros(len(start), np.int8)  # for which a count covers its station
    if "trips" in batch:
        places = (batch[role] for role in ("station_id", "end_station_id") if role in batch)
        rows["written_as"] = mix(*(pd.util.hash_array(np.array(text)) for text in places))
        rows["trips"] = values.counts(batch["trips"], keep)
        rows["seconds"] = np.full(len(start), np.nan, np.float32)
    else:
        rows["trips"] = np.ones_like(station)
        rows["seconds"] = _seconds(batch, clock, instant, keep).astype(np.float32)
    ends = None
    if "end_station_id" in batch and "ride_id" not in batch:
        ends = stations.families(stations.of(batch["end_station_id"], records.operator))
    rows |= identify(batch, rows, stations.families(station), ends)
    return rows if keep.all() else {name: column[keep] for name, column in rows.items()}


def _sort_out(
    start: np.ndarray, station: np.ndarray, month: str | None, records: Records
) -> np.ndarray:
    """Which rows to keep. The others go into the account, under the first reason that applies."""
    reasons = {"no start time": np.isnat(start)}
    if month is not None:
        first, after = (np.datetime64(str(pd.Period(month, "M") + n), "us") for n in (0, 1))
        reasons["another month"] = (start < first) | (start >= after)
        others = np.unique(start[reasons["another month"]].astype("M8[M]"))
        records.other_months.update(others.astype(str))
    reasons |= {"no start station": station == _NO_STATION, "depot": station == _AT_DEPOT}
    keep = np.ones(len(start), bool)
    for reason, applies in reasons.items():
        records.account[reason] += int((applies & keep).sum())
        keep &= ~applies
    records.account["rows read"] += len(start)
    return keep


def _seconds(batch: Batch, clock: TimeReader, began: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """How long each trip lasted: as stated or, failing that, from its two times."""
    seconds = np.full(len(began), np.nan)
    if "end" in batch:
        seconds = (clock.read(batch["end"])[1] - began) / np.timedelta64(1, "s")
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
