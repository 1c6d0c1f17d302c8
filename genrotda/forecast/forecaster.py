"""`DemandForecaster`: a profile, a residual learner and a count distribution."""

from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from genrotda.data.checks import check_demand, without_strays
from genrotda.data.times import skipped_hours
from genrotda.forecast.learner import Design, ResidualLearner
from genrotda.forecast.panel import Panel
from genrotda.forecast.profile import weekly_profile
from genrotda.forecast.signals import signals

MAX_TRAINING_ROWS = 400_000
_COLUMNS = ["station_id", "hour", "trips", "lat", "lng"]


class DemandForecaster(BaseEstimator):
    """Forecast each station's trips per hour, with an interval. Ours, not the paper's.

    All tables are as `read_demand` gives them: zeros included, and no row where nothing was
    observed.

    Parameters
    ----------
    horizon : int from 1 to 24
        Each prediction uses only counts that are at least this many hours older.

    Attributes
    ----------
    history_ : the counts given to `fit`; those before a table's first hour precede it
    learner_ : the fitted `ResidualLearner`
    """

    history_: pd.DataFrame
    learner_: ResidualLearner

    def __init__(self, horizon: int = 1) -> None:
        self.horizon = horizon

    def fit(
        self, last_year: pd.DataFrame | None, this_year_so_far: pd.DataFrame | None = None
    ) -> Self:
        """Learn from two spans of any length. Either may be None or empty."""
        if not isinstance(self.horizon, Integral) or not 1 <= self.horizon <= 24:
            raise ValueError(f"horizon must be a whole number from 1 to 24, not {self.horizon!r}.")
        spans = {"last_year": last_year, "this_year_so_far": this_year_so_far}
        tables = [_checked(t, name) for name, t in spans.items() if t is not None and len(t)]
        if not tables:
            raise ValueError("Both tables are empty.")
        history = pd.concat(tables, ignore_index=True).drop_duplicates(
            ["station_id", "hour", "trips"]
        )
        if history.duplicated(["station_id", "hour"]).any():
            raise ValueError("The two tables give different counts for the same station and hour.")
        history = history.sort_values(["hour", "station_id"], ignore_index=True)
        self.learner_ = ResidualLearner().fit(self._design(history, _training_rows(history)))
        self.history_ = history
        return self

    def design(self, demand: pd.DataFrame) -> Design:
        """The profile and the signals behind each row of `demand`."""
        return self._design_after_history(_checked(demand, "demand"))

    def predict(self, demand: pd.DataFrame) -> pd.DataFrame:
        """Each station-hour of `demand`, in its order, from counts `horizon` hours older.

        Returns `station_id`, `hour`, `mean`, `median`, and a 90% interval from `low` to `high`.
        """
        return self._summarise(demand, self.design(demand))

    def forecast(self, demand: pd.DataFrame) -> pd.DataFrame:
        """The `horizon` hours after `demand` ends, for the stations in its last day."""
        known = _checked(demand, "demand")
        end = known.hour.max()
        hours = pd.date_range(end, periods=self.horizon + 2, freq="h")[1:]
        hours = hours[~skipped_hours(hours, demand.attrs.get("timezone"))]
        regular = without_strays(demand)
        stations = regular.station_id[regular.hour > end - pd.Timedelta(days=1)].unique()
        ahead = pd.MultiIndex.from_product(
            [stations, hours[: self.horizon]], names=["station_id", "hour"]
        ).to_frame(index=False)
        both = pd.concat([known, ahead.astype({"station_id": str})], ignore_index=True)
        return self._summarise(ahead, self._design_after_history(both, len(known)))

    def _design_after_history(self, table: pd.DataFrame, first: int = 0) -> Design:
        check_is_fitted(self, "learner_")
        past = self.history_[self.history_.hour < table.hour.min()]
        both = pd.concat([past, table], ignore_index=True)
        return self._design(both, np.arange(len(past) + first, len(both)))

    def _design(self, table: pd.DataFrame, rows: np.ndarray) -> Design:
        panel = Panel.of(table)
        hour, station = panel.hour[rows], panel.station[rows]
        profile = weekly_profile(panel, self.horizon)
        columns = {
            name: np.broadcast_to(signal, profile.shape)[hour, station].astype(np.float32)
            for name, signal in signals(panel, profile, self.horizon)
        }
        return Design(
            signals=pd.DataFrame(columns),
            profile=profile[hour, station].astype(float),
            trips=panel.counts[hour, station],
            day=hour // 24,
        )

    def _summarise(self, rows: pd.DataFrame, design: Design) -> pd.DataFrame:
        mean = self.learner_.mean(design)
        counts = self.learner_.distribution(mean)
        levels = {"median": 0.5, "low": 0.05, "high": 0.95}
        quantiles = {name: counts.ppf(level).astype(int) for name, level in levels.items()}
        return rows[["station_id", "hour"]].assign(mean=mean, **quantiles)


def _training_rows(history: pd.DataFrame) -> np.ndarray:
    """Leave out the first days, whose profile rests on next to nothing."""
    day = pd.factorize(history.hour.dt.normalize())[0]
    rows = np.flatnonzero(day >= np.clip(day[-1] - 5, 1, 3))
    if len(rows) > MAX_TRAINING_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, MAX_TRAINING_ROWS, replace=False))
    return rows


def _checked(demand: pd.DataFrame, name: str) -> pd.DataFrame:
    check_demand(demand, name)
    table = demand.reindex(columns=_COLUMNS).astype({"station_id": str, "trips": float})
    table.attrs = {}
    return table
