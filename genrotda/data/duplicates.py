"""Count each trip once, however many files hold it.

A ride id identifies a trip. Rows without one can be alike by right (a group riding together),
so they are compared between sources only: alike rows count as often as one source has them.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genrotda.data.tables import NULLS, Batch

# Ids that a spreadsheet takes for numbers and rewrites as 1.73E+48, before and after.
_NUMBER_LIKE = r"^(\d+([.,]\d+)?[Ee][+-]?\d+|\d{16})$"


def identify(
    batch: Batch, columns: dict[str, np.ndarray], ends: np.ndarray | None, seconds: np.ndarray
) -> dict[str, np.ndarray]:
    """Each row's 64-bit `key`, and flags: `has_id`, `is_total` (of an hour) and `is_repeat`."""
    station, start = columns["station"], columns["start"]
    flags = {name: np.zeros(len(start), bool) for name in ("has_id", "is_total", "is_repeat")}
    if "ride_id" in batch and "trips" not in batch:
        ids = batch["ride_id"]
        # With the day, ids that start over in every file stay apart.
        key = _mix(_hash_text(ids), station, start.view(np.int64) // (86_400 * 10**6))
        weak = pc.or_(pc.match_substring_regex(ids, _NUMBER_LIKE), pc.is_in(ids, pa.array(NULLS)))
        has_id = ~weak.to_numpy(zero_copy_only=False)
        if weak.true_count:
            written = ids.filter(weak)
            rounded = [_as_spreadsheet_shows(text) for text in written.to_pylist()]
            key[~has_id] = _mix(_hash_text(pa.array(rounded)), station[~has_id])
            # An intact id of this kind still tells a row repeated within its own source.
            intact = [text not in NULLS and text.isalnum() for text in written.to_pylist()]
            exact = pd.DataFrame({"id": written.to_pylist(), "start": start[~has_id]})
            flags["is_repeat"][~has_id] = exact.duplicated() & np.array(intact)
        return flags | {"key": key, "has_id": has_id}
    traits = [station] if ends is None else [station, ends]
    if "bike_id" in batch:
        traits.append(_hash_text(pc.replace_substring_regex(batch["bike_id"], r"\.0$", "")))
    elif "trips" in batch:  # flows to one station can be cut across files, so they may add up
        traits += [] if ends is None else [columns["trips"]]
    elif ends is None:
        traits.append(np.nan_to_num(seconds).round().astype(np.int64))
    is_total = np.full(len(start), "trips" in batch and ends is None)
    return flags | {"key": _mix(*traits), "is_total": is_total}


def find_repeats(records: dict[str, np.ndarray]) -> np.ndarray:
    """Which rows repeat an earlier one."""
    key, has_id = records["key"], records["has_id"]
    repeat = records["is_repeat"].copy()
    ordered = key[has_id]
    ordered.sort()
    if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
        rows = np.flatnonzero(pd.Series(key).isin(twice).to_numpy() & has_id)
        repeat[rows] = pd.Series(key[rows]).duplicated()
    rows = np.flatnonzero(~has_id & ~repeat)
    if len(rows) and np.ptp(records["source"][rows]):
        repeat[rows] = _repeats_between_sources(records, rows)
    return repeat


def _repeats_between_sources(records: dict[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    key, source, trips = (records[name][rows] for name in ("key", "source", "trips"))
    start = records["start"][rows].view(np.int64)
    minute = 60 * 10**6
    if not pd.Series(start % minute > 0).groupby(source).any().all():
        start = start // minute * minute  # one source has lost its seconds
    order = np.lexsort((start, key))
    # Copies may round their times differently, so starts up to a second apart are alike.
    new = (np.diff(key[order]) != 0) | (np.diff(start[order]) > 10**6)
    alike = np.empty(len(rows), np.int64)
    alike[order] = np.concatenate([[0], new.cumsum()])
    table = pd.DataFrame({"alike": alike, "source": source, "trips": trips})
    totals = table.groupby(["alike", "source"]).trips.sum()
    stated = totals[totals > 0].groupby("alike")
    unequal = stated.max().index[stated.max() != stated.min()]
    if len(clash := rows[np.isin(alike, unequal) & records["is_total"][rows]]):
        raise ValueError(
            f"Two files give different counts for one station at {records['start'][clash[0]]}. "
            "Keep one of them or, if they count different trips, join them into one file."
        )
    fullest = totals.sort_values(ascending=False, kind="stable").reset_index()
    chosen = fullest.drop_duplicates("alike").set_index("alike").source.sort_index().to_numpy()
    return source != chosen[alike]


def _as_spreadsheet_shows(text: str) -> str:
    if text in NULLS:
        return ""
    number = float(text.replace(",", "."))
    return f"{number:.2E}" if 1e11 <= number < np.inf else text


def _mix(*parts: np.ndarray) -> np.ndarray:
    key = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        key = pd.util.hash_array(key + part.astype(np.uint64) + np.uint64(1))
    return key


def _hash_text(text: pa.Array) -> np.ndarray:
    """Hash eight bytes at a time, straight from Arrow's buffer: Python strings are too slow."""
    words = -(-max(pc.max(pc.binary_length(text)).as_py() or 0, 1) // 8)
    if words > 16:
        raise ValueError("has a ride or bike id longer than the limit of 128 bytes.")
    key = np.zeros(len(text), np.uint64)
    if len(text):
        padded = pc.ascii_rpad(text, 8 * words, "\0").buffers()[2]
        blocks = np.frombuffer(padded, np.uint64, len(text) * words).reshape(-1, words)
        for block in blocks.T[::-1]:  # last word first: 0 hashes to 0, so padding does not count
            key = pd.util.hash_array(key + block)
    return key
