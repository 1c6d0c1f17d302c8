"""The protocol: two periods become a task, and a seed draws its samples."""

from dataclasses import dataclass
from functools import cached_property

import joblib
import numpy as np
import pandas as pd

from genrotda.study.features import CALENDAR, TRANSFER, add_features, locate

ABNORMAL_KINDS = ("spikes", "noise", "outages")


@dataclass(frozen=True)
class Sample:
    """What one fit sees. `abnormal` marks the unlabelled rows that were replaced."""

    source: pd.DataFrame
    labelled: pd.DataFrame
    unlabelled: pd.DataFrame
    abnormal: np.ndarray

    def for_fit(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """`X`, `y` and `sample_domain`."""
        rows = pd.concat([self.source, self.labelled, self.unlabelled], ignore_index=True)
        domain = np.where(rows.index < len(self.source), 1, -1)
        return rows.drop(columns="trips"), rows.trips.to_numpy(float), domain


@dataclass(frozen=True)
class Task:
    """All the rows that each role can draw from."""

    name: str
    source: pd.DataFrame
    labelled: pd.DataFrame
    unlabelled: pd.DataFrame
    test: pd.DataFrame
    stable: list[str]
    position_note: str

    @cached_property
    def fingerprint(self) -> str:
        tables = self.source, self.labelled, self.unlabelled, self.test
        rows = [pd.util.hash_pandas_object(table).to_numpy() for table in tables]
        return joblib.hash([rows, self.stable])

    def draw(
        self,
        seed: int,
        n_source: int = 4000,
        n_labelled: int = 500,
        n_unlabelled: int = 1000,
        kind: str = "spikes",
        share: float = 0.0,
    ) -> Sample:
        """Sample each role. Under one seed, a larger size or share contains the smaller one."""
        rngs = np.random.default_rng(seed).spawn(4)
        source, labelled, unlabelled = (
            rows.iloc[rng.permutation(len(rows))[:size]]
            for rows, size, rng in zip(
                (self.source, self.labelled, self.unlabelled),
                (n_source, n_labelled, n_unlabelled),
                rngs[:3],
                strict=True,
            )
        )
        abnormal = np.arange(len(unlabelled)) < round(share * len(unlabelled))
        lags = unlabelled[TRANSFER].to_numpy()
        spoiled = _spoil(lags, kind, source[TRANSFER].std().to_numpy(), rngs[3])
        unlabelled = unlabelled.assign(trips=np.nan)
        unlabelled[TRANSFER] = np.where(abnormal[:, None], spoiled, lags)
        return Sample(source, labelled, unlabelled, abnormal)


def _spoil(lags: np.ndarray, kind: str, spread: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if kind == "spikes":
        return np.log1p(np.exp(lags) * rng.uniform(5, 20, (len(lags), 1)))
    if kind == "noise":
        return lags + rng.normal(0, 5 * spread, lags.shape)
    if kind == "outages":
        return np.zeros_like(lags)
    raise ValueError(f"kind must be one of {ABNORMAL_KINDS}, not {kind!r}.")


def day_number(demand: pd.DataFrame) -> pd.Series:
    """1 on the period's first day. A period that opens with closed days starts on the 1st."""
    first = demand.hour.min().normalize()
    if first.day <= 3 and demand.hour.max().to_period("M") == first.to_period("M"):
        first = first.replace(day=1)
    return (demand.hour - first).dt.days + 1


def active(demand: pd.DataFrame, min_trips: int = 10, until_day: int = 14) -> pd.DataFrame:
    """The stations with `min_trips` before the test days, with a `day` and a `size` column."""
    day = day_number(demand)
    early = demand.trips[day <= until_day].groupby(demand.station_id).sum()
    early = early[early >= min_trips]
    size = (3 * (early.rank(method="first") - 1) // max(len(early), 1)).astype(int)
    rows = demand.assign(day=day)[demand.station_id.isin(early.index)]
    return rows.assign(size=rows.station_id.map(size))


def make_task(
    name: str,
    source: pd.DataFrame,
    target: pd.DataFrame,
    min_trips: int = 10,
    unlabelled_from: int = 8,
    test_from: int = 15,
) -> Task:
    """Split two demand tables by time."""
    source, target = (active(table, min_trips, test_from - 1) for table in (source, target))
    if source.empty or target.empty:
        raise ValueError(f"{name}: no station has {min_trips} trips before day {test_from}.")
    places, note = locate(source, target)
    source, target = (
        add_features(table.drop(columns=["lat", "lng"]).join(places, on="station_id"))
        for table in (source, target)
    )
    roles = {
        "source": source,
        "labelled": target[target.day < unlabelled_from],
        "unlabelled": target[target.day.between(unlabelled_from, test_from - 1)],
        "test": target[target.day >= test_from],
    }
    if empty := [role for role, rows in roles.items() if rows.empty]:
        raise ValueError(
            f"{name}: no {' and no '.join(empty)} rows. The later period needs days before day "
            f"{unlabelled_from}, from there to day {test_from - 1}, and after."
        )
    return Task(name, **roles, stable=[*places.columns, *CALENDAR], position_note=note)
