"""What version 0.1.0 stored still opens. Its estimators were fitted on simulated data."""

import pickle
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from sklearn.base import clone

from genrotda import DemandForecaster
from genrotda.method import estimator

PICKLE = ROOT / "tests/stored/0.1.0.pickle"


@pytest.fixture
def stored():
    if version("scikit-learn") != "1.9.1":
        pytest.skip("scikit-learn only opens the pickles of its own version")
    return pickle.loads(PICKLE.read_bytes())


def test_the_estimator_predicts_what_it_did(stored):
    model = stored["genrotda"]
    for same in model, pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(same.predict(stored["X_new"]), stored["predicted"], atol=1e-9)
    assert clone(model).fit(*stored["fit_inputs"]).predict(stored["X_new"]).mean() > 0


def test_its_generator_still_moves_the_rows_as_it_did(stored, monkeypatch):
    monkeypatch.setattr(estimator, "upgraded", dict)
    as_stored = pickle.loads(PICKLE.read_bytes())["genrotda"].generator_
    hidden_weight, hidden_bias, output_weight, output_bias = as_stored.weights
    T = np.random.default_rng(0).normal(size=(50, 2))
    expected = T + np.tanh(T @ hidden_weight + hidden_bias) @ output_weight + output_bias
    generator = stored["genrotda"].generator_
    np.testing.assert_allclose(generator.move(T), expected, atol=1e-5)
    pd.testing.assert_frame_equal(generator.history, as_stored.history)


def test_the_forecaster_keeps_its_counts_and_forecasts_the_same_hours(stored, monkeypatch):
    forecaster, then = stored["forecaster"], stored["forecast"]
    now = forecaster.forecast(stored["demand"])
    pd.testing.assert_frame_equal(now[["station_id", "hour"]], then[["station_id", "hour"]])
    assert now["mean"].sum() == pytest.approx(then["mean"].sum(), rel=0.1)
    assert now["mean"].corr(then["mean"]) > 0.95
    assert clone(forecaster).get_params() == {"horizon": 24, "holidays": None}
    again = pickle.loads(pickle.dumps(forecaster))
    pd.testing.assert_frame_equal(again.forecast(stored["demand"]), now)

    monkeypatch.setattr(DemandForecaster, "__setstate__", lambda self, x: vars(self).update(x))
    as_stored = pickle.loads(PICKLE.read_bytes())["forecaster"]
    pd.testing.assert_frame_equal(forecaster.history_, as_stored.history_)
