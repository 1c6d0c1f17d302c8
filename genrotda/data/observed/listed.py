"""The hours that a table of counts leaves out: are they zeros, or unknown?"""

import numpy as np
import pandas as pd

FEW_ONES = 0.01  # where so few counts are 1, hardly any can be 0
_ENOUGH_MINUTES = 20 * 60


def unknown_hours(
    minutes: dict[str, np.ndarray], is_open: np.ndarray, hours: pd.DatetimeIndex
) -> np.ndarray:
    """Stations by hours. So are the `minutes` that are "listed", or are "zeros" or "ones"."""
    days = hours.normalize()
    day = {n: pd.Series(m.sum(axis=0)).groupby(days).transform("sum") for n, m in minutes.items()}
    from_counts = (day["listed"] > 0).to_numpy()  # the other days come from lists of trips
    unlisted = (minutes["listed"] < 60) & from_counts
    minutes = minutes | {"unlisted": (60 - minutes["listed"]) * (unlisted & is_open)}
    _, starts, month = np.unique(
        12 * hours.year + hours.month, return_index=True, return_inverse=True
    )
    station = {name: np.add.reduceat(grid, starts, axis=1) for name, grid in minutes.items()}
    table = {name: sums.sum(axis=0) for name, sums in station.items()}

    # A table that writes out its zeros means something else by a row that it leaves out.
    nearly_full = table["unlisted"] < table["listed"] / 10
    writes_zeros = (table["zeros"] > np.where(nearly_full, 0, table["ones"] / 4))[month]
    from_another_table = (day["zeros"] == 0) & (day["ones"] > day["listed"] / 10)
    writes_zeros &= nearly_full[month] | ~from_another_table.to_numpy()

    # So does one that has no zeros to write. Otherwise zeros would be about as common as ones.
    has_no_zeros = (table["unlisted"] < table["ones"] / 4) & (table["listed"] >= _ENOUGH_MINUTES)
    for sums in table, station:
        is_busy = (sums["ones"] < FEW_ONES * sums["listed"]) & (sums["listed"] >= _ENOUGH_MINUTES)
        has_no_zeros = has_no_zeros | is_busy

    unknown = unlisted & (writes_zeros | has_no_zeros[:, month])
    if (unknown & is_open).any():
        unknown &= ~_never_listed(minutes["listed"], is_open, hours)
    return unknown


def _never_listed(listed: np.ndarray, is_open: np.ndarray, hours: pd.DatetimeIndex) -> np.ndarray:
    """An hour of the day, or of the week, that is left out every time is part of a timetable."""
    never = np.zeros(listed.shape, bool)
    for times in [hours.hour], [hours.day_of_week, hours.hour]:
        minutes = pd.DataFrame(listed.T).groupby(times).transform("sum")
        chances = pd.DataFrame(is_open.T).groupby(times).transform("sum")
        never |= ((minutes == 0) & (chances >= 3)).to_numpy().T
    return never
