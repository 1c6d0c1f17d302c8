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
from genrotda.forecast import inputs
from genrotda.forecast.conditions import Holidays
from genrotda.forecast.learner import Cells
from genrotda.forecast.matrix import CountMatrix
from genrotda.forecast.model import Design, Model, Outlook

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
    holidays : str or list of dates, optional
        A country such as "US", a region such as "US-NJ", or the dates themselves.

    Attributes
    ----------
    history_, weather_ : DataFrame
        The counts and the past weather of `fit`, so later calls need only what came since. A
        pickled forecaster therefore holds your counts.
    model_ : Model
        The fitted model.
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
        history = inputs.joined({"last_year": last_year, "this_year_so_far": this_year_so_far})
        if weather is not None:
            weather = inputs.past_weather(weather, history)
        self.model_ = Model().fit(inputs.as_matrix(history), weather, self.holidays, self.horizon)
        self.history_, self.weather_ = history, weather
        return self

    def predict(self, demand: pd.DataFrame, weather: Weather | None = None) -> pd.DataFrame:
        """Each station-hour of `demand`, in its order, from counts `horizon` hours older.

        Returns `station_id`, `hour`, `mean`, `median`, and a 90% interval from `low` to `high`.
        """
        design = self.design(demand, weather)
        return self.model_.summary(demand, design)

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
        return self.outlook(demand, weather, new_stations).hours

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
        return self.outlook(demand, weather, new_stations).totals(by)

    def design(self, demand: pd.DataFrame, weather: Weather | None = None) -> Design:
        """The city's forecast, the usual share and the signals behind each row of `demand`."""
        past, rows = self._with_past(demand)
        matrix = self._matrix(rows, past, weather, asked=rows)
        hour, station = matrix.hour[: len(rows)], matrix.station[: len(rows)]
        return self.model_.design(matrix, Cells(hour, station, np.full(len(rows), self.horizon)))

    def outlook(
        self,
        demand: pd.DataFrame,
        weather: Weather | None = None,
        new_stations: Input | None = None,
    ) -> Outlook:
        """Forecast once, for both `forecast` (its `hours`) and `totals` (its `totals(by)`)."""
        past, known = self._with_past(demand)
        first = ~known.station_id.duplicated().to_numpy()
        own_ids = demand.station_id[first].set_axis(known.station_id[first])  # by ours, as text
        # A table that was cut down after reading lacks its rows on purpose, and stays as it is.
        is_as_read = demand.attrs.get("account", {}).get("trips counted") == demand.trips.sum()
        known = inputs.with_closed_days(inputs.completed(known, past) if is_as_read else known)
        recent = inputs.last_weeks(known, past if is_as_read else past.head(0))
        ahead = inputs.rows_ahead(recent, self.horizon, new_stations)

        matrix = self._matrix(inputs.extended(known, ahead), past, weather, asked=ahead)
        asked = slice(len(known), len(known) + len(ahead))
        end = np.flatnonzero(matrix.city_seen)[-1]
        cells = Cells(matrix.hour[asked], matrix.station[asked], lead=matrix.hour[asked] - end)
        if ahead.station_id.isin(own_ids.index).all():  # so that it joins with the caller's tables
            ahead["station_id"] = ahead.station_id.map(own_ids)
        hours = self.model_.summary(ahead, self.model_.design(matrix, cells))
        return Outlook(hours, self.model_, matrix, end, np.unique(cells.lead))

    def _with_past(self, demand: pd.DataFrame) -> list[pd.DataFrame]:
        """The counts of the fit that precede `demand`, and `demand`, with the same ids."""
        check_is_fitted(self, "model_")
        check_demand(demand, "demand")
        past = self.history_[self.history_.hour < demand.hour.min()]
        return with_same_ids(past, inputs.plain(demand))

    def _matrix(
        self, rows: pd.DataFrame, past: pd.DataFrame, weather: Weather | None, asked: pd.DataFrame
    ) -> CountMatrix:
        """Both tables, in the weather of the fit and then in this one, which must cover `asked`."""
        matrix = inputs.as_matrix(rows, past)
        if weather is None and self.weather_ is not None:
            raise ValueError("The forecaster was fitted with weather, so it needs weather= here.")
        if weather is not None:
            if self.weather_ is None:
                raise ValueError("The forecaster was fitted without weather. Give it to fit too.")
            table = read_weather(weather, rows.attrs.get("timezone"))
            weather = inputs.weather_through(asked.hour, self.weather_, table)
        return self.model_.conditions_.transform(matrix, weather)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A forecaster from before version 0.9 has another model, so it fits again as it loads."""
        state.pop("learner_", None)
        super().__setstate__({"holidays": None} | state)
        conditions = getattr(state.get("model_"), "conditions_", None)
        if "history_" in state and not hasattr(conditions, "days_of_rest_"):
            self.fit(self.history_, weather=state.get("weather_"))
