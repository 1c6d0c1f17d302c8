"""What weather and holidays do to the city's trips: one Poisson regression."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from genrotda.counts.poisson import shrunk
from genrotda.forecast.days_off import Holidays, special_days
from genrotda.forecast.fading import DAY, WEEK
from genrotda.forecast.learner import fit_line
from genrotda.forecast.panel import Panel
from genrotda.forecast.weather import RAIN, SNOW, weather_features

# How much like a weekend a day is taken to be, until the counts of such days say otherwise.
DAY_OFF_AT_FIRST = {"holiday": 0.75, "bridge": 0.4}
# A term with larger values is penalised less. One earlier Thanksgiving tells much about the next;
# the day before it tells little.
TERM_SIZES = {"holiday": 3.0, "bridge": 2.0, "after": 0.3, "eve": 0.2}
MATTERS_MORE_FOR_LEISURE = ["warmth", "rain_chance", "wet_streets"]
COMMUTING_SHARE = 0.15  # of all hours
PENALTY_DAYS = 0.4
WEEKS_OF_REST = 12  # the newest weeks show which days the city rests on


@dataclass
class Conditions:
    """For each hour of a panel."""

    typical: np.ndarray  # the city's trips at this hour, in this weather, on such a day
    day_off: np.ndarray  # 0 on a working day, 1 at the weekend, in between on a holiday


class ConditionsModel:
    """log(trips) = the month's level + the typical hour + weather + holidays.

    The months' levels are fitted so that a cold month is not taken for a poor year. They are not
    kept: the newest counts know the level better.
    """

    def __init__(self, holidays: Holidays) -> None:
        self.holidays = holidays

    def fit(self, panel: Panel, weather: pd.DataFrame | None) -> Self:
        times, seen = panel.times, panel.city_seen
        self.days_of_rest_ = _days_of_rest(panel, special_days(self.holidays, times[::DAY]))
        calendar = self._calendar(times)
        self.working_day_, self.weekend_ = _typical_days(panel, calendar.is_weekend)
        if weather is not None:
            self.usual_weather_ = weather_features(weather, times)[seen].mean()

        # A coefficient of 1 on such a term turns a working day's hours into a weekend's.
        to_weekend = np.log(self.weekend_ / self.working_day_)[times.hour]
        day_off_terms = calendar.day_off_terms.mul(to_weekend, axis=0)
        terms = self._level_terms(calendar, weather).join(day_off_terms)[seen]
        terms = terms.loc[:, terms.any()]
        self.coefficients_ = pd.Series(0.0, terms.columns)
        if terms.empty:
            return self

        month = np.arange(len(times)) // (4 * WEEK)
        hour_and_type = times.hour + DAY * calendar.is_weekend
        levels = [_own_level(groups[seen]) for groups in (month, hour_and_type)]
        features = sparse.hstack([sparse.csr_array(terms.to_numpy()), *levels], format="csr")
        usual = panel.network * self._typical(times, calendar.day_off.to_numpy())
        line = fit_line(features, panel.city[seen], usual[seen], seen.sum() / DAY, PENALTY_DAYS)
        self.coefficients_[:] = line.coef_[: terms.shape[1]]
        self._forget_what_cannot_be()
        return self

    def predict(self, times: pd.DatetimeIndex, weather: pd.DataFrame | None) -> Conditions:
        def weighted_sum(terms: pd.DataFrame) -> np.ndarray:
            coefficients = self.coefficients_.reindex(terms.columns, fill_value=0)
            return terms.to_numpy() @ coefficients.to_numpy()

        calendar = self._calendar(times)
        day_off = (calendar.day_off.to_numpy() + weighted_sum(calendar.day_off_terms)).clip(0, 1)
        effect = np.exp(weighted_sum(self._level_terms(calendar, weather)))
        return Conditions(self._typical(times, day_off) * effect, day_off)

    def _calendar(self, times: pd.DatetimeIndex) -> "_Calendar":
        return _Calendar.of(special_days(self.holidays, times[::DAY], self.days_of_rest_), times)

    def _typical(self, times: pd.DatetimeIndex, day_off: np.ndarray) -> np.ndarray:
        return self.working_day_[times.hour] ** (1 - day_off) * self.weekend_[times.hour] ** day_off

    def _level_terms(self, calendar: "_Calendar", weather: pd.DataFrame | None) -> pd.DataFrame:
        if weather is None:
            return calendar.terms
        times = calendar.terms.index
        unusual = (weather_features(weather, times) - self.usual_weather_).fillna(0)
        # People ride to work in nearly any weather. The other hours answer to it more.
        commuting = (calendar.day_off == 0) & (times.hour >= 5) & (times.hour <= 9)
        leisure = unusual.filter(MATTERS_MORE_FOR_LEISURE).mul(COMMUTING_SHARE - commuting, axis=0)
        return calendar.terms.join(unusual).join(leisure.add_suffix(", leisure"))

    def _forget_what_cannot_be(self) -> None:
        """Rain and snow add no trips. A fit that says so has seen too little of them."""
        for features in RAIN, SNOW:
            these = self.coefficients_.index.str.removesuffix(", leisure").isin(features)
            if self.coefficients_.filter(features).sum() > 0:
                self.coefficients_[these] = 0


@dataclass
class _Calendar:
    """For each hour."""

    day_off: pd.Series  # the first guess
    day_off_terms: pd.DataFrame  # what corrects that guess
    terms: pd.DataFrame  # what changes the number of trips

    @classmethod
    def of(cls, days: pd.DataFrame, times: pd.DatetimeIndex) -> Self:
        is_weekend = days.pop("weekend")
        day_off = days.kind.map(DAY_OFF_AT_FIRST).fillna(0).mask(is_weekend, 1)

        # Each special day has a term for its kind, which it shares, and one for its name.
        terms = pd.get_dummies(days.mask(days == ""), dtype=float)
        terms = terms.mul(days.kind.map(TERM_SIZES).fillna(0), axis=0)
        in_doubt = (day_off > 0) & (day_off < 1)
        day_off_terms = terms.mul(in_doubt, axis=0).add_prefix("day off, ")
        by_day = day_off, day_off_terms, terms
        return cls(*(table.reindex(times, method="ffill") for table in by_day))

    @property
    def is_weekend(self) -> np.ndarray:
        return (self.day_off == 1).to_numpy()


def _days_of_rest(panel: Panel, days: pd.DataFrame) -> tuple[int, ...] | None:
    """The weekdays whose hours are unlike the others', if those are clearly not the calendar's."""
    trips = pd.DataFrame(panel.city.reshape(-1, DAY), days.index)
    is_whole = panel.city_seen.reshape(-1, DAY).all(axis=1)
    trips = trips[is_whole & trips.any(axis=1) & (days.kind != "holiday")].tail(WEEKS_OF_REST * 7)
    by_weekday = np.sqrt(trips.div(trips.sum(axis=1), axis=0)).groupby(trips.index.day_of_week)
    if by_weekday.ngroups < 5 or by_weekday.size().median() < 3:
        return None
    shapes = by_weekday.median()

    def unexplained(weekend: tuple[int, ...]) -> float:
        is_off = shapes.index.isin(weekend)
        groups = (shapes.to_numpy()[these] for these in (is_off, ~is_off) if these.any())
        return sum(np.square(group - group.mean(axis=0)).sum() for group in groups)

    usually_off = days.weekend[trips.index].groupby(trips.index.day_of_week).mean() > 0.5
    choices = [off for size in (1, 2, 3) for off in combinations(shapes.index, size)]
    best = min(choices, key=unexplained)
    return best if unexplained(best) < unexplained(tuple(shapes.index[usually_off])) / 2 else None


def _typical_days(panel: Panel, is_weekend: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The trips in each of the 24 hours, on a working day and at the weekend."""

    def by_hour(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, DAY).sum(axis=0)

    exposure = panel.network * panel.city_seen
    any_day = (by_hour(panel.city) + 0.5) / (by_hour(exposure) + 0.5)
    working_day, weekend = (
        any_day * shrunk(by_hour(panel.city * these), by_hour(exposure * these) * any_day, pull=5)
        for these in (~is_weekend, is_weekend)
    )
    return working_day, weekend


def _own_level(groups: np.ndarray) -> sparse.csr_array:
    """A column for each group, with values so large that the penalty hardly holds it back."""
    rows, columns = np.arange(len(groups)), pd.factorize(groups)[0]
    return sparse.csr_array((np.full(len(groups), 10.0), (rows, columns)))
