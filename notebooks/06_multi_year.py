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
# # 06 Every pair of months
#
# **When does moving last year's rows help, when does it hurt, and why?**
#
# In this notebook, a *pair* is a task: a source month and a target month. One pair's result depends on
# its weather and growth. So we run the paper's March pairs, then many more
# pairs. Then we test a cause for what we see, and turn it into a rule for your own data.
#
# *Reads* the trip files. *Writes* the figures `06_*` and the tables `multi_year`, `tasks`,
# `all_pairs`, `multi_year_scores`, `multi_year_differences`, `planted_in_real_rows`, `rule` and
# `verdict`.
#
# In the code, `pairs` holds every pair of months, `every_task` their rows, and `methods` the nine
# methods.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
years: list[int] = [2021, 2022, 2023, 2024, 2025, 2026]  # the years to look for
more_months: list[str] = None  # further months, such as ["2025-06"]; None is our 22
pair_seeds: int = 3  # seeds for each pair of months
panel_pairs: int = 6  # the most pairs that the larger experiments run on

# %%
import numpy as np
import pandas as pd
import seaborn as sns

from genrotda import METHODS, compare, show, study
from genrotda.method import OT_METHODS
from genrotda.show import answer, listed, ranking, say, with_interval

settings = study.read_parameters(globals())
pairs = study.Pairs(settings)
page = show.Page(settings.out, pairs.label_of_all, pairs.simulated)
methods = settings.applied_to(METHODS)
every_pair = f"{pairs.city}, every pair"

# %% [markdown]
# ## The paper's month first
#
# > **Paper.** The errors are averaged over all transfers of one and of two years, from March to
# > March. A *transfer* is a pair of months. Six years give nine such pairs.
#
# The experiment's set-up, or *protocol*, is that of [notebook 05](05_main_results.ipynb), with fewer
# seeds: another pair tells us more than another seed. The table has each method's MAE, and its mean
# bias.

# %%
marches = compare(
    pairs.tasks_of(pairs.papers_month), methods, settings.pair_seeds, **settings.workers
)
by_year = marches.by_task().T.rename(columns=lambda name: name.split(maxsplit=1)[1])
by_year[["average", "bias"]] = marches.summary()[["mae", "bias"]]

# %%
caption = "Each method's MAE in trips, for each pair of the paper's month, and its mean bias."
page.table(by_year, "multi_year", caption, pairs.place, best=by_year.columns, digits=3)
say(f"""Our data has {len(pairs.papers_month)} such pairs. From the lowest average MAE up:
{ranking(by_year.average)}.""")

# %% [markdown]
# ## All the pairs
#
# > **Our choice.** We add the same transfers in other months. A few more pairs go *across seasons*:
# > source and target are in different seasons, so the shift is larger. Those are outside the paper's
# > setting, so we do not use them to judge its claims. We call the others *same-month* pairs.
#
# *Growth* compares the target's days before the test with the source month: 0.25 means a quarter more
# trips per station-hour. (The total in notebook 01 also grows with the number of stations.) *Feature
# shift* is the largest move of a feature's mean, in the source's standard deviations.

# %% tags=["hide-input"]
every_task = pairs.tasks_of(pairs.same_month + pairs.across_seasons)
facts = {
    name: {
        "growth": pairs.growth(name) - 1,
        "new stations": (show.compare_stations(*pairs.tables(name)).status == "new").sum(),
        "feature shift": task.feature_shift().abs().max(),
        "test rows": len(task.test),
    }
    for name, task in every_task.items()
}
tasks = pd.DataFrame.from_dict(facts, orient="index").rename_axis("task")

# %%
caption = "How the two months of each pair differ."
page.table(tasks, "tasks", caption, every_pair, digits=2)

# %%
everything = compare(every_task, methods, settings.pair_seeds, **settings.workers)
per_task = everything.scores.drop(columns="seed").groupby(["method", "task"], sort=False).mean()

# %%
caption = "Each method's errors on each pair."
page.table(per_task, "multi_year_scores", caption, every_pair, best=study.SCORES, show=False)

# %%
result = everything.select(*pairs.same_month)
average = result.summary()

# %%
caption = "Each method's errors, averaged over the same-month pairs. MAE and RMSE are in trips."
page.table(average, "all_pairs", caption, best=study.SCORES, digits=3)

# %% [markdown]
# That is the average over the same-month pairs. A busy month has larger errors, which hide the
# small gaps between methods. So we subtract each pair's Fine-tuning score. That method uses the same
# rows as those that adapt, and moves none of them.

# %%
mae = everything.by_task()
relative = mae.sub(mae["Fine-tuning"], axis=0).loc[tasks.growth.sort_values().index]
shown = relative[["Source-only", "MMD adaptation", *OT_METHODS]]
row_names = [f"{name} ({tasks.growth[name]:+z.0%})" for name in shown.index]

figure, ax = show.panels(height=1.4 + 0.28 * len(shown))
colours = {"cmap": "RdBu_r", "vmin": -0.04, "vmax": 0.04, "cbar": False}
sns.heatmap(shown, annot=True, fmt="+z.3f", yticklabels=row_names, ax=ax, **colours)
ax.set(xlabel="", ylabel="pair (growth in demand)")
ax.set_xticklabels([name.replace(" ", "\n") for name in shown.columns], rotation=0)
alt = "A table of pairs by methods, coloured by their MAE minus that of Fine-tuning."
title = "MAE minus Fine-tuning's, in trips: blue is better, and red is worse"
page.figure(figure, "06_per_task", title, alt, every_pair, wide=True)

# %%
harm = relative["Gen-ROTDA"]
same_month = harm[pairs.same_month]
say(f"""Of the {len(same_month)} same-month pairs, Gen-ROTDA has a lower MAE than Fine-tuning in
{(same_month < 0).sum()}, and a higher one in {(same_month > 0).sum()}. In
{(same_month.abs() < settings.margin).sum()} pairs the gap is too small to matter: it is under our `margin`
of {settings.margin:g} trips. The methods' shared settings were chosen on March 2021 → 2022 and 2022 → 2024, so those
two pairs are not a fully independent test.""")

# %% [markdown]
# ## On average
#
# Two pairs that share a month also share its weather, so they are not two pieces of evidence.
#
# > **Our choice.** Pairs that are linked by shared months form a *group*. We leave out each group in
# > turn, and see how far the average moves (a *jackknife*). That gives the standard error, and
# > Student's $t$ uses the number of groups. Each target month has its own seeds, so this standard error
# > includes the randomness of the seeds.

# %%
differences = result.against("Gen-ROTDA")

# %%
caption = "Each method's average MAE minus that of Gen-ROTDA, in trips. Below zero is better."
page.table(differences.join(average.bias), "multi_year_differences", caption, show=False)
figure, ax = show.panels(height=3.2)
close = differences.drop(["Anchor-only", "Target-only"])
ax.axvspan(-settings.margin, settings.margin, color="#eeeeee", zorder=0)
show.dots(ax, close, "MAE minus Gen-ROTDA's (trips)\nbelow 0 is better")
alt = "Average MAE minus that of Gen-ROTDA for six methods, with 95% intervals."
title = "Against Gen-ROTDA on average, with 95% intervals; grey is too small to matter"
page.figure(figure, "06_average", title, alt)

# %%
better, worse = study.sides(differences)
say(f"""{result.evidence} Each interval is widened for the number of methods (Bonferroni's
correction), so the chance that any of them misses its true value is 5%.
Clearly better than Gen-ROTDA:
{listed(better)}. Clearly worse: {listed(worse)}. The figure
leaves out Anchor-only and Target-only, which do not learn from the source.""")

# %% [markdown]
# ## Does moving help more when the shift is larger?
#
# If moving the source helps, it should help most where the two months differ most. The *gain* is
# Fine-tuning's MAE minus Gen-ROTDA's.

# %%
bias = 100 * everything.by_task("bias")
growth = 100 * tasks.growth
figure, (left, right) = show.panels(2, 4.2, sharex=True)
for names, kind, fill in (
    (pairs.same_month, "same month", None),
    (pairs.across_seasons, "across seasons", "white"),
):
    look = {"color": show.SOURCE, "marker": "D", "linestyle": "", "markerfacecolor": fill}
    left.plot(growth[names], -harm[names], label=kind, **look)
left.axhspan(-settings.margin, settings.margin, color="#eeeeee", zorder=0, label="under the margin")
left.set(ylabel="gain in MAE (trips)\nabove 0, moving helps", title="The gain from moving")
for method in "Fine-tuning", "Gen-ROTDA":
    right.plot(growth, bias[method][growth.index], linestyle="", label=method, **show.style(method))
right.set(ylabel="predicted total over actual (%)", title="The bias")
for ax in left, right:
    ax.axhline(0, color="black", lw=0.8)
    ax.set(xlabel="growth in demand (%)")
figure.legend(loc="outside lower center", ncols=5)
alt = "The gain from moving, and the bias with and without it, against the growth in demand."
title = "By the size and the direction of the shift"
page.figure(figure, "06_gain_by_shift", title, alt, every_pair)

# %%
direction = pd.cut(growth, [-100, -15, 15, np.inf], labels=["fell", "held within 15%", "grew"])
largest = np.log1p(tasks.growth).abs().nlargest(max(len(tasks) // 3, 1)).index
lower_total = bias["Gen-ROTDA"] - bias["Fine-tuning"]
say(f"""Over all {len(growth)} pairs, those across seasons too, moving gains more than the margin in
{(harm < -settings.margin).sum()}. Over the third with the largest changes in demand, the mean gain is
{-harm[largest].mean():+z.3f}, and over the rest it is {-harm.drop(largest).mean():+z.3f}.""")
say(
    "\n".join(
        f"- Where demand {name} ({len(rows)} pairs), the mean gain is {-harm[rows.index].mean():+z.3f}, "
        f"and moving changes the bias by {lower_total[rows.index].mean():+z.0f} percentage points."
        for name, rows in growth.groupby(direction)
    )
)

# %% [markdown]
# ## Why? Plant a shift, and see
#
# Moving assumes that the *features* drifted while the demand behind them stayed, as with the sensors
# of [notebook 00](00_overview.ipynb). But a lag is an earlier label. When a city grows, both rise
# together, and the old link between them still holds. Moving a row's lags up while it keeps its old
# label then teaches the predictor that busy hours are followed by quiet ones.
#
# We can test that with a *planted* shift: one that we add to the data ourselves.
# We take source and target from *one* real month, so that there is no shift. Then
# we drop half of the trips on one side, at random, and count again:
#
# | The new counts go into | This is like |
# |---|---|
# | the features alone | a faulty counter: the lags are too low, but the demand is the same |
# | features and labels | a real change in demand |
#
# Dropping the source's trips makes the shift go *up*, and dropping the target's makes it go *down*.
# We use the target months of the *panel*: a small fixed set of pairs that share no month.

# %%
planted = {}
for name, task in pairs.panel.items():
    _, demand = pairs.tables(name)
    halved = study.thinned(demand, share=0.5)
    calm = study.without_shift(task)
    planted["no shift", name] = calm
    for what, changed in (
        ("features alone", task.transfer),
        ("features and labels", [*task.transfer, "trips"]),
    ):
        planted[f"{what}, up", name] = study.plant(calm, halved, "source", changed)
        planted[f"{what}, down", name] = study.plant(calm, halved, "target", changed)

# %%
three = {name: methods[name] for name in ["Fine-tuning", "Sinkhorn OTDA", "Gen-ROTDA"]}
runs = {}
for shift in dict.fromkeys(shift for shift, _ in planted):
    versions = {name: planted[shift, name] for name in pairs.panel}
    runs[shift] = compare(versions, three, settings.variant_seeds, **settings.workers)
effects = pd.concat(
    {shift: run.against("Fine-tuning").join(run.summary().bias) for shift, run in runs.items()},
    names=["planted shift"],
)

# %%
where = f"{pairs.city}, {len(pairs.panel)} months; the shifts are simulated"
caption = "Each method's MAE minus that of Fine-tuning, in trips, under each planted shift."
page.table(effects, "planted_in_real_rows", caption, where, show=False)

# %%
figure, axes = show.panels(2, 3.3, sharex=True, sharey=True)
for ax, method in zip(axes, ["Sinkhorn OTDA", "Gen-ROTDA"], strict=True):
    unit = "MAE minus Fine-tuning's (trips)\nbelow 0, moving helps"
    show.dots(ax, effects.xs(method, level="method"), unit, method=method)
    ax.set_title(method)
alt = "The effect of moving on the MAE under five planted shifts, with 95% intervals."
page.figure(figure, "06_planted", "Which kind of shift does moving correct?", alt, where)

# %%
effect = effects.xs("Gen-ROTDA", level="method")
mended, harmed = study.sides(effect)
say(f"""Gen-ROTDA clearly helps under: {listed(mended, "; ")}. It clearly hurts under:
{listed(harmed, "; ")}. In each direction, the features moved equally far under both kinds of shift.
Only the labels differ, and the transport never sees those.""")

# %% [markdown]
# ## A rule for your own data
#
# Compare the labelled target rows with the source rows. Take the change in the mean of `lag_1`, and
# the change in the mean label, both as $\log(1 + \text{trips})$. Divide them by the source's standard
# deviation (sd) of `lag_1`, so that the rule fits a quiet system as well as a busy one.
#
# > **Our rule.** Move the source only if the features changed by more than 0.15 sd, and the labels
# > changed less than half as much. Otherwise, use Fine-tuning.
#
# It needs no fit, and [notebook 11](11_your_own_data.ipynb) applies it to your files. We shaped it on
# shifts that were planted in months up to 2024. So we check it on the cases with a later target. We had
# already seen those cases when we changed the limit's unit to sd. The first limit was 0.1 on the log
# scale, which is almost the same here.

# %% tags=["hide-input"]
cases = {("real", name): (task, harm[name]) for name, task in every_task.items()}
for (shift, name), task in planted.items():
    errors = runs[shift].by_task().loc[name]
    gap = errors["Gen-ROTDA"] - errors["Fine-tuning"]
    cases[shift, name] = task, gap

rows = []
for (shift, _), (task, gap) in cases.items():
    measured = study.shift_of(task)
    outcome = "helped" if gap < 0 else "hurt"
    rows.append(
        {
            **measured._asdict(),
            "cases": "real pairs" if shift == "real" else "planted shifts",
            "target": "later" if task.test.hour.min().year > 2024 else "up to 2024",
            "rule says": "move" if measured.calls_for_moving else "do not move",
            "gain": -gap,
            "outcome": outcome if abs(gap) >= settings.margin else "hardly mattered",
        }
    )
checked = pd.DataFrame(rows)

# %% tags=["hide-input"]
by_advice = checked.groupby(["target", "cases", "rule says"])
rule = by_advice.outcome.value_counts().unstack(fill_value=0)
rule = rule.reindex(columns=["helped", "hardly mattered", "hurt"], fill_value=0)

# %%
caption = (
    "How often moving helped or hurt by more than the margin, by what the rule says. The planted "
    "shifts are simulated."
)
page.table(
    rule.assign(**{"mean gain": by_advice.gain.mean()}),
    "rule",
    caption,
    pairs.city,
    digits=3,
)

# %%
figure, axes = show.panels(2, 4, sharex=True, sharey=True)
looks = {
    "helped": (show.SOURCE, "^"),
    "hardly mattered": ("#aaaaaa", "o"),
    "hurt": (show.ALARM, "X"),
}
reach = np.linspace(-1, 1, 401) * max(0.2, 1.15 * checked.features.abs().max())
for ax, kind in zip(axes, ["real pairs", "planted shifts"], strict=True):
    region = {
        "where": abs(reach) > study.NOTICEABLE,
        "color": "#dcebf5",
        "label": "the rule says: move",
    }
    ax.fill_between(reach, -reach / 2, reach / 2, **region)
    for outcome, (colour, marker) in looks.items():
        chosen = checked[(checked.cases == kind) & (checked.outcome == outcome)]
        points = chosen[["features", "labels"]].to_numpy()
        show.cloud(ax, points, colour, f"moving {outcome}", marker=marker, s=80)
    ax.set(title=kind, xlabel="change in lag_1 (sd)")
axes[0].set(ylabel="change in the label (sd)")
show.legend_below(figure, axes[0])
alt = "Each case by its change in features and in labels, marked by whether moving helped."
where = f"{pairs.city}; the planted shifts are simulated"
page.figure(figure, "06_rule", "The rule, and what moving did", alt, where)

# %%
later = checked[checked.target == "later"]
said_move = later["rule says"] == "move"
wrong = (said_move & (later.outcome == "hurt")) | (~said_move & (later.outcome == "helped"))
real = checked[checked.cases == "real pairs"]
say(f"""On the {len(later)} later cases, the rule is wrong in {wrong.sum()} and right in
{(~wrong & (later.outcome != "hardly mattered")).sum()}. In the rest, moving hardly mattered. It says "move" for
{(real["rule says"] == "move").sum()} of the {len(real)} real pairs. Those lie on the diagonal, as they must
while lags and labels come from the same counts. So its advice to move is tested on planted shifts only.""")

# %% [markdown]
# ## Exercises
#
# **1.** Repeat the average with the RMSE. Is the best method the same?

# %% jupyter={"source_hidden": true} tags=["solution"]
by_mae, by_rmse = average.mae.idxmin(), average.rmse.idxmin()
answer(f"""**{"Yes" if by_mae == by_rmse else "No"}.** The lowest MAE is {average.mae.min():.3f} ({by_mae}), and the lowest
RMSE is {average.rmse.min():.3f} ({by_rmse}). In general the two can differ:
the RMSE rewards a good mean, and the MAE a good median. For small counts, the median is often zero.""")

# %% [markdown]
# **2.** Treat the pairs as independent. How wide is the interval for Gen-ROTDA minus Fine-tuning then?

# %% jupyter={"source_hidden": true} tags=["solution"]
by_pair = result.by_task()
as_independent = 1.96 * (by_pair["Gen-ROTDA"] - by_pair["Fine-tuning"]).sem()
grouped = result.interval(result.daily("Gen-ROTDA") - result.daily("Fine-tuning"))
by_groups = grouped.high - grouped.difference
if by_groups > 1.2 * as_independent:
    lesson = "Here the groups give the wider one, so treating pairs as independent claims too much."
else:
    lesson = "Here the groups give no clearly wider one, so sharing a month matters little for this difference."
answer(f"""It is **± {as_independent:.4f}**, against ± {by_groups:.4f} by groups. {lesson} The first is too
narrow when pairs that share a month have similar results, and you cannot know that without looking at the groups.""")

# %% [markdown]
# ## The answer


# %% tags=["hide-input"]
def situation(result: study.Comparison, gap: study.Interval | pd.Series) -> dict:
    outcome = "not clear"
    if gap.high < 0:
        outcome = "helps"
    if gap.low > 0:
        outcome = "hurts"
    errors = result.summary().mae
    return {
        "difference": gap.difference,
        "low": gap.low,
        "high": gap.high,
        "outcome": outcome,
        "MAE, moved": errors["Gen-ROTDA"],
        "MAE, not moved": errors["Fine-tuning"],
    }


cost = result.interval(result.daily("Gen-ROTDA") - result.daily("Fine-tuning"))
situations = {f"Demand changes ({len(same_month)} pairs of months)": situation(result, cost)}
for year, shift in {"last": "features alone, up", "this": "features alone, down"}.items():
    situations[f"Faulty counter {year} year (simulated)"] = situation(
        runs[shift], effect.loc[shift]
    )
verdict = pd.DataFrame.from_dict(situations, orient="index").rename_axis("situation")

# %%
caption = "The MAE of Gen-ROTDA minus that of Fine-tuning, which moves no rows, in trips."
page.table(verdict, "verdict", caption, pairs.city, show=False)
figure, ax = show.panels(height=2.6, width=6.5)
two_lines = verdict.rename(index=lambda name: name.replace(" (", "\n("))
unit = "change in error (trips)"
show.dots(ax, two_lines, unit, method="Gen-ROTDA")
ax.locator_params(axis="x", nbins=4)
ax.text(0, -0.6, "← helps ", ha="right", va="bottom")
ax.text(0, -0.6, " hurts →", ha="left", va="bottom")
ax.set_xlim(right=max(ax.get_xlim()[1], -0.4 * ax.get_xlim()[0]))
alt = "How moving last year's data changes the error: with real demand, and with a faulty counter."
where = f"{pairs.city}, partly simulated; 95% intervals"
page.figure(figure, "06_verdict", "Does moving last year's data help?", alt, where)

# %%
alone = effect.difference.filter(like="features alone")
together = effect.difference.filter(like="features and labels")
say(f"""Over {len(same_month)} pairs, the lowest average MAE is {average.mae.min():.3f}
({average.mae.idxmin()}). Against Fine-tuning, Gen-ROTDA's is
{with_interval(cost)}. With a shift planted in the features alone, it is
{alone.iloc[0]:+z.3f} (up) and {alone.iloc[1]:+z.3f} (down). With the same shift in the labels too, as when
demand really changes, it is {together.iloc[0]:+z.3f} and {together.iloc[1]:+z.3f}. So before you
move any rows, look at whether the labels followed the features.""")

# %% [markdown]
# **Next:** [07 Abnormal rows](07_robustness.ipynb)
