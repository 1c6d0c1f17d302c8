"""Tables of counts, station ids and file names: nothing is added up or filled in on a guess."""

import json

import numpy as np
import pandas as pd
import pytest
from trip_files import counts, text, trip

from genrotda import read_demand, read_stations
from genrotda.data.simulate import simulate_demand
from genrotda.study.tasks import make_task

HOUR, SECOND = pd.Timedelta(hours=1), pd.Timedelta(seconds=1)


def counters(rate=80, step="h", first="2025-06-02", days=10, ids="ABC"):
    hours = pd.date_range(first, pd.Timestamp(first) + 24 * days * HOUR, freq=step)[:-1]
    table = pd.DataFrame({"station_id": list(ids)}).merge(hours.to_frame(name="hour"), how="cross")
    rate = rate * (1.1 - np.cos(table.hour.dt.hour / 24 * 2 * np.pi))
    return table.assign(trips=np.random.default_rng(0).poisson(rate))


def assert_same(demand, table):
    table = table.sort_values(["station_id", "hour"], ignore_index=True)
    pd.testing.assert_frame_equal(
        demand[list(table)].reset_index(drop=True), table, check_dtype=False
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("rate", "holes"), [(300, 5), (300, 150), (3, 5)])
def test_hours_that_counters_without_zeros_leave_out_are_unknown(seed, rate, holes):
    table = counters(rate).assign(trips=lambda rows: rows.trips + 1)
    holed = table.drop(table.query("station_id != 'A'").sample(holes, random_state=seed).index)
    assert_same(read_demand(holed.sample(frac=1, random_state=seed)), holed)


@pytest.mark.parametrize("rate", [0.3, 3, 10])
@pytest.mark.parametrize("step", ["h", "15min"])
def test_zeros_that_a_table_leaves_out_come_back(rate, step):
    table = counters(rate, step)
    hourly = table.groupby(["station_id", table.hour.dt.floor("h")]).trips.sum().reset_index()
    assert_same(read_demand(table[table.trips > 0]), hourly)


@pytest.mark.parametrize("empty", [np.nan, "", "NULL"])
def test_an_empty_count_is_unknown_even_where_zeros_are_left_out(empty):
    table = counters(1)
    unknown = table.index.isin([12, 300])
    written = table.assign(trips=table.trips.astype(object).mask(unknown, empty), more=0)
    for columns in None, {"trips": ["trips", "more"]}:
        demand = read_demand(written[unknown | (table.trips > 0)], columns=columns)
        assert_same(demand, table[~unknown])


@pytest.mark.parametrize("step", ["5min", "15min", "30min"])
def test_an_hour_that_lacks_a_part_is_unknown_and_a_counter_may_change_its_step(step):
    table = counters(80, step)
    hourly = table.groupby(["station_id", table.hour.dt.floor("h")]).trips.sum().reset_index()
    changed = "station_id == 'B' and hour >= '2025-06-08'"
    written = pd.concat([table.query(f"not ({changed})"), hourly.query(changed)])
    lost = pd.Timestamp("2025-06-05 16:00")
    demand = read_demand(written[(written.station_id != "A") | (written.hour != lost + HOUR / 2)])
    assert_same(demand, hourly[(hourly.station_id != "A") | (hourly.hour != lost)])
    assert demand.attrs["account"]["unfinished hour"] > 0


def test_a_table_with_zeros_beside_one_without_and_beside_trips():
    table = counters(1, days=12)
    day = table.hour.dt.day
    trips = table[day > 9].loc[lambda rows: rows.index.repeat(rows.trips)]
    trips = pd.DataFrame({"started_at": trips.hour, "start_station_id": trips.station_id})
    hole = (table.station_id == "A") & day.isin([3, 4]) & (table.hour.dt.hour > 3)
    parts = [table[(day < 6) & ~hole], table[day.between(6, 9) & (table.trips > 0)], trips]
    assert_same(read_demand(parts), table[~hole])


def test_one_odd_time_does_not_turn_unknown_hours_into_zeros():
    table = counters(300).drop(index=[100, 400])
    odd = table.assign(hour=table.hour.mask(table.index == 700, table.hour + 427 * SECOND))
    assert_same(read_demand(odd).query("station_id != 'C'"), table.query("station_id != 'C'"))


def revised(table):
    return table[table.hour >= "2025-06-09"].assign(trips=lambda t: t.trips + (t.index % 9 == 0))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda t: pd.concat([t.assign(rider="member"), t.assign(rider="all", trips=t.trips + 2)]),
        lambda t: pd.concat([t.assign(rider="member"), t[:2].assign(rider="casual")]),
        lambda t: pd.concat([t, revised(t)]).assign(rider="any"),
        lambda t: pd.concat([t, revised(t)]).assign(
            rider="any", hour=lambda r: r.hour + r.index * SECOND
        ),
        lambda t: pd.concat([t, revised(t)]).assign(rider="any", end_station_id="Z"),
    ],
)
def test_several_counts_for_one_hour_are_refused_with_the_column_and_the_call(spoil):
    with pytest.raises(ValueError, match=r"several counts.*'rider'.*drop_duplicates\(\['hour', "):
        read_demand(spoil(counters()))


def test_the_calls_in_that_error_work():
    older = counters()
    table = pd.concat([older.assign(trips=older.trips.mask(older.index == 230)), revised(older)])
    with pytest.raises(ValueError, match="several counts") as error:
        read_demand(table)
    newest, added = (
        read_demand(eval("table." + call.split(". If")[0].rstrip("."), {"table": table}))
        for call in str(error.value).split(": table.")[1:]
    )
    assert newest.trips.sum() == counters().trips.sum() + (revised(counters()).index % 9 == 0).sum()
    assert added.trips.sum() == table.trips[table.index != 230].sum()
    assert len(added) == len(counters()) - 1


@pytest.mark.slow
@pytest.mark.parametrize("names", [("out.csv", "in.csv"), ("x_1.csv", "x_2.csv")])
def test_files_or_sheets_with_different_counts_are_refused(tmp_path, names):
    tables = counters(days=2), counters(70, days=2)
    with pd.ExcelWriter(tmp_path / "both.xlsx") as book:
        for name, table in zip(names, tables, strict=True):
            table.to_csv(tmp_path / name, index=False)
            table.to_excel(book, sheet_name=name, index=False)
    for paths in [tmp_path / name for name in names], tmp_path / "both.xlsx":
        with pytest.raises(ValueError, match="give different counts"):
            read_demand(paths)


@pytest.mark.parametrize(("name", "extra"), [("Total", 3), ("Gesamt", 0)])
def test_a_station_that_is_the_total_of_the_others_is_refused(name, extra):
    table = counters()
    total = (table.groupby("hour").trips.sum() + extra).reset_index().assign(station_id=name)
    with pytest.raises(ValueError, match=f"'{name}' seems to be the total"):
        read_demand(pd.concat([table, total]))


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_the_hour_that_repeats_in_autumn_adds_up(zone):
    table = counters(first="2025-10-20")
    table = pd.concat([table, table[table.hour == "2025-10-26 02:00"]])
    assert read_demand(table, timezone=zone).trips.sum() == table.trips.sum()


@pytest.mark.parametrize("kinds", [1, 4, 12])
def test_counts_whose_column_is_not_named_are_refused(kinds):
    table = pd.concat(counters(1).assign(kind=f"kind {n}") for n in range(kinds))
    table = table.sample(frac=0.4, random_state=0).rename(columns={"trips": "n"})
    with pytest.raises(ValueError, match=r"Add 'trips'.*\['n', 'kind'\]"):
        read_demand(table, columns={"start": "hour"})
    as_trips = read_demand(table.drop(columns=["n", "kind"]), columns={"start": "hour"})
    assert as_trips.attrs["account"]["rows read"] == len(table)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "name",
    [
        "trips_{:%Y_%m_%d}.csv", "trips_{:%d}.csv", "{:%Y-%m_%-d}.csv", "x_{:%Y_%-m_%-d}.csv",
        "tripdata_{:%Y_%m_%d}.csv", "{:%d}/trips.csv", "day_{:%-d}.csv",
    ],
)  # fmt: skip
def test_the_names_of_daily_files_change_nothing(tmp_path, name, seed):
    table = counters(first="2025-03-01", days=20)
    days = np.random.default_rng(seed).choice(table.hour.dt.normalize().unique(), 12, False)
    table = table[table.hour.dt.normalize().isin(days)]
    for day, rows in table.groupby(table.hour.dt.normalize()):
        (tmp_path / name.format(day)).parent.mkdir(exist_ok=True)
        rows.to_csv(tmp_path / name.format(day), index=False)
    assert counts(read_demand(tmp_path)) == counts(table)


def test_an_error_names_the_folder_too(tmp_path):
    for folder, count in ("north", 1), ("south", "many"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "03.csv").write_text(f"hour,trips\n2025-03-01 08:00,{count}")
    for paths in tmp_path, list(tmp_path.glob("*/*")):
        with pytest.raises(ValueError, match=r"^south/03\.csv: cannot read the count"):
            read_demand(paths)


def test_an_id_that_lost_its_zeros_is_the_same_station_unless_one_file_has_both(save):
    full = save(text([trip(1, station="007"), trip(2, station="1.50")]), "a.csv")
    resaved = save(text([trip(1, station=7), trip(3, station=7), trip(4, station=1.5)]), "b.csv")
    both = save(text([trip(5, station="007"), trip(6, station=7)]), "c.csv")
    for files in [full, resaved], [resaved, full]:
        assert read_demand(files).groupby("station_id").trips.sum().to_dict() == {
            "007": 2,
            "1.50": 2,
        }
    assert set(read_demand([full, resaved, both]).station_id) == {"007", "7", "1.50"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [int, float, "Int64", "category"])
def test_the_type_of_the_ids_changes_no_task(two_marches, kind):
    padded = [t.assign(station_id=t.station_id.str[-3:]) for t in two_marches]
    numbers = padded[1].assign(station_id=padded[1].station_id.astype(int).astype(kind))
    tests = [make_task("", padded[0], after).test for after in (padded[1], numbers)]
    one, other = (test[test.station_id.isin(padded[0].station_id)] for test in tests)
    pd.testing.assert_frame_equal(one, other)


@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("a_1.csv", "a_2.csv")])
def test_ride_ids_that_look_like_numbers_count_once(save, names):
    ids = ["6291844754690E75", "1234567890123456", "12E4567890123456", "AB12", "629184475469E751"]
    rows = [trip(ride, f"2025-03-13 08:1{n}:07") for n, ride in enumerate(ids)]
    files = [save(text(part), name) for part, name in zip((rows, rows[:3]), names, strict=True)]
    assert read_demand(files).trips.sum() == 5


def test_a_feed_whose_two_kinds_of_id_both_match_asks_for_a_choice(save):
    stations = [
        {"station_id": n, "short_name": [{"text": f"00{3 - n}"}], "lat": 40 + n, "lon": 9}
        for n in (1, 2)
    ]
    stations.append({"station_id": 9, "short_name": [], "lat": 50, "lon": 9})
    feed = save(json.dumps({"data": {"stations": stations}}), "station_information.json")
    with pytest.raises(ValueError, match=r"both station_id and short_name.*read_stations"):
        read_demand(counters(ids="12"), stations=feed)
    for ids, right in ("station_id", [41, 42]), ("short_name", [42, 41]):
        demand = read_demand(counters(ids="12"), stations=read_stations(feed, ids))
        assert list(demand.lat.unique()) == right


@pytest.mark.parametrize("dates", [["8/1/2023"], ["08/01/2023", "08/02/2023"]])
def test_a_known_layout_that_was_saved_in_the_other_day_order_is_refused(save, dates):
    rows = [f"{n},{date} 08:00,1190" for n, date in enumerate(dates)]
    path = save(text(rows, "Number,Start date,Start station number"))
    with pytest.raises(ValueError, match="dayfirst"):
        read_demand(path)
    assert read_demand(path, dayfirst=False).hour.min() == pd.Timestamp("2023-08-01")


def test_times_with_dots(save):
    path = save("date,time,trips\n13-01-2015,1.00.00 PM,4\n13-01-2015,14.00,5\n")
    demand = read_demand(path, columns={"start": ["date", "time"]})
    assert counts(demand) == {("all", "2015-01-13 13"): 4, ("all", "2015-01-13 14"): 5}


@pytest.mark.parametrize("wild", [9999, 999_999_999])
def test_one_wild_count_costs_no_other_row(wild):
    table = simulate_demand("2025-06", 8, 2000)[["station_id", "hour", "trips"]]
    table.loc[700, "trips"] = wild
    assert_same(read_demand(table[table.trips > 0]), table)


@pytest.mark.parametrize("ids", ["A", "ABC"])
def test_a_counter_that_is_stuck_for_days_costs_no_other_row(ids):
    table = counters(20, days=28, ids=ids)
    table.loc[300:371, "trips"] = 9999
    assert_same(read_demand(table), table)


def test_the_readings_of_a_meter_are_refused():
    table = counters()
    readings = table.assign(trips=table.groupby("station_id").trips.cumsum() - table.trips)
    with pytest.raises(ValueError, match=r"only rise.*diff\(-1\)"):
        read_demand(readings)
    differences = readings.assign(trips=-readings.groupby("station_id").trips.diff(-1))
    assert_same(read_demand(differences), table[table.hour < table.hour.max()])


@pytest.mark.parametrize(("first", "last"), [("06-11 12:00", "06-12"), ("06-05", "06-06 06:00")])
def test_a_busy_counter_that_writes_zeros_for_many_hours_has_failed(first, last):
    table = counters()
    dead = (table.station_id == "A") & table.hour.between(f"2025-{first}", f"2025-{last}")
    assert_same(read_demand(table.assign(trips=table.trips.mask(dead, 0))), table[~dead])


def test_hours_that_a_station_never_lists_are_its_timetable_but_a_newcomers_hole_is_not():
    table = counters(3, days=28)
    day = table.hour.dt.day_of_week
    shut = (table.station_id == "A") & ((day == 2) | (table.hour.dt.hour < 9))
    not_yet = (table.station_id == "B") & (table.hour < "2025-06-25 08:00")
    hole = (table.station_id == "B") & (table.hour == "2025-06-27 12:00")
    right = table.assign(trips=table.trips.mask(shut, 0))[~not_yet & ~hole]
    assert_same(read_demand(table[~shut & ~not_yet & ~hole]), right)


@pytest.mark.parametrize("out", [5, 11])
def test_stations_that_fall_silent_together_have_no_rows(out):
    city = simulate_demand("2026-06", stations=12, trips=45_000)[["station_id", "hour", "trips"]]
    failed = city.station_id.isin(city.station_id.unique()[:out]) & city.hour.dt.day.isin([16, 17])
    demand = read_demand(city[~failed & (city.trips > 0)])
    assert demand.merge(city[failed], on=["station_id", "hour"]).empty
    assert len(demand) > 0.99 * (~failed).sum()
    assert demand.trips.sum() == city.trips[~failed].sum()


def test_a_quiet_evening_every_week_is_a_timetable_on_any_weekday():
    table = counters(5, days=28)
    table.loc[(table.hour.dt.day_of_week == 4) & (table.hour.dt.hour >= 15), "trips"] = 0
    assert_same(read_demand(table), table)


@pytest.mark.slow
def test_a_day_that_is_closed_every_week_has_zeros_but_two_lost_days_have_none():
    table = counters(5, days=27)  # from a Monday to a Saturday
    sunday = table.hour.dt.day_of_week == 6
    closed = table.assign(trips=table.trips.mask(sunday, 0))
    assert_same(read_demand(closed), closed)
    two_weeks = closed[closed.hour < "2025-06-16"]
    assert_same(read_demand(two_weeks), two_weeks)
    left_out = read_demand(table[~sunday])
    assert_same(left_out[left_out.hour < "2025-06-29"], closed)
    assert left_out.hour.max() == pd.Timestamp("2025-06-29 23:00")
    lost = table[~table.hour.dt.day.isin([8, 15])]
    assert_same(read_demand(lost), lost)
