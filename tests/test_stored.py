"""What version 0.1.0 stored still opens. Its estimators were fitted on simulated data."""

import pickle
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from sklearn.base import clone

from genrotda import robust_transport


@pytest.fixture
def stored():
    if version("scikit-learn") != "1.9.1":
        pytest.skip("scikit-learn only opens the pickles of its own version")
    return pickle.loads((ROOT / "tests/stored/0.1.0.pickle").read_bytes())


def test_the_estimator_predicts_what_it_did(stored):
    model = stored["genrotda"]
    for same in model, pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(same.predict(stored["X_new"]), stored["predicted"], atol=1e-9)
    assert clone(model).fit(*stored["fit_inputs"]).predict(stored["X_new"]).mean() > 0


def test_its_generator_still_moves_the_rows_as_it_did(stored):
    model, (X, _, domain) = stored["genrotda"], stored["fit_inputs"]
    T = model.scaler_.transform(X[model.transfer_features].to_numpy())
    moved = robust_transport(model.generator_.move(T[domain > 0]), T[domain < 0])
    assert np.abs(moved - model.moved_).mean() < 0.005
    assert len(model.generator_.history) == model.generator_steps


def test_the_forecaster_keeps_its_counts_and_its_forecast(stored):
    forecaster = stored["forecaster"]
    assert forecaster.history_.trips.sum() > 0
    pd.testing.assert_frame_equal(forecaster.forecast(stored["demand"]), stored["forecast"])
