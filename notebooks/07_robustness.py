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
# # 07 Robustness
#
# **When some of the unlabelled target rows are wrong, does trimming protect the method?** This is the
# paper's third experiment, and its central claim.
#
# > **Paper.** Up to 20% of the unlabelled target rows are abnormal. Gen-ROTDA's MAE barely moves, from 0.8625
# > to 0.8629. Sinkhorn OTDA and Gen-OTDA, which do not trim, get clearly worse.
#
# > **Our choice.** We do not know what its abnormal rows are, so we try three kinds: *spikes* are far too high,
# > *noise* is far off in any direction, and *outages* are all zeros.
#
# *Reads* the trip files. *Writes* the figures `07_*` and the tables `robustness` and `robustness_rise`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
abnormal_shares: list[float] = [0.05, 0.1, 0.15, 0.2]  # 0 and 0.2 always run too
keep_mass: float = 0.8  # the share of the transport plan's mass that is kept
stress_seeds: int = 2  # seeds for each pair, with abnormal rows or a part taken away

# %%
import numpy as np
import pandas as pd

from genrotda import METHODS, compare, show, study
from genrotda.method import OT_METHODS
from genrotda.show import answer, say
from genrotda.study import claims

settings = study.read_parameters(globals())
pairs = study.Pairs(settings)
page = show.Page(settings.out, pairs.label(), pairs.simulated, pairs.digits)
digits = page.digits  # decimals that suit the size of the errors


# %%
mine = study.own_methods(settings)  # yours, if the parameter `methods` names a file


def run(tasks: dict, names: list[str]) -> study.Comparison:
    methods = settings.applied_to({name: (METHODS | mine)[name] for name in names})
    return compare(tasks, methods, settings.stress_seeds, **settings.workers)


shares = sorted({0.0, 0.2, *settings.abnormal_shares})
cases = {f"{share} {kind}": (kind, share) for kind in study.ABNORMAL_KINDS for share in shares}
versions = {name: pairs.main.spoiled(kind, share) for name, (kind, share) in cases.items()}
on_main_task = run(versions, ["Fine-tuning", "MMD adaptation", *OT_METHODS, *mine])

# %%
index = pd.MultiIndex.from_tuples(cases.values(), names=["kind", "share"])
mae, bias = (
    on_main_task.by_task(score).loc[list(cases)].set_axis(index) for score in ("mae", "bias")
)
table = pd.concat({kind: mae.loc[kind].T for kind in study.ABNORMAL_KINDS}, names=["kind"])
table.columns = [f"{100 * share:g}%" for share in table.columns]
with_bias = table.assign(bias=bias.xs(0.2, level="share").stack())
caption = "The MAE in trips, by the share of abnormal rows; and the bias at 20%."
page.table(with_bias, "robustness", caption, best=table.columns)

figure, axes = show.panels(3, 4.4, sharey=True)
for ax, kind in zip(axes, study.ABNORMAL_KINDS, strict=True):
    show.lines(ax, mae.loc[kind].rename(index=lambda share: 100 * share), "abnormal rows (%)")
    ax.set_title(kind)
axes[0].set(ylabel="MAE (trips)")
show.legend_below(figure, axes[0], columns=3)
alt = "MAE against the share of abnormal rows, for each method and three kinds."
page.figure(figure, "07_robustness", "Robustness: a flat line is a robust method", alt)

# %% [markdown]
# By default, this has fewer seeds than notebook 05, so its clean scores differ a little, and its lines are noisy. For the verdict, we put 20% abnormal rows into all the pairs of
# [notebook 06](06_multi_year.ipynb), and compare each method with itself on clean rows.

# %%
tested = [*OT_METHODS, *mine]
spoiled = {
    kind: run({name: task.spoiled(kind, 0.2) for name, task in pairs.tasks.items()}, tested)
    for kind in study.ABNORMAL_KINDS
}
clean = run(pairs.tasks, tested)

rises = {}
for kind, result in spoiled.items():
    for method in tested:
        rises[kind, method] = clean.interval(result.daily(method) - clean.daily(method))
rises = pd.DataFrame(rises.values(), pd.MultiIndex.from_tuples(rises, names=["kind", "method"]))

# %%
findings = claims.robustness(clean, spoiled, pairs.margin)
worst_kind, _ = rises.difference.drop(list(mine), level="method").idxmax()
worst = rises.difference[worst_kind]
say(f"""**{claims.verdict(findings)}:** with 20% {worst_kind}, the most harmful kind, the MAE changes by
{worst["Gen-ROTDA"]:+z.{digits}f} with trimming (Gen-ROTDA) and by {worst["Gen-OTDA"]:+z.{digits}f} without it (Gen-OTDA), on
{show.as_text(pairs.label_of_all)}.""")

# %% [markdown]
# ## The rise at 20%, over all the pairs

# %%
spoiled_bias = pd.concat({kind: result.summary().bias for kind, result in spoiled.items()})
caption = "Each method's MAE with 20% abnormal rows minus its MAE with none, in trips."
page.table(rises.assign(bias=spoiled_bias), "robustness_rise", caption, pairs.label_of_all)

figure, axes = show.panels(3, 2.8 + len(mine) / 3, sharey=True, sharex=True)
for ax, kind in zip(axes, study.ABNORMAL_KINDS, strict=True):
    ax.axvspan(-pairs.margin, pairs.margin, color="#eeeeee", zorder=0)
    show.dots(ax, rises.loc[kind], "rise in MAE (trips)")
    ax.set_title(kind)
alt = "Each method's rise in MAE with 20% abnormal rows, as dots with 95% intervals."
title = "The cost of 20% abnormal rows, with 95% intervals; grey is too small to matter"
page.figure(figure, "07_rise", title, alt, pairs.label_of_all)

say(f"""{clean.evidence} A kind of row that hurts no method cannot show which method resists it, so it counts
neither for the paper nor against it.

The claim is about transport. MMD adaptation has none, and so needs no trimming: in the first table, 20% spikes change its MAE by
{table.loc["spikes", "20%"]["MMD adaptation"] - table.loc["spikes", "0%"]["MMD adaptation"]:+z.{digits}f}. Its kernel is near 0 for rows that lie far away, so they hardly pull.""")

# %% [markdown]
# ## How a row is spoiled
#
# `task.spoiled(kind, share)` changes the lags of that share of the unlabelled rows, with the lines below. A lag
# holds $\log(1 + \text{count})$. Labelled and test rows stay clean. Fine-tuning never looks at unlabelled rows, so its
# line is flat. So are those of Anchor-only, Source-only and Target-only, which the first table leaves out.


# %%
def spoil(lags: np.ndarray, kind: str, spread: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if kind == "spikes":  # each count plus 1, times one factor from 5 to 20 for the row
        return np.log1p(np.exp(lags) * rng.uniform(5, 20, (len(lags), 1)))
    if kind == "noise":  # normal errors of five standard deviations
        return lags + rng.normal(0, 5 * spread, lags.shape)
    return np.zeros_like(lags)  # outages: a broken counter


sample = pairs.main.draw(seed=0)
lags = sample.unlabelled[study.TRANSFER].to_numpy()
spread = sample.source[study.TRANSFER].std().to_numpy()
abnormal = {kind: spoil(lags, kind, spread, np.random.default_rng(0)) for kind in spoiled}

# %%
figure, axes = show.panels(3, 3.6, sharex=True, sharey=True)
two = [study.TRANSFER.index("mean_24"), study.TRANSFER.index("mean_3")]
fifth = len(lags) // 5
for ax, (kind, rows) in zip(axes, abnormal.items(), strict=True):
    show.cloud(ax, lags[fifth:, two], show.TARGET, "clean", s=16)
    show.cloud(ax, rows[:fifth, two], show.ALARM, "abnormal", marker="X", s=50)
    ax.set(title=kind, xlabel="mean_24, as log(1 + trips)")
axes[0].set(ylabel="mean_3, as log(1 + trips)")
show.legend_below(figure, axes[0])
alt = "Two features of the unlabelled rows, with spikes, noise and outages marked."
page.figure(figure, "07_abnormal_rows", "20% abnormal rows of each kind", alt)

packages = [study.spoil(lags, kind, spread, np.random.default_rng(0)) for kind in abnormal]
apart = np.abs(np.subtract(packages, list(abnormal.values()))).max()
say(f"""Spikes and noise reach far outside the clean cloud. Spikes all lie on one side, so they pull the source in
one direction. Outages fall on one point. Where counts are small, they look like a quiet night. These rows and
those of the package's `study.spoil` differ by {apart:.6f}.""")

# %% [markdown]
# ## Try it
#
# **On the site and in JupyterLab, this picture has a slider.** It shows the first table, for one kind
# and one share of abnormal rows at a time. Move `share` up from 0, and see which dots leave first.

# %%
first = {"kind": "spikes", "share": 0.2}
sliders = show.error_chart(mae.stack().rename("mae").reset_index(), first, page.label)
figure, ax = show.panels(height=3.2)
show.dots(ax, mae.loc["spikes"].loc[0.2], "MAE (trips)")
alt = "The MAE of each method as a dot, with 20% spikes in the unlabelled rows."
page.figure(figure, "07_sliders", "The MAE with 20% spikes", alt, chart=sliders)

# %% [markdown]
# ## Exercises
#
# **1.** Go beyond the paper, to 40% spikes. Does trimming still hold? Remember that it drops a fixed share of the mass.

# %% jupyter={"source_hidden": true} tags=["solution"]
further = {f"{share:.0%}": pairs.main.spoiled("spikes", share) for share in (0, 0.2, 0.4)}
by_share = run(further, ["Gen-ROTDA"]).by_task()["Gen-ROTDA"]
drawn = pairs.main.draw(seed=0)
used_up = (1 - settings.keep_mass) * len(drawn.target) / len(drawn.unlabelled)
answer(f"""Gen-ROTDA's MAE goes from {by_share["0%"]:.{digits}f} to {by_share["20%"]:.{digits}f} at 20%, and to **{by_share["40%"]:.{digits}f}** at 40%.
The transport sees the clean labelled rows too, so the mass that it may drop is used up at {used_up:.0%} abnormal rows.
Beyond that, some bad rows must be matched.""")

# %% [markdown]
# **2.** We call a row *distrusted* if trimming takes over half of its mass. Does trimming find the abnormal rows?
# `on_main_task.trust` counts them: `injected`, `distrusted`, and `caught` for both.

# %% jupyter={"source_hidden": true} tags=["solution"]
counts = on_main_task.trust.query("method == 'Gen-ROTDA'").groupby("task").sum()
found = counts.caught / counts.injected
answer(f"""Of 20% abnormal rows, it finds **{found["0.2 spikes"]:.0%}** of the spikes, **{found["0.2 noise"]:.0%}** of the noise
and **{found["0.2 outages"]:.0%}** of the outages. Distance finds only what lies far away, and outages can hide among the quiet hours.""")

# %% [markdown]
# ## The answer

# %%
say(
    f"""{claims.reasons(findings)} For comparison, the paper's Gen-ROTDA rises by 0.0004 on its own task."""
)

# %% [markdown]
# **Next:** [08 Ablation](08_ablation.ipynb)
