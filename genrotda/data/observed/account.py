"""Say what was not observed, and why."""

import json
from typing import Any

import numpy as np
import pandas as pd

from genrotda.data.observed.stations import REASONS
from genrotda.data.observed.system import runs

_SYSTEM_REASONS = ("clock change", "no data", "outage", "unfinished hour", "stray date")
_HOUR = pd.Timedelta(hours=1)


def describe(reason: pd.Series, absent: np.ndarray) -> dict[str, Any]:
    """The demand table's `attrs`, from each hour's reason and each station's absences."""
    gaps = _gaps(reason)
    hours = gaps.groupby("reason").hours.sum()
    unobserved = {name: int(hours.get(name, 0)) * len(absent) for name in _SYSTEM_REASONS}
    for number, name in enumerate(REASONS[1:], 1):
        unobserved[name] = int((absent == number).sum())

    months = reason.index.to_period("M")
    stray_months = months[reason == "stray date"].unique().difference(months[reason == ""])
    return {
        "unobserved": unobserved,
        "gaps": [f"{g.first:%Y-%m-%d %H:%M}, {g.hours} h: {g.reason}" for g in gaps.itertuples()],
        "stray_months": list(stray_months.astype(str)),
    }


def list_silences(silent: np.ndarray, stations: pd.DataFrame, hours: pd.DatetimeIndex) -> str:
    """The zeros that were taken for a station's absence: its id, and their first and last hour.

    As one text in JSON, because pandas copies `attrs` at every step.
    """
    found = [
        (station, str(hours[first]), str(hours[after - 1]))
        for station, flags in zip(stations.station_id, silent, strict=True)
        for first, after in zip(*runs(flags), strict=True)
    ]
    return json.dumps(found)


def _gaps(reason: pd.Series) -> pd.DataFrame:
    """Each stretch in which the whole system is unobserved: its `first` hour, `hours`, `reason`."""
    # Silence counts between the observed days, and not on the way to a stray date.
    observed = reason.index[reason == ""]
    on_their_days = reason.index.normalize().isin(observed.normalize())
    between = (reason.index > observed[0]) & (reason.index < observed[-1])
    days_without = reason.index[:-1][np.diff(reason.index) > _HOUR] + _HOUR
    days_without = days_without[(days_without > observed[0]) & (days_without < observed[-1])]
    reason = reason[on_their_days | between | (reason == "stray date")]
    reason = pd.concat([reason, pd.Series("no data", days_without)]).sort_index()

    table = pd.DataFrame({"first": reason.index, "reason": reason.to_numpy()})
    table["hours"] = (table["first"].diff().shift(-1) // _HOUR).where(
        table["first"].isin(days_without), 1
    )
    table = table.astype({"hours": int})
    jumps = table["first"] != (table["first"] + table.hours * _HOUR).shift()
    stretch = (jumps | (table.reason != table.reason.shift())).cumsum()
    gaps = table.groupby(stretch).agg({"first": "first", "hours": "sum", "reason": "first"})
    return gaps[gaps.reason != ""]
