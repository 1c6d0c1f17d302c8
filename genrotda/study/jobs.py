"""One job: fit some methods on one sample, and score them. All that it needs comes with it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from genrotda.counts.estimator import CountTransfer
from genrotda.method.estimator import GenROTDA
from genrotda.method.seeding import seeded
from genrotda.study.quick_bins import quick_bins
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
    with threadpool_limits(1), joblib.parallel_config("sequential", n_jobs=1), quick_bins():
        for name, estimator in estimators.items():
            try:
                outcomes[name] = _fit_and_score(_fresh(estimator, seed, shared), sample, test)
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
        if model.anchor is None:  # an anchor of the user's own may not be hashable
            model.memory = shared
    elif hasattr(model, "get_params"):
        model = seeded(model, seed)
    return model


def _fit_and_score(model: Any, sample: Sample, test: pd.DataFrame) -> Outcome:
    X, y, domain = sample.for_fit()
    model.fit(X, y, sample_domain=domain)
    predicted = _predictions(model.predict, test)
    whole = predicted
    if hasattr(model, "predict_median"):
        whole = _predictions(model.predict_median, test)
    return Outcome(error_sums(test, predicted, whole.round()), _trust_counts(model, sample))


def _predictions(predict: Callable[..., Any], test: pd.DataFrame) -> np.ndarray:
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
