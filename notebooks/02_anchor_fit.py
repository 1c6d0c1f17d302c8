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
# # 02 The anchor and its residual
#
# **How much of the demand do place and time explain, and what is left to carry over from last
# year?**
#
# *Reads* the trip files. *Writes* the figures `02_*` and the table `anchor`.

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

from genrotda.method.anchor import default_anchor, fit_anchor
from genrotda.show import plots
from genrotda.show.page import Page, say
from genrotda.study.context import Study

study = Study.of(globals())
page = Page(out, study.label, study.origin.simulated)
task, sample = study.main, study.sample(seed=0)

# %% [markdown]
# ## Counts on a log scale
#
# > **Paper.** The method works on $z = \log(1 + y)$, where $y$ is the number of trips.
#
# On that scale, "twice as busy" is roughly the same step at a small station as at a large one, and
# a zero stays a zero.

# %%
figure, (raw, logged) = plots.panels(2, 2.9)
share = task.labelled.trips.value_counts(normalize=True)
raw.vlines(share.index, 0, share, plots.TARGET, lw=3)
logged.vlines(np.log1p(share.index), 0, share, plots.TARGET, lw=3)
raw.set(xlabel="y (trips)", ylabel="share of station-hours")
logged.set(xlabel="z = log(1 + y)")
alt = "The share of station-hours with each count, on the plain and on the log scale."
page.figure(figure, "02_counts", "The target's counts on the labelled days", alt)

# %% [markdown]
# The long tail on the left is pulled in on the right, so a few busy hours cannot rule a squared
# loss.
#
# ## Fit the anchor
#
# > **Paper.** The anchor $a$ is fitted on the labelled **target** rows, from the stable features
# > $A$ alone. Only its residual $r$ is adapted:
#
# $$z = a(A) + r$$
#
# The hope is that the anchor takes up what is particular to this year, such as its level, and that
# the residual follows a rule that lasts: *if the last hours were busier than usual, this one will
# be too*.
#
# > **Our choice.** A random forest. Any scikit-learn regressor can take its place.


# %%
def stable(rows: pd.DataFrame) -> np.ndarray:
    return rows[task.stable].to_numpy(float)


z = np.log1p(sample.labelled.trips.to_numpy())
anchor, held_out = fit_anchor(default_anchor(), stable(sample.labelled), z, seed=0)
say(f"The anchor saw {len(z):,} rows of `{', '.join(task.stable)}`. {task.position_note}")

# %% [markdown]
# We look at it on the unlabelled days. Their counts are hidden from the method, but we may use them
# to check it, and so the test days stay untouched.


# %%
def with_residual(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(z=np.log1p(rows.trips), anchor=anchor.predict(stable(rows)))
    return rows.assign(r=rows.z - rows.anchor)


old, new = with_residual(task.source), with_residual(task.unlabelled)

# %%
figure, (by_hour, by_station) = plots.panels(2)
hourly = new.groupby(new.hour.dt.hour)[["z", "anchor"]].mean()
by_hour.plot(hourly.z, color=plots.TARGET, label="observed")
by_hour.plot(hourly.anchor, "--", color=plots.GREY, label="anchor")
by_hour.set(xlabel="hour of the day", ylabel="mean z")
by_hour.legend()
means = new.groupby("station_id")[["z", "anchor"]].mean()
plots.cloud(by_station, means.to_numpy(), plots.TARGET, "stations")
by_station.axline((0, 0), slope=1, color=plots.GREY, lw=1)
by_station.set(xlabel="a station's observed mean z", ylabel="its mean anchor value")
alt = "Observed and anchor means by hour of the day, and against each other by station."
page.figure(figure, "02_anchor", "What the anchor explains", alt)

# %%
explained = 1 - new.r.var() / new.z.var()
say(f"""On the left, compare the shape and the level of the two daily curves. On the right, a perfect
anchor would put every station on the line; this one had about {len(z) / len(means):.1f} labels for
each station. In all it explains **{explained:.0%}** of the variance of z on days it never saw.""")

# %% [markdown]
# ## A trap: residuals that are too small
#
# Step 4 learns from the residuals of the labelled rows, which are the very rows that the anchor was
# fitted on. Compare their size with the size on other days.

# %%
residuals = {
    "labelled rows, in-sample": z - anchor.predict(stable(sample.labelled)),
    "labelled rows, held out": z - held_out,
    "later target days": new.r,
    "source month": old.r,
}
sizes = pd.DataFrame(
    [{"rows": name, "mean": np.mean(r), "spread": np.std(r)} for name, r in residuals.items()]
)
page.table(sizes, "anchor", digits=3)

# %% [markdown]
# The first spread is smaller than the second, because a forest partly remembers its own rows. A
# predictor trained on those residuals would learn corrections that are too timid.
#
# > **Our choice.** Each labelled row's anchor value comes from trees that did not see that row
# > (*out-of-bag*). For other regressors it comes from five-fold cross-fitting.
#
# ## What is left, in both years
#
# The same anchor is applied to the source, so the source's residual is $r = z - a(A)$ too.

# %%
figure, (spread, rule) = plots.panels(2)
for rows, name, look in (old, "source", "-"), (new, "target", "--"):
    colour = plots.SOURCE if name == "source" else plots.TARGET
    spread.hist(
        rows.r,
        bins=40,
        range=(-2, 2.5),
        density=True,
        histtype="step",
        color=colour,
        ls=look,
        lw=1.5,
    )
    surprise = rows.mean_3 - rows.anchor
    groups = pd.qcut(surprise, 15, duplicates="drop")
    rule.plot(
        surprise.groupby(groups).mean(),
        rows.r.groupby(groups).mean(),
        look,
        color=colour,
        marker="o",
        label=name,
    )
spread.set(xlabel="residual r", ylabel="density")
rule.set(xlabel="the last 3 hours against the anchor: mean_3 − a(A)", ylabel="mean residual r")
plots.legend_below(figure, rule)
alt = "Histograms of the residual, and its mean against recent demand, in both years."
page.figure(figure, "02_residuals", "What is left in the residuals", alt)

# %%
slopes = [np.polyfit(rows.mean_3 - rows.anchor, rows.r, 1)[0] for rows in (old, new)]
say(f"""The right panel is the rule that we hope to carry over. A straight line through it has the
slope **{slopes[0]:.2f}** in the source and **{slopes[1]:.2f}** in the target. The closer the two
curves are, the more the source can teach as it is, and the less there is to adapt.""")

# %% [markdown]
# ## Exercises
#
# **1.** Swap the forest for a straight line, `Ridge()`. How much of the variance does that anchor
# explain, and why?
#
# <details><summary>Solution</summary>
#
# ```python
# from sklearn.linear_model import Ridge
#
# line, _ = fit_anchor(Ridge(), stable(sample.labelled), z, seed=0)
# print(1 - (new.z - line.predict(stable(new))).var() / new.z.var(), explained)
# ```
#
# One sine and one cosine draw a single daily hump, so a line cannot show two rush hours. Nor can it
# find a busy spot in the middle of the map.
#
# </details>

# %% [markdown]
# **2.** Give the anchor four times as many labels. How much more does it explain?
#
# <details><summary>Solution</summary>
#
# ```python
# more = study.sample(n_labelled=4 * n_labelled).labelled
# richer, _ = fit_anchor(default_anchor(), stable(more), np.log1p(more.trips.to_numpy()), seed=0)
# print(1 - (new.z - richer.predict(stable(new))).var() / new.z.var(), explained)
# ```
#
# More labels let the forest tell neighbouring stations apart. It never reaches 1: weather and
# chance are not in $A$.
#
# </details>

# %% [markdown]
# ## The answer

# %%
say(f"""With {len(z):,} labels, place and time explain {explained:.0%} of the variance of z. What is
left follows the last three hours with a slope of {slopes[0]:.2f} last year and {slopes[1]:.2f} this
year. The next two notebooks adapt the features behind that rule.""")
