"""`CountTransfer`: the paper's anchor and residual, rebuilt for counts.

    expected trips = anchor × the last day's level × exp(b + w · signals)

The level is counted over usual trips, and each signal is the logarithm of such a ratio. That means
the same in both years, however much the demand grew, so the source's rows need not be moved.
"""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from genrotda.counts.anchor import HOURS_AGO, LAGS, LARGEST_LAG, Anchor, as_counts, fit_usual_week
from genrotda.counts.poisson import WEEK, fit_spread, fit_with_offset, negative_binomial, shrunk
from genrotda.data.ids import as_text, with_same_ids
from genrotda.method.inputs import as_rows, labels_of, roles_of, rows_to_score
from genrotda.method.parameters import checked

SIGNALS = ["last day", "last 3 hours", "last hour", "this hour yesterday"]
_COLUMNS = ["station_id", "hour", *LAGS]
_FOLDS = 4
_PENALTY = 100  # in trips, so that it counts for more when there are few


class CountTransfer(RegressorMixin, BaseEstimator):
    """Predict a station's trips in the next hour, from the same few rows as `GenROTDA`. Ours.

    X is a DataFrame with `station_id`, `hour`, and the lags that `add_features` makes, each as
    log(1 + trips): `lag_1`, `lag_2`, `lag_24`, `mean_3` and `mean_24`. Other columns are ignored.
    `y` holds whole numbers. Nothing here is random.

    To judge or tune it, test on later days, as `compare` does: within the same days, one row's lags
    reveal another's label. Its anchor learns nothing after `fit`, so fit again as seasons change.

    Parameters
    ----------
    lags_as_labels : bool
        Whether the anchor also learns from the counts in the rows' lags. Without them, the
        unlabelled rows are of no use.
    surprise_limit : float above 1, or None
        An unlabelled row is left out if a count of it is off by more than this factor. None
        leaves out only the rows with a negative count.

    Attributes
    ----------
    stations_, timezone_ : Index, str
        The station ids that `fit` saw, and the time zone that `predict` must get too.
    anchor_ : Anchor
        Each station's usual week; and last, that of any station that `fit` never saw.
    residual_, spread_ : PoissonRegressor, array
        The regression on the signals, and two numbers that set the negative binomial's width.
    target_trust_ : array
        For each target row, 1 if it was used and 0 if it was left out.
    """

    # With scikit-learn's metadata routing on, ask for `sample_domain` without being told to.
    __metadata_request__fit: ClassVar = {"sample_domain": True}
    __metadata_request__score: ClassVar = {"sample_domain": True}

    def __init__(self, *, lags_as_labels: bool = True, surprise_limit: float | None = 4.0) -> None:
        self.lags_as_labels = lags_as_labels
        self.surprise_limit = surprise_limit

    def fit(self, X: pd.DataFrame, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        """Fit on source rows (`sample_domain` > 0) and target rows (< 0; NaN `y` if unlabelled)."""
        checked("lags_as_labels", self.lags_as_labels, bool)
        checked("surprise_limit", self.surprise_limit, Annotated[float, Field(gt=1)] | None)
        _check_columns(X)
        trips = labels_of(y, len(X))
        is_target = roles_of(trips, sample_domain, min_labelled=2).target
        has_label = ~np.isnan(trips)
        _check_lags(X[has_label])
        if not X.hour.dt.hour.any():
            raise ValueError("Every hour in X is a midnight. It must hold dates with their times.")
        if (trips[has_label] % 1).any() or not trips[has_label].any():
            raise ValueError("y must hold whole numbers of trips, and not only zeros.")

        station, self.stations_ = pd.factorize(as_text(X.station_id), sort=True)
        self.timezone_ = str(X.hour.dt.tz)
        stations = len(self.stations_) + 1  # the last stands for any that `predict` finds new
        rows = as_counts(X).assign(station=station, target=is_target.astype(int), trips=trips)

        # 1. Leave out the unlabelled rows that cannot be right
        plausible = (rows[[*HOURS_AGO, "last_day"]] >= 0).all(axis=1)
        if self.surprise_limit is not None:
            first_anchor = fit_usual_week(rows[has_label], stations, self.lags_as_labels)
            plausible &= surprise(rows, first_anchor) <= self.surprise_limit
        trusted = has_label | plausible
        self.target_trust_ = trusted[is_target].to_numpy(float)
        rows = rows[trusted]

        # 2. Anchor
        self.anchor_ = fit_usual_week(rows, stations, self.lags_as_labels)

        # 3. Residual
        rows = cross_fitted(rows, stations, self.lags_as_labels)
        self.residual_ = self.fit_residual(rows)

        # 4. The spread of the counts around their mean, which the median needs
        labelled = rows.dropna(subset="trips")
        self.spread_ = fit_spread(self._mean(labelled), labelled.trips.to_numpy())
        return self

    def fit_residual(self, rows: pd.DataFrame) -> PoissonRegressor:
        """Step 3. `rows` has `target`, `offset`, the signals, and `trips`, NaN if unlabelled.

        A subclass can move or weigh the source's rows here.
        """
        return regress_on_signals(rows.dropna(subset="trips"))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """The mean. Each row counts as a target row, and stands alone."""
        check_is_fitted(self, "spread_")
        _check_columns(X)
        _check_lags(X)
        if str(X.hour.dt.tz) != self.timezone_:
            raise ValueError(f"hour's time zone is {X.hour.dt.tz}, but in fit {self.timezone_}.")
        known, asked = with_same_ids(self.stations_.to_frame(name="station_id"), X[["station_id"]])
        station = pd.Index(known.station_id).get_indexer(asked.station_id)  # -1, the last, if new
        rows = as_counts(X).assign(station=station, target=1)
        return self._mean(with_signals(rows, self.anchor_))

    def predict_median(self, X: pd.DataFrame) -> np.ndarray:
        """The whole number with the lowest expected absolute error."""
        return negative_binomial(self.predict(X), self.spread_).median()

    def score(
        self,
        X: pd.DataFrame,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
    ) -> float:
        """R² on the rows that have a label; with `sample_domain`, on the target's only."""
        _check_columns(X)
        trips = labels_of(y, len(X))
        scored, weights = rows_to_score(trips, sample_weight, sample_domain)
        # An unlabelled row may hold impossible lags, which `predict` would refuse.
        return r2_score(trips[scored], self.predict(X[scored]), sample_weight=weights)

    def _mean(self, rows: pd.DataFrame) -> np.ndarray:
        return rows.offset.to_numpy() * self.residual_.predict(rows[SIGNALS])


def surprise(rows: pd.DataFrame, anchor: Anchor) -> pd.Series:
    """By what factor each row's most unusual count is off, for its own station and hour.

    The paper's trimming drops a fixed share of the rows; by this, clean data loses hardly any.
    A single hour can only be too busy, since an hour without trips is common anywhere.
    """
    pull = 2  # trips; without it, any trip in a quiet hour would be a surprise
    day = shrunk(rows.last_day, anchor.usual_total(rows, 24), pull)
    ratios = {"busy day": day, "quiet day": 1 / day}
    for column, hours in HOURS_AGO.items():
        ratios[column] = shrunk(rows[column], anchor.usual(rows, hours), pull)
    return pd.DataFrame(ratios).max(axis=1)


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
        anchor = fit_usual_week(rows[fold != left_out], stations, lags_as_labels)
        parts.append(with_signals(held_out, anchor))
    return pd.concat(parts)


def regress_on_signals(rows: pd.DataFrame) -> PoissonRegressor:
    """A Poisson regression of the rows' `trips` on their signals, on top of their `offset`."""
    line = PoissonRegressor(alpha=_PENALTY / rows.offset.sum(), solver="newton-cholesky")
    return fit_with_offset(line, rows[SIGNALS], rows.trips, rows.offset)


def _check_columns(X: Any) -> None:
    if not isinstance(X, pd.DataFrame):
        raise ValueError(f"X must be a DataFrame with the columns {_COLUMNS}.")
    if absent := [column for column in _COLUMNS if column not in X]:
        raise ValueError(
            f"X lacks the columns {absent}. genrotda.study.features.add_features gives a table "
            "from read_demand its lags."
        )
    if X.empty:
        raise ValueError("X has no rows.")
    if not pd.api.types.is_datetime64_any_dtype(X.hour):
        raise ValueError(f"hour must hold dates with times, not {X.hour.dtype}.")
    if X.station_id.isna().any() or X.hour.isna().any():
        raise ValueError("Every row of X needs a station_id and an hour.")
    as_rows(X[LAGS], f"X, in {LAGS},")


def _check_lags(X: pd.DataFrame) -> None:
    """For rows that are taken as they are. An unlabelled row may hold any number."""
    lags = X[LAGS].to_numpy(float)
    counts = X[["lag_1", "lag_2", "lag_24"]].to_numpy(float)
    # The logarithm of a count is never a whole number, except for 0.
    plain_counts = counts.any() and np.allclose(counts, counts.round(), rtol=0)
    if plain_counts or lags.min() < 0 or lags.max() > LARGEST_LAG:
        raise ValueError(f"{LAGS} must be log(1 + trips): neither plain counts nor standardised.")
