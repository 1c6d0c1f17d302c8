"""What a station has shown bounds its counts and its forecasts. Arrays are hours by stations."""

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from genrotda.forecast.fading import DAY, WEEK, earlier

FAULTY = 3  # times the ceiling: no crowd is that large
_DAYS, _FEWEST_DAYS = 28, 7
_TRIPS_AROUND_CLOSED_DAYS = 150  # about 25 are then missing from them


def ceilings(counts: np.ndarray) -> np.ndarray:
    """Days by stations: twice the peak of a very busy day among the last 28, plus 10."""
    every_day = pd.DataFrame(_by_day(counts).max(axis=1))
    peaks = every_day.where(every_day > 0).dropna(how="all")
    recent = peaks.rolling(_DAYS, min_periods=min(_FEWEST_DAYS, len(peaks)))
    # A counter can be stuck for days, so an ordinary day sets a limit too.
    high = np.minimum(recent.quantile(0.9, "lower"), 10 * recent.quantile(0.4, "lower")).ffill()
    high = high.mask(high.isna(), high.max(axis=1), axis=0)  # a new station may be the busiest
    high = high.bfill().reindex(every_day.index).ffill().shift().bfill()
    return 2 * high.fillna(peaks.stack().median()).fillna(0).to_numpy(np.float32) + 10


def tame(counts: np.ndarray, seen: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """Cut crowds down to the ceiling, and put the usual count in a faulty one's place.

    This changes `counts`, and returns which ones were faulty.
    """
    by_hour = ceiling.repeat(DAY, axis=0)
    believable = counts * (counts <= FAULTY * by_hour)
    by_hour = np.minimum(by_hour, _ceilings_at_this_hour(believable, seen))
    faulty = counts > FAULTY * by_hour
    np.minimum(counts, by_hour, out=counts)
    for hour, station in zip(*np.nonzero(faulty), strict=True):
        days_before = np.arange(hour - DAY, -1, -DAY)[:_DAYS]
        sound = days_before[seen[days_before, station]]
        counts[hour, station] = np.median(counts[sound, station]).round() if len(sound) else 0
    return faulty


def _ceilings_at_this_hour(counts: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A rush hour's count is wild at night. So twice the highest one near this hour, plus 10."""
    around = maximum_filter1d(counts, 3, axis=0)
    highest = maximum_filter1d(
        _by_day(around), _DAYS, axis=0, mode="constant", origin=_DAYS // 2 - 1
    )
    days_seen = _by_day(seen).cumsum(axis=0, dtype=np.int16)
    enough = days_seen - earlier(days_seen, _DAYS) >= 3
    return np.where(earlier(enough, 1), 2 * earlier(highest, 1) + 10, np.inf).reshape(counts.shape)


def always_closed(counts: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Days by stations: this weekday has had no trips for weeks, although the days around had."""
    trips = _by_day(counts).sum(axis=1)
    is_silent = (trips == 0) & (_by_day(seen).sum(axis=1) >= DAY - 1)
    days = pd.DataFrame(trips)
    before = days.rolling(6, min_periods=1).sum().to_numpy()
    after = days[::-1].rolling(6, min_periods=1).sum()[::-1].to_numpy()
    around = np.minimum(before, after) * is_silent

    def in_three_weeks(values: np.ndarray) -> np.ndarray:
        return np.sum([earlier(values, weeks * WEEK // DAY) for weeks in (1, 2, 3)], axis=0)

    closed = (in_three_weeks(trips) == 0) & (in_three_weeks(around > 0) >= 2)
    closed &= in_three_weeks(around) >= _TRIPS_AROUND_CLOSED_DAYS
    # The days that showed it were closed too, and must not pass for very quiet ones.
    return closed | (is_silent & (in_three_weeks(closed[::-1])[::-1] > 0))


def _by_day(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values) // DAY, DAY, -1)
