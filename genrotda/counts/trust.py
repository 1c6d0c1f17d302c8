"""Which unlabelled rows to learn from.

The paper's trimming drops a fixed share of the rows, and judges a row by its lags alone. Here a row
is set against the usual trips of its own station and hour, so clean data loses hardly any.
"""

import pandas as pd

from genrotda.counts.anchor import Anchor
from genrotda.counts.poisson import shrunk
from genrotda.counts.revealed import HOURS_AGO

_PULL = 2  # trips; without it, any trip in a quiet hour would be a surprise


def is_possible(rows: pd.DataFrame) -> pd.Series:
    return (rows[[*HOURS_AGO, "last_day"]] >= 0).all(axis=1)


def surprise(rows: pd.DataFrame, anchor: Anchor) -> pd.Series:
    """By what factor the row's most unusual count is off.

    A single hour can only be too busy, since an hour without trips is common anywhere.
    """
    day = shrunk(rows.last_day, anchor.usual_total(rows, 24), _PULL)
    ratios = {"busy day": day, "quiet day": 1 / day}
    for column, hours in HOURS_AGO.items():
        ratios[column] = shrunk(rows[column], anchor.usual(rows, hours), _PULL)
    return pd.DataFrame(ratios).max(axis=1)
