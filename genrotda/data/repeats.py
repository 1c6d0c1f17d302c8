"""Count each trip once, however often it is written down, and add up no counts on a guess.

A ride id identifies a trip. Rows without one can be alike by right: a group rides together, or
two files hold two kinds of bike. So alike rows are repeats only if many come together.
"""

import zoneinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from genrotda.data.files import check_limit
from genrotda.data.gaps import runs
from genrotda.data.ids import NULLS
from genrotda.data.tables import Batch, Table
from genrotda.data.values import DAY, EMPTY, HOUR, MINUTE, SECOND, Rows

ENOUGH_ROWS = 20  # fewer can look like anything
# Two exports overlap if this share of the smaller one's rows, in the time that both cover, is in
# the other too. Times to the second are seldom alike by chance; minutes and hours often are.
_OVERLAP_TO_THE_SECOND, _OVERLAP_ROUNDED = 0.25, 0.6
_COMPARED_WITH = 8  # later exports that hold the same row; all pairs of many would be too many
# Ids that a spreadsheet takes for numbers, and rewrites as 1.73E+48.
_NUMBER_LIKE, _REWRITTEN = r"^(\d+[Ee]\d+|\d{12,})$", r"^\d([.,]\d+)?[Ee][+-]\d+$"


def identify(batch: Batch, rows: Rows, stations: list[np.ndarray]) -> Rows:
    """Each row's `key`, whether it `has_id`, and whether a copy of it may have lost that id.

    Without a ride id, the key holds what else is known of the trip, apart from its start.
    """
    if "ride_id" in batch and "trips" not in batch:
        ids = batch["ride_id"]
        # With the day, ids that start over in every file stay apart.
        key = mix(_hash_text(ids), stations[0], rows["start"].view(np.int64) // DAY)
        lost = pc.or_(pc.match_substring_regex(ids, _REWRITTEN), pc.is_in(ids, pa.array(NULLS)))
        fragile = pc.or_(lost, pc.match_substring_regex(ids, _NUMBER_LIKE))
        return {"key": key, "has_id": ~np.array(lost), "fragile_id": np.array(fragile)}
    traits = stations[:1] if "ride_id" in batch else list(stations)
    if "bike_id" in batch:
        traits.append(_hash_text(pc.replace_substring_regex(batch["bike_id"], r"\.0$", "")))
    elif "trips" in batch:  # flows to one station can be cut across files, so they may add up
        traits.append(rows["trips"])
    elif len(stations) == 1:
        traits.append(np.nan_to_num(rows["seconds"]).round().astype(np.int64))
    never = np.zeros(len(rows["start"]), bool)
    return {"key": mix(*traits), "has_id": never, "fragile_id": never}


def mix(*parts: np.ndarray) -> np.ndarray:
    """One 64-bit hash for each row of these whole numbers."""
    key = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        key = pd.util.hash_array(key + part.astype(np.uint64))
    return key


def _hash_text(text: pa.Array) -> np.ndarray:
    """Hash eight bytes at a time, straight from Arrow's buffer: Python strings are too slow."""
    longest = pc.max(pc.binary_length(text)).as_py() or 1
    check_limit(longest, 128, "bytes in a ride or bike id")
    words = -(-longest // 8)
    padded = pc.ascii_rpad(text, 8 * words, "\0").buffers()[2]
    blocks = np.frombuffer(padded, np.uint64, len(text) * words).reshape(-1, words)
    return mix(*blocks.T[::-1])  # last word first: 0 hashes to 0, so padding does not count


def refuse_reused_ids(rows: Rows) -> None:
    first_rows = pd.DataFrame({name: rows[name][:50_000] for name in ("key", "start", "has_id")})
    starts = first_rows[first_rows.has_id].groupby("key").start
    reused = starts.max() - starts.min() > pd.Timedelta(minutes=1)
    if reused.sum() >= ENOUGH_ROWS and reused.mean() > 0.01:
        raise ValueError(
            "gives one ride id to trips that start at different times. If that column numbers "
            "the bikes, call it 'bike_id' in columns=; otherwise leave it out."
        )


def pasted_trips(rows: Rows) -> np.ndarray:
    """The copies in one table without ids: for a stretch of time, every row is there again."""
    start, seconds = rows["start"].view(np.int64), np.nan_to_num(rows["seconds"]).astype(np.int64)
    row = pd.Series(mix(rows["key"], start, seconds))
    say_too_little = not seconds.any() or len(pd.unique(mix(start % HOUR, seconds))) < 5
    if say_too_little or row.duplicated().sum() < ENOUGH_ROWS:
        return np.zeros(len(row), bool)
    times_written = row.iloc[start.argsort(kind="stable")].value_counts(sort=False)
    copies = pd.Series(1, times_written.index)
    for first, after in zip(*runs(times_written.to_numpy() > 1), strict=True):
        if after - first >= ENOUGH_ROWS:
            copies.iloc[first:after] = np.gcd.reduce(times_written.to_numpy()[first:after])
    is_copy = row.groupby(row).cumcount() % row.map(copies) > 0
    if (start % MINUTE).any() and (share := row[~is_copy].duplicated().mean()) > 0.05:
        raise ValueError(
            f"{share:.0%} of its rows repeat another to the second, and it has no ride ids. To "
            "count them once, pass pd.read_csv(path, dtype=str).drop_duplicates(). To count them "
            "all, number the rows in a column ride_id."
        )
    return is_copy.to_numpy()


def pasted_counts(counts: pd.DataFrame, table: Table) -> np.ndarray:
    """The copies in one table of counts. Refuse any other second count for one place and time."""
    keys = ["place", "start"]
    several = counts[counts.duplicated(keys, keep=False)]
    hours = several.start.dt.floor("h")
    if hours.nunique() <= 2 * hours.dt.year.nunique() and (several.groupby(keys).size() == 2).all():
        repeated = [hour for hour in hours.unique() if _clocks_change(hour, table.options.timezone)]
        several = several[~hours.isin(repeated)]
    differ = several[several.groupby(keys).trips.transform("nunique") > 1]
    may_be_kinds = table.unused_names and len(several) < ENOUGH_ROWS
    if len(differ) or (len(several) and (may_be_kinds or counts.trips.max() == 1)):
        time = (differ if len(differ) else several).start.min()
        names, others = table.names("start", "station_id", "end_station_id"), table.unused_names
        hint = "" if table.names("station_id") else " Or add 'station_id' to columns=."
        raise ValueError(
            f"has several counts for one station at {time}. Its other columns are {others[:40]}. "
            "Pass a DataFrame with one count for each. If the rows are kinds, such as arrivals or "
            f"a total, choose one: table[table[{(others or ['kind'])[0]!r}] == <kind>]. If they "
            f"are revisions: table.drop_duplicates({names}, keep='last'). If they count different "
            f"trips: table.groupby({names}, as_index=False)[{table.names('trips')}]"
            f".sum(skipna=False).{hint}"
        )
    return counts.index.isin(several.index[several.duplicated(keys)])


def _clocks_change(hour: pd.Timestamp, zone: str | None) -> bool:
    """Whether the clocks change in this hour: in `zone` or, without one, anywhere."""
    time = hour.to_pydatetime()
    zones = map(zoneinfo.ZoneInfo, [zone] if zone else zoneinfo.available_timezones())
    return any(zone.utcoffset(time) != zone.utcoffset(time.replace(fold=1)) for zone in zones)


def find_repeats(rows: Rows, tables: pd.DataFrame) -> np.ndarray:
    """Which rows repeat another. `tables` has each table's `label`, `export` and `has_totals`."""

    def these(chosen: np.ndarray, *names: str) -> pd.DataFrame:
        columns = {name: rows[name][chosen] for name in ("start", "trips", "table", *names)}
        columns["export"] = tables.export.to_numpy(np.int32)[columns["table"]]
        return pd.DataFrame(columns, np.flatnonzero(chosen), copy=False)

    key, has_id, fragile = rows["key"], rows["has_id"], rows["fragile_id"]
    repeat, is_total = rows["is_repeat"], tables.has_totals.to_numpy()[rows["table"]]
    ordered = key[has_id]
    ordered.sort()  # far smaller than a hash table of all ids
    if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
        suspects = pd.Series(key).isin(twice).to_numpy() & has_id
        repeat[suspects] = pd.Series(key[suspects]).duplicated()
    if tables.has_totals.sum() > 1:
        repeat[_repeated_totals(these(is_total, "station", "is_repeat"), tables.label)] = True

    # If a spreadsheet has spoiled some ids, their intact copies are known by station and time.
    without_id = ~has_id | (fragile & (fragile & ~has_id).any())
    key[fragile] = rows["station"][fragile]
    counted = ~repeat & (rows["trips"] > 0)
    others = counted & without_id & ~is_total
    if tables.export[pd.unique(rows["table"][others])].nunique() > 1:
        repeat[others] = _repeats_between_exports(these(others, "key"))
    if is_total.any() and not is_total.all():
        trips = these(counted & ~repeat & ~is_total, "station")
        _refuse_totals_of(trips, these(counted & is_total, "station"), tables.label)
    return repeat


def _repeated_totals(rows: pd.DataFrame, labels: pd.Series) -> pd.Index:
    """Where several tables count the same station and time, they must agree, and one is kept."""
    keys = ["station", "start"]
    busy = rows.start.where(rows.trips > 0).groupby(rows.table)
    rows["inside"] = rows.start.between(busy.transform("min"), busy.transform("max"), "neither")
    rows = rows[rows.duplicated(keys, keep=False) & ~rows.is_repeat]
    rows = rows.assign(trips=rows.groupby([*keys, "table"]).trips.transform("sum"))
    rows = rows.sort_values("trips", ascending=False, kind="stable")
    fullest = rows.groupby(keys).transform("first")

    # An export that was cut within an hour has a lower count at its own end.
    was_cut = ~rows.inside & (fullest.inside | (rows.trips == 0))
    clashes = rows[(rows.trips != fullest.trips) & (rows.trips != EMPTY) & ~was_cut]
    if len(clashes):
        first = clashes.start.idxmin()
        raise ValueError(
            f"{labels[rows.table[first]]} and {labels[fullest.table[first]]} give "
            f"different counts for one station at {rows.start[first]}. Leave one of them out, or "
            "take the hours that both cover out of the older one. If they count different trips, "
            "add them up: pd.concat(map(pd.read_csv, files)).groupby([<time>, <station>], "
            "as_index=False)[<count>].sum(skipna=False). If each file is one station, "
            "give it a column station_id."
        )
    return rows.index[rows.table != fullest.table]


def _repeats_between_exports(rows: pd.DataFrame) -> np.ndarray:
    """Among exports that overlap, alike rows count as often as the fullest one has them."""
    rows["start"] = rows.start.astype(np.int64)
    has_seconds = (rows.start % MINUTE > 0).groupby(rows.export).any().all()
    if not has_seconds:  # one export may have lost them
        rows["start"] = rows.start // MINUTE * MINUTE
    # Copies may round their times differently, so starts up to a second apart are alike.
    key, start = rows.key.to_numpy(), rows.start.to_numpy()
    order = np.lexsort((start, key))
    is_new = (np.diff(key[order]) != 0) | (np.diff(start[order]) > SECOND)
    rows["alike"] = pd.Series(np.append(0, is_new.cumsum()), rows.index[order])
    groups = rows.groupby(["alike", "export"], as_index=False)
    held = groups.agg({"trips": "sum", "start": "first"})

    held["family"] = _families(held, _OVERLAP_TO_THE_SECOND if has_seconds else _OVERLAP_ROUNDED)
    fullest_first = held.sort_values("trips", ascending=False, kind="stable")
    return fullest_first.duplicated(["alike", "family"]).sort_index().to_numpy()[groups.ngroup()]


def _families(held: pd.DataFrame, overlap: float) -> np.ndarray:
    """For each row, a number that its export shares with all exports that overlap with it."""
    alike, export, trips = (held[name].to_numpy() for name in ("alike", "export", "trips"))
    shared = sparse.csr_array((export.max() + 1,) * 2)  # rows that two exports hold equally often
    for step in range(1, _COMPARED_WITH + 1):
        equal = (alike[step:] == alike[:-step]) & (trips[step:] == trips[:-step])
        pairs = export[:-step][equal], export[step:][equal]
        shared += sparse.csr_array((np.ones(equal.sum()), pairs), shared.shape)

    starts = {number: np.sort(times) for number, times in held.groupby("export").start}
    links = sparse.lil_array(shared.shape)
    for (one, other), count in shared.todok().items():
        a, b = starts[one], starts[other]
        both_cover = [max(a[0], b[0]), min(a[-1], b[-1]) + 1]
        smaller = min(np.diff(np.searchsorted(times, both_cover))[0] for times in (a, b))
        links[one, other] = count / max(smaller, 1) >= overlap
    return connected_components(links, directed=False)[1][export]


def _refuse_totals_of(trips: pd.DataFrame, totals: pd.DataFrame, labels: pd.Series) -> None:
    """Someone saved the counts beside the trips that they were made from."""
    counted = trips.groupby(["station", trips.start.dt.floor("h")]).trips.sum().rename("counted")
    both = totals.assign(start=totals.start.dt.floor("h")).merge(counted.reset_index())
    for _, rows in both.groupby("export"):
        agree = rows.trips == rows.counted
        if agree.sum() >= ENOUGH_ROWS and agree.mean() >= _OVERLAP_ROUNDED:
            name = labels[rows.table.iloc[0]]
            raise ValueError(f"{name} holds counts of trips that another file lists. Leave it out.")
