"""A 64-bit key for each row, which is the same wherever that trip is written down."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genrotda.data import limits
from genrotda.data.tables import Batch
from genrotda.data.values import NULLS

# Ids that a spreadsheet takes for numbers, and rewrites as 1.73E+48.
_NUMBER_LIKE = r"^(\d+[Ee]\d+|\d{12,})$"
_REWRITTEN = r"^\d([.,]\d+)?[Ee][+-]\d+$"


def identify(
    batch: Batch, rows: dict[str, np.ndarray], station: np.ndarray, ends: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Each row's `key`, whether it `has_id`, and whether a copy of it may have lost that id.

    Without a ride id, the key holds what else is known of the trip, apart from its start.
    """
    never = np.zeros(len(station), bool)
    if "ride_id" in batch and "trips" not in batch:
        ids = batch["ride_id"]
        # With the day, ids that start over in every file stay apart.
        key = mix(_hash_text(ids), station, rows["start"].view(np.int64) // (86_400 * 10**6))
        lost = pc.or_(pc.match_substring_regex(ids, _REWRITTEN), pc.is_in(ids, pa.array(NULLS)))
        fragile = pc.or_(lost, pc.match_substring_regex(ids, _NUMBER_LIKE))
        return {"key": key, "has_id": ~np.array(lost), "fragile_id": np.array(fragile)}
    traits = [station] if ends is None else [station, ends]
    if "bike_id" in batch:
        traits.append(_hash_text(pc.replace_substring_regex(batch["bike_id"], r"\.0$", "")))
    elif "trips" in batch:  # flows to one station can be cut across files, so they may add up
        traits.append(rows["trips"])
    elif ends is None:
        traits.append(np.nan_to_num(rows["seconds"]).round().astype(np.int64))
    return {"key": mix(*traits), "has_id": never, "fragile_id": never}


def mix(*parts: np.ndarray) -> np.ndarray:
    """One hash for each row of these whole numbers."""
    key = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        key = pd.util.hash_array(key + part.astype(np.uint64) + np.uint64(1))
    return key


def _hash_text(text: pa.Array) -> np.ndarray:
    """Hash eight bytes at a time, straight from Arrow's buffer: Python strings are too slow."""
    longest = pc.max(pc.binary_length(text)).as_py() or 1
    limits.check(longest, 128, "bytes in a ride or bike id")
    words = -(-longest // 8)
    padded = pc.ascii_rpad(text, 8 * words, "\0").buffers()[2]
    blocks = np.frombuffer(padded, np.uint64, len(text) * words).reshape(-1, words)
    key = np.zeros(len(text), np.uint64)
    for block in blocks.T[::-1]:  # last word first: 0 hashes to 0, so padding does not count
        key = pd.util.hash_array(key + block)
    return key
