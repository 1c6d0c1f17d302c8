"""One job: fit some methods on one sample, and score them. All that it needs comes with it."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from genrotda.counts.estimator import CountTransfer
from genrotda.method.estimator import GenROTDA
from genrotda.method.seeding import seeded
from genrotda.study.leaks import reads_other_rows
from genrotda.study.own_code import has_own_code
from genrotda.study.samples import HIDDEN, Sample
from genrotda.study.scores import error_sums
from genrotda.study.sharing import SharedSteps

DISTRUSTED_BELOW = 0.5


class Outcome(NamedTuple):
    """What is kept of one fit."""

    sums: pd.DataFrame
    trust: dict[str, int]


def run_job(
    sample: Sample, test: pd.DataFrame, estimators: dict[str, Any], seed: int
) -> dict[str, Outcome]:
    shared = SharedSteps()
    outcomes = {}
    # One thread keeps sums in one order, so that any number of workers gives the same digits.
    with threadpool_limits(1), joblib.parallel_config("sequential", n_jobs=1):
        for name, estimator in estimators.items():
            try:
                outcomes[name] = _fit_and_score(name, estimator, sample, test, seed, shared)
            except Exception as error:
                error.add_note(f"This happened in the method {name!r}, with seed {seed}.")
                raise
    return outcomes


def _fresh(estimator: Any, seed: int, shared: SharedSteps) -> Any:
    """An unfitted copy that follows the seed."""
    model = clone(estimator, safe=False)
    if hasattr(model, "random_state"):
        model.random_state = seed
    if isinstance(model, GenROTDA):
        # Steps that the user wrote, or that a subclass may change, are not remembered.
        is_plain = type(model) is GenROTDA and model.anchor is None
        model.memory = shared if is_plain else None
    elif hasattr(model, "get_params"):
        model = seeded(model, seed)
    return model


def _fit_and_score(
    name: str, estimator: Any, sample: Sample, test: pd.DataFrame, seed: int, shared: SharedSteps
) -> Outcome:
    model = _fresh(estimator, seed, shared)
    X, y, domain = sample.for_fit()
    model.fit(X, y, sample_domain=domain)
    if has_own_code(estimator):
        predicted = _checked_predictions(name, model, test, seed)
    else:
        predicted = _predictions(model, test)
    fractions, whole = predicted.T
    return Outcome(error_sums(test, fractions, whole.round()), _trust_counts(model, sample))


def _checked_predictions(name: str, model: Any, test: pd.DataFrame, seed: int) -> np.ndarray:
    """`_predictions`, but only if each comes from its own row."""
    untouched = _copy(model)  # a model could remember the rows that it has predicted
    predicted = _predictions(model, test)
    try:
        leaks = reads_other_rows(
            lambda rows: _predictions(_copy(untouched), rows), predicted, test, seed
        )
    except Exception as error:
        error.add_note("A method must be able to predict any test rows without the others.")
        raise
    if leaks:
        raise ValueError(
            f"The method {name!r} is refused: a prediction changes when other test rows are left "
            "out. One row's lags are other rows' labels, so its score cannot be trusted. Predict "
            "each row from its own columns only, in the order of X, and learn any mean or scale in "
            "fit. For more lags, pass transfer_features to compare."
        )
    return predicted


def _copy(model: Any) -> Any:
    try:
        return deepcopy(model)
    except Exception:  # such as a model that holds an open file
        return model


def _predictions(model: Any, test: pd.DataFrame) -> np.ndarray:
    """Two columns: the output of `predict`, and that of `predict_median` if there is one."""
    fractions = whole = _one_for_each_row(model.predict, test)
    if hasattr(model, "predict_median"):
        whole = _one_for_each_row(model.predict_median, test)
    return np.column_stack([fractions, whole])


def _one_for_each_row(predict: Callable[..., Any], test: pd.DataFrame) -> np.ndarray:
    predicted = np.asarray(predict(test.drop(columns=HIDDEN)), dtype=float)
    if predicted.shape not in [(len(test),), (len(test), 1)]:
        raise ValueError(f"{len(test):,} test rows got predictions of shape {predicted.shape}.")
    if not np.isfinite(predicted).all():
        raise ValueError("Some predictions are NaN or infinite.")
    return np.maximum(predicted.ravel(), 0)


def _trust_counts(model: Any, sample: Sample) -> dict[str, int]:
    distrusted = np.zeros(len(sample.unlabelled), bool)
    if type(model) in (GenROTDA, CountTransfer):  # a subclass may have fitted on other rows
        distrusted = model.target_trust_[len(sample.labelled) :] < DISTRUSTED_BELOW
    return {
        "injected": int(sample.abnormal.sum()),
        "distrusted": int(distrusted.sum()),
        "caught": int((distrusted & sample.abnormal).sum()),
    }
