"""Known results on published files. Skipped unless GENROTDA_REAL_DATA names their folder."""

import numpy as np
import pandas as pd
import pytest

from genrotda import DemandForecaster, read_demand
from genrotda.study.tasks import active, make_task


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
    assert len(demand) == 743 * demand.station_id.nunique()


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
    assert (predicted["median"] - trips).abs().mean() <= 0.735
    assert np.sqrt(((predicted["mean"] - trips) ** 2).mean()) <= 1.30
    assert predicted["mean"].sum() == pytest.approx(trips.sum(), rel=0.03)
    assert trips.between(predicted.low, predicted.high).mean() >= 0.88
