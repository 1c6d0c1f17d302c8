"""The whole city's trips: its usual week, the conditions, and what the newest counts say."""

from functools import cache, partial
from typing import Self

import numpy as np
import pandas as pd

from genrotda.counts.poisson import DAY, WEEK, shrunk
from genrotda.forecast.conditions import regress_city
from genrotda.forecast.learner import by_lead
from genrotda.forecast.matrix import (
    CountMatrix,
    earlier,
    log_ratio,
    look_up,
    on_such_days,
    remembered,
)

DAY_MEMORY, WEEKDAY_MEMORY = 5 * WEEK, 28 * WEEK  # half-lives, in hours
PENALTY_DAYS = 0.25
# Every hour shows what lasts for hours, but a month has few cases of what lasts for days.
# Smaller values are penalised more.
SIZES_BY_FADING = 0.15, 0.3, 1


class CityModel:
    """A Poisson regression of trips / usual trips on the city's signals."""

    def fit(self, matrix: CountMatrix, hour: np.ndarray, lead: np.ndarray) -> Self:
        features, expected = _features_and_offset(matrix, hour, lead)
        days = len(np.unique(hour)) / DAY
        self.line_ = regress_city(features, matrix.city[hour], expected, days, PENALTY_DAYS)
        return self

    def predict(self, matrix: CountMatrix, hour: np.ndarray, lead: np.ndarray) -> np.ndarray:
        """The trips in each `hour`, from the counts up to `lead` hours before it."""
        # All stations of an hour share the city's forecast, so it is made once.
        pair = pd.DataFrame({"hour": hour, "lead": lead}).groupby(["hour", "lead"]).ngroup()
        _, first = np.unique(pair, return_index=True)
        features, expected = _features_and_offset(matrix, hour[first], lead[first])
        ceiling = matrix.city_ceiling[(hour - lead).clip(0) // DAY]
        return np.minimum((expected * self.line_.predict(features))[pair], ceiling)


def _features_and_offset(
    matrix: CountMatrix, hour: np.ndarray, lead: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The offset is the usual trips at the level of the last week or so. The rest are signals."""
    usual = cache(partial(_usual_trips, matrix))
    trips, expected = matrix.city, usual(DAY) * matrix.city_seen
    level = _excess(trips, expected, half_life=WEEK, pull=50)
    at_that_level = expected * np.exp(level)
    by_hour = {
        "level": level,
        "now": _excess(trips, at_that_level, half_life=0.3, pull=10),
        "hours": _excess(trips, at_that_level, half_life=1.5, pull=10),
        "today": _excess(trips, at_that_level, half_life=6, pull=10),
        "days": _excess(trips, expected, half_life=1.5 * DAY, pull=50) - level,
        "weeks": _excess(trips, expected, half_life=3 * WEEK, pull=50) - level,
    }
    signals = pd.DataFrame(by_hour).reindex(hour - lead, fill_value=0)
    offset = look_up(usual, lead, hour) * np.exp(signals.pop("level").to_numpy())
    return by_lead(signals, lead, SIZES_BY_FADING), offset


def _usual_trips(matrix: CountMatrix, age: int) -> np.ndarray:
    """For each hour, in its conditions, from counts that are at least `age` hours old."""
    trips, day_off = matrix.city, matrix.day_off
    typical = matrix.network * matrix.typical
    expected = typical * matrix.city_seen
    # A run of good or poor days says nothing about the shape of a day, so we take it out first.
    expected = expected * np.exp(_excess(trips, expected, half_life=2 * DAY, pull=20))

    def at_this_hour(values: np.ndarray) -> np.ndarray:
        return on_such_days(values, day_off, DAY_MEMORY, lag=age)

    def on_this_weekday(values: np.ndarray) -> np.ndarray:
        ordinary_days = values * np.isin(day_off, [0, 1])
        return earlier(remembered(ordinary_days, WEEKDAY_MEMORY, period=WEEK), WEEK)

    def pull(days: int) -> np.ndarray:
        """One rainy Saturday is one day of evidence, however many trips it had."""
        return 50 + days * typical

    # Evenings get longer in summer. Friday is not Monday, and Saturday is not Sunday.
    season = shrunk(at_this_hour(trips), at_this_hour(expected), pull(days=3))
    weekday = shrunk(on_this_weekday(trips), on_this_weekday(expected * season), pull(days=4))
    return typical * season * weekday


def _excess(counted: np.ndarray, expected: np.ndarray, half_life: float, pull: float) -> np.ndarray:
    """The logarithm of counted over expected trips, both as fading sums. 0 is as expected."""
    return log_ratio(remembered(counted, half_life), remembered(expected, half_life), pull)
