"""`backtest`: make the daily forecast again on past days, and score it."""

import json
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from tqdm import tqdm

from genrotda.data.demand import Weather, read_weather
from genrotda.data.files import Input
from genrotda.data.gaps import capped
from genrotda.data.ids import check_demand, with_same_ids, without_strays
from genrotda.data.observed import NEW_PERIOD, OBSERVED, absences
from genrotda.forecast.forecaster import DemandForecaster
from genrotda.forecast.inputs import (
    CountsWarning,
    plain,
    warn_of_faulty,
    with_closed_days,
)
from genrotda.forecast.panel import Panel
from genrotda.forecast.totals import totals

OURS, LAST_WEEK = "Forecaster (ours)", "Same hour last week"
FOUR_WEEKS = "Mean of the last four weeks"
RIVALS = {LAST_WEEK: "last_week", FOUR_WEEKS: "four_weeks"}  # and their columns
_HOUR, _WEEK = pd.Timedelta(hours=1), pd.Timedelta(days=7)


@dataclass
class Backtest:
    """Each forecast beside what was counted (`trips`), and beside two simple rivals.

    `last_week` is the count a week before, and `four_weeks` the mean of the last four such counts.
    They are NaN where nothing was observed. `counts_end` says which forecast a row is from.
    """

    hours: pd.DataFrame  # for each station and hour
    days: pd.DataFrame  # for the whole city and each day

    @property
    def scores(self) -> pd.DataFrame:
        """All three, on the station-hours and the whole days for which all can be scored."""
        hours = self.hours.dropna()
        days = whole_days(self.days.dropna())
        ours = scores_of(hours, days, mean="mean", whole="median") | {
            "covered": hours.trips.between(hours.low, hours.high).mean(),
            "daily_covered": days.trips.between(days.low, days.high).mean(),
        }
        rivals = [scores_of(hours, days, column, column) for column in RIVALS.values()]
        return pd.DataFrame([ours, *rivals], pd.Index([OURS, *RIVALS], name="method"))


def scores_of(hours: pd.DataFrame, days: pd.DataFrame, mean: str, whole: str) -> dict[str, float]:
    """Of the forecast whose mean, and whose whole numbers, are in the columns with these names."""
    errors = hours[mean] - hours.trips
    return {
        "mae_whole": (hours[whole].round() - hours.trips).abs().mean(),
        "rmse": np.sqrt(errors.pow(2).mean()),
        "bias": errors.mean() / np.float64(hours.trips.mean()),
        "daily_error": (days[mean] / days.trips - 1).abs().mean(),
    }


def whole_days(days: pd.DataFrame) -> pd.DataFrame:
    """A day has 23 hours when the clocks go forward. One without trips has no relative error."""
    return days[(days.hours >= 23) & (days.trips > 0)]


def backtest(
    forecaster: DemandForecaster,
    demand: pd.DataFrame,
    weather: Weather | None = None,
    days: int = 7,
    at: int = 0,
    n_jobs: int = 2,
) -> Backtest:
    """On each of the last `days` days, fit on the counts before `at` o'clock, and forecast."""
    check_demand(demand, "demand")
    whole = with_closed_days(demand)
    starts = starts_of(whole, forecaster.horizon, days, at)
    if weather is not None:
        weather = read_weather(weather, demand.attrs.get("timezone"))

    def one_day(start: pd.Timestamp) -> tuple[pd.DataFrame, pd.DataFrame]:
        with warnings.catch_warnings(action="ignore", category=CountsWarning):
            return daily_forecast(forecaster, known_at(start, whole), weather)

    calls = Parallel(n_jobs, return_as="generator")(map(delayed(one_day), starts))
    results = tqdm(calls, "Backtest", len(starts), leave=False, unit="day", disable=None)
    hours, by_day = (pd.concat(tables, ignore_index=True) for tables in zip(*results, strict=True))
    truth, rows = with_same_ids(plain(whole), hours)
    faulty = Panel.of(truth).faulty
    warn_of_faulty(whole[faulty])
    truth["trips"] = truth.trips.mask(faulty)
    hours = hours.join(_counted(truth.set_index(["station_id", "hour"]).trips, rows))
    return Backtest(hours, _beside_totals(by_day, hours, truth))


def known_at(start: pd.Timestamp, demand: pd.DataFrame) -> pd.DataFrame:
    """The counts before `start`, as `read_demand` would have given them then.

    A silent station's hours are zeros if it comes back soon. On that morning, nobody knew.
    """
    known = demand[demand.hour < start]
    if "silences" not in demand.attrs:  # the caller's own table, with the caller's own zeros
        return known
    known = plain(known)
    observed = pd.DatetimeIndex(known.hour.unique()).sort_values()
    period_start = observed[~(observed.diff() <= NEW_PERIOD)][-1]  # the earlier ones are settled
    in_doubt = (known.hour >= period_start) & ~known.station_id.isin(known.attrs["stray_stations"])
    regular = known[in_doubt]
    station, ids = pd.factorize(regular.station_id)
    hour, hours = pd.factorize(regular.hour, sort=True)
    counts, has_row = np.zeros((len(ids), len(hours)), int), np.zeros((len(ids), len(hours)), bool)
    counts[station, hour], has_row[station, hour] = regular.trips, True

    for name, first, last in json.loads(demand.attrs["silences"]):
        if name in ids:
            has_row[ids.get_loc(name), hours.slice_indexer(first, last)] = True
    has_row &= absences(capped(counts), counts > 0, hours) == OBSERVED

    station, hour = np.nonzero(has_row)
    rows = regular.drop_duplicates("station_id").iloc[station]
    rows = rows.assign(hour=hours[hour], trips=counts[station, hour])
    both = pd.concat([known[~in_doubt], rows], ignore_index=True)
    both.attrs = regular.attrs
    return both


def daily_forecast(
    forecaster: DemandForecaster,
    demand: pd.DataFrame,
    weather: Weather | None = None,
    new_stations: Input | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The daily job: fit on every count, and forecast each station-hour and each day's total."""
    fitted = clone(forecaster).fit(demand, weather=weather)
    hours, replay = fitted.forecast_and_replay(demand, weather, new_stations)
    days = totals(hours, replay, by="day")
    counts_end = hours.hour.min()
    return hours.assign(counts_end=counts_end), days.assign(counts_end=counts_end)


def starts_of(demand: pd.DataFrame, horizon: int, days: int, at: int) -> pd.DatetimeIndex:
    """The last `days` times at `at` o'clock that follow a count, and have trips to score."""
    if days < 1 or at not in range(24):
        raise ValueError(f"days must be 1 or more, and at from 0 to 23, not {days} and {at}.")
    trips = demand.groupby("hour").trips.sum()
    observed = pd.DatetimeIndex(trips.index)
    usable = (
        (observed.hour == at)
        & (observed - _HOUR).isin(observed)
        & (observed - _WEEK).normalize().isin(observed.normalize())
        & (trips[::-1].rolling(max(horizon, 24), min_periods=1).sum()[::-1] > 0).to_numpy()
        & (observed + (horizon - 1) * _HOUR <= observed[-1])
    )
    if not usable.any():
        raise ValueError(
            f"The backtest needs a week of counts before {at:02}:00 of some day, and "
            f"{horizon} hours after it. The counts run from {observed[0]} to {observed[-1]}."
        )
    return observed[usable][-days:]


def _counted(counts: pd.Series, rows: pd.DataFrame) -> pd.DataFrame:
    """`trips` and the rivals, for each of the `rows`. `counts` is by hour, or station and hour."""

    def earlier(weeks: int) -> np.ndarray:
        keys = rows.assign(hour=rows.hour - weeks * _WEEK).set_index(counts.index.names).index
        return counts.reindex(keys).to_numpy(float)

    weeks = pd.DataFrame({number: earlier(number) for number in (1, 2, 3, 4)}, rows.index)
    return pd.DataFrame(
        {"trips": earlier(0), "last_week": weeks[1], "four_weeks": weeks.mean(axis=1)}
    )


def _beside_totals(days: pd.DataFrame, hours: pd.DataFrame, demand: pd.DataFrame) -> pd.DataFrame:
    """The city's trips include those of a station that opened after the forecast was made."""
    city = without_strays(demand).groupby("hour").trips.sum(skipna=False)
    covered = hours[["counts_end", "hour"]].drop_duplicates()
    keys = [covered.counts_end, covered.hour.dt.normalize().rename("day")]
    sums = _counted(city, covered).groupby(keys).sum(skipna=False)
    return days.join(sums, on=["counts_end", "day"])
