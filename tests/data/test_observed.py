"""Which station-hours get a row: holes must not become zeros, and zeros must not become holes."""

import numpy as np
import pandas as pd
import pytest

from genrotda import DemandForecaster, read_demand
from genrotda.data.simulate import simulate_demand
from genrotda.show.tables import compare_stations, describe

HOUR = pd.Timedelta(hours=1)


def trips_of(demand, seed=0):
    rng = np.random.default_rng(seed)
    rows = demand.loc[demand.index.repeat(demand.trips)]
    start = rows.hour + pd.to_timedelta(rng.integers(0, 3600, len(rows)), "s")
    end = start + pd.to_timedelta(120 + rng.exponential(600, len(rows)).round(), "s")
    table = {"started_at": start, "ended_at": end, "start_station_id": rows.station_id}
    return pd.DataFrame(table).reset_index(drop=True)


def counts_of(trips):
    keys = [trips.start_station_id.rename("station_id"), trips.started_at.dt.floor("h")]
    return trips.groupby(keys).size().rename_axis(["station_id", "hour"]).reset_index(name="trips")


@pytest.fixture(scope="module")
def city():
    return simulate_demand("2026-06", stations=12, trips=45_000)


@pytest.fixture(scope="module")
def trips(city):
    return trips_of(city)


def assert_true_counts(demand, city):
    both = demand.merge(city, on=["station_id", "hour"], how="left")
    assert (both.trips_x == both.trips_y).all()


def hours_missing(demand, city):
    return list(pd.DatetimeIndex(city.hour.unique()).difference(demand.hour))


@pytest.mark.slow
@pytest.mark.parametrize("form", [pd.DataFrame, counts_of])
@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("06-17 06:00", "06-17 21:00"),
        ("06-17 17:00", "06-17 18:00"),
        ("06-16 15:00", "06-19 09:00"),
    ],
)
def test_an_outage_has_no_rows(city, trips, form, first, last):
    outage = pd.date_range(f"2026-{first}", f"2026-{last}", freq="h")
    demand = read_demand(form(trips[~trips.started_at.dt.floor("h").isin(outage)]))
    assert hours_missing(demand, city) == list(outage)
    assert_true_counts(demand, city)
    assert demand.attrs["gaps"][0].startswith(f"2026-{first}")
    assert sum(demand.attrs["unobserved"].values()) == len(city) - len(demand)


@pytest.mark.slow
def test_the_forecast_after_an_outage_is_for_tomorrow_and_not_halved(trips):
    until = trips[trips.started_at < "2026-06-25"]
    broken = until[~until.started_at.between("2026-06-24 06:00", "2026-06-24 21:00")]
    whole, holed = (
        DemandForecaster(24).fit(None, demand).forecast(demand)
        for demand in map(read_demand, (until, broken))
    )
    assert holed.hour.min() == pd.Timestamp("2026-06-25")
    assert holed["mean"].sum() == pytest.approx(whole["mean"].sum(), rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("form", [pd.DataFrame, counts_of])
@pytest.mark.parametrize("column", ["started_at", "ended_at"])
def test_an_unfinished_last_hour_is_no_row(trips, form, column):
    demand = read_demand(form(trips[trips[column] < "2026-06-24 17:15"]))
    assert demand.hour.max() == pd.Timestamp("2026-06-24 16:00")
    assert demand.attrs["account"]["unfinished hour"] > 0


def test_an_export_of_ended_trips_loses_its_last_hour_even_if_cut_on_the_hour(trips):
    last = {
        c: read_demand(trips[trips[c] < "2026-06-24 18:00"]).hour.max().hour
        for c in trips
        if "_at" in c
    }
    assert last == {"started_at": 17, "ended_at": 16}


def test_an_unfinished_first_hour_is_no_row(city, trips):
    demand = read_demand(trips[trips.started_at > "2026-06-03 08:40"])
    assert demand.hour.min() == pd.Timestamp("2026-06-03 09:00")
    assert_true_counts(demand, city)


@pytest.mark.slow
@pytest.mark.parametrize("day", ["2026-06-25", "2026-06-28", "2026-07-15", "1970-01-01"])
def test_a_stray_date_moves_nothing(trips, day):
    sound = trips[trips.started_at < "2026-06-25"]
    stray = sound.head(1).assign(started_at=pd.Timestamp(f"{day} 10:00"), ended_at=pd.NaT)
    demand = read_demand(pd.concat([sound, stray]))
    pd.testing.assert_frame_equal(demand, read_demand(sound))
    assert demand.attrs["account"]["stray date"] == 1
    assert demand.attrs["gaps"] == [f"{day} 10:00, 1 h: stray date"]


def test_the_first_hours_of_a_new_month_are_rows(city):
    july = simulate_demand("2026-07", stations=12, trips=45_000)
    both = pd.concat([city, july[july.hour < "2026-07-01 07:00"]], ignore_index=True)
    demand = read_demand(trips_of(both))
    assert len(demand) == len(both)
    assert_true_counts(demand, both)


@pytest.mark.slow
def test_a_station_has_no_rows_before_it_opens_while_it_is_closed_or_after_it_goes(city, trips):
    station, day = trips.start_station_id, trips.started_at.dt.day
    away = {"SIM0000": (1, 17), "SIM0001": (10, 19), "SIM0002": (21, 30)}
    gone = np.any([(station == name) & day.between(*days) for name, days in away.items()], axis=0)
    demand = read_demand(trips[~gone])
    assert_true_counts(demand, city)
    missing = city.groupby("station_id").size() - demand.groupby("station_id").size()
    assert (missing[missing > 0] // 24).to_dict() == {"SIM0000": 17, "SIM0001": 10, "SIM0002": 10}
    reasons = [demand.attrs["unobserved"][why] for why in ("not open yet", "closed", "gone")]
    assert reasons == list(missing[:3])
    with pytest.warns(UserWarning, match=r"No forecast for \['SIM0002'\]"):
        forecast = DemandForecaster().fit(None, demand).forecast(demand)
    assert "SIM0002" not in set(forecast.station_id)


def test_a_few_trips_from_the_next_file_leave_a_day_of_counts_whole(city, trips):
    last_day = trips[trips.started_at >= "2026-06-30 23:00"].head(3)
    next_month = trips.assign(**{c: trips[c] + 30 * 24 * HOUR for c in ("started_at", "ended_at")})
    counts = counts_of(trips.drop(last_day.index))
    demand = read_demand([counts, pd.concat([last_day, next_month])])
    assert demand.attrs["gaps"] == []
    assert demand.trips.sum() == 2 * city.trips.sum()


@pytest.mark.slow
def test_a_new_station_is_forecast_like_its_equals():
    hours = [day + h * HOUR for day in pd.date_range("2024-07-01", "2024-07-20") for h in (8, 17)]
    rows = [(h, name, 10) for h in hours for name in ("A", "B", "C", "NEW")]
    counts = pd.DataFrame(rows, columns=["hour", "station_id", "trips"])
    demand = read_demand(counts[(counts.station_id != "NEW") | (counts.hour > "2024-07-18")])
    tomorrow = DemandForecaster(24).fit(None, demand).forecast(demand)
    assert list(tomorrow.groupby("station_id")["mean"].sum()) == pytest.approx([20] * 4, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("day", [2, 12, 30])
def test_renumbered_stations_have_rows_only_under_their_id_of_the_time(city, trips, day):
    later = trips.started_at.dt.day >= day
    ids = trips.start_station_id.mask(later, "new " + trips.start_station_id)
    demand = read_demand(trips.assign(start_station_id=ids))
    assert len(demand) == len(city)
    assert (demand.station_id.str.startswith("new") == (demand.hour.dt.day >= day)).all()


def test_stations_across_the_river_are_not_the_systems(trips):
    jersey = trips.assign(start_station_id=trips.start_station_id.str.replace("SIM0", "JC"))
    visitor = jersey.head(1).assign(start_station_id="6786.02")
    with_visitor, without = read_demand(pd.concat([jersey, visitor])), read_demand(jersey)
    assert len(with_visitor) == len(without) + 1
    assert describe({"June": with_visitor}).stations["June"] == 12
    assert set(compare_stations(with_visitor, without).status) == {"both periods"}


def test_a_table_that_writes_its_zeros_means_unknown_by_a_missing_row(city):
    holed = city.drop(city.sample(30, random_state=0).index)
    assert len(read_demand(holed)) == len(holed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("size", [300, 3000, 30_000])
def test_a_sound_month_keeps_every_row_through_rain_and_at_quiet_stations(seed, size):
    rng = np.random.default_rng(seed)
    city = simulate_demand("2026-06", stations=10, trips=size, seed=seed)
    rain = city.hour.between("2026-06-09 16:00", "2026-06-10 10:00")
    quiet = city.station_id == "SIM0000"
    city["trips"] = rng.binomial(city.trips, np.where(rain, 0.25, 1) * np.where(quiet, 0.03, 1))
    daily = city.groupby(city.hour.dt.day).trips.transform("sum")
    city = city[(daily > 0) & (city.groupby("station_id").trips.transform("sum") > 0)]
    demand = read_demand(trips_of(city, seed))
    assert len(demand) == len(city)
    assert_true_counts(demand, city)


def test_a_system_that_shuts_every_night_and_a_station_that_sleeps_at_weekends_keep_their_zeros(
    city,
):
    asleep = (city.station_id == "SIM0003") & (city.hour.dt.day_of_week >= 5)
    city = city.assign(trips=city.trips.mask(asleep | (city.hour.dt.hour < 5), 0))
    assert len(read_demand(trips_of(city))) == len(city)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lat", "lng"), [(51.5, -0.1), (40.4, -3.7), (52.2, 21.0), (33.4, -112.1), (np.nan, np.nan)]
)
def test_no_night_hour_is_dropped_by_a_guess_at_the_zone(lat, lng):
    hours = pd.date_range("2025-03-01", "2025-03-31 23:00", freq="h")
    counts = pd.DataFrame({"hour": hours[hours.hour > 4], "station_id": "A", "trips": 3})
    counts = counts.assign(lat=lat, lng=lng)
    assert list(read_demand(counts).hour) == list(hours)
    london = read_demand(counts, timezone="Europe/London")
    assert list(hours.difference(london.hour)) == [pd.Timestamp("2025-03-30 01:00")]


@pytest.mark.slow
@pytest.mark.parametrize("days", [[8, 9, 10, 11, 12], [6, 7, 13, 14]])
def test_outages_at_the_same_hours_on_several_days(city, trips, days):
    start = trips.started_at.dt
    demand = read_demand(trips[~(start.day.isin(days) & start.hour.between(14, 18))])
    assert_true_counts(demand, city)
    assert len(hours_missing(demand, city)) == 5 * len(days)


def test_a_timetable_is_no_outage(trips):
    clock = trips.started_at.dt.hour + trips.started_at.dt.minute / 60
    sunday_morning = (trips.started_at.dt.day_of_week == 6) & (clock < 14)
    assert read_demand(trips[clock.between(7.5, 18.5) & ~sunday_morning]).attrs["gaps"] == []


def test_a_station_that_closes_twice(city, trips):
    day = trips.started_at.dt.day
    closed = (trips.start_station_id == "SIM0001") & (day.between(3, 11) | day.between(16, 26))
    demand = read_demand(trips[~closed])
    assert_true_counts(demand, city)
    assert demand.attrs["unobserved"]["closed"] // 24 == 20


def test_many_trips_with_a_placeholder_date_move_nothing(trips):
    undated = trips.sample(500, random_state=0).assign(started_at=pd.Timestamp("2099-01-01"))
    demand = read_demand(pd.concat([trips, undated]))
    pd.testing.assert_frame_equal(demand, read_demand(trips))
    assert demand.attrs["account"]["stray date"] == 500


def test_a_busy_table_with_few_zeros_means_unknown_by_a_missing_row(city):
    busy = city.assign(trips=(city.trips + 1).mask(city.index == 3, 0)).drop(range(100, 149))
    assert read_demand(busy).attrs["unobserved"]["not listed"] == 49


def test_a_silent_hour_is_a_zero_in_the_rain_and_a_hole_on_a_fine_day(trips):
    rainy = trips.started_at.between("2026-06-10 13:00", "2026-06-10 22:00")
    silent = trips.started_at.between("2026-06-10 17:00", "2026-06-10 18:00")
    stayed_home = rainy & (trips.index % 10 > 0)
    assert read_demand(trips[~silent & ~stayed_home]).attrs["gaps"] == []
    assert read_demand(trips[~silent]).attrs["gaps"] == ["2026-06-10 17:00, 1 h: outage"]


def test_a_station_that_sleeps_at_weekends_is_not_gone_on_a_sunday_night(city):
    city = city[city.hour < "2026-06-29"]
    asleep = (city.station_id == "SIM0003") & (city.hour.dt.day_of_week >= 5)
    assert len(read_demand(trips_of(city[~asleep]))) == len(city)
