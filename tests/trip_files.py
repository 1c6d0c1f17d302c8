"""Small trip files, for the reader's tests."""

import io
import zipfile

import pandas as pd

HEADER = "ride_id,started_at,ended_at,start_station_id,start_station_name,start_lat,start_lng"
LEGACY = "tripduration,starttime,stoptime,start station id,end station id,bikeid"


def trip(ride, start="2025-03-13 08:10:00", station="A", seconds=600, lat=40.7, name="Main St"):
    end = pd.Timestamp(start) + pd.Timedelta(seconds=seconds)
    return f"{ride},{start},{end},{station},{name},{lat},-74.0"


def text(rows, header=HEADER):
    return "\n".join([header, *rows]) + "\n"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def counts(demand):
    rows = demand[demand.trips > 0]
    return {(row.station_id, f"{row.hour:%Y-%m-%d %H}"): row.trips for row in rows.itertuples()}


CLEAN = [trip("r1"), trip("r2"), trip("r3", "2025-03-14 17:59:59", "B")]
RIGHT = {("A", "2025-03-13 08"): 2, ("B", "2025-03-14 17"): 1}
