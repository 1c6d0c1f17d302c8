"""What earlier versions stored still opens. Their estimators were fitted on simulated data.

scikit-learn opens only the pickles of its own version, so these need the one in constraints.txt.
"""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from sklearn.base import clone

PICKLE = ROOT / "tests/stored/0.1.0.pickle"


class State:
    """Opens as the plain attributes that were stored, with no upgrade."""


class AsStored(pickle.Unpickler):
    def find_class(self, module, name):
        return State if module.startswith("genrotda") else super().find_class(module, name)


@pytest.fixture
def stored():
    return pickle.loads(PICKLE.read_bytes())


@pytest.fixture
def as_stored():
    with PICKLE.open("rb") as file:
        return AsStored(file).load()


@pytest.fixture
def stored_by_0_7():
    return pickle.loads(PICKLE.with_name("0.7.0.pickle").read_bytes())


def test_the_estimator_predicts_what_it_did(stored):
    model = stored["genrotda"]
    for same in model, pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(same.predict(stored["X_new"]), stored["predicted"], atol=1e-9)
    assert clone(model).fit(*stored["fit_inputs"]).predict(stored["X_new"]).mean() > 0


def test_its_generator_still_moves_the_rows_as_it_did(stored, as_stored):
    as_stored = as_stored["genrotda"].generator_
    hidden_weight, hidden_bias, output_weight, output_bias = as_stored.weights
    T = np.random.default_rng(0).normal(size=(50, 2))
    expected = T + np.tanh(T @ hidden_weight + hidden_bias) @ output_weight + output_bias
    generator = stored["genrotda"].generator_
    np.testing.assert_allclose(generator.move(T), expected, atol=1e-5)
    pd.testing.assert_frame_equal(generator.history, as_stored.history)


def test_the_forecaster_keeps_its_counts_and_forecasts_the_same_hours(stored, as_stored):
    forecaster, then = stored["forecaster"], stored["forecast"]
    now = forecaster.forecast(stored["demand"])
    pd.testing.assert_frame_equal(now[["station_id", "hour"]], then[["station_id", "hour"]])
    assert now["mean"].sum() == pytest.approx(then["mean"].sum(), rel=0.1)
    assert now["mean"].corr(then["mean"]) > 0.95
    assert clone(forecaster).get_params() == {"horizon": 24, "holidays": None}
    again = pickle.loads(pickle.dumps(forecaster))
    pd.testing.assert_frame_equal(again.forecast(stored["demand"]), now)
    pd.testing.assert_frame_equal(forecaster.history_, as_stored["forecaster"].history_)


def test_the_estimators_of_0_7_predict_what_they_did(stored_by_0_7):
    for stored in stored_by_0_7, pickle.loads(pickle.dumps(stored_by_0_7)):
        predicted = stored["genrotda"].predict(stored["X_new"])
        np.testing.assert_allclose(predicted, stored["predicted"], rtol=1e-12)
        counts, rows = stored["counts"], stored["rows"]
        np.testing.assert_allclose(counts.predict(rows), stored["mean"], rtol=1e-12)
        np.testing.assert_array_equal(counts.predict_median(rows), stored["median"])


def test_the_generator_of_0_7_still_moves_rows(stored_by_0_7):
    generator = stored_by_0_7["genrotda"].generator_
    hidden_weight, hidden_bias, output_weight, output_bias = (
        weights.detach().numpy() for weights in generator.parameters()
    )
    T = np.random.default_rng(0).normal(size=(50, 2))
    expected = T + np.tanh(T @ hidden_weight.T + hidden_bias) @ output_weight.T + output_bias
    np.testing.assert_allclose(generator.move(T), expected, atol=1e-5)


def test_the_forecaster_of_0_7_keeps_its_holidays_and_weather(stored_by_0_7):
    forecaster, demand = stored_by_0_7["forecaster"], stored_by_0_7["demand"]
    assert forecaster.holidays == "US"
    now = forecaster.forecast(demand, stored_by_0_7["weather"])
    pd.testing.assert_frame_equal(now, stored_by_0_7["forecast"], rtol=1e-6)
