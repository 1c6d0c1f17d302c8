"""`DemandForecaster`: tables in, forecasts out."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from genrotda.data.demand import Weather, read_weather
from genrotda.data.files import Input
from genrotda.data.ids import check_demand, with_same_ids
from genrotda.forecast.days_off import Holidays
from genrotda.forecast.inputs import (
    completed,
    is_as_read,
    joined,
    last_weeks,
    plain,
    rows_ahead,
    warn_of_faulty,
    warn_of_left_out,
    with_closed_days,
)
from genrotda.forecast.model import Design, Model
from genrotda.forecast.panel import Panel, Places
from genrotda.forecast.totals import Replay, totals, with_quantiles
from genrotda.forecast.weather import check_covers, check_teaches

MAX_HORIZON = 48


class DemandForecaster(BaseEstimator):
    """Forecast each station's trips per hour, with an interval. Ours, not the paper's.

    Counts are tables as `read_demand` gives them: zeros included, and no row where nothing was
    observed. `weather` is a table or a file of `hour` and any of `temperature_c`, `rain_mm`,
    `snow_cm`, `rain_chance` and `wind_kmh`. Give it to `fit` and to every later call, or to none.

    Parameters
    ----------
    horizon : int from 1 to 48
        How many hours ahead to look.
    holidays : a country such as "US", a region such as "US-NJ", or a list of dates, optional

    Attributes
    ----------
    history_ : the counts given to `fit`; those before a table's first hour precede it
    weather_ : the weather given to `fit`, up to the last count; or None
    model_ : the fitted `Model`
    """

    history_: pd.DataFrame
    weather_: pd.DataFrame | None
    model_: Model

    def __init__(self, horizon: int = 1, holidays: Holidays = None) -> None:
        self.horizon = horizon
        self.holidays = holidays

    def fit(
        self,
        last_year: pd.DataFrame | None,
        this_year_so_far: pd.DataFrame | None = None,
        weather: Weather | None = None,
    ) -> Self:
        """Learn from two spans of any length. Either may be None or empty."""
        if not isinstance(self.horizon, Integral) or not 1 <= self.horizon <= MAX_HORIZON:
            raise ValueError(
                f"horizon must be a whole number from 1 to {MAX_HORIZON}, not {self.horizon!r}."
            )
        history = joined({"last_year": last_year, "this_year_so_far": this_year_so_far})
        if weather is not None:
            weather = read_weather(weather, history.attrs.get("timezone"))
            weather = weather[weather.hour <= history.hour.max()]
            check_teaches(weather, history.hour)
        self.model_ = Model().fit(_panel_of(history), weather, self.holidays, self.horizon)
        self.history_, self.weather_ = history, weather
        return self

    def predict(self, demand: pd.DataFrame, weather: Weather | None = None) -> pd.DataFrame:
        """Each station-hour of `demand`, in its order, from counts `horizon` hours older.

        Returns `station_id`, `hour`, `mean`, `median`, and a 90% interval from `low` to `high`.
        """
        return self._summarise(demand, self.design(demand, weather))

    def forecast(
        self,
        demand: pd.DataFrame,
        weather: Weather | None = None,
        new_stations: Input | None = None,
    ) -> pd.DataFrame:
        """The `horizon` hours after `demand` ends, each from the newest counts.

        It covers the stations in the last week of `demand`, and `new_stations`: a table or a file
        of `station_id`, `lat` and `lng`. The columns are those of `predict`.
        """
        forecast, _ = self.forecast_and_replay(demand, weather, new_stations)
        return forecast

    def totals(
        self,
        demand: pd.DataFrame,
        weather: Weather | None = None,
        new_stations: Input | None = None,
        by: str = "day",
    ) -> pd.DataFrame:
        """The same forecast, added up, with a median and a 90% interval for each total.

        `by` is "day" or "hour" for the whole city, or "station" for each station and day.
        """
        return totals(*self.forecast_and_replay(demand, weather, new_stations), by)

    def design(self, demand: pd.DataFrame, weather: Weather | None = None) -> Design:
        """The city's forecast, the usual share and the signals behind each row of `demand`."""
        check_is_fitted(self, "model_")
        check_demand(demand, "demand")
        past, rows = with_same_ids(self._past(demand), plain(demand))
        panel = _panel_of(rows, past)
        hour, station = panel.hour[: len(rows)], panel.station[: len(rows)]
        places = Places(hour, station, lead=np.full(len(rows), self.horizon))
        weather = self._weather(weather, rows, demand)
        conditions = self.model_.conditions_.predict(panel.times, weather)
        return self.model_.design(panel, conditions, places)

    def forecast_and_replay(
        self, demand: pd.DataFrame, weather: Weather | None, new_stations: Input | None
    ) -> tuple[pd.DataFrame, Replay]:
        """The forecast, and what `totals` needs beside it."""
        check_is_fitted(self, "model_")
        check_demand(demand, "demand")
        past, known = with_same_ids(self._past(demand), demand)
        own_ids = _own_ids(demand.station_id, known.station_id)
        known = with_closed_days(plain(completed(known, past)))
        recent = last_weeks(known, past if is_as_read(demand) else past.head(0))
        warn_of_left_out(recent)
        ahead = rows_ahead(recent, self.horizon, new_stations)
        panel = _panel_of(pd.concat([known, ahead], ignore_index=True), past)
        asked = slice(len(known), len(known) + len(ahead))
        hour, station = panel.hour[asked], panel.station[asked]
        weather = self._weather(weather, ahead, demand)
        end = np.flatnonzero(panel.city_seen)[-1]
        places = Places(hour, station, lead=hour - end)
        if ahead.station_id.isin(own_ids.index).all():  # so that it joins with the caller's tables
            ahead["station_id"] = ahead.station_id.map(own_ids)
        conditions = self.model_.conditions_.predict(panel.times, weather)
        forecast = self._summarise(ahead, self.model_.design(panel, conditions, places))
        return forecast, Replay(self.model_, panel, conditions, end, np.unique(places.lead))

    def _past(self, demand: pd.DataFrame) -> pd.DataFrame:
        return self.history_[self.history_.hour < demand.hour.min()]

    def _weather(
        self, weather: Weather | None, asked: pd.DataFrame, demand: pd.DataFrame
    ) -> pd.DataFrame | None:
        """This weather up to the last hour asked for, after that of the fit."""
        if self.weather_ is None:
            if weather is not None:
                raise ValueError("The forecaster was fitted without weather. Give it to fit too.")
            return None
        if weather is None:
            raise ValueError("The forecaster was fitted with weather, so it needs weather= here.")
        table = read_weather(weather, demand.attrs.get("timezone"))
        if missing := [name for name in self.weather_ if name not in table]:
            raise ValueError(f"The weather lacks {', '.join(missing)}, which the fit had.")
        check_covers(table, asked.hour)
        both = pd.concat([self.weather_, table[self.weather_.columns]])
        both = both.groupby("hour", as_index=False).last()
        return both[both.hour <= asked.hour.max()]

    def _summarise(self, rows: pd.DataFrame, design: Design) -> pd.DataFrame:
        mean = self.model_.mean(design)
        table = rows[["station_id", "hour"]].assign(mean=mean)
        return with_quantiles(table, self.model_.distribution(mean))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A forecaster from before version 0.9 has another model, so it fits again as it loads."""
        state.pop("learner_", None)
        super().__setstate__({"holidays": None} | state)
        conditions = getattr(state.get("model_"), "conditions_", None)
        if "history_" in state and not hasattr(conditions, "days_of_rest_"):
            self.fit(self.history_, weather=state.get("weather_"))


def _own_ids(given: pd.Series, as_text: pd.Series) -> pd.Series:
    """The caller's id, in the caller's type, for each of ours."""
    first = ~as_text.duplicated().to_numpy()
    return given[first].set_axis(as_text[first])


def _panel_of(rows: pd.DataFrame, past: pd.DataFrame | None = None) -> Panel:
    """Both tables in one panel. Its `hour`, `station` and `faulty` begin with those of `rows`."""
    table = rows if past is None or past.empty else pd.concat([rows, past], ignore_index=True)
    panel = Panel.of(with_closed_days(table))
    warn_of_faulty(rows[panel.faulty[: len(rows)]])
    return panel
