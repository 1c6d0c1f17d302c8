"""Another city's months, its margin, and the user's file of methods."""

import sys
from dataclasses import replace

import pandas as pd
import pytest
from distributed import LocalCluster

from genrotda import METHODS, compare, read_demand
from genrotda.data.demand import read_each_month
from genrotda.data.simulate import simulate_demand, write_simulated_month
from genrotda.study import jobs
from genrotda.study.mine import own_methods, try_own_methods
from genrotda.study.months import Months, Pairs
from genrotda.study.settings import Settings

MONTHS = ["2018-06", "2018-10", "2019-06", "2019-10", "2020-10"]
COLUMNS = {"start": "Zeit", "station_id": "Zähler", "trips": "Räder"}


@pytest.fixture(scope="module")
def counts():
    return pd.concat(simulate_demand(month, 4, 3000) for month in MONTHS)


def city(folder, counts, **parameters):
    """One file, day first and in cp1252, whose positions are in a list elsewhere."""
    (folder / "data").mkdir(exist_ok=True)
    table = counts[["hour", "station_id", "trips"]].set_axis(COLUMNS.values(), axis=1)
    table.to_csv(
        folder / "data/alles.csv", index=False, date_format="%d/%m/%Y %H:%M", encoding="cp1252"
    )
    counts.groupby("station_id")[["lat", "lng"]].first().to_csv(folder / "places.csv")
    reading = {"columns": COLUMNS, "encoding": "cp1252", "stations": str(folder / "places.csv")}
    return Pairs(Settings.checked(data=folder / "data", name="Köln", **reading, **parameters))


def test_the_months_and_the_pairs_come_from_the_contents(tmp_path, counts):
    pairs = city(tmp_path, counts)
    assert sorted(pairs.demand) == MONTHS
    assert (pairs.label(), len(pairs.same_month)) == ("Köln, October 2019 → 2020", 4)
    assert pairs.main.position_note == "Every station has a position."
    assert not pairs.is_our_city
    assert city(tmp_path, counts, month=6).label() == "Köln, June 2018 → 2019"
    assert city(tmp_path, counts, years=[2019, 2020]).same_month == ["Oct 2019 → 2020"]
    assert len(city(tmp_path, counts, more_months=[]).same_month) == 3
    with pytest.raises(ValueError, match="the data has 2018-06, 2018-10"):
        city(tmp_path, counts, month=3)


def test_a_changed_list_of_stations_is_read_again(tmp_path, counts):
    first, moved = (city(tmp_path, table).main.test for table in (counts, counts.assign(lat=1.0)))
    assert first.lat.min() > 30
    assert set(moved.lat) == {1}


def test_the_margin_and_the_digits_follow_the_errors(tmp_path, counts):
    small = city(tmp_path, counts)
    large = city(tmp_path, counts.assign(trips=100 * counts.trips))
    assert large.margin == pytest.approx(100 * small.margin)
    assert (small.digits, large.digits) == (4, 2)
    assert city(tmp_path, counts, margin=0.3).margin == 0.3


def test_one_pass_gives_what_a_read_of_each_month_gives(tmp_path):
    months = ["2024-02", "2024-03", "2025-03"]
    trips = pd.concat(pd.read_csv(write_simulated_month(tmp_path, m, 4, 2000)) for m in months)
    trips = pd.concat([trips, trips[:30]], ignore_index=True)
    trips.loc[100::90, "start_station_id"] = None
    trips.loc[7, ["started_at", "ended_at"]] = ["1999-01-01 10:00:00", "1999-01-01 10:10:00"]
    trips.to_csv(tmp_path / "all.csv", index=False)
    found = read_each_month(tmp_path / "all.csv", min_seconds=60)
    assert list(found) == months
    for month, table in found.items():
        alone = read_demand(tmp_path / "all.csv", month)
        pd.testing.assert_frame_equal(table, alone)
        assert table.attrs == alone.attrs
        assert table.attrs["account"]["no start station"] > 0


def test_reading_options_reach_citi_bikes_files_unless_they_describe_your_own(tmp_path):
    for month in "2024-03", "2025-03":
        write_simulated_month(tmp_path, month, 3, 1000)
    with pytest.raises(ValueError, match="has no column"):
        Months(Settings(data=str(tmp_path), columns=COLUMNS))
    assert Months(Settings(data=str(tmp_path), columns=COLUMNS, after="mine.csv")).demand


def test_files_without_any_trip_say_why(save):
    only_stations = save("station_id,lat,lng\na,1,2\n")
    with pytest.raises(ValueError, match="lists stations, and no trips"):
        Months(Settings(data=str(only_stations)))


def test_a_name_is_never_put_on_a_download_of_another_city():
    with pytest.raises(ValueError, match="Set data"):
        Months(Settings(name="Oslo"))


@pytest.mark.slow
def test_pittsburgh_as_published(real_data):
    columns = {"start": "Start Date", "station_id": "Start Station Id", "seconds": "Duration"}
    pairs = Pairs(Settings(data=str(real_data / "places/pittsburgh"), columns=columns))
    assert (len(pairs.demand), len(pairs.same_month), pairs.main_name) == (
        12,
        12,
        "Mar 2024 → 2025",
    )
    assert pairs.main.position_note == "Every station has a position."


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])

    def settings(code):
        (tmp_path / "mine.py").write_text(code)
        small = {"n_source": 100, "n_unlabelled": 50, "generator_steps": 2, "years": [2025, 2026]}
        return Settings(methods=str(tmp_path / "mine.py"), simulated=True, **small)

    return settings


@pytest.mark.parametrize("line", ["METHODS = {**METHODS, 'mine': {}}", "METHODS['mine'] = {}"])
def test_the_nine_stay_the_nine(mine, line):
    assert own_methods(mine(f"from genrotda import METHODS\n{line}")) == {"mine": {}}
    assert len(METHODS) == 9


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("methods = {}", "must set METHODS"),
        ("METHODS = {", "SyntaxError"),
        ("\nimport not_there", "line 2: ModuleNotFoundError"),
        ("exit(0)", "line 1: SystemExit"),
        ("METHODS = {'ROTDA': {}}", "use the name 'ROTDA'"),
        ("METHODS = {'no anchor': {}}", "use the name 'no anchor'"),
        ("METHODS = {'a': {'transprot': 'exact'}}", "transprot"),
        ("METHODS = {'a': {'transport': lambda s, t: t}}", r"(?s)source's shape.*method 'a'"),
    ],
)
def test_a_mistake_in_the_file_is_named(mine, code, message):
    with pytest.raises(ValueError, match=message):
        try_own_methods(Months(mine(code)))


@pytest.fixture(scope="module")
def small(task):
    return {"t": replace(task, n_source=200, n_labelled=100, n_unlabelled=100)}


@pytest.mark.slow
def test_the_file_and_its_neighbours_run_on_a_cluster(mine, small, tmp_path):
    (tmp_path / "beside_mine.py").write_text("def shift(rows):\n    return rows + 1")
    code = """import os
from beside_mine import shift
CALLER = os.getpid()
def move(source, target):
    return shift(source) if os.getpid() != CALLER else source
METHODS = {"mine": {"generator": False, "transport": move}}"""
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        there = compare(small, own_methods(mine(code)), 1, scheduler=cluster.scheduler_address)
    shifted = {"mine": {"generator": False, "transport": lambda source, target: source + 1}}
    pd.testing.assert_frame_equal(there.scores, compare(small, shifted, 1).scores)


@pytest.mark.parametrize(
    ("change", "fitted_again"),
    [
        ({"keep_mass": 0.6}, {"ROTDA", "Gen-ROTDA", "exact"}),
        ({"reg": 0.1}, {"Sinkhorn OTDA", "ROTDA", "Gen-OTDA", "Gen-ROTDA"}),
        ({"generator_steps": 3}, {"MMD adaptation", "Gen-OTDA", "Gen-ROTDA"}),
        ({"target_weight": 3.0}, {*METHODS, "exact"} - {"Anchor-only", "Source-only"}),
    ],
)
def test_only_the_methods_that_use_a_setting_are_fitted_again(
    small, monkeypatch, change, fitted_again
):
    def scores(change, cache):
        methods = METHODS | {"exact": {"generator": False, "transport": "exact"}}
        methods = Settings(**{"generator_steps": 2} | change).applied_to(methods)
        return compare(small, methods, 1, n_jobs=1, cache=cache).scores

    scores({}, cache=True)
    fresh = scores(change, cache=False)
    ran, run_job = set(), jobs.run_job

    def spy(sample, test, estimators, *others):
        ran.update(estimators)
        return run_job(sample, test, estimators, *others)

    monkeypatch.setattr(jobs, "run_job", spy)
    monkeypatch.setattr(sys.modules["genrotda.study.compare"], "_package_is_edited", lambda: False)
    pd.testing.assert_frame_equal(scores(change, cache=True), fresh)
    assert ran == fitted_again


def test_an_exact_plan_is_not_taken_from_a_sinkhorn_one(small):
    exact = {"exact": {"generator": False, "transport": "exact", "keep_mass": 1.0}}
    alone = compare(small, exact, 1, n_jobs=1, cache=False).summary()
    beside = compare(small, {"ROTDA": METHODS["ROTDA"]} | exact, 1, n_jobs=1, cache=False).summary()
    assert beside.mae["exact"] == alone.mae["exact"]
