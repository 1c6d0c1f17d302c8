"""Steps 1, 2 and 4, each on its own. Step 3 is in test_transport.py."""

import numpy as np
import pytest
import torch
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from genrotda.method.anchor import default_anchor, fit_anchor
from genrotda.method.fast.bins import BinnedBoosting, binned
from genrotda.method.fast.coupling import trusted_rows
from genrotda.method.generator import Generator, LossWeights, fit_generator, mmd
from genrotda.method.inputs import Clouds, Labelled
from genrotda.method.predictor import fit_predictor
from genrotda.study.toys import shifted_clouds


def rows(transfer, residual):
    zeros = np.zeros(len(transfer))
    return Labelled(transfer, zeros[:, None], zeros, zeros + residual)


@pytest.mark.parametrize("regressor", [default_anchor(), DecisionTreeRegressor()])
def test_held_out_anchor_values_do_not_know_their_own_label(regressor):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=400)
    _, held_out = fit_anchor(regressor, rng.normal(size=(400, 3)), noise, seed=0)
    assert abs(np.corrcoef(held_out, noise)[0, 1]) < 0.2


def test_mmd_by_hand():
    expected = 2 - 2 * np.mean(np.exp(-1 / np.array([0.125, 0.5, 2])))
    assert mmd(torch.zeros(1, 3), torch.ones(1, 3)).item() == pytest.approx(expected)


def test_the_generator_starts_as_the_identity():
    features = torch.arange(6.0, dtype=torch.float64).reshape(3, 2)
    assert torch.equal(Generator(2, torch.Generator())(features), features)


def test_the_identity_term_holds_back_what_the_mmd_term_pulls():
    source, target, _ = shifted_clouds(outlier_share=0)

    def mean_move(identity):
        weights = LossWeights(mmd=1, identity=identity, label=0, supervised=0)
        clouds = Clouds(source, target)
        generator = fit_generator(rows(source, 0), rows(target, 0), clouds, weights, 100, seed=0)
        return (generator.move(source) - source).mean()

    assert mean_move(identity=0) == pytest.approx((target - source).mean(), abs=0.2)
    assert mean_move(identity=10) < 0.1


def test_the_label_term_is_on_the_source_and_the_supervised_term_on_the_target():
    source, target, _ = shifted_clouds(outlier_share=0)
    clouds = Clouds(source, target)
    generator = fit_generator(rows(source, 2), rows(target, 3), clouds, LossWeights(), 1, seed=0)
    first = generator.history.iloc[0]  # f starts at 0, so its errors are the residuals
    assert (first.identity, first.label, first.supervised) == (0, 4, 9)


@pytest.mark.parametrize("method", ["partial", "unbalanced"])
def test_shielding_keeps_outliers_from_the_mmd_term(method):
    source, target, _ = shifted_clouds(outlier_share=0.15)
    trusted = trusted_rows(Clouds(source, target), 0.8, 0.05, method, seed=0)
    assert (trusted.target[:, 0] > 6).mean() < 0.005


@pytest.mark.parametrize(
    "regressor", [None, Ridge(), KNeighborsRegressor(4), make_pipeline(make_pipeline(Ridge()))]
)
@pytest.mark.parametrize("routing", [False, True])
def test_weights_count(regressor, routing):
    point = np.zeros((1, 1))
    with config_context(enable_metadata_routing=routing):
        predictor = fit_predictor(regressor, rows(point, 0), rows(point, 1), "both", 3, seed=0)
    assert predictor.predict(np.zeros((1, 3))) == pytest.approx(0.75)


@pytest.mark.parametrize("seed", range(5))
def test_binned_boosting_is_plain_boosting_with_all_rows_at_their_nearest_level(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=630), rng.integers(0, 90, 630), rng.poisson(1, 630)])
    y, weights = X.sum(axis=1) + rng.normal(size=630), rng.integers(1, 3, 630)
    few = binned(X, 63)
    assert [len(set(column)) <= 63 for column in few.T] == [True] * 3
    np.testing.assert_array_equal(few[:, 2], X[:, 2])
    quick = BinnedBoosting(max_bins=63).fit(X, y, weights)
    plain = HistGradientBoostingRegressor(max_bins=63).fit(few, y, weights)
    np.testing.assert_array_equal(quick.predict(X), plain.predict(few))


def test_a_column_that_is_nearly_always_zero_is_not_binned_away():
    column = np.append(np.zeros(20_000), np.arange(1.0, 101))[:, None]
    assert binned(column, 63).any()
