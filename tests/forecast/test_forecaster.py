import pickle
from copy import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from genrotda import DemandForecaster, read_demand
from genrotda.data.simulate import simulate_demand
from genrotda.forecast import counting_noise, learner, naive_forecasts
from genrotda.forecast.matrix import remembered

HOUR = pd.Timedelta(hours=1)


@pytest.fixture(scope="module")
def fitted(two_marches):
    past, current = two_marches
    early = current[current.hour.dt.day < 15]
    return {h: DemandForecaster(h).fit(past, early) for h in (1, 5, 24, 48)}


@pytest.mark.slow
@pytest.mark.parametrize("horizon", [1, 5, 24, 48])
def test_counts_younger_than_the_horizon_change_no_prediction(fitted, two_marches, horizon):
    current = two_marches[1]
    before = fitted[horizon].predict(current)
    for when in pd.to_datetime(["2025-03-10 00:00", "2025-03-21 23:00", "2025-03-25 08:00"]):
        changed = current.assign(trips=current.trips + 7 * (current.hour >= when))
        after = fitted[horizon].predict(changed)
        safe = current.hour < when + horizon * HOUR
        pd.testing.assert_frame_equal(before[safe], after[safe], check_exact=True)
        first = current.hour == when + horizon * HOUR
        assert (before["mean"][first] != after["mean"][first]).all()


@pytest.mark.parametrize("horizon", [1, 24])
def test_beats_the_baselines_and_covers(fitted, two_marches, horizon):
    current = two_marches[1]
    test = current.hour.dt.day >= 15
    predicted, trips = fitted[horizon].predict(current)[test], current.trips[test]
    naive = naive_forecasts(*two_marches)[test].sub(trips, axis=0).abs().mean()
    assert (predicted["median"] - trips).abs().mean() < naive.min()
    assert trips.between(predicted.low, predicted.high).mean() >= 0.88
    assert predicted["median"].between(predicted.low, predicted.high).all()


@pytest.mark.slow
@pytest.mark.parametrize("lead", [1, 7, 24, 25, 48])
def test_each_forecast_hour_is_what_predict_says_at_that_lead(fitted, two_marches, lead):
    current, end = two_marches[1], pd.Timestamp("2025-03-23 13:00")
    ahead = fitted[48].forecast(current[current.hour <= end])
    assert list(ahead) == ["station_id", "hour", "mean", "median", "low", "high"]
    assert ahead.hour.nunique() == 48
    later = copy(fitted[48]).set_params(horizon=lead).predict(current)
    pd.testing.assert_frame_equal(
        *(rows[rows.hour == end + lead * HOUR].reset_index(drop=True) for rows in (ahead, later))
    )


def test_the_newest_counts_move_the_next_hour_most(fitted, two_marches):
    known = two_marches[1].query("hour <= '2025-03-20 13:00'")
    storm = known.assign(trips=known.trips.where(known.hour < "2025-03-20 11:00", 0))
    usual, wet = (fitted[48].forecast(t).groupby("hour")["mean"].sum() for t in (known, storm))
    ratio = (wet / usual).to_numpy()
    assert ratio[0] < 0.7 < 0.85 < ratio[-1]


def test_forecast_leaves_out_the_hour_that_does_not_exist(fitted, two_marches):
    current = two_marches[1]
    hours = fitted[5].forecast(current[current.hour < "2025-03-09"]).hour.dt.hour
    assert list(hours.unique()) == [0, 1, 3, 4, 5]


def test_history_precedes_a_table_that_starts_later(fitted, two_marches):
    current = two_marches[1]
    late = current[current.hour.dt.day >= 15].sample(frac=1, random_state=0)
    loaded = pickle.loads(pickle.dumps(fitted[1]))
    pd.testing.assert_frame_equal(loaded.predict(late), fitted[1].predict(current).loc[late.index])
    assert clone(fitted[5]).horizon == 5


def test_a_new_station_borrows_from_its_neighbours():
    hours = pd.date_range("2025-06-02", periods=24 * 12, freq="h")
    rng = np.random.default_rng(0)

    def station(name, lat, rate, hours=hours):
        trips = rng.poisson(rate, len(hours))
        return pd.DataFrame(
            {"station_id": name, "hour": hours, "trips": trips, "lat": lat, "lng": 0.0}
        )

    old = pd.concat([station(f"s{n}", n // 8 + n / 1000, [0.5, 6][n // 8]) for n in range(16)])
    new = pd.concat([station("quiet", 0, 0, hours[-1:]), station("busy", 1, 0, hours[-1:])])
    first = DemandForecaster().fit(old).predict(pd.concat([old, new]))["mean"].iloc[-2:]
    assert first.iloc[0] < 1.5 < 4 < first.iloc[1]


def test_a_declared_station_is_forecast_before_its_first_trip(save):
    hours = pd.date_range("2025-06-02", periods=24 * 12, freq="h")
    places = pd.DataFrame({"station_id": [f"s{n}" for n in range(16)], "lng": 9.0})
    places["lat"] = [n // 8 + n / 1000 for n in range(16)]
    demand = places.merge(pd.DataFrame({"hour": hours}), how="cross")
    demand["trips"] = np.random.default_rng(0).poisson(np.where(demand.lat < 1, 0.5, 6))
    forecaster = DemandForecaster(24).fit(demand)
    listed = save("station_id;lat;lng\nquiet;0,001;9\nbusy;1,01;9\ns3;0,5;9\n", "new.csv")
    without, rates = (
        forecaster.forecast(demand, new_stations=new).groupby("station_id")["mean"].mean()
        for new in (None, listed)
    )
    assert list(rates[["quiet", "busy"]]) == pytest.approx([0.5, 6], rel=0.2)
    assert list(rates[without.index]) == pytest.approx(list(without), rel=0.05)
    nowhere = pd.DataFrame({"station_id": ["x"], "lat": [np.nan], "lng": [9.0]})
    with pytest.raises(ValueError, match="'x' needs a lat"):
        forecaster.forecast(demand, new_stations=nowhere)
    with pytest.raises(ValueError, match="'x' is over 100 km"):
        forecaster.forecast(demand, new_stations=nowhere.assign(lat=9.0, lng=1.0))


def test_a_file_of_the_last_few_hours_loses_no_station(two_marches):
    current = two_marches[1]
    forecaster = DemandForecaster(24).fit(current[current.hour < "2025-03-20"])
    until_dawn = current[current.hour < "2025-03-20 06:00"]
    night = until_dawn[until_dawn.hour >= "2025-03-20"]
    newer = read_demand(night[night.groupby("station_id").trips.transform("sum") > 0])
    assert newer.station_id.nunique() < current.station_id.nunique()
    whole, from_newer = (
        forecaster.forecast(table).set_index(["station_id", "hour"]).sort_index()
        for table in (until_dawn, newer)
    )
    pd.testing.assert_frame_equal(from_newer, whole, rtol=0.02, check_index_type=False)
    one = newer[newer.station_id == newer.station_id[0]]
    assert forecaster.forecast(one).station_id.nunique() == 1


@pytest.mark.parametrize("kept", [1, 7])
def test_stations_that_go_take_no_trips_from_the_others(fitted, two_marches, kept):
    current = two_marches[1]
    staying = current.groupby("station_id").trips.sum().nlargest(kept).index
    fewer = current[current.station_id.isin(staying) | (current.hour < "2025-03-29")]
    whole, part = (
        fitted[24].forecast(table).groupby("station_id")["mean"].sum()[staying].sum()
        for table in (current, fewer)
    )
    assert part == pytest.approx(whole, rel=0.12)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Took .* to be faulty")
def test_a_station_that_goes_lets_no_younger_count_in(fitted, two_marches):
    current, when = two_marches[1], pd.Timestamp("2025-03-20")
    one = current.station_id == current.station_id[0]
    current = current[~one | (current.hour < when + 24 * HOUR)]
    later = one & (current.hour >= when)
    changed = current.assign(trips=current.trips.mask(later, 70))
    before, after = (fitted[48].predict(table) for table in (current, changed))
    safe = current.hour < when + 48 * HOUR
    pd.testing.assert_frame_equal(before[safe], after[safe], check_exact=True)


def test_one_rainy_saturday_in_a_large_city_is_no_habit():
    hours = pd.date_range("2025-06-02", "2025-06-27 23:00", freq="h")
    rate = np.where(hours.normalize() == "2025-06-21", 1000, 5000)
    trips = np.random.default_rng(0).poisson(rate)
    demand = pd.DataFrame({"station_id": "A", "hour": hours, "trips": trips})
    forecast = DemandForecaster(24).fit(demand).forecast(demand)
    mean_of_the_saturdays = (5000 + 5000 + 1000) / 3
    assert mean_of_the_saturdays < forecast["mean"].mean() < 5000


@pytest.mark.slow
def test_the_order_of_the_rows_changes_nothing(two_marches):
    current = two_marches[1]
    first, second = (
        DemandForecaster(6).fit(table).forecast(table).set_index(["station_id", "hour"])
        for table in (current, current.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(first, second.loc[first.index])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_small_and_odd_systems_get_a_sane_forecast(seed):
    rng = np.random.default_rng(seed)
    days, stations, rate = rng.choice([4, 5, 9, 40]), rng.choice([1, 2, 9]), rng.choice([0.3, 300])
    first = pd.Timestamp("2025-06-02") + rng.integers(168) * HOUR
    hours = pd.DataFrame({"hour": pd.date_range(first, periods=24 * days, freq="h")})
    demand = pd.DataFrame({"station_id": range(stations)}).merge(hours, how="cross")
    is_open = demand.hour.dt.hour >= rng.choice([0, 6])
    demand["trips"] = rng.poisson(rate * is_open)
    outlook = DemandForecaster(48, "US").fit(demand).outlook(demand)
    expected = 48 * stations * rate * is_open.mean()
    assert outlook.hours["mean"].sum() == pytest.approx(expected, rel=0.4)
    for by in "day", "hour", "station":
        sums = outlook.totals(by)
        assert (sums["median"].between(sums.low, sums.high) & (sums.low >= 0)).all()


def test_leaving_out_forgotten_counts_changes_no_forecast(fitted, two_marches, monkeypatch):
    quick = fitted[24].forecast(two_marches[1])
    monkeypatch.setattr(learner, "FORGOTTEN", 10**9)
    pd.testing.assert_frame_equal(fitted[24].forecast(two_marches[1]), quick, rtol=1e-6)


@pytest.mark.parametrize("stations", [1, 600])  # few and many are summed in different ways
def test_fading_sums_by_hand(stations):
    counts = np.array([[8.0], [1], [0], [0], [0], [2]]).repeat(stations, axis=1)
    sums = remembered(counts, half_life=2, period=2)
    assert (sums.T == [8, 1, 4, 0.5, 2, 2.25]).all()


def test_two_tables_may_overlap_if_they_agree(two_marches):
    current = two_marches[1]
    early, late = current[current.hour.dt.day < 9], current[current.hour.dt.day.between(5, 12)]
    history = DemandForecaster().fit(early, late).history_
    assert len(history) == (current.hour.dt.day <= 12).sum()
    with pytest.raises(ValueError, match="different counts"):
        DemandForecaster().fit(early, late.assign(trips=late.trips + 1))
    with pytest.raises(ValueError, match="Both tables are empty"):
        DemandForecaster().fit(None, early.head(0))


@pytest.mark.slow
def test_any_span_with_closed_days_and_no_positions():
    autumn = pd.concat(
        [simulate_demand(month, 8, 6000) for month in ("2025-11", "2025-12", "2026-01")]
    )
    autumn = autumn[autumn.hour.dt.day != 25].drop(columns=["lat", "lng"])
    predicted = DemandForecaster(3).fit(None, autumn[autumn.hour < "2026-01-10"]).predict(autumn)
    assert len(predicted) == len(autumn)
    assert predicted["mean"].sum() == pytest.approx(autumn.trips.sum(), rel=0.1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d[d.trips > 0], "zeros"),
        (lambda d: pd.concat([d, d]), "one row"),
        (lambda d: d.assign(trips=-1), "whole numbers"),
        (lambda d: d.assign(hour=d.hour.astype(str)), "whole local hours"),
        (lambda d: d.drop(columns="trips"), "read_demand"),
        (lambda d: d[d.hour.dt.day < 3], "4 days"),
    ],
)
def test_bad_tables(two_marches, spoil, message):
    with pytest.raises(ValueError, match=message):
        DemandForecaster().fit(spoil(two_marches[0]))


@pytest.mark.parametrize("horizon", [0, 49, 1.5])
def test_bad_horizon(two_marches, horizon):
    with pytest.raises(ValueError, match="horizon"):
        DemandForecaster(horizon).fit(*two_marches)


def test_the_naive_forecasts_by_hand():
    hours = pd.date_range("2025-06-02", periods=24 * 10, freq="h")  # from a Monday
    counts = pd.DataFrame({"station_id": "A", "hour": hours, "trips": range(240)})
    naive = naive_forecasts(counts.head(1), counts).loc[200]
    assert naive["Same hour yesterday"] == 200 - 24
    assert naive["Same hour last week"] == 200 - 168
    assert naive["Profile mean"] == pytest.approx(np.mean([8, 32, 56, 80, 104, 176]))


def test_counting_noise_against_draws():
    rates = np.array([0.2, 3.3, 2.0])
    draws = np.random.default_rng(0).poisson(rates, (200_000, 3))
    expected = {
        "mae": np.abs(draws - rates).mean(),
        "mae_whole": np.abs(draws - np.median(draws, axis=0)).mean(),
        "rmse": np.sqrt(np.square(draws - rates).mean()),
        "bias": 0,
    }
    assert dict(counting_noise(rates)) == pytest.approx(expected, abs=0.005)
