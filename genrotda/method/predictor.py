"""Step 4: the residual predictor, fitted on moved source rows and labelled target rows."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from genrotda.method.anchor import seeded


def default_predictor() -> HistGradientBoostingRegressor:
    return HistGradientBoostingRegressor(
        max_iter=60, max_leaf_nodes=12, min_samples_leaf=30, max_bins=63, early_stopping=False
    )


def fit_predictor(
    regressor: Any, features: np.ndarray, residual: np.ndarray, weight: np.ndarray, seed: int
) -> Any:
    """Fit any regressor with row weights; one that takes none sees rows repeated instead."""
    predictor = last = seeded(default_predictor() if regressor is None else regressor, seed)
    times = weight / weight.min()
    # Boosting is three times as fast on a few repeated rows as on weights.
    repeat = regressor is None and times.max() <= 10 and not (times % 1).any()
    route = ""
    while isinstance(last, Pipeline):
        route, last = f"{route}{last.steps[-1][0]}__", last.steps[-1][1]
    if has_fit_parameter(last, "sample_weight") and not repeat:
        return predictor.fit(features, residual, **{f"{route}sample_weight": weight})
    times = np.diff(np.round(np.cumsum(times)), prepend=0).astype(int)
    return predictor.fit(features.repeat(times, axis=0), residual.repeat(times))
