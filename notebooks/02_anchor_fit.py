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
# # 02 The anchor and its residual
#
# **How much of the demand do place and time explain, and what is left to carry over from last
# year?**
#
# We build the paper's first step from scratch, on the lesson task of
# [notebook 01](01_data_prep.ipynb), and compare it with our Python package, `genrotda`.
#
# *Reads* the trip files. *Writes* the figures `02_*` and the table `anchor`.
#
# In the code, `task` is the lesson task. It has the rows `source`, `labelled`, `unlabelled` and `test`,
# and the names of the `stable` features. `task.draw(seed)` draws a sample of those rows.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
n_labelled: int = 500  # labelled target rows drawn for each seed

# %%
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from genrotda import show, study
from genrotda.method import default_anchor, fit_anchor, log_labels
from genrotda.show import answer, say

settings = study.read_parameters(globals())
months = study.Months(settings)
task = months.lesson
page = show.Page(settings.out, months.label(task.name), months.simulated)

# %% [markdown]
# ## Counts on a log scale
#
# > **Paper.** The method works on $z = \log(1 + y)$, where $y$ is the number of trips.
#
# On that scale, "twice as busy" is roughly the same step at a small station as at a large one, and
# a zero stays a zero.

# %%
figure, (raw, logged) = show.panels(2, 2.9)
share = task.labelled.trips.value_counts(normalize=True)
for ax, values in (raw, share.index), (logged, np.log1p(share.index)):
    ax.vlines(values, 0, share, show.TARGET, lw=3)
    ax.plot(values, share, "o", color=show.TARGET)
raw.set(xlabel="y (trips)", ylabel="share of station-hours")
logged.set(xlabel="z = log(1 + y)")
alt = "The share of station-hours with each count, on the plain and on the log scale."
page.figure(figure, "02_counts", "The target's counts on the labelled days", alt)

# %% [markdown]
# The first plot has a few very large counts. On the log scale, in the second plot, they are closer to
# the rest, so a few busy hours cannot dominate the squared error.
#
# ## The anchor
#
# > **Paper.** The anchor $a$ is fitted on the labelled **target** rows, from the stable features
# > $A$ alone. Only its residual $r$ is adapted:
#
# $$z = a(A) + r$$
#
# The hope is that the anchor learns what is special to this year, such as its mean demand, and that
# the residual follows the same rule in every year: *if the last hours were busier than usual, this
# one will be too*.
#
# > **Our choice.** `log_labels` computes $z$, and rounds it to four or five digits. Computers differ
# > in the 16th digit of a logarithm, and that is enough to change the models below. With the rounding,
# > [your computer gets the same results as ours](../docs/checking.md#the-same-digits-on-every-processor).


# %%
def stable(rows: pd.DataFrame) -> np.ndarray:
    return rows[task.stable].to_numpy(float)


labelled = task.draw(seed=0).labelled
A = stable(labelled)  # (rows, stable features)
z = log_labels(labelled.trips.to_numpy())  # (rows,)

# %%
say(f"The anchor gets {len(z):,} rows of `{', '.join(task.stable)}`. {task.position_note}")

# %% [markdown]
# ## A forest, tree by tree
#
# > **Our choice.** A random forest. Any scikit-learn regressor can take its place.
#
# A *regression tree* splits the rows again and again, by questions such as "is the latitude above
# 40.72?". It predicts the mean $z$ of the rows in each final group, or *leaf*.
#
# One tree *overfits*: it learns the noise in its rows too. A *forest* grows many different trees and
# averages them. Each tree gets a *bootstrap sample*: $n$ draws from the $n$ rows, with replacement.
# Some rows are drawn twice or more, and about a third are not drawn at all.


# %%
def grow_tree(A: np.ndarray, z: np.ndarray, seed: int) -> tuple[DecisionTreeRegressor, np.ndarray]:
    drawn = np.random.RandomState(seed).randint(len(z), size=len(z))
    times_drawn = np.bincount(drawn, minlength=len(z))
    # A leaf holds at least 6 rows, and each split chooses among a random 60% of the features.
    tree = DecisionTreeRegressor(min_samples_leaf=6, max_features=0.6, random_state=seed)
    tree.fit(A, z, sample_weight=times_drawn)
    return tree, times_drawn > 0


# %%
forest, in_bag = [], []
for seed in np.random.RandomState(0).randint(2**31 - 1, size=100):
    tree, saw_row = grow_tree(A, z, seed)
    forest.append(tree)
    in_bag.append(saw_row)
in_bag = np.array(in_bag)  # (trees, rows): did this tree see this row?


def anchor(A: np.ndarray) -> np.ndarray:
    return np.mean([tree.predict(A) for tree in forest], axis=0)


# %% [markdown]
# That is the whole anchor. We look at it on the unlabelled days. Their counts are hidden from the
# method, but we may use them to check it, and so the test days stay untouched.


# %%
def with_residual(rows: pd.DataFrame, anchor_values: np.ndarray) -> pd.DataFrame:
    z = np.log1p(rows.trips)
    return rows.assign(z=z, anchor=anchor_values, r=z - anchor_values)


old = with_residual(task.source, anchor(stable(task.source)))
new = with_residual(task.unlabelled, anchor(stable(task.unlabelled)))

# %%
figure, (by_hour, by_station) = show.panels(2, 3.8)
hourly = new.groupby(new.hour.dt.hour)[["z", "anchor"]].mean()
by_hour.plot(hourly.z, color=show.TARGET, label="observed")
by_hour.plot(hourly.anchor, "--", color=show.GREY, label="anchor")
by_hour.set(xlabel="hour of the day", ylabel="mean z")
show.legend_below(figure, by_hour)
means = new.groupby("station_id")[["z", "anchor"]].mean()
show.cloud(by_station, means.to_numpy(), show.TARGET, "stations")
by_station.axline((0, 0), slope=1, color=show.GREY, lw=1)
by_station.set(xlabel="a station's observed mean z", ylabel="its mean anchor value")
alt = "Observed and anchor means by hour of the day, and against each other by station."
page.figure(figure, "02_anchor", "What the anchor explains", alt)


# %%
def explained(rows: pd.DataFrame) -> float:
    return 1 - rows.r.var() / rows.z.var()


# %%
say(f"""In the first plot, compare the shape and the level of the two daily curves. In the second, a perfect
anchor would put every station on the line; this one had about {len(z) / len(means):.1f} labels for
each station. In all it explains **{explained(new):.0%}** of the variance of z on days it never saw.""")

# %% [markdown]
# ## A trap: residuals that are too small
#
# The method's last step learns from the residuals of the labelled rows. But the forest was grown on
# those very rows, and it partly remembers them. A predictor trained on such *in-sample* residuals
# would learn corrections that are too small.
#
# > **Our choice.** Each labelled row's anchor value is the mean of only those trees that did not
# > see the row. This is its *out-of-bag* value.

# %%
votes = np.array([tree.predict(A) for tree in forest])  # (trees, rows)
in_sample = votes.mean(axis=0)
out_of_bag = np.average(votes, axis=0, weights=~in_bag)

residuals = {
    "labelled rows, in-sample": z - in_sample,
    "labelled rows, out-of-bag": z - out_of_bag,
    "later target days": new.r,
    "source month": old.r,
}
sizes = pd.DataFrame(
    [{"rows": name, "mean": np.mean(r), "spread": np.std(r)} for name, r in residuals.items()]
)

# %%
caption = "The residuals of the anchor, on four sets of rows."
page.table(sizes, "anchor", caption, digits=3)

# %%
say(f"""The spread is the standard deviation of the residuals. In-sample it is
{1 - np.std(z - in_sample) / np.std(z - out_of_bag):.0%} smaller than out-of-bag, although the rows are
the same. Each out-of-bag value rests on about {(~in_bag).sum(axis=0).mean():.0f} of the
{len(forest)} trees.""")

# %% [markdown]
# ## Check against the package
#
# `fit_anchor` returns the same two things: the anchor, and each labelled row's *held-out* value: a
# prediction from a model that did not see that row. For a regressor without out-of-bag values, it
# fits five times, and leaves out a different fifth of the rows each time (*cross-fitting*). We drew
# our seeds as scikit-learn does, so even the trees should agree.

# %%
package_anchor, package_values = fit_anchor(default_anchor(), A, z, seed=0)
anchor_gap = np.abs(package_anchor.predict(stable(new)) - new.anchor).mean()
out_of_bag_gap = np.abs(package_values - out_of_bag).mean()
assert anchor_gap < 0.001 and out_of_bag_gap < 0.001

# %%
say(f"The anchors differ by {anchor_gap:.6f}, and the out-of-bag values by {out_of_bag_gap:.6f}.")

# %% [markdown]
# ## What is left, in both years
#
# The same anchor is applied to the source, so the source's residual is $r = z - a(A)$ too. Does it
# follow the same rule in both years? We plot it against how busy the last three hours were, compared
# with the anchor. The main task stands beside the lesson task.

# %%
both_years = {}
for name, pair in months.lesson_and_main.items():
    labels = pair.draw(seed=0).labelled
    their_z = log_labels(labels.trips.to_numpy())
    fitted, _ = fit_anchor(default_anchor(), stable(labels), their_z, seed=0)
    for year, rows in {"source": pair.source, "target": pair.unlabelled}.items():
        rows = with_residual(rows, fitted.predict(stable(rows)))
        both_years[name, year] = rows.assign(surprise=rows.mean_3 - rows.anchor)

# %%
figure, axes = show.panels(len(months.lesson_and_main), sharex=True, sharey=True, squeeze=False)
for ax, name in zip(axes[0], months.lesson_and_main, strict=True):
    for year, colour, line in ("source", show.SOURCE, "o-"), ("target", show.TARGET, "s--"):
        rows = both_years[name, year]
        groups = rows.groupby(pd.qcut(rows.surprise, 15, duplicates="drop"))
        ax.plot(groups.surprise.mean(), groups.r.mean(), line, color=colour, label=year)
    ax.set(title=name, xlabel="last 3 hours minus anchor: mean_3 − a(A)")
axes[0, 0].set(ylabel="mean residual r")
show.legend_below(figure, ax)
alt = "The mean residual against recent demand in source and target, with a panel for each task."
page.figure(figure, "02_residuals", "What is left in the residuals", alt, label=months.place)

# %%
slope = {key: np.polyfit(rows.surprise, rows.r, 1)[0] for key, rows in both_years.items()}
slopes = " ".join(
    f"In {name}, its slope is **{slope[name, 'source']:.2f}** in the source and "
    f"**{slope[name, 'target']:.2f}** in the target."
    for name in months.lesson_and_main
)
say(f"""This is the rule that we hope is the same in both years.
{slopes} The closer the two curves are, the more
the source can teach as it is, and the less there is to adapt.""")

# %% [markdown]
# ## Exercises
#
# Try each in a new cell first. Its solution and its answer are folded below it.
#
# **1.** How much of the variance does one tree explain, and how much do ten?

# %% jupyter={"source_hidden": true} tags=["solution"]
by_trees = {}
for count in 1, 10, 100:
    values = np.mean([tree.predict(stable(new)) for tree in forest[:count]], axis=0)
    by_trees[count] = explained(with_residual(new, values))
answer(f"""One tree explains **{by_trees[1]:.0%}**, ten explain **{by_trees[10]:.0%}**, and all 100 explain
{by_trees[100]:.0%}. A share below 0 is worse than a constant. The trees' errors are partly independent, so they cancel in the mean.""")

# %% [markdown]
# **2.** Swap the forest for a straight line, `Ridge()`. How much does that anchor explain, and why?

# %% jupyter={"source_hidden": true} tags=["solution"]
from sklearn.linear_model import Ridge

straight, _ = fit_anchor(Ridge(), A, z, seed=0)
by_line = explained(with_residual(new, straight.predict(stable(new))))
answer(f"""The line explains **{by_line:.0%}**, and the forest {explained(new):.0%}. One sine and one cosine
draw a single daily peak, so a line cannot show two rush hours. Nor can it find a busy place in the
middle of the map. But it overfits less, which helps when there are few labels.""")

# %% [markdown]
# ## The answer

# %%
say(f"""With {len(z):,} labels, place and time explain {explained(new):.0%} of the variance of z. What is
left follows the last three hours, with a slope of {slope[task.name, "source"]:.2f} in the source and
{slope[task.name, "target"]:.2f} in the target. The next two notebooks adapt the features behind that
rule.""")

# %% [markdown]
# **Next:** [03 The generator](03_generator.ipynb)
