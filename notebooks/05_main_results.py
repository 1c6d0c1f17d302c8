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
# # 05 Nine methods on the main task
#
# **Which method predicts the target year best, and are the differences more than chance?**
#
# *Reads* the trip files. *Writes* the figures `05_*` and the tables `main_results`,
# `main_differences` and `beside_the_paper`.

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
import pandas as pd

from genrotda import METHODS
from genrotda.show import plots
from genrotda.show.page import Page, say
from genrotda.study.context import Study
from genrotda.study.experiments import Trial
from genrotda.study.scores import against, daily, paired_interval, scores

study = Study.of(globals())
page = Page(out, study.label, study.origin.simulated)

# %% [markdown]
# ## One pipeline, nine settings
#
# The names are the **paper's**. The definitions of the first five are **our choice**.
#
# | Method | The residual predictor is fitted on |
# |---|---|
# | Anchor-only | nothing |
# | Source-only | source rows |
# | Target-only | labelled target rows |
# | Fine-tuning | source rows, and labelled target rows weighted up |
# | MMD adaptation | as Fine-tuning; the source is moved by a generator with only the MMD and identity terms |
# | Sinkhorn OTDA | as Fine-tuning; the source is moved by untrimmed transport |
# | ROTDA | as Fine-tuning; the source is moved by trimmed transport |
# | Gen-OTDA | as Fine-tuning; generator, then untrimmed transport |
# | Gen-ROTDA | as Fine-tuning; generator, then trimmed transport |
#
# > **Paper.** Step 4 fits a predictor $\hat{r}$ of the residual on the moved source rows and the
# > labelled target rows, the latter weighted up. The prediction is
# > $\hat{y} = \exp(a(A) + \hat{r}) - 1$.
#
# > **Our choice.** Gradient boosting, which sees $T$, $A$ and the anchor's value. A labelled target
# > row counts `target_weight` times. All nine share the rows, the anchor and the predictor's
# > settings, which were chosen on Jersey City's pairs 2021 → 2022 and 2022 → 2024.
#
# Each seed draws new samples, fits `GenROTDA(A, T, **settings)` for every method, and scores it on
# all test rows.

# %%
results = study.run([Trial(study.main, METHODS)])
per_seed = scores(results, ["method", "seed"])
by_method = per_seed.groupby("method", sort=False)
table = by_method.mean().join(by_method.std().add_suffix("_seed_sd"))
page.table(table.assign(task=study.label), "main_results")

# %% [markdown]
# MAE and RMSE are in trips per station-hour, and lower is better; RMSE weighs large misses more. R²
# is the share of the counts' variance that is explained. The `_seed_sd` columns are standard
# deviations over the seeds.

# %%
figure, axes = plots.panels(3, 3.8, sharey=True)
names = {"mae": "MAE (trips)", "rmse": "RMSE (trips)", "r2": "R²"}
for ax, (score, name) in zip(axes, names.items(), strict=True):
    for place, method in enumerate(METHODS):
        values = per_seed.loc[method, score]
        ax.plot(values, [place] * len(values), "|", color="#aaaaaa", markersize=9)
    plots.dots(ax, table[score], name)
alt = "MAE, RMSE and R² of the nine methods: the mean as a dot, and each seed as a tick."
page.figure(figure, "05_scores", "Scores: the mean, and each seed as a grey tick", alt)

# %%
best = table.mae.idxmin()
say(f"""**{best}** has the lowest MAE, {table.mae.min():.4f}, and **{table.rmse.idxmin()}** has the
lowest RMSE. Gen-ROTDA's MAE is {table.mae["Gen-ROTDA"]:.4f}, in place
{table.mae.rank()["Gen-ROTDA"]:.0f} of {len(table)}. Where the grey ticks of two methods overlap, one
seed alone could have ranked them either way.""")

# %% [markdown]
# ## Paired differences
#
# Much of that spread is common to all methods: an unlucky sample of labels hurts every one. So we
# compare them *in pairs*, on the same seed and the same day.
#
# It is tempting to treat each test row as independent evidence. But rows of one day share its
# weather, and such a test finds differences that are not there.
#
# > **Our choice.** Differences are averaged per day, and whole days are resampled (a *bootstrap*).
# > Each interval is stretched so that all eight hold together with 95% confidence (*Bonferroni's*
# > correction). Last, it is widened by the standard error over seeds. The table also gives the
# > intervals without that last step.

# %%
differences = against(results, "Gen-ROTDA")
for method in differences.index:
    gap = (daily(results, method) - daily(results, "Gen-ROTDA")).mean(axis=1).to_frame()
    _, low, high = paired_interval(gap, comparisons=len(differences))
    differences.loc[method, ["low_days_only", "high_days_only"]] = low, high
page.table(differences, "main_differences")

# %%
figure, (everything, close_up) = plots.panels(2, 3.6)
unit = "MAE minus Gen-ROTDA's (trips)\n← better | worse →"
plots.dots(everything, differences, unit)
plots.dots(close_up, differences.drop(["Anchor-only", "Target-only"]), unit)
everything.set_title("All methods")
close_up.set_title("Close-up: those that learn from the source")
alt = "Each method's MAE minus that of Gen-ROTDA, as dots with 95% intervals."
page.figure(figure, "05_main_results", "Each method against Gen-ROTDA, with 95% intervals", alt)


# %%
def listed(methods: pd.Index) -> str:
    return ", ".join(methods) or "none"


better, worse = differences.high < 0, differences.low > 0
say(f"""An interval that misses the vertical line is a clear difference.

- Clearly better than Gen-ROTDA: {listed(differences.index[better])}.
- Clearly worse: {listed(differences.index[worse])}.
- Too close to call: {listed(differences.index[~better & ~worse])}.""")

# %% [markdown]
# ## Beside the paper
#
# We know three of the paper's MAE figures.

# %%
paper = pd.Series({"Gen-ROTDA": 0.8625, "Sinkhorn OTDA": 0.8633, "Source-only": 0.8834})
beside = pd.DataFrame(
    {
        "The paper's MAE (March 2025 → 2026)": paper,
        f"Our MAE ({study.label})": table.mae[paper.index],
    }
)
page.table(beside.rename_axis("method"), "beside_the_paper")
say(f"""**{study.beside_the_paper}** From best to worst, the paper has
{listed(paper.sort_values().index)}; we have {listed(table.mae[paper.index].sort_values().index)}.""")

# %% [markdown]
# ## Where the error sits

# %%
shown = ["Anchor-only", "Target-only", "Fine-tuning", "Gen-ROTDA"]
by_hour = scores(results, ["key", "method"], by="hour").mae.unstack()[shown]
by_size = scores(results, ["key", "method"], by="size").mae.unstack()[shown]
figure, (left, right) = plots.panels(2, width_ratios=[2, 1], sharey=True)
plots.lines(left, by_hour, "hour of the day", "MAE (trips)")
plots.lines(right, by_size, "stations, in thirds by their trips")
right.set_xticks(range(3), ["small", "middle", "large"])
plots.legend_below(figure, left)
alt = "The MAE of four methods by hour of the day and by station size."
page.figure(figure, "05_error_by_hour_and_size", "Where the error sits", alt)

# %%
hours, sizes = by_hour["Gen-ROTDA"], by_size["Gen-ROTDA"]
say(f"""Gen-ROTDA's error peaks at {hours.idxmax()}:00, with {hours.max():.2f} trips, and is lowest at
{hours.idxmin()}:00, with {hours.min():.2f}. At the largest third of the stations it is
{sizes.iloc[-1] / sizes.iloc[0]:.1f} times that at the smallest. Where one line hides another, the
choice between those methods does not matter.""")

# %% [markdown]
# ## Exercises
#
# **1.** Suppose that you had run only one seed. Which method would have won?
#
# <details><summary>Solution</summary>
#
# ```python
# print(per_seed.mae.unstack("method").idxmin(axis=1).value_counts())
# ```
#
# If more than one name appears, then a single seed's ranking is partly luck.
#
# </details>

# %% [markdown]
# **2.** Does last year's data help at all? Compare Fine-tuning with Target-only.
#
# <details><summary>Solution</summary>
#
# ```python
# print(paired_interval(daily(results, "Fine-tuning") - daily(results, "Target-only")))
# ```
#
# An interval below zero says yes. Set its size against the gaps among the methods that adapt.
#
# </details>

# %% [markdown]
# ## The answer

# %%
using_source = table.mae.drop(["Anchor-only", "Target-only"])
say(f"""On {study.label}, **{best}** has the lowest MAE. Adding last year's rows to the target's changes
the MAE by {table.mae["Fine-tuning"] - table.mae["Target-only"]:+.3f}. The {len(using_source)} ways of
using those rows lie within {using_source.max() - using_source.min():.3f} of each other, and
{better.sum()} of them clearly beat Gen-ROTDA.""")
