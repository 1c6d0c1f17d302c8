"""What a station has shown bounds its counts and its forecasts. Arrays are hours by stations."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from genrotda.forecast.fading import DAY, WEEK, earlier

FAULTY = 3  # times the ceiling: no crowd is that large
_DAYS, _FEWEST_DAYS = 28, 7
_SLACK = 10  # a group of riders can come to the quietest station
_TRIPS_AROUND_CLOSED_DAYS = 150  # about 25 are then missing from them


def ceilings(counts: np.ndarray) -> np.ndarray:
    """Days by stations: twice the peak of a very busy day among the last 28, plus 10."""
    peaks = _by_day(counts).max(axis=1)
    days = np.flatnonzero(peaks.any(axis=1))
    if not len(days):
        return np.full(peaks.shape, _SLACK, np.float32)
    peaks_so_far = np.pad(peaks[days], [(_DAYS - 1, 0), (0, 0)])
    recent = np.sort(sliding_window_view(peaks_so_far, _DAYS, axis=0))  # days without trips first
    with_trips = np.count_nonzero(recent, axis=2, keepdims=True)

    def quantile(share: float) -> np.ndarray:
        place = _DAYS - with_trips + (share * (with_trips - 1)).astype(int)
        return np.take_along_axis(recent, place.clip(max=_DAYS - 1), axis=2)[..., 0]

    # A counter can be stuck for days, so an ordinary day sets a limit too.
    high = np.minimum(quantile(0.9), 10 * quantile(0.4))
    enough = with_trips[..., 0] >= min(_FEWEST_DAYS, len(days))
    own = pd.DataFrame(np.where(enough, high, np.nan)).ffill()
    busiest = own.max(axis=1).to_numpy()[:, None]  # a new station may be like that one
    every_station = pd.DataFrame(np.where(own.isna(), busiest, own), days)
    before_today = every_station.reindex(range(len(peaks))).ffill().shift().bfill()
    typical = np.median(peaks[peaks > 0])  # if no station has enough days
    return 2 * before_today.fillna(typical).to_numpy(np.float32) + _SLACK


def tame(counts: np.ndarray, seen: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """Cut crowds down to the ceiling, and put the usual count in a faulty one's place.

    This changes `counts`, and returns which ones were faulty.
    """
    hour, station = np.nonzero(counts > _SLACK)
    count, limit = counts[hour, station], ceiling[hour // DAY, station]
    counts[hour, station] = np.where(count > FAULTY * limit, 0, count)  # these show nothing
    limit = np.minimum(limit, _ceilings_at_this_hour(counts, seen, hour, station))
    counts[hour, station] = np.minimum(count, limit)

    faulty = np.zeros(counts.shape, bool)
    is_faulty = count > FAULTY * limit
    for at, where in zip(hour[is_faulty], station[is_faulty], strict=True):
        days_before = np.arange(at - DAY, -1, -DAY)[:_DAYS]
        usual = counts[days_before[seen[days_before, where]], where]
        counts[at, where] = np.median(usual).round() if len(usual) else 0
        faulty[at, where] = True
    return faulty


def _ceilings_at_this_hour(
    counts: np.ndarray, seen: np.ndarray, hour: np.ndarray, station: np.ndarray
) -> np.ndarray:
    """A rush hour's count is wild at night. So twice the highest one near this hour, plus 10."""
    highest, days_seen = np.zeros((2, len(hour)))
    for days in range(1, _DAYS + 1):
        then = (hour - days * DAY).clip(0)
        was_seen = seen[then, station] & (then > 0)
        days_seen += was_seen
        for near in then - 1, then, then + 1:
            highest = np.maximum(highest, counts[near, station] * was_seen)
    return np.where(days_seen >= 3, 2 * highest + _SLACK, np.inf)


def always_closed(counts: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Days by stations: this weekday has had no trips for weeks, although the days around had."""
    trips = _by_day(counts).sum(axis=1)
    is_silent = (trips == 0) & (_by_day(seen).sum(axis=1) >= DAY - 1)
    before = sum(earlier(trips, days) for days in range(6))
    after = sum(earlier(trips[::-1], days)[::-1] for days in range(6))
    around = np.minimum(before, after) * is_silent

    def in_three_weeks(values: np.ndarray) -> np.ndarray:
        return np.sum([earlier(values, weeks * WEEK // DAY) for weeks in (1, 2, 3)], axis=0)

    closed = (in_three_weeks(trips) == 0) & (in_three_weeks(around > 0) >= 2)
    closed &= in_three_weeks(around) >= _TRIPS_AROUND_CLOSED_DAYS
    # The days that showed it were closed too, and must not pass for very quiet ones.
    return closed | (is_silent & (in_three_weeks(closed[::-1])[::-1] > 0))


def _by_day(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values) // DAY, DAY, -1)
