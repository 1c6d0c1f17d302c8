"""What weather and holidays do to the city's trips: one Poisson regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from genrotda.counts.poisson import shrunk
from genrotda.forecast.days_off import Holidays, special_days
from genrotda.forecast.fading import DAY, WEEK
from genrotda.forecast.learner import fit_line
from genrotda.forecast.panel import Panel
from genrotda.forecast.weather import weather_features

# How much like a weekend a day is taken to be, until the counts of such days say otherwise.
DAY_OFF_AT_FIRST = {"holiday": 0.75, "bridge": 0.4}
# A term with larger values is penalised less. One earlier Thanksgiving tells much about the next;
# the day before it tells little.
TERM_SIZES = {"holiday": 3.0, "bridge": 2.0, "after": 0.3, "eve": 0.2}
MATTERS_MORE_FOR_LEISURE = ["warmth", "rain_chance", "wet_streets"]
PENALTY_DAYS = 0.4


@dataclass
class Conditions:
    """For each hour of a panel."""

    typical: np.ndarray  # the city's trips at this hour, in this weather, on such a day
    day_off: np.ndarray  # 0 on a working day, 1 at the weekend, in between on a holiday


class ConditionsModel:
    """log(trips) = the month's level + the usual hour + weather + holidays.

    Only the last two are kept. The level and the usual hour are left to the newest counts.
    """

    def __init__(self, holidays: Holidays) -> None:
        self.holidays = holidays

    def fit(self, panel: Panel, weather: pd.DataFrame | None) -> Self:
        times, seen = panel.times, panel.city_seen
        self.working_day_, self.weekend_ = _typical_days(panel)
        self.usual_weather_ = None
        if weather is not None:
            self.usual_weather_ = weather_features(weather, times)[seen].mean()

        terms, day_off_terms, day_off = self._terms(times, weather)
        shift = np.log(self.weekend_ / self.working_day_)[times.hour]
        terms = terms.join(day_off_terms.mul(shift, axis=0))[seen]
        terms = terms.loc[:, terms.any()]
        self.coefficients_ = pd.Series(0.0, terms.columns)
        if terms.empty:
            return self

        usual = panel.network * self._typical(times, day_off)
        month = np.arange(len(times)) // (4 * WEEK)
        hour_and_type = times.hour + DAY * (times.day_of_week >= 5)
        levels = [_own_level(groups[seen]) for groups in (month, hour_and_type)]
        features = sparse.hstack([sparse.csr_array(terms.to_numpy()), *levels], format="csr")
        line = fit_line(features, panel.city[seen], usual[seen], seen.sum() / DAY, PENALTY_DAYS)
        self.coefficients_[:] = line.coef_[: terms.shape[1]]
        return self

    def predict(self, times: pd.DatetimeIndex, weather: pd.DataFrame | None) -> Conditions:
        terms, day_off_terms, day_off = self._terms(times, weather)

        def weighted_sum(table: pd.DataFrame) -> np.ndarray:
            return table.to_numpy() @ self.coefficients_.reindex(table.columns).fillna(0).to_numpy()

        day_off = (day_off + weighted_sum(day_off_terms)).clip(0, 1)
        return Conditions(self._typical(times, day_off) * np.exp(weighted_sum(terms)), day_off)

    def _typical(self, times: pd.DatetimeIndex, day_off: np.ndarray) -> np.ndarray:
        return self.working_day_[times.hour] ** (1 - day_off) * self.weekend_[times.hour] ** day_off

    def _terms(
        self, times: pd.DatetimeIndex, weather: pd.DataFrame | None
    ) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
        """Terms for the number of trips, terms for `day_off`, and the first guess of `day_off`."""
        days = special_days(self.holidays, times[::DAY])
        is_weekend = days.index.day_of_week >= 5
        day_off = days.kind.map(DAY_OFF_AT_FIRST).fillna(0).mask(is_weekend, 1)

        # Each special day has a term for its kind, which it shares, and one for its name.
        terms = pd.get_dummies(days.mask(days == ""), dtype=float)
        terms = terms.mul(days.kind.map(TERM_SIZES).fillna(0), axis=0)
        day_off_terms = terms.mul(day_off.between(0, 1, "neither"), axis=0).add_prefix("day off, ")
        terms, day_off_terms, day_off = (
            table.reindex(times, method="ffill") for table in (terms, day_off_terms, day_off)
        )

        if weather is not None:
            unusual = (weather_features(weather, times) - self.usual_weather_).fillna(0)
            commuting = (day_off == 0) & (times.hour >= 5) & (times.hour <= 9)
            leisure = unusual.filter(MATTERS_MORE_FOR_LEISURE).mul(0.15 - commuting, axis=0)
            terms = terms.join(unusual).join(leisure.add_suffix(", leisure"))
        return terms, day_off_terms, day_off.to_numpy()


def _typical_days(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The trips in each of the 24 hours, on a working day and at the weekend."""

    def by_hour(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, DAY).sum(axis=0)

    exposure = panel.network * panel.city_seen
    any_day = (by_hour(panel.city) + 0.5) / (by_hour(exposure) + 0.5)
    is_weekend = panel.times.day_of_week >= 5
    working_day, weekend = (
        any_day * shrunk(by_hour(panel.city * these), by_hour(exposure * these) * any_day, pull=5)
        for these in (~is_weekend, is_weekend)
    )
    return working_day, weekend


def _own_level(groups: np.ndarray) -> sparse.csr_array:
    """A column for each group, with values so large that the penalty hardly holds it back."""
    rows, columns = np.arange(len(groups)), pd.factorize(groups)[0]
    return sparse.csr_array((np.full(len(groups), 10.0), (rows, columns)))
