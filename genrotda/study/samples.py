"""A task holds the rows of each role, and a seed draws a sample from them."""

from dataclasses import dataclass, replace
from typing import Self

import joblib
import numpy as np
import pandas as pd

from genrotda.study.abnormal import spoil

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
        """The same task, with this share of its unlabelled rows made abnormal."""
        return replace(self, abnormal_kind=kind, abnormal_share=share)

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
