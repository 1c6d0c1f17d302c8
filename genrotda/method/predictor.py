"""Step 4: the residual predictor, fitted on moved source rows and labelled target rows.

The predictor p minimises a weighted squared error, and the prediction undoes the logarithm:

    Σ weight × (r - p(T, A, a(A)))²
    y = max(0, exp(a(A) + p(T, A, a(A))) - 1)
"""

from typing import Any

import numpy as np

from genrotda.method.fast.bins import BinnedBoosting
from genrotda.method.rows import Labelled
from genrotda.method.seeding import seeded
from genrotda.method.weighting import fit_with_weights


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
