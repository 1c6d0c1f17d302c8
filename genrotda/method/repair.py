"""Ours: two repairs of the paper's method, which stay within its four steps.

1. Each feature gets an anchor of its own, and the predictor sees how far the feature is from it.
2. The moved source is used only if it predicts the labelled target rows better than the unmoved.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from genrotda.method.inputs import Labelled
from genrotda.method.predictor import fit_predictor, predictor_inputs
from genrotda.method.rounding import rounded, step_for


def fit_feature_anchor(
    fit_anchor: Callable, stable: np.ndarray, transfer: np.ndarray, seed: int
) -> tuple[Any, np.ndarray]:
    """As step 1, but one forest learns the usual value of each column of T."""
    columns = [rounded(column, step_for(column)) for column in transfer.T]
    return fit_anchor(None, stable, np.column_stack(columns).squeeze(), seed)


def move_helps(
    regressor: Any, source: Labelled, moved: Labelled, labelled: Labelled, seed: int, sees: str
) -> bool:
    """Fit on the source alone, moved and unmoved, and compare on the labelled target rows.

    The gain must be over two standard errors, since a wrong move can cost far more than none.
    """
    inputs = predictor_inputs(labelled.transfer, labelled.stable, labelled.anchor, sees)
    y = np.expm1(labelled.anchor + labelled.residual)

    def errors(rows: Labelled) -> np.ndarray:
        predictor = fit_predictor(regressor, rows, labelled, "source", 1.0, seed, sees)
        predicted = np.expm1(labelled.anchor + predictor.predict(inputs))
        return np.abs(np.maximum(predicted, 0) - y)

    gain = errors(source) - errors(moved)
    standard_error = gain.std() / np.sqrt(len(gain))
    return bool(gain.mean() > 2 * standard_error)
