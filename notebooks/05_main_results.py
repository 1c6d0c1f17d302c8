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
# # 05 Main results
#
# **Which of nine methods predicts the target year best?** This is the first of the paper's four experiments.
#
# > **Paper.** From March 2025 to March 2026, Gen-ROTDA has the lowest MAE: 0.8625, against 0.8633 for
# > Sinkhorn OTDA and 0.8834 for Source-only. Gen-OTDA has the lowest RMSE and the highest R².
#
# For each seed, `compare` draws a new sample of the main task. It fits every method on that sample, and
# scores it on all test rows.
#
# *Reads* the trip files. *Writes* the figures `05_*` and the tables `main_results` and `main_differences`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
seeds: int = 10  # how often the samples are drawn on the main task
target_weight: float = 2.0  # what a labelled target row counts, against 1 for a source row

# %%
import pandas as pd

from genrotda import METHODS, compare, show, study
from genrotda.show import answer, listed, ranking, say, with_interval
from genrotda.study import claims

settings = study.read_parameters(globals())
months = study.Months(settings)
page = show.Page(settings.out, months.label(), months.simulated, months.digits)
digits = page.digits  # decimals that suit the size of the errors

# %%
mine = study.own_methods(settings)  # yours, if the parameter `methods` names a file
methods = settings.applied_to(METHODS | mine)  # each method's settings, with your parameters
result = compare({months.main_name: months.main}, methods, settings.seeds, **settings.workers)

# %%
papers_mae = pd.Series({"Gen-ROTDA": 0.8625, "Sinkhorn OTDA": 0.8633, "Source-only": 0.8834})
per_seed = result.scores.set_index(["method", "seed"])
seed_sd = per_seed[["mae", "rmse", "r2"]].groupby("method").std().add_suffix("_seed_sd")
table = result.summary().join(seed_sd).assign(task=months.label())
table.insert(1, "paper_mae", papers_mae)
caption = (
    f"Our errors in trips, as the mean ± the standard deviation over seeds ({settings.seeds}). Beside "
    "them are the three figures that we know from the paper, which are for Citi Bike, March 2025 → 2026. Ours:"
)
page.table(table, "main_results", caption, best=["mae", "rmse", "r2"], csv_only=["mae_whole"])

figure, axes = show.panels(3, 1 + len(methods) / 3, sharey=True)
names = {"mae": "MAE (trips)", "rmse": "RMSE (trips)", "r2": "R²"}
for ax, (score, name) in zip(axes, names.items(), strict=True):
    for height, method in enumerate(methods):
        values = per_seed.loc[method, score]
        ax.plot(values, [height] * len(values), "|", color="#aaaaaa", markersize=13)
    show.dots(ax, table[score], name)
alt = "MAE, RMSE and R² of each method: the mean as a dot, and each seed as a tick."
page.figure(figure, "05_scores", "Main results: the mean, and each seed as a grey tick", alt)

# %%
findings = claims.main_results(result, months.margin)
outcome = claims.verdict(findings)
if not months.has_papers_task:
    outcome = "We lack the paper's task, so this does not test its finding. As other evidence"
nine = table.loc[list(METHODS)]
say(f"""**{outcome}:** the lowest MAE of the nine is {nine.mae.min():.{digits}f} ({nine.mae.idxmin()}) and Gen-ROTDA has
{table.mae["Gen-ROTDA"]:.{digits}f}, while the lowest RMSE is {nine.rmse.min():.{digits}f} ({nine.rmse.idxmin()}) and Gen-OTDA has
{table.rmse["Gen-OTDA"]:.{digits}f}.""")
if mine:
    say(f"Your own methods, which are not the paper's: {listed(mine)}.")

# %% [markdown]
# ## The nine methods
#
# Each leaves out parts of the function that closes [notebook 04](04_robust_ot.ipynb). The names are the
# **paper's**: OTDA is optimal transport domain adaptation, R is for robust (trimmed), and Gen for the
# generator. The last four are the *OT methods*. The definitions of the first five are **our choice**.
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
# All nine share the rows and the predictor's settings, which we [chose once](../docs/follow-the-paper.md#our-choices), and not on
# the main task. All but Source-only share the anchor too.
# [Your own study](../docs/study-your-city.md) shows how to add a tenth.
#
# ## The scores
#
# MAE and RMSE are in trips per station-hour, and lower is better. R² is the share of the counts' variance
# that is explained. The *bias* is the predicted total over the true total, minus 1: −0.3 means 30% too few.

# %%
say(f"""Gen-ROTDA's total is off by {table.bias["Gen-ROTDA"]:+z.0%}. The mean of a logarithm, turned back into
trips, is less than the mean of the trips. So the paper's formula tends to predict too few, for all nine methods.

{show.as_text(months.beside_the_paper)} From the lowest MAE up, the paper has {ranking(papers_mae)}. For the same three methods, we have
{ranking(table.mae[papers_mae.index], digits)}.""")

# %% [markdown]
# ## Are the gaps more than chance?
#
# An unlucky sample of labels hurts every method. So we use *paired differences*: one method's error minus
# another's, on the same seed and the same day. It is tempting to treat each test row as independent evidence.
# But rows of one day share its weather, and such a test finds differences that are not there.
#
# > **Our choice.** We report a *95% confidence interval*: the mean difference ± a *half-width*. Such
# > an interval contains the true difference in 95% of experiments. Both the days and the seeds add
# > randomness, so we average the differences per day, and also per seed. Each set of $n$ averages has a
# > *standard error* $s$: their standard deviation divided by $\sqrt{n}$. We multiply it by *Student's*
# > $t$, a factor that is about 2 for a large $n$, and larger for a small one.
#
# $$\text{half-width} = \sqrt{(t_\text{days} \, s_\text{days})^2 + (t_\text{seeds} \, s_\text{seeds})^2}$$
#
# One seed cannot show how much the seeds matter, so it gives no interval. `against` also widens its
# intervals, so that with 95% confidence all of them contain their true differences (*Bonferroni's* correction).

# %%
differences = result.against("Gen-ROTDA")

# %%
caption = "Each method's MAE minus that of Gen-ROTDA, in trips. Below zero is better."
page.table(differences.join(table[["mae_whole", "bias"]]), "main_differences", caption)

figure, (everything, close_up) = show.panels(2, 1 + len(methods) / 3)
unit = "MAE minus Gen-ROTDA's (trips)\nbelow 0 is better"
show.dots(everything, differences, unit)
show.dots(close_up, differences.drop(["Anchor-only", "Target-only"]), unit)
everything.set_title("All methods")
close_up.set_title("Close-up")
alt = "Each method's MAE minus that of Gen-ROTDA, as dots with 95% intervals."
page.figure(figure, "05_main_results", "Each method against Gen-ROTDA, with 95% intervals", alt)

better, worse = study.sides(differences)
say(f"""A difference is *clear* if its whole interval lies on one side of zero. Clearly better than Gen-ROTDA:
{listed(better)}. Clearly worse: {listed(worse)}. *MAE, whole numbers* is each method's MAE after we round its
predictions.""")

# %% [markdown]
# ## Where the error sits

# %%
shown = ["Anchor-only", "Target-only", "Fine-tuning", "Gen-ROTDA", *mine]
by_hour = result.mae_by("hour")[shown]
by_size = result.mae_by("size")[shown]
figure, (left, right) = show.panels(2, 3.8, width_ratios=[2, 1], sharey=True)
show.lines(left, by_hour, "hour of the day", "MAE (trips)")
show.lines(right, by_size, "station size, in thirds")
right.set_xticks(range(3), ["small", "middle", "large"])
show.legend_below(figure, left)
alt = "The MAE of a few methods by hour of the day and by station size."
page.figure(figure, "05_error_by_hour_and_size", "Where the error sits", alt)

hours, sizes = by_hour["Gen-ROTDA"], by_size["Gen-ROTDA"]
say(f"""Gen-ROTDA's error peaks at {hours.idxmax()}:00, with {hours.max():.3g} trips, and falls to
{hours.min():.2g} in the quietest hour. At the largest third of the stations it is
{sizes.iloc[-1] / sizes.iloc[0]:.1f} times that at the smallest. Where one line hides another, the
choice between those methods does not matter.""")

# %% [markdown]
# ## Exercises
#
# **1.** Suppose that you had run only one seed. Which method would have won? `result.scores` has each seed.

# %% jupyter={"source_hidden": true} tags=["solution"]
winners = result.scores.pivot_table("mae", "seed", "method").idxmin(axis=1).value_counts()
wins = ", ".join(f"**{show.as_text(method)}** for {count}" for method, count in winners.items())
answer(f"""Of the {winners.sum()} seeds, the winner is {wins}. Wherever there is more than one winner, the
ranking of a single seed is partly chance.""")

# %% [markdown]
# **2.** Does last year's data help at all? Compare Fine-tuning with Target-only.

# %% jupyter={"source_hidden": true} tags=["solution"]
adding = result.interval(result.daily("Fine-tuning") - result.daily("Target-only"))
moving = result.interval(result.daily("Gen-ROTDA") - result.daily("Fine-tuning"))
answer(f"""Adding last year's rows changes the MAE by **{with_interval(adding, digits)}**. Moving those rows, as Gen-ROTDA
does, changes it by a further {with_interval(moving, digits)}. These are plain intervals, for one comparison that we chose beforehand. Those
in the table above are wider, because they must hold for all its comparisons at once.""")

# %% [markdown]
# ## The answer

# %%
say(f"""This is for {show.as_text(months.label())}. {claims.reasons(findings)} One pair of months says little about others, so the next
experiment runs many.""")

# %% [markdown]
# **Next:** [06 Multi-year](06_multi_year.ipynb)
