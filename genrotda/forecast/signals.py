"""What the residual learner sees: how recent counts compare with the profile."""

from collections.abc import Iterator

import numpy as np

from genrotda.forecast.panel import WEEK, Panel, citywide, earlier, remembered, shrunk

CITY_SIGNALS = 5  # the first ones, which all stations share
CONTEXT_SIGNALS = 3  # the last ones, which say where and when rather than how much


def signals(panel: Panel, profile: np.ndarray, horizon: int) -> Iterator[np.ndarray]:
    """One array a signal, hours by stations or hours by 1, from counts `horizon` hours old."""
    seen = ~np.isnan(panel.counts)
    counts, expected = np.nan_to_num(panel.counts), profile * seen

    def surprise(
        counted: np.ndarray, foreseen: np.ndarray, half_life: float, trips: float, period: int = 1
    ) -> np.ndarray:
        counted, foreseen = (remembered(x, half_life, period) for x in (counted, foreseen))
        return earlier(np.log(shrunk(counted, foreseen, trips)), max(horizon, period))

    city = citywide(counts), citywide(expected)
    for half_life in 0.3, 1.5, 6, 48:
        yield surprise(*city, half_life, 10)
    yield surprise(*city, 72, 10, period=24)
    # What is left once the city's level is taken out belongs to the station or its corner.
    expected = expected * shrunk(*city, 5)
    for half_life, trips in (0.3, 3), (2, 4), (12, 6), (72, 10):
        yield surprise(counts, expected, half_life, trips)
    yield surprise(counts, expected, 72, 6, period=24)
    for half_life in 1, 12:
        yield surprise(panel.nearby(counts), panel.nearby(expected), half_life, 8)
    # A long silence against the profile is an empty or a closed station.
    missed = np.zeros_like(counts)
    for hour in range(1, len(counts)):
        missed[hour] = (missed[hour - 1] + expected[hour]) * (counts[hour] == 0)
    yield earlier(np.log1p(missed / 5), horizon)
    yield np.log(profile)
    hours = np.arange(len(counts))[:, None]
    yield hours % 24
    yield hours % WEEK >= 120
