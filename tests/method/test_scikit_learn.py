"""`GenROTDA` among scikit-learn's tools."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from genrotda import METHODS, GenROTDA, target_folds
from genrotda.study.toys import drifting_sensor

X, Y, DOMAIN, TEST = drifting_sensor()
SENSORS = ["sensor_1", "sensor_2"]
QUICK = {"anchor": Ridge(), "predictor": Ridge(), "generator_steps": 2}


class EveryOtherRow(GenROTDA):
    """scikit-learn's checks pass no domains. Here every other row is a target row."""

    def fit(self, X, y, sample_domain=None):
        if sample_domain is None and y is not None:
            sample_domain = np.resize([-1, 1], len(np.asarray(y)))
        return super().fit(X, y, sample_domain)


CANNOT_APPLY = {
    "check_fit2d_1sample": "One row cannot be in two domains, and the error names that cause.",
    "check_regressors_train": "It wants a good score, but its signal is in a column not named.",
}


@pytest.mark.slow
def test_check_estimator():
    model = EveryOtherRow([0], [-1], reg=1.0, **QUICK)
    results = check_estimator(model, expected_failed_checks=CANNOT_APPLY, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed == {}
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(CANNOT_APPLY)
    assert sum(r["status"] == "passed" for r in results) > 35


def test_every_parameter_is_described():
    described = re.findall(r"^(\w+) : .+\n {4}\w", inspect.getdoc(GenROTDA), re.M)
    assert set(GenROTDA().get_params()) <= set(described)


def test_numbered_features_need_the_columns_that_fit_saw():
    fitted = GenROTDA([0], [1, 2], **QUICK).fit(X, Y, DOMAIN)
    assert list(fitted.feature_names_in_) == list(X)
    assert len(fitted.predict(X)) == len(X)
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(X[X.columns[::-1]])
    with pytest.raises(ValueError, match="features"):
        GenROTDA([0], [1], **QUICK).fit(X.to_numpy(), Y, DOMAIN).predict(X.to_numpy()[:, :2])


def test_named_features_are_found_anywhere_but_never_guessed():
    fitted = GenROTDA(["hour"], SENSORS, **QUICK).fit(X.assign(note="text"), Y, DOMAIN)
    np.testing.assert_array_equal(fitted.predict(X[X.columns[::-1]]), fitted.predict(X))
    np.testing.assert_array_equal(fitted.predict(X, DOMAIN), fitted.predict(X))
    with pytest.raises(ValueError, match="no column"):
        fitted.predict(X.to_numpy())


def test_score_skips_unlabelled_rows_and_with_domains_source_rows():
    fitted = GenROTDA(["hour"], SENSORS, **QUICK).fit(X, Y, DOMAIN)
    known, predicted = ~np.isnan(Y), fitted.predict(X)
    assert fitted.score(X, Y) == r2_score(Y[known], predicted[known])
    known &= DOMAIN < 0
    assert fitted.score(X, Y, sample_domain=DOMAIN) == r2_score(Y[known], predicted[known])
    with pytest.raises(ValueError, match="target_folds"):
        fitted.score(X, Y * np.nan)
    with pytest.raises(ValueError, match="domains by name"):
        fitted.score(X, Y, DOMAIN)


def test_target_folds_test_each_labelled_target_row_once():
    folds = target_folds(pd.Series(Y, index=np.arange(len(Y))[::-1]), DOMAIN)
    tested = np.concatenate([test for _, test in folds])
    assert sorted(tested) == list(np.flatnonzero((DOMAIN < 0) & ~np.isnan(Y)))
    assert all(sorted([*train, *test]) == list(range(len(Y))) for train, test in folds)
    with pytest.raises(ValueError, match="at least 32 labelled"):
        target_folds(Y, DOMAIN, n_splits=16)


@pytest.mark.parametrize("routing", [False, True])
def test_a_grid_search_finds_the_method_that_adapts(routing):
    model = GenROTDA(["hour"], SENSORS, anchor=Ridge(), predictor=Ridge(), generator=False)
    search = GridSearchCV(model, {"transport": [None, "trim"]}, cv=target_folds(Y, DOMAIN, 3))
    with config_context(enable_metadata_routing=routing):
        search.fit(X, Y, sample_domain=DOMAIN)
    assert search.best_params_ == {"transport": "trim"}
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


def test_with_routing_even_plain_folds_score_target_rows_only():
    model = GenROTDA(["hour"], SENSORS, **QUICK | METHODS["Fine-tuning"])
    train, test = next(KFold(2, shuffle=True, random_state=0).split(X))
    with config_context(enable_metadata_routing=True):
        [score] = cross_val_score(model, X, Y, cv=[(train, test)], params={"sample_domain": DOMAIN})
    target = test[DOMAIN[test] < 0]
    assert score == model.fit(X.iloc[train], Y[train], DOMAIN[train]).score(
        X.iloc[target], Y[target]
    )
