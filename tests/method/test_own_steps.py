"""Exact transport, and a user's function in the place of a step."""

import pickle

import numpy as np
import ot
import pytest
from sklearn.linear_model import Ridge

from genrotda import GenROTDA, robust_transport, target_trust
from genrotda.method.fast import whole
from genrotda.method.transport import barycentres, trim
from genrotda.study.toys import drifting_sensor

X, Y, DOMAIN, TEST = drifting_sensor(outlier_share=0.15)


def fitted(**settings):
    usual = {"anchor": Ridge(), "predictor": Ridge(), "generator": False}
    return GenROTDA(["hour"], ["sensor_1", "sensor_2"], **usual | settings).fit(X, Y, DOMAIN)


def keep(source, target):
    return source


@pytest.mark.parametrize("seed", range(6))
def test_exact_is_pots_plan_and_then_the_papers_trimming(seed):
    rng = np.random.default_rng(seed)
    source, target = rng.normal(size=(40 + seed, 3)), rng.normal(1, 2, size=(31, 3))
    keep_mass = [0.5, 0.8, 1.0][seed % 3]
    cost = ot.dist(source, target)
    plan = trim(ot.emd([], [], cost), cost, keep_mass)
    moved = robust_transport(source, target, keep_mass, method="exact")
    np.testing.assert_allclose(moved, barycentres(plan, source, target), atol=1e-9)
    trust = target_trust(source, target, keep_mass, method="exact")
    np.testing.assert_allclose(trust, 31 * plan.sum(axis=0), atol=1e-9)


def test_equal_rows_move_alike_in_any_order():
    rng = np.random.default_rng(0)
    source, target = rng.poisson(1, (200, 2)), rng.poisson(2, (90, 2))
    order = rng.permutation(200)
    moved = robust_transport(source, target, 1, method="exact")
    np.testing.assert_array_equal(
        moved[order], robust_transport(source[order], target[::-1], 1, method="exact")
    )
    np.testing.assert_allclose(moved.mean(axis=0), target.mean(axis=0))


@pytest.mark.parametrize("transport", ["trim", "exact"])
def test_the_papers_rule_as_your_own_gives_the_papers_result(transport):
    counts = X.round()  # so that there are equal rows
    usual, own = (
        GenROTDA(
            ["hour"], ["sensor_1", "sensor_2"], generator=False, transport=transport, trimming=rule
        ).fit(counts, Y, DOMAIN)
        for rule in (None, trim)
    )
    np.testing.assert_allclose(own.moved_, usual.moved_, atol=0.01)
    np.testing.assert_allclose(own.target_trust_, usual.target_trust_, atol=0.01)
    assert (own.target_trust_ < 0.5).any()


def test_a_rule_that_drops_everything_moves_nothing_and_is_not_asked_at_full_mass():
    def drop_all(plan, cost, keep_mass):
        return 0 * plan

    assert np.array_equal(fitted(trimming=drop_all).moved_, fitted(transport=None).moved_)
    assert np.array_equal(fitted(trimming=drop_all, keep_mass=1).moved_, fitted(keep_mass=1).moved_)


def test_the_transport_gets_what_the_generator_made_and_copies_of_what_it_names(tmp_path):
    seen = {}

    def generator(source, target, r_source, labelled, r_labelled, seed):
        seen.update(seed=seed, sizes=[len(r_source), len(labelled), len(r_labelled)])
        target += 100
        r_source += 100
        return source + 1

    def transport(source, target, keep_mass, reg=7):
        seen.update(keep_mass=keep_mass, reg=reg, is_near=target.mean() < 50)
        return source - 1

    steps = {"generator": generator, "transport": transport, "memory": str(tmp_path)}
    model, unmoved = (
        fitted(**steps, keep_mass=0.6, random_state=3),
        fitted(transport=None, random_state=3),
    )
    labels = (~np.isnan(Y[DOMAIN < 0])).sum()
    sizes = [(DOMAIN > 0).sum(), labels, labels]
    assert seen == {"seed": 3, "sizes": sizes, "keep_mass": 0.6, "reg": 7, "is_near": True}
    np.testing.assert_array_equal(model.predict(TEST), unmoved.predict(TEST))
    assert np.array_equal(fitted(generator=generator, transport=None).moved_, unmoved.moved_ + 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"transport": lambda source, target: target}, r"transport must return .* source's shape"),
        ({"generator": lambda source, target: None}, "generator must return .* not NoneType"),
        ({"transport": lambda source, target: source * np.nan}, "result of transport holds NaN"),
        ({"trimming": lambda plan, cost, mass: plan.T}, "trimming must return .* plan's shape"),
        ({"trimming": lambda plan, cost, mass: cost < 1}, "must return masses"),
        ({"trimming": trim, "transport": "partial"}, "'trim' and 'exact' only"),
        ({"transport": keep, "shield": True}, "no own step"),
        ({"transport": "exat"}, "'trim', 'exact'"),
    ],
)
def test_a_wrong_step_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(**settings)


def test_a_plan_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(whole, "MAX_PAIRS", 1000)
    with pytest.raises(ValueError, match="past the limit of 1,000"):
        fitted(transport="exact")


def test_a_model_with_these_steps_can_be_pickled():
    model = fitted(generator=keep, transport="exact", trimming=trim, align_to="unlabelled")
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(TEST), model.predict(TEST))
    assert len(model.target_trust_) == (DOMAIN < 0).sum()
