"""The hours in which the system as a whole was not observed, and why.

A file lists trips, and says nothing about the time between them. A silence may be a true zero, or
a hole in the data. One rule tells them apart: **a silence is a hole when far too many trips are
missing from it for chance.** Here it is applied to all stations together, in `observed` to each.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from genrotda.data.files import check_limit
from genrotda.data.values import MINUTE, Rows, skipped_hours

MAX_DAYS = 10_000
THIN = 0.05  # a share of the typical day's trips that is next to nothing
# Missing trips that chance does not explain. Exports often stop in the middle of a day, so it
# takes fewer at an end of the data than inside it.
MISSING_INSIDE, MISSING_AT_AN_END = 30, 10
# An hour that has trips is unfinished if it lacks this share of them, and at least this many.
UNFINISHED_SHARE, UNFINISHED_TRIPS = 0.08, 8
DAYS_TO_JUDGE_AN_HOUR = 4  # fewer show too little of what is usual to give up real trips
_AROUND = 120  # the minutes on each side of a silence that show the weather
_WORST_WEATHER = 0.1  # the share of the usual trips that is left in it
_NEARBY_DAYS, _NEARBY_WEEKS = 15, 9
_BUSY_HOUR = 10  # trips
_HOUR, _DAY, _WEEK = pd.to_timedelta([1, 24, 7 * 24], "h")


def runs(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of True begins, and where it has ended."""
    edges = np.flatnonzero(np.diff(np.concatenate([[False], flags, [False]])))
    return edges[::2], edges[1::2]


def capped(trips: np.ndarray) -> np.ndarray:
    """For judging what is usual, which one wild count must not decide."""
    counted = trips[trips > 0]
    return trips.clip(0, 10 * np.quantile(counted, 0.98, method="lower") if len(counted) else 0)


def totals(places: np.ndarray, trips: np.ndarray, size: int) -> np.ndarray:
    """The sum of the trips at each of `size` places. Those at the place -1 are left out."""
    return np.bincount(places + 1, trips, size + 1)[1:].astype(np.int64)


def closed_days(daily: pd.Series) -> pd.DatetimeIndex:
    """The days that are closed week after week. `daily` has the trips of each day that is listed.

    If the input leaves such days out, those that follow its last day are known too.
    """
    open_days = daily.index[daily >= THIN * _typical(daily.to_numpy())]
    pauses = [pair for pair in pairwise(open_days) if _DAY < pair[1] - pair[0] <= _WEEK]
    silent = {day for pause in pauses for day in pd.date_range(*pause, inclusive="neither")}
    silent.update(daily.index[daily == 0].intersection(open_days[-1] + _DAY * np.arange(1, 7)))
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


def _typical(daily: np.ndarray) -> float:
    """The median day's trips. Stray dates have little weight, and a stuck counter no more."""
    return float(np.quantile(daily, 0.5, weights=daily.clip(max=24), method="inverted_cdf"))


class Timeline:
    """The whole system's `trips`, as `hours` by 60 minutes, on days with trips and closed days."""

    def __init__(self, rows: Rows, month: str | None, zone: str | None) -> None:
        slot, minutes = pd.factorize(rows["start"].view(np.int64) // MINUTE)
        times = pd.DatetimeIndex((minutes * MINUTE).astype("M8[us]"))
        times = times.where(~skipped_hours(times, zone), times + _HOUR)  # a clock that was set late
        trips = totals(slot, capped(rows["trips"]), len(times))
        daily = pd.Series(trips).groupby(times.normalize()).sum()
        check_limit((daily > 0).sum(), MAX_DAYS, "days with trips", "Check the start column.")
        closed = closed_days(daily)
        closed = closed[closed.to_period("M") == month] if month else closed

        self.days = days = daily.index[daily > 0].union(closed)
        self.hours = days.repeat(24) + pd.to_timedelta(np.tile(range(24), len(days)), "h")
        self.closed = days.isin(closed).repeat(24)
        self.follows_on = self.hours.diff() == _HOUR  # with no day left out before it
        hour = self.hours.get_indexer(times.floor("h")).astype(np.int32)
        self.hour_of_row = hour[slot]  # -1 on a day that is left out
        place = np.where(hour < 0, -1, 60 * hour + minutes % 60)
        self.trips = totals(place, trips, 60 * len(self.hours)).reshape(-1, 60)
        self.hourly = self.trips.sum(axis=1)
        self.typical_day = _typical(self.hourly.reshape(-1, 24).sum(axis=1))
        self.usual = self._usual() * ~self.closed

        # Counts per hour all stand at minute 0, though their day may hold a few trips too.
        by_day = self.trips.reshape(-1, 24, 60).sum(axis=1)
        self.has_minutes = (by_day[:, 1:].sum(axis=1) > by_day.sum(axis=1) / 4).repeat(24)
        # Trips spread unevenly over an hour if times are rounded, or the system opens at half past.
        ever_used = self.trips.reshape(-1, 24, 12, 5).any(axis=(0, 3))  # each five minutes
        weights = ever_used.repeat(5, axis=1) * self.trips[self.has_minutes].sum(axis=0)
        shares = np.tile(weights / weights.sum(axis=1, keepdims=True).clip(1), (len(days), 1))
        self.minute_shares = np.where(self.has_minutes[:, None], shares, np.arange(60) == 0)

    def _usual(self) -> np.ndarray:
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
        return np.where(own < usual / 4, own, usual).ravel()


def unobserved_hours(timeline: Timeline, rows: Rows, zone: str | None) -> pd.Series:
    """For each hour of the timeline, why it is unobserved; "" if it is observed."""
    skipped = skipped_hours(timeline.hours, zone) & (timeline.hourly == 0)
    in_hole, at_an_end, missing = _holes(timeline, skipped)
    reason = pd.Series("", timeline.hours, dtype=object)
    empty = in_hole.min(axis=1)
    reason[empty] = np.where(at_an_end[empty, 0], "no data", "outage")
    reason[_strays(timeline, ~empty)] = "stray date"

    if len(timeline.days) >= DAYS_TO_JUDGE_AN_HOUR:
        observed = (reason == "").to_numpy()
        share = (timeline.minute_shares * in_hole).sum(axis=1)
        unfinished = (share >= UNFINISHED_SHARE) & (missing.sum(axis=1) >= UNFINISHED_TRIPS)
        unfinished |= _too_low_beside_a_hole(timeline, observed)
        unfinished |= _cut_by_end_time(timeline, rows.pop("start"), rows.pop("seconds"))
        reason[unfinished & observed] = "unfinished hour"
    reason[skipped] = "clock change"
    return reason


def list_gaps(reason: pd.Series) -> list[tuple[pd.Timestamp, int, str]]:
    """Each stretch in which the whole system is unobserved: first hour, hours, and reason."""
    observed = reason.index[reason == ""].normalize()
    days_left_out = (reason.index + _HOUR).difference(reason.index)  # the first hour of each run
    reason = pd.concat([reason, pd.Series("no data", days_left_out)]).sort_index()
    # Silence counts between the observed days, and not on the way to a stray date.
    between = (reason.index >= observed[0]) & (reason.index < observed[-1] + _DAY)
    reason = reason.where(between | (reason == "stray date"), "")
    stretches = pairwise(reason[reason != reason.shift()].items())
    return [(first, (end - first) // _HOUR, why) for (first, why), (end, _) in stretches if why]


def _sums(values: np.ndarray, first: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The sum of values[first:after], for many stretches at once."""
    so_far = np.concatenate([[0], values.cumsum()])
    return so_far[after.clip(0, len(values))] - so_far[first.clip(0, len(values))]


def _holes(timeline: Timeline, skipped: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By hour and minute: is it in a hole, is that at an end of the data, and the trips missing."""
    trips = timeline.trips.ravel()
    usual = ((timeline.usual * ~skipped)[:, None] * timeline.minute_shares).ravel()
    first, after = runs(trips == 0)

    # On a rainy night, the hours around a silence are quiet too, so less is missing from it.
    expected = _sums(usual, first, after)
    counted_around = _sums(trips, first - _AROUND, after + _AROUND)
    expected_around = _sums(usual, first - _AROUND, after + _AROUND) - expected
    weather = ((counted_around + 1) / (expected_around + 1)).clip(_WORST_WEATHER, 1)

    ends = np.append(60 * np.flatnonzero(~timeline.follows_on), len(trips))
    at_an_end = np.searchsorted(ends, after, "right") > np.searchsorted(ends, first)
    is_hole = weather * expected >= np.where(at_an_end, MISSING_AT_AN_END, MISSING_INSIDE)
    if len(timeline.days) < 3:  # with little to compare, a busy hour beside an end shows the cut
        is_hole |= at_an_end & (counted_around >= MISSING_INSIDE)

    def by_minute(values: np.ndarray) -> np.ndarray:
        minutes = np.zeros(len(trips), values.dtype)
        minutes[trips == 0] = values.repeat(after - first)
        return minutes.reshape(-1, 60)

    missing = by_minute(weather * is_hole) * usual.reshape(-1, 60)
    return by_minute(is_hole), by_minute(at_an_end), missing


def _strays(timeline: Timeline, observed: np.ndarray) -> np.ndarray:
    """A handful of trips that stand alone, or that came in with the next month's file."""
    hours = pd.DataFrame({"trips": timeline.hourly, "usual": timeline.usual})
    hours["joins_earlier"] = observed & np.roll(observed, 1) & timeline.follows_on
    hours["joins_later"] = hours.joins_earlier.shift(-1, fill_value=False)
    new_month = timeline.hours.is_month_start & (timeline.hours.hour == 0)
    pieces = hours.groupby((~hours.joins_earlier | new_month).cumsum())

    trips = pieces.trips.transform("sum")
    thin = trips < THIN * timeline.typical_day
    usual_rate = trips >= pieces.usual.transform("sum") / 2
    sound_beginning = usual_rate & pieces.joins_later.transform("last")
    sound_end = pieces.joins_earlier.transform("first")
    # The last hours of a day, after an outage, are few trips too. But their days belong together.
    these_days = hours.trips.groupby((~timeline.follows_on).cumsum())
    in_these_days = these_days.transform("sum")
    after_outage = usual_rate & (trips >= MISSING_AT_AN_END) & (in_these_days > 2 * trips)
    # A placeholder, such as 1 January 1970, can have many trips. They all fall into one hour.
    busy_hours_a_day = np.median((timeline.hourly > 0).reshape(-1, 24).sum(axis=1))
    placeholder = (these_days.transform("max") == in_these_days) & (busy_hours_a_day >= 6)
    sound = sound_beginning | sound_end | after_outage
    return (observed & (placeholder | (thin & ~sound))).to_numpy()


def _too_low_beside_a_hole(timeline: Timeline, observed: np.ndarray) -> np.ndarray:
    """Counts per hour do not show the minute at which they stop. A sudden drop has to."""

    def around(values: np.ndarray) -> np.ndarray:
        return np.convolve(values * observed, [1, 1, 1, 0, 1, 1, 1], "same")

    beside_a_hole = np.convolve(~observed, [1, 0, 1], "same") > 0
    weather = ((around(timeline.hourly) + 1) / (around(timeline.usual) + 1)).clip(max=3)
    expected = weather * timeline.usual
    missing = expected - timeline.hourly
    too_low = (timeline.hourly < expected / 2) & (missing >= 2 * UNFINISHED_TRIPS)
    return beside_a_hole & too_low & ~timeline.has_minutes


def _cut_by_end_time(timeline: Timeline, start: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """An export of the trips that had ended lacks those that were still under way."""
    unfinished = np.zeros(len(timeline.hours), bool)
    last_hours = np.flatnonzero(timeline.hourly)[-2:]
    recent = (start >= timeline.hours[last_hours[-1]] - 3 * _DAY) & (seconds >= 0)
    if not recent.any():
        return unfinished
    durations = np.sort(seconds[recent])
    for hour in last_hours:
        began = (start[recent] - timeline.hours[hour].to_datetime64()) / np.timedelta64(1, "s")
        time_left = (began + seconds[recent]).max() - 60 * np.arange(60)
        longer = 1 - np.searchsorted(durations, time_left, "right") / len(durations)
        share = longer @ timeline.minute_shares[hour] * timeline.has_minutes[hour]
        missing = share * timeline.hourly[hour]
        unfinished[hour] = share >= UNFINISHED_SHARE and missing >= UNFINISHED_TRIPS
    return unfinished
