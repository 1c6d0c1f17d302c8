"""A simulated city, written as trips in Citi Bike's layout. None of it is real."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from genrotda.data.files import is_sound_zip
from genrotda.data.values import skipped_hours

SIZES = {"jc": (40, 36_000), "nyc": (2_200, 3_000_000)}  # stations, and trips a month in 2026
_PART_ROWS = 1_000_000
_MARK = "tripdata-simulated"  # in the name of every simulated file
_TIMEZONE = "America/New_York"


def simulate_demand(month: str, stations: int, trips: int, seed: int = 0) -> pd.DataFrame:
    """Counts with commuting peaks, weather, yearly growth and new stations."""
    period = pd.Period(month, "M")
    city = np.random.default_rng(seed)
    north, east = city.normal(size=(2, stations))
    size = np.exp(city.normal(0, 0.5, stations) - 0.25 * (north**2 + east**2))
    homes = 1 / (1 + np.exp(city.normal(0, 0.5, stations) - 2 * north))  # share of morning riders
    opened = np.where(city.random(stations) < 0.7, 0, city.integers(2022, 2027, stations))

    rng = np.random.default_rng([seed, period.year, period.month])
    hours = pd.date_range(period.start_time, periods=24 * period.days_in_month, freq="h", unit="us")
    hours = hours[~skipped_hours(hours, _TIMEZONE)]
    clock, weekend = hours.hour.to_numpy(), hours.day_of_week >= 5

    def peak(at: float, width: float) -> np.ndarray:
        return np.exp(-0.5 * ((clock - at) / width) ** 2)

    commute = homes[:, None] * peak(8, 1) + (1 - homes[:, None]) * peak(17.5, 1.4)
    shape = 0.03 + np.where(weekend, peak(14, 3.5), 2 * commute + 0.5 * peak(14, 4.5))
    days = period.days_in_month
    weather = rng.lognormal(0, 0.15, days) * np.where(rng.random(days) < 0.15, 0.4, 1)
    rate = shape * (size * rng.lognormal(0, 0.15, stations))[:, None] * weather[hours.day - 1]
    running = np.flatnonzero(opened <= period.year)
    rate = rate[running] * rng.gamma(8, 1 / 8, (len(running), len(hours)))
    rate *= trips * 0.85 ** np.clip(2026 - period.year, 0, 8) / rate.sum()
    station, reach = running.repeat(len(hours)), 0.0012 * stations**0.5
    demand = pd.DataFrame(
        {
            "station_id": pd.array([f"SIM{n:04}" for n in range(stations)]).take(station),
            "hour": np.tile(hours, len(running)),
            "trips": rng.poisson(rate).ravel(),
            "lat": 40.73 + reach * north[station],
            "lng": -74.04 + reach * east[station],
        }
    )
    demand.attrs["timezone"] = _TIMEZONE
    return demand


def is_simulated(file_name: str) -> bool:
    return _MARK in file_name


def write_simulated_month(
    folder: Path, month: str, stations: int, trips: int, seed: int = 0
) -> Path:
    """Write one month as a zip of CSV parts, unless it is there already."""
    stem = f"{month.replace('-', '')}-citibike-{_MARK}"
    path = folder / f"{stem}.zip"
    if is_sound_zip(path):
        return path
    demand = simulate_demand(month, stations, trips, seed)
    rng = np.random.default_rng([seed, int(month.replace("-", ""))])
    rows = rng.permutation(np.arange(len(demand)).repeat(demand.trips))
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = folder / f".{stem}.part"
    with zipfile.ZipFile(unfinished, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, first in enumerate(range(0, len(rows), _PART_ROWS), 1):
            with archive.open(f"{stem}_{number}.csv", "w") as part:
                starts = demand.iloc[rows[first : first + _PART_ROWS]]
                pyarrow.csv.write_csv(_trips(starts, rng), part)
    return unfinished.replace(path)


def _trips(starts: pd.DataFrame, rng: np.random.Generator) -> pa.Table:
    count = len(starts)
    ends = starts.iloc[rng.permutation(count)]
    started = starts.hour.to_numpy("M8[ms]") + rng.integers(0, 3_600_000, count).astype("m8[ms]")
    lasted = (1000 * rng.lognormal(6.1, 0.9, count)).astype("m8[ms]")
    start_id, end_id = (pa.array(rows.station_id).cast(pa.string()) for rows in (starts, ends))
    ride_ids = np.frombuffer(rng.bytes(8 * count).hex().upper().encode(), "S16")
    bikes, riders = pa.array(["classic_bike", "electric_bike"]), pa.array(["casual", "member"])
    return pa.table(
        {
            "ride_id": pa.array(ride_ids).cast(pa.string()),
            "rideable_type": bikes.take(rng.integers(0, 2, count)),
            "started_at": started,
            "ended_at": started + lasted,
            "start_station_name": pc.binary_join_element_wise("Simulated St", start_id, " & "),
            "start_station_id": start_id,
            "end_station_name": pc.binary_join_element_wise("Simulated St", end_id, " & "),
            "end_station_id": end_id,
            "start_lat": (starts.lat.to_numpy() + rng.normal(0, 2e-5, count)).round(8),
            "start_lng": (starts.lng.to_numpy() + rng.normal(0, 2e-5, count)).round(8),
            "end_lat": ends.lat.to_numpy().round(8),
            "end_lng": ends.lng.to_numpy().round(8),
            "member_casual": riders.take(np.sign(rng.integers(0, 4, count))),
        }
    )
