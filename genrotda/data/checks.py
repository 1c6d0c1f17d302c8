"""Check that a table is a demand table, as `read_demand` gives it."""

import numpy as np
import pandas as pd

from genrotda.data.ids import as_text
from genrotda.data.observed.listed import FEW_ONES


def check_demand(demand: pd.DataFrame, name: str) -> None:
    """Raise a `ValueError` that calls the table `name`."""
    if not isinstance(demand, pd.DataFrame) or not {"station_id", "hour", "trips"} <= set(demand):
        raise ValueError(f"{name} must be a table of station_id, hour and trips; see read_demand.")
    if demand.empty:
        raise ValueError(f"{name} is empty.")
    trips = demand.trips.astype(float)
    # A long table has few different ids and hours, so we check those and not every row.
    station, ids = pd.factorize(demand.station_id, use_na_sentinel=False)
    hour, hours = pd.factorize(demand.hour, use_na_sentinel=False)
    if not pd.api.types.is_datetime64_dtype(hours) or (hours != hours.floor("h")).any():
        raise ValueError(f"{name}.hour must hold whole local hours, without a time zone.")
    if not (np.isfinite(trips) & (trips >= 0) & (trips == trips.round())).all():
        raise ValueError(f"{name}.trips must be whole numbers from 0; leave out unobserved rows.")
    number, texts = pd.factorize(as_text(pd.Series(ids)))
    cells = np.sort(number[station] * len(hours) + hour)
    if "" in texts or not np.diff(cells).all():
        raise ValueError(f"{name} must have one row for each station and hour, with an id.")
    near_zero = trips.all() and (trips == 1).mean() >= FEW_ONES
    if near_zero and len(demand) < 0.9 * len(texts) * len(hours):
        raise ValueError(
            f"{name} lists only hours with trips. read_demand adds the zeros, for rows that are "
            "left out; it takes an empty count to be unknown."
        )


def without_strays(demand: pd.DataFrame) -> pd.DataFrame:
    """Leave out another system's stations, which have rows only for their few trips."""
    return demand[~demand.station_id.isin(demand.attrs.get("stray_stations", []))]
