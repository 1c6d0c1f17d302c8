"""Each station's usual share of the city's trips, hour by hour.

It is the station's size, times its habit around this hour, at this hour, and on this weekday. Each
step is pulled towards the one before, so a station with few trips keeps a simple profile.
"""

import numpy as np

from genrotda.counts.poisson import shrunk
from genrotda.forecast.fading import DAY, WEEK, earlier, on_such_days, remembered
from genrotda.forecast.panel import Panel, citywide

# Half-lives, in hours.
SIZE_MEMORY, HABIT_MEMORY, WEEKDAY_MEMORY = 12 * DAY, 4 * WEEK, 14 * WEEK
# Trips' worth of evidence at which a step counts as much as the one before it.
AROUND_THE_HOUR, AT_THE_HOUR, ON_THE_WEEKDAY = 4, 25, 60


def usual_shares(panel: Panel, day_off: np.ndarray, age: int) -> np.ndarray:
    """Hours by stations, from counts that are at least `age` hours old. Each hour adds up to 1."""
    # A station is measured against the city, so a rainy hour tells little about its habits.
    exposure = panel.seen * (panel.city / panel.network)[:, None].astype(np.float32)
    size = panel.sizes(exposure, HABIT_MEMORY, age)

    def at_this_hour(values: np.ndarray) -> np.ndarray:
        return on_such_days(values, day_off, HABIT_MEMORY, lag=age)

    def around_this_hour(values: np.ndarray) -> np.ndarray:
        hour_before = on_such_days(values, day_off, HABIT_MEMORY, lag=age + 1)
        hour_after = on_such_days(values, day_off, HABIT_MEMORY, lag=age + DAY - 1)
        return hour_before + at_this_hour(values) + hour_after

    def on_this_weekday(values: np.ndarray) -> np.ndarray:
        return earlier(remembered(values, WEEKDAY_MEMORY, period=WEEK), WEEK)

    habit = np.ones_like(size)
    for so_far, pull in (
        (around_this_hour, AROUND_THE_HOUR),
        (at_this_hour, AT_THE_HOUR),
        (on_this_weekday, ON_THE_WEEKDAY),
    ):
        habit *= shrunk(so_far(panel.counts), so_far(exposure) * size * habit, pull)

    weight = panel.present * habit * panel.sizes(exposure, SIZE_MEMORY, age)
    return weight / citywide(weight).clip(min=1e-30)
