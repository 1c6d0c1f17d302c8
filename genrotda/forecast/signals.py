"""What the residual learner sees: how recent counts compare with the profile."""

from collections.abc import Iterator

import numpy as np

from genrotda.counts.poisson import shrunk
from genrotda.forecast.panel import WEEK, Panel, citywide, earlier, remembered

CITY = ["city_now", "city_hours", "city_today", "city_days", "city_same_hour"]  # all stations'
CLOCK = ["hour_of_day", "weekend"]
CONTEXT = ["log_profile", *CLOCK]  # these say where and when, rather than how much


def signals(panel: Panel, profile: np.ndarray, horizon: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each signal's name and array, hours by stations or by 1, from counts `horizon` hours old."""
    seen = ~np.isnan(panel.counts)
    counts, expected = np.nan_to_num(panel.counts), profile * seen

    def surprise(
        counted: np.ndarray, foreseen: np.ndarray, half_life: float, trips: float, period: int = 1
    ) -> np.ndarray:
        counted, foreseen = (remembered(x, half_life, period) for x in (counted, foreseen))
        return earlier(np.log(shrunk(counted, foreseen, trips)), max(horizon, period))

    city_counts, city_expected = citywide(counts), citywide(expected)
    yield "city_now", surprise(city_counts, city_expected, half_life=0.3, trips=10)
    yield "city_hours", surprise(city_counts, city_expected, half_life=1.5, trips=10)
    yield "city_today", surprise(city_counts, city_expected, half_life=6, trips=10)
    yield "city_days", surprise(city_counts, city_expected, half_life=48, trips=10)
    yield "city_same_hour", surprise(city_counts, city_expected, half_life=72, trips=10, period=24)

    # What is left once the city's level is taken out belongs to the station or its corner.
    expected = expected * shrunk(city_counts, city_expected, 5)
    yield "station_now", surprise(counts, expected, half_life=0.3, trips=3)
    yield "station_hours", surprise(counts, expected, half_life=2, trips=4)
    yield "station_today", surprise(counts, expected, half_life=12, trips=6)
    yield "station_days", surprise(counts, expected, half_life=72, trips=10)
    yield "station_same_hour", surprise(counts, expected, half_life=72, trips=6, period=24)
    nearby_counts, nearby_expected = panel.nearby(counts), panel.nearby(expected)
    yield "nearby_hours", surprise(nearby_counts, nearby_expected, half_life=1, trips=8)
    yield "nearby_today", surprise(nearby_counts, nearby_expected, half_life=12, trips=8)

    # A long silence against the profile is an empty or a closed station.
    missed = np.zeros_like(counts)
    for hour in range(1, len(counts)):
        missed[hour] = (missed[hour - 1] + expected[hour]) * (counts[hour] == 0)
    yield "silence", earlier(np.log1p(missed / 5), horizon)

    hours = np.arange(len(counts))[:, None]
    yield "log_profile", np.log(profile)
    yield "hour_of_day", hours % 24
    yield "weekend", hours % WEEK >= 120
