import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

from genrotda import METHODS, REPAIRED, GenROTDA
from genrotda.data.simulate import simulate_demand
from genrotda.study.tasks import make_task
from genrotda.study.toys import drifting_sensor

X, Y, DOMAIN, TEST = drifting_sensor()
SENSORS = ["sensor_1", "sensor_2"]


def fitted(features=SENSORS, **settings):
    return GenROTDA(["hour"], features, generator=False, **settings).fit(X, Y, DOMAIN)


def test_a_move_that_helps_is_kept_and_one_that_hurts_is_undone():
    np.testing.assert_array_equal(fitted(check_move=True).predict(TEST), fitted().predict(TEST))
    wrong_way = fitted(check_move=True, transport=lambda source, target: source - 3)
    np.testing.assert_array_equal(wrong_way.predict(TEST), fitted(transport=None).predict(TEST))
    assert wrong_way.move_undone_
    assert not fitted(check_move=True).move_undone_


def test_a_gain_that_may_be_chance_is_not_enough():
    unmoved = fitted(transport=None, train_on="nothing").moved_
    for seed in range(6):
        jitter = np.random.default_rng(seed).normal(0, 0.05, unmoved.shape)
        model = fitted(check_move=True, transport=lambda rows, _, by=jitter: rows + by)
        np.testing.assert_array_equal(model.moved_, unmoved)


@pytest.mark.parametrize("features", [SENSORS, SENSORS[:1]])
def test_each_feature_gains_its_distance_from_its_own_anchor(features):
    model = fitted(features, feature_anchors=True, transport=None)
    source = X[DOMAIN > 0]
    usual = model.feature_anchor_.predict(source[["hour"]].to_numpy()).reshape(len(source), -1)
    expected = np.hstack([source[features], source[features] - usual])
    np.testing.assert_allclose(model.scaler_.inverse_transform(model.moved_), expected, atol=1e-3)
    assert usual.mean() == pytest.approx(2, abs=0.5)  # the target's sensors read 2 too high
    assert model.predict(TEST[:3]).shape == (3,)


class Recorder(DummyRegressor):
    def fit(self, X, y, sample_weight=None):
        self.X_ = X
        return super().fit(X, y, sample_weight)


def test_a_labelled_rows_usual_values_come_from_trees_that_did_not_see_it():
    model = fitted(feature_anchors=True, train_on="target", transport=None, predictor=Recorder())
    features = model.scaler_.inverse_transform(model.predictor_.X_[:, :4])
    usual = features[:, :2] - features[:, 2:]
    np.testing.assert_allclose(usual, model.feature_anchor_.oob_prediction_, atol=1e-3)


@pytest.mark.slow
def test_with_large_counts_the_repair_beats_fine_tuning():
    task = make_task("", *(simulate_demand(f"{y}-03", 12, 3_000_000) for y in (2024, 2025)))
    errors = []
    for settings in METHODS["Fine-tuning"], REPAIRED:
        model = GenROTDA(task.stable, task.transfer, **settings).fit(*task.draw(0).for_fit())
        errors.append((model.predict(task.test) - task.test.trips).abs().mean())
    assert errors[1] < errors[0]
