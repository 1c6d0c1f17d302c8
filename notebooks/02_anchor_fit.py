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
# # 02 The anchor, and a first baseline
#
# **How much of the demand do place and time explain, and how well can we predict the rest without
# moving any row?**
#
# We build the paper's first and last step from scratch, on the lesson task of
# [notebook 01](01_data_prep.ipynb). Together they are a working method. **Change any of the code:** the
# last table shows its error beside that of our Python package, `genrotda`.
#
# *Reads* the trip files. *Writes* the figures `02_*` and the tables `anchor` and `lesson_baseline`.
#
# In the code, `task` is the lesson task. It has the rows `source`, `labelled`, `unlabelled` and `test`,
# and the names of the `stable` and the `transfer` features. `task.draw(seed)` draws a sample of those rows.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
n_labelled: int = 500  # labelled target rows drawn for each seed
target_weight: float = 2.0  # what a labelled target row counts, against 1 for a source row

# %%
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from genrotda import METHODS, GenROTDA, show, study
from genrotda.method import log_labels
from genrotda.show import answer, say

settings = study.read_parameters(globals())
months = study.Months(settings)
task = months.lesson
page = show.Page(settings.out, months.label(task.name), months.simulated, months.digits)
digits = page.digits - 1  # decimals that suit the size of the errors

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
# Look for the few very large counts in the first plot. On the log scale, in the second, they are closer to
# the rest, so a few busy hours cannot dominate the squared error.
#
# ## Step 1: the anchor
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
# > [your computer gets the same results as ours](../docs/check-the-results.md#the-same-digits-on-every-processor).
#
# ## A forest, tree by tree
#
# > **Our choice.** The anchor is a random forest. Any scikit-learn regressor can take its place.
#
# A *regression tree* splits the rows again and again, by questions such as "is it a
# weekend?". It predicts the mean $z$ of the rows in each final group, or *leaf*.
#
# One tree *overfits*: it learns the noise in its rows too. A *forest* grows many different trees and
# averages them. Each tree gets a *bootstrap sample*: $n$ draws from the $n$ rows, with replacement.
# Some rows are drawn twice or more, and about a third are not drawn at all.


# %%
def grow_forest(rows: pd.DataFrame, trees: int = 100) -> tuple[list, np.ndarray]:
    A = rows[task.stable].to_numpy(float)  # (rows, stable features)
    z = log_labels(rows.trips.to_numpy())  # (rows,)
    forest, in_bag = [], []
    for seed in np.random.RandomState(0).randint(2**31 - 1, size=trees):
        drawn = np.random.RandomState(seed).randint(len(z), size=len(z))
        times_drawn = np.bincount(drawn, minlength=len(z))
        # A leaf holds at least 6 rows, and each split chooses among a random 60% of the features.
        tree = DecisionTreeRegressor(min_samples_leaf=6, max_features=0.6, random_state=seed)
        forest.append(tree.fit(A, z, sample_weight=times_drawn))
        in_bag.append(times_drawn > 0)
    return forest, np.array(in_bag)  # (trees, rows): did this tree see this row?


def votes(forest: list, rows: pd.DataFrame) -> np.ndarray:
    A = rows[task.stable].to_numpy(float)
    return np.array([tree.predict(A) for tree in forest])  # (trees, rows)


def anchor(forest: list, rows: pd.DataFrame) -> np.ndarray:
    return votes(forest, rows).mean(axis=0)


labelled = task.draw(seed=0).labelled
forest, in_bag = grow_forest(labelled)

# %% [markdown]
# That is the whole anchor. We look at it on the unlabelled days. Their counts are hidden from the
# method, but we may use them to check it, and so the test days stay untouched.


# %%
def with_residual(rows: pd.DataFrame, anchor_values: np.ndarray) -> pd.DataFrame:
    z = np.log1p(rows.trips)
    return rows.assign(z=z, anchor=anchor_values, r=z - anchor_values)


def explained(rows: pd.DataFrame) -> float:
    """The share of the variance of z that the anchor explains."""
    return 1 - rows.r.var() / rows.z.var()


old = with_residual(task.source, anchor(forest, task.source))
new = with_residual(task.unlabelled, anchor(forest, task.unlabelled))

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
say(f"""In the first plot, compare the shape and the level of the two daily curves. In the second, a perfect
anchor would put every station on the line; this one had about {len(labelled) / len(means):.1f} labels for
each station. In all it explains **{explained(new):.0%}** of the variance of z on days it never saw.
{task.position_note}""")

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
def out_of_bag(forest: list, in_bag: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    may_vote = ~in_bag
    may_vote[:, in_bag.all(axis=0)] = True  # with very few trees, all may have seen a row
    return np.average(votes(forest, rows), axis=0, weights=may_vote)


z = log_labels(labelled.trips.to_numpy())
residuals = {
    "labelled rows, in-sample": z - anchor(forest, labelled),
    "labelled rows, out-of-bag": z - out_of_bag(forest, in_bag, labelled),
    "later target days": new.r,
    "source month": old.r,
}
sizes = pd.DataFrame(
    [{"rows": name, "mean": np.mean(r), "spread": np.std(r)} for name, r in residuals.items()]
)

# %%
page.table(sizes, "anchor", "The residuals of the anchor, on four sets of rows.", digits=3)
say(f"""The spread is the standard deviation of the residuals. In-sample it is
{1 - sizes.spread[0] / sizes.spread[1]:.0%} smaller than out-of-bag, although the rows are the same.
Each out-of-bag value rests on about {(~in_bag).sum(axis=0).mean():.0f} of the {len(forest)} trees.""")

# %% [markdown]
# ## What is left, in both years
#
# The same anchor is applied to the source, so the source's residual is $r = z - a(A)$ too. Does it
# follow the same rule in both years? We plot it against how busy the last three hours were, compared
# with the anchor. The main task stands beside the lesson task.

# %%
both_years = {}
for name, pair in months.lesson_and_main.items():
    its_forest, _ = grow_forest(pair.draw(seed=0).labelled)
    for year, rows in {"source": pair.source, "target": pair.unlabelled}.items():
        rows = with_residual(rows, anchor(its_forest, rows))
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
# ## Step 4: the weighted predictor
#
# Steps 2 and 3 will move the source's rows. For now, we leave them where they are, and learn that rule.
#
# > **Paper.** A predictor $\hat{r}$ of the residual is fitted on the source rows and the
# > labelled target rows, which get a larger weight. The prediction is
# > $\hat{y} = \exp(a(A) + \hat{r}) - 1$.
#
# > **Our choice.** It sees the transfer features $T$, the stable features $A$ and the anchor's value. A
# > source row has the weight $w = 1$, and a labelled target row has `target_weight`. The model is
# > *gradient boosting*.
#
# $$\min_{\hat{r}} \; \sum_i w_i \left(r_i - \hat{r}(T_i, A_i, a_i)\right)^2$$
#
# The forest grew its trees side by side. Boosting grows them one after another. It starts from the
# weighted mean. Each new tree is fitted to the error that is left, and a tenth of its prediction is added.


# %%
def boost(inputs: np.ndarray, r: np.ndarray, w: np.ndarray, new_inputs: np.ndarray) -> np.ndarray:
    """Fit on `inputs`, and return the predicted residuals for `new_inputs`."""
    rounds, learning_rate = 60, 0.1
    fitted = predicted = np.average(r, weights=w)
    for _ in range(rounds):
        tree = DecisionTreeRegressor(max_leaf_nodes=12, min_samples_leaf=30, random_state=0)
        tree.fit(inputs, r - fitted, sample_weight=w)
        fitted = fitted + learning_rate * tree.predict(inputs)
        predicted = predicted + learning_rate * tree.predict(new_inputs)
    return predicted


# %% [markdown]
# Now we join the two steps. The result is one of the paper's nine methods, *Fine-tuning*. It is the
# *baseline* that moving the rows has to beat. Below, `s` marks the source, and `l` the labelled target rows.


# %%
def fine_tuning(sample: study.Sample, new_rows: pd.DataFrame, target_weight: float) -> np.ndarray:
    def inputs(rows: pd.DataFrame, a: np.ndarray) -> np.ndarray:
        return np.column_stack([rows[task.transfer], rows[task.stable], a])

    # 1. Anchor and residual: z = a(A) + r
    forest, in_bag = grow_forest(sample.labelled)
    a_s = anchor(forest, sample.source)
    a_l = out_of_bag(forest, in_bag, sample.labelled)
    r_s = log_labels(sample.source.trips.to_numpy()) - a_s
    r_l = log_labels(sample.labelled.trips.to_numpy()) - a_l

    # 4. Weighted predictor of r, and back to trips: y = exp(a(A) + r) - 1
    known = np.vstack([inputs(sample.source, a_s), inputs(sample.labelled, a_l)])
    w = np.append(np.ones(len(r_s)), np.full(len(r_l), target_weight))
    a = anchor(forest, new_rows)
    r = boost(known, np.append(r_s, r_l), w, inputs(new_rows, a))
    return np.maximum(np.expm1(a + r), 0)


# %% [markdown]
# ## Your code beside the package
#
# Both get the same sample, and predict the unlabelled days. We drew our seeds as scikit-learn does, so
# the two anchors are the same until you change ours. The boosting is close, but not equal: the package
# first rounds each feature to 63 levels, which makes it much faster.

# %%
sample = task.draw(seed=0)
package = GenROTDA(task.stable, task.transfer, **settings.applied_to(METHODS)["Fine-tuning"])
package.fit(*sample.for_fit())
predictions = {
    "Anchor-only: your code": np.expm1(new.anchor),
    "Fine-tuning: your code": fine_tuning(sample, task.unlabelled, settings.target_weight),
    "Fine-tuning: the package": package.predict(task.unlabelled),
}
lesson_errors = study.scores_of(task.unlabelled.trips, predictions)
anchor_gap = np.abs(package.anchor_.predict(new[task.stable].to_numpy()) - new.anchor).mean()

# %%
say(f"Your anchor and the package's differ by {anchor_gap:.6f} on average.")

# %% [markdown]
# ## Exercises
#
# Try each in a new cell first. Its solution and its answer are folded below it.
# The answers' words are for the unchanged code, and their numbers come from yours.
#
# **1.** How much of the variance does one tree explain, and how much do ten?

# %% jupyter={"source_hidden": true} tags=["solution"]
by_trees = {}
for count in 1, 10, 100:
    few, _ = grow_forest(task.draw(seed=0).labelled, trees=count)
    by_trees[count] = explained(with_residual(task.unlabelled, anchor(few, task.unlabelled)))
answer(f"""One tree explains **{by_trees[1]:.0%}**, ten explain **{by_trees[10]:.0%}**, and 100 explain
{by_trees[100]:.0%}. A share below 0 is worse than a constant. The trees' errors are partly independent, so they cancel in the mean.""")

# %% [markdown]
# **2.** Change the method: this year's rows are the ones that matter, so give them a weight of 100.
# First predict whether the error will fall or rise. Then call `fine_tuning`.

# %% jupyter={"source_hidden": true} tags=["solution"]
by_weight = {}
for weight in 2, 100:
    guessed = fine_tuning(task.draw(seed=0), task.unlabelled, target_weight=weight)
    by_weight[weight] = np.abs(guessed - task.unlabelled.trips).mean()
answer(f"""The MAE goes from {by_weight[2]:.{digits}f} with a weight of 2 to **{by_weight[100]:.{digits}f}**. With so large a weight, the
source hardly counts, and the trees learn the noise in the few target rows. That pays only if the two years
follow very different rules.""")

# %% [markdown]
# ## The answer
#
# The *mean absolute error* (MAE) says by how many trips a prediction is wrong on average. The *root mean
# squared error* (RMSE) gives large errors more weight. The *bias* is the predicted total over the true
# total, minus 1.

# %%
caption = "The errors on the unlabelled days, in trips, for one seed."
page.table(lesson_errors, "lesson_baseline", caption, digits=digits)
anchor_alone, yours, theirs = lesson_errors.mae
say(f"""Place and time alone give an MAE of {anchor_alone:.{digits}f}. With the residual predictor, your code has
**{yours:.{digits}f}**, and the package has {theirs:.{digits}f}. That is the baseline. The next two notebooks move the source's
features before this last step.""")

# %% [markdown]
# **Next:** [03 The generator](03_generator.ipynb)
