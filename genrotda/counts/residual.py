"""The residual: how far this hour is from the anchor, given how far the last hours were.

    expected trips = anchor × the last day's level × exp(b + w · signals)

The level is counted over usual trips, and each signal is the logarithm of such a ratio. That means
the same in both years, however much the demand grew, so the source's rows need not be moved.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor

from genrotda.counts.anchor import WEEK, Anchor, fit_anchor
from genrotda.counts.poisson import fit_with_offset, shrunk

SIGNALS = ["last day", "last 3 hours", "last hour", "this hour yesterday"]
_FOLDS = 4
_PENALTY = 100  # in trips, so that it counts for more when there are few


def with_signals(rows: pd.DataFrame, anchor: Anchor) -> pd.DataFrame:
    """The rows with their `SIGNALS` and their `offset`, which is the anchor times the level."""
    level = shrunk(rows.last_day, anchor.usual_total(rows, 24), pull=6)
    # A level near 1 is partly chance, and this signal lets the regression undo that part. Beyond a
    # factor of 2, or at a station that the anchor has never seen, the level is taken as it is.
    uncertain_level = np.where(anchor.has_seen[rows.station], np.clip(level, 1 / 2, 2), 1)
    last_3 = rows.ago_1 + rows.ago_2 + rows.ago_3
    ratios = {
        "last day": uncertain_level,
        # These say what is left once the level is taken out.
        "last 3 hours": shrunk(last_3, level * anchor.usual_total(rows, 3), pull=1),
        "last hour": shrunk(rows.ago_1, level * anchor.usual(rows, 1), pull=1),
        "this hour yesterday": shrunk(rows.ago_24, level * anchor.usual(rows, 24), pull=4),
    }
    signals = np.log(pd.DataFrame(ratios))
    return rows.join(signals).assign(offset=anchor.usual(rows) * level)


def cross_fitted(rows: pd.DataFrame, stations: int, lags_as_labels: bool) -> pd.DataFrame:
    """`with_signals`, but by anchors that did not see the row's own week at its own station.

    A test row lies in a week that the anchor has not seen. A training row should look the same, or
    the residual would learn to trust the anchor too much.
    """
    fold = (rows.station + rows.time // WEEK) % _FOLDS
    parts = []
    for left_out, held_out in rows.groupby(fold):
        anchor = fit_anchor(rows[fold != left_out], stations, lags_as_labels)
        parts.append(with_signals(held_out, anchor))
    return pd.concat(parts)


def fit_line(rows: pd.DataFrame) -> PoissonRegressor:
    """A Poisson regression of the rows' `trips` on their signals, on top of their `offset`."""
    line = PoissonRegressor(alpha=_PENALTY / rows.offset.sum(), solver="newton-cholesky")
    return fit_with_offset(line, rows[SIGNALS], rows.trips, rows.offset)
