import numpy as np
import ot
import pandas as pd
import pytest

from genrotda import ConvergenceError, robust_transport, target_trust
from genrotda.method.fast import coupling, sinkhorn
from genrotda.method.fast.coupling import cost_threshold, merge_equal
from genrotda.method.rounding import cost_unit
from genrotda.method.transport import trim, trimmed_transport
from genrotda.study.features import TRANSFER

every_method = pytest.mark.parametrize("method", ["trim", "partial", "unbalanced"])
both_forms = pytest.mark.parametrize("move", [trimmed_transport, robust_transport])


def clouds(seed=0, outliers=0, far=20.0, rows=(150, 100)):
    rng = np.random.default_rng(seed)
    source, target = rng.normal(size=(rows[0], 3)), rng.normal(size=(rows[1], 3)) + 1
    target[:outliers] += far
    return source, target


def cost_of(source, target):
    return ot.dist(source, target) / (2 * source.var(axis=0).sum())


def test_threshold_by_hand():
    plan, cost = np.array([[0.4, 0.1], [0.1, 0.4]]), np.array([[1.0, 9.0], [4.0, 2.0]])
    found = [cost_threshold(plan, cost, mass) for mass in (0.4, 0.41, 0.8, 0.85, 0.95)]
    assert found == pytest.approx([1, 2, 2, 4, 9])


@pytest.mark.parametrize("seed", range(5))
def test_the_fast_threshold_keeps_what_the_weighted_quantile_keeps(seed):
    rng = np.random.default_rng(seed)
    plan, cost = rng.random((60, 50)) ** 8, rng.lognormal(0, 3, (60, 50)).round(seed)
    keep_mass = rng.uniform(0.05, 0.99)
    kept = cost <= cost_threshold(plan, cost, keep_mass)
    np.testing.assert_array_equal(kept, trim(plan, cost, keep_mass) > 0)


def test_merging_is_numpys_unique():
    rows = np.random.default_rng(0).poisson(1, (500, 3)).astype(float)
    merged, place = merge_equal(rows)
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    np.testing.assert_array_equal(merged.rows, distinct)
    np.testing.assert_array_equal(merged.shares, counts / 500)
    np.testing.assert_array_equal(merged.rows[place], rows)


@both_forms
def test_barycentres_by_hand(move):
    # So blurred a plan gives each pair 1/6. The squared distances are 1, 4, 81 from the first
    # row and 81, 64, 1 from the second; half of the mass is the pairs at 1, 1 and 4.
    moved = move(np.c_[[0.0, 10]], np.c_[[1.0, 2, 9]], keep_mass=0.45, reg=1e6)
    np.testing.assert_allclose(moved, [[1.5], [9]], atol=1e-4)


@both_forms
def test_a_row_left_without_mass_stays(move):
    moved = move(np.c_[[0.0, 1, 2, 9]], np.c_[[0.1, 1.1, 2.1, 20]], 0.7, reg=0.05)
    assert moved[3] == 9
    assert moved[:3].mean() == pytest.approx(1.1, abs=0.2)


def test_a_sharp_plan_on_a_line_keeps_the_order():
    moved = robust_transport([[0], [1], [2], [3]], [[0.1], [1.1], [2.1], [50]], 0.7, reg=0.005)
    np.testing.assert_allclose(moved.ravel(), [0.1, 1.1, 2.1, 3], atol=1e-3)
    moved = robust_transport(np.c_[:5], np.c_[[0.5, 1.5, 2.5, 3.5, 30]], 0.8, reg=0.002)
    np.testing.assert_allclose(moved.ravel(), [0.5, 1.5, 2.5, 3.5, 4], atol=0.05)


@pytest.mark.parametrize("keep_mass", [0.5, 0.8, 1.0])
def test_agrees_with_the_textbook_form(keep_mass):
    source, target = clouds(outliers=10, far=4)
    expected = trimmed_transport(source, target, keep_mass, 0.1)
    np.testing.assert_allclose(
        robust_transport(source, target, keep_mass, 0.1), expected, atol=1e-4
    )


def test_merged_rows_and_blocks_agree_with_the_textbook_form(task):
    source, target = (rows[TRANSFER].to_numpy()[::9][:600] for rows in (task.source, task.test))
    distinct = [len(np.unique(rows, axis=0)) for rows in (source, target)]
    assert distinct[0] < len(source)
    assert np.prod(distinct) > 2**17
    gap = robust_transport(source, target, reg=0.1) - trimmed_transport(source, target, reg=0.1)
    assert np.abs(gap / source.std(axis=0)).mean() < 1e-3


@every_method
def test_all_the_mass_is_untrimmed_transport(method):
    source, target = clouds()
    moved = robust_transport(source, target, 1, 0.1, method)
    np.testing.assert_allclose(moved, trimmed_transport(source, target, 1, 0.1), atol=1e-4)


def test_partial_approaches_pots_exact_solver():
    source, target = clouds(outliers=15)
    plan = ot.partial.partial_wasserstein(
        ot.unif(150), ot.unif(100), cost_of(source, target), m=0.8
    )
    trust = target_trust(source, target, 0.8, 0.005, "partial")
    assert np.abs(trust - 100 * plan.sum(axis=0)).mean() < 0.02


def test_unbalanced_agrees_with_pot():
    source, target = clouds(outliers=15, far=4)
    solved = coupling.couple(source, target, 0.8, 0.1, "unbalanced")
    plan = ot.sinkhorn_unbalanced(
        [], [], cost_of(source, target), 0.1, solved.penalty, stopThr=1e-10
    )
    np.testing.assert_allclose(
        solved.move(source).rows, plan @ target / plan.sum(1)[:, None], atol=1e-4
    )
    assert plan.sum() == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize("rows", [(150, 100), (900, 500)])
@pytest.mark.parametrize(("far", "reg"), [(20, 0.05), (1000, 0.05), (20, 0.01)])
def test_marginals_hold_with_outliers(rows, far, reg):
    cost = cost_of(*clouds(outliers=rows[1] // 5, far=far, rows=rows))
    a, b = ot.unif(rows[0]), ot.unif(rows[1])
    _, plan = sinkhorn.solve(sinkhorn.Problem(a, b, cost, reg))
    assert np.abs(plan.sum(axis=1) - a).sum() <= 1e-3
    assert np.abs(plan.sum(axis=0) - b).sum() <= 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_as_many_outliers_as_the_dropped_mass_are_all_dropped(seed):
    source, target = clouds(seed, outliers=100, rows=(600, 500))
    assert robust_transport(source, target, keep_mass=0.8).max() < 6


@pytest.mark.slow
@every_method
@pytest.mark.parametrize("shift", [10, 100])
def test_a_far_shift_is_followed(method, shift):
    source, target = clouds()
    assert np.median(robust_transport(source, target + shift, method=method)) > shift


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Sinkhorn did not converge")
def test_the_textbook_form_checks_its_marginals():
    with pytest.raises(ValueError, match="Raise reg"):
        trimmed_transport(*clouds(rows=(4, 3)), reg=1e-9)


@pytest.mark.slow
def test_a_plan_that_cannot_converge_is_refused():
    with pytest.raises(ConvergenceError, match="Raise reg"):
        robust_transport(*clouds(outliers=20, far=1e14))


@every_method
def test_outliers_are_distrusted_and_the_shift_is_followed(method):
    source, target = clouds(outliers=15)
    moved = robust_transport(source, target, method=method)
    assert moved.max() < target[15:].max() + 1e-9
    assert (moved - source).mean() > 0.5
    assert target_trust(source, target, method=method)[:15].max() < 0.01


@every_method
@pytest.mark.parametrize("seed", range(3))
def test_order_repeats_and_units_do_not_matter(method, seed):
    source, target = (rows.round() for rows in clouds(seed, outliers=5))
    order = np.random.default_rng(seed).permutation(len(source))
    moved = robust_transport(source, target, method=method)
    again = robust_transport(source[order], np.tile(target[::-1], (2, 1)), method=method)
    np.testing.assert_allclose(again, moved[order], atol=1e-9)
    rescaled = robust_transport(7.3 * source + 1e4, 7.3 * target + 1e4, method=method)
    np.testing.assert_allclose((rescaled - 1e4) / 7.3, moved, atol=1e-4)


@every_method
def test_a_sampled_plan_is_close_to_the_exact_one(method, monkeypatch):
    source, target = clouds(outliers=20, rows=(5000, 200))
    exact = robust_transport(source, target, method=method)
    monkeypatch.setattr(coupling, "MAX_ENTRIES", 200 * 1500)
    assert 0 < np.abs(robust_transport(source, target, method=method) - exact).mean() < 0.03


def test_dataframes_are_matched_by_name():
    source, target = (pd.DataFrame(rows * [1, 2, 3], columns=list("abc")) for rows in clouds())
    for function in robust_transport, target_trust:
        expected = function(source.to_numpy(), target.to_numpy())
        np.testing.assert_array_equal(function(source, target[list("cab")]), expected)
        with pytest.raises(ValueError, match="same names"):
            function(source, target.rename(columns={"a": "z"}))


@pytest.mark.slow
@every_method
@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("wild", [30, 999, -99_999])
def test_one_wild_row_hardly_moves_the_others(method, side, wild):
    rows = clouds(rows=(160, 160))
    clean = robust_transport(*rows, method=method)
    rows[side][0] = wild
    gap = np.abs(robust_transport(*rows, method=method) - clean)[1:]
    assert np.median(gap) < 0.03
    assert np.quantile(gap, 0.95) < 0.15


@pytest.mark.parametrize("seed", range(5))
def test_clean_data_keeps_its_plain_variance(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=500), rng.poisson(0.05, 500), rng.lognormal(size=500), np.ones(500)
    source = np.column_stack(columns)
    assert cost_unit(source, source) == pytest.approx(2 * source.var(axis=0).sum())


@pytest.mark.slow
def test_a_sharp_unbalanced_plan_between_distinct_rows_is_found():
    source, target = clouds(rows=(1500, 1500))
    trust = target_trust(source, target, reg=0.005, method="unbalanced")
    assert 0.6 < trust.mean() < 0.81


@every_method
def test_degenerate_rows(method):
    source, target = clouds()
    np.testing.assert_allclose(robust_transport([[1, 2]], [[3, 5]], method=method), [[3, 5]])
    np.testing.assert_allclose(robust_transport(np.ones((9, 2)), np.ones((4, 2)), method=method), 1)
    assert robust_transport(np.zeros((7, 3)), target, 1, method=method)[0] == pytest.approx(
        target.mean(0)
    )
    assert np.isfinite(robust_transport(source[:1], target, method=method)).all()
    padded = robust_transport(
        *(np.c_[rows, np.full(len(rows), 5)] for rows in (source, target)), method=method
    )
    np.testing.assert_allclose(
        padded, np.c_[robust_transport(source, target, method=method), [5] * 150], atol=1e-6
    )


@every_method
@pytest.mark.parametrize(("keep_mass", "reg"), [(1e-6, 0.05), (0.999999, 0.05), (0.8, 1e9)])
def test_extreme_settings_leave_a_row_in_place_or_move_it_among_the_targets(method, keep_mass, reg):
    source, target = clouds(rows=(30, 20))
    moved = robust_transport(source, target, keep_mass, reg, method)
    inside = ((moved >= target.min(0) - 1e-9) & (moved <= target.max(0) + 1e-9)).all(axis=1)
    assert (inside | (moved == source).all(axis=1)).all()
    assert inside.any() or keep_mass < 0.01


@pytest.mark.slow
@every_method
def test_the_sharpest_plan_gives_a_sane_result_or_a_clear_error(method):
    source, target = clouds(rows=(30, 20))
    try:
        moved = robust_transport(source, target, 0.8, 1e-9, method)
    except ConvergenceError as error:
        assert "reg" in str(error) or "keep_mass" in str(error)
    else:
        inside = ((moved >= target.min(0) - 1e-9) & (moved <= target.max(0) + 1e-9)).all(axis=1)
        assert (inside | (moved == source).all(axis=1)).all()


def test_the_sharpest_plan_is_the_exact_one_trimmed():
    source, target = clouds(rows=(20, 20))
    exact = 20 * ot.emd([], [], cost_of(source, target)) @ target
    moved = robust_transport(source, target, 0.8, 1e-9)
    partners = ot.dist(moved, target).min(axis=1) < 1e-4
    assert partners.sum() >= 16
    np.testing.assert_allclose(moved[partners], exact[partners], atol=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": [[np.nan]]}, "source holds NaN"),
        ({"target": [[np.inf]]}, "target holds NaN or infinity"),
        ({"source": np.empty((0, 1))}, "empty"),
        ({"source": [1.0, 2.0]}, "2-D"),
        ({"target": [[1.0, 2.0]]}, "columns"),
        ({"target": [["a"]]}, "numbers"),
        ({"keep_mass": 0}, "keep_mass"),
        ({"keep_mass": 80}, "keep_mass"),
        ({"reg": 0}, "reg"),
        ({"reg": np.nan}, "reg"),
        ({"method": "emd"}, "method"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(ValueError, match=message):
        robust_transport(**{"source": [[0.0], [1.0]], "target": [[2.0]]} | changes)
