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
# # 06 Multi-year
#
# **Which method is best on average, over many pairs of years?** This is the paper's second experiment.
#
# > **Paper.** The errors are averaged over all transfers of one and of two years, from March to March.
# > Gen-ROTDA is slightly the best of the four OT methods. It does not beat Fine-tuning and MMD adaptation.
#
# A *transfer* is a pair of months: a source and a target. The paper's six years give nine such pairs. We do
# not know its figures. Each pair runs as in [notebook 05](05_main_results.ipynb), but with fewer seeds: another
# pair tells us more than another seed. We say that a finding *comes out* if we get it too.
#
# *Reads* the trip files. *Writes* the figures `06_*` and the tables `multi_year`, `mae_by_pair`, `all_pairs`,
# `multi_year_scores` and `multi_year_differences`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/" or years = [2024, 2025].
more_months: list[str] = None  # further months, such as ["2025-06"]; None is the usual ones
pair_seeds: int = 3  # seeds for each pair of months

# %%
import numpy as np
import pandas as pd
from scipy import stats

from genrotda import METHODS, compare, show, study
from genrotda.method import OT_METHODS
from genrotda.show import answer, listed, say, with_interval
from genrotda.study import claims

settings = study.read_parameters(globals())
pairs = study.Pairs(settings)
page = show.Page(settings.out, pairs.label_of_all, pairs.simulated, pairs.digits)
digits = page.digits  # decimals that suit the size of the errors


# %%
def averages(mae: pd.DataFrame) -> pd.DataFrame:
    """`mae` has a row for each pair, and a column for each method."""
    by_gap = mae.groupby(pairs.years_apart).mean()
    by_gap.loc["average"] = mae.mean()
    return by_gap.rename(index={1: "one-year average", 2: "two-year average"})


mine = study.own_methods(settings)  # yours, if the parameter `methods` names a file
methods = settings.applied_to(METHODS | mine)
result = compare(pairs.tasks, methods, settings.pair_seeds, **settings.workers)
papers_month = result.select(*pairs.papers_month)
means = averages(papers_month.by_task())

# %%
by_years = papers_month.by_task().rename(index=lambda name: name.split(maxsplit=1)[1])
table = pd.concat([by_years, means]).T
caption = "Each method's MAE in trips, for each pair of years and on average; and its mean bias."
with_bias = table.assign(bias=papers_month.summary().bias)
page.table(
    with_bias, "multi_year", caption, pairs.label_of_month, best=table.columns, digits=digits - 1
)

figure, axes = show.panels(len(means), 3.4 + len(mine) / 3, sharey=True)
for ax, (name, mae) in zip(axes, means.iterrows(), strict=True):
    show.dots(ax, mae.drop(["Anchor-only", "Target-only"]), "MAE (trips)")
    ax.locator_params(axis="x", nbins=3)
    ax.set_title(name)
alt = "The average MAE of most methods, for pairs one year apart, two years apart, and all."
title = "Multi-year: the methods that learn from the source"
page.figure(figure, "06_multi_year", title, alt, pairs.label_of_month)

# %%
average = means.loc["average"]
of_ot = average[OT_METHODS]
in_papers_month = claims.multi_year(papers_month, pairs.margin)
say(f"""**{claims.verdict(in_papers_month)} on these pairs:** Gen-ROTDA's average is {average["Gen-ROTDA"]:.{digits}f}, the lowest of
the OT methods is {of_ot.min():.{digits}f} ({of_ot.idxmin()}), Fine-tuning has {average["Fine-tuning"]:.{digits}f}, and MMD
adaptation has {average["MMD adaptation"]:.{digits}f}.""")

# %% [markdown]
# ## All the pairs
#
# > **Our choice.** A few pairs cannot settle a small gap. So we add the same transfers in
# > other months of the year, if the run has any.

# %%
by_pair = result.by_task()
table = pd.concat([by_pair, averages(by_pair)]).rename_axis("pair")
page.table(table, "mae_by_pair", "Each method's MAE in trips, on each pair.", digits=digits - 1)

per_task = result.scores.drop(columns="seed").groupby(["method", "task"], sort=False).mean()
caption = "All the scores of each method on each pair."
page.table(per_task, "multi_year_scores", caption, best=study.SCORES, show=False)
caption = "Each method's errors, averaged over the pairs. MAE and RMSE are in trips."
page.table(result.summary(), "all_pairs", caption, best=study.SCORES, digits=digits - 1)
if pairs.is_our_city:
    say("""The methods' shared settings were chosen on March 2021 → 2022 and 2022 → 2024, so those
two pairs are not a fully independent test.""")

# %% [markdown]
# ## An interval, by hand
#
# A busy month has larger errors for every method. So we subtract, pair by pair: Gen-ROTDA's MAE minus
# Fine-tuning's. Two pairs that share a month also share its weather, so they are not two pieces of evidence.
#
# > **Our choice.** Pairs that are linked by shared months form a *group*. We leave out each of the $g$ groups in
# > turn, and see how far the mean moves (a *jackknife*). That gives the standard error $s$. Student's $t$ uses the
# > number of groups. Each target month has its own seeds, so $s$ includes the randomness of the seeds.
#
# $$s^2 = \frac{g - 1}{g} \sum_{k=1}^{g} \left(\text{mean without group } k - \text{mean}\right)^2$$

# %%
gaps = by_pair["Gen-ROTDA"] - by_pair["Fine-tuning"]  # one for each pair
group = result.groups
g = group.nunique()
without = np.array([gaps[group != left_out].mean() for left_out in group.unique()])
standard_error = np.sqrt((g - 1) / g * np.sum((without - gaps.mean()) ** 2))
half_width = stats.t.ppf(0.975, df=g - 1) * standard_error

packages = result.interval(result.daily("Gen-ROTDA") - result.daily("Fine-tuning"))

# %%
by_hand = f"By hand, the difference is {gaps.mean():+z.{digits}f} ± {half_width:.{digits}f}."
if g == 1:
    by_hand = "One group gives no jackknife, so the days take its place, as in notebook 05."
say(f"""{result.evidence} {by_hand} `result.interval` gives
{packages.difference:+z.{digits}f} ± {packages.high - packages.difference:.{digits}f}. `against` does this for every method, and widens the
intervals for their number.""")

# %%
differences = result.against("Gen-ROTDA")

# %%
caption = "Each method's average MAE minus that of Gen-ROTDA, in trips. Below zero is better."
page.table(differences.join(result.summary().bias), "multi_year_differences", caption, show=False)
figure, ax = show.panels(height=3.2 + len(mine) / 3)
ax.axvspan(-pairs.margin, pairs.margin, color="#eeeeee", zorder=0)
close = differences.drop(["Anchor-only", "Target-only"])
show.dots(ax, close, "MAE minus Gen-ROTDA's (trips)\nbelow 0 is better")
alt = "Average MAE minus that of Gen-ROTDA for most methods, with 95% intervals."
title = "Against Gen-ROTDA on average, with 95% intervals; grey is too small to matter"
page.figure(figure, "06_average", title, alt)

better, worse = study.sides(differences)
say(f"""Clearly better than Gen-ROTDA: {listed(better)}. Clearly worse: {listed(worse)}. The grey band is our
`margin`: a difference under {pairs.margin:g} trips is too small to matter.""")

# %% [markdown]
# ## Exercises
#
# **1.** Repeat the average with the RMSE. Is the best method the same?

# %% jupyter={"source_hidden": true} tags=["solution"]
lowest = result.summary()[["mae", "rmse"]].agg(["min", "idxmin"])
answer(f"""The lowest MAE is {lowest.mae["min"]:.{digits}f} (**{show.as_text(lowest.mae["idxmin"])}**), and the lowest RMSE is
{lowest.rmse["min"]:.{digits}f} (**{show.as_text(lowest.rmse["idxmin"])}**). In general the two can differ: the RMSE rewards a good mean, and
the MAE a good median. For small counts, the median is often zero.""")

# %% [markdown]
# **2.** Treat the pairs as independent. How wide is the interval for Gen-ROTDA minus Fine-tuning then?

# %% jupyter={"source_hidden": true} tags=["solution"]
each_gap = result.by_task()["Gen-ROTDA"] - result.by_task()["Fine-tuning"]
grouped = result.interval(result.daily("Gen-ROTDA") - result.daily("Fine-tuning"))
answer(f"""It is **± {1.96 * each_gap.sem():.{digits}f}**, against ± {grouped.high - grouped.difference:.{digits}f} by groups. The first is
too narrow when pairs that share a month have similar results, and you cannot know that without looking at the groups.""")

# %% [markdown]
# ## The answer

# %%
findings = claims.multi_year(result, pairs.margin)
say(f"""**{claims.verdict(findings)}** on {show.as_text(pairs.label_of_all)}. {claims.reasons(findings)} Gen-ROTDA's MAE minus
Fine-tuning's is {with_interval(packages, digits)}. The paper finds no gain over Fine-tuning.
[Notebook 13](13_why_moving_hurts.ipynb) asks when moving helps, and when it hurts.""")

# %% [markdown]
# **Next:** [07 Robustness](07_robustness.ipynb)
