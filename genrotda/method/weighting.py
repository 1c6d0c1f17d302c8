"""Give row weights to any scikit-learn regressor."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


def fit_with_weights(regressor: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
    """Fit with `sample_weight`. A regressor that takes none sees heavy rows more often."""
    last_step, prefix = regressor, ""
    while isinstance(last_step, Pipeline):
        name, last_step = last_step.steps[-1]
        prefix += f"{name}__"

    if has_fit_parameter(last_step, "sample_weight"):
        # Importing skada turns metadata routing on, under which a Pipeline refuses this prefix.
        with config_context(enable_metadata_routing=False):
            return regressor.fit(X, y, **{f"{prefix}sample_weight": weights})

    # Rounding the running total turns weights of 1.5 into 2, 1, 1, 2, ... copies.
    running_total = np.round(np.cumsum(weights / weights.min()))
    copies = np.diff(running_total, prepend=0).astype(int)
    return regressor.fit(X.repeat(copies, axis=0), y.repeat(copies))
