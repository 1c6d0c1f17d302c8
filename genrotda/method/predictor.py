"""Step 4: the residual predictor, fitted on moved source rows and labelled target rows.

The predictor p minimises a weighted squared error, and the prediction undoes the logarithm:

    Σ weight × (r - p(T, A, a(A)))²
    y = max(0, exp(a(A) + p(T, A, a(A))) - 1)
"""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from genrotda.method.fast.bins import BinnedBoosting
from genrotda.method.inputs import Labelled, seeded


def default_predictor() -> BinnedBoosting:
    return BinnedBoosting(
        max_iter=60, max_leaf_nodes=12, min_samples_leaf=30, max_bins=63, early_stopping=False
    )


def predictor_inputs(
    transfer: np.ndarray, stable: np.ndarray, anchor: np.ndarray, sees: str
) -> np.ndarray:
    """What the predictor sees: T, A and a(A) side by side, or T alone."""
    if sees == "transfer":
        return transfer
    return np.column_stack([transfer, stable, anchor])


def fit_predictor(
    regressor: Any,
    source: Labelled,
    labelled: Labelled,
    train_on: str,
    target_weight: float,
    seed: int,
    sees: str = "all",
) -> Any:
    """Fit on the rows that `train_on` names. `regressor` may be None for the default."""
    if regressor is None:
        regressor = default_predictor()
    groups = []
    if train_on in ("source", "both"):
        groups.append((source, 1.0))
    if train_on in ("target", "both"):
        groups.append((labelled, target_weight))

    inputs, residuals, weights = [], [], []
    for rows, weight in groups:
        inputs.append(predictor_inputs(rows.transfer, rows.stable, rows.anchor, sees))
        residuals.append(rows.residual)
        weights.append(np.full(len(rows.residual), weight))
    return fit_with_weights(
        seeded(regressor, seed), np.vstack(inputs), np.hstack(residuals), np.hstack(weights)
    )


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
