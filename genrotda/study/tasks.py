"""The protocol: two demand tables become a task."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from genrotda.data.ids import check_demand, with_same_ids, without_strays
from genrotda.study.features import CALENDAR, LAG_NAME, TRANSFER, add_features, locate
from genrotda.study.samples import HIDDEN, Task
from genrotda.study.settings import DEFAULT, Protocol


def make_task(
    name: str,
    before: pd.DataFrame,
    after: pd.DataFrame,
    protocol: Protocol = DEFAULT,
    anchor_features: Sequence[str] | None = None,
    transfer_features: Sequence[str] | None = None,
) -> Task:
    """Give two demand tables their features, and split the later one by time."""
    chosen = [*(anchor_features or []), *(transfer_features or [])]
    more_lags = [lag for lag in chosen if LAG_NAME.fullmatch(lag) and lag not in before]
    lags = list(dict.fromkeys(TRANSFER + more_lags))
    check_demand(before, f"{name}: before")
    check_demand(after, f"{name}: after")
    before, after = with_same_ids(before, after)
    source = _prepare(before, f"{name}: before", lags, protocol.min_trips, until_day=None)
    target = _prepare(after, f"{name}: after", lags, protocol.min_trips, protocol.test_from - 1)
    places, note = locate(source, target)
    source, target = (
        add_features(rows.assign(**{c: rows.station_id.map(places[c]) for c in places}), lags)
        for rows in (source, target)
    )

    unlabelled_from, test_from = protocol.unlabelled_from, protocol.test_from
    task = Task(
        name,
        source=source,
        labelled=target[target.day < unlabelled_from],
        unlabelled=target[target.day.between(unlabelled_from, test_from - 1)],
        test=target[target.day >= test_from],
        stable=list(anchor_features or [*places, *CALENDAR]),
        transfer=list(transfer_features or TRANSFER),
        position_note=note,
        n_source=protocol.n_source,
        n_labelled=protocol.n_labelled,
        n_unlabelled=protocol.n_unlabelled,
    )
    _check_task(task, protocol)
    return task


def _prepare(
    demand: pd.DataFrame, name: str, lags: list[str], min_trips: int, until_day: int | None
) -> pd.DataFrame:
    if taken := [column for column in ["day", "size", *CALENDAR, *lags] if column in demand]:
        raise ValueError(
            f"{name} has columns that the protocol makes itself: {taken}. Rename them."
        )
    rows = active(demand, min_trips, until_day)
    if rows.empty:
        when = f" before day {until_day + 1}" if until_day else ""
        raise ValueError(f"{name}: no station has {min_trips} trips{when}.")
    rows = rows.reset_index(drop=True)
    return rows.assign(lat=rows.get("lat", np.nan), lng=rows.get("lng", np.nan))


def _check_task(task: Task, protocol: Protocol) -> None:
    roles = ("source", "labelled", "unlabelled", "test")
    if empty := [role for role in roles if getattr(task, role).empty]:
        raise ValueError(
            f"{task.name}: no {' and no '.join(empty)} rows. Once its longest lag is known, the "
            f"later period needs days before day {protocol.unlabelled_from} (unlabelled_from), "
            f"from there to day {protocol.test_from - 1}, and from day {protocol.test_from} on."
        )
    if one_sided := set(task.source) ^ set(task.test):
        raise ValueError(f"{task.name}: only one of the two tables has {sorted(one_sided)}.")
    offered = list(task.test.drop(columns=HIDDEN).select_dtypes(["number", "bool"]))
    if absent := [column for column in task.stable + task.transfer if column not in offered]:
        raise ValueError(
            f"{task.name}: {absent} cannot be features. Features are numbers: "
            f"{', '.join(offered)}, or any lag_N or mean_N."
        )
    keys = ["station_id", "hour"]
    if not task.source[keys].merge(task.test[keys]).empty:
        raise ValueError(f"{task.name}: before holds test rows of after. The two must not overlap.")


def day_number(demand: pd.DataFrame) -> pd.Series:
    """1 on the period's first day. A period that opens with closed days starts on the 1st."""
    first = demand.hour.min().normalize()
    if first.day <= 3 and demand.hour.max().to_period("M") == first.to_period("M"):
        first = first.replace(day=1)
    return (demand.hour - first).dt.days + 1


def active(
    demand: pd.DataFrame,
    min_trips: int = DEFAULT.min_trips,
    until_day: int | None = DEFAULT.test_from - 1,
) -> pd.DataFrame:
    """The stations with `min_trips` up to `until_day`, with a `day` and a `size` column.

    A source has no test days, so all its days count: pass None.
    `size` is 0, 1 or 2: the third of the stations that this one is in, by its trips.
    """
    demand = without_strays(demand)
    day = day_number(demand)
    counted = demand if until_day is None else demand[day <= until_day]
    early = counted.groupby("station_id").trips.sum()
    early = early[early >= min_trips]
    size = (3 * (early.rank(method="first") - 1) // max(len(early), 1)).astype(int)
    rows = demand.assign(day=day)[demand.station_id.isin(early.index)]
    return rows.assign(size=rows.station_id.map(size))
