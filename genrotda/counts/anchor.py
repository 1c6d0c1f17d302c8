"""The anchor: each station's usual week, as a product of factors that both years share.

    usual trips = the city's hour × the station's size × its habits × what changed this year

A factor is its group's counted trips over those that all the other factors expect, pulled towards
1. The factors are updated in turn, for a few rounds.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from genrotda.counts.poisson import A_MONDAY, DAY, ONE_HOUR, WEEK, shrunk

LAGS = ["lag_1", "lag_2", "lag_24", "mean_3", "mean_24"]
LARGEST_LAG = 20  # as log(1 + count): no station has so many trips
HOURS_AGO = {"ago_1": 1, "ago_2": 2, "ago_3": 3, "ago_24": 24}
ROUNDS = 8
# Three ways to cut the day into bands of 6 hours, each 2 hours later than the last. Hours that are
# close share more bands, so a station's habits change smoothly over the day.
BANDS = {"band_0": 0, "band_2": 2, "band_4": 4}

# For each kind of factor: what forms its groups, and its pull towards 1, in trips. The pulls were
# chosen on months up to 2024. Halving or doubling one changes little.
PULLS: dict[tuple[str, ...], float] = {
    ("target",): 1,
    ("weekend", "hour"): 1,
    # Each date and each single hour. These stand in for its weather, and are not kept. They come
    # before the finer ones, so that one rainy Saturday does not pass for a habit of Saturdays.
    ("date",): 20,
    ("time",): 40,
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


def as_counts(X: pd.DataFrame) -> pd.DataFrame:
    """Each row's `time`, in wall-clock hours from a Monday's midnight, and its lags in trips."""
    lags = np.expm1(X[LAGS].astype(float).clip(upper=LARGEST_LAG))
    third = 3 * lags.mean_3 - lags.lag_1 - lags.lag_2
    columns = {
        "time": (X.hour.dt.tz_localize(None) - A_MONDAY) // ONE_HOUR,
        "ago_1": lags.lag_1,
        "ago_2": lags.lag_2,
        "ago_3": third.clip(lower=0),  # it can fall below 0 after an hour that was not observed
        "ago_24": lags.lag_24,
        "last_day": DAY * lags.mean_24,
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def known_counts(rows: pd.DataFrame, lags_as_labels: bool) -> pd.DataFrame:
    """A row for each station-hour whose count is known, even if several rows reveal it.

    A row's lags are the labels of earlier hours. So even an unlabelled row reveals four counts.
    """
    where = rows[["target", "station"]]
    parts = [where.assign(time=rows.time, trips=rows.trips).dropna()]
    if lags_as_labels:
        for column, hours in HOURS_AGO.items():
            parts.append(where.assign(time=rows.time - hours, trips=rows[column]))
    return pd.concat(parts).drop_duplicates(["target", "station", "time"])


def fit_usual_week(rows: pd.DataFrame, stations: int, lags_as_labels: bool) -> Anchor:
    """Stations are numbered from 0. One that has no rows gets the city's average."""
    counts = known_counts(rows, lags_as_labels)
    anchor = Anchor(np.ones((2, stations, WEEK)), np.isin(range(stations), counts.station))

    # For each kind of factor: the group of each cell of the week, and of each count.
    dates, hours = pd.factorize(counts.time // DAY)[0], pd.factorize(counts.time)[0]
    weather: dict[tuple[str, ...], np.ndarray] = {("date",): dates, ("time",): hours}
    of_week = {kind: _groups(kind, anchor.week.shape) for kind in PULLS if kind not in weather}
    cell = counts.target, counts.station, counts.time % WEEK
    of_counts = weather | {kind: groups[cell] for kind, groups in of_week.items()}
    factors = {kind: np.ones(len(counts)) for kind in weather}
    factors |= {kind: np.ones(groups.max() + 1) for kind, groups in of_week.items()}

    trips, expected = counts.trips.to_numpy(), np.ones(len(counts))
    for _ in range(ROUNDS):
        for kind, pull in PULLS.items():
            group, factor = of_counts[kind], factors[kind]
            expected /= factor[group]
            counted = np.bincount(group, trips, len(factor))
            by_the_others = np.bincount(group, expected, len(factor))
            factor[:] = shrunk(counted, by_the_others, pull)
            expected *= factor[group]
    for kind, groups in of_week.items():
        anchor.week *= factors[kind][groups]

    if lags_as_labels:  # a day's total tells a station's size far better than five of its hours do
        days = rows.assign(usual=anchor.usual_total(rows, DAY))
        totals = days.groupby(["target", "station"], as_index=False)[["last_day", "usual"]].sum()
        size = shrunk(totals.last_day.to_numpy(), totals.usual.to_numpy(), pull=5)
        anchor.week[totals.target, totals.station] *= size[:, None]
    return anchor


def _groups(kind: tuple[str, ...], shape: tuple[int, ...]) -> np.ndarray:
    """The number of the group that each cell of the week is in."""
    target, station, time = np.indices(shape, sparse=True)
    weekday, hour = np.divmod(time, DAY)
    traits = {"target": target, "station": station, "weekday": weekday, "hour": hour}
    traits["weekend"] = weekday // 5
    for band, start in BANDS.items():
        traits[band] = (hour + start) % DAY // 6

    chosen = [traits[name] for name in kind]
    numbers = np.ravel_multi_index(chosen, [trait.max() + 1 for trait in chosen])
    return np.broadcast_to(numbers, shape)
