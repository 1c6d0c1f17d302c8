"""What the learners see: how the newest counts compare with what was expected of them.

Each signal is the logarithm of a ratio, so 0 means "as expected".
"""

import numpy as np
import pandas as pd

from genrotda.counts.poisson import shrunk
from genrotda.forecast.fading import DAY, WEEK, on_such_days, surprise
from genrotda.forecast.panel import Panel, Places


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
    nearby_counts, nearby_expected = panel.nearby(counts), panel.nearby(expected)

    def newest(values: np.ndarray, hours_before: np.ndarray = places.lead) -> np.ndarray:
        then = places.hour - hours_before
        return np.where(then >= 0, values[then, places.station], 0)

    def regularity(age: int) -> np.ndarray:
        """One rider every morning says more about tomorrow than ten riders on one morning."""
        used = (counts > 0).astype(np.float32)
        chance_of_use = (1 - np.exp(-expected, dtype=float)).astype(np.float32)
        days_used = on_such_days(used, day_off, 4 * WEEK, age)
        days_expected = on_such_days(chance_of_use, day_off, 4 * WEEK, age)
        return np.log(shrunk(days_used, days_expected, pull=3), dtype=float)

    same_hour = surprise(counts, expected, half_life=3 * DAY, pull=6, period=DAY)
    return pd.DataFrame(
        {
            "station_now": newest(surprise(counts, expected, half_life=0.3, pull=3)),
            "station_hours": newest(surprise(counts, expected, half_life=2, pull=4)),
            "station_today": newest(surprise(counts, expected, half_life=12, pull=6)),
            "station_days": newest(surprise(counts, expected, half_life=3 * DAY, pull=10)),
            "station_weeks": newest(surprise(counts, expected, half_life=3 * WEEK, pull=30)),
            "station_same_hour": newest(same_hour, places.age),
            "station_regular": places.look_up(regularity),
            "nearby_hours": newest(surprise(nearby_counts, nearby_expected, half_life=1, pull=8)),
            "nearby_today": newest(surprise(nearby_counts, nearby_expected, half_life=12, pull=8)),
            "silence": newest(_silence(counts, expected)),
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
    return np.log1p((so_far - at_the_last_trip) / 5)
