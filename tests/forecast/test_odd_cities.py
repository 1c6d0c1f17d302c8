"""The forecast under faulty counts, late counters, closed days and other countries' weeks."""

import json
import warnings

import holidays
import numpy as np
import pandas as pd
import pytest

from genrotda import DemandForecaster, backtest, read_demand
from genrotda.daily.command import backtest_command, forecast_command
from genrotda.data.demand import read_weather
from genrotda.data.simulate import simulate_demand
from genrotda.forecast.days_off import calendar, special_days
from genrotda.study.settings import Settings

HOUR = pd.Timedelta(hours=1)


@pytest.fixture(scope="module")
def june():
    """It ends on Monday the 30th."""
    return simulate_demand("2025-06", 12, 20_000)


def forecast(demand, horizon=24, holidays=None, **more):
    return DemandForecaster(horizon, holidays).fit(demand).forecast(demand, **more)


@pytest.fixture(scope="module")
def clean(june):
    return forecast(june)


def usual_monday(june):
    return forecast(june[june.hour < "2025-06-30"])["mean"].sum()


def by_station(rows):
    return rows.groupby("station_id")["mean"].sum().to_numpy()


@pytest.mark.parametrize("seed", range(8))
def test_one_wild_count_is_named_and_moves_nothing(june, clean, seed):
    rng = np.random.default_rng(seed)
    hour = june.hour.max() - rng.choice([0, 3, 30, 715]) * HOUR
    row, wild = rng.choice(june.index[june.hour == hour]), rng.choice([999, 65_535, 10**12])
    with pytest.warns(UserWarning, match=f"{wild} at '{june.station_id[row]}', {hour}"):
        spoiled = forecast(june.assign(trips=june.trips.mask(june.index == row, wild)))
    np.testing.assert_allclose(by_station(spoiled), by_station(clean), rtol=0.1)
    assert spoiled.high.max() < 1.2 * clean.high.max()


@pytest.mark.parametrize(("count", "hours"), [(60, 1), (120, 2), (9999, 200)])
def test_neither_a_crowd_nor_a_stuck_counter_carries_the_forecast_away(june, clean, count, hours):
    last = (june.station_id == "SIM0000") & (june.hour > june.hour.max() - hours * HOUR)
    with warnings.catch_warnings(action="ignore"):
        spoiled = forecast(june.assign(trips=june.trips.mask(last, count)))
    assert spoiled["mean"].sum() == pytest.approx(clean["mean"].sum(), rel=0.25)


def test_a_crowd_counts_as_the_stations_ceiling(june):
    row = june.index[june.station_id == "SIM0000"][-7]  # at 17:00
    peak = june.trips[june.station_id == "SIM0000"].max()
    crowd, larger = (
        june.assign(trips=june.trips.mask(june.index == row, n))
        for n in (2 * peak + 10, 2 * peak + 20)
    )
    pd.testing.assert_frame_equal(forecast(crowd), forecast(larger))


def test_a_rush_hours_count_is_faulty_at_night():
    demand = town(lambda day: day.weekday() < 5, "2025-01-06", "2025-01-29")
    demand["trips"] *= np.where(demand.hour.dt.hour == 8, 60, 1)
    spoiled = demand.assign(trips=demand.trips.mask(demand.index == demand.index[-2], 9999))
    with pytest.warns(UserWarning, match="9999 at 'A'"):
        ahead = forecast(spoiled)
    np.testing.assert_allclose(ahead["mean"], forecast(demand)["mean"], rtol=0.1)


def test_wild_counts_on_most_days_of_a_short_history(june):
    days = june[june.hour < "2025-06-06"]
    spoiled = days.assign(trips=days.trips.mask(days.index.isin([10, 60, 115]), 9999))
    with pytest.warns(UserWarning, match="3 count"):
        ahead = forecast(spoiled)
    np.testing.assert_allclose(by_station(ahead), by_station(forecast(days)), rtol=0.15)


def test_no_forecast_is_far_above_what_was_ever_counted(june):
    weather = june.groupby("hour").trips.sum().rename("temperature_c").reset_index()
    by_day = weather.temperature_c.groupby(weather.hour.dt.day).transform("mean")
    weather["temperature_c"] = np.where(weather.hour.dt.day % 2, -20, -10) + by_day / 100
    known = june.assign(trips=june.trips * np.where(june.hour.dt.day % 2, 1, 4))
    known = known[known.hour < "2025-06-30"]
    weather.loc[weather.hour >= "2025-06-30", "temperature_c"] = 60
    ahead = DemandForecaster(24).fit(known, weather=weather).forecast(known, weather)
    ceiling = 2 * known.groupby("station_id").trips.max() + 10
    assert (ahead.groupby("station_id")["mean"].max() <= ceiling).all()
    city = ahead.groupby("hour")["mean"].sum().max()
    assert city < 2.5 * known.groupby("hour").trips.sum().max()


def test_the_backtest_does_not_score_a_faulty_count(june):
    spoiled = june.assign(trips=june.trips.mask(june.index == june.index[-5], 9999))
    with pytest.warns(UserWarning, match="9999"):
        result = backtest(DemandForecaster(24), spoiled, days=1, n_jobs=1)
    assert result.hours.trips.isna().sum() == 1
    assert result.scores.rmse.max() < 5


@pytest.mark.parametrize("kind", [int, float, "Int64", "category", str])
def test_the_type_of_the_ids_and_the_order_of_the_rows_change_nothing(june, clean, kind):
    padded = june.assign(station_id=june.station_id.str[-3:])
    typed = padded.assign(station_id=padded.station_id.astype(int).astype(kind))
    typed = typed.sample(frac=1, random_state=0)
    ahead = DemandForecaster(24).fit(padded).forecast(typed[typed.hour >= "2025-06-29"])
    assert set(ahead.station_id) == set(typed.station_id)
    ahead["station_id"] = ahead.station_id.astype(float)
    np.testing.assert_allclose(by_station(ahead), by_station(clean), rtol=1e-5)


def test_ids_that_are_numbers_in_some_rows_and_text_in_others(june):
    numbers = june.station_id.str[-3:].astype(int)
    mixed = june.assign(
        station_id=numbers.astype(object).mask(june.hour > "2025-06-26", numbers.astype(str))
    )
    assert backtest(DemandForecaster(24), mixed, days=1, n_jobs=1).hours.notna().all(axis=None)


def test_counts_without_any_trip(june):
    nothing = june.assign(trips=0)
    assert DemandForecaster().fit(june).predict(nothing)["median"].tail(24).max() == 0
    with pytest.raises(ValueError, match="4 days with trips"):
        DemandForecaster().fit(nothing)


def test_a_feed_of_stations_adds_only_those_that_are_new(june, save):
    stations = [
        {"station_id": f"uuid-{row.station_id}", "short_name": row.station_id}
        | {"lat": row.lat, "lon": row.lng}
        for row in june.drop_duplicates("station_id").itertuples()
    ]
    stations.append(stations[0] | {"station_id": "uuid", "short_name": "NEW"})
    feed = save(json.dumps({"data": {"stations": stations}}), "station_information.json")
    assert set(forecast(june, new_stations=feed).station_id) == {*june.station_id, "NEW"}


def test_new_stations_start_like_the_quieter_of_their_open_neighbours():
    hours = pd.DataFrame({"hour": pd.date_range("2025-06-02", periods=24 * 12, freq="h")})
    rates = pd.Series([2, 2, 2, 8, 8, 30, 50, 50])
    places = pd.DataFrame({"station_id": rates.index, "lat": rates.index / 100, "lng": 9.0})
    demand = places.merge(hours, how="cross")
    demand["trips"] = np.random.default_rng(0).poisson(rates[demand.station_id])
    district = pd.DataFrame({"station_id": range(100, 108), "lat": -0.1, "lng": 9.0})
    ahead = forecast(demand, new_stations=district)
    assert ahead["mean"][ahead.station_id.str.len() == 3].mean() == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize("late", [6, 11])
@pytest.mark.parametrize("zeros", [True, False])
def test_stations_whose_counts_are_late_are_forecast_as_usual(june, clean, late, zeros):
    missing = june.station_id.isin(june.station_id.unique()[:late]) & (june.hour >= "2025-06-29")
    ahead = forecast(read_demand(june[~missing & (zeros | (june.trips > 0))]))
    np.testing.assert_allclose(by_station(ahead), by_station(clean), rtol=0.35)


@pytest.mark.parametrize("first", ["2025-06-27", "2025-06-29 08:00"])
def test_a_station_that_the_newest_file_lacks_is_still_forecast(june, clean, first):
    busiest = june.groupby("station_id").trips.sum().idxmax()
    newest = read_demand(june[(june.hour >= first) & (june.station_id != busiest)])
    ahead = DemandForecaster(24).fit(june[june.hour < first]).forecast(newest)
    np.testing.assert_allclose(by_station(ahead), by_station(clean), rtol=0.15)


def test_the_command_names_every_station_that_it_leaves_out(june, tmp_path, capsys):
    june.query("station_id != 'SIM0003' or hour < '2025-06-10'").to_csv(tmp_path / "in.csv")
    forecast_command([str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.csv")])
    assert "no counts in the last week: SIM0003." in capsys.readouterr().out


@pytest.mark.parametrize("read", [read_demand, pd.DataFrame.copy])
def test_closed_on_sundays(june, read):
    closed = june.assign(trips=june.trips.mask(june.hour.dt.day_of_week == 6, 0))
    known = read(closed[closed.hour < "2025-06-29"])
    forecaster = DemandForecaster(48).fit(known)
    sunday, monday = forecaster.totals(known).itertuples()
    assert sunday.mean < 0.01
    assert sunday.high == 0
    assert monday.mean == pytest.approx(usual_monday(june), rel=0.15)


def test_one_station_that_is_closed_on_sundays(june):
    known = june[june.hour < "2025-06-29"]
    shut = (known.station_id == "SIM0000") & (known.hour.dt.day_of_week == 6)
    usual, closed = (
        by_station(forecast(t)) for t in (known, known.assign(trips=known.trips.mask(shut, 0)))
    )
    assert closed[0] < 0.01
    np.testing.assert_allclose(closed[1:], usual[1:], rtol=0.15)


@pytest.mark.parametrize("read", [read_demand, pd.DataFrame.copy])
def test_a_city_that_opens_on_weekdays_is_forecast_and_scored_on_monday(june, read):
    weekdays = june[june.hour.dt.day_of_week < 5]
    monday = forecast(read(weekdays[weekdays.hour < "2025-06-28"]))
    assert set(monday.hour.dt.day) == {30}
    assert monday["mean"].sum() == pytest.approx(usual_monday(june), rel=0.15)
    two_days = forecast(read(weekdays[weekdays.hour < "2025-06-27"]), 48)
    assert two_days["mean"][two_days.hour.dt.day == 28].sum() < 0.01
    result = backtest(DemandForecaster(24), read(weekdays), days=2, n_jobs=1)
    assert list(result.days.day.dt.day) == [27, 30]
    assert result.days["mean"].iloc[-1] == pytest.approx(monday["mean"].sum())


def test_the_backtest_says_that_it_skipped_days(june, tmp_path, capsys):
    june[june.hour.dt.day_of_week < 5].to_csv(tmp_path / "in.csv")
    backtest_command([str(tmp_path / "in.csv"), "--days", "2"])
    assert "closed, or lack counts: 2." in capsys.readouterr().out


@pytest.mark.parametrize(("first", "last"), [(24, 28), (27, 30)])
@pytest.mark.parametrize(
    ("closed", "written"), [(1, "trips"), (5, "trips"), (1, "zeros"), (1, "holes")]
)
def test_later_counts_change_no_forecast_of_the_backtest(june, first, last, closed, written):
    away = june.station_id.isin(june.station_id.unique()[:closed])
    away &= june.hour.dt.day.between(first, last)
    listed = {
        "trips": june[(june.trips > 0) & ~away],
        "zeros": june.assign(trips=june.trips.mask(away, 0)).drop(index=100),
        "holes": june[~away],
    }[written]
    result = backtest(DemandForecaster(24), read_demand(listed), days=3, n_jobs=1)
    then = forecast(read_demand(listed[listed.hour < "2025-06-28"]))
    scored = result.hours[result.hours.counts_end == "2025-06-28"]
    np.testing.assert_allclose(by_station(scored), by_station(then), rtol=1e-4)


def town(is_working_day, first, last):
    hours = pd.date_range(first, last, freq="h")[:-1]
    works = np.array([is_working_day(day) for day in hours.date])
    rate = 10 * np.where(works, 1 + 9 * (hours.hour == 8), 1 + 3 * (hours.hour == 14))
    trips = np.random.default_rng(0).poisson(rate)
    return pd.DataFrame({"station_id": "A", "hour": hours, "trips": trips})


@pytest.mark.parametrize(
    ("place", "given", "day", "rush"),
    [
        ("IL", "IL", "2025-02-07", False),
        ("IL", "IL", "2025-02-09", True),
        ("IL", None, "2025-02-07", False),
        ("IL", ["2025-01-01"], "2025-02-09", True),
        ("TW", "TW", "2025-02-08", True),
        ("GB", "GB", "2025-02-08", False),
    ],
)
def test_working_days_come_from_the_calendar_or_the_counts(place, given, day, rush):
    demand = town(holidays.country_holidays(place).is_working_day, "2024-12-01", day)
    at_eight = forecast(demand, holidays=given)["mean"][8]
    assert at_eight == pytest.approx(100 if rush else 10, rel=0.3)


@pytest.mark.parametrize(
    ("place", "day", "name"),
    [
        ("GB", "2016-08-29", "Late Summer Bank Holiday"),
        ("GB-SCT", "2016-08-29", None),
        ("DE", "2025-08-08", None),
        ("de-augsburg", "2025-08-08", "Augsburg Peace Festival"),
        ("US", "2026-07-03", "Independence Day"),
        ("2025-07-04, 2026-07-03", "2026-07-03", "2025-07-04"),
        (holidays.SE(include_sundays=True, language="en_US"), "2025-02-09", None),
        (holidays.SE(include_sundays=True, language="en_US"), "2025-04-20", "Easter Sunday"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_holidays_by_name(place, day, name):
    found = calendar(place, range(int(day[:4]), int(day[:4]) + 1)).name[day]
    assert (None if pd.isna(found) else found) == name


def test_a_bridge_leads_to_the_countrys_own_weekend():
    days = special_days("IL", pd.date_range("2024-04-23", periods=6))  # Passover, a Tuesday
    assert list(days.weekend) == [False, False, False, True, True, False]
    assert special_days("IL", pd.date_range("2024-06-13", periods=1)).kind.iloc[0] == "bridge"


def test_a_run_checks_its_holidays_first():
    Settings(after="x", holidays="2024-11-28,2025-11-27").check_own_data()
    with pytest.raises(ValueError, match="Unknown holidays"):
        Settings(after="x", holidays="Narnia").check_own_data()


def test_a_revised_weather_forecast_replaces_the_earlier_one(save):
    rows = "2025-06-02 08:00,9\n2025-06-02 09:00,3\n2025-06-02 08:00,0\n"
    assert list(read_weather(save("hour,rain_mm\n" + rows)).rain_mm) == [0, 3]
