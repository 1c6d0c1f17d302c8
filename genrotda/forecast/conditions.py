"""What weather and holidays do to the city's trips: one Poisson regression, and its calendar."""

import re
from collections import Counter
from collections.abc import Collection
from copy import copy
from datetime import date
from functools import cache
from itertools import combinations
from statistics import mode
from typing import Any, Self

import holidays as calendars
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import PoissonRegressor

from genrotda.counts.poisson import DAY, ONE_DAY, WEEK, fit_with_offset, shrunk
from genrotda.forecast.matrix import CountMatrix

# How much like a weekend a day is taken to be, until the counts of such days say otherwise.
DAY_OFF_AT_FIRST = {"holiday": 0.75, "bridge": 0.4}
# A term with larger values is penalised less. One earlier Thanksgiving tells much about the next;
# the day before it tells little.
TERM_SIZES = {"holiday": 3.0, "bridge": 2.0, "after": 0.3, "eve": 0.2}
RAIN = ["rain", "wet_streets", "rain_chance", "any_rain_chance", "rain_chance_lately"]
SNOW = ["snow", "lying_snow"]
MATTERS_MORE_FOR_LEISURE = ["warmth", "rain_chance", "wet_streets"]
COMMUTING_SHARE = 0.15  # of all hours
PENALTY_DAYS = 0.4
WEEKS_OF_REST = 12  # the newest weeks show which days the city rests on
Holidays = str | Collection[str | date] | None


class ConditionsModel:
    """log(trips) = the month's level + the typical hour + weather + holidays.

    The months' levels are fitted so that a cold month is not taken for a poor year. They are not
    kept: the newest counts know the level better.
    """

    def __init__(self, holidays: Holidays) -> None:
        self.holidays = holidays

    def fit(self, matrix: CountMatrix, weather: pd.DataFrame | None) -> Self:
        times, seen = matrix.times, matrix.city_seen
        self.days_of_rest_ = _days_of_rest(matrix, special_days(self.holidays, times[::DAY]))
        if weather is not None:
            self.usual_weather_ = _weather_features(weather, times)[seen].mean()
        day_off, day_off_terms, level_terms = self._terms(times, weather)
        self.working_day_ = _typical_day(matrix, day_off != 1)
        self.weekend_ = _typical_day(matrix, day_off == 1)

        # A coefficient of 1 on such a term turns a working day's hours into a weekend's.
        to_weekend = np.log(self.weekend_ / self.working_day_)[times.hour]
        terms = level_terms.join(day_off_terms.mul(to_weekend, axis=0))[seen]
        terms = terms.loc[:, terms.any()]
        self.coefficients_ = pd.Series(0.0, terms.columns)
        if terms.empty:
            return self

        month = np.arange(len(times)) // (4 * WEEK)
        hour_and_type = times.hour + DAY * (day_off == 1)
        levels = [_own_level(groups[seen]) for groups in (month, hour_and_type)]
        features = sparse.hstack([sparse.csr_array(terms.to_numpy()), *levels], format="csr")
        usual = (matrix.network * self._typical(times, day_off))[seen]
        line = regress_city(features, matrix.city[seen], usual, seen.sum() / DAY, PENALTY_DAYS)
        self.coefficients_[:] = line.coef_[: terms.shape[1]]
        # Rain and snow add no trips. A fit that says so has seen too little of them.
        for names in RAIN, SNOW:
            if self.coefficients_.filter(names).sum() > 0:
                self.coefficients_[terms.columns.str.removesuffix(", leisure").isin(names)] = 0
        return self

    def transform(self, matrix: CountMatrix, weather: pd.DataFrame | None) -> CountMatrix:
        """The matrix with each hour's `day_off` and `typical` trips."""

        def weighted_sum(terms: pd.DataFrame) -> np.ndarray:
            coefficients = self.coefficients_.reindex(terms.columns, fill_value=0)
            return terms.to_numpy() @ coefficients.to_numpy()

        day_off, day_off_terms, level_terms = self._terms(matrix.times, weather)
        effect = np.exp(weighted_sum(level_terms))
        matrix = copy(matrix)
        matrix.day_off = (day_off + weighted_sum(day_off_terms)).clip(0, 1)
        matrix.typical = self._typical(matrix.times, matrix.day_off) * effect
        return matrix

    def _typical(self, times: pd.DatetimeIndex, day_off: np.ndarray) -> np.ndarray:
        return self.working_day_[times.hour] ** (1 - day_off) * self.weekend_[times.hour] ** day_off

    def _terms(
        self, times: pd.DatetimeIndex, weather: pd.DataFrame | None
    ) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
        """For each hour: a first guess of `day_off`, what corrects it, and what changes trips."""
        days = special_days(self.holidays, times[::DAY], self.days_of_rest_)
        is_weekend = days.pop("weekend")
        day_off = days.kind.map(DAY_OFF_AT_FIRST).fillna(0).mask(is_weekend, 1)
        day_off = day_off.to_numpy().repeat(DAY)

        # Each special day has a term for its kind, which it shares, and one for its name.
        terms = pd.get_dummies(days.mask(days == ""), dtype=float)
        terms = terms.mul(days.kind.map(TERM_SIZES).fillna(0), axis=0)
        terms = terms.reindex(times, method="ffill")
        day_off_terms = terms.mul((day_off > 0) & (day_off < 1), axis=0).add_prefix("day off, ")
        if weather is None:
            return day_off, day_off_terms, terms

        unusual = (_weather_features(weather, times) - self.usual_weather_).fillna(0)
        # People ride to work in nearly any weather. The other hours answer to it more.
        commuting = (day_off == 0) & (times.hour >= 5) & (times.hour <= 9)
        leisure = unusual.filter(MATTERS_MORE_FOR_LEISURE).mul(COMMUTING_SHARE - commuting, axis=0)
        return day_off, day_off_terms, terms.join(unusual).join(leisure.add_suffix(", leisure"))


def regress_city(
    features: Any, trips: np.ndarray, expected: np.ndarray, days: float, penalty_days: float
) -> PoissonRegressor:
    """A regression for the city, whose penalty weighs as much as `penalty_days` days of counts.

    A day's trips share its weather, so it is days that count as evidence, however large the city.
    Only in a very small one do the trips count too.
    """
    alpha = penalty_days * (1 / days + 200 / expected.sum())
    line = PoissonRegressor(alpha=alpha, solver="newton-cholesky")
    return fit_with_offset(line, features, trips, expected)


def _weather_features(weather: pd.DataFrame, times: pd.DatetimeIndex) -> pd.DataFrame:
    """A row for each of `times`, NaN where unknown. A step of 1 is a large change in each."""
    weather = weather.set_index("hour").reindex(times)
    features = pd.DataFrame(index=times)

    def lately(values: pd.Series, half_life: float) -> pd.Series:
        return values.ewm(halflife=half_life).mean().where(values.notna())

    if "temperature_c" in weather:
        # In a gap, the days around it are a far better guess than the mean of the year.
        daily = weather.temperature_c.rolling(24, min_periods=1).mean()
        degrees = weather.temperature_c.fillna(daily.interpolate(limit_direction="both"))
        features["warmth"] = degrees / 10
        features["above_10_degrees"] = (degrees - 10).clip(lower=0) / 10
        features["above_22_degrees"] = (degrees - 22).clip(lower=0) / 10
    if "rain_mm" in weather:
        features["rain"] = np.log1p(weather.rain_mm)
        features["wet_streets"] = lately(features.rain, half_life=2)
    if "rain_chance" in weather:
        features["rain_chance"] = weather.rain_chance
        features["any_rain_chance"] = lately(np.sqrt(weather.rain_chance), half_life=1)
        features["rain_chance_lately"] = lately(weather.rain_chance, half_life=3)
    if "snow_cm" in weather:
        features["snow"] = np.log1p(5 * weather.snow_cm)
        features["lying_snow"] = np.log1p(35 * lately(weather.snow_cm, half_life=24))
    if "wind_kmh" in weather:
        features["wind"] = weather.wind_kmh / 60
    return features


def _days_of_rest(matrix: CountMatrix, days: pd.DataFrame) -> tuple[int, ...] | None:
    """The weekdays whose hours are unlike the others', if those are clearly not the calendar's."""
    trips = pd.DataFrame(matrix.city.reshape(-1, DAY), days.index)
    is_whole = matrix.city_seen.reshape(-1, DAY).all(axis=1)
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


def _typical_day(matrix: CountMatrix, is_such_a_day: np.ndarray) -> np.ndarray:
    """The trips in each of the 24 hours of such a day, pulled towards those of any day."""

    def by_hour(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, DAY).sum(axis=0)

    exposure = matrix.network * matrix.city_seen
    any_day = shrunk(by_hour(matrix.city), by_hour(exposure), pull=0.5)
    trips, exposed = by_hour(matrix.city * is_such_a_day), by_hour(exposure * is_such_a_day)
    return any_day * shrunk(trips, exposed * any_day, pull=5)


def _own_level(groups: np.ndarray) -> sparse.csr_array:
    """A column for each group, with values so large that the penalty hardly holds it back."""
    rows, columns = np.arange(len(groups)), pd.factorize(groups)[0]
    return sparse.csr_array((np.full(len(groups), 10.0), (rows, columns)))


def calendar(holidays: Holidays, years: range) -> pd.DataFrame:
    """For each day: its holiday's `name`, which is the same in every year, and `weekend`."""
    if isinstance(holidays, str) and holidays.strip()[:1].isdigit():
        holidays = holidays.replace(",", " ").split()
    if isinstance(holidays, str):
        return pd.concat(_of_place(holidays.strip(), year) for year in years)
    if isinstance(holidays, calendars.HolidayBase):
        return pd.concat(_of_year(holidays, year) for year in years)
    days = pd.date_range(date(years[0], 1, 1), date(years[-1], 12, 31))
    names = pd.Series(_named_by_anniversary([] if holidays is None else holidays), dtype=str)
    return pd.DataFrame({"name": names.reindex(days), "weekend": days.day_of_week >= 5})


def check_holidays(holidays: Holidays) -> None:
    """Raise now what a fit would raise later. Any year shows it."""
    calendar(holidays, range(2025, 2026))


def special_days(
    holidays: Holidays, days: pd.DatetimeIndex, weekend: Collection[int] | None = None
) -> pd.DataFrame:
    """For each of `days`: `weekend`, and a `kind` and `name`, which are "" on an ordinary day.

    `weekend` takes the place of the calendar's days of the week; Monday is 0.
    """
    first, last = days.min() - 3 * ONE_DAY, days.max() + ONE_DAY
    known = calendar(holidays, range(first.year, last.year + 1))
    if weekend is not None:
        known["weekend"] = known.index.day_of_week.isin(weekend)

    name, is_weekend = known.name.to_numpy(object, na_value=""), known.weekend.to_numpy()
    today = known.index.get_indexer(days)
    # Each kind with the day of its holiday; where two meet, the first counts.
    # A bridge is the one working day between a holiday and the weekend.
    cases = [
        ("holiday", today, True),
        ("bridge", today - 1, is_weekend[today + 1] & ~is_weekend[today]),
        ("bridge", today + 1, is_weekend[today - 1] & ~is_weekend[today]),
        *(("after", today - days_ago, True) for days_ago in (1, 2, 3)),
        ("eve", today + 1, True),
    ]
    applies = [(name[day] != "") & condition for _, day, condition in cases]
    kinds = np.select(applies, [kind for kind, _, _ in cases], "")
    names = np.select(applies, [f"{kind}: " + name[day] for kind, day, _ in cases], "")
    return pd.DataFrame({"kind": kinds, "name": names, "weekend": is_weekend[today]}, days)


@cache
def _of_place(code: str, year: int) -> pd.DataFrame:
    country, _, region = code.upper().partition("-")

    def of(region: str | None) -> calendars.HolidayBase:
        # Names would otherwise follow the language of the computer.
        return calendars.country_holidays(country, region, years=year, language="en_US")

    try:
        regions = of(None).subdivisions
        own = of({name.upper(): name for name in regions}.get(region, region or None))
    except (NotImplementedError, TypeError):
        raise ValueError(
            f"Unknown holidays {code!r}. Give a country's code, such as 'US', a region's, "
            "such as 'US-NJ', or a list of dates."
        ) from None
    if not region:
        # The package gives a country only its national days. We add those of most regions.
        regional = [of(name) for name in regions]
        for day in set().union(*regional).difference(own):
            names = [days[day] for days in regional if day in days]
            if len(names) > len(regions) / 2:
                own[day] = mode(names)
    return _of_year(own, year)


def _of_year(holidays: calendars.HolidayBase, year: int) -> pd.DataFrame:
    days = pd.date_range(date(year, 1, 1), date(year, 12, 31))
    # "Independence Day (observed)" is Independence Day. What comes every week is no holiday.
    lists = [
        [re.sub(r" \(.*\)$", "", name) for name in holidays.get_list(day)] for day in days.date
    ]
    counts = Counter(name for names in lists for name in names)
    name = [next((name for name in names if counts[name] < 40), None) for names in lists]
    is_off = ~np.array([holidays.is_working_day(day) for day in days.date])
    weekend = is_off & (pd.isna(name) | days.day_of_week.isin(holidays.weekend))
    return pd.DataFrame({"name": pd.array(name, "str"), "weekend": weekend}, days)


def _named_by_anniversary(dates: Collection[str | date]) -> dict[date, str]:
    """A date is taken for the holiday that was nearest to it, within 6 days, in an earlier year."""
    message = f"holidays must be a country's code, or dates such as 2025-11-27, not {dates!r}."
    if not isinstance(dates, Collection):
        raise ValueError(message)
    try:
        days = pd.to_datetime([str(day)[:10] for day in dates], format="%Y-%m-%d")
    except ValueError:
        raise ValueError(message) from None
    days = days.dropna().unique().sort_values()
    names: dict[date, str] = {}
    for day in days:
        earlier = days[days < day - 300 * ONE_DAY][::-1]
        years_ago = (day - earlier).days / 365.25
        days_apart = 365.25 * abs(years_ago - years_ago.round())
        if (days_apart < 6.9).any():
            names[day] = names[earlier[days_apart.round().argmin()]]
        else:
            names[day] = f"{day:%Y-%m-%d}"
    return names
