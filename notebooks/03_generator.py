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
# # 03 The generator
#
# **Can a small network make last year's features look like this year's, without spoiling what they
# say about the label?**
#
# *Reads* the trip files. *Writes* the figures `03_*` and the table `generator`.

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
import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from genrotda import GenROTDA
from genrotda.method.generator import Labelled, LossWeights, fit_generator, mmd
from genrotda.show import plots
from genrotda.show.page import Page, say
from genrotda.study.context import Study
from genrotda.study.features import TRANSFER
from genrotda.study.toys import shifted_clouds

study = Study.of(globals())
page = Page(out, study.label, study.origin.simulated)

# %% [markdown]
# ## A distance between two clouds
#
# To bring two sets of rows together, we first need to say how far apart they are. Take a *kernel*
# $k(u, v)$, a similarity that is 1 for equal rows and fades with their distance. The squared
# *maximum mean discrepancy* compares the mean similarity within each set with that between them:
#
# $$\mathrm{MMD}^2(U, V) = \overline{k(u, u')} + \overline{k(v, v')} - 2\,\overline{k(u, v)}$$
#
# A bar is the mean over all pairs, with $u, u'$ from $U$ and $v, v'$ from $V$. If both sets come
# from one distribution, the three means agree and the result is close to 0.
#
# > **Our choice.** $k$ is the mean of three Gaussian kernels: a narrow, a middle and a wide one.


# %%
def distance(u: np.ndarray, v: np.ndarray) -> float:
    return mmd(torch.tensor(u[:1500]), torch.tensor(v[:1500])).item()


toy_source, toy_target, _ = shifted_clouds(outlier_share=0, rows=300)
say(f"""Two halves of one toy cloud have an MMD² of {distance(toy_source[:150], toy_source[150:]):.3f}. The
cloud and a shifted one have {distance(toy_source, toy_target):.3f}.""")

# %% [markdown]
# ## Four terms
#
# > **Paper.** The generator is $G(T) = T + h(T)$, where $h$ is a small deterministic network. Its
# > loss adds an MMD alignment term, an identity term, a label-preservation term and a supervised
# > term.
#
# "Generator" may suggest random samples. There are none: one source row goes in, and the same row
# comes out, nudged.
#
# > **Our choice.** The terms' exact form and weights. A second small network $f$ learns along with
# > $h$ to predict the residual $r$ from the features and the anchor's value $a$. Below, $s$ marks
# > source rows, $t$ all target rows, and $l$ the labelled ones among them.
#
# | Term | Formula (a mean over rows) | It asks |
# |---|---|---|
# | `mmd` | $\mathrm{MMD}^2(G(T_s), T_t)$ | Does the moved source look like the target? |
# | `identity` | $h(T_s)^2$ | Did the rows move no more than they must? |
# | `label` | $(f(G(T_s), a_s) - r_s)^2$ | Do moved rows still predict their own residual? |
# | `supervised` | $(f(T_l, a_l) - r_l)^2$ | Does the same $f$ work on real target rows? |
#
# ## On a toy
#
# Here the residual is a row's place from left to right within its own cloud. **In JupyterLab, run
# this cell and move the sliders.**


# %%
def toy_generator(weights: LossWeights, outlier_share: float = 0.0) -> tuple[np.ndarray, ...]:
    source, target, _ = shifted_clouds(outlier_share, rows=200)
    old = Labelled(source, np.zeros(200), source[:, 0])
    new = Labelled(target[-30:], np.zeros(30), target[-30:, 0] - 1.5)
    return source, target, fit_generator(old, new, target, weights)(source)


# %%
def draw(outlier_share: float, **weights: float) -> Figure:
    source, target, moved = toy_generator(LossWeights(**weights), outlier_share)
    figure, ax = plots.panels(height=3.8)
    ax.quiver(*source[:40].T, *(moved - source)[:40].T, **plots.ARROWS)
    plots.cloud(ax, source, plots.SOURCE, "source")
    plots.cloud(ax, target, plots.TARGET, "target")
    plots.cloud(ax, moved, plots.MOVED, "G(source)", marker="^")
    ax.set(
        xlabel="feature 1", ylabel="feature 2", title=f"MMD² left: {distance(moved, target):.3f}"
    )
    ax.legend()
    return figure


levels = [0.0, 0.01, 0.1, 1.0, 10.0]
sliders = {term: (levels, weight) for term, weight in LossWeights()._asdict().items()}
alt = "A source cloud, a shifted target cloud, and the source after the generator, with arrows."
page.explore(
    draw,
    "03_toy",
    "The generator on a toy",
    alt,
    **sliders,
    outlier_share=([0.0, 0.1, 0.2, 0.4], 0.0),
)

# %% [markdown]
# The green cloud has gone towards the target, and stops where `mmd`, which pulls, and `identity`,
# which holds back, are in balance. Raise `identity` and it stays home; lower it and it arrives.
#
# ## On the real features
#
# We fit the method with its transport switched off, to see the generator alone. Features are
# standardised on the source, so distances are in the source's standard deviations.

# %%
sample = study.sample(seed=0)
model = GenROTDA(study.main.stable, TRANSFER, transport=None).fit(*sample.for_fit())
source = model.scaler_.transform(sample.source[TRANSFER].to_numpy())
target = model.scaler_.transform(
    pd.concat([sample.labelled, sample.unlabelled])[TRANSFER].to_numpy()
)
generated = model.generator_(source)

# %%
history = model.generator_.history
figure, axes = plots.panels(4, 2.9)
for ax, (term, values) in zip(axes, history.items(), strict=True):
    ax.plot(values, color="#cccccc", lw=0.8)
    ax.plot(values.rolling(15, min_periods=1, center=True).mean(), color=plots.SOURCE)
    ax.set(title=term, xlabel="training step")
axes[0].set(ylabel="loss before weighting")
alt = "The four loss terms over the training steps, raw and smoothed."
page.figure(figure, "03_losses", "The four losses during training", alt)

# %% [markdown]
# Grey is each step's small batch of rows, and blue is a running mean. `identity` starts at zero,
# because $G$ starts by changing nothing. `label` and `supervised` fall only as far as $f$ can
# explain the residual, much of which is chance. `mmd` cannot reach zero here: two small batches
# differ by chance, even from one distribution. So we measure it again below, on larger samples.

# %%
figure, axes = plots.panels(len(TRANSFER), 2.9, sharey=True)
for column, (ax, name) in enumerate(zip(axes, TRANSFER, strict=True)):
    ax.ecdf(source[:, column], color=plots.SOURCE, label="source")
    ax.ecdf(target[:, column], color=plots.TARGET, ls="--", label="target")
    ax.ecdf(generated[:, column], color=plots.MOVED, ls=":", lw=2, label="G(source)")
    ax.set(title=name, xlabel="standard deviations", xlim=(None, 3), ylim=(0, 1.02))
axes[0].set(ylabel="share of rows up to here")
plots.legend_below(figure, axes[0])
alt = "Cumulative distributions of each feature for source, target and generated source."
page.figure(figure, "03_features", "Features before and after the generator", alt)

# %% [markdown]
# Where the blue and orange curves part, see whether the green one has gone over to the orange. A
# smooth network can slide the steps of a count sideways, but it cannot change how many rows stand
# on each.
#
# The means are easier to compare:

# %%
clouds = {"source": source, "G(source)": generated, "target": target}
pd.DataFrame({name: rows.mean(axis=0) for name, rows in clouds.items()}, TRANSFER).T.round(2) + 0

# %% [markdown]
# Is what remains more than chance? For a yardstick, we draw as many rows again from the source.

# %%
redrawn = model.scaler_.transform(study.sample(seed=1).source[TRANSFER].to_numpy())
gaps = pd.Series(
    {
        "source to target": distance(source, target),
        "G(source) to target": distance(generated, target),
        "source to another draw of itself": distance(source, redrawn[: len(target)]),
    }
)
page.table(gaps.rename_axis("between").to_frame("mmd_squared"), "generator", 5, show=False)
figure, ax = plots.panels(height=2.2)
plots.dots(ax, gaps, "MMD²")
ax.set_xlim(0, 1.1 * gaps.max())
alt = "MMD to the target before and after the generator, beside the MMD due to chance."
page.figure(figure, "03_mmd", "The gap between the years", alt)

# %% [markdown]
# The bottom dot is what chance alone gives. The distance from the top dot to the middle one is the
# generator's work.
#
# ## Exercises
#
# **1.** On the toy, switch off every term but `identity`. Predict how far the rows move, then
# check.
#
# <details><summary>Solution</summary>
#
# ```python
# start, _, moved = toy_generator(LossWeights(mmd=0, identity=1, label=0, supervised=0))
# assert np.abs(moved - start).max() < 1e-6
# ```
#
# Not at all. $h$ starts at zero, which is already this term's minimum.
#
# </details>

# %% [markdown]
# **2.** Shuffle the generated rows among themselves, so that each label gets another row's
# features. What does the MMD say?
#
# <details><summary>Solution</summary>
#
# ```python
# shuffled = np.random.default_rng(0).permutation(generated[:1500])
# assert np.isclose(distance(shuffled, target), distance(generated, target))
# ```
#
# Nothing changes, though the data is now useless. The MMD sees clouds, not labels. That is why the
# other three terms exist.
#
# </details>

# %% [markdown]
# ## The answer

# %%
say(f"""The generator moves a feature by {np.abs(generated - source).mean():.2f} standard deviations on
average. That takes MMD² from {gaps.iloc[0]:.4f} to **{gaps.iloc[1]:.4f}**, where chance alone gives
{gaps.iloc[2]:.4f}. Whether closer features make better predictions is a question for
[notebook 08](08_ablation.ipynb).""")
