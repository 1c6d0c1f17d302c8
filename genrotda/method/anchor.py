"""Step 1: the anchor a(A), and the residual r = log(1 + y) - a(A)."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold, cross_val_predict


def default_anchor() -> RandomForestRegressor:
    return RandomForestRegressor(100, min_samples_leaf=6, max_features=0.6, oob_score=True)


def seeded(regressor: Any, seed: int) -> Any:
    """An unfitted copy, with every `random_state` that was left open set to `seed`."""
    copy = clone(regressor)
    params = copy.get_params()
    open_states = [
        name for name in params if name.endswith("random_state") and params[name] is None
    ]
    return copy.set_params(**dict.fromkeys(open_states, seed))


def fit_anchor(
    regressor: Any, stable: np.ndarray, z: np.ndarray, seed: int
) -> tuple[Any, np.ndarray]:
    """Fit the anchor on the labelled target rows. Return it, and its held-out values there.

    A model flatters the rows it was fitted on, so in-sample residuals would be too small.
    """
    anchor = seeded(regressor, seed).fit(stable, z)
    if hasattr(anchor, "oob_prediction_"):
        return anchor, anchor.oob_prediction_
    folds = KFold(min(5, len(z)), shuffle=True, random_state=seed)
    return anchor, cross_val_predict(seeded(regressor, seed), stable, z, cv=folds)
