import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, is_alive, wait_until
from distributed import LocalCluster
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from genrotda import METHODS, GenROTDA, compare
from genrotda.data.simulate import simulate_demand
from genrotda.project import PACKAGE
from genrotda.study.features import CALENDAR, TRANSFER
from genrotda.study.jobs import FITTING
from genrotda.study.tasks import make_task

SMALL = {"n_source": 300, "n_labelled": 100, "n_unlabelled": 100}
LINE = METHODS["Fine-tuning"] | {"anchor": Ridge(), "predictor": Ridge()}


class Constant:
    def __init__(self, value):
        self.value = value

    def fit(self, X, y, sample_domain):
        pass

    def predict(self, X):
        return np.full(len(X), self.value)


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("GENROTDA_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def small(task):
    return replace(task, **SMALL)


@pytest.fixture
def fitted(monkeypatch):
    """Has an entry for each time that scikit-learn's Ridge is fitted in this process."""
    fits, fit = [], Ridge.fit

    def counted(self, X, y, sample_weight=None):
        fits.append(self)
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(Ridge, "fit", counted)
    return fits


@pytest.mark.slow
def test_scores_equal_those_of_plain_fits(two_marches, small):
    methods = {name: METHODS[name] for name in ("Gen-OTDA", "MMD adaptation", "Source-only")}
    methods["instance"] = GenROTDA(anchor=Ridge(), keep_mass=1.0)
    result = compare({"pair": tuple(two_marches)}, methods, seeds=2, n_jobs=1, **SMALL)
    assert list(result.scores) == [
        "task",
        "method",
        "seed",
        "mae",
        "mae_whole",
        "rmse",
        "r2",
        "bias",
    ]
    assert len(result.scores) == 8
    methods["instance"] = {"anchor": Ridge(), "keep_mass": 1.0}
    trips = small.test.trips
    for row in result.scores.query("seed == 1").itertuples():
        model = GenROTDA(small.stable, TRANSFER, random_state=1, **methods[row.method])
        predicted = model.fit(*small.draw(1).for_fit()).predict(small.test)
        assert [row.mae, row.mae_whole, row.rmse, row.r2, row.bias] == pytest.approx(
            [
                metrics.mean_absolute_error(trips, predicted),
                metrics.mean_absolute_error(trips, predicted.round()),
                metrics.root_mean_squared_error(trips, predicted),
                metrics.r2_score(trips, predicted),
                predicted.sum() / trips.sum() - 1,
            ]
        )


def test_against_is_the_other_minus_the_reference_across_seasons_too(two_marches):
    february = simulate_demand("2025-02", 14, 5000)
    tasks = {"Marches": two_marches, "to February": (two_marches[0], february)}
    methods = {"one": Constant(1), "ten": Constant(10), "negative": Constant(-3)}
    result = compare(tasks, methods, seeds=2, n_jobs=1, **SMALL)
    mae, differences = result.summary().mae, result.against("one")
    assert list(differences.index) == ["ten", "negative"]
    assert list(differences.difference) == pytest.approx(mae[differences.index] - mae["one"])
    assert 0 < differences.low["ten"] < differences.difference["ten"] < differences.high["ten"]
    assert result.summary().bias["negative"] == -1  # clipped at 0, as ours are
    assert set(result.select("Marches").scores.task) == {"Marches"}
    assert [label.get_text() for label in result.plot("one").axes[0].get_yticklabels()] == [
        "ten",
        "negative",
    ]
    with pytest.raises(ValueError, match="there are"):
        result.against("two")


def test_every_method_gets_the_same_rows_and_no_hidden_label(small):
    seen = []

    class Vandal(Constant):
        random_state = None

        def fit(self, X, y, sample_domain):
            seen.append((X.copy(), y.copy(), sample_domain.copy(), self.random_state))
            X.iloc[:, 2:], y[:], sample_domain[:] = 0.0, np.nan, 0

        def predict(self, X):
            assert list(X) == ["station_id", "hour", "lat", "lng", *CALENDAR, *TRANSFER]
            return super().predict(X)

        def predict_median(self, X):
            return np.zeros(len(X))

    result = compare({"t": small}, {"a": Vandal(1), "b": Vandal(2)}, 2, n_jobs=1, cache=False)
    assert [seed for *_, seed in seen] == [0, 0, 1, 1]
    for X, y, domain, seed in seen:
        expected = small.draw(seed).for_fit()
        pd.testing.assert_frame_equal(X, expected[0])
        np.testing.assert_array_equal([y, domain], expected[1:])
        assert "trips" not in X
    assert list(result.summary().mae_whole) == pytest.approx([small.test.trips.mean()] * 2)


def test_chosen_features_reach_the_models(two_marches):
    tables = tuple(table.assign(oracle=np.log1p(table.trips)) for table in two_marches)

    def mae(**features):
        result = compare({"t": tables}, {"line": LINE}, 1, n_jobs=1, **SMALL, **features)
        return result.scores.mae.item()

    usual = mae()
    assert mae(transfer_features=["oracle", "lag_3"]) < 0.1 * usual
    assert mae(anchor_features=["oracle"]) < 0.2 * usual
    assert mae(transfer_features=["mean_48"]) > usual


def test_another_systems_station_moves_nothing(two_marches):
    before, after = two_marches
    stray = after.head(1).assign(station_id="far away", trips=20)
    with_stray = pd.concat([after, stray], ignore_index=True)
    with_stray.attrs["stray_stations"] = ["far away"]
    assert make_task("", before, with_stray).fingerprint == make_task("", before, after).fingerprint


def test_adding_a_method_does_not_fit_the_others_again(small, fitted):
    methods = {"line": LINE, "mine": Constant(1)}
    first = compare({"t": small}, methods, 1, n_jobs=1)
    assert fitted
    fitted.clear()
    second = compare({"t": small}, {"new": Constant(2), **methods}, 1, n_jobs=1)
    assert not fitted
    pd.testing.assert_frame_equal(second.summary().drop("new"), first.summary())


def test_the_cache_is_never_stale(small, fitted):
    def fits(task=small, cache=True, **settings):
        fitted.clear()
        compare({"t": task}, {"m": LINE | settings}, 1, n_jobs=1, cache=cache)
        return bool(fitted)

    assert [fits(), fits(), fits(cache=False)] == [1, 0, 1]
    assert fits(target_weight=3) == fits(predictor=Ridge(2)) == 1
    changes = {"n_source": 301}, {"abnormal_share": 0.1}, {"transfer": ["lag_1"]}
    assert [fits(replace(small, **change)) for change in changes] == [1, 1, 1]
    assert fits(replace(small, test=small.test.assign(trips=1))) == 1
    edited = replace(small, source=small.source.copy(), transfer=list(small.transfer))
    assert fits(edited) == 0
    edited.source["trips"] *= 5
    assert fits(edited) == 1
    edited.transfer.pop()
    assert fits(edited) == 1


EDITS = """
from pathlib import Path
from genrotda import METHODS, compare
from genrotda.data.simulate import simulate_demand

def mae():
    tasks = {"t": [simulate_demand(month, 4, 3000) for month in ("2024-03", "2025-03")]}
    return compare(tasks, {"m": METHODS["Anchor-only"]}, seeds=1).scores.mae.item()

anchor = Path("genrotda/method/anchor.py")
anchor.write_text(anchor.read_text().replace("leaf=6,", "leaf=60,"))
print(mae())
"""


@pytest.mark.slow
def test_after_an_edit_to_the_package_the_code_in_memory_runs_and_is_not_cached(tmp_path):
    shutil.copytree(ROOT / "genrotda", tmp_path / "genrotda")
    old_code, new_code = (
        subprocess.check_output([sys.executable, "-c", EDITS], cwd=tmp_path) for _ in range(2)
    )
    assert float(old_code) < float(new_code)
    [_] = tmp_path.glob("cache/results/*")  # one version of the code
    assert len(list(filter(Path.is_file, tmp_path.glob("cache/results/*/*")))) == 1


@pytest.mark.slow
def test_cached_fits_depend_on_the_code_that_a_job_imports():
    script = "import sys, genrotda.study.jobs; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    imported = {ROOT / f"{name.replace('.', '/')}.py" for name in modules if "genrotda." in name}
    hashed = {file for pattern in FITTING for file in PACKAGE.glob(pattern)}
    # These make a task's rows, which the key has too.
    others = {file.stem for file in imported - hashed if file.exists()}
    assert others == {"project", "settings", "features"}
    assert {file.parent.name for file in hashed - imported} <= {"method", "fast", "counts"}


def test_a_feature_added_to_the_modules_list_is_another_task(two_marches):
    usual = make_task("", *two_marches).fingerprint
    TRANSFER.append("lag_48")
    try:
        assert make_task("", *two_marches).fingerprint != usual
    finally:
        TRANSFER.pop()


def test_shared_steps_change_no_score_and_outlast_their_job(small, monkeypatch, tmp_path):
    short = {"generator_steps": 5}
    methods = {
        "whole": short | {"keep_mass": 1.0},
        "trimmed": short,
        "half": short | {"keep_mass": 0.5},
    }
    spiked = small.spoiled("spikes")
    expected = []
    for settings in methods.values():
        model = GenROTDA(small.stable, small.transfer, **settings).fit(*spiked.draw(0).for_fit())
        expected.append(metrics.mean_absolute_error(small.test.trips, model.predict(small.test)))

    compare({"t": small}, {"m": METHODS["Anchor-only"]}, 1, n_jobs=1, cache=False)
    assert not (tmp_path / "cache").exists()
    compare({"t": small}, {"m": METHODS["Anchor-only"]}, 1, n_jobs=1)
    for call in "fit", "predict":  # so that the anchor can only come from the cache
        monkeypatch.setattr(RandomForestRegressor, call, lambda *_: pytest.fail("Not shared"))
    scores = compare({"t": spiked}, methods, 1, n_jobs=1).scores
    assert list(scores.method) == list(methods)
    np.testing.assert_allclose(scores.mae, expected, rtol=1e-12)


def test_a_damaged_cache_is_not_used(small, fitted, tmp_path):
    usual = compare({"t": small}, {"m": LINE}, 1, n_jobs=1).scores
    for file in filter(Path.is_file, (tmp_path / "cache").rglob("*")):
        file.write_bytes(file.read_bytes()[:-400] + bytes(8) + file.read_bytes()[-392:])
    fitted.clear()
    pd.testing.assert_frame_equal(compare({"t": small}, {"m": LINE}, 1, n_jobs=1).scores, usual)
    assert fitted


@pytest.mark.slow
def test_workers_end_when_their_parent_is_killed():
    script = """
import os, joblib
from genrotda.study.jobs import run_in_parallel
print(*run_in_parallel([joblib.delayed(os.getpid)()], 2), flush=True)
input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        worker = int(parent.stdout.readline())
        parent.kill()
    wait_until(lambda: not is_alive(worker))


@pytest.mark.slow
def test_one_core_two_cores_and_dask_give_the_same_table(small):
    class Local:  # the workers cannot import this, so it has to travel with its job
        def fit(self, X, y, sample_domain):
            self.mean_ = np.nanmean(y)

        def predict(self, X):
            return np.full(len(X), self.mean_)

    def run(**where):
        return compare({"t": small}, {"ours": {}, "own": Local()}, 2, cache=False, **where).sums

    alone = run(n_jobs=1)
    pd.testing.assert_frame_equal(run(n_jobs=2), alone, check_exact=True)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        on_dask = run(scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 2
    pd.testing.assert_frame_equal(on_dask, alone, check_exact=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a, b: {"tasks": [(a, b)]}, "tasks must be a dict"),
        (lambda a, b: {"tasks": {"t": a}}, "pair of demand tables"),
        (lambda a, b: {"tasks": {"t": (b, b)}}, "must not overlap"),
        (lambda a, b: {"tasks": {"t": (a, b[b.trips > 0])}}, "zeros"),
        (lambda a, b: {"tasks": {"t": (a, b[b.hour.dt.day < 12])}}, "no test rows"),
        (lambda a, b: {"tasks": {"t": (a, b.assign(rain=0))}}, "only one of the two"),
        (lambda a, b: {"tasks": {"t": (a.assign(size=9), b.assign(size=9))}}, "Rename"),
        (lambda a, b: {"transfer_features": ["trips"]}, "cannot be features"),
        (lambda a, b: {"transfer_features": ["lag_0"]}, "cannot be features"),
        (lambda a, b: {"transfer_features": "lag_1"}, "must be a list"),
        (lambda a, b: {"methods": {"m": Constant}}, "not Mine"),
        (lambda a, b: {"methods": {"m": {"keepmass": 1}}}, "keepmass"),
        (lambda a, b: {"methods": {"m": Constant(np.nan)}}, "NaN(?s:.*)method 'm'"),
        (lambda a, b: {"methods": {"m": Ridge()}}, "'predictor': regressor"),
        (lambda a, b: {"methods": {"m": {"transfer_features": ["lag_3"]}}}, "name it in compare"),
        (lambda a, b: {"anchor_features": ["station_id"]}, "Features are numbers"),
        (lambda a, b: {"seeds": 0}, "seeds"),
        (lambda a, b: {"n_sources": 100}, "Did you mean n_source"),
    ],
)
def test_bad_calls(two_marches, change, message):
    usual = {"tasks": {"t": two_marches}, "methods": {"m": LINE}, "seeds": 1, "n_jobs": 1}
    with pytest.raises(ValueError, match=message):
        compare(**usual | change(*two_marches))


def test_one_seed_gives_no_interval(small):
    methods = {"line": LINE, "flat": LINE | {"train_on": "nothing"}}
    februaries = [simulate_demand(month, 14, 5000) for month in ("2024-02", "2025-02")]
    unrelated = replace(make_task("b", *februaries), **SMALL)  # but with the same seeds
    for tasks in {"a": small}, {"a": small, "b": unrelated}:
        one, two = (compare(tasks, methods, seeds, n_jobs=1) for seeds in (1, 2))
        assert list(one.against("line").loc["flat", ["low", "high"]]) == [-np.inf, np.inf]
        assert np.isfinite(two.against("line")).all(axis=None)
    assert "too few seeds" in one.plot("line").axes[0].get_title()
