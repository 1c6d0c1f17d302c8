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
# # 06 Every pair of years
#
# **Was the main task typical, or does the ranking change with the years?**
#
# One pair of months is one draw of weather and growth. The **paper** therefore also averages over
# all transfers of one and of two years.
#
# *Reads* the trip files. *Writes* the figures `06_*` and the tables `tasks`, `multi_year` and
# `multi_year_differences`.

# %% tags=["parameters"]
from genrotda.study.settings import DEFAULT

# Put your own values here. Any other parameter works too, such as data = "trips/".
years = DEFAULT.years
seeds = DEFAULT.seeds

# %%
import pandas as pd
import seaborn as sns

from genrotda import METHODS, compare
from genrotda.method.presets import OT_METHODS
from genrotda.show import plots
from genrotda.show.labels import place
from genrotda.show.page import Page
from genrotda.show.stepping import read_parameters
from genrotda.show.text import say
from genrotda.study.months import Months
from genrotda.study.shift import compare_stations, feature_shift

settings = read_parameters(globals())
months = Months(settings)
page = Page(settings.out, f"{place(months)}, all transfers", months.simulated)

# %% [markdown]
# ## The tasks
#
# For each pair we note how much changed: the mean demand, the stations, and the transfer features.
# The last is the largest move of a feature's mean, in the source's standard deviations.

# %%
facts = {}
for name, task in months.tasks.items():
    old, new = task.source, pd.concat([task.labelled, task.unlabelled])
    status = compare_stations(*months.tables(name)).status
    facts[name] = {
        "growth": new.trips.mean() / old.trips.mean() - 1,
        "new stations": (status == "new").sum(),
        "feature shift": feature_shift(task).abs().max(),
        "test rows": len(task.test),
    }
tasks = pd.DataFrame.from_dict(facts, orient="index").sort_index().rename_axis("task")
page.table(tasks, "tasks", digits=2)
say(f"The paper's six Marches give 9 such tasks; our data gives **{len(tasks)}**.")

# %% [markdown]
# `growth` compares the target's days before the test with the source month; 0.25 would mean a
# quarter more trips per station-hour.
#
# ## Scores per task
#
# The protocol is that of [notebook 05](05_main_results.ipynb). The average gives each task the same
# weight. The settings that all methods share were chosen on Jersey City's 2021 → 2022 and 2022 →
# 2024, so scores on those two pairs are not fully held out.

# %%
result = compare(months.tasks, settings.applied_to(METHODS), settings.seeds, **settings.workers)
per_task = result.scores.drop(columns="seed").groupby(["method", "task"], sort=False).mean()
page.table(per_task, "multi_year_scores", show=False)
mae = per_task.mae.unstack().loc[list(METHODS), tasks.index]
mae["average"] = mae.mean(axis=1)
page.table(mae, "multi_year")

# %% [markdown]
# A busier month has larger errors, which can hide the small gaps between methods. To see the
# methods, we take off each task's Fine-tuning score: that method uses the same rows as those that
# adapt, and moves none of them.

# %%
relative = mae - mae.loc["Fine-tuning"]
limit = max(relative.drop(["Anchor-only", "Target-only"]).abs().max().max(), 1e-3)
figure, ax = plots.panels(height=4)
sns.heatmap(
    relative,
    annot=True,
    fmt="+.3f",
    cmap="RdBu_r",
    vmin=-2 * limit,
    vmax=2 * limit,
    cbar=False,
    ax=ax,
)
ax.set(xlabel="", ylabel="", xticklabels=[name.replace(" →", "\n→") for name in relative])
alt = "A table of methods by tasks, coloured by their MAE minus that of Fine-tuning."
page.figure(figure, "06_per_task", "MAE minus Fine-tuning's, in trips: blue is better", alt)

# %%
winners = ", ".join(f"{method} on {name}" for name, method in mae[tasks.index].idxmin().items())
say(f"A row of one colour is a method that behaves alike on every task. The best are: {winners}.")

# %% [markdown]
# ## On average
#
# The intervals are built as in notebook 05. Tasks can share a target month, so each day of the
# month is first averaged over the tasks. They therefore speak of *these* years, not of years in
# general.

# %%
differences = result.against("Gen-ROTDA")
page.table(differences, "multi_year_differences", show=False)
figure, ax = plots.panels(height=3.2)
close = differences.drop(["Anchor-only", "Target-only"])
plots.dots(ax, close, "MAE minus Gen-ROTDA's (trips)\n← better | worse →")
alt = "Average MAE minus that of Gen-ROTDA for six methods, with 95% intervals."
page.figure(figure, "06_average", "Against Gen-ROTDA on average, with 95% intervals", alt)

# %% [markdown]
# The **paper** reports two things here. Gen-ROTDA is the best of the four transport methods, which
# would put the lowest three dots right of the line. And it does not beat Fine-tuning or MMD
# adaptation, which would put those two on the left.
#
# ## Does a larger shift make adaptation pay?
#
# If moving the source helps, it should help most where the years differ most. Each column of
# points is one task, at its feature shift in the first table.

# %%
adapting = ["MMD adaptation", *OT_METHODS]
by_shift = relative.loc[adapting, tasks.index].T.set_axis(tasks["feature shift"]).sort_index()
figure, ax = plots.panels()
plots.lines(ax, by_shift, "feature shift (standard deviations)", "MAE minus Fine-tuning's (trips)")
ax.axhline(0, color="black", lw=0.8)
plots.legend_below(figure, ax, 5)
alt = "Each adapting method's MAE minus Fine-tuning's, against the size of the task's shift."
page.figure(figure, "06_gain_by_shift", "The gain from adapting, by the size of the shift", alt)

# %%
gains = (by_shift < 0).to_numpy()
say(f"""A point below the black line is a gain from adapting: there are **{gains.sum()} of {gains.size}**.
A gain that grew with the shift would show as lines that fall to the right.""")

# %% [markdown]
# Why might adapting not pay? It assumes that the *features* drifted while the demand behind them
# stayed, as with the sensors of [notebook 00](00_overview.ipynb). But when a city grows, lags and
# labels rise together. Moving a row's lags up while keeping its old label then teaches the
# predictor that busy hours are followed by quieter ones.
#
# ## Exercises
#
# **1.** Average the methods' *ranks* instead of their errors. Does the order change?
#
# <details><summary>Solution</summary>
#
# ```python
# print(mae[tasks.index].rank().mean(axis=1).sort_values())
# ```
#
# Ranks ignore the size of a gap, so no single task can rule them, but a tiny gap counts as much as
# a large one.
#
# </details>

# %% [markdown]
# **2.** Repeat the table with RMSE. Is the best method the same?
#
# <details><summary>Solution</summary>
#
# ```python
# print(per_task.rmse.unstack().mean(axis=1).sort_values())
# ```
#
# It need not be. RMSE rewards a good mean, and MAE a good median; for small counts the two differ,
# and the median is often zero.
#
# </details>

# %% [markdown]
# ## The answer

# %%
average = mae["average"]
say(f"""Averaged over {len(tasks)} tasks, **{average.idxmin()}** has the lowest MAE, {average.min():.4f}.
Of the four transport methods, {average[OT_METHODS].idxmin()} is best. Gen-ROTDA has
{average["Gen-ROTDA"]:.4f}, and Fine-tuning {average["Fine-tuning"]:.4f}.""")
