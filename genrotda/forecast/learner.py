"""The residual learner, and the count distribution around its mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor

from genrotda.counts.poisson import fit_spread, fit_with_offset, negative_binomial
from genrotda.forecast.signals import CITY, CLOCK, CONTEXT

_FOLDS = 3
_ENOUGH_TRIPS = 20_000


@dataclass
class Design:
    """Station-hours as the learner sees them."""

    signals: pd.DataFrame
    profile: np.ndarray
    trips: np.ndarray
    day: np.ndarray


class ResidualLearner:
    """Poisson models of trips / profile: a log-linear one, then boosting on what it leaves.

    One pair is fitted for each fold of days. Their mean predicts, and their errors on the days
    that they left out set the width of a negative binomial.
    """

    def fit(self, rows: Design) -> Self:
        fold = np.unique(rows.day, return_inverse=True)[1] % _FOLDS
        held_out = np.empty(len(fold))
        self.models_ = []
        for left_out in range(_FOLDS):
            used = fold != left_out
            if not rows.trips[used].any() or used.all():
                raise ValueError(f"The forecaster needs at least {_FOLDS + 1} days with trips.")
            pair = _fit_pair(rows.signals[used], rows.profile[used], rows.trips[used])
            held_out[~used] = _predict_pair(pair, rows.signals[~used], rows.profile[~used])
            self.models_.append(pair)
        self.spread_ = fit_spread(held_out, rows.trips)
        return self

    def mean(self, rows: Design) -> np.ndarray:
        return np.mean([_predict_pair(p, rows.signals, rows.profile) for p in self.models_], axis=0)

    def distribution(self, mean: np.ndarray) -> stats.rv_discrete:
        """The frozen negative binomial of the counts that have these means."""
        return negative_binomial(mean, self.spread_)


_Pair = tuple[PoissonRegressor, HistGradientBoostingRegressor]


def _fit_pair(signals: pd.DataFrame, profile: np.ndarray, trips: np.ndarray) -> _Pair:
    # Few trips teach little. Both models then stay nearer to the profile, or they run wild at
    # anything unlike their training rows, such as a new station.
    evidence = min(1, profile.sum() / _ENOUGH_TRIPS)
    linear = PoissonRegressor(alpha=1e-3 / evidence, solver="newton-cholesky")
    fit_with_offset(linear, _for_line(signals), trips, profile)
    rate = profile * linear.predict(_for_line(signals))
    trees = HistGradientBoostingRegressor(
        loss="poisson", learning_rate=0.06 * evidence, max_iter=60, max_leaf_nodes=10,
        min_samples_leaf=300, max_features=0.3, early_stopping=False, random_state=0,
    )  # fmt: skip
    return linear, fit_with_offset(trees, _for_trees(signals, rate), trips, rate)


def _predict_pair(pair: _Pair, signals: pd.DataFrame, profile: np.ndarray) -> np.ndarray:
    linear, trees = pair
    rate = profile * linear.predict(_for_line(signals))
    return rate * trees.predict(_for_trees(signals, rate))


def _for_line(signals: pd.DataFrame) -> np.ndarray:
    # A month holds only some thirty days of weather. So the city's signals are penalised
    # harder here, and the trees, which would learn the days by heart, do not see them.
    features = signals.drop(columns=CONTEXT).astype(float)
    features[CITY] *= 0.3
    return np.ascontiguousarray(features)


def _for_trees(signals: pd.DataFrame, rate: np.ndarray) -> np.ndarray:
    # Under 255 values a column spare scikit-learn its weighted binning, the slowest part of a fit.
    features = signals.drop(columns=CITY).astype(float).assign(log_rate=np.log(rate))
    steps = np.round(20 * features)
    unbounded = steps.columns.drop([*CLOCK, "log_rate"])
    steps[unbounded] = steps[unbounded].clip(-125, 125)
    return steps.to_numpy()
