"""Known results on published files. Skipped unless GENROTDA_REAL_DATA names their folder."""

import re

import numpy as np
import pandas as pd
import pytest

from genrotda import DemandForecaster, read_demand
from genrotda.data.ids import without_strays
from genrotda.study.tasks import active, make_task

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("year", "expected"),
    [
        (2021, (17_123, 0, 0, 208, 16_915)),
        (2022, (51_671, 0, 0, 891, 50_780)),
        (2024, (65_581, 0, 68, 1_244, 64_269)),
        (2025, (73_293, 4, 0, 0, 73_289)),
    ],
)
def test_jersey_city(real_data, year, expected):
    demand = read_demand(list(real_data.glob(f"citibike/JC-{year}03*")), f"{year}-03")
    fates = "rows read", "another month", "no start station", "too short", "trips counted"
    assert tuple(demand.attrs["account"][fate] for fate in fates) == expected
    assert demand.trips.sum() == expected[-1]
    strays, closed = (6, 184) if year == 2024 else (0, 0)
    assert len(demand.attrs["stray_stations"]) == strays
    assert len(without_strays(demand)) == 743 * (demand.station_id.nunique() - strays) - closed


def test_other_layouts(real_data):
    expected = pd.read_csv(real_data / "formats/expected.tsv", sep="\t", index_col="file")
    assert len(expected) > 5
    for name, right in expected.iterrows():
        zone = "Europe/Oslo" if name.startswith("oslo") else None
        demand = read_demand(real_data / "formats" / name, min_seconds=0, timezone=zone)
        hours = demand.hour[demand.trips > 0]
        rows = demand.attrs["account"]["rows read"]
        assert [rows, demand.trips.sum(), str(hours.min()), str(hours.max())] == list(right), name


def test_counts_keep_closed_days_unobserved(real_data):
    assert 23 not in set(read_demand(real_data / "counts", "2026-02").hour.dt.day)
    new_york = read_demand(real_data / "nyc")
    assert (new_york.station_id.nunique(), new_york.trips.sum()) == (2_131, 2_152_306)
    assert new_york.hour.nunique() == 27 * 24 - 1


def test_the_forecaster_on_the_main_task(real_data):
    months = [read_demand(real_data / "citibike", month) for month in ("2024-03", "2025-03")]
    old, new = map(active, months)
    test = new.day >= 15
    assert test.sum() == len(make_task("", *months).test) == 33_864
    predicted = DemandForecaster().fit(old, new[~test]).predict(new)[test]
    trips = new.trips[test]
    assert (predicted["median"] - trips).abs().mean() <= 0.731
    assert np.sqrt(((predicted["mean"] - trips) ** 2).mean()) <= 1.30
    assert predicted["mean"].sum() == pytest.approx(trips.sum(), rel=0.03)
    assert trips.between(predicted.low, predicted.high).mean() >= 0.88


def test_the_awkward_cases(real_data, monkeypatch):
    monkeypatch.chdir(real_data / "cases")
    cases = pd.read_csv("expected.tsv", sep="\t", keep_default_na=False)
    refused = []
    for case in cases.itertuples():
        try:
            demand = read_demand(case.file, **eval(f"dict({case.keywords})"))
        except ValueError as error:
            refused.append((case.file, case.right, re.search("'trips'|<time>", str(error))[0]))
            continue
        hours = demand.hour[demand.trips > 0].dt.strftime("%F %H:%M")
        found = demand.trips.sum(), demand.station_id.nunique(), hours.min(), hours.max()
        assert found == (case.trips, case.stations, case.first_hour, case.last_hour), case.file
    assert refused == [
        ("long-counts.csv", "count or refuse", "'trips'"),
        ("ecobici-cdmx.csv", "count or refuse", "<time>"),
    ]


def test_real_quiet_hours_keep_their_zeros(real_data):
    """The only long silences of the whole system are two snowstorms, and one night in Oslo."""
    gaps = []
    for file in sorted(real_data.glob("citibike/*.parquet")):
        demand = read_demand(file)
        assert demand.trips.sum() == pd.read_parquet(file).trips.sum()
        regular = without_strays(demand)
        assert len(regular) > 0.94 * regular.station_id.nunique() * regular.hour.nunique()
        gaps += demand.attrs["gaps"]
    for month in "2021-12", "2022-12":
        gaps += read_demand(real_data / "oslo", month, timezone="Europe/Oslo").attrs["gaps"]
    days = {gap[:10] for gap in gaps if "clock change" not in gap}
    assert days == {"2021-12-02", "2026-01-25", "2026-02-22"}


def test_more_awkward_cases(real_data, monkeypatch):
    monkeypatch.chdir(real_data / "more-cases")
    cases = pd.read_csv("expected.tsv", sep="\t", keep_default_na=False, index_col="file")
    with pytest.raises(ValueError, match="dayfirst"):
        read_demand("london-2023-month-first.csv")
    cases.loc["london-2023-month-first.csv", "keywords"] = "dayfirst=False"
    for case in cases.itertuples():
        demand = read_demand(case.Index, **eval(f"dict({case.keywords})"))
        hours = demand.hour[demand.trips > 0].dt.strftime("%F %H:%M")
        found = demand.trips.sum(), demand.station_id.nunique(), hours.min(), hours.max()
        assert found == (case.trips, case.stations, case.first_hour, case.last_hour), case.Index
        assert len(demand) == int(case.table_rows or len(demand))
