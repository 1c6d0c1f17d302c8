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
# # 04 Robust optimal transport
#
# **How do we move each source row to its counterpart in the target, when some target rows are
# nonsense?**
#
# We build the paper's third step by hand, in four parts: cost, coupling, barycentres and trimming.
# Then we check it against the package's version.
#
# *Reads* the trip files. *Writes* the figures `04_*` and the table `transport_agreement`.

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
import ot
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from genrotda import robust_transport
from genrotda.show import plots
from genrotda.show.page import TOY, Page, say
from genrotda.study.context import Study
from genrotda.study.features import TRANSFER
from genrotda.study.toys import shifted_clouds

study = Study.of(globals())
page = Page(out, study.label, study.origin.simulated)
source, target, outlier = shifted_clouds(outlier_share=0.15)

# %% [markdown]
# ## Cost
#
# Think of the $n$ source rows $x_i$ as heaps of sand, each of *mass* $1/n$, and of the $m$ target
# rows $t_j$ as holes that take $1/m$ each. Carrying sand from a heap to a hole has a cost:
#
# $$C_{ij} = \frac{\| x_i - t_j \|^2}{2 \sum_k \mathrm{Var}(x_{\cdot k})}$$
#
# > **Our choice.** The squared distance is divided by twice the summed variance of the source's
# > columns $k$. Two source rows picked at random then cost 1 on average, and no target outlier can
# > change that unit.


# %%
def cost_of(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return ot.dist(source, target) / (2 * source.var(axis=0).sum())


cost = cost_of(source, target)

# %% [markdown]
# ## Coupling
#
# A *coupling*, or plan, $P$ says how much sand goes from each heap to each hole. Every heap must be
# emptied and every hole filled: the rows of $P$ sum to $1/n$ and its columns to $1/m$. These sums
# are its *marginals*. Among all such plans, we want a cheap one:
#
# $$\min_P \; \sum_{ij} P_{ij} C_{ij} + \varepsilon \sum_{ij} P_{ij} \log P_{ij}$$
#
# The first sum is the total cost. The second is lowest when the sand is spread evenly, so it blurs
# the plan, by a strength $\varepsilon$ (`reg`). It lets the *Sinkhorn* algorithm solve the problem:
# start from $\exp(-C/\varepsilon)$, then rescale the rows and the columns in turn until both
# marginals fit.
#
# There is a trap. For a far outlier, $\exp(-C/\varepsilon)$ rounds to zero, and the solver returns
# a broken plan with no more than a warning. Each row and column carries a fixed mass, so taking a
# constant off its costs lowers every plan's total equally, and the best plan stays the best. So we
# take off their minima. And we check the marginals.


# %%
def couple(cost: np.ndarray, reg: float) -> np.ndarray:
    heaps, holes = ot.unif(cost.shape[0]), ot.unif(cost.shape[1])
    lowered = cost - cost.min(axis=1, keepdims=True)
    lowered -= lowered.min(axis=0)
    for solver in "sinkhorn", "sinkhorn_log":  # the second is slower, and cannot underflow
        plan = ot.sinkhorn(heaps, holes, lowered, reg, solver, 20_000, 1e-7, warn=False)
        if np.abs(plan.sum(1) - heaps).sum() + np.abs(plan.sum(0) - holes).sum() < 1e-3:
            return plan
    raise ValueError("The plan misses its marginals. Raise reg.")


plan = couple(cost, reg)

# %%
rows, columns = (
    np.argsort(source[:, 0] - source[:, 1] / 2),
    np.argsort(target[:, 0] - target[:, 1] / 2),
)
figure, axes = plots.panels(3, 3.2)
plots.cloud(axes[0], source, plots.SOURCE, "source")
plots.cloud(axes[0], target, plots.TARGET, "target")
axes[0].set(title="The rows", xlabel="feature 1", ylabel="feature 2")
axes[0].legend()
for ax, table, name in (axes[1], cost, "Cost C"), (axes[2], plan, "Coupling P"):
    figure.colorbar(ax.imshow(table[rows][:, columns], "Blues", norm=PowerNorm(0.4), aspect="auto"))
    ax.set(title=name, xlabel="target row j", ylabel="source row i")
    ax.grid(False)
alt = "Two toy clouds with outliers, their cost matrix, and their coupling."
page.figure(figure, "04_cost_and_coupling", "Cost and coupling", alt, label=TOY)

# %% [markdown]
# Rows and columns are sorted from the upper left of the scatter plot to its lower right, so the
# outliers are the last columns: the dark band of the cost. The coupling runs along the diagonal,
# pairing like with like. But look at its lower right corner. **Every hole must be filled**, so some
# heaps are sent to the outliers, whatever it costs.
#
# ## Barycentres
#
# Each source row now moves to the mean of the target rows that it sends sand to, weighted by how
# much. That point is its *barycentre*:
#
# $$\tilde{x}_i = \frac{\sum_j P_{ij} \, t_j}{\sum_j P_{ij}}$$
#
# > **Paper.** A row left with no mass keeps the features it had. **Our choice.** "No mass" is under
# > a millionth of the row's own.


# %%
def barycentres(plan: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    mass = plan.sum(axis=1, keepdims=True)
    has_mass = mass >= 1e-6 / len(source)
    return np.where(has_mass, plan @ target / np.where(has_mass, mass, 1), source)


# %% [markdown]
# ## Trimming
#
# > **Paper.** Rank the plan's entries by cost, and drop the dearest until a share $\rho = 0.8$ of
# > the mass is left. Then renormalise, which the division in the barycentre does.
#
# > **Our choice.** We find the smallest cost $\tau$ up to which the entries hold that share, and
# > keep all of those, so that ties do not depend on the order of the rows.
#
# $$P'_{ij} = P_{ij} \text{ if } C_{ij} \le \tau, \text{ and } 0 \text{ otherwise}$$


# %%
def trim(plan: np.ndarray, cost: np.ndarray, keep_mass: float) -> tuple[np.ndarray, float]:
    order = np.argsort(cost, axis=None)
    held = plan.ravel()[order].cumsum()
    threshold = cost.ravel()[order[np.searchsorted(held, keep_mass * held[-1])]]
    return np.where(cost <= threshold, plan, 0), threshold


trimmed, threshold = trim(plan, cost, keep_mass)


# %%
def show_move(ax: Axes, source: np.ndarray, target: np.ndarray, moved: np.ndarray) -> None:
    stayed = (moved == source).all(axis=1)
    ax.quiver(*source.T, *(moved - source).T, **plots.ARROWS)
    plots.cloud(ax, target, plots.TARGET, "target")
    plots.cloud(ax, source, plots.SOURCE, "source", s=8)
    plots.cloud(ax, moved[~stayed], plots.MOVED, "moved", marker="^")
    plots.cloud(ax, moved[stayed], plots.ALARM, "no mass left: stays", marker="X", s=30)
    ax.set(xlabel="feature 1", ylabel="feature 2")


figure, axes = plots.panels(2, 3.8, sharex=True, sharey=True)
for ax, used, name in (axes[0], plan, "Whole plan"), (axes[1], trimmed, "Trimmed plan"):
    show_move(ax, source, target, barycentres(used, source, target))
    ax.set_title(name)
plots.legend_below(figure, axes[1])
alt = "Arrows from source rows to their barycentres, with the whole and with the trimmed plan."
page.figure(figure, "04_barycentres", "Where the source rows go", alt, label=TOY)

# %%
say(f"""On the left, rows are dragged out to the outliers, labels and all. On the right, entries dearer
than τ = {threshold:.2f} are gone, and the outliers' share of the mass has gone from
{plan[:, outlier].sum():.0%} to **{trimmed[:, outlier].sum():.0%}**. But trimming comes *after* the
plan was made: the rows that were promised to the outliers get no better partner.
[Notebook 07](07_robustness.ipynb) returns to this.""")

# %% [markdown]
# ## Try it
#
# **In JupyterLab, run this cell and move the sliders.** It calls the package's `robust_transport`.
# This first picture has more outliers than trimming can drop.


# %%
def draw(keep_mass: float, reg: float, outlier_share: float) -> Figure:
    source, target, _ = shifted_clouds(outlier_share)
    figure, ax = plots.panels(height=3.9)
    show_move(ax, source, target, robust_transport(source, target, keep_mass, reg))
    ax.set(title=f"keep_mass {keep_mass}, reg {reg}, {outlier_share:.0%} outliers")
    ax.legend()
    return figure


page.explore(
    draw,
    "04_sliders",
    "Trimmed transport",
    "Arrows from source rows to their barycentres, under the sliders' settings.",
    keep_mass=([0.5, 0.6, 0.7, 0.8, 0.9, 1.0], 0.8),
    reg=([0.02, 0.05, 0.1, 0.3, 1.0, 3.0], 0.05),
    outlier_share=([0.0, 0.1, 0.2, 0.3, 0.4], 0.3),
)

# %% [markdown]
# Once the outliers' share exceeds $1 - \rho$, some of those pairs survive the cut. A row left with
# only such pairs goes all the way, however little mass they hold; one that also keeps clean
# partners lands in between. Lower `keep_mass` to be rid of those pairs. Raise `reg`, and each row
# averages over more of the target, so the moved cloud shrinks.
#
# ## On the real features
#
# The same four functions now run on the five standardised lag features. We skip the generator here,
# as the method ROTDA does. The target rows are the labelled and the unlabelled ones together.

# %%
sample = study.sample(seed=0, n_source=min(n_source, 4000))
old = sample.source[TRANSFER]
new = pd.concat([sample.labelled, sample.unlabelled])[TRANSFER].head(4000)
old, new = (((rows - old.mean()) / old.std()).to_numpy() for rows in (old, new))
real_cost = cost_of(old, new)
real_plan = couple(real_cost, reg)
real_trimmed, real_threshold = trim(real_plan, real_cost, keep_mass)

# %%
figure, (by_cost, by_level) = plots.panels(2)
edges = np.linspace(0, 4 * min(real_threshold, 1), 60)
by_cost.stairs(np.histogram(real_cost, edges, weights=real_plan)[0], edges, fill=True)
by_cost.axvline(min(real_threshold, edges[-1]), color=plots.ALARM, label="threshold τ")
by_cost.set(xlabel="cost", ylabel="mass of the plan")
by_cost.legend()
kept = pd.Series(real_trimmed.sum(axis=0) * len(new))
level = pd.qcut(new.mean(axis=1), 10, labels=False, duplicates="drop")
by_level.plot(kept.groupby(level + 1).mean(), "o-", color=plots.TARGET)
by_level.set(
    xlabel="target rows, from quiet to busy (tenths)", ylabel="share of mass kept", ylim=(0, 1.05)
)
alt = "The plan's mass by cost with the threshold, and the kept share of quiet and busy rows."
page.figure(figure, "04_real_features", "What trimming drops from clean data", alt)

# %%
by_tenth = kept.groupby(level).mean()
say(f"""Nobody put outliers into this data, yet trimming always drops its {1 - keep_mass:.0%}: all
that lies right of the red line. The quietest target rows keep {by_tenth.iloc[0]:.0%} of their mass,
and the busiest keep **{by_tenth.iloc[-1]:.0%}**. "Dear" means unusual, which is not the same as
wrong.""")

# %% [markdown]
# ## The package's version
#
# Our plain version holds all $n \times m$ entries several times over, so it cannot take a whole
# city. `robust_transport` merges equal rows, and finds $\tau$ without sorting everything. Beyond
# some 17 million entries, it solves the plan on a sample and extends it to every row, block by
# block. Do the two agree?

# %%
cases = {"toy": (source, target, trimmed), "real features": (old, new, real_trimmed)}
apart = {
    name: np.abs(robust_transport(x, t, keep_mass, reg) - barycentres(used, x, t)) / x.std(axis=0)
    for name, (x, t, used) in cases.items()
}
agreement = pd.DataFrame(
    [
        {"rows": name, "mean_gap_sd": d.mean(), "largest_gap_sd": d.max()}
        for name, d in apart.items()
    ]
)
page.table(agreement, "transport_agreement", digits=6)

# %% [markdown]
# The gaps are in standard deviations. The largest can be far above the mean: the two solvers stop
# at slightly different plans, and an entry right at $\tau$ may then be kept by one and dropped by
# the other.
#
# ## Exercises
#
# **1.** Work one by hand. Sources stand at 0, 1, 2, 3 and 4 on a line, and targets at 0.5, 1.5,
# 2.5, 3.5 and 30. With a sharp plan and `keep_mass=0.8`, where does each source go?
#
# <details><summary>Solution</summary>
#
# ```python
# line = np.arange(5.0)[:, None]
# holes = np.array([0.5, 1.5, 2.5, 3.5, 30])[:, None]
# moved = robust_transport(line, holes, keep_mass=0.8, reg=0.002)
# assert np.allclose(moved.ravel(), [0.5, 1.5, 2.5, 3.5, 4], atol=0.05)
# print(moved.ravel())
# ```
#
# On a line the cheapest plan keeps the order, so the first four move by 0.5. The pair of 4 and 30
# is the dearest fifth, and is dropped. Source 4 then has no mass left, and stays at 4.
#
# </details>

# %% [markdown]
# **2.** With a huge `reg` and no trimming, where do all the rows go?
#
# <details><summary>Solution</summary>
#
# ```python
# blurred = robust_transport(source, target, keep_mass=1.0, reg=1e6)
# assert np.allclose(blurred, target.mean(axis=0), atol=0.01)
# ```
#
# To the target's mean. Cost no longer counts, so every heap is spread evenly over all the holes.
#
# </details>

# %% [markdown]
# ## The answer

# %%
say(f"""Couple the two sets, drop the dearest pairs, and move each row to the mean of the partners it
has left. On the toy, that leaves the outliers {trimmed[:, outlier].sum():.0%} of the mass. On the real
features, the package's version is on average {agreement.mean_gap_sd.iloc[1]:.5f} standard deviations
from the plain one.""")
