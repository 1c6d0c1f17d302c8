"""`CountTransfer`: the paper's anchor and residual, rebuilt for counts."""

from typing import Annotated, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from genrotda.counts.anchor import fit_anchor
from genrotda.counts.inputs import check_columns, check_lags, checked_for_fit
from genrotda.counts.poisson import fit_spread, negative_binomial
from genrotda.counts.residual import SIGNALS, cross_fitted, fit_line, with_signals
from genrotda.counts.revealed import as_counts
from genrotda.counts.trust import is_possible, surprise
from genrotda.data.ids import as_text, with_same_ids
from genrotda.method.inputs import labels_of, rows_to_score
from genrotda.method.parameters import checked


class CountTransfer(RegressorMixin, BaseEstimator):
    """Predict a station's trips in the next hour, from the same few rows as `GenROTDA`. Ours.

    X is a DataFrame with `station_id`, `hour`, and `lag_1`, `lag_2`, `lag_24`, `mean_3` and
    `mean_24` as log(1 + trips). Other columns are ignored. Nothing here is random.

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
    stations_ : the station ids that `fit` saw, as text
    timezone_ : the zone of its hours, as text; "None" if they had none
    anchor_ : `Anchor`, the usual week of each of them; and last, that of any other station
    residual_ : the Poisson regression on the signals
    spread_ : the two numbers that set the negative binomial's width
    target_trust_ : for each target row, 1 if it was used and 0 if it was left out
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
        trips, is_target = checked_for_fit(X, y, sample_domain)
        station, self.stations_ = pd.factorize(as_text(X.station_id), sort=True)
        self.timezone_ = str(X.hour.dt.tz)
        stations = len(self.stations_) + 1  # the last stands for any that `predict` finds new
        rows = as_counts(X).assign(station=station, target=is_target.astype(int), trips=trips)

        # 1. Leave out the unlabelled rows that cannot be right
        has_label = rows.trips.notna()
        plausible = is_possible(rows)
        if self.surprise_limit is not None:
            first_anchor = fit_anchor(rows[has_label], stations, self.lags_as_labels)
            plausible &= surprise(rows, first_anchor) <= self.surprise_limit
        trusted = has_label | plausible
        self.target_trust_ = trusted[is_target].to_numpy(float)
        rows = rows[trusted]

        # 2. Anchor
        self.anchor_ = fit_anchor(rows, stations, self.lags_as_labels)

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
        return fit_line(rows.dropna(subset="trips"))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """The mean. Each row counts as a target row, and stands alone."""
        check_is_fitted(self, "spread_")
        check_columns(X)
        check_lags(X)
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
        check_columns(X)
        trips = labels_of(y, len(X))
        scored, weights = rows_to_score(trips, sample_weight, sample_domain)
        # An unlabelled row may hold impossible lags, which `predict` would refuse.
        return r2_score(trips[scored], self.predict(X[scored]), sample_weight=weights)

    def _mean(self, rows: pd.DataFrame) -> np.ndarray:
        return rows.offset.to_numpy() * self.residual_.predict(rows[SIGNALS])
