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
# # 07 Abnormal rows
#
# **When some of the unlabelled target rows are wrong, which methods are led astray?**
#
# This is where trimming should earn its place. We test it, and beside it two other robust forms of
# transport. Those two are **ours**, not the paper's.
#
# *Reads* the trip files. *Writes* the figures `07_*` and the tables `robustness`,
# `robustness_rise`, `distrusted_rows` and `planted_shift`.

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
# This notebook
stress_seeds = 5  # at 0% and 20%
variant_seeds = 3  # along the curves
abnormal_shares = [0.05, 0.1, 0.15, 0.2, 0.3, 0.4]

# %%
import numpy as np
import pandas as pd

from genrotda import METHODS, GenROTDA, robust_transport, target_trust
from genrotda.method.presets import OT_METHODS, OUR_METHODS
from genrotda.show import plots
from genrotda.show.page import TOY, Page, say
from genrotda.study.context import Study
from genrotda.study.experiments import Trial
from genrotda.study.scores import daily, paired_interval, scores
from genrotda.study.tasks import ABNORMAL_KINDS
from genrotda.study.toys import drifting_sensor, shifted_clouds

study = Study.of(globals())
page = Page(out, study.label, study.origin.simulated)

# %% [markdown]
# ## Three ways to go wrong
#
# > **Paper.** Up to 20% of the unlabelled target rows are abnormal.
#
# > **Our choice.** Three kinds. *Spikes* multiply a row's counts, plus one, by 5 to 20. *Noise*
# > adds Gaussian noise of five standard deviations. *Outages* set all of its counts to zero.
# > Labelled and test rows stay clean. We go on to 40%, to see where each method breaks.

# %%
figure, axes = plots.panels(3, 3.2, sharex=True, sharey=True)
for ax, kind in zip(axes, ABNORMAL_KINDS, strict=True):
    sample = study.sample(kind=kind, share=0.2)
    rows = sample.unlabelled[["mean_24", "mean_3"]].to_numpy()
    plots.cloud(ax, rows[~sample.abnormal], plots.TARGET, "clean", s=8)
    plots.cloud(ax, rows[sample.abnormal], plots.ALARM, "abnormal", marker="X", s=22)
    ax.set(title=kind, xlabel="mean_24, as log(1 + trips)")
axes[0].set(ylabel="mean_3, as log(1 + trips)")
plots.legend_below(figure, axes[0])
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
# - **Trimming** (paper) plans for *all* the mass, and then drops the dearest entries.
# - **Partial transport** (ours) plans for only a share $\rho$ from the start. No heap has to be
#   emptied and no hole filled: $\sum_j P_{ij} \le 1/n$, $\sum_i P_{ij} \le 1/m$, and
#   $\sum_{ij} P_{ij} = \rho$.
# - **Unbalanced transport** (ours) may miss the marginals, but pays a penalty for it. We set the
#   penalty's strength so that a mass of $\rho$ moves in all.
#
# A target row's *trust* is the share of its mass that the plan uses; below 0.5 we call the row
# *distrusted*. With the generator in front, our two methods are *Gen-partial* and *Gen-unbalanced*.

# %%
source, target, outlier = shifted_clouds(outlier_share=0.18)
figure, axes = plots.panels(3, 3.5, sharex=True, sharey=True)
for ax, method in zip(axes, ["trim", "partial", "unbalanced"], strict=True):
    moved = robust_transport(source, target, keep_mass, reg, method)
    trusted = target_trust(source, target, keep_mass, reg, method) >= 0.5
    stayed = (moved == source).all(axis=1)
    ax.quiver(*source.T, *(moved - source).T, **plots.ARROWS)
    plots.cloud(ax, target[trusted], plots.TARGET, "trusted target")
    plots.cloud(ax, target[~trusted], plots.GREY, "distrusted target", marker="s")
    plots.cloud(ax, moved[~stayed], plots.MOVED, "moved source", marker="^")
    plots.cloud(ax, moved[stayed], plots.ALARM, "source left in place", marker="X", s=30)
    ax.set(title=f"{method}: {stayed.sum()} left in place", xlabel="feature 1")
axes[0].set(ylabel="feature 2")
plots.legend_below(figure, axes[0])
alt = "The same toy under trimmed, partial and unbalanced transport, with distrusted rows marked."
page.figure(figure, "07_why_they_differ", "Drop pairs after planning, or while planning", alt, TOY)

# %% [markdown]
# All three distrust the far cluster. They differ in what happens to the *source*. Trimming's plan
# had set aside the source rows nearest to the outliers, and stretched the others over the whole
# clean target; dropping pairs afterwards undoes neither. On real data, the rows nearest to spikes
# are the busy hours, which matter most. The other two set no rows aside for the outliers, but have
# faults of their own. Partial transport leaves the rows farthest from the target in place.
# Unbalanced transport drops no pair outright, so a row with very little mass can still land on an
# outlier.
#
# The generator's MMD term sees the bad rows too. So our two variants first couple the unmoved
# source with the target, and weigh each row in that term by its trust.
#
# ## The stress test
#
# Fine-tuning never looks at unlabelled rows, so it is the flat line that ignores them. The curves use
# `variant_seeds` seeds, so their clean scores differ a little from those of notebook 05.

# %%
models = {name: METHODS[name] for name in ["Fine-tuning", *OT_METHODS]} | OUR_METHODS
shares = sorted({0.0, 0.2, *abnormal_shares})
spoilings = [{"kind": kind, "share": share} for kind in ABNORMAL_KINDS for share in shares]
trials = [Trial(study.main, models, how, tags=how) for how in spoilings]
mae = scores(study.run(trials, variant_seeds), ["kind", "share", "method"]).mae
page.table(mae.unstack()[list(models)], "robustness", show=False)

# %%
figure, axes = plots.panels(3, 4, sharey=True)
for ax, kind in zip(axes, ABNORMAL_KINDS, strict=True):
    curves = mae[kind].unstack()[list(models)]
    plots.lines(ax, curves.set_axis(100 * curves.index), "abnormal rows (%)")
    ax.axvspan(20, 100 * max(shares), color="#f3f3f3", zorder=0)
    ax.set_title(kind)
axes[0].set(ylabel="MAE (trips)")
plots.legend_below(figure, axes[0])
alt = "MAE against the share of abnormal rows, for seven methods and three kinds."
page.figure(figure, "07_robustness", "MAE as rows go bad; shaded is beyond the paper's range", alt)

# %%
pool = n_unlabelled / (n_labelled + n_unlabelled)
say(f"""A robust method is a flat line. The transport sees the clean labelled rows as well, so 20% of
the unlabelled rows are {0.2 * pool:.0%} of its target. The {1 - keep_mass:.0%} of the mass that may
be dropped is used up at **{(1 - keep_mass) / pool:.0%}** abnormal rows; beyond that, some bad rows
must be matched.""")

# %% [markdown]
# ## The rise at 20%
#
# Each method is compared with itself on clean data, on the same days and the same `stress_seeds`
# seeds.


# %%
def rise(method: str, kind: str) -> dict:
    clean, bad = (results[(results.kind == kind) & (results.share == s)] for s in (0, 0.2))
    interval = paired_interval(daily(bad, method) - daily(clean, method), len(ABNORMAL_KINDS))
    return {"kind": kind, "method": method, **interval._asdict()}


results = study.run([trial for trial in trials if trial.tags["share"] in (0, 0.2)], stress_seeds)
rises = pd.DataFrame([rise(method, kind) for kind in ABNORMAL_KINDS for method in list(models)[1:]])
page.table(rises, "robustness_rise", show=False)
figure, axes = plots.panels(3, 3.2, sharey=True, sharex=True)
for ax, kind in zip(axes, ABNORMAL_KINDS, strict=True):
    plots.dots(ax, rises[rises.kind == kind].set_index("method"), "rise in MAE (trips)")
    ax.set_title(kind)
alt = "Each method's rise in MAE with 20% abnormal rows, as dots with 95% intervals."
page.figure(figure, "07_rise", "The cost of 20% abnormal rows, with 95% intervals", alt)

# %%
worst = rises.groupby("method", sort=False).difference.max()
each = ", ".join(f"{method} {value:+.4f}" for method, value in worst.items())
say(f"""Under its worst kind, each method's MAE changes by: {each}. The paper reports 0.8625 → 0.8629
for Gen-ROTDA. {study.beside_the_paper}""")

# %% [markdown]
# ## Which rows were distrusted?
#
# After a fit, `model.target_trust_` has one value for each target row. *Precision* is the share of
# the distrusted unlabelled rows that we had spoiled, and *recall* is the share of the spoiled rows
# that were distrusted.

# %%
robust = ["Gen-ROTDA", *OUR_METHODS]
fits = results[(results.share == 0.2) & results.method.isin(robust)]
fits = fits.drop_duplicates(["kind", "method", "seed"])
sums = fits.groupby(["kind", "method"], sort=False)[["injected", "distrusted", "caught"]].sum()
found = pd.DataFrame(
    {"precision": sums.caught / sums.distrusted, "recall": sums.caught / sums.injected}
)
page.table(found, "distrusted_rows", digits=2)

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
for share in 0.0, 0.2:
    X, y, domain, test = drifting_sensor(share)
    for name in "Fine-tuning", "Gen-OTDA", *robust:
        model = GenROTDA(["hour"], ["sensor_1", "sensor_2"], **study.settings | models[name])
        error = np.abs(model.fit(X, y, domain).predict(test) - test.trips).mean()
        planted.setdefault(name, {})[f"toy MAE, {share:.0%} outliers"] = error
planted = pd.DataFrame(planted).T.rename_axis("method")
page.table(planted.assign(data="simulated toy"), "planted_shift", digits=2)

# %% [markdown]
# A method with a lower MAE than Fine-tuning's has adapted. Our two variants pay a price on clean
# data: they prefer the rows that already overlap, so they undo only part of a true shift. With
# outliers they can beat their own clean score, because the mass that they drop is then spent on
# those.
#
# ## Exercises
#
# **1.** On the toy clouds, list the distrusted target rows. Are all the outliers among them?
#
# <details><summary>Solution</summary>
#
# ```python
# trust = target_trust(source, target, keep_mass=0.8, method="partial")
# print(np.flatnonzero(trust < 0.5))
# assert (trust[outlier] < 0.5).all()
# ```
#
# Yes. Any others are clean rows at the cloud's far edge, which make up the rest of the dropped
# mass.
#
# </details>

# %% [markdown]
# **2.** Make 35% of the toy's target outliers. Which `keep_mass` does partial transport need?
#
# <details><summary>Solution</summary>
#
# ```python
# near, spoiled, far = shifted_clouds(outlier_share=0.35)
# for mass in 0.8, 0.7, 0.6:
#     print(mass, target_trust(near, spoiled, mass, method="partial")[far].mean().round(3))
# ```
#
# Under 0.65. The kept mass is your own guess of the clean share; no method here estimates it.
#
# </details>

# %% [markdown]
# ## The answer

# %%
ours = worst[list(OUR_METHODS)]
say(f"""With 20% abnormal rows of the worst kind, untrimmed Gen-OTDA's MAE changes by
{worst["Gen-OTDA"]:+.4f}, and with the paper's trimming by **{worst["Gen-ROTDA"]:+.4f}**. The steadier
of our two, {ours.idxmin()}, changes by **{ours.min():+.4f}**. Fine-tuning, which ignores those rows,
has an MAE of {mae["spikes", 0.0, "Fine-tuning"]:.4f} throughout, against
{mae["spikes", 0.0, "Gen-ROTDA"]:.4f} for Gen-ROTDA on clean data.""")
