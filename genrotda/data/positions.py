"""One position for each station: from a list of stations if there is one, else from its trips."""

import json

import pandas as pd

from genrotda.data import limits, values
from genrotda.data.archives import File
from genrotda.data.ids import as_text, station_id, with_same_ids
from genrotda.data.records import Rows
from genrotda.data.tables import Table


def read_stations(table: Table) -> pd.DataFrame:
    """`station_id`, `lat` and `lng`."""
    frames = [
        pd.DataFrame(values.coordinates(batch["lat"], batch["lng"])).assign(
            station_id=list(map(station_id, batch["station_id"].to_pylist()))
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
        stations["station_id"] = as_text(feed["station_id"])
        if "short_name" in feed:  # from version 3 on, a list of translations
            names = feed["short_name"].explode().groupby(level=0).first()
            stations["short_name"] = as_text(
                names.map(lambda n: n["text"] if type(n) is dict else n)
            )
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"is not a GBFS station_information feed ({error!r}).") from error
    return stations


def from_trips(rows: Rows, ids: list[str]) -> pd.DataFrame:
    """The median position of each station that has rows, by its number, sorted by `station_id`."""
    observed = pd.DataFrame({name: rows.pop(name) for name in ("lat", "lng")}, copy=False)
    stations = observed.groupby(rows["station"]).median()
    stations["station_id"] = pd.array(ids, "str")[stations.index]
    return stations.sort_values("station_id")


def with_ids_of(stations: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    """The list, with the ids that `stations` uses. A feed has two kinds to choose from."""
    choices = []
    for name in listed.columns.intersection(["station_id", "short_name"]):
        own, choice = with_same_ids(stations, listed.assign(station_id=listed[name]))
        as_theirs = dict(zip(own.station_id, stations.station_id, strict=True))
        choice["station_id"] = choice.station_id.map(as_theirs).fillna(choice.station_id)
        choices.append(choice[["station_id", "lat", "lng"]])
    found = [
        choice.station_id.where(choice.station_id.isin(stations.station_id)) for choice in choices
    ]
    matches = [ids.count() for ids in found]
    if not found[0].equals(found[-1]) and min(matches) > max(matches) / 2:
        raise ValueError(
            "The ids of the trips match both station_id and short_name in the feed, and these are "
            "different stations. Choose one: pass genrotda.read_stations(<feed>, 'short_name') or "
            "read_stations(<feed>, 'station_id') in its place, or save that table as CSV."
        )
    return choices[matches.index(max(matches))].query("station_id != ''")


def from_list(stations: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    """Each station's position in a list of stations; NaN if it is not there."""
    places = with_ids_of(stations, listed).groupby("station_id").median()
    return places.reindex(stations.station_id).set_axis(stations.index)
