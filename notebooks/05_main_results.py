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
# # 05 The whole method, and its results
#
# **Which method predicts the target year best, and are the differences more than chance?**
#
# First we build the paper's last step from scratch, and join all four steps. Then we compare nine
# methods on the main task.
#
# *Reads* the trip files. *Writes* the figures `05_*` and the tables `main_results`,
# `main_differences` and `beside_the_paper`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
target_weight: float = 2.0  # what a labelled target row counts, against 1 for a source row
seeds: int = 10  # how often the samples are drawn on the main task

# %%
import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from genrotda import METHODS, GenROTDA, compare, robust_transport, show, study
from genrotda.method import (
    Clouds,
    Labelled,
    LossWeights,
    Scaler,
    binned,
    default_anchor,
    fit_anchor,
    fit_generator,
    log_labels,
)
from genrotda.show import answer, listed, ranking, say, with_interval

settings = study.read_parameters(globals())
months = study.Months(settings)
page = show.Page(settings.out, months.label(), months.simulated)

# %% [markdown]
# ## Step 4: the weighted predictor
#
# > **Paper.** A predictor $\hat{r}$ of the residual is fitted on the moved source rows and the
# > labelled target rows, which get a larger weight. The prediction is
# > $\hat{y} = \exp(a(A) + \hat{r}) - 1$.
#
# > **Our choice.** It sees $T$, $A$ and the anchor's value. A source row has the weight $w = 1$, and
# > a labelled target row has `target_weight`:
#
# $$\min_{\hat{r}} \; \sum_i w_i \left(r_i - \hat{r}(T_i, A_i, a_i)\right)^2$$
#
# We gather these rows for the lesson task. For now, the source stays where it is.

# %%
task = months.lesson
sample = task.draw(seed=0)
known = pd.concat([sample.source, sample.labelled])

z_s = log_labels(sample.source.trips.to_numpy())
z_l = log_labels(sample.labelled.trips.to_numpy())
anchor, a_l = fit_anchor(default_anchor(), sample.labelled[task.stable], z_l, seed=0)
a = np.append(anchor.predict(sample.source[task.stable]), a_l)

inputs = np.column_stack([known[task.transfer], known[task.stable], a])
r = np.append(z_s, z_l) - a
w = np.append(np.ones(len(sample.source)), np.full(len(sample.labelled), settings.target_weight))

# %%
say(f"""The labelled target rows are {len(z_l) / len(w):.0%} of the rows, and
{w[len(sample.source) :].sum() / w.sum():.0%} of the weight.""")

# %% [markdown]
# > **Our choice.** The predictor is *gradient boosting*.
#
# The forest of [notebook 02](02_anchor_fit.ipynb) grew its trees side by side. Boosting grows them
# one after another. It starts from the weighted mean. Each new tree is fitted to the error that is
# left, and a tenth of its prediction is added.


# %%
def boost(inputs: np.ndarray, r: np.ndarray, w: np.ndarray, new_inputs: np.ndarray) -> np.ndarray:
    """Fit on `inputs`, and return the predicted residuals for `new_inputs`."""
    fitted = predicted = np.average(r, weights=w)
    for _ in range(60):
        tree = DecisionTreeRegressor(max_leaf_nodes=12, min_samples_leaf=30, random_state=0)
        tree.fit(inputs, r - fitted, sample_weight=w)
        fitted = fitted + 0.1 * tree.predict(inputs)
        predicted = predicted + 0.1 * tree.predict(new_inputs)
    return predicted


# %% [markdown]
# We predict the unlabelled days, and undo the logarithm. With nothing moved, this is the method
# *Fine-tuning*, so we can check it against the package.

# %%
later = task.unlabelled
a_later = anchor.predict(later[task.stable])
r_later = boost(inputs, r, w, np.column_stack([later[task.transfer], later[task.stable], a_later]))
ours = np.maximum(np.expm1(a_later + r_later), 0)

methods = settings.applied_to(METHODS)  # the nine methods' settings, with your parameters
fine_tuning = GenROTDA(task.stable, task.transfer, **methods["Fine-tuning"])
theirs = fine_tuning.fit(*sample.for_fit()).predict(later)
our_mae, their_mae = (np.abs(values - later.trips).mean() for values in (ours, theirs))
apart = np.abs(ours - theirs).mean()
assert apart < their_mae / 4

# %%
say(f"""Our predictions and the package's are {apart:.2f} trips apart on average. Their MAEs are
{our_mae:.3f} and {their_mae:.3f}, and the anchor alone has
{np.abs(np.expm1(a_later) - later.trips).mean():.3f}.""")

# %% [markdown]
# They are close, but not equal. The package uses scikit-learn's `HistGradientBoostingRegressor`. It
# is the same loop, but each feature is first rounded to 63 levels (`binned`, below), which makes it
# much faster.
#
# ## The whole method
#
# Here are the four steps together. Steps 1 to 3 call the package's functions, which notebooks 02 to
# 04 built and checked. As before, `s` marks the source, `t` the target, and `l` its labelled rows.
# `Labelled` bundles the arrays of rows with a label, and `Clouds` the two sets that the MMD compares.


# %%
def gen_rotda(sample: study.Sample, new_rows: pd.DataFrame, seed: int = 0) -> np.ndarray:
    def A(rows: pd.DataFrame) -> np.ndarray:
        return rows[task.stable].to_numpy(float)

    def T(rows: pd.DataFrame) -> np.ndarray:
        return scaler.transform(rows[task.transfer].to_numpy())

    scaler = Scaler().fit(sample.source[task.transfer].to_numpy())
    T_s, T_l, T_t = T(sample.source), T(sample.labelled), T(sample.target)
    A_s, A_l = A(sample.source), A(sample.labelled)
    z_s = log_labels(sample.source.trips.to_numpy())
    z_l = log_labels(sample.labelled.trips.to_numpy())

    # 1. Anchor and residual: z = a(A) + r
    anchor, a_l = fit_anchor(default_anchor(), A_l, z_l, seed)
    a_s = anchor.predict(A_s)
    r_s, r_l = z_s - a_s, z_l - a_l

    # 2. Generator: G(T) = T + h(T)
    source, labelled = Labelled(T_s, A_s, a_s, r_s), Labelled(T_l, A_l, a_l, r_l)
    G = fit_generator(source, labelled, Clouds(T_s, T_t), LossWeights(), steps=150, seed=seed)
    generated = scaler.round(G.move(T_s))

    # 3. Robust transport: couple, trim, and move to the barycentres
    moved = scaler.round(robust_transport(generated, T_t, settings.keep_mass, settings.reg))

    # 4. Weighted predictor of r
    inputs = np.vstack([np.column_stack([moved, A_s, a_s]), np.column_stack([T_l, A_l, a_l])])
    w = np.append(np.ones(len(r_s)), np.full(len(r_l), settings.target_weight))
    predictor = HistGradientBoostingRegressor(
        max_iter=60, max_leaf_nodes=12, min_samples_leaf=30, max_bins=63, early_stopping=False
    )
    predictor.fit(binned(inputs, 63), np.append(r_s, r_l), sample_weight=w)

    # New rows are target rows already, so they are not moved: y = exp(a(A) + r) - 1
    a = anchor.predict(A(new_rows))
    r = predictor.predict(np.column_stack([T(new_rows), A(new_rows), a]))
    return np.maximum(np.expm1(a + r), 0)


# %%
model = GenROTDA(task.stable, task.transfer, **methods["Gen-ROTDA"]).fit(*sample.for_fit())
gap = np.abs(gen_rotda(sample, later) - model.predict(later))
assert gap.mean() < 0.05

# %%
say(f"On {len(later):,} rows, this and `GenROTDA` differ by at most {gap.max():.6f} trips.")

# %% [markdown]
# ## One pipeline, nine settings
#
# The other methods leave out parts of that function. The names are the **paper's**: OTDA is optimal
# transport domain adaptation, R is for robust (trimmed), and Gen for the generator. The definitions
# of the first five are **our choice**.
#
# | Method | The residual predictor is fitted on |
# |---|---|
# | Anchor-only | nothing |
# | Source-only | source rows, with no anchor: it sees no target label |
# | Target-only | labelled target rows |
# | Fine-tuning | source rows, and labelled target rows with a larger weight |
# | MMD adaptation | as Fine-tuning; the source is moved by a generator with only the MMD and identity terms |
# | Sinkhorn OTDA | as Fine-tuning; the source is moved by untrimmed transport |
# | ROTDA | as Fine-tuning; the source is moved by trimmed transport |
# | Gen-OTDA | as Fine-tuning; generator, then untrimmed transport |
# | Gen-ROTDA | as Fine-tuning; generator, then trimmed transport |
#
# All nine share the rows and the predictor's settings, which were chosen on Jersey City's pairs
# 2021 → 2022 and 2022 → 2024. All but Source-only share the anchor too.
#
# `compare` draws new samples for each seed, fits every method on them, and scores it on all test
# rows. It takes your own method as well; [Your own method](../docs/own-method.md) shows how.

# %%
result = compare({months.main_name: months.main}, methods, settings.seeds, **settings.workers)

per_seed = result.scores.set_index(["method", "seed"])
seed_sd = per_seed[["mae", "rmse", "r2"]].groupby("method").std().add_suffix("_seed_sd")
table = result.summary().join(seed_sd)

# %%
caption = (
    "The errors of the nine methods, as the mean ± the standard deviation over seeds. MAE and "
    "RMSE are in trips."
)
page.table(table.assign(task=months.label()), "main_results", caption, best=study.SCORES)

# %% [markdown]
# MAE and RMSE are in trips per station-hour, and lower is better; RMSE, the root mean squared error,
# gives large errors more weight. *MAE, whole numbers* is the MAE after rounding each prediction. R²
# is the share of the counts' variance that is explained. The *bias* is the predicted total over the
# true total, minus 1: −0.3 means 30% too few.

# %%
figure, axes = show.panels(3, 4, sharey=True)
names = {"mae": "MAE (trips)", "rmse": "RMSE (trips)", "r2": "R²"}
for ax, (score, name) in zip(axes, names.items(), strict=True):
    for height, method in enumerate(METHODS):
        values = per_seed.loc[method, score]
        ax.plot(values, [height] * len(values), "|", color="#aaaaaa", markersize=13)
    show.dots(ax, table[score], name)
alt = "MAE, RMSE and R² of the nine methods: the mean as a dot, and each seed as a tick."
page.figure(figure, "05_scores", "Scores: the mean, and each seed as a grey tick", alt)

# %%
best = table.mae.idxmin()
say(f"""The lowest MAE is {table.mae.min():.3f} ({best}), and Gen-ROTDA's is
{table.mae["Gen-ROTDA"]:.3f}. Where the grey ticks of two methods overlap,
one seed alone could have ranked them either way.

Now look at the bias: Gen-ROTDA's total is off by {table.bias["Gen-ROTDA"]:+z.0%}. The mean of a
logarithm, turned back into trips, is less than the mean of the trips. So the paper's formula tends to
predict too few, for all nine methods.""")

# %% [markdown]
# ## Paired differences
#
# Much of the variation between seeds is common to all methods: an unlucky sample of labels hurts every
# one. So we use *paired differences*: one method's error minus another's, on
# the same seed and the same day.
#
# It is tempting to treat each test row as independent evidence. But rows of one day share its
# weather, and such a test finds differences that are not there.
#
# > **Our choice.** We report a *95% confidence interval*: the mean difference ± a *half-width*. Such
# > an interval contains the true difference in 95% of experiments. Both the days and the seeds add
# > randomness, so we average the differences per day, and also per seed. Each set of $n$ averages has a
# > *standard error* $s$: their standard deviation divided by $\sqrt{n}$. We multiply it by *Student's*
# > $t$, a factor that is about 2 for a large $n$, and larger for a small one.
#
# $$\text{half-width} = \sqrt{(t_\text{days} \, s_\text{days})^2 + (t_\text{seeds} \, s_\text{seeds})^2}$$
#
# One seed cannot show how much the seeds matter. So with `seeds = 1` there is no interval: the
# half-width is infinite (`inf`).

# %%
gaps = result.daily("Gen-ROTDA") - result.daily("Fine-tuning")  # days by seeds
half_widths = [
    means.sem() * stats.t.ppf(0.975, len(means) - 1) if len(means) > 1 else np.inf
    for means in (gaps.mean(axis=1), gaps.mean(axis=0))
]
gap_interval = result.interval(gaps)
assert np.isclose(np.hypot(*half_widths), gap_interval.high - gap_interval.difference)

# %%
say(f"""Gen-ROTDA minus Fine-tuning is {gap_interval.difference:+z.4f} ± {np.hypot(*half_widths):.4f}. The
days alone give ± {half_widths[0]:.4f}, and the seeds alone ± {half_widths[1]:.4f}.""")

# %% [markdown]
# `against` does this for every method. It also widens the eight intervals, so that with 95% confidence
# all eight contain their true differences (*Bonferroni's* correction). So a difference that is clear by itself
# may not be clear as one of eight.

# %%
differences = result.against("Gen-ROTDA")

# %%
caption = "Each method's MAE minus that of Gen-ROTDA, in trips. Below zero is better."
page.table(differences.join(table.bias), "main_differences", caption)

# %%
figure, (everything, close_up) = show.panels(2, 4)
unit = "MAE minus Gen-ROTDA's (trips)\nbelow 0 is better"
show.dots(everything, differences, unit)
show.dots(close_up, differences.drop(["Anchor-only", "Target-only"]), unit)
everything.set_title("All methods")
close_up.set_title("Close-up")
alt = "Each method's MAE minus that of Gen-ROTDA, as dots with 95% intervals."
page.figure(figure, "05_main_results", "Each method against Gen-ROTDA, with 95% intervals", alt)

# %%
better, worse = study.sides(differences)
say(f"""A difference is *clear* if its whole interval lies on one side of the vertical line at zero.

- Clearly better than Gen-ROTDA: {listed(better)}.
- Clearly worse: {listed(worse)}.
- We cannot tell: {listed(differences.index.drop([*better, *worse]))}.

One pair of months says little. [Notebook 06](06_multi_year.ipynb) runs many.""")

# %% [markdown]
# ## Beside the paper
#
# We know three of the paper's MAE figures.

# %% tags=["hide-input"]
paper = pd.Series({"Gen-ROTDA": 0.8625, "Sinkhorn OTDA": 0.8633, "Source-only": 0.8834})
beside = pd.DataFrame(
    {
        "The paper's MAE (March 2025 → 2026)": paper,
        f"Our MAE ({months.label()})": table.mae[paper.index],
        "Our bias": table.bias[paper.index],
    }
)

# %%
caption = "The paper's own MAE figures beside ours, in trips."
page.table(beside.rename_axis("method"), "beside_the_paper", caption)
say(f"""**{months.beside_the_paper}** From the lowest MAE up, the paper has
{ranking(paper)}. We have {ranking(table.mae[paper.index])}.""")

# %% [markdown]
# ## Where the error sits

# %%
shown = ["Anchor-only", "Target-only", "Fine-tuning", "Gen-ROTDA"]
by_hour = result.mae_by("hour")[shown]
by_size = result.mae_by("size")[shown]
figure, (left, right) = show.panels(2, 3.8, width_ratios=[2, 1], sharey=True)
show.lines(left, by_hour, "hour of the day", "MAE (trips)")
show.lines(right, by_size, "station size, in thirds")
right.set_xticks(range(3), ["small", "middle", "large"])
show.legend_below(figure, left)
alt = "The MAE of four methods by hour of the day and by station size."
page.figure(figure, "05_error_by_hour_and_size", "Where the error sits", alt)

# %%
hours, sizes = by_hour["Gen-ROTDA"], by_size["Gen-ROTDA"]
say(f"""Gen-ROTDA's error peaks at {hours.idxmax()}:00, with {hours.max():.1f} trips, and falls to
{hours.min():.1f} in the quietest hour. At the largest third of the stations it is
{sizes.iloc[-1] / sizes.iloc[0]:.1f} times that at the smallest. Where one line hides another, the
choice between those methods does not matter.""")

# %% [markdown]
# ## Exercises
#
# **1.** Suppose that you had run only one seed. Which method would have won?

# %% jupyter={"source_hidden": true} tags=["solution"]
winners = per_seed.mae.unstack("method").idxmin(axis=1).value_counts()
wins = listed(f"**{method}** for {count}" for method, count in winners.items())
answer(f"""Of the {winners.sum()} seeds, the winner is {wins}. So the ranking of one seed
{"is partly chance" if len(winners) > 1 else "gives the same winner here, but it need not"}.""")

# %% [markdown]
# **2.** Does last year's data help at all? Compare Fine-tuning with Target-only.

# %% jupyter={"source_hidden": true} tags=["solution"]
change = result.interval(result.daily("Fine-tuning") - result.daily("Target-only"))
answer(f"""**{"Yes" if change.high < 0 else "Not clearly"}.** Adding last year's rows changes the MAE by
{with_interval(change)}. Moving those rows, as Gen-ROTDA
does, changes it by a further {gap_interval.difference:+z.3f}.""")

# %% [markdown]
# ## The answer

# %%
using_source = table.mae.drop(["Anchor-only", "Target-only"])
say(f"""On {months.label()}, the lowest MAE is {table.mae.min():.3f} ({best}). Adding last year's rows to
the target's changes the MAE by **{table.mae["Fine-tuning"] - table.mae["Target-only"]:+z.2f}**. The
{len(using_source)} ways of using those rows lie within {using_source.max() - using_source.min():.3f} of
each other, and {len(better)} of them clearly beat Gen-ROTDA.""")

# %% [markdown]
# **Next:** [06 Every pair of months](06_multi_year.ipynb)
