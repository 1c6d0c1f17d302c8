"""Weather and holidays, on a simulated town in which we know what they do."""

from datetime import date

import holidays
import numpy as np
import pandas as pd
import pytest

from genrotda import DemandForecaster
from genrotda.commands import parse
from genrotda.data.demand import read_weather
from genrotda.forecast.conditions import calendar, special_days

DAY = pd.Timedelta(days=1)
THANKSGIVINGS = ["2024-11-28", "2025-11-27"]


@pytest.fixture(scope="module")
def town():
    """Rain halves the trips, 10 degrees add a fifth, and Thanksgiving is 0.4 of a Sunday."""
    rng = np.random.default_rng(0)
    hours = pd.date_range("2024-10-01", "2025-12-05", freq="h")
    day = (hours - hours[0]).days
    rainy = (rng.random(day.max() + 1) < 0.2)[day] & (hours < "2025-11-10")
    degrees = 12 - 12 * np.cos((day - 107) / 58) + rng.normal(0, 3, day.max() + 1)[day]
    weather = pd.DataFrame({"hour": hours, "temperature_c": degrees, "rain_chance": rainy * 1.0})

    thanksgiving = hours.normalize().isin(pd.to_datetime(THANKSGIVINGS))
    off = (hours.day_of_week >= 5) | thanksgiving
    shape = np.where(off, 1 + 3 * (hours.hour == 14), 1 + 8 * (hours.hour == 8))
    rate = 5 * shape * 0.5**rainy * 1.2 ** (degrees / 10) * 0.4**thanksgiving
    stations = [
        pd.DataFrame({"station_id": name, "hour": hours, "trips": rng.poisson(rate), "rate": rate})
        for name in "ABC"
    ]
    return pd.concat(stations, ignore_index=True), weather


@pytest.fixture(scope="module")
def fitted(town):
    demand, weather = town
    return DemandForecaster(24, "US").fit(demand[demand.hour < "2025-11-01"], weather=weather)


def forecast_and_truth(forecaster, demand, day, weather=None):
    forecast = forecaster.forecast(demand[demand.hour < day], weather)
    both = forecast.merge(demand).groupby("hour")[["mean", "rate"]].sum()
    return both["mean"].to_numpy(), both.rate.to_numpy()


def test_a_forecast_of_rain_halves_the_trips(town, fitted):
    demand, weather = town
    wet = weather.assign(rain_chance=weather.rain_chance.mask(weather.hour >= "2025-11-18", 1))
    dry_mean, truth = forecast_and_truth(fitted, demand, "2025-11-18", weather)
    wet_mean, _ = forecast_and_truth(fitted, demand, "2025-11-18", wet)
    assert dry_mean.sum() == pytest.approx(truth.sum(), rel=0.06)
    assert wet_mean.sum() == pytest.approx(truth.sum() / 2, rel=0.12)


@pytest.mark.slow
def test_tomorrows_weather_alone_serves_a_forecaster_that_was_fitted_a_month_ago(town):
    demand, weather = town
    forecaster = DemandForecaster(24).fit(demand[demand.hour < "2025-07-01"], weather=weather)
    ratios = []
    for day in pd.date_range("2025-08-01", periods=8):  # the past is unknown, but was summer too
        tomorrow = weather[weather.hour.dt.normalize() == day]
        mean, truth = forecast_and_truth(forecaster, demand, day, tomorrow)
        ratios.append(mean.sum() / truth.sum())
    assert np.mean(ratios) == pytest.approx(1, abs=0.08)


def test_a_few_dry_days_do_not_make_a_storm_good_news(town):
    demand, weather = town
    known = demand[demand.hour.between("2025-11-10", "2025-11-17 23:00")]
    busier = known.assign(trips=known.trips + 2 * (known.hour >= "2025-11-16"))
    drizzle = weather.assign(rain_chance=0.2 * (weather.hour >= "2025-11-16"))
    storm = drizzle.assign(rain_chance=drizzle.rain_chance.mask(drizzle.hour >= "2025-11-18", 1))
    with pytest.warns(UserWarning, match="192 hours of the counts, which teach little"):
        forecaster = DemandForecaster(24).fit(busier, weather=drizzle)
    calm, stormy = (forecaster.forecast(busier, w)["mean"].sum() for w in (drizzle, storm))
    assert stormy <= calm


@pytest.mark.slow
def test_a_column_that_starts_late_leaves_the_others_their_past(town):
    demand, weather = town
    late = weather.assign(temperature_c=weather.temperature_c.where(weather.hour >= "2025-11-03"))
    forecaster = DemandForecaster(24).fit(demand[demand.hour < "2025-11-18"], weather=late)
    assert len(forecaster.weather_.rain_chance.dropna()) > 400 * 24
    with pytest.raises(ValueError, match="temperature_c covers 0 hours"):
        DemandForecaster(24).fit(demand[demand.hour < "2025-11-01"], weather=late)


def test_of_two_weather_files_the_later_counts(tmp_path):
    (tmp_path / "06-01.csv").write_text("hour,rain_mm\n2025-06-01 08:00,1\n2025-06-02 08:00,9")
    (tmp_path / "06-02.csv").write_text("hour,rain_mm\n2025-06-02 08:00,0")
    assert list(read_weather(tmp_path).rain_mm) == [1, 0]


def test_weather_after_the_forecast_changes_nothing(town, fitted):
    demand, weather = town
    until = weather[weather.hour < "2025-11-19"]
    first, second = (forecast_and_truth(fitted, demand, "2025-11-18", w) for w in (weather, until))
    np.testing.assert_array_equal(first, second)


@pytest.mark.slow
@pytest.mark.parametrize(
    "given", ["US", "us-nj", THANKSGIVINGS, holidays.US()], ids=lambda x: str(x)[:8]
)
def test_a_holiday_is_forecast_from_the_last_one(town, given):
    demand, weather = town
    forecaster = DemandForecaster(24, given).fit(demand[demand.hour < "2025-11"], weather=weather)
    mean, truth = forecast_and_truth(forecaster, demand, "2025-11-27", weather)
    assert mean.sum() == pytest.approx(truth.sum(), rel=0.3)
    assert mean[14] > 1.5 * mean[8]


def test_a_holiday_that_was_never_seen_starts_most_of_the_way_to_a_weekend(town):
    demand = town[0].query("hour >= '2025-10-14'")
    known = demand[demand.hour < "2025-11-10"]
    plain, holiday = (
        forecast_and_truth(DemandForecaster(24, days).fit(known), demand, "2025-11-20")[0]
        for days in (None, [date(2025, 11, 20)])
    )
    assert holiday[8] < plain[8] / 3
    assert holiday[14] > 2 * plain[14]


def test_the_days_around_a_holiday():
    kinds = special_days("US", pd.date_range("2025-11-25", "2025-12-01")).kind
    assert list(kinds) == ["", "eve", "holiday", "bridge", "after", "after", ""]


def test_dates_keep_their_holiday_from_year_to_year():
    dates = ["2022-11-24", "2022-12-25", "2023-01-01", "2024-11-28", "2024-12-25", "2025-01-01"]
    assert list(calendar(dates, range(2022, 2026)).name.dropna()) == dates[:3] * 2


@pytest.mark.parametrize("given", ["Narnia", "US-ZZ", "", "2025-27-11", ["27/11/2025"], iter([])])
def test_bad_holidays(two_marches, given):
    with pytest.raises(ValueError, match="holidays"):
        DemandForecaster(holidays=given).fit(two_marches[0])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda w: w[w.hour < "2025-11-18 23:00"], "lacks 1 of the hours .* 2025-11-18 23:00"),
        (lambda w: w.assign(rain_chance=w.rain_chance.mask(w.hour == "2025-11-18")), "lacks 1 of"),
        (lambda w: w.drop(columns="rain_chance"), "lacks rain_chance"),
        (lambda w: w.assign(rain_chance=100 * w.rain_chance), "from 0 to 1; check its unit"),
        (lambda w: w.assign(temperature_c=32 + 1.8 * w.temperature_c), "check its unit"),
        (lambda w: w.assign(rain_chance="high"), "rain_chance 'high'"),
        (lambda w: w.assign(hour=w.hour + DAY / 48), "each whole hour"),
        (lambda w: w.assign(hour=w.hour.dt.tz_localize("UTC")), "in UTC"),
        (lambda w: w.rename(columns={"hour": "time"}), "needs the column hour"),
        (lambda w: w.head(0), "no rows"),
        (lambda w: w.to_dict(), "DataFrame or a file"),
        (lambda w: None, "fitted with weather"),
    ],
)
def test_bad_weather(town, fitted, spoil, message):
    demand, weather = town
    with pytest.raises(ValueError, match=message):
        fitted.forecast(demand[demand.hour < "2025-11-18"], spoil(weather))


def test_weather_must_be_learned_before_it_is_used(town):
    demand, weather = town
    known = demand[demand.hour < "2024-10-20"]
    with pytest.raises(ValueError, match="covers 0 hours"):
        DemandForecaster().fit(known, weather=weather[weather.hour >= "2024-10-20"])
    with pytest.raises(ValueError, match="fitted without weather"):
        DemandForecaster().fit(known).forecast(known, weather)


def test_weather_as_people_save_it(town, tmp_path):
    weather = town[1].query("'2025-10-25' <= hour < '2025-11-05'").reset_index(drop=True)
    weather = weather.round({"temperature_c": 1})
    clean = read_weather(weather)
    pd.testing.assert_frame_equal(clean, weather)

    european = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
    weather[::-1].to_csv(tmp_path / "a.csv", encoding="utf-8-sig", **european)
    weather.rename(columns=str.upper).to_excel(tmp_path / "b.xlsx", index=False)
    every_hour = pd.date_range("2025-10-25", periods=len(weather) + 1, freq="h", tz="US/Eastern")
    in_utc = weather.set_index("hour").loc[every_hour.tz_localize(None)]
    in_utc.set_axis(every_hour.tz_convert("UTC").rename("hour")).to_csv(tmp_path / "c.csv")
    for file in tmp_path.iterdir():
        pd.testing.assert_frame_equal(read_weather(file, "US/Eastern"), clean)
    with pytest.warns(UserWarning, match="'rain'. are not used"):
        read_weather(weather.assign(rain=0))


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
    assert parse(["run", "-p", "holidays", "2024-11-28,2025-11-27"]).given["holidays"]
    with pytest.raises(ValueError, match="Unknown holidays"):
        parse(["run", "-p", "holidays", "Atlantis"])


def test_a_revised_weather_forecast_replaces_the_earlier_one(save):
    rows = "2025-06-02 08:00,9\n2025-06-02 09:00,3\n2025-06-02 08:00,0\n"
    assert list(read_weather(save("hour,rain_mm\n" + rows)).rain_mm) == [0, 3]
