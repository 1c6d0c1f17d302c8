"""The stations' part: their usual shares of the city's trips, and what the newest counts add."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor

from genrotda.counts.poisson import DAY, WEEK, fit_with_offset, shrunk
from genrotda.forecast.matrix import (
    CountMatrix,
    age_for,
    citywide,
    earlier,
    log_ratio,
    look_up,
    on_such_days,
    remembered,
)

SIZE_MEMORY, HABIT_MEMORY, WEEKDAY_MEMORY = 12 * DAY, 4 * WEEK, 14 * WEEK  # half-lives, in hours
# Trips' worth of evidence at which each step of a habit counts as much as the one before it.
PULLS = 4, 25, 60
FORGOTTEN = 40  # half-lives, after which a count is past the last digit of a sum
CONTEXT = ["lead", "hour_of_day", "day_off", "log_share"]  # when and where, not how much
_ENOUGH_TRIPS = 20_000


class Cells(NamedTuple):
    """Station-hours of a matrix. Each is to be forecast from the counts `lead` hours before it."""

    hour: np.ndarray
    station: np.ndarray
    lead: np.ndarray


def usual_shares(matrix: CountMatrix, age: int) -> np.ndarray:
    """Hours by stations, from counts that are at least `age` hours old. Each hour adds up to 1.

    A share is the station's size, times its habit around this hour, at this hour, and on this
    weekday. Each step is pulled towards the one before, so a quiet station keeps a simple profile.
    """
    # A station is measured against the city, so a rainy hour tells little about its habits.
    exposure = matrix.seen * (matrix.city / matrix.network)[:, None].astype(np.float32)
    day_off = matrix.day_off[:, None].astype(np.float32)

    def steps(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lags = age + 1, age, age + DAY - 1
        before, this_hour, after = (on_such_days(values, day_off, HABIT_MEMORY, n) for n in lags)
        this_weekday = earlier(remembered(values, WEEKDAY_MEMORY, period=WEEK), WEEK)
        return before + this_hour + after, this_hour, this_weekday

    size = matrix.sizes(exposure, HABIT_MEMORY, age)
    habit = np.ones_like(size)
    for trips, exposed, pull in zip(steps(matrix.counts), steps(exposure), PULLS, strict=True):
        habit *= shrunk(trips, exposed * size * habit, pull)
    weight = matrix.present * habit * matrix.sizes(exposure, SIZE_MEMORY, age)
    return weight / citywide(weight).clip(min=1e-30)


def station_signals(matrix: CountMatrix, expected: np.ndarray, cells: Cells) -> pd.DataFrame:
    """How each cell's newest counts compare with `expected`, as logarithms. 0 is as expected."""
    hour, station, lead = cells
    counts, day_off = matrix.counts, matrix.day_off[:, None].astype(np.float32)
    own, nearby = (counts, expected), (matrix.nearby(counts), matrix.nearby(expected))

    def at(row: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.where(row >= 0, values[row, station], 0)

    def newest(pair: tuple, half_life: float, pull: float, period: int = 1) -> np.ndarray:
        """Compare the fading sums only at the cells, which are few beside the whole matrix."""
        row = hour - (age_for(lead) if period == DAY else lead)
        first = max(0, int(row.min() - FORGOTTEN * half_life)) // period * period
        sums = (remembered(values[first:], half_life, period) for values in pair)
        counted, foreseen = (at(row - first, values) for values in sums)
        return log_ratio(counted, foreseen, pull)

    def regularity(age: int) -> np.ndarray:
        """One rider every morning says more about tomorrow than ten riders on one morning."""
        used = (counts > 0).astype(np.float32)
        chance_of_use = (1 - np.exp(-expected, dtype=float)).astype(np.float32)
        days_used = on_such_days(used, day_off, 4 * WEEK, age)
        days_expected = on_such_days(chance_of_use, day_off, 4 * WEEK, age)
        return log_ratio(days_used, days_expected, pull=3)

    # The trips that were expected since the last one. Many mean an empty or a closed station.
    so_far = expected.cumsum(axis=0, dtype=float)
    silence = at(hour - lead, so_far - np.maximum.accumulate(so_far * (counts > 0), axis=0))
    signals = {
        "station_now": newest(own, half_life=0.3, pull=3),
        "station_hours": newest(own, half_life=2, pull=4),
        "station_today": newest(own, half_life=12, pull=6),
        "station_days": newest(own, half_life=3 * DAY, pull=10),
        "station_weeks": newest(own, half_life=3 * WEEK, pull=30),
        "station_same_hour": newest(own, half_life=3 * DAY, pull=6, period=DAY),
        "station_regular": look_up(regularity, lead, hour, station),
        "nearby_hours": newest(nearby, half_life=1, pull=8),
        "nearby_today": newest(nearby, half_life=12, pull=8),
        "silence": np.log1p(silence / 5),
    }
    return pd.DataFrame(signals, dtype=np.float32).assign(
        lead=lead, hour_of_day=hour % DAY, day_off=day_off[hour, 0]
    )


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


def by_lead(
    signals: pd.DataFrame, lead: np.ndarray, sizes: tuple[float, float, float] = (1, 1, 1)
) -> np.ndarray:
    """Each signal three times: lasting, fading within a day, and fading within hours.

    A linear model can then trust the newest counts for the next hour, and less for tomorrow.
    """
    values = signals.to_numpy(float)
    hours_later = lead[:, None] - 1
    fadings = 1, 0.5 ** (hours_later / 10), 0.5 ** (hours_later / 2)
    return np.hstack([values * size * fading for size, fading in zip(sizes, fadings, strict=True)])


def _for_line(signals: pd.DataFrame) -> np.ndarray:
    return by_lead(signals.drop(columns=CONTEXT), signals.lead.to_numpy())


def _for_trees(signals: pd.DataFrame, by_line: np.ndarray) -> np.ndarray:
    # Under 255 values a column spare scikit-learn its weighted binning, the slowest part of a fit.
    return signals.assign(by_line=np.log(by_line)).round(1).to_numpy(float)
