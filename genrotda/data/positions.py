"""One position for each station: from a list of stations if there is one, else from its trips."""

import json
import re

import numpy as np
import pandas as pd

from genrotda.data import limits, values
from genrotda.data.archives import File
from genrotda.data.records import Rows
from genrotda.data.tables import Table


def read_stations(table: Table) -> pd.DataFrame:
    """`station_id`, `lat` and `lng`."""
    frames = [
        pd.DataFrame(values.coordinates(batch["lat"], batch["lng"])).assign(
            station_id=list(map(values.station_id, batch["station_id"].to_pylist()))
        )
        for batch in table
    ]
    if not frames:
        raise ValueError("has a header but no rows.")
    return pd.concat(frames)


def read_feed(file: File) -> pd.DataFrame:
    """A GBFS `station_information` feed. Some operators' trips use its `short_name` as the id."""
    with file.open() as content:
        text = content.read(limits.MAX_FEED_BYTES + 1)
    limits.check(len(text), limits.MAX_FEED_BYTES, "bytes in a feed")
    try:
        feed = pd.DataFrame(json.loads(text)["data"]["stations"], dtype=object)
        stations = pd.DataFrame({"lat": feed["lat"], "lng": feed["lon"]}, dtype=float)
        stations["station_id"] = feed["station_id"].map(str)
        if "short_name" in feed:  # from version 3 on, a list of translations
            names = [n[0]["text"] if isinstance(n, list) else str(n) for n in feed["short_name"]]
            stations["short_name"] = names
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"is not a GBFS station_information feed ({error!r}).") from error
    return stations


def from_trips(rows: Rows, ids: list[str]) -> pd.DataFrame:
    """The median position of each station that has rows, by its number, sorted by `station_id`."""
    observed = pd.DataFrame({name: rows.pop(name) for name in ("lat", "lng")}, copy=False)
    stations = observed.groupby(rows["station"]).median()
    stations["station_id"] = pd.array(ids, "str")[stations.index]
    return stations.sort_values("station_id")


def from_list(ids: pd.Series, listed: pd.DataFrame) -> pd.DataFrame:
    """Each id's position in a list of stations; NaN if it is not there."""
    found = [_look_up(ids, listed, name) for name in ("station_id", "short_name") if name in listed]
    return max(found, key=lambda positions: positions.lat.count())


def _look_up(ids: pd.Series, listed: pd.DataFrame, name: str) -> pd.DataFrame:
    places = listed.groupby(name)[["lat", "lng"]].median()
    exact = places.reindex(ids).set_axis(ids.index)
    # A spreadsheet or pandas makes 43 of 043. That is a match, unless 43 is a station too.
    spare = places[~places.index.isin(ids)].rename(index=_as_number)
    spare = spare[~spare.index.duplicated(keep=False)]
    return exact.fillna(spare.reindex(ids.map(_as_number)).set_axis(ids.index))


def _as_number(station: str) -> str:
    if not re.fullmatch(r"[0-9]{1,12}([.,][0-9]{1,3})?", station):
        return station
    return np.format_float_positional(float(station.replace(",", ".")))
