import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from genrotda import METHODS, GenROTDA, robust_transport
from genrotda.method.generator import LossWeights
from genrotda.method.parameters import OUR_METHODS
from genrotda.method.predictor import default_predictor
from genrotda.study.toys import drifting_sensor

X, Y, DOMAIN, TEST = drifting_sensor()
SENSORS = ["sensor_1", "sensor_2"]


def model(**settings):
    return GenROTDA(["hour"], SENSORS, **settings)


def error(settings, outliers=0.0):
    *data, test = drifting_sensor(outliers)
    return np.abs(model(**settings).fit(*data).predict(test) - test.trips).mean()


@pytest.mark.slow
@pytest.mark.parametrize("name", [*list(METHODS)[4:], *OUR_METHODS])
def test_adaptation_recovers_a_planted_shift(name):
    assert error((METHODS | OUR_METHODS)[name]) < 0.85 * error(METHODS["Fine-tuning"])


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["trim", "partial", "unbalanced"])
def test_planted_outliers_are_resisted(transport):
    assert error({"transport": transport}, 0.15) < 1.2 * error({"transport": transport})
    fitted = model(transport=transport).fit(*drifting_sensor(0.15)[:3])
    assert fitted.moved_.max() < 7 < model(keep_mass=1).fit(*drifting_sensor(0.15)[:3]).moved_.max()
    assert fitted.target_trust_[30:90].max() < 0.01


def test_only_our_transports_shield_the_generator():
    def first_mmd(transport):
        fitted = model(transport=transport, anchor=Ridge(), generator_steps=1, train_on="nothing")
        return fitted.fit(*drifting_sensor(0.15)[:3]).generator_.history.mmd[0]

    assert first_mmd("trim") == first_mmd(None) != first_mmd("partial")


@pytest.mark.slow
def test_scikit_learn_contract():
    copies, state = (X.copy(), Y.copy(), DOMAIN.copy()), torch.get_rng_state()
    fitted = model(reg=0.1).fit(X, Y, sample_domain=DOMAIN)
    pd.testing.assert_frame_equal(X, copies[0])
    np.testing.assert_array_equal([Y, DOMAIN], copies[1:])
    assert torch.equal(state, torch.get_rng_state())
    predicted, fresh = fitted.predict(TEST), clone(fitted)
    assert fresh.get_params()["reg"] == 0.1
    with pytest.raises(NotFittedError):
        fresh.predict(TEST)
    for same in pickle.loads(pickle.dumps(fitted)), fresh.fit(X, Y, DOMAIN):
        np.testing.assert_array_equal(same.predict(TEST[TEST.columns[::-1]]), predicted)
    on_arrays = GenROTDA([0], [1, 2], reg=0.1).fit(X.to_numpy(), Y, DOMAIN)
    np.testing.assert_array_equal(on_arrays.predict(TEST[X.columns].to_numpy()), predicted)


def test_memory_changes_no_result(tmp_path):
    for settings in METHODS["Gen-ROTDA"], METHODS["Gen-OTDA"], METHODS["MMD adaptation"]:
        settings = settings | {"anchor": Ridge(), "generator_steps": 20}
        remembered = model(**settings, memory=str(tmp_path)).fit(X, Y, DOMAIN)
        np.testing.assert_array_equal(
            remembered.predict(TEST), model(**settings).fit(X, Y, DOMAIN).predict(TEST)
        )
    stored = sorted(path.parts[-3] for path in tmp_path.rglob("output.pkl"))
    assert stored == ["couple", "couple", "fit_anchor", "fit_generator", "fit_generator"]


def test_memory_shares_the_anchor_between_fits(tmp_path, monkeypatch):
    settings = {"anchor": Ridge(), "generator": False, "memory": str(tmp_path)}
    model(**settings).fit(X, Y, DOMAIN)
    monkeypatch.setattr(Ridge, "fit", None)  # so that another fit of the anchor would fail
    assert model(**settings, keep_mass=1).fit(X, Y, DOMAIN).anchor_.coef_.shape == (1,)


class Recorder(BaseEstimator):
    """A predictor that keeps what it is given."""

    def fit(self, X, y, sample_weight):
        self.X_, self.y_, self.weights_ = X, y, sample_weight
        return self


def test_residual_features_are_t_minus_the_anchor_in_fit_and_in_predict():
    still = METHODS["Fine-tuning"] | {"residual_features": True}
    fitted = model(**still, predictor=Recorder()).fit(X, Y, DOMAIN)
    known = ~np.isnan(Y)
    anchor = fitted.predictor_.X_[:, -1]  # for labelled target rows, out of bag
    np.testing.assert_array_equal(anchor[-30:], fitted.anchor_.oob_prediction_)
    residual = X.loc[known, SENSORS].to_numpy() - anchor[:, None]
    expected = (residual - residual[:-30].mean(axis=0)) / residual[:-30].std(axis=0)
    np.testing.assert_allclose(fitted.predictor_.X_[:, :2], expected, atol=1e-3)

    # A line sees the anchor too, so it can undo the subtraction, if predict does it as fit did.
    lines = [
        model(**still | {"residual_features": on}, predictor=Ridge(1e-9)).fit(X, Y, DOMAIN)
        for on in (True, False)
    ]
    np.testing.assert_allclose(lines[0].predict(TEST), lines[1].predict(TEST), rtol=1e-3)


@pytest.mark.parametrize(
    ("train_on", "weights"),
    [("both", [1] * 600 + [7] * 30), ("source", [1] * 600), ("target", [7] * 30)],
)
def test_the_predictor_gets_the_rows_and_weights_asked_for(train_on, weights):
    settings = {"generator": False, "train_on": train_on, "target_weight": 7}
    seen = model(predictor=Recorder(), **settings).fit(X, Y, DOMAIN).predictor_
    assert list(seen.weights_) == weights


def test_the_predictor_gets_moved_rows_and_held_out_residuals():
    fitted = model(predictor=Recorder()).fit(X, Y, DOMAIN)
    seen, known = fitted.predictor_, ~np.isnan(Y)
    anchor = np.append(
        fitted.anchor_.predict(X.loc[DOMAIN > 0, ["hour"]].to_numpy()),
        fitted.anchor_.oob_prediction_,
    )
    labelled = fitted.scaler_.transform(X.loc[known & (DOMAIN < 0), SENSORS].to_numpy())
    inputs = np.column_stack([np.vstack([fitted.moved_, labelled]), X.hour[known], anchor])
    np.testing.assert_allclose(seen.X_, inputs)
    np.testing.assert_allclose(seen.y_, np.log1p(Y[known]) - anchor, atol=1e-4)


def test_the_transport_moves_the_generated_rows():
    fitted = model().fit(X, Y, DOMAIN)
    T = fitted.scaler_.transform(X[SENSORS].to_numpy())
    generated = fitted.scaler_.round(fitted.generator_.move(T[DOMAIN > 0]))
    expected = fitted.scaler_.round(robust_transport(generated, T[DOMAIN < 0]))
    np.testing.assert_array_equal(fitted.moved_, expected)


@pytest.mark.parametrize(
    "settings",
    [{"random_state": np.int64(3)}, {"random_state": 3, "predictor": default_predictor()}],
)
def test_other_spellings_of_a_setting_give_the_same_fit(settings):
    usual, other = (
        model(generator_steps=5, **given).fit(X, Y, DOMAIN).predict(TEST)
        for given in ({"random_state": 3}, settings)
    )
    np.testing.assert_array_equal(other, usual)


@pytest.mark.parametrize("transport", ["trim", "partial", "unbalanced"])
@pytest.mark.parametrize("row", [0, 610, 700], ids=["source", "labelled", "unlabelled"])
def test_one_wild_row_hardly_moves_the_others(transport, row):
    def moved(table):
        fitted = model(transport=transport, anchor=Ridge(), generator_steps=30, train_on="nothing")
        return fitted.fit(table, Y, DOMAIN).scaler_.inverse_transform(fitted.moved_)[1:]

    spoiled = X.copy()
    spoiled.loc[row, SENSORS] = 999
    assert np.median(np.abs(moved(spoiled) - moved(X))) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    "regressor", [Ridge(), KNeighborsRegressor(), make_pipeline(StandardScaler(), Ridge())]
)
def test_any_regressor(regressor):
    assert error({"anchor": regressor, "predictor": regressor}) < error(METHODS["Anchor-only"])
    assert not hasattr(regressor, "n_features_in_")


@pytest.mark.slow
@pytest.mark.parametrize("term", LossWeights._fields)
def test_every_loss_term_shapes_the_generator(term):
    moved = [
        model(transport=None, **change).fit(X, Y, DOMAIN).moved_
        for change in ({}, {f"{term}_weight": 0})
    ]
    assert np.abs(moved[0] - moved[1]).mean() > 1e-3


@pytest.mark.parametrize("name", ["Anchor-only", "Target-only"])
def test_methods_that_must_not_see_source_labels(name):
    other = np.where(DOMAIN > 0, 5 * Y, Y)
    fits = [model(**METHODS[name]).fit(X, labels, DOMAIN).predict(TEST) for labels in (Y, other)]
    np.testing.assert_array_equal(*fits)


def test_source_only_sees_no_target_label():
    fits = [
        model(**METHODS["Source-only"]).fit(X, labels, DOMAIN).predict(TEST)
        for labels in (Y, np.where(DOMAIN > 0, Y, 5 * Y), np.where(DOMAIN > 0, Y, np.nan))
    ]
    np.testing.assert_array_equal(fits[1:], [fits[0], fits[0]])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("generator", "none"),
        ("generator", print),
        ("generator_steps", 1.5),
        ("generator_steps", True),
        ("anchor", "forest"),
        ("predictor", "none"),
        ("transport", "none"),
        ("train_on", "all"),
        ("mmd_weight", -1),
        ("target_weight", np.nan),
        ("keep_mass", 80),
    ],
)
def test_bad_settings(name, value):
    with pytest.raises(ValueError, match=name):
        model(**{name: value}).fit(X, Y, DOMAIN)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X, Y), "sample_domain"),
        ((X, -Y, DOMAIN), "non-negative"),
        ((X, Y, np.abs(DOMAIN)), "target rows"),
        ((X, Y, -DOMAIN), "source row needs a label"),
        ((X, np.where(DOMAIN > 0, Y, np.nan), DOMAIN), "labelled target"),
        ((X, Y[1:], DOMAIN), "one value"),
        ((X.drop(columns="hour"), Y, DOMAIN), "no column"),
        ((X.assign(sensor_1=np.nan), Y, DOMAIN), "NaN"),
    ],
)
def test_bad_input(data, message):
    with pytest.raises(ValueError, match=message):
        model().fit(*data)
