"""What the learners see: how the newest counts compare with what was expected of them.

Each signal is the logarithm of a ratio, so 0 means "as expected".
"""

import numpy as np
import pandas as pd

from genrotda.forecast.fading import DAY, WEEK, log_ratio, on_such_days, remembered, surprise
from genrotda.forecast.panel import Panel, Places

FORGOTTEN = 40  # half-lives, after which a count is past the last digit of a sum


def city_signals(counted: np.ndarray, expected: np.ndarray) -> pd.DataFrame:
    """For each hour, the city's `level` of the last week or so, and how far it is from that."""
    level = surprise(counted, expected, half_life=WEEK, pull=50)
    at_that_level = expected * np.exp(level)
    return pd.DataFrame(
        {
            "level": level,
            "city_now": surprise(counted, at_that_level, half_life=0.3, pull=10),
            "city_hours": surprise(counted, at_that_level, half_life=1.5, pull=10),
            "city_today": surprise(counted, at_that_level, half_life=6, pull=10),
            "city_days": surprise(counted, expected, half_life=1.5 * DAY, pull=50) - level,
            "city_weeks": surprise(counted, expected, half_life=3 * WEEK, pull=50) - level,
        }
    )


def station_signals(
    panel: Panel, expected: np.ndarray, day_off: np.ndarray, places: Places
) -> pd.DataFrame:
    """For each place, from the counts up to its lead before it."""
    counts = panel.counts
    own, nearby = (counts, expected), (panel.nearby(counts), panel.nearby(expected))
    back, same_hour = places.hour - places.lead, places.hour - places.age

    def at(hour: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.where(hour >= 0, values[hour, places.station], 0)

    def newest(
        pair: tuple[np.ndarray, np.ndarray], half_life: float, pull: float, period: int = 1
    ) -> np.ndarray:
        """As `surprise`, but only at the places, which are far fewer than the panel's cells."""
        hour = same_hour if period == DAY else back
        first = max(0, int(hour.min() - FORGOTTEN * half_life)) // period * period
        sums = (remembered(values[first:], half_life, period) for values in pair)
        counted, foreseen = (at(hour - first, values) for values in sums)
        return log_ratio(counted, foreseen, pull)

    def regularity(age: int) -> np.ndarray:
        """One rider every morning says more about tomorrow than ten riders on one morning."""
        used = (counts > 0).astype(np.float32)
        chance_of_use = (1 - np.exp(-expected, dtype=float)).astype(np.float32)
        days_used = on_such_days(used, day_off, 4 * WEEK, age)
        days_expected = on_such_days(chance_of_use, day_off, 4 * WEEK, age)
        return log_ratio(days_used, days_expected, pull=3)

    return pd.DataFrame(
        {
            "station_now": newest(own, half_life=0.3, pull=3),
            "station_hours": newest(own, half_life=2, pull=4),
            "station_today": newest(own, half_life=12, pull=6),
            "station_days": newest(own, half_life=3 * DAY, pull=10),
            "station_weeks": newest(own, half_life=3 * WEEK, pull=30),
            "station_same_hour": newest(own, half_life=3 * DAY, pull=6, period=DAY),
            "station_regular": places.look_up(regularity),
            "nearby_hours": newest(nearby, half_life=1, pull=8),
            "nearby_today": newest(nearby, half_life=12, pull=8),
            "silence": np.log1p(at(back, _silence(counts, expected)) / 5),
        },
        dtype=np.float32,
    )


def by_lead(
    signals: pd.DataFrame, lead: np.ndarray, sizes: tuple[float, float, float] = (1, 1, 1)
) -> np.ndarray:
    """Each signal three times: lasting, fading within a day, and fading within hours.

    A linear model can then trust the newest counts for the next hour, and less for tomorrow.
    """
    values = signals.to_numpy(float)
    hours_later = lead[:, None] - 1
    fadings = 1, 0.5 ** (hours_later / 10), 0.5 ** (hours_later / 2)
    return np.hstack([values * size * fading for size, fading in zip(sizes, fadings, strict=True)])


def _silence(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The trips that were expected since the last one. Many mean an empty or a closed station."""
    so_far = expected.cumsum(axis=0, dtype=float)
    at_the_last_trip = np.maximum.accumulate(so_far * (counts > 0), axis=0)
    return so_far - at_the_last_trip
