"""Check what a caller passes to `CountTransfer`."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_datetime64_any_dtype

from genrotda.counts.revealed import LAGS, LARGEST_LAG
from genrotda.method.inputs import as_rows, labels_of, roles_of

_COLUMNS = ["station_id", "hour", *LAGS]


def check_columns(X: Any) -> None:
    if not isinstance(X, pd.DataFrame):
        raise ValueError(f"X must be a DataFrame with the columns {_COLUMNS}.")
    if absent := [column for column in _COLUMNS if column not in X]:
        raise ValueError(
            f"X lacks the columns {absent}. genrotda.study.features.add_features gives a table "
            "from read_demand its lags."
        )
    if X.empty:
        raise ValueError("X has no rows.")
    if not is_datetime64_any_dtype(X.hour):
        raise ValueError(f"hour must hold dates with times, not {X.hour.dtype}.")
    if X.station_id.isna().any() or X.hour.isna().any():
        raise ValueError("Every row of X needs a station_id and an hour.")
    as_rows(X[LAGS], f"X, in {LAGS},")


def check_lags(X: pd.DataFrame) -> None:
    """For rows that are taken as they are. An unlabelled row may hold any number."""
    lags = X[LAGS].to_numpy(float)
    counts = X[["lag_1", "lag_2", "lag_24"]].to_numpy(float)
    # The logarithm of a count is never a whole number, except for 0.
    plain_counts = counts.any() and np.allclose(counts, counts.round(), rtol=0)
    if plain_counts or lags.min() < 0 or lags.max() > LARGEST_LAG:
        raise ValueError(f"{LAGS} must be log(1 + trips): neither plain counts nor standardised.")


def checked_for_fit(
    X: Any, y: ArrayLike, sample_domain: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """The trips, with NaN where they are unknown, and whether each row is the target's."""
    check_columns(X)
    trips = labels_of(y, len(X))
    roles = roles_of(trips, sample_domain, min_labelled=2)
    known = ~np.isnan(trips)
    check_lags(X[known])
    if not X.hour.dt.hour.any():
        raise ValueError("Every hour in X is a midnight. It must hold dates with their times.")
    if (trips[known] % 1).any() or not trips[known].any():
        raise ValueError("y must hold whole numbers of trips, and not only zeros.")
    return trips, roles.target
