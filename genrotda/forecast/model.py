"""The parts, joined: mean = the city's trips × the station's usual share × its residual."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from genrotda.counts.poisson import fit_spread, negative_binomial
from genrotda.forecast.city import CityModel
from genrotda.forecast.conditions import Conditions, ConditionsModel
from genrotda.forecast.days_off import Holidays
from genrotda.forecast.fading import DAY, WEEK
from genrotda.forecast.learner import ResidualLearner
from genrotda.forecast.panel import Panel, Places
from genrotda.forecast.shares import usual_shares
from genrotda.forecast.signals import station_signals

MIN_DAYS = 4
TRAINING_ROWS, SPREAD_ROWS = 120_000, 20_000
# The stations' habits have faded after a year, so older counts serve the city's model only.
# The first weeks of that year only build up the habits.
STATIONS_PAST, WARM_UP = 52 * WEEK, 12 * WEEK
_CLOSED = 1e-12  # the share of a closed station: as good as 0, but it has a logarithm


@dataclass
class Design:
    """Station-hours as the model sees them."""

    signals: pd.DataFrame
    share: np.ndarray  # the station's usual share of the city's trips
    city: np.ndarray  # the forecast of the city's trips
    ceiling: np.ndarray  # no forecast for the station is higher


class Model:
    """One model for all leads: it learns how much the newest counts tell at each of them."""

    def fit(
        self, panel: Panel, weather: pd.DataFrame | None, holidays: Holidays, horizon: int
    ) -> Self:
        random = np.random.default_rng(0)
        hours = usable_hours(panel)
        self.days_ = len(hours) / DAY
        self.conditions_ = ConditionsModel(holidays).fit(panel, weather)
        conditions = self.conditions_.predict(panel.times, weather)

        twice = hours.repeat(2)
        lead = random.integers(1, horizon + 1, len(twice))
        self.city_ = CityModel().fit(panel, conditions, twice, lead)

        places = _training_places(panel, hours, horizon, random)
        design = self.design(panel, conditions, places)
        trips = panel.counts[places.hour, places.station]
        # The stations learn against the city's counted trips, so the weather is no noise to them.
        expected = design.share * panel.city[places.hour]
        self.learner_ = ResidualLearner().fit(design.signals, trips, expected)

        sample = Design(**{name: rows[:SPREAD_ROWS] for name, rows in vars(design).items()})
        self.spread_ = fit_spread(self.mean(sample), trips[:SPREAD_ROWS])
        return self

    def design(self, panel: Panel, conditions: Conditions, places: Places) -> Design:
        city = self.city_.predict(panel, conditions, places.hour, places.lead)

        first_needed = places.hour.min() // WEEK * WEEK - WARM_UP
        first = max(0, min(len(panel.times) - STATIONS_PAST, first_needed))
        recent = panel.since(first)
        places = replace(places, hour=places.hour - first)
        day_off = conditions.day_off[first:, None].astype(np.float32)

        @cache
        def shares(age: int) -> np.ndarray:
            return usual_shares(recent, day_off, age)

        share = places.look_up(shares).clip(_CLOSED)
        expected = shares(DAY) * recent.city[:, None].astype(np.float32)
        signals = station_signals(recent, expected, day_off, places).assign(
            lead=places.lead,
            hour_of_day=places.hour % DAY,
            day_off=day_off[places.hour, 0],
            log_share=np.log(share * recent.present.sum(axis=1).clip(1)[places.hour]),
        )
        ceiling = recent.ceiling[(places.hour - places.lead).clip(0) // DAY, places.station]
        return Design(signals, share, city, ceiling)

    def mean(self, design: Design) -> np.ndarray:
        mean = design.city * design.share * self.learner_.predict(design.signals)
        return np.minimum(mean, design.ceiling)

    def distribution(self, mean: np.ndarray) -> stats.rv_discrete:
        """The frozen negative binomial of the station-hours that have these means."""
        return negative_binomial(mean, self.spread_)


def usable_hours(panel: Panel) -> np.ndarray:
    """The observed hours, but for the first days of each span, which have little to go by."""
    trips_a_day = panel.city.reshape(-1, DAY).sum(axis=1)
    days = np.flatnonzero(trips_a_day)
    if len(days) < MIN_DAYS:
        raise ValueError(f"The forecaster needs at least {MIN_DAYS} days with trips.")
    days_to_skip = np.clip(len(days) - 6, 1, 3)
    days_back = days[days_to_skip:] - days[:-days_to_skip]
    # The last days always count, or a system that runs once a week would have none.
    usable = [*days[days_to_skip:][days_back <= 7], *days[1 - MIN_DAYS :]]
    hours = np.flatnonzero(panel.city_seen)
    return hours[np.isin(hours // DAY, usable)]


def _training_places(
    panel: Panel, hours: np.ndarray, horizon: int, random: np.random.Generator
) -> Places:
    """A sample of the observed station-hours, each seen from a random lead."""
    hours = hours[hours > hours[-1] - STATIONS_PAST + WARM_UP + WEEK]
    row, station = np.nonzero(panel.seen[hours])
    chosen = random.choice(len(row), min(len(row), TRAINING_ROWS), replace=False)
    lead = random.integers(1, horizon + 1, len(chosen))
    return Places(hours[row[chosen]], station[chosen], lead)
