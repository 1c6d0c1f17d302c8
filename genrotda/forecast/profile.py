"""The forecaster's anchor: each station's weekly profile, from counts `horizon` hours old.

Each level is shrunk towards the one before: the city's hour, times the station's size (from its
neighbours while it is new), times its habit around this hour, at this hour, and on this weekday.
"""

import numpy as np

from genrotda.counts.poisson import shrunk
from genrotda.forecast.panel import WEEK, Panel, citywide, earlier, remembered

MEMORY = 21 * 24  # half-life of a habit, in hours
SIZE_MEMORY = 16 * 24
OTHER_DAY_TYPE = np.float32(0.05)  # what a weekday counts towards a weekend, and the reverse
# Trips' worth of evidence at which a level counts as much as the one before it.
AROUND_THE_HOUR, AT_THE_HOUR, ON_THE_WEEKDAY = 5, 30, 80


def weekly_profile(panel: Panel, horizon: int) -> np.ndarray:
    """Expected trips in each station-hour, at the level of the last week or so."""
    seen = ~np.isnan(panel.counts)
    counts = np.nan_to_num(panel.counts)
    rough = _profile(panel, counts, seen.astype(np.float32), horizon) * seen
    city, usual = citywide(counts), citywide(rough)
    # A rainy hour tells little about a station's habits, so it counts as less exposure.
    weather = shrunk(remembered(city, 4), remembered(usual, 4), 20)
    profile = _profile(panel, counts, weather.clip(0.05, 4) * seen, horizon)
    season = shrunk(remembered(city, WEEK), remembered(usual, WEEK), 50)
    return np.maximum(profile * np.exp(earlier(np.log(season), horizon)), 1e-3)


def _profile(panel: Panel, counts: np.ndarray, exposure: np.ndarray, horizon: int) -> np.ndarray:
    weekend = (np.arange(len(counts)) % WEEK >= 120)[:, None]
    by_day_type = [
        [
            remembered(x * np.where(weekend == kind, 1, OTHER_DAY_TYPE), MEMORY, 24)
            for kind in (0, 1)
        ]
        for x in (counts, exposure)
    ]

    def at_hour(offset: int) -> list[np.ndarray]:
        """Trips and exposure so far on this type of day, `offset` hours round the clock."""
        lag = horizon + (-offset - horizon) % 24
        return [
            np.where(weekend, earlier(end, lag), earlier(work, lag)) for work, end in by_day_type
        ]

    def rate(half_life: float) -> tuple[np.ndarray, np.ndarray]:
        """Each station's trips per hour as a multiple of the city's, and the city's."""
        trips, hours = (earlier(remembered(x, half_life), horizon) for x in (counts, exposure))
        city = (citywide(trips) + 0.01) / (citywide(hours) + 0.01)
        local = shrunk(panel.nearby(trips), panel.nearby(hours) * city, 5)
        return (trips + 2) / (hours * city + 2 / local), city

    size, city = rate(MEMORY)
    around = []
    for offset in 0, -1, 1:
        trips, hours = at_hour(offset)
        shape = city * shrunk(citywide(trips), citywide(hours * size) * city, 1)
        around.append((trips, hours, size * shape))
    trips, hours, profile = around[0]
    counted, expected = np.sum([(n, w * prior) for n, w, prior in around], axis=0)
    profile = profile * shrunk(counted, expected, AROUND_THE_HOUR)
    profile *= shrunk(trips, hours * profile, AT_THE_HOUR)
    trips, hours = (earlier(remembered(x, 2 * MEMORY, WEEK), WEEK) for x in (counts, exposure))
    profile *= shrunk(trips, hours * profile, ON_THE_WEEKDAY)
    return profile * rate(SIZE_MEMORY)[0] / size
