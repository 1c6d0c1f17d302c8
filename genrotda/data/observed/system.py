"""The hours in which the system as a whole was not observed, and why."""

import numpy as np
import pandas as pd

from genrotda.data.observed.usual import THIN, Timeline
from genrotda.data.times import skipped_hours

# Missing trips that chance does not explain. Exports often stop in the middle of a day, so it
# takes fewer at an end of the data than inside it.
MISSING_INSIDE, MISSING_AT_AN_END = 30, 10
# An hour that has trips is unfinished if it lacks this share of them, and at least this many.
UNFINISHED_SHARE, UNFINISHED_TRIPS = 0.08, 8
DAYS_TO_JUDGE_AN_HOUR = 4  # fewer show too little of what is usual to give up real trips
_AROUND = 120  # the minutes on each side of a silence that show the weather
_WORST_WEATHER = 0.1  # the share of the usual trips that is left in it


def unobserved_hours(
    timeline: Timeline, start: np.ndarray, seconds: np.ndarray, zone: str | None
) -> pd.Series:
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
        unfinished |= _cut_by_end_time(timeline, start, seconds)
        reason[unfinished & observed] = "unfinished hour"
    reason[skipped] = "clock change"
    return reason


def runs(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of True begins, and where it has ended."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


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
    too_low = (timeline.hourly < expected / 2) & (
        expected - timeline.hourly >= 2 * UNFINISHED_TRIPS
    )
    return beside_a_hole & too_low & ~timeline.has_minutes


def _cut_by_end_time(timeline: Timeline, start: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """An export of the trips that had ended lacks those that were still under way."""
    unfinished = np.zeros(len(timeline.hours), bool)
    last_hours = np.flatnonzero(timeline.hourly)[-2:]
    recent = (start >= timeline.hours[last_hours[-1]] - pd.Timedelta(days=3)) & (seconds >= 0)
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
