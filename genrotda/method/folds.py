"""Cross-validation that tests on labelled target rows only."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import KFold

from genrotda.method.inputs import labels_of, roles_of


def target_folds(
    y: ArrayLike, sample_domain: ArrayLike, n_splits: int = 5, random_state: int | None = 0
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Splits for `cv=` in scikit-learn's `GridSearchCV` or `cross_val_score`.

    Each split tests on its own random part of the labelled target rows, and trains on all other
    rows. Plain `KFold` would mostly test on source rows, and so reward a model for not adapting.
    """
    labels = labels_of(y, rows=len(np.asarray(y)))
    # R² needs two rows in each test part.
    roles = roles_of(labels, sample_domain, min_labelled=2 * n_splits)
    labelled = np.flatnonzero(roles.labelled)
    every_row = np.arange(len(labels))
    splits = []
    for _, part in KFold(n_splits, shuffle=True, random_state=random_state).split(labelled):
        test = labelled[part]
        splits.append((np.setdiff1d(every_row, test), test))
    return splits
