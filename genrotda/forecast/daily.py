"""The daily job, its `backtest` on past days, and the simple forecasts that it has to beat."""

import json
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.base import clone
from tqdm import tqdm

from genrotda.counts.poisson import DAY, ONE_DAY, ONE_HOUR
from genrotda.data.demand import Weather, read_weather
from genrotda.data.files import Input
from genrotda.data.gaps import capped
from genrotda.data.ids import check_demand, with_same_ids, without_strays
from genrotda.data.observed import NEW_PERIOD, OBSERVED, absences
from genrotda.forecast import inputs
from genrotda.forecast.forecaster import DemandForecaster
from genrotda.forecast.matrix import CountMatrix
from genrotda.study.comparison import score

OURS, LAST_WEEK = "Forecaster (ours)", "Same hour last week"
FOUR_WEEKS = "Mean of the last four weeks"
RIVALS = {LAST_WEEK: "last_week", FOUR_WEEKS: "four_weeks"}  # and their columns


def daily_forecast(
    fitted: DemandForecaster,
    demand: pd.DataFrame,
    weather: Weather | None = None,
    new_stations: Input | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The daily job's two tables: each station-hour, and each day's total."""
    outlook = fitted.outlook(demand, weather, new_stations)
    end = outlook.hours.hour.min()
    return outlook.hours.assign(counts_end=end), outlook.totals().assign(counts_end=end)


@dataclass
class Backtest:
    """Each forecast beside what was counted (`trips`), and beside two simple rivals.

    `last_week` is the count a week before, and `four_weeks` the mean of the last four such counts.
    They are NaN where nothing was observed. `counts_end` says which forecast a row is from.
    """

    hours: pd.DataFrame  #: a row for each station and hour
    days: pd.DataFrame  #: a row for each day, for the whole city

    @property
    def whole_days(self) -> pd.DataFrame:
        """A day has 23 hours if the clocks go forward. One without trips has no relative error."""
        return self.days.dropna().query("hours >= 23 and trips > 0")

    @property
    def scores(self) -> pd.DataFrame:
        """All three, on the station-hours and the whole days for which all can be scored."""
        hours, days = self.hours.dropna(), self.whole_days
        scores = {}
        for name, column in ({OURS: "mean"} | RIVALS).items():
            whole = hours["median" if name == OURS else column]
            scores[name] = score(hours.trips, hours[column], whole)[["mae_whole", "rmse", "bias"]]
            scores[name]["daily_error"] = (days[column] / days.trips - 1).abs().mean()
        scores[OURS]["covered"] = hours.trips.between(hours.low, hours.high).mean()
        scores[OURS]["daily_covered"] = days.trips.between(days.low, days.high).mean()
        return pd.DataFrame(scores.values(), pd.Index(scores, name="method"))


def backtest(
    forecaster: DemandForecaster,
    demand: pd.DataFrame,
    weather: Weather | None = None,
    days: int = 7,
    at: int = 0,
    n_jobs: int = 2,
) -> Backtest:
    """On each of the last `days` days, fit on the counts before `at` o'clock, and forecast.

    `demand` and `weather` are as for `forecaster`, which need not be fitted. The days run in
    `n_jobs` processes. Returns a `Backtest`.
    """
    check_demand(demand, "demand")
    whole = inputs.with_closed_days(demand)
    starts = starts_of(whole, forecaster.horizon, days, at)
    if weather is not None:
        weather = read_weather(weather, demand.attrs.get("timezone"))

    def one_day(start: pd.Timestamp) -> tuple[pd.DataFrame, pd.DataFrame]:
        known = _known_at(start, whole)
        with warnings.catch_warnings(action="ignore", category=inputs.CountsWarning):
            return daily_forecast(clone(forecaster).fit(known, weather=weather), known, weather)

    calls = Parallel(n_jobs, return_as="generator")(map(delayed(one_day), starts))
    results = tqdm(calls, "Backtest", len(starts), leave=False, unit="day", disable=None)
    hours, by_day = (pd.concat(tables, ignore_index=True) for tables in zip(*results, strict=True))

    truth, rows = with_same_ids(inputs.plain(whole), hours)
    faulty = CountMatrix(truth).faulty
    inputs.warn_of_faulty(whole[faulty])
    truth["trips"] = truth.trips.mask(faulty)
    hours = hours.join(_counted(truth.set_index(["station_id", "hour"]).trips, rows))

    # The city's trips include those of a station that opened after the forecast was made.
    city = without_strays(truth).groupby("hour").trips.sum(skipna=False)
    covered = hours[["counts_end", "hour"]].drop_duplicates()
    keys = [covered.counts_end, covered.hour.dt.normalize().rename("day")]
    sums = _counted(city, covered).groupby(keys).sum(skipna=False)
    return Backtest(hours, by_day.join(sums, on=["counts_end", "day"]))


def starts_of(demand: pd.DataFrame, horizon: int, days: int, at: int) -> pd.DatetimeIndex:
    """The last `days` times at `at` o'clock that follow a count, and have trips to score."""
    if days < 1 or at not in range(24):
        raise ValueError(f"days must be 1 or more, and at from 0 to 23, not {days} and {at}.")
    trips = demand.groupby("hour").trips.sum()
    observed = pd.DatetimeIndex(trips.index)
    usable = (
        (observed.hour == at)
        & (observed - ONE_HOUR).isin(observed)
        & (observed - 7 * ONE_DAY).normalize().isin(observed.normalize())
        & (trips[::-1].rolling(max(horizon, DAY), min_periods=1).sum()[::-1] > 0).to_numpy()
        & (observed + (horizon - 1) * ONE_HOUR <= observed[-1])
    )
    if not usable.any():
        raise ValueError(
            f"The backtest needs a week of counts before {at:02}:00 of some day, and "
            f"{horizon} hours after it. The counts run from {observed[0]} to {observed[-1]}."
        )
    return observed[usable][-days:]


def _known_at(start: pd.Timestamp, demand: pd.DataFrame) -> pd.DataFrame:
    """The counts before `start`, as `read_demand` would have given them then.

    A silent station's hours are zeros if it comes back soon. On that morning, nobody knew.
    """
    known = demand[demand.hour < start]
    if "silences" not in demand.attrs:  # the caller's own table, with the caller's own zeros
        return known
    known = inputs.plain(known)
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
    return inputs.extended(known[~in_doubt], rows)


def _counted(counts: pd.Series, rows: pd.DataFrame) -> pd.DataFrame:
    """`trips` and the rivals, for each of the `rows`."""
    weeks = pd.DataFrame({weeks: _days_ago(7 * weeks, counts, rows) for weeks in (1, 2, 3, 4)})
    trips = _days_ago(0, counts, rows)
    return pd.DataFrame({"trips": trips, "last_week": weeks[1], "four_weeks": weeks.mean(axis=1)})


def _days_ago(days: int, counts: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Each row's count so many days before. `counts` is by hour, or by station and hour."""
    keys = rows.assign(hour=rows.hour - days * ONE_DAY).set_index(counts.index.names).index
    return pd.Series(counts.reindex(keys).to_numpy(float), rows.index)


def naive_forecasts(past: pd.DataFrame, current: pd.DataFrame) -> pd.DataFrame:
    """For each row of `current`, forecasts from counts that are at least a day old.

    "Profile mean" is the mean so far of this station, hour and type of day, in `current`. Where
    that has no value yet, `past` stands in; where a lag is unobserved, the profile mean does.
    """

    def slots(table: pd.DataFrame) -> list[pd.Series]:
        return [table.station_id, table.hour.dt.hour, table.hour.dt.day_of_week >= 5]

    ordered = current.sort_values("hour")
    so_far = ordered.trips.groupby(slots(ordered))
    profile = ((so_far.cumsum() - ordered.trips) / so_far.cumcount()).reindex(current.index)
    before = past.trips.groupby(slots(past)).mean()
    profile = profile.fillna(before.reindex(slots(current)).set_axis(current.index)).fillna(0)
    counts = current.set_index(["station_id", "hour"]).trips
    forecasts = {
        "Always zero": 0.0,
        "Same hour yesterday": _days_ago(1, counts, current).fillna(profile),
        LAST_WEEK: _days_ago(7, counts, current).fillna(profile),
        "Profile mean": profile,
    }
    return pd.DataFrame(forecasts)


def counting_noise(rates: np.ndarray) -> pd.Series:
    """The scores of the true mean and median, if counts were Poisson at exactly these rates."""
    counts = stats.poisson(rates)

    def mae(forecast: np.ndarray) -> float:
        shortfall = forecast * counts.cdf(forecast) - rates * counts.cdf(forecast - 1)
        return np.mean(rates - forecast + 2 * shortfall)

    rmse = np.sqrt(rates.mean())  # a Poisson count's variance is its rate
    return pd.Series(
        {"mae": mae(rates), "mae_whole": mae(counts.median()), "rmse": rmse, "bias": 0}
    )
