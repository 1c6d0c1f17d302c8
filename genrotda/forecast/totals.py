"""Totals over stations or hours, with intervals.

Stations rise and fall together, so their intervals cannot be added, and nor can their variances.
Instead we make the same forecast on earlier days, and see how far its totals were off.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from genrotda.counts.poisson import fit_spread, negative_binomial
from genrotda.forecast.conditions import Conditions
from genrotda.forecast.fading import DAY
from genrotda.forecast.model import Model, usable_hours
from genrotda.forecast.panel import Panel, Places

GROUPS = {"day": ["day"], "hour": ["hour"], "station": ["station_id", "day"]}
# Many stations tell as much in a few days as the one city does in many.
CITY_DAYS, STATION_DAYS = 60, 14


@dataclass
class Replay:
    """Earlier forecasts from the same time of day as the one that starts after hour `end`."""

    model: Model
    panel: Panel
    conditions: Conditions
    end: int
    leads: np.ndarray

    def of_city(self) -> pd.DataFrame:
        rows = self._hours(CITY_DAYS)
        hour, lead = rows.hour.to_numpy(), rows.lead.to_numpy()
        mean = self.model.city_.predict(self.panel, self.conditions, hour, lead)
        return rows.assign(mean=mean, trips=self.panel.city[hour])

    def of_stations(self) -> pd.DataFrame:
        hours = self._hours(STATION_DAYS)
        row, station = np.nonzero(self.panel.seen[hours.hour])
        rows = hours.iloc[row]
        places = Places(rows.hour.to_numpy(), station, rows.lead.to_numpy())
        mean = self.model.mean(self.model.design(self.panel, self.conditions, places))
        trips = self.panel.counts[places.hour, station]
        return rows.assign(station_id=station, mean=mean, trips=trips)

    def _hours(self, days: int) -> pd.DataFrame:
        """The observed hours that the last `days` such forecasts covered."""
        starts = np.arange(self.end - DAY, -1, -DAY)
        rows = pd.MultiIndex.from_product([starts, self.leads], names=["start", "lead"])
        rows = rows.to_frame(index=False)
        rows["hour"] = rows.start + rows.lead
        rows["day"] = rows.hour // DAY
        rows = rows[rows.hour.isin(usable_hours(self.panel))]
        return rows[rows.start.isin(rows.start.unique()[:days])]


def totals(forecast: pd.DataFrame, replay: Replay, by: str) -> pd.DataFrame:
    """Add up a forecast of station-hours. `hours` says how many hours each total covers."""
    if by not in GROUPS:
        raise ValueError(f"by must be one of {', '.join(map(repr, GROUPS))}, not {by!r}.")
    groups = forecast.assign(day=forecast.hour.dt.normalize()).groupby(GROUPS[by])
    table = groups.agg(hours=("hour", "nunique"), mean=("mean", "sum")).reset_index()

    past = replay.of_stations() if by == "station" else replay.of_city()
    days = past.start.nunique()
    if days < 2:
        raise ValueError("The interval of a total needs more days with counts at these hours.")
    past = past.groupby(["start", *GROUPS[by]])[["mean", "trips"]].sum()
    spread = fit_spread(past["mean"].to_numpy(), past.trips.to_numpy())
    tail = _tail(days, fitted_days=replay.model.days_)
    counts = negative_binomial(table["mean"].to_numpy(), spread)
    return with_quantiles(table, counts, tail)


def _tail(days: int, fitted_days: float) -> float:
    """The share to leave out at each end, for a 90% interval: 5%, or less after a short history.

    A few days show the spread only roughly, which Student's t allows for. And a model that was
    fitted on a few days knows them too well, so its errors on them are too small.
    """
    standard_deviations = stats.t.ppf(0.05, days - 1) * np.sqrt(1 + 15 / fitted_days)
    return max(stats.norm.cdf(standard_deviations), 1e-6)


def with_quantiles(
    table: pd.DataFrame, counts: stats.rv_discrete, tail: float = 0.05
) -> pd.DataFrame:
    levels = {"median": 0.5, "low": tail, "high": 1 - tail}
    return table.assign(**{name: counts.ppf(level).astype(int) for name, level in levels.items()})
