"""The whole city's trips: its usual week, the conditions, and what the newest counts say."""

from typing import Self

import numpy as np
import pandas as pd

from genrotda.counts.poisson import shrunk
from genrotda.forecast.conditions import Conditions
from genrotda.forecast.fading import DAY, WEEK, earlier, on_such_days, remembered, surprise
from genrotda.forecast.learner import fit_line
from genrotda.forecast.panel import Panel, age_for
from genrotda.forecast.signals import by_lead, city_signals

DAY_MEMORY, WEEKDAY_MEMORY = 5 * WEEK, 28 * WEEK  # half-lives, in hours
PENALTY_DAYS = 0.25
# Every hour shows what lasts for hours, but a month has few cases of what lasts for days.
# Smaller values are penalised more.
SIZES_BY_FADING = 0.15, 0.3, 1


def usual_trips(panel: Panel, conditions: Conditions, age: int) -> np.ndarray:
    """For each hour, in its conditions, from counts that are at least `age` hours old."""
    trips, day_off = panel.city, conditions.day_off
    typical = panel.network * conditions.typical
    expected = typical * panel.city_seen
    # A run of good or poor days says nothing about the shape of a day, so we take it out first.
    expected = expected * np.exp(surprise(trips, expected, half_life=2 * DAY, pull=20))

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


class CityModel:
    """A Poisson regression of trips / usual trips on the city's signals."""

    def fit(self, panel: Panel, conditions: Conditions, hour: np.ndarray, lead: np.ndarray) -> Self:
        features, expected = _inputs(panel, conditions, hour, lead)
        days = len(np.unique(hour)) / DAY
        self.line_ = fit_line(features, panel.city[hour], expected, days, PENALTY_DAYS)
        return self

    def predict(
        self, panel: Panel, conditions: Conditions, hour: np.ndarray, lead: np.ndarray
    ) -> np.ndarray:
        """The trips in each `hour`, from the counts up to `lead` hours before it."""
        # All stations of an hour share the city's forecast, so it is made once.
        pair = pd.DataFrame({"hour": hour, "lead": lead}).groupby(["hour", "lead"]).ngroup()
        _, first = np.unique(pair, return_index=True)
        features, expected = _inputs(panel, conditions, hour[first], lead[first])
        ceiling = panel.city_ceiling[(hour - lead).clip(0) // DAY]
        return np.minimum((expected * self.line_.predict(features))[pair], ceiling)


def _inputs(
    panel: Panel, conditions: Conditions, hour: np.ndarray, lead: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    usual = np.empty(len(hour))
    by_age = {age: usual_trips(panel, conditions, age) for age in {DAY, *age_for(lead).tolist()}}
    for age, trips in by_age.items():
        these = age_for(lead) == age
        usual[these] = trips[hour[these]]

    expected_so_far = by_age[DAY] * panel.city_seen
    signals = city_signals(panel.city, expected_so_far).reindex(hour - lead, fill_value=0)
    level = np.exp(signals.pop("level").to_numpy())
    return by_lead(signals, lead, SIZES_BY_FADING), usual * level
