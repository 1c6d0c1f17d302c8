"""The anchor: each station's usual week, as a product of factors that both years share.

    usual trips = the city's hour × the station's size × its habits × what changed this year

A factor is its group's counted trips over those that all the other factors expect, pulled towards
1. The factors are updated in turn, for a few rounds.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from genrotda.counts.poisson import shrunk
from genrotda.counts.revealed import known_counts

WEEK = 168
ROUNDS = 8
# Three ways to cut the day into bands of 6 hours, each 2 hours later than the last. Hours that are
# close share more bands, so a station's habits change smoothly over the day.
BANDS = {"band_0": 0, "band_2": 2, "band_4": 4}

# For each kind of factor: what forms its groups, and its pull towards 1, in trips. The pulls were
# chosen on months up to 2024. Halving or doubling one changes little.
Kinds = dict[tuple[str, ...], float]
BROAD: Kinds = {("target",): 1, ("weekend", "hour"): 1}
FINE: Kinds = {
    # The city's hour, more finely
    ("weekday", "hour"): 100,
    ("target", "weekend", "hour"): 200,
    # The station's size, and its change
    ("station",): 2,
    ("station", "target"): 5,
    # Its habits, and their change
    ("station", "weekend", "hour"): 100,
    **{("station", band): 120 for band in BANDS},
    **{("station", "weekend", band): 60 for band in BANDS},
    **{("station", "target", "weekend", band): 200 for band in BANDS},
}
DATE_PULL, HOUR_PULL, SIZE_PULL = 20, 40, 5


@dataclass
class Anchor:
    week: np.ndarray  # the usual trips by target (0 or 1), station and hour of the week
    has_seen: np.ndarray  # for each station, whether any row of it was in the fit

    def usual(self, rows: pd.DataFrame, hours_ago: int = 0) -> np.ndarray:
        return self.week[rows.target, rows.station, (rows.time - hours_ago) % WEEK]

    def usual_total(self, rows: pd.DataFrame, hours: int) -> np.ndarray:
        """The usual trips over the last `hours` hours before each row."""
        totals = np.zeros_like(self.week)
        for ago in range(1, hours + 1):
            totals += np.roll(self.week, ago, axis=2)
        return totals[rows.target, rows.station, rows.time % WEEK]


class Factor(NamedTuple):
    group: np.ndarray  # the group that each known count is in
    values: np.ndarray  # one for each group
    pull: float


def fit_anchor(rows: pd.DataFrame, stations: int, lags_as_labels: bool) -> Anchor:
    """Stations are numbered from 0. One that has no rows gets the city's average."""
    counts = known_counts(rows, lags_as_labels)
    shape = 2, stations, WEEK
    cell = counts.target, counts.station, counts.time % WEEK
    groups, factors = {}, {}
    for kind, pull in (BROAD | FINE).items():
        groups[kind] = _groups(kind, shape)
        factors[kind] = Factor(groups[kind][cell], np.ones(groups[kind].max() + 1), pull)

    # Each date and hour has a factor too, which stands in for its weather and is not kept. These
    # come before the fine ones, so that one rainy Saturday does not pass for a habit of Saturdays.
    weather = [_one_for_each(counts.time // 24, DATE_PULL), _one_for_each(counts.time, HOUR_PULL)]
    in_turn = [*(factors[kind] for kind in BROAD), *weather, *(factors[kind] for kind in FINE)]
    _fit_in_turn(counts.trips.to_numpy(), in_turn)

    anchor = Anchor(np.ones(shape), has_seen=np.isin(range(stations), counts.station))
    for kind, factor in factors.items():
        anchor.week *= factor.values[groups[kind]]
    return _resized(anchor, rows) if lags_as_labels else anchor


def _fit_in_turn(trips: np.ndarray, factors: list[Factor]) -> None:
    """Update each factor's values in place, while the others stay as they are."""
    expected = np.ones(len(trips))
    for _ in range(ROUNDS):
        for group, values, pull in factors:
            expected /= values[group]
            counted = np.bincount(group, trips, len(values))
            by_the_others = np.bincount(group, expected, len(values))
            values[:] = shrunk(counted, by_the_others, pull)
            expected *= values[group]


def _groups(kind: tuple[str, ...], shape: tuple[int, int, int]) -> np.ndarray:
    """The number of the group that each cell of the week is in."""
    target, station, time = np.indices(shape, sparse=True)
    weekday, hour = np.divmod(time, 24)
    traits = {"target": target, "station": station, "weekday": weekday, "hour": hour}
    traits["weekend"] = weekday // 5
    for band, start in BANDS.items():
        traits[band] = (hour + start) % 24 // 6

    chosen = [traits[name] for name in kind]
    numbers = np.ravel_multi_index(chosen, [trait.max() + 1 for trait in chosen])
    return np.broadcast_to(numbers, shape)


def _one_for_each(period: pd.Series, pull: float) -> Factor:
    group, periods = pd.factorize(period)
    return Factor(group, np.ones(len(periods)), pull)


def _resized(anchor: Anchor, rows: pd.DataFrame) -> Anchor:
    """A day's total tells a station's size far better than five of its hours do."""
    days = rows.assign(usual=anchor.usual_total(rows, 24))
    totals = days.groupby(["target", "station"], as_index=False)[["last_day", "usual"]].sum()
    size = np.ones(anchor.week.shape[:2])
    size[totals.target, totals.station] = shrunk(totals.last_day, totals.usual, SIZE_PULL)
    return replace(anchor, week=anchor.week * size[:, :, None])
