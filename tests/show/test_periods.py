from genrotda import read_demand
from genrotda.data.simulate import simulate_demand, write_simulated_month
from genrotda.show.tables import compare_stations, overlap_note


def test_renumbered_stations_are_reported(two_marches):
    before, after = two_marches
    assert "low" not in overlap_note(compare_stations(before, after))
    renumbered = compare_stations(before, after.assign(station_id="new " + after.station_id))
    assert set(renumbered.status) == {"new", "gone"}
    assert "overlap is low" in overlap_note(renumbered)


def test_the_simulated_city_grows_and_its_files_hold_its_counts(tmp_path):
    first, last = (simulate_demand(month, 30, 9000) for month in ("2021-03", "2026-03"))
    assert last.trips.sum() > 1.5 * first.trips.sum()
    assert set(compare_stations(first, last).status) == {"both periods", "new"}
    path = write_simulated_month(tmp_path, "2026-03", 30, 9000)
    columns = ["station_id", "hour", "trips"]
    assert (read_demand(path, min_seconds=0)[columns] == last[columns]).all(axis=None)
