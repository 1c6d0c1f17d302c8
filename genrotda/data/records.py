"""Turn a table's text into compact typed records, and count what is left out."""

import re
import threading
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genrotda.data.duplicates import identify
from genrotda.data.tables import NULLS, Batch, TextTable
from genrotda.data.times import TimeReader

_DEPOT = re.compile(r"SYS\d+|JCSYS|Shop Morgan|Lab - NYC", re.I)
_NO_STATION, _AT_DEPOT = -1, -2


def station_id(text: str) -> str:
    """One spelling for each station: `119.0` is `119`, and `5379.1` is `5379.10`."""
    text = " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())
    if found := re.fullmatch(r"(\d+)[.,](\d+)", text):
        whole, fraction = found[1], found[2].rstrip("0")
        if not fraction:
            return whole
        if len(whole) == 4:
            return f"{whole}.{fraction:0<2}"
    return "" if text in NULLS else text


@dataclass
class Reading:
    """One call of `read_demand`: its options, and the stations met so far."""

    month: pd.Period | None = None
    min_seconds: float = 60
    timezone: str | None = None
    dayfirst: bool | None = None
    stations: dict[str, int] = field(default_factory=dict)
    _spellings: dict[str, int] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def codes(self, text: pa.Array) -> np.ndarray:
        """Station numbers; negative for no station and for depots."""
        coded = text.dictionary_encode()
        spellings = coded.dictionary.to_pylist()
        with self._lock:
            for spelling in set(spellings).difference(self._spellings):
                name = station_id(spelling)
                if not name or _DEPOT.fullmatch(name):
                    self._spellings[spelling] = _AT_DEPOT if name else _NO_STATION
                else:
                    self._spellings[spelling] = self.stations.setdefault(name, len(self.stations))
        return np.array([self._spellings[s] for s in spellings], np.int32)[coded.indices.to_numpy()]


@dataclass
class Records:
    """What one table gave: equally long arrays, and its rows by fate."""

    columns: dict[str, np.ndarray] = field(default_factory=dict)
    account: Counter[str] = field(default_factory=Counter)
    months: set[np.datetime64] = field(default_factory=set)


def read_records(table: TextTable, reading: Reading) -> Records:
    """The rows of `table` that have a station and start in the month asked for."""
    records = Records()
    clock = TimeReader(
        lambda: (batch["start"] for batch in table),
        reading.timezone,
        reading.dayfirst,
        table.dayfirst,
    )
    batches = [_convert(batch, table, clock, reading, records) for batch in table]
    if table.malformed > records.account["rows read"]:
        raise ValueError(f"most rows do not have the header's {len(table.header)} fields.")
    if not records.account["rows read"]:
        raise ValueError("has a header but no rows.")
    records.account.update({"rows read": table.malformed, "malformed": table.malformed})
    records.columns = join(batches)
    records.columns["source"] = np.full(len(records.columns["start"]), table.table.source, np.int16)
    return records


def join(batches: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Empty the batches into one, column by column, so that no row is in memory twice."""
    return {name: np.concatenate([b.pop(name) for b in batches]) for name in list(batches[0])}


def read_positions(table: TextTable) -> pd.DataFrame:
    """A table of stations: `station_id`, `lat`, `lng`."""
    frames = [
        pd.DataFrame({"station_id": map(station_id, b["station_id"].to_pylist()), **_position(b)})
        for b in table
    ]
    if not frames:
        raise ValueError("has a header but no rows.")
    return pd.concat(frames)


def _convert(
    batch: Batch, table: TextTable, clock: TimeReader, reading: Reading, records: Records
) -> dict[str, np.ndarray]:
    # Empty rows, and headers repeated where files were joined, are not rows of data.
    title = table.header[table.roles["station_id"]].strip()
    filler = pc.is_in(batch["station_id"], pa.array(["", title]))
    if filler.true_count:
        titles = pa.array(["", table.header[table.roles["start"]].strip()])
        data = pc.invert(pc.and_(filler, pc.is_in(batch["start"], titles)))
        batch = {role: column.filter(data) for role, column in batch.items()}
    station = reading.codes(batch["station_id"])
    start, instant = clock.read(batch["start"])
    _refuse(batch["start"], np.isnat(start) & (station >= 0), "start time", _TIME_ADVICE)
    reasons = {"no start time": np.isnat(start)}
    if reading.month is not None:
        first, after = (np.datetime64(str(reading.month + n), "us") for n in (0, 1))
        reasons["another month"] = (start < first) | (start >= after)
        records.months.update(pd.unique(start[reasons["another month"]].astype("M8[M]").view(int)))
    reasons |= {"no start station": station == _NO_STATION, "depot": station == _AT_DEPOT}
    keep = np.ones(len(start), bool)
    for reason, applies in reasons.items():
        records.account[reason] += int((applies & keep).sum())
        keep &= ~applies
    records.account["rows read"] += len(start)

    seconds = np.full(len(start), np.nan)
    if "end" in batch and "trips" not in batch:
        seconds = (clock.read(batch["end"])[1] - instant) / np.timedelta64(1, "s")
        if np.isnan(seconds).all():
            _refuse(batch["end"], keep, "end time", _TIME_ADVICE)
    if "seconds" in batch and "trips" not in batch:
        # "1,200" is 1200 s in one country and 1.2 s in another; the two times settle it.
        stated = _numbers(pc.replace_substring(batch["seconds"], ",", "?"))
        seconds = np.where(np.isnan(stated), seconds, stated)
    columns = {
        "station": station,
        "start": start,
        # Negative durations are real trips across the hour that repeats in autumn.
        "short": (seconds >= 0) & (seconds < reading.min_seconds),
        "trips": _counts(batch["trips"], keep) if "trips" in batch else np.ones_like(station),
        **_position(batch),
    }
    ends = None
    if "end_station_id" in batch and "ride_id" not in batch:
        ends = reading.codes(batch["end_station_id"])
    columns |= identify(batch, columns, ends, seconds)
    return columns if keep.all() else {name: values[keep] for name, values in columns.items()}


_TIME_ADVICE = "Write times as 2025-03-01 08:15:00, and check dayfirst and for shifted columns."


def _refuse(text: pa.Array, wrong: np.ndarray, what: str, advice: str) -> None:
    values = text.filter(pa.array(wrong))
    values = values.filter(pc.invert(pc.is_in(values, pa.array(NULLS))))
    if len(values):
        raise ValueError(f"cannot read the {what} {values[0].as_py()[:60]!r}. {advice}")


def _numbers(text: pa.Array) -> np.ndarray:
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.float64()).to_numpy()
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    number = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    return pc.if_else(number, text, "nan").cast(pa.float64()).to_numpy()


def _counts(text: pa.Array, keep: np.ndarray) -> np.ndarray:
    # "1,200" and "1.000" are ambiguous, and an empty count is not a zero.
    whole = pc.match_substring_regex(
        text, r"^(\d{1,9}([.,]0{1,2}|[.,]0{4,})?|\d(\.\d+)?[eE]\+?0?[0-8])$"
    )
    counts = _numbers(pc.if_else(whole, text, "nan"))
    if len(wrong := text.filter(pa.array(keep & (counts != counts.round())))):
        raise ValueError(
            f"cannot read the count {wrong[0].as_py()[:60]!r}. "
            "Counts are whole numbers from 0 up, without thousands separators."
        )
    return np.nan_to_num(counts).astype(np.int32)


def _position(batch: Batch) -> dict[str, np.ndarray]:
    if "lat" not in batch or "lng" not in batch:
        return dict.fromkeys(("lat", "lng"), np.full(len(batch["station_id"]), np.nan))
    position = {}
    for role, limit in ("lat", 90), ("lng", 180):
        values = _numbers(batch[role])
        unusable = ~(np.abs(values) <= limit)
        if unusable.sum() > len(values) / 2:  # a few cannot move a station's median
            _refuse(batch[role], unusable, "coordinate", "Write degrees as -74.03.")
        position[role] = np.where(unusable, np.nan, values)
    null_island = (position["lat"] == 0) & (position["lng"] == 0)
    return {role: np.where(null_island, np.nan, values) for role, values in position.items()}
