"""The parts, joined: mean = the city's trips × the station's usual share × its residual."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from genrotda.counts.poisson import DAY, WEEK, fit_spread, negative_binomial
from genrotda.forecast.city import CityModel
from genrotda.forecast.conditions import ConditionsModel, Holidays
from genrotda.forecast.learner import Cells, ResidualLearner, station_signals, usual_shares
from genrotda.forecast.matrix import CountMatrix, look_up

MIN_DAYS = 4
TRAINING_ROWS, SPREAD_ROWS = 120_000, 20_000
# The stations' habits have faded after a year, so older counts serve the city's model only.
# The first weeks of that year only build up the habits.
STATIONS_PAST, WARM_UP = 52 * WEEK, 12 * WEEK
_CLOSED = 1e-12  # the share of a closed station: as good as 0, but it has a logarithm
GROUPS = {"day": ["day"], "hour": ["hour"], "station": ["station_id", "day"]}
# Many stations tell as much in a few days as the one city does in many.
CITY_DAYS, STATION_DAYS = 60, 14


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
        self, matrix: CountMatrix, weather: pd.DataFrame | None, holidays: Holidays, horizon: int
    ) -> Self:
        random = np.random.default_rng(0)
        hours = _usable_hours(matrix)
        self.days_ = len(hours) / DAY
        self.conditions_ = ConditionsModel(holidays).fit(matrix, weather)
        matrix = self.conditions_.transform(matrix, weather)

        twice = hours.repeat(2)
        self.city_ = CityModel().fit(matrix, twice, random.integers(1, horizon + 1, len(twice)))

        # A sample of the observed station-hours, each seen from a random lead.
        hours = hours[hours > hours[-1] - STATIONS_PAST + WARM_UP + WEEK]
        row, station = np.nonzero(matrix.seen[hours])
        chosen = random.choice(len(row), min(len(row), TRAINING_ROWS), replace=False)
        lead = random.integers(1, horizon + 1, len(chosen))
        cells = Cells(hours[row[chosen]], station[chosen], lead)
        design = self.design(matrix, cells)
        trips = matrix.counts[cells.hour, cells.station]
        # The stations learn against the city's counted trips, so the weather is no noise to them.
        expected = design.share * matrix.city[cells.hour]
        self.learner_ = ResidualLearner().fit(design.signals, trips, expected)

        sample = Design(**{name: rows[:SPREAD_ROWS] for name, rows in vars(design).items()})
        self.spread_ = fit_spread(self.mean(sample), trips[:SPREAD_ROWS])
        return self

    def design(self, matrix: CountMatrix, cells: Cells) -> Design:
        """`matrix` has been through `conditions_`."""
        city = self.city_.predict(matrix, cells.hour, cells.lead)

        first_needed = cells.hour.min() // WEEK * WEEK - WARM_UP
        first = max(0, min(len(matrix.times) - STATIONS_PAST, first_needed))
        recent = matrix.since(first)
        hour, station, lead = cells.hour - first, cells.station, cells.lead
        shares = cache(partial(usual_shares, recent))
        share = look_up(shares, lead, hour, station).clip(_CLOSED)
        expected = shares(DAY) * recent.city[:, None].astype(np.float32)
        signals = station_signals(recent, expected, Cells(hour, station, lead))
        signals["log_share"] = np.log(share * recent.present.sum(axis=1).clip(1)[hour])
        return Design(signals, share, city, recent.ceiling[(hour - lead).clip(0) // DAY, station])

    def mean(self, design: Design) -> np.ndarray:
        mean = design.city * design.share * self.learner_.predict(design.signals)
        return np.minimum(mean, design.ceiling)

    def distribution(self, mean: np.ndarray) -> stats.rv_discrete:
        """The frozen negative binomial of the station-hours that have these means."""
        return negative_binomial(mean, self.spread_)

    def summary(self, rows: pd.DataFrame, design: Design) -> pd.DataFrame:
        """The rows' `station_id` and `hour`, with their `mean`, `median`, `low` and `high`."""
        table = rows[["station_id", "hour"]].assign(mean=self.mean(design))
        return _with_quantiles(table, self.spread_, tail=0.05)


@dataclass
class Outlook:
    """A forecast of the hours ahead, with what the intervals of its totals need.

    Stations rise and fall together, so their intervals and variances cannot be added.
    Instead we make the same forecast on earlier days, and see how far its totals were off.
    """

    hours: pd.DataFrame  #: the forecast for each station and hour
    model: Model
    matrix: CountMatrix
    end: int  # the last counted hour
    leads: np.ndarray

    def totals(self, by: str = "day") -> pd.DataFrame:
        """Add up the forecast. The column `hours` says how many hours each total covers."""
        if by not in GROUPS:
            raise ValueError(f"by must be one of {', '.join(map(repr, GROUPS))}, not {by!r}.")
        groups = self.hours.assign(day=self.hours.hour.dt.normalize()).groupby(GROUPS[by])
        table = groups.agg(hours=("hour", "nunique"), mean=("mean", "sum")).reset_index()

        past = self._replayed(of_stations=by == "station")
        days = past.start.nunique()
        if days < 2:
            raise ValueError("The interval of a total needs more days with counts at these hours.")
        past = past.groupby(["start", *GROUPS[by]])[["mean", "trips"]].sum()
        spread = fit_spread(past["mean"].to_numpy(), past.trips.to_numpy())
        # A few days show the spread only roughly, which Student's t allows for. And a model that
        # was fitted on a few days knows them too well, so its errors on them are too small.
        deviations = stats.t.ppf(0.05, days - 1) * np.sqrt(1 + 15 / self.model.days_)
        return _with_quantiles(table, spread, tail=max(stats.norm.cdf(deviations), 1e-6))

    def _replayed(self, of_stations: bool) -> pd.DataFrame:
        """Forecasts from the same time on earlier days: their `mean` and the counted `trips`."""
        model, matrix = self.model, self.matrix
        starts = pd.DataFrame({"start": np.arange(self.end - DAY, -1, -DAY)})
        rows = starts.merge(pd.DataFrame({"lead": self.leads}), how="cross")
        rows["hour"] = rows.start + rows.lead
        rows["day"] = rows.hour // DAY
        rows = rows[rows.hour.isin(_usable_hours(matrix))]
        newest = rows.start.unique()[: STATION_DAYS if of_stations else CITY_DAYS]
        rows = rows[rows.start.isin(newest)]
        hour, lead = rows.hour.to_numpy(), rows.lead.to_numpy()
        if not of_stations:
            mean = model.city_.predict(matrix, hour, lead)
            return rows.assign(mean=mean, trips=matrix.city[hour])
        row, station = np.nonzero(matrix.seen[hour])
        mean = model.mean(model.design(matrix, Cells(hour[row], station, lead[row])))
        trips = matrix.counts[hour[row], station]
        return rows.iloc[row].assign(station_id=station, mean=mean, trips=trips)


def _with_quantiles(table: pd.DataFrame, spread: np.ndarray, tail: float) -> pd.DataFrame:
    """The median around each `mean`, and an interval that leaves out `tail` at each end."""
    counts = negative_binomial(table["mean"].to_numpy(), spread)
    levels = {"median": 0.5, "low": tail, "high": 1 - tail}
    return table.assign(**{name: counts.ppf(level).astype(int) for name, level in levels.items()})


def _usable_hours(matrix: CountMatrix) -> np.ndarray:
    """The observed hours, but for the first days of each span, which have little to go by."""
    trips_a_day = matrix.city.reshape(-1, DAY).sum(axis=1)
    days = np.flatnonzero(trips_a_day)
    if len(days) < MIN_DAYS:
        raise ValueError(f"The forecaster needs at least {MIN_DAYS} days with trips.")
    days_to_skip = np.clip(len(days) - 6, 1, 3)
    days_back = days[days_to_skip:] - days[:-days_to_skip]
    # The last days always count, or a system that runs once a week would have none.
    usable = [*days[days_to_skip:][days_back <= 7], *days[1 - MIN_DAYS :]]
    hours = np.flatnonzero(matrix.city_seen)
    return hours[np.isin(hours // DAY, usable)]
