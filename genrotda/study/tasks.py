"""The protocol: two demand tables become a task, and a seed draws a sample from its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import joblib
import numpy as np
import pandas as pd

from genrotda.data.ids import check_demand, with_same_ids, without_strays
from genrotda.study.features import CALENDAR, LAG_NAME, TRANSFER, add_features, locate
from genrotda.study.settings import DEFAULT, Protocol

ABNORMAL_KINDS = ("spikes", "noise", "outages")
# The label, and the two columns that scores are grouped by. No method sees them.
HIDDEN = ["trips", "day", "size"]


@dataclass(frozen=True)
class Sample:
    """What one fit sees. `abnormal` marks the unlabelled rows that were replaced."""

    source: pd.DataFrame
    labelled: pd.DataFrame
    unlabelled: pd.DataFrame
    abnormal: np.ndarray

    @property
    def target(self) -> pd.DataFrame:
        """The labelled rows, and then the unlabelled ones."""
        return pd.concat([self.labelled, self.unlabelled])

    def for_fit(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """New copies of `X`, `y` and `sample_domain`."""
        rows = pd.concat([self.source, self.target], ignore_index=True)
        domain = np.where(rows.index < len(self.source), 1, -1)
        return rows.drop(columns=HIDDEN), rows.trips.to_numpy(float, copy=True), domain


@dataclass(frozen=True, eq=False)
class Task:
    """All the rows that each role can draw from, and how many it draws.

    `dataclasses.replace(task, n_labelled=100)` is the same task with fewer labels.
    """

    name: str
    source: pd.DataFrame
    labelled: pd.DataFrame
    unlabelled: pd.DataFrame
    test: pd.DataFrame
    stable: list[str]  # the names of the features A
    transfer: list[str]  # and of the features T
    position_note: str
    n_source: int
    n_labelled: int
    n_unlabelled: int
    abnormal_kind: str = "spikes"
    abnormal_share: float = 0.0  # of the unlabelled rows
    first_seed: int = 0  # where `compare` starts to count seeds

    def draw(self, seed: int) -> Sample:
        """Sample each role. Under one seed, a larger size or share contains the smaller one."""
        source_rng, labelled_rng, unlabelled_rng, noise_rng = np.random.default_rng(seed).spawn(4)
        source = shuffled(self.source, source_rng, self.n_source)
        labelled = shuffled(self.labelled, labelled_rng, self.n_labelled)
        unlabelled = shuffled(self.unlabelled, unlabelled_rng, self.n_unlabelled)
        unlabelled = unlabelled.assign(trips=np.nan)

        abnormal = np.arange(len(unlabelled)) < round(self.abnormal_share * len(unlabelled))
        if abnormal.any():
            lags = unlabelled[self.transfer].to_numpy(float)
            spread = source[self.transfer].std().to_numpy()
            spoiled = spoil(lags, self.abnormal_kind, spread, noise_rng)
            unlabelled[self.transfer] = np.where(abnormal[:, None], spoiled, lags)
        return Sample(source, labelled, unlabelled, abnormal)

    def spoiled(self, kind: str, share: float = 0.2) -> Self:
        """The same task, with this share of unlabelled rows as "spikes", "noise" or "outages"."""
        return replace(self, abnormal_kind=kind, abnormal_share=share)

    def feature_shift(self) -> pd.Series:
        """How far each transfer feature's mean moved before the test, in standard deviations."""
        old = self.source[self.transfer]
        new = pd.concat([self.labelled, self.unlabelled])[self.transfer]
        return (new.mean() - old.mean()) / old.std()

    def split_at_random(self) -> Self:
        """The same task, but each role takes its target rows from all days, not from its own."""
        target = pd.concat([self.labelled, self.unlabelled, self.test])
        mixed = shuffled(target, np.random.default_rng(0), len(target))
        first_unlabelled = len(self.labelled)
        first_test = first_unlabelled + len(self.unlabelled)
        return replace(
            self,
            labelled=mixed[:first_unlabelled],
            unlabelled=mixed[first_unlabelled:first_test],
            test=mixed[first_test:].sort_index(),
        )

    @property
    def station_months(self) -> frozenset[tuple[str, pd.Period]]:
        """Where the rows come from. Tasks that have any of these in common are not independent."""
        return frozenset(
            (station, month)
            for rows in (self.source, self.test)
            for month in pd.period_range(rows.hour.min(), rows.hour.max(), freq="M")
            for station in rows.station_id.unique()
        )

    @property
    def fingerprint(self) -> str:
        """Equal for tasks that give the same samples and the same test. It follows any edit."""
        tables = self.source, self.labelled, self.unlabelled, self.test
        columns = [list(table.dtypes.astype(str).items()) for table in tables]
        rows = [pd.util.hash_pandas_object(table).to_numpy() for table in tables]
        sizes = self.n_source, self.n_labelled, self.n_unlabelled
        abnormal = (self.abnormal_kind, self.abnormal_share) if self.abnormal_share else None
        return joblib.hash([columns, rows, self.stable, self.transfer, sizes, abnormal])


def shuffled(rows: pd.DataFrame, rng: np.random.Generator, size: int) -> pd.DataFrame:
    """The first `size` rows of a random order.

    A row's place comes from its station and hour, not from its number. So two copies of a month
    that differ in a few rows still give nearly the same sample.
    """
    keys = rows[["station_id", "hour"]].astype({"hour": "datetime64[s]"})
    identity = pd.util.hash_pandas_object(keys, index=False).to_numpy()
    salt = rng.integers(2**64, dtype=np.uint64)
    lottery = pd.util.hash_array(identity ^ salt)
    return rows.iloc[np.argsort(lottery, kind="stable")[:size]]


def spoil(lags: np.ndarray, kind: str, spread: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spoil every row of `lags`, which holds log(1 + count). `spread` is the source's."""
    if kind == "spikes":
        return np.log1p(np.exp(lags) * rng.uniform(5, 20, (len(lags), 1)))
    if kind == "noise":
        return lags + rng.normal(0, 5 * spread, lags.shape)
    if kind == "outages":
        return np.zeros_like(lags)
    raise ValueError(f"kind must be one of {ABNORMAL_KINDS}, not {kind!r}.")


def make_task(
    name: str,
    before: pd.DataFrame,
    after: pd.DataFrame,
    protocol: Protocol = DEFAULT,
    anchor_features: Sequence[str] | None = None,
    transfer_features: Sequence[str] | None = None,
) -> Task:
    """Give two demand tables their features, and split the later one by time.

    Returns a `Task`, with the rows `source`, `labelled`, `unlabelled` and `test`, and the names of
    the features A and T in `stable` and `transfer`. For other days or sizes, pass
    ``protocol=Protocol(...)`` from `genrotda.study.settings`, with the keywords of `compare`.
    """
    chosen = [*(anchor_features or []), *(transfer_features or [])]
    more_lags = [lag for lag in chosen if LAG_NAME.fullmatch(lag) and lag not in before]
    lags = list(dict.fromkeys(TRANSFER + more_lags))
    check_demand(before, f"{name}: before")
    check_demand(after, f"{name}: after")
    before, after = with_same_ids(before, after)
    source = _prepare(before, f"{name}: before", lags, protocol.min_trips, until_day=None)
    target = _prepare(after, f"{name}: after", lags, protocol.min_trips, protocol.test_from - 1)
    places, note = locate(source, target)
    source, target = (
        add_features(rows.assign(**{c: rows.station_id.map(places[c]) for c in places}), lags)
        for rows in (source, target)
    )

    unlabelled_from, test_from = protocol.unlabelled_from, protocol.test_from
    task = Task(
        name,
        source=source,
        labelled=target[target.day < unlabelled_from],
        unlabelled=target[target.day.between(unlabelled_from, test_from - 1)],
        test=target[target.day >= test_from],
        stable=list(anchor_features or [*places, *CALENDAR]),
        transfer=list(transfer_features or TRANSFER),
        position_note=note,
        n_source=protocol.n_source,
        n_labelled=protocol.n_labelled,
        n_unlabelled=protocol.n_unlabelled,
    )
    _check_task(task, protocol)
    return task


def _prepare(
    demand: pd.DataFrame, name: str, lags: list[str], min_trips: int, until_day: int | None
) -> pd.DataFrame:
    if taken := [column for column in ["day", "size", *CALENDAR, *lags] if column in demand]:
        raise ValueError(
            f"{name} has columns that the protocol makes itself: {taken}. Rename them."
        )
    rows = active(demand, min_trips, until_day)
    if rows.empty:
        when = f" before day {until_day + 1}" if until_day else ""
        raise ValueError(f"{name}: no station has {min_trips} trips{when}.")
    rows = rows.reset_index(drop=True)
    return rows.assign(lat=rows.get("lat", np.nan), lng=rows.get("lng", np.nan))


def _check_task(task: Task, protocol: Protocol) -> None:
    roles = ("source", "labelled", "unlabelled", "test")
    if empty := [role for role in roles if getattr(task, role).empty]:
        raise ValueError(
            f"{task.name}: no {' and no '.join(empty)} rows. Once its longest lag is known, the "
            f"later period needs days before day {protocol.unlabelled_from} (unlabelled_from), "
            f"from there to day {protocol.test_from - 1}, and from day {protocol.test_from} on."
        )
    if one_sided := set(task.source) ^ set(task.test):
        raise ValueError(f"{task.name}: only one of the two tables has {sorted(one_sided)}.")
    offered = list(task.test.drop(columns=HIDDEN).select_dtypes(["number", "bool"]))
    if absent := [column for column in task.stable + task.transfer if column not in offered]:
        raise ValueError(
            f"{task.name}: {absent} cannot be features. Features are numbers: "
            f"{', '.join(offered)}, or any lag_N or mean_N."
        )
    keys = ["station_id", "hour"]
    if not task.source[keys].merge(task.test[keys]).empty:
        raise ValueError(f"{task.name}: before holds test rows of after. The two must not overlap.")


def day_number(demand: pd.DataFrame) -> pd.Series:
    """1 on the period's first day. A period that opens with closed days starts on the 1st."""
    first = demand.hour.min().normalize()
    if first.day <= 3 and demand.hour.max().to_period("M") == first.to_period("M"):
        first = first.replace(day=1)
    return (demand.hour - first).dt.days + 1


def active(
    demand: pd.DataFrame,
    min_trips: int = DEFAULT.min_trips,
    until_day: int | None = DEFAULT.test_from - 1,
) -> pd.DataFrame:
    """The stations with `min_trips` up to `until_day`, with a `day` and a `size` column.

    A source has no test days, so all its days count: pass None.
    `size` is 0, 1 or 2: the third of the stations that this one is in, by its trips.
    """
    demand = without_strays(demand)
    day = day_number(demand)
    counted = demand if until_day is None else demand[day <= until_day]
    early = counted.groupby("station_id").trips.sum()
    early = early[early >= min_trips]
    size = (3 * (early.rank(method="first") - 1) // max(len(early), 1)).astype(int)
    rows = demand.assign(day=day)[demand.station_id.isin(early.index)]
    return rows.assign(size=rows.station_id.map(size))
