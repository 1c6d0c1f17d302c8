# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: -jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 01 From trips to station-hours
#
# **What exactly do we predict, and how does it change from one year to the next?**
#
# An *operator*, the company that runs the bikes, publishes one row for each trip. The paper predicts
# departures per station and hour (a *station-hour*). A wrong count here would make every later result
# wrong, so we first check what happens to every row.
#
# *Reads* the trip files. *Writes* the figures `01_*` and the tables `example_*`, `row_account`,
# `unobserved`, `periods` and `split`.
#
# In the code, `months` holds the demand table of each month.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as month = 6 or years = [2024, 2025].
data: str = ""  # a folder of trip files; empty downloads them
min_seconds: float = 60.0  # shorter trips are dropped
unlabelled_from: int = 8  # the target's first unlabelled day
test_from: int = 15  # the target's first test day

# %%
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from genrotda import read_demand, show, study
from genrotda.data import write_simulated_month
from genrotda.show import say

settings = study.read_parameters(globals())
months = study.Months(settings)
page = show.Page(settings.out, months.label(), months.simulated)

# %% [markdown]
# ## One morning at one station
#
# We follow a few rows all the way: from trips, to counts, to features. We are not allowed to
# republish real trips, so **the rows in this section are simulated**. They have the real files' layout.
#
# **Trips.** Each row is one ride. In the code, `trips` is this table, `counts` is what `read_demand`
# makes of it, and `morning` is the six hours that we look at.

# %% tags=["hide-input"]
with TemporaryDirectory() as folder:
    file = write_simulated_month(Path(folder), "2025-06", stations=1, trips=600)
    trips = pd.read_csv(file, parse_dates=["started_at", "ended_at"]).sort_values("started_at")
    counts = read_demand(file, min_seconds=60)

morning = pd.date_range("2025-06-03 05:00", periods=6, freq="h")
trips["hour"] = trips.started_at.dt.floor("h")
trips["seconds"] = (trips.ended_at - trips.started_at).dt.total_seconds().round(1)
shown = trips.loc[trips.hour.isin(morning), ["start_station_id", "started_at", "seconds"]]
shown = shown.set_axis(["station_id", "start", "seconds"], axis=1)
shown["start"] = shown.start.dt.floor("s")

# %%
caption = "The trips of one morning at one station."
page.table(shown.assign(data="simulated"), "example_trips", caption, show.TOY, digits=1)

# %% [markdown]
# **Counts.** We drop rides of under a minute, and count the rest by the hour in which they start.
# An hour without a ride gets a 0. `read_demand` does the same for whole files.

# %%
by_hand = trips[trips.seconds >= 60].groupby("hour").size().reindex(morning, fill_value=0)
counted = counts[counts.hour.isin(morning)].set_index("hour")
assert list(by_hand) == list(counted.trips)

# %%
caption = "The same morning, as trips per hour."
page.table(
    counted[["station_id", "trips"]].assign(data="simulated"), "example_counts", caption, show.TOY
)

# %% [markdown]
# **Features.** A model predicts `trips` from what was known before that hour. A *lag* is an earlier
# count: `lag_1` is the row above, and `lag_24` is the same hour yesterday. `mean_3` is the mean of
# the three rows above. The models get each of these counts $x$ as $\log(1 + x)$.

# %%
features = study.add_features(counts).set_index("hour").loc[morning]
one_hour_earlier = counts.set_index("hour").trips.shift(1).loc[morning]
assert np.allclose(features.lag_1, np.log1p(one_hour_earlier))
shown = features[["trips", *study.TRANSFER, "hour_sin", "hour_cos"]].rename_axis("hour")

# %%
caption = "The label and the features of those hours."
page.table(shown.assign(data="simulated"), "example_features", caption, show.TOY, digits=2)

# %% [markdown]
# Follow one count down the table: a 1 in `trips` comes back as $\log 2 = 0.69$, in `lag_1` one row
# later and in `lag_2` two rows later. The simulated example ends here.

# %% [markdown]
# ## Which months we have
#
# The paper uses Citi Bike's trips of each March from 2021 to 2026. A *task* is a pair of them: a
# source and a later target. Our *main task* is the latest pair of adjacent years in the data or, if
# there is none, the latest pair two years apart. Its *shift*, the change in the data from source to
# target, may be too small to see. So notebooks 02 to 04 build the method on the *lesson task*: the
# pair whose demand changed most.

# %%
missing = "; ".join(f"{when} ({show.as_text(why)})" for when, why in months.missing.items())
say(f"""Found: {", ".join(months.demand)}. Missing: {missing or "none"}.
The main task is **{show.as_text(months.label())}**, and the lesson task is **{months.lesson.name}**.""")

# %% [markdown]
# ## Every row accounted for
#
# `read_demand` reads the files and counts each trip once, in the local hour in which it started. A
# row that is left out is counted under the first reason that applies.
#
# > **Our choice.** Trips shorter than `min_seconds` are dropped. Citi Bike removes trips of under a
# > minute from its own files since mid-2024, so keeping the earlier ones would create a false shift.

# %%
account = show.accounts(months.demand)

# %%
caption = "Rows of the files: read, left out for each reason, and counted."
page.table(account, "row_account", caption, months.place)

# %%
dropped = account.drop(["rows read", "rows counted", "trips counted"]).sum(axis=1)
read = account.loc["rows read"].sum()
assert read == dropped.sum() + account.loc["rows counted"].sum()
read -= dropped.pop("another month")  # one file may hold many months
reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped[dropped > 0].items())
say(
    f"Of these months' {read:,} rows, {dropped.sum() / read:.1%} were left out ({reasons or 'none at all'})."
)

# %% [markdown]
# ## The demand table
#
# The result has one row for each station and hour, **zeros included**: an hour without a departure
# is an observation too. But a file lists only trips, so a *silence* (hours with no trip)
# can also be a *gap* (missing data): the recording system was not working,
# or the station was not there. A zero in its place would teach the models that nobody
# wanted a bike.
#
# > **Our choice.** A silence is a gap if so many trips were expected in it that chance cannot explain
# > it. It then gets no row. A quiet night keeps its zeros, because few trips were expected anyway.

# %%
caption = "Station-hours that were not observed, by the reason."
page.table(show.unobserved(months.demand), "unobserved", caption, months.place)
say(show.gaps_note(months.demand))

# %% [markdown]
# "Clock change" is the hour that daylight saving skips. A "stray station" belongs to a
# neighbouring system, and has only a trip or two in these files. This is what remains:

# %%
caption = "The demand table of each month."
page.table(show.describe(months.demand), "periods", caption, months.place, digits=2)

# %% [markdown]
# Look at the share of zeros and at the mean. The smaller the counts, the more of any model's error
# is random noise, which no model can predict.
#
# ## Where the stations are

# %%
earlier, later = months.tables(months.main_name)
mapped = show.compare_stations(earlier, later)
figure, ax = show.panels(height=5)
show.station_map(ax, mapped)
alt = "Stations by longitude and latitude, sized by trips and marked as kept, new or gone."
page.figure(figure, "01_station_map", "Stations, with areas in proportion to their trips", alt)
say(f"{show.overlap_note(mapped)} {months.main.position_note}")

# %% [markdown]
# Compare the marks' sizes: often a few stations carry much of the demand. A station that is new has no
# past of its own, and one that is gone has no rows in the later year.
#
# ## The shift between years
#
# Two things can change: how much people ride, and when.

# %%
figure, (by_day, by_hour) = show.panels(2)
for (when, demand), dashes in zip(months.demand.items(), cycle(["-", "--", "-.", ":"])):
    per_day = demand.groupby(demand.hour.dt.day).trips.sum()
    by_day.plot(per_day.reindex(range(1, per_day.index.max() + 1)), dashes, label=when)
    weekdays = demand[demand.hour.dt.day_of_week < 5]
    per_hour = weekdays.groupby("hour").trips.sum()
    by_hour.plot(per_hour.groupby(per_hour.index.hour).mean(), dashes)
by_day.set(xlabel="day of the month", ylabel="trips per day", ylim=0)
by_hour.set(xlabel="hour of a weekday", ylabel="trips per hour", ylim=0)
show.legend_below(figure, by_day, 6)
alt = "Trips per day, and mean trips by hour of a weekday, with one line for each year."
page.figure(figure, "01_shift", "Demand in each year", alt, label=months.place)


# %%
def trips_per_day(demand: pd.DataFrame) -> pd.Series:
    return demand.groupby(demand.hour.dt.day).trips.sum()


def growth(name: str) -> float:
    source, target = months.tables(name)
    return trips_per_day(target).mean() / trips_per_day(source).mean() - 1


changes = " and ".join(f"**{growth(name):+.0%}** in {name}" for name in months.lesson_and_main)
say(f"""Trips per day change by {changes}. Compare that with the jumps in the first plot: within the main
task's target month alone, days range from {trips_per_day(later).min():,} to
{trips_per_day(later).max():,} trips.""")

# %% [markdown]
# ## Features
#
# > **Paper.** There are two kinds. *Stable* features $A$ (position, hour, day of the week) mean the
# > same in every year. *Transfer* features $T$ are the ones to adapt.
#
# > **Our choice.** $A$ puts hour and weekday on a circle, with a sine and a cosine, so that 23:00
# > lies next to 00:00, and it marks weekends. $T$ is the five lags and means from the example
# > above. So the task is to predict **one hour ahead**.
#
# How far do these features move? The first plot shows `mean_24` in the lesson task, by its cumulative
# distribution function (CDF): the share of the rows that lie at or below each value.


# %% tags=["hide-input"]
def cdf(values: pd.Series, points: np.ndarray) -> list[float]:
    return [(values <= point).mean() for point in points]


pairs = months.lesson_and_main
shifts = pd.DataFrame({name: pair.feature_shift() for name, pair in pairs.items()})

# %%
figure, (left, right) = show.panels(2, 3.8)
lesson = months.lesson
both = pd.concat([lesson.source, lesson.labelled, lesson.unlabelled])
points = np.linspace(0, both.mean_24.max(), 200)
old = cdf(lesson.source.mean_24, points)
new = cdf(pd.concat([lesson.labelled, lesson.unlabelled]).mean_24, points)
left.fill_between(points, old, new, color="#dddddd")
left.plot(points, old, color=show.SOURCE, label="source")
left.plot(points, new, "--", color=show.TARGET, label="target")
left.set(title=lesson.name, xlabel="mean_24, as log(1 + trips)", ylabel="CDF")
left.legend(loc="lower right")
for name, marker, colour in zip(pairs, "os", ["black", "#999999"], strict=False):
    right.plot(shifts[name], shifts.index, marker, color=colour, markersize=10, label=name)
right.axvline(0, color="black", lw=0.8)
right.set(title="All five features", xlabel="shift of the mean (standard deviations)")
right.invert_yaxis()
show.legend_below(figure, right)
alt = "The CDF of one feature in source and target, and how far each feature's mean moves."
page.figure(figure, "01_features", "The transfer features in both years", alt, label=months.place)

# %%
gaps = shifts.abs()
widest = " ".join(
    f"In {name} it is largest for `{gap.idxmax()}`, whose mean moves by "
    f"**{gap.max():.2f} standard deviations**."
    for name, gap in gaps.items()
)
say(f"""The grey area between the two curves is the shift that the method tries to remove. The dots
measure it for every feature: the farther from zero, the larger the shift. {widest}""")

# %% [markdown]
# ## The split
#
# > **Paper.** The target has a few labelled rows, and more unlabelled ones.
#
# > **Our choice.** The target month is split by time, so that no test row is used in training. Its
# > first day only supplies lags. The experiments keep the stations with at least `min_trips` (by
# > default 10) trips: in the source on any days, and in the target before the test days. A *seed* is
# > a number that fixes all random choices. Each seed draws new training samples; the test rows are
# > always all used.

# %%
task = months.main
roles = {"labelled": task.labelled, "unlabelled": task.unlabelled, "test": task.test}
figure, ax = show.panels(height=3.2)
for (role, rows), colour in zip(roles.items(), [show.MOVED, show.TARGET, show.GREY], strict=True):
    per_day = trips_per_day(rows)
    ax.bar(per_day.index, per_day, color=colour, label=role)
ax.set(xlabel="day of the target month", ylabel="trips per day")
show.legend_below(figure, ax)
alt = "Trips per day of the target month, coloured as labelled, unlabelled and test days."
page.figure(figure, "01_split", "The target month, split by time", alt)

# %% [markdown]
# The labels all come from the first days. If those were unusually rainy or sunny, the anchor's
# predictions will be too low or too high.

# %% tags=["hide-input"]
pools = {"source": task.source, **roles}
split = pd.DataFrame(
    {
        "days": [f"{rows.day.min()} to {rows.day.max()}" for rows in pools.values()],
        "stations": [rows.station_id.nunique() for rows in pools.values()],
        "rows": [len(rows) for rows in pools.values()],
    },
    pd.Index(pools, name="role"),
)
split["used per seed"] = np.minimum(
    split.rows, [task.n_source, task.n_labelled, task.n_unlabelled, len(task.test)]
)

# %%
caption = "The days and rows of each part of the data."
page.table(split, "split", caption)

# %% [markdown]
# One thing is odd here, and you should know it. The lags of the "unlabelled" rows are themselves
# past counts, so whoever has those features also has the labels. The paper assumes few labels,
# but an operator has them all. [Notebook 10](10_beyond_the_paper.ipynb) drops that assumption.
#
# ## The answer

# %%
say(f"""We predict departures one hour ahead in {len(task.test):,} station-hours, which average
{task.test.trips.mean():.2f} trips and of which {(task.test.trips == 0).mean():.0%} are zero.
On the main task, the features move by at most {gaps[task.name].max():.2f} standard deviations.""")

# %% [markdown]
# **Next:** [02 The anchor and its residual](02_anchor_fit.ipynb)
