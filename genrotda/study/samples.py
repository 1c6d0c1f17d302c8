"""A task holds the rows of each role, and a seed draws a sample from them."""

from dataclasses import dataclass
from functools import cached_property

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

    def draw(self, seed: int) -> Sample:
        """Sample each role. Under one seed, a larger size or share contains the smaller one."""
        source_rng, labelled_rng, unlabelled_rng, noise_rng = np.random.default_rng(seed).spawn(4)
        source = _first_of_shuffled(self.source, self.n_source, source_rng)
        labelled = _first_of_shuffled(self.labelled, self.n_labelled, labelled_rng)
        unlabelled = _first_of_shuffled(self.unlabelled, self.n_unlabelled, unlabelled_rng)
        unlabelled = unlabelled.assign(trips=np.nan)

        abnormal = np.arange(len(unlabelled)) < round(self.abnormal_share * len(unlabelled))
        if abnormal.any():
            lags = unlabelled[self.transfer].to_numpy(float)
            spread = source[self.transfer].std().to_numpy()
            spoiled = spoil(lags, self.abnormal_kind, spread, noise_rng)
            unlabelled[self.transfer] = np.where(abnormal[:, None], spoiled, lags)
        return Sample(source, labelled, unlabelled, abnormal)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for tasks that give the same samples and the same test."""
        tables = self.source, self.labelled, self.unlabelled, self.test
        rows = [(list(table), pd.util.hash_pandas_object(table).to_numpy()) for table in tables]
        sizes = self.n_source, self.n_labelled, self.n_unlabelled
        abnormal = (self.abnormal_kind, self.abnormal_share) if self.abnormal_share else None
        return joblib.hash([rows, self.stable, self.transfer, sizes, abnormal])


def _first_of_shuffled(rows: pd.DataFrame, size: int, rng: np.random.Generator) -> pd.DataFrame:
    return rows.iloc[rng.permutation(len(rows))[:size]]
