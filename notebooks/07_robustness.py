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
# # 07 Abnormal rows
#
# **When some of the unlabelled target rows are wrong, which methods get worse?**
#
# This is where trimming should help. We test it, and beside it two other robust forms of
# transport. Those two are **ours**, not the paper's.
#
# *Reads* the trip files. *Writes* the figures `07_*` and the tables `robustness`,
# `robustness_rise`, `shielding`, `distrusted_rows` and `planted_shift`.
#
# In the code, `task` is the main task, and `pairs` holds every pair of months.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
abnormal_shares: list[float] = [0.05, 0.1, 0.15, 0.2, 0.3, 0.4]  # 0 and 0.2 always run too
keep_mass: float = 0.8  # the share of the transport plan's mass that is kept
variant_seeds: int = 1  # seeds for each pair, where there are many variants
stress_seeds: int = 2  # seeds for each pair, with abnormal rows or a part taken away

# %%
import numpy as np
import pandas as pd
from tqdm import tqdm

from genrotda import METHODS, GenROTDA, compare, robust_transport, show, study, target_trust
from genrotda.method import OT_METHODS, OUR_METHODS
from genrotda.show import answer, listed, say, with_interval

settings = study.read_parameters(globals())
pairs = study.Pairs(settings)
page = show.Page(settings.out, pairs.label(), pairs.simulated)
task = pairs.main

# %% [markdown]
# ## Three ways to go wrong
#
# > **Paper.** Up to 20% of the unlabelled target rows are abnormal.
#
# > **Our choice.** We *spoil* rows, that is, make them abnormal, in three ways. *Spikes* add one to a
# > row's counts, and multiply the result by a factor from 5 to 20. *Noise* adds random, normally
# > distributed errors of five standard deviations. *Outages*, like a broken counter, set all of its
# > counts to zero. Labelled and test rows stay clean. By default we go on to 40%, to see where each
# > method breaks.

# %%
figure, axes = show.panels(3, 3.6, sharex=True, sharey=True)
for ax, kind in zip(axes, study.ABNORMAL_KINDS, strict=True):
    sample = task.spoiled(kind, share=0.2).draw(seed=0)
    rows = sample.unlabelled[["mean_24", "mean_3"]].to_numpy()
    show.cloud(ax, rows[~sample.abnormal], show.TARGET, "clean", s=16)
    show.cloud(ax, rows[sample.abnormal], show.ALARM, "abnormal", marker="X", s=50)
    ax.set(title=kind, xlabel="mean_24, as log(1 + trips)")
axes[0].set(ylabel="mean_3, as log(1 + trips)")
show.legend_below(figure, axes[0])
alt = "Two features of the unlabelled rows, with spikes, noise and outages marked."
page.figure(figure, "07_abnormal_rows", "20% abnormal rows of each kind", alt)

# %% [markdown]
# Spikes and noise reach far outside the clean cloud. Outages all fall on one point at its corner,
# where they look like a quiet night.
#
# ## Three ways to resist
#
# With $P$ the plan, $C$ the cost and $\rho$ the kept mass, as in [notebook 04](04_robust_ot.ipynb):
#
# - **Trimming** (paper) plans for *all* the mass, and then drops the most expensive entries.
# - **Partial transport** (ours) plans for only a share $\rho$ from the start. No heap has to be
#   emptied and no hole filled: $\sum_j P_{ij} \le 1/n$, $\sum_i P_{ij} \le 1/m$, and
#   $\sum_{ij} P_{ij} = \rho$.
# - **Unbalanced transport** (ours) allows row and column sums that differ from the masses, but adds a
#   penalty to the cost for that. We set the
#   penalty's strength so that a mass of $\rho$ moves in all.
#
# A target row's *trust* is the share of its mass that the plan uses; below 0.5 we call the row
# *distrusted*. With the generator in front, our two methods are *Gen-partial* and *Gen-unbalanced*.
#
# The toys in this notebook always keep 80% of the mass, with `reg` at 0.05. Your parameters act on
# the real data.

# %%
source, target, outlier = study.shifted_clouds(outlier_share=0.18)
figure, axes = show.panels(3, 3.9, sharex=True, sharey=True)
for ax, method in zip(axes, ["trim", "partial", "unbalanced"], strict=True):
    moved = robust_transport(source, target, 0.8, 0.05, method)
    trusted = target_trust(source, target, 0.8, 0.05, method) >= 0.5
    stayed = (moved == source).all(axis=1)
    show.arrows(ax, source, moved)
    show.cloud(ax, target[trusted], show.TARGET, "trusted target")
    show.cloud(ax, target[~trusted], show.GREY, "distrusted target", marker="s")
    show.cloud(ax, moved[~stayed], show.MOVED, "moved source", marker="^")
    show.cloud(ax, moved[stayed], show.ALARM, "source left in place", marker="X", s=70)
    ax.set(title=f"{method}: {stayed.sum()} left in place", xlabel="feature 1")
axes[0].set(ylabel="feature 2")
show.legend_below(figure, axes[0])
alt = "The same toy under trimmed, partial and unbalanced transport, with distrusted rows marked."
page.figure(
    figure, "07_why_they_differ", "Drop pairs after planning, or while planning", alt, show.TOY
)

# %% [markdown]
# All three distrust the far cluster. They differ in what happens to the *source*. Trimming's plan had
# paired the outliers with the source rows nearest to them, and spread the other source rows over the
# whole clean target. Dropping pairs afterwards corrects neither problem. On real data, the rows
# nearest to spikes are the busy hours, which matter most. The other two reserve no rows for the
# outliers, but have faults of their own. Partial transport leaves the rows farthest from the target
# in place. Unbalanced transport drops no pair outright, so a row with very little mass can still land
# on an outlier.
#
# The generator's MMD term sees the bad rows too. So our two variants also protect it, by a *shield*.
# They first couple the unmoved source with the target, which gives each target row a trust. In the MMD
# term's batches, a target row is then drawn with a probability in proportion to its trust.
#
# ## The stress test
#
# We start on the main task, with more and more abnormal rows. Fine-tuning never looks at unlabelled
# rows, so it is the flat line that ignores them.

# %%
models = {name: METHODS[name] for name in ["Fine-tuning", *OT_METHODS]} | OUR_METHODS
methods = settings.applied_to(models)
shares = sorted({0.0, 0.2, *settings.abnormal_shares})
cases = pd.DataFrame(
    [
        {"task": f"{share} {kind}", "kind": kind, "share": share}
        for kind in study.ABNORMAL_KINDS
        for share in shares
    ]
)
spoiled_tasks = {case.task: task.spoiled(case.kind, case.share) for case in cases.itertuples()}

# %%
along_curves = compare(spoiled_tasks, methods, settings.variant_seeds, **settings.workers)
by_case = along_curves.scores.merge(cases).groupby(["kind", "share", "method"], sort=False)
mae = by_case.mae.mean()

# %%
caption = "Each method's MAE in trips, and its bias, by the kind and share of abnormal rows."
page.table(by_case[["mae", "bias"]].mean(), "robustness", caption, best=["mae"], show=False)

# %%
figure, axes = show.panels(3, 4.6, sharey=True)
for ax, kind in zip(axes, study.ABNORMAL_KINDS, strict=True):
    curves = mae[kind].unstack()[list(models)]
    show.lines(ax, curves.set_axis(100 * curves.index), "abnormal rows (%)")
    ax.axvspan(20, 100 * max(shares), color="#f3f3f3", zorder=0)
    ax.set_title(kind)
axes[0].set(ylabel="MAE (trips)")
show.legend_below(figure, axes[0])
alt = "MAE against the share of abnormal rows, for seven methods and three kinds."
page.figure(figure, "07_robustness", "MAE as rows go bad; shaded is beyond the paper's range", alt)

# %%
pool = len(sample.unlabelled) / len(sample.target)
droppable = 1 - settings.keep_mass
say(f"""A robust method is a flat line. The transport sees the clean labelled rows as well, so 20% of
the unlabelled rows are {0.2 * pool:.0%} of its target. The {droppable:.0%} of the mass that may
be dropped is used up at **{droppable / pool:.0%}** abnormal rows; beyond that, some bad rows
must be matched. Trimming can fail earlier, because it drops the most expensive pairs of clean rows too.""")

# %% [markdown]
# ## Try it
#
# **On the site and in JupyterLab, this picture has a slider.** It shows the same results, for one kind
# and one share of abnormal rows at a time. Move `share` up from 0, and see which dots leave first.

# %%
first = {"kind": "spikes", "share": 0.2}
sliders = show.error_chart(mae.reset_index(), first, page.label)
figure, ax = show.panels(height=3.4)
show.dots(ax, mae.loc["spikes"].loc[0.2], "MAE (trips)")
alt = "The MAE of seven methods as dots, with 20% spikes in the unlabelled rows."
page.figure(figure, "07_sliders", "The MAE with 20% spikes", alt, chart=sliders)

# %% [markdown]
# ## The rise at 20%, over all the pairs
#
# One task and few seeds give noisy curves. For the paper's claims, we use 20% abnormal rows in all the
# pairs of [notebook 06](06_multi_year.ipynb). Each method is compared with itself on clean rows, with
# the same seeds.


# %%
def rises_of(clean: study.Comparison, spoiled: study.Comparison) -> pd.DataFrame:
    bias = spoiled.summary().bias
    rises = [clean.interval(spoiled.daily(name) - clean.daily(name)) for name in bias.index]
    return pd.DataFrame(rises, bias.index).join(bias)


four = {name: methods[name] for name in OT_METHODS}
clean = compare(pairs.tasks, four, settings.stress_seeds, **settings.workers)
by_kind = {}
for kind in study.ABNORMAL_KINDS:
    tasks = {name: pair.spoiled(kind) for name, pair in pairs.tasks.items()}
    by_kind[kind] = rises_of(clean, compare(tasks, four, settings.stress_seeds, **settings.workers))
rises = pd.concat(by_kind, names=["kind"])

# %%
caption = "Each method's MAE with 20% abnormal rows minus its MAE with none, in trips."
page.table(rises, "robustness_rise", caption, pairs.label_of_all, show=False)

# %%
figure, axes = show.panels(3, 2.8, sharey=True, sharex=True)
for ax, kind in zip(axes, study.ABNORMAL_KINDS, strict=True):
    ax.axvspan(-settings.margin, settings.margin, color="#eeeeee", zorder=0)
    show.dots(ax, by_kind[kind], "rise in MAE (trips)")
    ax.set_title(kind)
alt = "Each method's rise in MAE with 20% abnormal rows, as dots with 95% intervals."
title = "The cost of 20% abnormal rows, with 95% intervals; grey is too small to matter"
page.figure(figure, "07_rise", title, alt, pairs.label_of_all)

# %%
rise = rises.difference.swaplevel()
each = "\n".join(
    f"- With {kind}: {rise['Gen-OTDA', kind]:+z.3f} without trimming, and "
    f"{rise['Gen-ROTDA', kind]:+z.3f} with it."
    for kind in study.ABNORMAL_KINDS
)
say(f"""{clean.evidence} Gen-OTDA and Gen-ROTDA differ only in the trimming:

{each}

The paper reports 0.8625 → 0.8629 for Gen-ROTDA, a rise of 0.0004.""")

# %% [markdown]
# ## Our transports, with and without the shield
#
# Our two methods differ from the paper's in two ways: the transport, and the shield. To be fair to
# trimming, we try all three transports both ways. This runs with spikes, on the panel of notebook 06.

# %%
transports = {"Gen-ROTDA": "trim", "Gen-partial": "partial", "Gen-unbalanced": "unbalanced"}
variants = {
    f"{name}, {word}": {"transport": transport, "shield": shield}
    for name, transport in transports.items()
    for word, shield in [("no shield", False), ("shield", True)]
}
variants = settings.applied_to(variants)
with_spikes = {name: pair.spoiled("spikes") for name, pair in pairs.panel.items()}
calm = compare(pairs.panel, variants, settings.variant_seeds, **settings.workers)
spiked = compare(with_spikes, variants, settings.variant_seeds, **settings.workers)
shielding = rises_of(calm, spiked).assign(mae=spiked.summary().mae)

# %%
where = pairs.label_of_panel
caption = "The rise in MAE that 20% spikes cause, and the MAE with them, in trips."
page.table(shielding, "shielding", caption, where, show=False)

# %%
figure, (left, right) = show.panels(2, 3.4, sharey=True)
show.dots(left, shielding.mae, "MAE with spikes (trips)")
right.axvspan(-settings.margin, settings.margin, color="#eeeeee", zorder=0)
show.dots(right, shielding, "its rise over clean rows (trips),\nwith 95% intervals")
right.locator_params(axis="x", nbins=3)
alt = "The MAE with spikes, and its rise, for three transports with and without the shield."
page.figure(figure, "07_shielding", "Is it the transport, or the shield?", alt, where)


# %%
def mean_error(part_of_name: str) -> pd.DataFrame:
    """The daily MAE with spikes, averaged over the variants that have this in their name."""
    tables = [spiked.daily(name) for name in variants if part_of_name in name]
    return sum(tables) / len(tables)


changes = {
    "the shield": mean_error(", shield") - mean_error("no shield"),
    "partial transport in place of trimming": mean_error("partial") - mean_error("ROTDA"),
    "unbalanced transport in place of trimming": mean_error("unbalanced") - mean_error("ROTDA"),
}
effects = pd.DataFrame([spiked.interval(gap) for gap in changes.values()], list(changes))
helps, _ = study.sides(effects)
each = "\n".join(f"- {name}: {with_interval(effect)}" for name, effect in effects.iterrows())
say(f"""With spikes, the MAE changes by this much, with the 95% interval:

{each}

A gain is clear if its whole interval is below zero. Clear gains:
{listed(helps, "; ")}.""")

# %% [markdown]
# A lower MAE here need not be more robustness. Our transports move the rows less, and on real pairs
# that alone lowers the error, with or without spikes. The second plot is the fair measure of robustness.
#
# ## Which rows were distrusted?
#
# After a fit, `model.target_trust_` has one value for each target row. We go back to the main task,
# with 20% abnormal rows. *Precision* is the share of the distrusted unlabelled rows that we had
# spoiled, and *recall* is the share of the spoiled rows that were distrusted.

# %%
robust = ["Gen-ROTDA", *OUR_METHODS]
fits = along_curves.trust.merge(cases).query("share == 0.2 and method in @robust")
sums = fits.groupby(["kind", "method"], sort=False)[["injected", "distrusted", "caught"]].sum()
found = pd.DataFrame(
    {"precision": sums.caught / sums.distrusted, "recall": sums.caught / sums.injected}
)

# %%
caption = "How well each method finds 20% abnormal rows. For both scores, 1 is perfect."
page.table(found, "distrusted_rows", caption, best=found.columns, digits=2)

# %% [markdown]
# Distance finds only what lies far away. Outages hide among the quiet hours, so expect a low recall
# there. And since the same mass is always dropped, some clean rows are distrusted too.
#
# ## Do they still adapt?
#
# A method could look robust just by never moving anything. So we go back to the drifting sensors of
# [notebook 00](00_overview.ipynb), where we planted a shift that must be undone.

# %%
planted = {}
for share in tqdm([0.0, 0.2], "Toys", leave=False):
    X, y, domain, test = study.drifting_sensor(share)
    for name in "Fine-tuning", "Gen-OTDA", *robust:
        model = GenROTDA(["hour"], ["sensor_1", "sensor_2"], **models[name])
        error = np.abs(model.fit(X, y, domain).predict(test) - test.trips).mean()
        planted.setdefault(name, {})[f"toy MAE, {share:.0%} outliers"] = error
planted = pd.DataFrame(planted).T.rename_axis("method")

# %%
caption = "The MAE, in trips, after a shift that the method must undo."
page.table(
    planted.assign(data="simulated toy"),
    "planted_shift",
    caption,
    show.TOY,
    best=planted.columns,
    digits=2,
)

# %% [markdown]
# A method with a lower MAE than Fine-tuning's has adapted. Our two variants do worse on clean
# data: they prefer the rows that already overlap, so they undo only part of a true shift. With
# outliers they can beat their own clean score, because the mass that they drop is then mostly that
# of the outliers.
#
# ## Exercises
#
# **1.** Take the toy `source, target, outlier = study.shifted_clouds(0.18)`. With `target_trust`, list the
# target rows that partial transport distrusts. Are all the outliers among them?

# %% jupyter={"source_hidden": true} tags=["solution"]
source, target, outlier = study.shifted_clouds(0.18)
trust = target_trust(source, target, keep_mass=0.8, method="partial")
distrusted = trust < 0.5
assert distrusted[outlier].all()
answer(f"""The rows {listed(np.flatnonzero(distrusted))}. **{(distrusted & outlier).sum()} of the
{outlier.sum()} outliers** are among them. The other {(distrusted & ~outlier).sum()} are clean rows at the cloud's
far edge, which make up the rest of the dropped mass.""")

# %% [markdown]
# **2.** Make 35% of the toy's target outliers. Which `keep_mass` does partial transport need?

# %% jupyter={"source_hidden": true} tags=["solution"]
near, spoiled, far = study.shifted_clouds(outlier_share=0.35)
trusts = {
    mass: target_trust(near, spoiled, mass, method="partial")[far].mean()
    for mass in (0.8, 0.7, 0.6)
}
each = listed(f"{trust:.2f} at {mass}" for mass, trust in trusts.items())
answer(f"""**At most {1 - far.mean():.2f},** the share of clean rows. The outliers' mean trust is {each}. The
kept mass is your own guess of the clean share; no method here estimates it.""")

# %% [markdown]
# ## The answer

# %%
worst = rise.groupby("method").max()
say(f"""With 20% abnormal rows of the worst kind, untrimmed Gen-OTDA's MAE changes by
{worst["Gen-OTDA"]:+z.3f}, and with the paper's trimming by {worst["Gen-ROTDA"]:+z.3f}. Fine-tuning
ignores those rows, so its MAE does not change at all.""")

# %% [markdown]
# **Next:** [08 Which parts matter](08_ablation.ipynb)
