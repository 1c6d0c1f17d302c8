"""What the steps work on: a caller's rows, checked and sorted by their role, and the seed."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, column_or_1d, validate_data


class Labelled(NamedTuple):
    """Rows whose label is known, after step 1."""

    transfer: np.ndarray  # T, (rows, transfer features)
    stable: np.ndarray  # A, (rows, stable features)
    anchor: np.ndarray  # a(A), (rows,)
    residual: np.ndarray  # r = log(1 + y) - a(A), (rows,)


class Clouds(NamedTuple):
    """Two sets of transfer features, without their labels."""

    source: np.ndarray
    target: np.ndarray


class Roles(NamedTuple):
    """For each role, which rows have it. Labelled rows are target rows too."""

    source: np.ndarray
    target: np.ndarray
    labelled: np.ndarray
    aligned: np.ndarray  # the target rows that the source is moved towards


def as_rows(values: ArrayLike, name: str) -> np.ndarray:
    """A non-empty, finite 2-D float array."""
    try:
        rows = np.asarray(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold numbers only: {error}") from error
    if rows.size == 0:
        raise ValueError(f"{name} is empty.")
    if rows.ndim != 2:
        raise ValueError(f"{name} must be 2-D, rows by features, not of shape {rows.shape}.")
    if not np.isfinite(rows).all():
        row = np.flatnonzero(~np.isfinite(rows).all(axis=1))[0]
        raise ValueError(f"{name} holds NaN or infinity, first in row {row}.")
    return rows


def features_of(model: Any, X: Any, fitting: bool) -> tuple[np.ndarray, np.ndarray]:
    """The model's stable features A and transfer features T, out of X."""
    for setting in "anchor_features", "transfer_features":
        columns = getattr(model, setting)
        if not pd.api.types.is_list_like(columns) or len(columns) == 0:
            raise ValueError(f"{setting} must be a list of at least one column of X.")
    if not isinstance(X, pd.DataFrame):
        X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")

    # A name finds its column anywhere in X. A number needs the very columns that `fit` saw.
    wanted = [*model.anchor_features, *model.transfer_features]
    has_names = isinstance(X, pd.DataFrame) and all(column in X for column in wanted)
    if fitting or (not has_names and all(isinstance(column, Integral) for column in wanted)):
        validate_data(model, X, reset=fitting, skip_check_array=True)
    table = pd.DataFrame(X)
    stable = _pick(table, model.anchor_features, "anchor_features")
    transfer = _pick(table, model.transfer_features, "transfer_features")
    return stable, transfer


def _pick(table: pd.DataFrame, columns: Sequence[Any], setting: str) -> np.ndarray:
    absent = [column for column in columns if column not in table]
    if not absent:
        return as_rows(table[list(columns)], f"X, in {setting} {list(columns)},")
    width = table.shape[1]
    if all(isinstance(column, int | np.integer) and -width <= column < width for column in columns):
        return as_rows(table.iloc[:, list(columns)], f"X, in {setting},")
    raise ValueError(f"X has no column {absent}, which {setting} names.")


def labels_of(y: ArrayLike, rows: int) -> np.ndarray:
    """One number for each row, or NaN."""
    labels = column_or_1d(y, dtype=float, warn=True)
    if len(labels) != rows:
        raise ValueError(f"y must have one value for each of X's {rows} rows, not {len(labels)}.")
    if (labels < 0).any() or np.isinf(labels).any():
        raise ValueError("y must be finite and non-negative, or NaN where unlabelled.")
    return labels


def domains_of(sample_domain: ArrayLike | None, rows: int) -> np.ndarray:
    """One number for each row: above 0 in the source, and below 0 in the target."""
    if sample_domain is None:
        raise ValueError("Pass sample_domain: above 0 for source rows, below 0 for target rows.")
    domains = np.asarray(sample_domain, dtype=float)
    if domains.shape != (rows,):
        raise ValueError(f"sample_domain must have one value for each of the {rows} rows.")
    return domains


def roles_of(
    labels: np.ndarray, sample_domain: ArrayLike | None, min_labelled: int, align_to: str = "target"
) -> Roles:
    domains = domains_of(sample_domain, len(labels))
    source, target, known = domains > 0, domains < 0, ~np.isnan(labels)
    if not (source | target).all() or not source.any() or not target.any():
        raise ValueError("sample_domain needs source rows (> 0), target rows (< 0) and no others.")
    if not known[source].all():
        raise ValueError("Every source row needs a label, but y is NaN in some.")
    if (target & known).sum() < min_labelled:
        raise ValueError(f"This needs at least {min_labelled} labelled target rows.")
    aligned = target & ~known if align_to == "unlabelled" else target
    if not aligned.any():
        raise ValueError("align_to='unlabelled' needs target rows whose y is NaN.")
    return Roles(source, target, labelled=target & known, aligned=aligned)


def rows_to_score(
    labels: np.ndarray, sample_weight: ArrayLike | None, sample_domain: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a label, and their weights. With `sample_domain`, only the target's."""
    scored = ~np.isnan(labels)
    if sample_domain is not None:
        scored &= domains_of(sample_domain, len(labels)) < 0
    if not scored.any():
        raise ValueError("No labelled target row to score. Use cv=target_folds(y, domain).")
    weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight)
    if (weights < 0).any():
        raise ValueError("sample_weight cannot be negative. Pass domains by name: sample_domain=.")
    return scored, weights[scored]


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


def seed_of(random_state: Any) -> int:
    """A whole number as it is, or one that is drawn from a RandomState or from None."""
    rng = check_random_state(random_state)
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(rng.randint(2**31 - 1))


def seeded(regressor: Any, seed: int) -> Any:
    """An unfitted copy, with every `random_state` that was left open set to `seed`."""
    copy = clone(regressor)
    for name, value in copy.get_params().items():
        if name.endswith("random_state") and value is None:
            copy.set_params(**{name: seed})
    return copy
