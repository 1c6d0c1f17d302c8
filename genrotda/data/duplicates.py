"""Count each trip once, however many files hold it.

A ride id identifies a trip. Rows without one can be alike by right: a group rides together, or
two files hold two kinds of bike. So alike rows are repeats only between sources that overlap.
Totals of an hour have their own rules, in `counts.py`.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from genrotda.data.records import Rows

_SECOND, _MINUTE = 10**6, 60 * 10**6
# Two sources overlap if this share of the smaller one's rows, in the time that both cover, is in
# the other too. Times to the second are seldom alike by chance; minutes and hours often are.
_OVERLAP_TO_THE_SECOND, _OVERLAP_ROUNDED = 0.25, 0.6
_ENOUGH_ROWS = 20
_COMPARED_WITH = 8  # later sources that hold the same row; all pairs of many would be too many


def find_repeats(rows: Rows, is_total: np.ndarray, labels: dict[int, str]) -> np.ndarray:
    """Which rows repeat an earlier one. `labels` names the sources."""
    key, has_id, fragile = rows["key"], rows["has_id"], rows["fragile_id"]
    repeat = rows["is_repeat"].copy()
    ordered = key[has_id]
    ordered.sort()
    if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
        suspects = np.flatnonzero(pd.Series(key).isin(twice).to_numpy() & has_id)
        repeat[suspects] = pd.Series(key[suspects]).duplicated()

    # If a spreadsheet has spoiled some ids, their intact copies are known by station and time.
    without_id = ~has_id | (fragile & (fragile & ~has_id).any())
    key[fragile] = rows["station"][fragile]
    others = np.flatnonzero(without_id & ~repeat & ~is_total & (rows["trips"] > 0))
    if len(others) and np.ptp(rows["source"][others]):
        table = pd.DataFrame({n: rows[n][others] for n in ("key", "source", "trips", "start")})
        repeat[others] = _repeats_between_sources(table)
    if is_total.any() and not is_total.all():
        _refuse_totals_of_the_same_trips(rows, is_total, ~repeat, labels)
    return repeat


def _repeats_between_sources(rows: pd.DataFrame) -> np.ndarray:
    rows["start"] = rows.start.astype(np.int64)
    has_seconds = (rows.start % _MINUTE > 0).groupby(rows.source).any().all()
    if not has_seconds:  # one source may have lost them
        rows["start"] = rows.start // _MINUTE * _MINUTE
    rows["alike"] = _number_alike(rows.key.to_numpy(), rows.start.to_numpy())
    held = rows.groupby(["alike", "source"], as_index=False).agg({"trips": "sum", "start": "first"})

    pairs = _compare_sources(held)
    linked = pairs[pairs.share >= (_OVERLAP_TO_THE_SECOND if has_seconds else _OVERLAP_ROUNDED)]
    size = rows.source.max() + 1
    links = sparse.coo_array((linked.share, (linked.source, linked.other)), (size, size))
    family = connected_components(links, directed=False)[1]

    # Among sources that overlap, alike rows count as often as the fullest one has them.
    held["family"] = family[held.source]
    fullest = held.sort_values("trips", ascending=False, kind="stable")
    kept = fullest.drop_duplicates(["alike", "family"])
    return ~(rows.alike * size + rows.source).isin(kept.alike * size + kept.source).to_numpy()


def _number_alike(key: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Copies may round their times differently, so starts up to a second apart are alike."""
    order = np.lexsort((start, key))
    new = (np.diff(key[order]) != 0) | (np.diff(start[order]) > _SECOND)
    alike = np.empty(len(key), np.int64)
    alike[order] = np.concatenate([[0], new.cumsum()])
    return alike


def _compare_sources(held: pd.DataFrame) -> pd.DataFrame:
    """A row for each two sources that have alike rows. `share` says how far they are the same."""
    alike, steps = held.alike.to_numpy(), range(1, _COMPARED_WITH + 1)
    earlier = [np.flatnonzero(alike[step:] == alike[:-step]) for step in steps]
    later = [rows + step for rows, step in zip(earlier, steps, strict=True)]
    one = held.iloc[np.concatenate(earlier)].reset_index(drop=True)
    other = held.iloc[np.concatenate(later)].reset_index(drop=True)
    one = one.assign(other=other.source, equal=one.trips == other.trips)
    pairs = one.groupby(["source", "other"], as_index=False).equal.sum()

    starts = {source: np.sort(times) for source, times in held.groupby("source").start}

    def rows_of_the_smaller(a: np.ndarray, b: np.ndarray) -> int:
        both_cover = [max(a[0], b[0]), min(a[-1], b[-1]) + 1]
        return min(np.diff(np.searchsorted(times, both_cover))[0] for times in (a, b))

    sources = zip(pairs.source, pairs.other, strict=True)
    smaller = [rows_of_the_smaller(starts[a], starts[b]) for a, b in sources]
    return pairs.assign(share=pairs.equal / np.maximum(smaller, 1))


def _refuse_totals_of_the_same_trips(
    rows: Rows, is_total: np.ndarray, used: np.ndarray, labels: dict[int, str]
) -> None:
    """Someone saved the counts beside the trips that they were made from."""
    used = used & (rows["trips"] > 0)
    table = pd.DataFrame({name: rows[name][used] for name in ("station", "trips", "source")})
    table["hour"], is_total = rows["start"][used].astype("M8[h]"), is_total[used]
    counted = table[~is_total].groupby(["station", "hour"]).trips.sum().rename("counted")
    both = table[is_total].join(counted, ["station", "hour"], how="inner")
    agree = (both.trips == both.counted).groupby(both.source).agg(["sum", "mean"])
    copies = agree.index[(agree["sum"] >= _ENOUGH_ROWS) & (agree["mean"] >= _OVERLAP_ROUNDED)]
    if len(copies):
        raise ValueError(
            f"{labels[copies[0]]} holds counts of trips that another file lists. Leave it out."
        )
