"""Step 1: the anchor a, which is fitted on the labelled target rows.

It splits each label into a part that place and time explain, and a residual r. Only r is adapted:

    z = log(1 + y) = a(A) + r
"""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold, cross_val_predict

from genrotda.method.inputs import seeded


class NoAnchor:
    """a(A) = 0, so that the residual is z itself."""

    def predict(self, stable: np.ndarray) -> np.ndarray:
        return np.zeros(len(stable))


def default_anchor() -> RandomForestRegressor:
    return RandomForestRegressor(100, min_samples_leaf=6, max_features=0.6, oob_score=True)


def fit_anchor(
    regressor: Any, stable: np.ndarray, z: np.ndarray, seed: int
) -> tuple[Any, np.ndarray]:
    """Return the fitted anchor, and each row's value from a fit that did not see that row.

    A model partly remembers its own rows, so its plain predictions there would leave residuals
    that are too small. `regressor` may be None for the default, or "none" for no anchor.
    """
    if regressor == "none":
        return NoAnchor(), np.zeros(len(z))
    if regressor is None:
        regressor = default_anchor()

    anchor = seeded(regressor, seed).fit(stable, z)
    if hasattr(anchor, "oob_prediction_"):  # a forest has them already: its out-of-bag values
        return anchor, anchor.oob_prediction_
    folds = KFold(min(5, len(z)), shuffle=True, random_state=seed)
    return anchor, cross_val_predict(seeded(regressor, seed), stable, z, cv=folds)
