"""Sums that look backwards only, and in which older counts weigh less. Axis 0 is the hour."""

import numpy as np
from scipy import signal

from genrotda.counts.poisson import shrunk

DAY, WEEK = 24, 168


def remembered(values: np.ndarray, half_life: float, period: int = 1) -> np.ndarray:
    """The fading sum of `values` at t, t - period, t - 2 period, ...; `half_life` is in hours."""
    fade = 0.5 ** (period / half_life)
    steps = values.reshape(len(values) // period, -1)
    # Python's loop is slow over many short rows, and SciPy's filter over long ones.
    add_up = _fading_by_loop if steps.shape[1] >= 500 else _fading_by_filter
    return add_up(steps, fade).reshape(values.shape)


def _fading_by_loop(steps: np.ndarray, fade: float) -> np.ndarray:
    sums = steps.copy()
    for step in range(1, len(sums)):
        sums[step] += fade * sums[step - 1]
    return sums


def _fading_by_filter(steps: np.ndarray, fade: float) -> np.ndarray:
    numerator, denominator = np.array([[1, 0], [1, -fade]], steps.dtype)
    return signal.lfilter(numerator, denominator, steps, axis=0)


def earlier(values: np.ndarray, hours: int) -> np.ndarray:
    """`values` as they were `hours` before; 0 before the start."""
    shifted = np.zeros_like(values)
    shifted[hours:] = values[: max(len(values) - hours, 0)]
    return shifted


def surprise(
    counted: np.ndarray, expected: np.ndarray, half_life: float, pull: float
) -> np.ndarray:
    """The logarithm of counted over expected trips, both as fading sums. 0 is no surprise."""
    return log_ratio(remembered(counted, half_life), remembered(expected, half_life), pull)


def log_ratio(counted: np.ndarray, expected: np.ndarray, pull: float) -> np.ndarray:
    # In float32, a logarithm's last digit depends on the processor, and the trees would notice.
    return np.log(shrunk(counted, expected, pull), dtype=float)


def on_such_days(values: np.ndarray, day_off: np.ndarray, half_life: float, lag: int) -> np.ndarray:
    """The fading sum of `values` at t - lag, and at that hour of each earlier day of t's type.

    `day_off` is 0 on a working day, 1 at the weekend, and in between on a holiday.
    """
    on_working_days = earlier(remembered(values * (1 - day_off), half_life, DAY), lag)
    on_days_off = earlier(remembered(values * day_off, half_life, DAY), lag)
    same_type = (1 - day_off) * on_working_days + day_off * on_days_off
    # The other type counts a little, for it is all that the first weekend has to go by.
    return same_type + 0.04 * (on_working_days + on_days_off)
