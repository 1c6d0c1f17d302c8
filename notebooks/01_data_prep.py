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
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 01 From trips to station-hours
#
# **What exactly do we predict, and how does it change from one year to the next?**
#
# An operator publishes one row for each trip. The paper predicts departures per station and hour. A
# wrong count here would spoil every figure after it, so we begin by accounting for every row.
#
# *Reads* the trip files. *Writes* the figures `01_*` and the tables `row_account`, `periods` and
# `split`.

# %% tags=["parameters"]
# Data and outputs; docs/running.md describes each parameter.
data = ""  # a folder of trip files; empty downloads them
out = ""  # empty writes to runs/interactive
simulated = False
system = "jc"
month = 3
years = [2021, 2022, 2023, 2024, 2025, 2026]
timezone = ""
# The protocol
min_seconds = 60
min_trips = 10
unlabelled_from = 8
test_from = 15
n_source = 4000
n_labelled = 500
n_unlabelled = 1000
seeds = 10
# The method
keep_mass = 0.8
reg = 0.05
target_weight = 2.0
# Workers
n_jobs = -1
scheduler = ""

# %%
import numpy as np
import pandas as pd

from genrotda.show import plots
from genrotda.show.page import Page, as_text, say
from genrotda.study import shift
from genrotda.study.context import Study
from genrotda.study.features import TRANSFER

study = Study.of(globals())
page = Page(out, study.label, study.origin.simulated)

# %% [markdown]
# ## Which months are at hand
#
# The paper uses Citi Bike's trips of each March from 2021 to 2026. Our main task is the latest pair
# of adjacent years that the data holds or, if there is none, the latest pair two years apart.

# %%
missing = "; ".join(f"{when} ({as_text(why)})" for when, why in study.missing.items())
say(f"""At hand: {", ".join(study.demand)}. Missing: {missing or "none"}.
The main task is **{study.label}**.""")

# %% [markdown]
# ## Every row accounted for
#
# `read_demand` reads the files and counts each trip once, in the local hour in which it started. A
# row that is left out is counted under the first reason that applies.
#
# > **Our choice.** Trips shorter than `min_seconds` are dropped. Citi Bike removes trips of under a
# > minute from its own files since mid-2024, so keeping the earlier ones would fake a shift.

# %%
account = shift.accounts(study.demand)
page.table(account, "row_account")

# %%
dropped = account.drop(["rows read", "rows counted", "trips counted"]).sum(axis=1)
read = account.loc["rows read"].sum()
assert read == dropped.sum() + account.loc["rows counted"].sum()
reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped[dropped > 0].items())
say(f"Of {read:,} rows, {dropped.sum() / read:.1%} were left out ({reasons or 'none at all'}).")

# %% [markdown]
# ## The demand table
#
# The result has one row for each station and hour, **zeros included**: an hour without a departure
# is an observation too. Two things are not zeros, and get no row. One is the hour that daylight
# saving skips. The other is a day without any trip in the whole system, which means that it was
# closed or that the data is missing.

# %%
page.table(shift.describe(study.demand), "periods", digits=2)

# %% [markdown]
# Look at the share of zeros and at the mean. These are small counts, so much of any model's error
# will be the luck of who happens to come.
#
# ## Where the stations are

# %%
before, after = (study.demand[when] for when in study.pairs[-1])
stations = shift.compare_stations(before, after)
figure, ax = plots.panels(height=5)
plots.station_map(ax, stations)
alt = "Stations by longitude and latitude, sized by trips and marked as kept, new or gone."
page.figure(figure, "01_station_map", "Stations, with areas in proportion to their trips", alt)
say(f"{shift.overlap_note(stations)} {study.main.position_note}")

# %% [markdown]
# Marks differ widely in size: a few stations carry much of the demand. A station that is new has no
# past of its own, and one that is gone has no rows in the later year.
#
# ## The shift between years
#
# Two things can change: how much people ride, and when.

# %%
figure, (by_day, by_hour) = plots.panels(2)
for (when, demand), dashes in zip(study.demand.items(), ["-", "--", "-.", ":"] * 30, strict=False):
    per_day = demand.groupby(demand.hour.dt.day).trips.sum()
    by_day.plot(per_day.reindex(range(1, per_day.index.max() + 1)), dashes, label=when)
    weekdays = demand[demand.hour.dt.day_of_week < 5]
    by_hour.plot(weekdays.groupby("hour").trips.sum().groupby(lambda at: at.hour).mean(), dashes)
by_day.set(xlabel="day of the month", ylabel="trips per day", ylim=0)
by_hour.set(xlabel="hour of a weekday", ylabel="trips per hour", ylim=0)
plots.legend_below(figure, by_day, 6)
alt = "Trips per day, and mean trips by hour of a weekday, with one line for each year."
page.figure(figure, "01_shift", "Demand in each year", alt, label=study.place)

# %%
per_day = after.groupby(after.hour.dt.day).trips.sum()
growth = per_day.mean() / before.groupby(before.hour.dt.day).trips.sum().mean() - 1
say(f"""On the main task, trips per day change by
**{growth:+.0%}** from source to target. Set that against the
jumps on the left: within the target month alone, days range from {per_day.min():,} to
{per_day.max():,} trips.""")

# %% [markdown]
# ## Features
#
# > **Paper.** There are two kinds. *Stable* features $A$ (position, hour, day of the week) mean the
# > same in every year. *Transfer* features $T$ are the ones to adapt.
#
# > **Our choice.** $A$ puts hour and weekday on a circle, with a sine and a cosine, so that 23:00
# > lies next to 00:00, and it marks weekends. $T$ is $\log(1 + x)$ of five counts $x$: the
# > station's counts 1, 2 and 24 hours earlier (the *lags* `lag_1`, `lag_2`, `lag_24`), and its
# > means over the last 3 and 24 hours (`mean_3`, `mean_24`). So the task is to predict **one hour
# > ahead**.


# %%
def share_up_to(values: pd.Series) -> pd.Series:
    return values.round(2).value_counts(normalize=True).sort_index().cumsum()


task = study.main
known = pd.concat([task.labelled, task.unlabelled])
figure, axes = plots.panels(len(TRANSFER), 2.9, sharey=True)
for ax, name in zip(axes, TRANSFER, strict=True):
    ax.plot(share_up_to(task.source[name]), color=plots.SOURCE, label="source", ds="steps-post")
    ax.plot(share_up_to(known[name]), "--", color=plots.TARGET, label="target", ds="steps-post")
    ax.set(title=name, xlabel="log(1 + trips)", ylim=(0, 1.02))
axes[0].set(ylabel="share of rows up to here")
plots.legend_below(figure, axes[0])
alt = "Cumulative distributions of the five transfer features in the source and the target."
page.figure(figure, "01_features", "The transfer features in both years", alt)

# %%
gap = (known[TRANSFER].mean() - task.source[TRANSFER].mean()) / task.source[TRANSFER].std()
say(f"""The space between each pair of curves is the shift that the method sets out to remove. It is
widest for `{gap.abs().idxmax()}`, whose mean moves by **{gap.abs().max():.2f} standard
deviations**. The steps are there because counts are whole numbers.""")

# %% [markdown]
# ## The split
#
# > **Paper.** The target has a few labelled rows, and more unlabelled ones.
#
# > **Our choice.** The target month is split by time, so that no test row reaches a fit. Its first
# > day only supplies lags. The experiments keep the stations with at least `min_trips` trips before
# > the test days. Each *seed* draws new samples; the test rows are always all used.

# %%
roles = {"labelled": task.labelled, "unlabelled": task.unlabelled, "test": task.test}
figure, ax = plots.panels(height=2.9)
for (role, rows), colour in zip(
    roles.items(), [plots.MOVED, plots.TARGET, plots.GREY], strict=True
):
    trips = rows.groupby("day").trips.sum()
    ax.bar(trips.index, trips, color=colour, label=role)
ax.set(xlabel="day of the target month", ylabel="trips per day")
plots.legend_below(figure, ax)
alt = "Trips per day of the target month, coloured as labelled, unlabelled and test days."
page.figure(figure, "01_split", "The target month, split by time", alt)

# %% [markdown]
# The labels all come from the first days. If those were unusually wet or fine, the anchor inherits
# that.

# %%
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
    split.rows, [n_source, n_labelled, n_unlabelled, len(task.test)]
)
page.table(split, "split")

# %% [markdown]
# One thing is odd here, and you should know it. The lags of the "unlabelled" rows are themselves
# past counts, so whoever has those features also has the labels. Few labels is the paper's premise,
# not an operator's situation. [Notebook 10](10_beyond_the_paper.ipynb) drops it.
#
# ## The answer

# %%
say(f"""We predict departures one hour ahead in {len(task.test):,} station-hours, which average
{task.test.trips.mean():.2f} trips and of which {(task.test.trips == 0).mean():.0%} are zero.
Between the two years, the features move by at most {gap.abs().max():.2f} standard deviations.""")
