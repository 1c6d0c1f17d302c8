import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from genrotda import METHODS, GenROTDA
from genrotda.method.anchor import default_anchor, fit_anchor
from genrotda.method.generator import LossWeights, mmd
from genrotda.method.predictor import fit_predictor
from genrotda.method.presets import OUR_METHODS
from genrotda.study.toys import drifting_sensor

X, Y, DOMAIN, TEST = drifting_sensor()
SENSORS = ["sensor_1", "sensor_2"]


def model(**settings):
    return GenROTDA(["hour"], SENSORS, **settings)


def error(settings, outliers=0.0):
    *data, test = drifting_sensor(outliers)
    return np.abs(model(**settings).fit(*data).predict(test) - test.trips).mean()


@pytest.mark.parametrize("name", [*list(METHODS)[4:], *OUR_METHODS])
def test_adaptation_recovers_a_planted_shift(name):
    assert error((METHODS | OUR_METHODS)[name]) < 0.85 * error(METHODS["Fine-tuning"])


@pytest.mark.parametrize("transport", ["trim", "partial", "unbalanced"])
def test_planted_outliers_are_resisted(transport):
    assert error({"transport": transport}, 0.15) < 1.2 * error({"transport": transport})
    fitted = model(transport=transport).fit(*drifting_sensor(0.15)[:3])
    assert fitted.moved_.max() < 7 < model(keep_mass=1).fit(*drifting_sensor(0.15)[:3]).moved_.max()
    assert fitted.target_trust_[30:90].max() < 0.01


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


def test_shared_steps_change_no_result():
    shared = {}
    for settings in METHODS.values():
        together = model(**settings).fit(X, Y, DOMAIN, shared).predict(TEST)
        np.testing.assert_array_equal(together, model(**settings).fit(X, Y, DOMAIN).predict(TEST))
    assert (
        sorted(key.split()[0] for key in shared)
        == ["couple"] * 2 + ["fit_anchor"] + ["fit_generator"] * 2
    )


@pytest.mark.parametrize(
    "regressor", [Ridge(), KNeighborsRegressor(), make_pipeline(StandardScaler(), Ridge())]
)
def test_any_regressor(regressor):
    assert error({"anchor": regressor, "predictor": regressor}) < error(METHODS["Anchor-only"])
    assert not hasattr(regressor, "n_features_in_")


@pytest.mark.parametrize(
    "regressor", [None, Ridge(), KNeighborsRegressor(4), make_pipeline(Ridge())]
)
def test_weights_count(regressor):
    rows = np.zeros((2, 1))
    assert fit_predictor(regressor, rows, np.array([0.0, 1]), np.array([1.0, 3]), 0).predict(
        rows
    ) == pytest.approx(0.75)


@pytest.mark.parametrize("regressor", [default_anchor(), DecisionTreeRegressor()])
def test_held_out_anchor_values_do_not_know_their_own_label(regressor):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=400)
    _, held_out = fit_anchor(regressor, rng.normal(size=(400, 3)), noise, seed=0)
    assert abs(np.corrcoef(held_out, noise)[0, 1]) < 0.2


def test_mmd_by_hand():
    expected = 2 - 2 * np.mean(np.exp(-1 / np.array([0.125, 0.5, 2])))
    assert mmd(torch.zeros(1, 1), torch.ones(1, 1)).item() == pytest.approx(expected)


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
