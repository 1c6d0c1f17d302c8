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
# # 13 Why moving hurts
#
# **Moving last year's rows can raise the error. When does it, why, and what can be done about it?**
#
# Nothing here is the paper's: these are our side studies. They are scored on the test days, to *describe* the
# method. None of its defaults was chosen from them.
#
# *Reads* the trip files. *Writes* the figures `13_*` and the tables `tasks`, `planted_in_real_rows`,
# `residual_features`, `residual_by_pair`, `shielding` and `sweeps`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
pair_seeds: int = 3  # seeds for each pair of months
variant_seeds: int = 1  # seeds for each pair, where there are many variants
panel_pairs: int = 6  # the most pairs that the larger experiments run on
quick: bool = False  # fewer points on each curve, and fewer variants

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from genrotda import METHODS, GenROTDA, compare, robust_transport, show, study, target_trust
from genrotda.method import OUR_METHODS
from genrotda.show import answer, listed, say, with_interval

settings = study.read_parameters(globals())
pairs = study.Pairs(settings)
page = show.Page(settings.out, pairs.label_of_panel, pairs.simulated, pairs.digits)
digits = page.digits  # decimals that suit the size of the errors
every_pair = f"{pairs.city}, every pair"

# %% [markdown]
# ## Does moving help more when the shift is larger?
#
# If moving the source helps, it should help most where the two months differ most. So to the pairs of
# [notebook 06](06_multi_year.ipynb) we add a few *across seasons*, where the shift is larger.
#
# *Growth* compares the target's days before the test with the source month: 0.25 means a quarter more
# trips per station-hour. *Feature shift* is the largest move of a feature's mean, in the source's standard deviations.


# %%
def run(tasks: dict, variants: dict, repeats: int = settings.variant_seeds) -> study.Comparison:
    return compare(tasks, settings.applied_to(variants), repeats, **settings.workers)


every_task = pairs.tasks_of(pairs.same_month + pairs.across_seasons)
two = {name: METHODS[name] for name in ["Fine-tuning", "Gen-ROTDA"]}
usual = run(every_task, two, settings.pair_seeds)
harm = usual.by_task()["Gen-ROTDA"] - usual.by_task()["Fine-tuning"]

# %%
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
page.table(tasks, "tasks", "How the two months of each pair differ.", every_pair, 2, show=False)


def draw_harm(ax: Axes, harm: pd.Series, title: str) -> None:
    kinds = {"same month": (pairs.same_month, None), "across seasons": (pairs.across_seasons, "w")}
    for kind, (names, fill) in kinds.items():
        look = {"color": show.SOURCE, "markerfacecolor": fill, "label": kind}
        ax.plot(100 * tasks.growth[names], harm[names], "D", **look)
    ax.axhspan(-pairs.margin, pairs.margin, color="#eeeeee", zorder=0)
    ax.axhline(0, color="black", lw=0.8)
    ax.set(title=title, xlabel="growth in demand (%)")


HARM = "MAE minus Fine-tuning's (trips)\nabove 0, moving hurts"
figure, (left, right) = show.panels(2, 4.2, sharex=True)
draw_harm(left, harm, "The effect of moving")
left.set(ylabel=HARM)
bias = 100 * usual.by_task("bias")
for name in two:
    right.plot(100 * tasks.growth, bias[name][tasks.index], ls="", label=name, **show.style(name))
right.axhline(0, color="black", lw=0.8)
right.set(title="The bias", xlabel="growth in demand (%)", ylabel="error of the total (%)")
figure.legend(loc="outside lower center", ncols=4)
alt = "The effect of moving, and the bias with and without it, against the growth in demand."
title = "By the size and the direction of the shift; grey is too small to matter"
page.figure(figure, "13_by_growth", title, alt, every_pair)

largest = np.log1p(tasks.growth).abs().nlargest(max(len(tasks) // 3, 1)).index
say(f"""Of the {len(harm)} pairs, Gen-ROTDA is worse than Fine-tuning by more than the margin in
{(harm > pairs.margin).sum()}, and better by that much in {(harm < -pairs.margin).sum()}. Over the third with the largest changes in demand, moving changes the MAE by
{harm[largest].mean():+z.{digits}f}, and over the rest by {harm.drop(largest).mean():+z.{digits}f}.""")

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
planted = {}  # for each shift, its tasks
for name, task in pairs.panel.items():
    _, demand = pairs.tables(name)
    halved = study.thinned(demand, share=0.5)
    calm = study.without_shift(task)
    versions = {"no shift": calm}
    for what, changed in (
        ("features alone", task.transfer),
        ("features and labels", [*task.transfer, "trips"]),
    ):
        versions[f"{what}, up"] = study.plant(calm, halved, "source", changed)
        versions[f"{what}, down"] = study.plant(calm, halved, "target", changed)
    for shift, version in versions.items():
        planted.setdefault(shift, {})[name] = version

three = {name: METHODS[name] for name in ["Fine-tuning", "Sinkhorn OTDA", "Gen-ROTDA"]}
runs = {shift: run(its_tasks, three) for shift, its_tasks in planted.items()}

# %%
effects = pd.concat(
    {shift: each.against("Fine-tuning").join(each.summary().bias) for shift, each in runs.items()},
    names=["planted shift"],
)
where = f"{pairs.city}, the panel's target months; the shifts are simulated"
caption = "Each method's MAE minus that of Fine-tuning, in trips, under each planted shift."
page.table(effects, "planted_in_real_rows", caption, where, show=False)

figure, axes = show.panels(2, 3.3, sharex=True, sharey=True)
for ax, name in zip(axes, ["Sinkhorn OTDA", "Gen-ROTDA"], strict=True):
    show.dots(ax, effects.xs(name, level="method"), HARM, method=name)
    ax.set_title(name)
alt = "The effect of moving on the MAE under five planted shifts, with 95% intervals."
page.figure(figure, "13_planted", "Which kind of shift does moving correct?", alt, where)

effect = effects.xs("Gen-ROTDA", level="method")
mended, harmed = study.sides(effect)
say(f"""Gen-ROTDA clearly helps under: {listed(mended, "; ")}. It clearly hurts under:
{listed(harmed, "; ")}. In each direction, the features moved equally far under both kinds of shift.
Only the labels differ, and the transport never sees those.""")

# %% [markdown]
# ## Residual features
#
# The paper calls the features that it moves *residual* features. We read that as "the features of the residual
# predictor", and used the lags $T$ as they are. But it could mean $T - a(A)$: how much busier the last hours were than the
# anchor expects. Then growth lowers a source row's features and its residual $r = z - a(A)$ alike.
#
# Any method can use these features, so Fine-tuning gets them too. That separates what the features do from what moving does.

# %%
residual = {f"{name}, residual": own | {"residual_features": True} for name, own in two.items()}
both_ways = run(every_task, two | residual, settings.pair_seeds)
same_month = both_ways.select(*pairs.same_month)

by_pair = both_ways.by_task()
harm_with_residual = by_pair["Gen-ROTDA, residual"] - by_pair["Fine-tuning, residual"]

# %%
summary = same_month.summary()
table = summary[["mae", "rmse"]].join(same_month.against("Fine-tuning")).join(summary.bias)
caption = "The errors in trips. The difference is each MAE minus that of Fine-tuning."
page.table(table, "residual_features", caption, pairs.label_of_all, best=["mae", "rmse"])
caption = "The MAE in trips on each pair, without and with residual features."
page.table(by_pair, "residual_by_pair", caption, every_pair, show=False)

figure, (left, right) = show.panels(2, 4.2, sharex=True, sharey=True)
draw_harm(left, harm, "Both methods use the lags")
draw_harm(right, harm_with_residual, "Both use residual features")
left.set(ylabel=HARM)
show.legend_below(figure, left)
alt = "The effect of moving against the growth in demand, without and with residual features."
title = "Gen-ROTDA against Fine-tuning, pair by pair; grey is too small to matter"
page.figure(figure, "13_residual", title, alt, every_pair)


def gap(first: str, second: str) -> str:
    return with_interval(
        same_month.interval(same_month.daily(first) - same_month.daily(second)), digits
    )


say(f"""On {show.as_text(pairs.label_of_all)}, the features alone change Fine-tuning's MAE by
{gap("Fine-tuning, residual", "Fine-tuning")}. Moving changes the MAE by {gap("Gen-ROTDA", "Fine-tuning")} with the lags, and by
{gap("Gen-ROTDA, residual", "Fine-tuning, residual")} with residual features. Among all pairs, it then does best on {harm_with_residual.idxmin()}
({harm_with_residual.min():+z.{digits}f}), and worst on {harm_with_residual.idxmax()} ({harm_with_residual.max():+z.{digits}f}).

It hurts by more than the margin in {(harm_with_residual > pairs.margin).sum()} of the {len(harm)} pairs with residual features, and in
{(harm > pairs.margin).sum()} without them. On the pairs of the paper's month, its mean effect goes from {harm[pairs.papers_month].mean():+z.{digits}f} to
{harm_with_residual[pairs.papers_month].mean():+z.{digits}f}. To try them, pass `residual_features=True` to `GenROTDA`.""")

# %% [markdown]
# ## Two other robust transports, and a shield
#
# With $P$ the plan and $\rho$ the kept mass, as in [notebook 04](04_robust_ot.ipynb):
#
# - **Trimming** (the paper's) plans for *all* the mass, and then drops the most expensive entries.
# - **Partial transport** plans for only a share $\rho$ from the start. No heap has to be
#   emptied and no hole filled: $\sum_j P_{ij} \le 1/n$, $\sum_i P_{ij} \le 1/m$, and $\sum_{ij} P_{ij} = \rho$.
# - **Unbalanced transport** allows row and column sums that differ from the masses, but adds a
#   penalty to the cost for that. We set the penalty's strength so that a mass of $\rho$ moves in all.
#
# A target row's *trust* is the share of its mass that the plan uses; below 0.5 we call the row *distrusted*. The toy
# always keeps 80% of the mass, with `reg` at 0.05.

# %%
source, target, _ = study.shifted_clouds(outlier_share=0.18)
figure, axes = show.panels(3, 3.9, sharex=True, sharey=True)
for ax, form in zip(axes, ["trim", "partial", "unbalanced"], strict=True):
    moved = robust_transport(source, target, 0.8, 0.05, form)
    trusted = target_trust(source, target, 0.8, 0.05, form) >= 0.5
    stayed = (moved == source).all(axis=1)
    show.arrows(ax, source, moved)
    show.cloud(ax, target[trusted], show.TARGET, "trusted target")
    show.cloud(ax, target[~trusted], show.GREY, "distrusted target", marker="s")
    show.cloud(ax, moved[~stayed], show.MOVED, "moved source", marker="^")
    show.cloud(ax, moved[stayed], show.ALARM, "source left in place", marker="X", s=70)
    ax.set(title=f"{form}: {stayed.sum()} left in place", xlabel="feature 1")
axes[0].set(ylabel="feature 2")
show.legend_below(figure, axes[0])
alt = "The same toy under trimmed, partial and unbalanced transport, with distrusted rows marked."
page.figure(figure, "13_transports", "Drop pairs after planning, or while planning", alt, show.TOY)

# %% [markdown]
# All three distrust the far cluster. They differ in what happens to the *source*. Trimming's plan had
# paired the outliers with the source rows nearest to them, and spread the other source rows over the
# whole clean target. Dropping pairs afterwards corrects neither problem. The other two reserve no rows for the
# outliers, but have faults of their own. Partial transport leaves the rows farthest from the target
# in place. Unbalanced transport drops no pair outright, so a row with very little mass can still land
# on an outlier.
#
# The generator's MMD term sees the bad rows too. Our *shield* protects it: the term draws each target row with a
# probability in proportion to its trust. We try each transport with and without the shield, with the 20% spikes of
# [notebook 07](07_robustness.ipynb).

# %%
transports = {"Gen-ROTDA": "trim", "Gen-partial": "partial", "Gen-unbalanced": "unbalanced"}
variants = {
    f"{name}, {word}": {"transport": transport, "shield": shield}
    for name, transport in transports.items()
    for word, shield in [("no shield", False), ("shield", True)]
}
clean = run(pairs.panel, variants)
spiked = run({name: task.spoiled("spikes") for name, task in pairs.panel.items()}, variants)
rises = [clean.interval(spiked.daily(name) - clean.daily(name)) for name in variants]

# %%
shielding = pd.DataFrame(rises, pd.Index(variants, name="method"))
shielding = shielding.join(spiked.summary()[["bias", "mae"]])
caption = "The rise in MAE that 20% spikes cause, and the MAE with them, in trips."
page.table(shielding, "shielding", caption)
unmoved = run(pairs.panel, two).summary().mae["Fine-tuning"]
by_shield = sum(
    spiked.daily(f"{name}, shield") - spiked.daily(f"{name}, no shield") for name in transports
)
say(f"""The difference is the rise, which is the fair measure of robustness. Over the three transports, the shield changes the MAE
with spikes by {with_interval(spiked.interval(by_shield / 3), digits)}. A lower MAE is not the same as robustness: our transports
move the rows less, and that alone can lower the error. Fine-tuning moves none, and has {unmoved:.{digits}f} here.""")

# %% [markdown]
# ## The kept mass, and more data
#
# Last, we change one number at a time, on the panel. [Notebook 09](09_claims.ipynb) varies the other settings.


# %%
def score(setting: str, value: float) -> pd.DataFrame:
    """Both methods' MAE and bias, with one setting or one sample size changed."""
    if setting == "keep_mass":
        swept = run(pairs.panel, two | {"Gen-ROTDA": {setting: value}})
    else:
        resized = {name: replace(task, **{setting: value}) for name, task in pairs.panel.items()}
        swept = run(resized, two)
    return swept.summary()[["mae", "bias"]]


points = {
    "keep_mass": [0.5, 0.65, 0.8, 1.0],
    "n_labelled": [100, 500, 2000],
    "n_source": [250, 1000, 4000],
}
if settings.quick:
    points = {setting: values[:2] for setting, values in points.items()}
sweeps = pd.concat(
    {(name, value): score(name, value) for name, values in points.items() for value in values},
    names=["setting", "value"],
)

# %%
caption = "The MAE in trips, and the bias, with one setting changed."
page.table(sweeps, "sweeps", caption, best=["mae"], show=False)

figure, axes = show.panels(3, 3.8, sharey=True)
labels = ["kept mass", "labelled target rows", "source rows"]
for ax, name, label in zip(axes, points, labels, strict=True):
    show.lines(ax, sweeps.xs(name).pivot_table("mae", "value", "method"), label)
    ax.axvline(getattr(settings, name), color="black", lw=1.3, ls=":")
    ax.set_xscale("linear" if name == "keep_mass" else "log")
    ax.set_xticks(points[name], [f"{value:,.7g}" for value in points[name]])
    ax.minorticks_off()
axes[0].set(ylabel="MAE (trips)")
show.legend_below(figure, axes[0])
alt = "MAE against kept mass, labels and source rows, for Gen-ROTDA and Fine-tuning."
page.figure(figure, "13_sweeps", "Three numbers; the dotted line is this run's value", alt)

# %% [markdown]
# Compare each line's slope with the space between the two lines. And read the first plot with care.
# The lower the kept mass, the more rows keep only near partners or stay in place, so the less the
# transport does. A gain there is no gain from transport, unless the line drops below Fine-tuning's.
#
# ## Exercise
#
# A method could look robust just by never moving anything. Do our two transports still undo a true drift? Try them on
# `study.drifting_sensor()`, the toy of [notebook 00](00_overview.ipynb).

# %% jupyter={"source_hidden": true} tags=["solution"]
X, y, domain, test = study.drifting_sensor()
on_toy = {}
for name, own in {"Fine-tuning": METHODS["Fine-tuning"], "Gen-ROTDA": {}, **OUR_METHODS}.items():
    model = GenROTDA(["hour"], ["sensor_1", "sensor_2"], **own).fit(X, y, domain)
    on_toy[name] = np.abs(model.predict(test) - test.trips).mean()
each = listed(f"{mae:.2f} for {name}" for name, mae in on_toy.items())
answer(f"""**Only in part.** On this simulated toy, the MAE is {each}. Ours prefer the rows that already overlap, so they
leave some of a true shift in place.""")

# %% [markdown]
# ## The answer

# %%
alone = effect.difference.filter(like="features alone")
together = effect.difference.filter(like="features and labels")
say(f"""With a shift planted in the features alone, moving changes the MAE by {alone.iloc[0]:+z.{digits}f} (up) and
{alone.iloc[1]:+z.{digits}f} (down). With the same shift in the labels too, as when demand really changes, it is
{together.iloc[0]:+z.{digits}f} and {together.iloc[1]:+z.{digits}f}. So before you move any rows, ask whether the labels followed the
features. Where both come from the same counts, as in trip files, they change together. Residual features
are worth a try then, but check them on your own labelled rows: they do not remove the harm everywhere.""")

# %% [markdown]
# **Next:** [14 Other places](14_other_places.ipynb)
