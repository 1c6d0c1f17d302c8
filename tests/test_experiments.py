from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from sklearn import metrics
from sklearn.linear_model import Ridge

from genrotda import METHODS, GenROTDA
from genrotda.study import cache, experiments
from genrotda.study.experiments import Trial, run_trials
from genrotda.study.features import TRANSFER
from genrotda.study.scores import scores

SMALL = {"n_source": 300, "n_labelled": 100, "n_unlabelled": 100}


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("GENROTDA_CACHE", str(tmp_path))


def test_scores_equal_those_of_a_plain_fit(task):
    results = run_trials([Trial(task, {"Gen-ROTDA": {}}, SMALL)], seeds=1, n_jobs=1)
    predicted = (
        GenROTDA(task.stable, TRANSFER).fit(*task.draw(0, **SMALL).for_fit()).predict(task.test)
    )
    plain = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score
    expected = [score(task.test.trips, predicted) for score in plain]
    for by in "day", "hour", "size":
        np.testing.assert_allclose(scores(results, ["method"], by).iloc[0], expected, rtol=1e-6)


def test_the_cache_is_used_but_never_stale(task, monkeypatch):
    calls, score = [], experiments._score
    monkeypatch.setattr(experiments, "_score", lambda *job: calls.append(1) or score(*job))

    def fits(task=task, sample=SMALL, **settings):
        calls.clear()
        run_trials([Trial(task, {"m": METHODS["Fine-tuning"] | settings}, sample)], 1, n_jobs=1)
        return len(calls)

    class Own(Ridge):
        pass

    assert [fits(), fits()] == [1, 0]
    assert fits(target_weight=3) == fits(sample=SMALL | {"n_source": 301}) == 1
    assert fits(task=replace(task, test=task.test.assign(trips=1))) == 1
    assert [fits(predictor=p) for p in (Ridge(), Ridge(), Ridge(2), Own(), Own())] == [
        1,
        0,
        1,
        1,
        1,
    ]
    monkeypatch.setattr(cache, "code_hash", lambda: "edited")
    assert fits() == 1


def test_one_core_two_cores_and_dask_give_the_same_table(task, monkeypatch, tmp_path):
    trials = [Trial(task, {name: METHODS[name] for name in ("Fine-tuning", "Gen-ROTDA")}, SMALL)]

    def run(name, **where):
        monkeypatch.setenv("GENROTDA_CACHE", str(tmp_path / name))
        return run_trials(trials, seeds=2, **where)

    alone = run("alone", n_jobs=1)
    pd.testing.assert_frame_equal(run("cores", n_jobs=2), alone, check_exact=True)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        on_dask = run("dask", scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 2
    pd.testing.assert_frame_equal(on_dask, alone, check_exact=True)
