"""Other operators' files: the general ways in, and results that cannot be right."""

import json

import numpy as np
import pandas as pd
import pytest
from trip_files import CLEAN, RIGHT, counts, text, trip

from genrotda import read_demand

NAMED = {"start": "Out", "station_id": "Dock"}


@pytest.fixture
def rides():
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2025-06-02") + pd.to_timedelta(rng.integers(0, 3 * 86_400, 900), "s")
    end = start + pd.to_timedelta(rng.integers(120, 900, 900), "s")
    return pd.DataFrame({"Out": start, "Back": end, "Dock": rng.choice([*"ABC"], 900)})


@pytest.fixture
def right(rides):
    return rides.groupby(["Dock", rides.Out.dt.strftime("%F %H")]).size().to_dict()


@pytest.mark.parametrize(
    "formats",
    [
        ["%F", "%T"],
        ["%F", "%H"],
        ["%Y", "%m", "%d", "%H"],
        ["%F", "%H", "%M"],
        ["%F", "%I:%M", "%p"],
    ],
)
def test_a_time_in_several_columns(rides, right, formats):
    parts = {f"part {form}{n}": rides.Out.dt.strftime(form) for n, form in enumerate(formats)}
    table = pd.DataFrame(parts).assign(Dock=rides.Dock)
    assert counts(read_demand(table, columns=NAMED | {"start": list(parts)})) == right


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_epoch_times(rides, right, unit):
    in_utc = rides.Out.dt.tz_localize("America/Toronto")
    table = rides.assign(Out=in_utc.dt.as_unit(unit).astype("int64"))
    assert counts(read_demand(table, columns=NAMED, timezone="America/Toronto")) == right
    with pytest.raises(ValueError, match="timezone="):
        read_demand(table, columns=NAMED)


@pytest.mark.parametrize("encoding", ["cp949", "utf-16", "gb18030"])
def test_encodings(save, rides, right, encoding):
    path = save(rides.rename(columns={"Out": "대여일시"}).to_csv(index=False).encode(encoding))
    columns = NAMED | {"start": "대여일시"}
    assert counts(read_demand(path, columns=columns, encoding=encoding)) == right
    with pytest.raises(ValueError, match="encoding="):
        read_demand(path, columns=columns)


def test_a_melted_table_and_one_series_with_no_station(rides, right):
    wide = pd.crosstab(rides.Out.dt.floor("h").rename("hour"), rides.Dock).reset_index()
    assert (
        counts(read_demand(wide.melt("hour", var_name="station_id", value_name="trips"))) == right
    )
    series = read_demand(wide, columns={"start": "hour", "trips": ["A", "B", "C"]})
    assert (set(series.station_id), series.trips.sum(), len(series)) == ({"all"}, 900, 72)


def test_a_folder_with_two_layouts_stations_and_an_unrelated_table(save, tmp_path):
    save(text(CLEAN[:2]), "known.csv")
    save("Out,Dock\n2025-03-14 17:59:59,B\n", "own.csv")
    save("id,name,latitude,longitude,online_date\nB,Main,40.5,-74,6/10/2013\n", "places.csv")
    save("day,rain\nMonday,3\n", "weather.csv")
    with pytest.warns(UserWarning, match="Skipped weather.csv"):
        demand = read_demand(tmp_path, columns=NAMED)
    assert counts(demand) == RIGHT
    assert demand.groupby("station_id").lat.first().to_dict() == {"A": 40.7, "B": 40.5}
    save("Start time,From dock\n2025-03-14 18:00,B\n", "third.csv")
    with pytest.raises(ValueError, match=r"third\.csv"):  # trips are never skipped
        read_demand(tmp_path, columns=NAMED)


@pytest.mark.parametrize("id_field", ["station_id", "short_name"])
def test_positions_from_a_gbfs_feed(save, rides, id_field):
    stations = [{"station_id": "x", id_field: "A", "lat": 45.5, "lon": -73.6}]
    feed = save(json.dumps({"data": {"stations": stations}}), "station_information.json")
    demand = read_demand(rides, columns=NAMED, stations=feed)
    assert demand.groupby("station_id").lat.first().dropna().to_dict() == {"A": 45.5}


def test_a_list_of_stations_that_matches_none_shows_both_kinds_of_id(rides):
    places = pd.DataFrame({"station_id": [7001], "lat": [45.5], "lng": [-73.6]})
    with pytest.raises(ValueError, match=r"\['7001'\].*\['A', 'B', 'C'\]"):
        read_demand(rides, columns=NAMED, stations=places)


def test_citi_bikes_rules_are_its_own(save):
    ids = ["SYS1", "SYS016", "1234.5", "1234.50", "5379.1", "5379.10"]
    paris = text([trip(n, station=name, lat=48.9) for n, name in enumerate(ids)])
    assert set(read_demand(save(paris)).station_id) == set(ids)


def test_london_has_one_station_for_both_spellings_and_exact_durations(save):
    header = "Number,Start date,Start station number,End date,Total duration (ms)"
    rows = ["1,2024-05-01 08:00,1059,2024-05-01 08:01,8000"]
    rows += [
        f"{n},2024-05-01 08:00,{s},2024-05-01 08:00,55000" for n, s in [(2, 1059), (3, "001059")]
    ]
    demand = read_demand(save(text(rows, header)), min_seconds=30)
    assert counts(demand) == {("001059", "2024-05-01 08"): 2}


def test_a_position_is_found_although_pandas_dropped_the_leading_zero(save):
    helsinki = save("Departure,Departure station id\n2021-05-31T08:00:00,043\n")
    places = pd.DataFrame({"station_id": [43], "lat": [60.2], "lng": [24.9]})
    assert set(read_demand(helsinki, stations=places).lat) == {60.2}


def test_torontos_older_header(save):
    header = "trip_id,trip_start_time,trip_stop_time,trip_duration_seconds,from_station_id"
    rows = ["1,1/13/2018 0:47,1/13/2018 0:48,393,7018", "2,1/13/2018 0:52,1/13/2018 0:53,20,7018"]
    assert counts(read_demand(save(text(rows, header)))) == {("7018", "2018-01-13 00"): 1}


def test_times_rounded_to_the_hour_make_no_trip_short(rides, right):
    rounded = rides.assign(Out=rides.Out.dt.floor("h"), Back=rides.Back.dt.floor("h"))
    assert counts(read_demand(rounded, columns=NAMED | {"end": "Back"})) == right


def test_a_file_that_holds_everything_twice_counts_it_once(rides, right):
    assert counts(read_demand(pd.concat([rides, rides]), columns=NAMED | {"end": "Back"})) == right


def test_one_file_for_each_kind_of_bike_loses_no_trip(rides, right):
    parts = [rides[["Out", "Dock"]].assign(Out=rides.Out.dt.floor("min"))[n::2] for n in (0, 1)]
    assert counts(read_demand(parts, columns=NAMED)) == right
    assert counts(read_demand([*parts, parts[0]], columns=NAMED)) == right


@pytest.mark.parametrize(
    ("spoil", "columns", "way_out"),
    [
        (lambda r: r.assign(Minutes=12), {"seconds": "Minutes"}, "min_seconds=0"),
        (lambda r: r.assign(Out=r.Out.dt.date), {}, "'<date>', '<time>'"),
        (lambda r: r.assign(Out=r.Out.dt.strftime("%F %I:%M")), {}, "AM or PM"),
        (
            lambda r: r.groupby(["Dock", r.Out.dt.floor("h")]).size().reset_index(name="y"),
            {},
            r"Add 'trips' to columns=.*\['y'\]",
        ),
        (
            lambda r: (
                r.groupby(["Dock", r.Out.dt.floor("h"), r.index % 3])
                .size()
                .rename_axis(["Dock", "Out", "kind"])
                .reset_index(name="y")
            ),
            {},
            "Add 'trips' to columns=",
        ),
        (lambda r: r.assign(Out=r.Out.dt.floor("3h"), y=2), {"trips": "y"}, "every 3 hours"),
        (lambda r: r.assign(Back=r.Back.dt.date), {"end": "Back"}, "a date with its time"),
        (lambda r: r.assign(Bike=r.index % 40), {"ride_id": "Bike"}, "'bike_id'"),
        (lambda r: pd.concat([r, r[:300]]), {"end": "Back"}, "drop_duplicates"),
    ],
)
def test_what_cannot_be_right_is_refused_with_the_way_out(rides, spoil, columns, way_out):
    with pytest.raises(ValueError, match=way_out):
        read_demand(spoil(rides), columns=NAMED | columns)


def hourly(rides):
    return rides.groupby(["Dock", rides.Out.dt.floor("h")]).size().reset_index(name="trips")


def test_a_day_that_was_pasted_in_twice_counts_once(rides, right):
    by_minute = rides.assign(Out=rides.Out.dt.floor("min"), Back=rides.Back.dt.floor("min"))
    for table, end in (rides, {"end": "Back"}), (by_minute, {"end": "Back"}), (hourly(rides), {}):
        pasted = pd.concat([table, table[table.Out.dt.day == 3]])
        assert counts(read_demand(pasted, columns=NAMED | end)) == right


def test_two_exports_of_counts_that_overlap_and_were_cut_within_an_hour(rides, right):
    parts = rides[rides.Out < "2025-06-03 17:20"], rides[rides.Out > "2025-06-02 20:40"]
    assert counts(read_demand(list(map(hourly, parts)), columns=NAMED)) == right


def test_counts_that_were_saved_beside_their_trips_are_refused(rides, tmp_path):
    rides.to_csv(tmp_path / "rides.csv", index=False)
    read_demand(tmp_path, columns=NAMED).to_csv(tmp_path / "demand.csv", index=False)
    with pytest.raises(ValueError, match=r"demand\.csv holds counts of trips"):
        read_demand(tmp_path, columns=NAMED)


@pytest.mark.parametrize("timezone", [None, "Europe/Madrid"])
def test_an_hours_range_is_no_offset(rides, right, timezone):
    table = hourly(rides)
    ends = (table.Out + pd.Timedelta(hours=1)).dt.strftime("-%H:%M")
    table["Out"] = table.Out.dt.strftime("%F %H:%M") + ends
    assert counts(read_demand(table, columns=NAMED, timezone=timezone)) == right
