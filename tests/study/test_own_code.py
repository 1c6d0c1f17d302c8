"""A user's method gets no stale score, and none for reading other test rows."""

import importlib
import os
import sys
import threading
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from genrotda import METHODS, CountTransfer, GenROTDA, compare
from genrotda.method import predictor, rounding
from genrotda.method.predictor import default_predictor
from genrotda.study.jobs import has_own_code
from genrotda.study.readings import CLOSEST
from genrotda.study.tasks import Task

LINE = METHODS["Fine-tuning"] | {"anchor": Ridge(), "predictor": Ridge()}
MODULE = """
import os
from pathlib import Path
import numpy as np
from sklearn.base import BaseEstimator

LEVEL = 1.0

def helper():
    return helper.level
helper.level = 1.0

def by_import():
    import mine
    return mine.LEVEL

WAYS = {
    "constant": lambda: LEVEL,
    "import": by_import,
    "attribute": lambda: helper(),
    "environment": lambda: float(os.environ["MY_LEVEL"]),
    "file": lambda: float(Path("level.txt").read_text()),
}

class Mine(BaseEstimator):
    def __init__(self, way):
        self.way = way
    def fit(self, X, y, sample_domain=None):
        return self
    def predict(self, X):
        return np.full(len(X), WAYS[self.way]())
"""


@pytest.fixture
def small(task):
    return replace(task, n_source=300, n_labelled=100, n_unlabelled=100)


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """A module of the user's own, in which everything gives the level 1."""
    (tmp_path / "mine.py").write_text(MODULE)
    (tmp_path / "level.txt").write_text("1")
    monkeypatch.setenv("MY_LEVEL", "1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield importlib.import_module("mine")
    del sys.modules["mine"]


def levels(task, methods, **where):
    """The constant that each method predicted."""
    bias = compare({"t": task}, methods, seeds=2, **where).summary().bias
    return list((bias + 1) * task.test.trips.mean())


def test_whatever_a_method_reads_it_reads_as_it_is_now(small, mine, monkeypatch):
    methods = {way: mine.Mine(way) for way in mine.WAYS}
    as_a_step = {"anchor": "none", "predictor": mine.Mine("constant")}
    methods["as a step"] = METHODS["Fine-tuning"] | as_a_step
    assert levels(small, methods) == pytest.approx([1] * 5 + [np.expm1(1)])
    mine.LEVEL = mine.helper.level = 2.0
    monkeypatch.setenv("MY_LEVEL", "2")
    Path("level.txt").write_text("2")
    assert levels(small, methods) == pytest.approx([2] * 5 + [np.expm1(2)])


def test_a_models_own_memory_holds_no_stale_step(small, mine):
    anchored = METHODS["Anchor-only"] | {"anchor": Remembering(), "memory": "steps"}
    for level in 1.0, 2.0:
        mine.LEVEL = level
        assert levels(small, {"m": anchored}) == pytest.approx([np.expm1(level)])


class Remembering(BaseEstimator):
    def fit(self, X, y):
        self.level_ = sys.modules["mine"].LEVEL
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)


@pytest.mark.slow
def test_a_cluster_runs_the_module_that_is_in_memory(small, mine):
    caller = os.getpid()

    def pretend_to_be_another_version():
        importlib.import_module("genrotda.study.jobs").FITTING_CODE = "another version"

    class Elsewhere(mine.Mine):
        def fit(self, X, y, sample_domain):
            assert os.getpid() != caller

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        for level in 2.0, 3.0:
            mine.LEVEL = level
            found = levels(small, {"m": Elsewhere("constant")}, scheduler=cluster.scheduler_address)
            assert found == pytest.approx([level])
        with cluster.get_client() as client:
            client.run(pretend_to_be_another_version)
        with pytest.raises(ValueError, match="worker runs another version"):
            levels(small, {"m": LINE}, scheduler=cluster.scheduler_address)


def test_a_task_with_code_of_its_own_is_drawn_again(small):
    class Scaled(Task):
        factor = 1

        def draw(self, seed):
            sample = super().draw(seed)
            sample.source["trips"] *= self.factor
            return sample

    task = Scaled(**vars(small))
    before = levels(task, {"line": LINE})
    Scaled.factor = 5
    assert levels(task, {"line": LINE}) > before


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (predictor, "default_predictor", Ridge),
        (rounding, "STEPS", 2),
        (GenROTDA, "predict", lambda self, X: np.ones(len(X))),
    ],
)
def test_a_change_to_the_package_in_memory_runs_and_is_not_cached(small, owner, name, value):
    methods = {"m": METHODS["Fine-tuning"]}
    usual = levels(small, methods, n_jobs=1)
    with pytest.MonkeyPatch.context() as patch, pytest.warns(UserWarning, match="has changed"):
        patch.setattr(owner, name, value)
        assert levels(small, methods, n_jobs=2) != usual
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert levels(small, methods, n_jobs=1) == usual


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_name_that_is_imported_on_first_use_is_no_change(small):
    for package in map(importlib.import_module, ["genrotda.method", "genrotda.counts"]):
        assert all(getattr(package, name) for name in package.__all__)
    assert levels(small, {"m": LINE}, n_jobs=1)


def test_what_counts_as_own_code():
    class Subclass(GenROTDA):
        pass

    known = [GenROTDA(["a"], ["b"], **settings) for settings in CLOSEST.methods().values()]
    known += [CountTransfer(), GenROTDA(predictor=default_predictor(), reg=np.float64(0.1))]
    known += [GenROTDA(anchor=make_pipeline(StandardScaler(), Ridge()))]
    assert not any(map(has_own_code, known))
    hidden = make_pipeline(FunctionTransformer(lambda rows: rows), Ridge())
    own = [Subclass(), GenROTDA(anchor=hidden), GenROTDA(predictor=Remembering()), Rule(len)]
    assert all(map(has_own_code, own))


class Rule:
    """Predicts `rule(self, X)`."""

    random_state = 0

    def __init__(self, rule):
        self.rule = rule

    def fit(self, X, y, sample_domain):
        self.rng = np.random.default_rng(self.random_state)
        self.seen = X[:0]

    def predict(self, X):
        return self.rule(self, X)


class Median(Rule):
    def predict(self, X):
        return last_hour(X)

    def predict_median(self, X):
        return self.rule(self, X)


class Locked(Rule):
    def fit(self, X, y, sample_domain):
        super().fit(X, y, sample_domain)
        self.lock = threading.Lock()  # which cannot be copied


def last_hour(X):
    return np.expm1(X.lag_1)


def next_row(X):
    return last_hour(X).groupby(X.station_id).shift(-1).fillna(0)


def from_memory(model, X):
    if len(X) > len(model.seen):
        model.seen = X
    return next_row(model.seen).reindex(X.index, fill_value=0)


def seeded_for_each_station(model, X):
    by_station = last_hour(X).groupby(X.station_id)
    return by_station.transform(lambda rows: rows + np.random.default_rng(0).random(len(rows)))


LEAKS = {
    "smoothing": lambda m, X: last_hour(X).rolling(3, center=True, min_periods=1).mean(),
    "the next row": lambda m, X: next_row(X),
    "the row before": lambda m, X: last_hour(X).shift(1).fillna(0),
    "a trace of it": lambda m, X: last_hour(X) + 0.01 * next_row(X),
    "in one hour": lambda m, X: last_hour(X).mask(X.hour.dt.hour == 8, next_row(X)),
    "the mean of all": lambda m, X: last_hour(X) / last_hour(X).mean(),
    "a station's mean": lambda m, X: last_hour(X).groupby(X.station_id).transform("mean"),
    "the city's mean": lambda m, X: last_hour(X).groupby(X.hour).transform("mean"),
    "the largest of all": lambda m, X: X.lag_1 / X.lag_1.max(),
    "days since the first": lambda m, X: (X.hour - X.hour.min()) / np.timedelta64(1, "D"),
    "ranks": lambda m, X: X.mean_24.rank(pct=True),
    "under noise": lambda m, X: m.rng.poisson(next_row(X)),
    "under more noise": lambda m, X: next_row(X) + 2 * m.rng.random(len(X)),
    "from memory": from_memory,
}
HONEST = {
    "plain": lambda m, X: last_hour(X),
    "no seed": lambda m, X: np.random.default_rng().poisson(last_hour(X)),
    "seeded in fit": lambda m, X: m.rng.poisson(last_hour(X)),
    "seeded in predict": lambda m, X: last_hour(X) + np.random.default_rng(3).random(len(X)),
    "seeded for each station": seeded_for_each_station,
    "one draw for all rows": lambda m, X: last_hour(X) * np.random.default_rng().choice([1, 2]),
    "float32": lambda m, X: last_hour(X) * (1 + 1e-6 * (len(X) > 2000)),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_method_that_reads_other_test_rows_is_refused(small, leak):
    with pytest.raises(ValueError, match=r"'mine' is refused: .* other test rows are left out"):
        compare({"t": small}, {"mine": Rule(LEAKS[leak])}, seeds=1)


def test_so_is_its_median_and_a_step_of_ours_and_a_model_that_cannot_be_copied(small):
    class Centring(Ridge):
        def predict(self, X):
            return super().predict(X - X.mean(axis=0))

    leak = LEAKS["the next row"]
    for method in Median(leak), Locked(leak), LINE | {"predictor": Centring()}:
        with pytest.raises(ValueError, match="is refused"):
            compare({"t": small}, {"mine": method}, seeds=1)


def test_the_check_works_without_positions_and_with_empty_columns(small):
    test = small.test.assign(lat=np.nan, note=pd.array([None] * len(small.test), "Int64"))
    with pytest.raises(ValueError, match="is refused"):
        compare({"t": replace(small, test=test)}, {"mine": Rule(LEAKS["smoothing"])}, seeds=1)


def test_a_method_that_needs_all_the_rows_is_told_so(small):
    whole = Rule(lambda m, X: np.zeros(len(small.test)))
    with pytest.raises(ValueError, match="any test rows without the others"):
        compare({"t": small}, {"mine": whole}, seeds=1)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Rule, Locked, Median])
def test_an_honest_method_is_scored_even_if_it_is_random(small, kind):
    result = compare({"t": small}, {name: kind(rule) for name, rule in HONEST.items()}, seeds=4)
    assert list(result.summary().index) == list(HONEST)


def test_the_check_changes_no_score(small):
    result = compare({"t": small}, {"m": Rule(HONEST["seeded in fit"])}, seeds=1)
    drawn = np.random.default_rng(0).poisson(last_hour(small.test))
    assert result.scores.mae.item() == pytest.approx(np.abs(drawn - small.test.trips).mean())
