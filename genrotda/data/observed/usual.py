"""How many trips the whole system would have had, going by its other days."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

THIN = 0.05  # a share of the typical day's trips that is next to nothing
_NEARBY_DAYS, _NEARBY_WEEKS = 15, 9
_BUSY_HOUR = 10  # trips
_DAY, _WEEK = pd.Timedelta(days=1), pd.Timedelta(days=7)
_REST_OF_A_WEEK = pd.to_timedelta(range(1, 7), "D")


def closed_days(daily: pd.Series) -> pd.DatetimeIndex:
    """The days that are closed week after week. `daily` has the trips of each day that is listed.

    If the input leaves such days out, those that follow its last day are known too.
    """
    open_days = daily.index[daily >= THIN * _typical(daily.to_numpy())]
    pauses = [pair for pair in pairwise(open_days) if _DAY < pair[1] - pair[0] <= _WEEK]
    silent = {day for pause in pauses for day in pd.date_range(*pause, inclusive="neither")}
    silent.update(daily.index[daily == 0].intersection(open_days[-1] + _REST_OF_A_WEEK))
    closed = set()
    for day in silent:
        weeks = 3 if day.day_of_week in open_days.day_of_week else 2
        if silent.issuperset(in_a_row := [day + week * _WEEK for week in range(weeks)]):
            closed.update(in_a_row)
    are_listed = (daily[daily.index.isin(closed)] == 0).any()
    day = open_days[-1] + _DAY
    while day - _WEEK in closed and (day in daily or not are_listed):
        closed.add(day)
        day += _DAY
    return pd.DatetimeIndex(sorted(closed), dtype=daily.index.dtype)


def capped(trips: np.ndarray) -> np.ndarray:
    """For judging what is usual, which one wild count must not decide."""
    counted = trips[trips > 0]
    return trips.clip(0, 10 * np.quantile(counted, 0.98, method="lower") if len(counted) else 0)


def _typical(daily: np.ndarray) -> float:
    """The median day's trips. Stray dates have little weight, and a stuck counter no more."""
    return float(np.quantile(daily, 0.5, weights=daily.clip(max=24), method="inverted_cdf"))


@dataclass
class Timeline:
    """The days that have trips or are `closed`, in order. `trips` is their hours by 60 minutes."""

    days: pd.DatetimeIndex
    trips: np.ndarray
    closed: np.ndarray

    @cached_property
    def hours(self) -> pd.DatetimeIndex:
        return self.days.repeat(24) + pd.to_timedelta(np.tile(range(24), len(self.days)), "h")

    @cached_property
    def hourly(self) -> np.ndarray:
        return self.trips.sum(axis=1)

    @cached_property
    def follows_on(self) -> np.ndarray:
        """Whether each hour comes straight after the one before it, with no day left out."""
        return self.hours.diff() == pd.Timedelta(hours=1)

    @cached_property
    def typical_day(self) -> float:
        return _typical(self.hourly.reshape(-1, 24).sum(axis=1))

    @cached_property
    def usual(self) -> np.ndarray:
        """Each hour's trips on a poor day: the lower quartile of nearby weekdays, or weekends."""
        table = pd.DataFrame(self.hourly.reshape(-1, 24), self.days)
        table = table[table.sum(axis=1) >= THIN * self.typical_day]
        # Several outages must not make silence usual. One that comes every week is a timetable.
        on_this_weekday = table.groupby(table.index.day_of_week).transform(
            lambda days: days.rolling(_NEARBY_WEEKS, center=True, min_periods=1).median()
        )
        table = table.mask((table == 0) & (on_this_weekday >= _BUSY_HOUR))

        def quartile(days: pd.DataFrame) -> np.ndarray:
            nearby = days.rolling(_NEARBY_DAYS, center=True, min_periods=1)
            return nearby.quantile(0.25).reindex(self.days, method="nearest").fillna(0).to_numpy()

        weekdays, weekends = table[table.index.day_of_week < 5], table[table.index.day_of_week >= 5]
        if min(len(weekdays), len(weekends)) < 3:
            weekdays = weekends = table
        is_weekend = self.days.day_of_week >= 5
        usual = np.where(is_weekend[:, None], quartile(weekends), quartile(weekdays))
        # Not every city rests on Saturday and Sunday.
        often = table.groupby(table.index.day_of_week).transform("size") >= 3
        own = on_this_weekday[often].reindex(self.days).to_numpy()
        return (np.where(own < usual / 4, own, usual) * ~self.closed[:, None]).ravel()

    @cached_property
    def has_minutes(self) -> np.ndarray:
        """Whether each hour's day gives minutes. Counts per hour all stand at minute 0.

        A day of counts may hold a few trips too, from the next month's file.
        """
        by_minute = self.trips.reshape(-1, 24, 60).sum(axis=1)
        after_minute_0 = by_minute[:, 1:].sum(axis=1)
        return (after_minute_0 > by_minute.sum(axis=1) / 4).repeat(24)

    @cached_property
    def minute_shares(self) -> np.ndarray:
        """How an hour's trips spread over its minutes: unevenly if times are rounded, or if the
        system opens at half past."""
        by_minute = self.trips[self.has_minutes].sum(axis=0)
        ever_used = self.trips.reshape(-1, 24, 12, 5).any(axis=(0, 3))  # each five minutes
        weights = np.tile(ever_used.repeat(5, axis=1) * by_minute, (len(self.days), 1))
        shares = weights / weights.sum(axis=1, keepdims=True).clip(1)
        on_the_hour = np.arange(60) == 0
        return np.where(self.has_minutes[:, None], shares, on_the_hour)
