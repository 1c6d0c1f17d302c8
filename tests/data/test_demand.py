"""Each way in which real files break programs, on a small file made here."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from trip_files import CLEAN, HEADER, LEGACY, RIGHT, counts, text, trip, zipped

from genrotda import read_demand


def test_table_has_zeros_and_no_rider_column(save):
    demand = read_demand(save(text([f"{row},1970" for row in CLEAN], HEADER + ",birth year")))
    assert list(demand) == ["station_id", "hour", "trips", "lat", "lng"]
    assert len(demand) == 2 * 48
    assert counts(demand) == RIGHT
    assert demand.trips.dtype == np.int64


@pytest.mark.parametrize(
    "resave",
    [
        lambda t: t.replace("\n", "\r\n"),
        lambda t: t.replace("\n", "\r"),
        lambda t: "\ufeff" + t,
        lambda t: t.replace(",", ";").replace(".", ","),
        lambda t: t.replace(",", "\t"),
        lambda t: t.replace(",", ", "),
        lambda t: "Export of March\n\n" + t + ",,,,,,\n\n",
        lambda t: "sep=,\n" + t,
        lambda t: t + t,
        lambda t: t.replace(HEADER, HEADER.upper().replace("_", " ")),
        lambda t: "\n".join('"' + line.replace(",", '","') + '"' for line in t.splitlines()),
        lambda t: t.replace("Main St", '"Main,\nSt"'),
        lambda t: t.replace("Main St", "Café").encode("cp1252"),
    ],
)
def test_files_as_people_save_them(save, resave):
    demand = read_demand(save(resave(text(CLEAN))))
    assert counts(demand) == RIGHT
    assert set(demand.lat) == {40.7}


@pytest.mark.slow
def test_every_container(save, tmp_path):
    table = pd.read_csv(io.StringIO(text(CLEAN)), parse_dates=["started_at", "ended_at"])
    table.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "b.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="Trips", index=False)
    save(gzip.compress(text(CLEAN).encode()), "c.csv.gz")
    inner = zipped({"t.csv": text(CLEAN), "__MACOSX/._t.csv": b"\0\5", ".DS_Store": b"\0"})
    save(zipped({"year/month.zip": inner}), "d.zip")
    for path in [*tmp_path.iterdir(), tmp_path, list(tmp_path.iterdir())]:
        assert counts(read_demand(path)) == RIGHT


@pytest.mark.parametrize("name", ["202503-tripdata_{}.csv", "march-part{}.csv"])
def test_parts_are_all_read_and_a_gap_is_an_error(save, tmp_path, name):
    paths = [save(text([row]), name.format(n)) for n, row in enumerate(CLEAN, 1)]
    assert counts(read_demand(paths[::-1])) == counts(read_demand(paths[0])) == RIGHT
    paths[1].unlink()
    with pytest.raises(ValueError, match="part 2 is missing"):
        read_demand(tmp_path)


def test_months_in_names_are_not_parts(save, tmp_path):
    save(text(CLEAN[:2]), "trips_2025_3.csv")
    save(text(CLEAN[2:]), "trips_2025_5.csv")
    assert counts(read_demand(tmp_path)) == RIGHT


def test_a_month_held_whole_and_split_counts_once_but_a_group_counts_in_full(save):
    whole = ["300,2018-04-01 08:00:03.640,2018-04-01 08:05:03.640,119,5,7"] * 2
    rounded = ["300,2018-04-01 08:00:04,2018-04-01 08:05:04,119.0,5.0,7"]
    members = {
        "m.csv": text(whole, LEGACY),
        **{f"s/m_{n}.csv": text(rounded, LEGACY) for n in (1, 2)},
    }
    demand = read_demand(save(zipped(members), "2018.zip"))
    assert counts(demand) == {("119", "2018-04-01 08"): 2}
    assert demand.attrs["account"]["duplicate"] == 2


def test_ids_that_a_spreadsheet_mangled(save, tmp_path):
    mangled = save(text([trip("1.73E+48"), trip("1.73E+48")]), "resaved.csv")
    assert read_demand(mangled).trips.sum() == 2
    intact = save(text([trip("1731234567890E36"), trip("1732234567890E36")] * 2), "intact.csv")
    assert read_demand(intact).trips.sum() == read_demand(tmp_path).trips.sum() == 2


def test_ids_that_start_over_in_each_file_are_different_trips(save, tmp_path):
    save(text([trip(1)]), "a.csv")
    save(text([trip(1, "2025-03-14 08:10:00")]), "b.csv")
    assert read_demand(tmp_path).trips.sum() == 2


def test_strays_make_no_near_empty_day_and_1970_no_long_grid(save):
    rows = [trip(n, f"2025-03-13 {n % 24:02}:10:00") for n in range(60)] + [
        trip("x", "2025-02-28 23:50:00"),
        trip("y", "1970-01-01 00:00:00"),
    ]
    path = save(text(rows))
    march, everything = read_demand(path, "2025-03"), read_demand(path)
    assert (march.trips.sum(), march.attrs["account"]["another month"]) == (60, 2)
    pd.testing.assert_frame_equal(everything, march)
    assert everything.attrs["account"]["stray date"] == 2
    assert everything.attrs["stray_months"] == ["1970-01", "2025-02"]


def test_station_spellings_depots_and_nulls(save):
    ids = ["5379.10", "5379.1", "119.0", "119 ", "007", "5303.06", "5303.06_"]
    ids += ["SYS016", "JCSYS", "Shop Morgan", "Lab - NYC", "", "NULL", r"\N"]
    demand = read_demand(
        save(text([trip(n, station=s, name="Wallabout St") for n, s in enumerate(ids)]))
    )
    totals = demand.groupby("station_id").trips.sum().to_dict()
    assert totals == {"5379.10": 2, "119": 2, "007": 1, "5303.06": 1, "5303.06_": 1}
    assert (demand.attrs["account"]["depot"], demand.attrs["account"]["no start station"]) == (4, 3)


def test_one_median_position_for_each_id(save):
    rows = [trip(n, lat=lat, name=f"Name {n}") for n, lat in enumerate([40.1, 40.2, 55, "", "n/a"])]
    assert set(read_demand(save(text(rows))).lat) == {40.2}


def test_daylight_saving_and_short_trips(save):
    spring = read_demand(
        save(text([trip(1, "2025-03-09 01:30:00"), trip(2, "2025-03-09 03:30:00")]))
    )
    assert list(spring.hour.dt.hour) == [0, 1, *range(3, 24)]
    autumn = save(text([trip(s, "2024-11-03 01:50:00", seconds=s) for s in (-3000, 0, 59, 60)]))
    assert read_demand(autumn).trips.sum() == 2
    assert read_demand(autumn, min_seconds=0).trips.sum() == 4


@pytest.mark.parametrize(
    "written",
    [
        "2015-10-01 00:00:01", "2015-10-01 00:00:01.640", "2015-10-01T00:00:01.6400",
        "10/1/2015 0:01", "10/1/15 12:01 AM", "2015/10/01 00:01", "1 Oct 2015 00:01",
        "2015-10-01 00:01:00-04:00",
    ],
)  # fmt: skip
@pytest.mark.parametrize(
    "header", ["starttime,stoptime,start station id", "Start Time,Stop Time,Start Station ID"]
)
def test_time_formats_and_headers(save, written, header):
    demand = read_demand(save(text([f"{written},,72"], header)))
    assert counts(demand) == {("72", "2015-10-01 00"): 1}


@pytest.mark.slow
def test_day_order_is_settled_or_asked_for(save):
    london = save(
        text(["1,240,10/01/2016 00:00,18"], "Rental Id,Duration,Start Date,StartStation Id")
    )
    assert counts(read_demand(london)) == {("18", "2016-01-10 00"): 1}
    header = "started_at,start_station_id"
    unsettled = save(text(["10/01/2016 08:00,A"], header))
    with pytest.raises(ValueError, match="dayfirst"):
        read_demand(unsettled)
    assert counts(read_demand(unsettled, dayfirst=False)) == {("A", "2016-10-01 08"): 1}
    settled_late = save(text(["10/01/2016 08:00,A"] * 300_000 + ["13/01/2016 08:00,A"], header))
    assert counts(read_demand(settled_late))["A", "2016-01-10 08"] == 300_000


def test_utc_needs_a_timezone(save):
    path = save(text(["2022-01-01 23:02:05.754000+00:00,744"], "started_at,start_station_id"))
    with pytest.raises(ValueError, match="timezone"):
        read_demand(path)
    assert counts(read_demand(path, timezone="Europe/Oslo")) == {("744", "2022-01-02 00"): 1}


def test_rows_one_field_short_are_left_out_and_counted(save):
    with pytest.warns(UserWarning, match="1 rows"):
        demand = read_demand(save(text([*CLEAN, trip("r4").split(",", 1)[1]])))
    assert counts(demand) == RIGHT
    assert demand.attrs["account"]["malformed"] == 1


def test_a_short_row_counts_once_although_the_dates_are_read_twice(save):
    rows = ["01/02/2025 08:00,A", "oops", "13/02/2025 08:00,A"]
    with pytest.warns(UserWarning, match="1 rows"):
        demand = read_demand(save(text(rows, "started_at,start_station_id")))
    assert demand.attrs["account"]["rows read"] == 3


def test_closed_days_and_absent_stations_have_no_rows(save):
    rows = [trip(1, "2021-02-01 08:00:00", "old"), trip(2, "2021-02-03 08:00:00", "old")]
    demand = read_demand(save(text([*rows, trip(3, "2022-02-01 08:00:00", "new")])))
    days = demand.groupby("station_id").hour.agg(lambda hours: sorted(set(hours.dt.strftime("%F"))))
    assert days.to_dict() == {"old": ["2021-02-01", "2021-02-03"], "new": ["2022-02-01"]}


def test_an_export_that_ends_at_noon_has_no_zeros_after_it(save):
    hours = pd.date_range("2025-06-01", "2025-06-04 11:00", freq="h")
    demand = read_demand(save(text([f"{hour},A,9" for hour in hours], "hour,station_id,trips")))
    assert list(demand.hour) == list(hours)


def test_counts_with_and_without_positions(save, tmp_path):
    rows = ["2025-02-01T08:00:00,A,B,2E+00", "2025-02-01T08:00:00,A,,3.0"]
    flows = save(text(rows, "hour,start_station_id,end_station_id,trip_count"))
    assert read_demand(flows).lat.isna().all()
    places = save("station_id,name,lat,lng\nA,Main,40.5,-74\n", "stations.csv")
    for demand in (
        read_demand(flows, stations=places),
        read_demand(flows, stations=pd.read_csv(places)),
        read_demand(tmp_path),
    ):
        assert counts(demand) == {("A", "2025-02-01 08"): 5}
        assert set(demand.lat) == {40.5}


def test_a_demand_table_reads_back_as_itself(two_marches, tmp_path):
    two_marches[0].to_parquet(tmp_path / "a.parquet")
    two_marches[0].to_csv(tmp_path / "copy.csv", index=False)
    pd.testing.assert_frame_equal(read_demand(tmp_path), two_marches[0], check_dtype=False)


def test_two_files_that_disagree_on_a_count_are_refused(save, tmp_path):
    for trips in 3, 5:
        save(f"hour,station_id,trips\n2025-02-01 08:00,A,{trips}\n", f"v{trips}.csv")
    with pytest.raises(ValueError, match="different counts"):
        read_demand(tmp_path)


def test_any_layout_through_columns(save):
    path = save("Ut,Stativ,Antall\n2025-03-13 08:00,A,4\n")
    with pytest.raises(ValueError, match=r"'Ut', 'Stativ', 'Antall'.*columns="):
        read_demand(path)
    named = {"start": "Ut", "station_id": "Stativ"}
    assert read_demand(path, columns=named).trips.sum() == 1
    assert read_demand(path, columns=named | {"trips": "Antall"}).trips.sum() == 4
    partly = save(text([*CLEAN, trip("r4", seconds=5)]).replace("started_at", "Ut"), "partly.csv")
    assert counts(read_demand(partly, columns={"start": "Ut"})) == RIGHT
    with pytest.raises(ValueError, match=r"no column \['Inn'\]"):
        read_demand(path, columns=named | {"end": "Inn"})
    with pytest.raises(ValueError, match="'count' is not a role; the roles are start, "):
        read_demand(path, columns=named | {"count": "Antall"})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.csv", text([]), "header but no rows"),
        ("bad.csv", HEADER, "header but no rows"),
        ("bad.csv", text(["a,b"]), "no rows with the header's 7 fields"),
        ("bad.csv", text([CLEAN[0], "a,b", "c,d"]), "most rows do not have"),
        ("bad.csv", text(['"r0', *CLEAN * 3]), "quote that is never closed"),
        ("bad.csv", text([trip(1, station="Café")]).encode("cp1252"), "encoding='cp1252'"),
        ("bad.csv", "", "empty"),
        ("bad.zip", zipped({"t.csv": text(CLEAN)})[:-30], "truncated"),
        ("bad.csv.gz", gzip.compress(text(CLEAN).encode())[:-12], "truncated"),
        ("bad.csv", "<?xml version='1.0'?><Error>NoSuchKey</Error>", "no known layout"),
        ("bad.csv", text(CLEAN).encode("utf-16"), "UTF-8"),
        ("bad.csv", text(CLEAN).replace("2025-03-14 17:59:59", "soon"), "start time 'soon'"),
        ("bad.csv", "hour,station_id,trips\n2025-02-01 08:00,A,1.200\n", "count '1.200'"),
        ("bad.csv", "hour,station_id,trips\n2025-02-01 08:00,A,-1\n", "count '-1'"),
        (
            "bad.csv",
            text([f"2025-02-0{d},A,5" for d in (1, 2, 3)], "hour,station_id,trips"),
            "time of day",
        ),
        ("bad.parquet", "not parquet", "Parquet"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",  # archives hold the time
)
def test_errors_name_the_file_and_the_cause(save, name, content, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read_demand(save(content, name))


def test_a_month_that_is_not_there_names_those_that_are(save):
    with pytest.raises(ValueError, match="hold 2025-03"):
        read_demand(save(text(CLEAN)), "2024-03")


@pytest.mark.parametrize("seed", range(5))
def test_overlapping_files_match_a_plain_count_and_the_account_adds_up(save, tmp_path, seed):
    rng = np.random.default_rng(seed)
    trips = pd.DataFrame(
        {
            "ride": [f"r{n:x}" * rng.integers(1, 6) for n in range(300)],
            "start": pd.Timestamp("2025-05-29") + pd.to_timedelta(rng.integers(0, 6e5, 300), "s"),
            "station": rng.choice(["A", "B", "C", "", "SYS016"], 300),
            "seconds": rng.integers(0, 300, 300),
        }
    )
    for name, rows in {"a.csv": trips[:200], "b.csv": trips[120:][::-1]}.items():
        save(text([trip(*row) for row in rows.itertuples(index=False)]), name)
    demand = read_demand(tmp_path, "2025-06")
    kept = trips[(trips.start.dt.month == 6) & (trips.seconds >= 60) & trips.station.isin([*"ABC"])]
    assert (
        counts(demand)
        == kept.groupby(["station", kept.start.dt.strftime("%F %H")]).size().to_dict()
    )
    read, *fates, counted = demand.attrs["account"].values()
    assert (read, sum(fates), counted) == (380, 380, len(kept))


@pytest.mark.slow
def test_the_ids_need_no_other_code_since_cached_fits_are_keyed_on_them():
    code = "import sys, genrotda.data.ids; print(*(m for m in sys.modules if 'genrotda' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert set(loaded.split()) == {"genrotda", "genrotda.data", "genrotda.data.ids"}
