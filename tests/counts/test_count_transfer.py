"""`CountTransfer`: what it learns from, what it leaves out, and what it refuses."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV

from genrotda import METHODS, CountTransfer, compare, read_demand, target_folds
from genrotda.counts.anchor import LAGS, as_counts, fit_usual_week, known_counts
from genrotda.counts.estimator import cross_fitted
from genrotda.counts.poisson import fit_spread, negative_binomial
from genrotda.study.tasks import ABNORMAL_KINDS, HIDDEN, make_task


@pytest.fixture(scope="module")
def sample(task):
    return task.draw(0).for_fit()


@pytest.fixture(scope="module")
def model(sample):
    return CountTransfer().fit(*sample)


@pytest.fixture
def new(task):
    return task.test.drop(columns=HIDDEN)


def mae(model, task):
    return np.abs(model.predict_median(task.test) - task.test.trips).mean()


def as_rows(X, y, domain):
    station, ids = pd.factorize(X.station_id, sort=True)
    return as_counts(X).assign(station=station, target=(domain < 0).astype(int), trips=y), ids


def test_the_revealed_counts_are_the_true_ones(sample, two_marches):
    rows, ids = as_rows(*sample)
    counts = known_counts(rows, lags_as_labels=True)
    hour = pd.Timestamp("1970-01-05") + pd.to_timedelta(counts.time, "h")
    truth = pd.concat(two_marches).set_index(["station_id", "hour"]).trips
    true = truth.reindex([ids[counts.station], hour]).to_numpy()
    # Only the hours around the one that daylight saving skips can be wrong.
    assert np.isclose(counts.trips, true).mean() > 0.995
    assert len(counts) > 2 * len(known_counts(rows, lags_as_labels=False))
    assert not counts.duplicated(["station", "time"]).any()


@pytest.mark.slow
def test_it_beats_fine_tuning_and_each_ingredient_counts(task):
    methods = {
        "Fine-tuning": METHODS["Fine-tuning"],
        "labels only": CountTransfer(lags_as_labels=False),
        "whole": CountTransfer(),
    }
    scores = compare({"task": task}, methods, seeds=2, n_jobs=1).summary()
    assert scores.rmse["whole"] < scores.rmse["labels only"] < scores.rmse["Fine-tuning"]
    assert scores.mae_whole["whole"] < scores.mae_whole["Fine-tuning"]
    assert abs(scores.bias["whole"]) < 0.08 < -scores.bias["Fine-tuning"]


def test_other_rows_lags_do_not_leak_into_a_prediction(model, new):
    together = model.predict(new)
    rng = np.random.default_rng(0)
    for row in rng.choice(len(new), 5):
        spoiled = new.copy()
        others = np.arange(len(new)) != row
        spoiled.loc[others, LAGS] = np.log1p(rng.poisson(9, (others.sum(), len(LAGS))))
        assert model.predict(spoiled)[row] == pytest.approx(together[row], rel=1e-12)
        assert model.predict(new.iloc[[row]])[0] == pytest.approx(together[row], rel=1e-12)
    np.testing.assert_array_equal(model.predict(new), together)


def test_a_rows_own_label_is_not_in_its_cross_fitted_anchor(sample):
    rows, ids = as_rows(*sample)
    changed = rows.assign(trips=rows.trips.mask(rows.index == 0, 500))
    one, other = (cross_fitted(table, len(ids), True).offset for table in (rows, changed))
    assert one[0] == other[0]
    assert not np.allclose(one, other)


@pytest.mark.slow
def test_without_lags_as_labels_the_unlabelled_rows_change_nothing(sample, new):
    X, y, domain = sample
    known = ~np.isnan(y)
    one = CountTransfer(lags_as_labels=False).fit(X, y, domain)
    other = CountTransfer(lags_as_labels=False).fit(X[known], y[known], domain[known])
    np.testing.assert_allclose(one.predict(new), other.predict(new))


def test_a_days_total_sets_the_size_of_a_station_whose_few_known_hours_are_empty():
    quiet_hours = dict.fromkeys(["trips", "ago_1", "ago_2", "ago_3", "ago_24"], 0.0)
    rows = pd.DataFrame({"station": [0, 1], "last_day": [20.0, 200.0], "time": 100, "target": 1})
    sizes = fit_usual_week(rows.assign(**quiet_hours), 2, lags_as_labels=True).week[1].sum(axis=1)
    assert sizes[1] / sizes[0] == pytest.approx(10, rel=0.25)


def test_one_rainy_saturday_is_no_habit_of_a_large_city():
    station, time = np.indices((60, 3 * 168)).reshape(2, -1)
    rate = np.where(time // 24 == 5, 2.0, 20.0)
    trips = np.random.default_rng(0).poisson(rate).astype(float)
    rows = pd.DataFrame({"target": 1, "station": station, "time": time, "trips": trips})
    week = fit_usual_week(rows, 60, lags_as_labels=False).week[1]
    saturday, sunday = week[:, 120:144].mean(), week[:, 144:].mean()
    assert saturday / sunday > 0.85  # the plain mean gives 0.7


@pytest.mark.slow
@pytest.mark.parametrize("whole", [False, True], ids=["as planted", "as whole counts"])
@pytest.mark.parametrize("kind", ABNORMAL_KINDS)
def test_abnormal_rows_are_left_out(task, model, kind, whole):
    drawn = task.spoiled(kind).draw(0)
    X, y, domain = drawn.for_fit()
    if whole:  # so that no fraction or negative count gives a row away
        hours = np.array([1, 1, 1, 3, 24])
        X[LAGS] = np.log1p((np.expm1(X[LAGS]).clip(0, 1e4) * hours).round() / hours)
    guarded = CountTransfer().fit(X, y, domain)
    used = guarded.target_trust_[len(drawn.labelled) :]
    assert used[drawn.abnormal].mean() < 0.15
    assert used[~drawn.abnormal].mean() > 0.97
    assert mae(guarded, task) < mae(model, task) + 0.005
    if kind != "outages":
        unguarded = CountTransfer(surprise_limit=None).fit(X, y, domain)
        assert mae(unguarded, task) > mae(model, task) + 0.02


def test_a_wild_value_in_an_unlabelled_row_is_left_out(sample):
    X, y, domain = sample
    X = X.copy()
    X.loc[X.index[-2:], "lag_1"] = 999, -999
    assert list(CountTransfer().fit(X, y, domain).target_trust_[-2:]) == [0, 0]


def test_the_median_is_whole_and_lies_below_the_mean(model, new):
    mean, median = model.predict(new), model.predict_median(new)
    assert (mean > 0).all()
    assert (median % 1 == 0).all()
    assert median.mean() < mean.mean()
    assert np.abs(median - mean).max() < 2


def test_a_station_that_the_fit_never_saw_follows_its_own_lags(task, sample):
    X, y, domain = sample
    busiest = task.test[
        task.test.station_id == task.test.groupby("station_id").trips.sum().idxmax()
    ]
    seen = (X.station_id != busiest.station_id.iloc[0]).to_numpy()
    predicted = CountTransfer().fit(X[seen], y[seen], domain[seen]).predict(busiest)
    assert 0.7 < predicted.sum() / busiest.trips.sum() < 1.3


def test_the_form_of_the_table_does_not_matter(sample, model, new):
    X, y, domain = sample
    order = np.random.default_rng(0).permutation(len(X))

    def other_form(table):
        hour = table.hour.astype("datetime64[s]").dt.tz_localize("Asia/Tokyo")
        table = table.assign(hour=hour, station_id=table.station_id.astype("category"))
        return table[table.columns[::-1]].set_axis(np.zeros(len(table)))

    given = other_form(X.iloc[order])
    untouched = given.copy()
    other = pickle.loads(pickle.dumps(CountTransfer().fit(given, y[order], domain[order])))
    pd.testing.assert_frame_equal(given, untouched)
    # Two rows can disagree on the hour that daylight saving skips, and then the first counts.
    np.testing.assert_allclose(other.predict(other_form(new)), model.predict(new), rtol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(30, 2, 0), (30, 5, 5), (4000, 2, 1000)])
def test_very_few_rows_still_give_sane_predictions(task, new, sizes):
    n_source, n_labelled, n_unlabelled = sizes
    few = replace(task, n_source=n_source, n_labelled=n_labelled, n_unlabelled=n_unlabelled)
    for seed in range(3):
        predicted = CountTransfer().fit(*few.draw(seed).for_fit()).predict(new)
        assert 0.4 < predicted.sum() / task.test.trips.sum() < 2.5


@pytest.mark.slow
def test_compare_takes_a_subclass_that_fits_on_fewer_rows(task):
    class Fewer(CountTransfer):
        def fit(self, X, y, sample_domain):
            return super().fit(X[:-9], y[:-9], sample_domain[:-9])

    result = compare({"task": task}, {"fewer": Fewer(), "all": CountTransfer()}, 1, n_jobs=1)
    assert abs(result.against("all").difference["fewer"]) < 0.005


@pytest.mark.slow
def test_a_search_can_tune_it(sample):
    X, y, domain = sample
    folds = target_folds(y, domain, n_splits=2)
    search = GridSearchCV(CountTransfer(), {"surprise_limit": [3, None]}, cv=folds)
    assert search.fit(X, y, sample_domain=domain).best_score_ > 0.2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.to_numpy(), "must be a DataFrame"),
        (lambda X: X.drop(columns="mean_3"), "lacks the columns .'mean_3'"),
        (lambda X: X.assign(hour=X.hour.dt.hour), "dates with times"),
        (lambda X: X.assign(station_id=X.station_id.shift()), "needs a station_id"),
        (lambda X: X.assign(lag_1=X.lag_1.shift()), "NaN or infinity"),
        (lambda X: X.assign(**np.expm1(X[LAGS]).round(9)), "neither plain counts"),
        (lambda X: X.assign(**np.expm1(X[LAGS]).clip(upper=5)), "neither plain counts"),
        (lambda X: X.assign(**X[LAGS] - X[LAGS].mean()), "nor standardised"),
    ],
)
def test_a_wrong_table_is_refused(sample, model, change, message):
    X, y, domain = sample
    with pytest.raises(ValueError, match=message):
        CountTransfer().fit(change(X), y, domain)
    with pytest.raises(ValueError, match=message):
        model.predict(change(X))


def test_ids_match_as_integers_floats_and_text(sample, model, new):
    X, y, domain = sample
    number = {name: n for n, name in enumerate(model.stations_)}
    as_floats = CountTransfer().fit(X.assign(station_id=X.station_id.map(number) + 0.0), y, domain)
    ids = new.station_id.map(number)
    predicted = as_floats.predict(new.assign(station_id=ids))
    np.testing.assert_array_equal(predicted, as_floats.predict(new.assign(station_id=ids + 0.0)))
    np.testing.assert_array_equal(predicted, as_floats.predict(new.assign(station_id=ids.map(str))))


def test_other_mistakes_are_named(sample, model):
    X, y, domain = sample
    dates = X.assign(hour=X.hour.dt.normalize())
    mistakes = {
        "whole numbers of trips": lambda: CountTransfer().fit(X, np.log1p(y), domain),
        "not only zeros": lambda: CountTransfer().fit(X, 0 * y, domain),
        "is a midnight": lambda: CountTransfer().fit(dates, y, domain),
        "time zone is UTC": lambda: model.predict(X.assign(hour=X.hour.dt.tz_localize("UTC"))),
        "has no rows": lambda: model.predict(X[:0]),
        "Pass sample_domain": lambda: CountTransfer().fit(X, y),
        "surprise_limit cannot be 1": lambda: CountTransfer(surprise_limit=1).fit(X, y, domain),
    }
    for message, call in mistakes.items():
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        CountTransfer().predict(X)


@pytest.mark.slow
def test_on_real_trips_it_beats_fine_tuning(real_data):
    months = [read_demand(real_data / "citibike", month) for month in ("2022-03", "2024-03")]
    methods = {"Fine-tuning": METHODS["Fine-tuning"], "ours": CountTransfer()}
    scores = compare({"March": make_task("March", *months)}, methods, 1, n_jobs=1).summary()
    assert scores.mae_whole["ours"] < 0.97 * scores.mae_whole["Fine-tuning"]
    assert abs(scores.bias["ours"]) < 0.1


def test_score_skips_unlabelled_rows_and_with_domains_source_rows(model, task):
    X, y, domain = task.spoiled("noise").draw(0).for_fit()  # some unlabelled lags are negative
    for rows, given in (~np.isnan(y), None), (~np.isnan(y) & (domain < 0), domain):
        expected = r2_score(y[rows], model.predict(X[rows]), sample_weight=1 + X.weekend[rows])
        assert model.score(X, y, 1 + X.weekend, sample_domain=given) == expected


@pytest.mark.parametrize("seed", range(3))
def test_the_spread_is_the_most_likely_one(seed):
    rng = np.random.default_rng(seed)
    mean = rng.lognormal(0, 1, 3000)
    trips = negative_binomial(mean, [0.5, 0.3]).rvs(random_state=rng)

    def loss(spread):
        return -negative_binomial(mean, spread).logpmf(trips).mean()

    searched = optimize.minimize(loss, [0.5, 0.3], method="Nelder-Mead").x
    assert fit_spread(mean, trips) == pytest.approx(searched, abs=0.01)
