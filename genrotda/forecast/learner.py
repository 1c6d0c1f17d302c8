"""The stations' residual learner: what their signals add to their usual shares."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor

from genrotda.counts.poisson import fit_with_offset
from genrotda.forecast.signals import by_lead

CONTEXT = ["lead", "hour_of_day", "day_off", "log_share"]  # when and where, not how much
_ENOUGH_TRIPS = 20_000


class ResidualLearner:
    """Poisson models of trips / expected trips: a line, then boosting on what it leaves."""

    def fit(self, signals: pd.DataFrame, trips: np.ndarray, expected: np.ndarray) -> Self:
        telling = expected > 0  # an hour without any trip in the city says nothing about shares
        signals, trips, expected = signals[telling], trips[telling], expected[telling]
        # Few trips teach little. Both models then change less, or they run wild at anything
        # unlike their training rows, such as a new station.
        evidence = min(1, expected.sum() / _ENOUGH_TRIPS)
        self.line_ = PoissonRegressor(alpha=1e-3 / evidence, solver="newton-cholesky")
        features = _for_line(signals)
        by_line = fit_with_offset(self.line_, features, trips, expected).predict(features)
        self.trees_ = HistGradientBoostingRegressor(
            loss="poisson",
            learning_rate=0.1 * evidence,
            max_iter=30,
            max_leaf_nodes=10,
            min_samples_leaf=300,
            max_features=0.3,
            early_stopping=False,
            random_state=0,
        )
        fit_with_offset(self.trees_, _for_trees(signals, by_line), trips, expected * by_line)
        return self

    def predict(self, signals: pd.DataFrame) -> np.ndarray:
        """The factor on each row's expected trips."""
        by_line = self.line_.predict(_for_line(signals))
        return by_line * self.trees_.predict(_for_trees(signals, by_line))


def fit_line(
    features: Any, trips: np.ndarray, expected: np.ndarray, days: float, penalty_days: float
) -> PoissonRegressor:
    """A regression for the city, whose penalty weighs as much as `penalty_days` days of counts.

    A day's trips share its weather, so it is days that count as evidence, however large the city.
    Only in a very small one do the trips count too.
    """
    alpha = penalty_days * (1 / days + 200 / expected.sum())
    line = PoissonRegressor(alpha=alpha, solver="newton-cholesky")
    return fit_with_offset(line, features, trips, expected)


def _for_line(signals: pd.DataFrame) -> np.ndarray:
    return by_lead(signals.drop(columns=CONTEXT), signals.lead.to_numpy())


def _for_trees(signals: pd.DataFrame, by_line: np.ndarray) -> np.ndarray:
    # Under 255 values a column spare scikit-learn its weighted binning, the slowest part of a fit.
    return signals.assign(by_line=np.log(by_line)).round(1).to_numpy(float)
