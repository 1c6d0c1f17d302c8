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
# # 04 Robust optimal transport
#
# **How do we move each source row to a matching place in the target, when some target rows are
# wrong?**
#
# We build the paper's third step from scratch, in four parts: cost, coupling, barycentres and trimming.
# *Robust* means that a few wrong rows change the result only a little. Then we join all four steps.
# **Change any of the code:** the figures follow it, and the last table shows its error beside the package's.
#
# *Reads* the trip files. *Writes* the figures `04_*` and the tables `transport_agreement` and `lesson_method`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
keep_mass: float = 0.8  # the share of the transport plan's mass that is kept
reg: float = 0.05  # how blurred the transport plan is

# %%
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import ot
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from sklearn.ensemble import HistGradientBoostingRegressor

from genrotda import METHODS, GenROTDA, method, robust_transport, show, study
from genrotda.show import answer, listed, say

settings = study.read_parameters(globals())
months = study.Months(settings)
task = months.lesson
page = show.Page(settings.out, months.label(task.name), months.simulated, months.digits)
digits = page.digits - 1  # decimals that suit the size of the errors

# %% [markdown]
# ## Cost
#
# *Optimal transport* finds the cheapest way to move one set of points onto another.
# Think of the $n$ source rows $x_i$ as heaps of sand, each of *mass* $1/n$, and of the $m$ target
# rows $t_j$ as holes that take $1/m$ each. Carrying sand from a heap to a hole has a cost:
#
# $$C_{ij} = \frac{\| x_i - t_j \|^2}{2 \sum_k \mathrm{Var}(x_{\cdot k})}$$
#
# > **Our choice.** The squared distance is divided by twice the summed variance of the source's
# > columns $k$. Two source rows picked at random then cost 1 on average, and no target *outlier* (a
# > row far from the others) can change that unit. Nor can an extreme value in the source, such as a
# > count of 999: it is left out of the variance.
#
# Our toy has a source cloud, and a shifted target cloud in which 15% of the rows are far outliers.


# %%
def cost_of(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    differences = source[:, None, :] - target[None, :, :]  # (n, m, features)
    unit = 2 * np.nanvar(method.without_wild_values(source), axis=0).sum()  # a wild value is NaN
    return np.square(differences).sum(axis=2) / unit  # (n, m)


source, target, outlier = study.shifted_clouds(outlier_share=0.15)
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
# The first sum is the total cost. The second is lowest when the sand is spread evenly, so it *blurs*
# the plan: each heap is shared among more holes. This is called *entropic regularisation*, and
# $\varepsilon$ (`reg`) is its strength. With it, the best plan has a simple form:
#
# $$P_{ij} = u_i \, K_{ij} \, v_j, \qquad K_{ij} = \exp(-C_{ij} / \varepsilon)$$
#
# Only the factors $u$ and $v$ are unknown. *Sinkhorn's* algorithm sets $u$ so that the row sums are
# right. That makes the column sums wrong, so it sets $v$ to correct them. It repeats this until both
# are right.


# %%
def sinkhorn(cost: np.ndarray, reg: float, rounds: int = 5000) -> np.ndarray:
    n, m = cost.shape
    K = np.exp(-cost / reg)
    v = np.ones(m)
    for _ in range(rounds):
        u = (1 / n) / (K @ v)  # now each row sums to 1/n
        v = (1 / m) / (K.T @ u)  # now each column sums to 1/m
        if np.abs(u * (K @ v) - 1 / n).sum() < 1e-6:  # and the rows still do
            break
    return u[:, None] * K * v


def misplaced(plan: np.ndarray) -> float:
    """The mass by which the plan misses its marginals."""
    n, m = plan.shape
    return np.abs(plan.sum(axis=1) - 1 / n).sum() + np.abs(plan.sum(axis=0) - 1 / m).sum()


# %% [markdown]
# We try it on the toy without its outliers, at $\varepsilon = 0.1$, and watch the marginals' error
# fall. The library POT (Python Optimal Transport), imported as `ot`, has the same loop.

# %%
clean_cost = cost[:, ~outlier]
for rounds in 1, 3, 10, 30, 100:
    print(f"{rounds:3} rounds: {misplaced(sinkhorn(clean_cost, 0.1, rounds)):.5f} is misplaced")

heaps, holes = (ot.unif(size) for size in clean_cost.shape)
apart = np.abs(sinkhorn(clean_cost, 0.1) - ot.sinkhorn(heaps, holes, clean_cost, 0.1)).sum()
print(f"Our plan and POT's differ by a mass of {apart:.5f}")

# %% [markdown]
# ### A trap: outliers break the loop
#
# For a far outlier, $\exp(-C/\varepsilon)$ can be smaller than the smallest number that a computer
# holds. It becomes exactly 0, which is called *underflow*, and the loop then divides by zero. POT
# returns a broken plan in that case, with only a warning.

# %%
with np.errstate(all="ignore"):
    broken = sinkhorn(cost, reg=0.01)
print(f"With the outliers, and reg=0.01, the plan's total mass is {broken.sum()}")

# %% [markdown]
# (`nan` means "not a number".) There are two remedies. First, each row and column carries a fixed
# mass, so subtracting a constant from its costs lowers every plan's total equally, and the best plan
# stays the best. So we subtract each row's smallest cost, and then each column's. Second, POT can run
# the loop on logarithms, which is slow but cannot underflow. Either way, **check the marginals**.


# %%
def couple(cost: np.ndarray, reg: float) -> np.ndarray:
    lowered = cost - cost.min(axis=1, keepdims=True)
    lowered = lowered - lowered.min(axis=0, keepdims=True)
    with np.errstate(all="ignore"):
        plan = sinkhorn(lowered, reg)
    if not np.isfinite(plan).all():
        heaps, holes = (ot.unif(size) for size in cost.shape)
        plan = ot.sinkhorn(heaps, holes, lowered, reg, "sinkhorn_log", 20_000, 1e-6, warn=False)
    if misplaced(plan) > 1e-3:  # the package stops with an error here
        print(f"Careful: the plan misplaces {misplaced(plan):.1%} of the mass. Raise reg.")
    return plan


plan = couple(cost, settings.reg)

# %%
source_order = np.argsort(source[:, 0] - source[:, 1] / 2)
target_order = np.argsort(target[:, 0] - target[:, 1] / 2)
figure, axes = show.panels(3, 3.7)
show.cloud(axes[0], source, show.SOURCE, "source")
show.cloud(axes[0], target, show.TARGET, "target")
axes[0].set(title="The rows", xlabel="feature 1", ylabel="feature 2")
show.legend_below(figure, axes[0])
for ax, table, name in (axes[1], cost, "Cost C"), (axes[2], plan, "Coupling P"):
    shades = PowerNorm(0.4, vmax=np.quantile(table, 0.98))
    in_order = table[source_order][:, target_order]
    ax.imshow(in_order, "Blues", norm=shades, aspect="auto")
    ax.set(title=f"{name} (dark is high)", xlabel="target row j", ylabel="source row i")
    ax.grid(False)
alt = "Two toy clouds with outliers, their cost matrix, and their coupling."
page.figure(figure, "04_cost_and_coupling", "Cost and coupling", alt, label=show.TOY)

# %% [markdown]
# Rows and columns are sorted from the upper left of the scatter plot to its lower right, so the
# outliers are the last columns: the dark band of the cost. The smaller `reg` is, the closer the
# coupling stays to the diagonal, where similar rows are paired. But look at its last columns. **Every
# hole must be filled**, so some heaps are sent to the outliers, whatever it costs.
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
    mass = plan.sum(axis=1)
    has_mass = mass >= 1e-6 / len(source)
    moved = source.astype(float)
    moved[has_mass] = plan[has_mass] @ target / mass[has_mass, None]
    return moved


# %% [markdown]
# ## Trimming
#
# > **Paper.** Rank the plan's entries by cost, and drop the most expensive until a share $\rho$ of
# > the mass is left (`keep_mass`; the paper has 0.8). Then *renormalise*: rescale each row's
# > remaining entries to sum to 1. The division in the barycentre's formula does that.
#
# > **Our choice.** We find the smallest threshold $\tau$ such that the entries with a cost up to $\tau$
# > hold that share. We keep all of those, so entries of equal cost are kept or dropped together.
#
# $$P'_{ij} = P_{ij} \text{ if } C_{ij} \le \tau, \text{ and } 0 \text{ otherwise}$$


# %%
def trim(plan: np.ndarray, cost: np.ndarray, keep_mass: float) -> tuple[np.ndarray, float]:
    cheapest_first = np.argsort(cost, axis=None)
    held = plan.ravel()[cheapest_first].cumsum()
    last = np.searchsorted(held, keep_mass * held[-1])
    threshold = cost.ravel()[cheapest_first[last]]
    return np.where(cost <= threshold, plan, 0), threshold


def transport(source: np.ndarray, target: np.ndarray, keep_mass: float, reg: float) -> np.ndarray:
    """The paper's whole third step."""
    cost = cost_of(source, target)
    trimmed, _ = trim(couple(cost, reg), cost, keep_mass)
    return barycentres(trimmed, source, target)


trimmed, threshold = trim(plan, cost, settings.keep_mass)


# %%
def show_move(ax: Axes, move: show.Move) -> None:
    stayed = (move.moved == move.source).all(axis=1)
    show.arrows(ax, move.source, move.moved)
    show.cloud(ax, move.target, show.TARGET, "target")
    show.cloud(ax, move.source, show.SOURCE, "source", s=16)
    show.cloud(ax, move.moved[~stayed], show.MOVED, "moved", marker="^")
    show.cloud(ax, move.moved[stayed], show.ALARM, "no mass left: stays", marker="X", s=70)
    ax.set(xlabel="feature 1", ylabel="feature 2")


figure, axes = show.panels(2, 4.2, sharex=True, sharey=True)
for ax, used, name in (axes[0], plan, "Whole plan"), (axes[1], trimmed, "Trimmed plan"):
    show_move(ax, show.Move(source, target, barycentres(used, source, target)))
    ax.set_title(name)
show.legend_below(figure, axes[1])
alt = "Arrows from source rows to their barycentres, with the whole and with the trimmed plan."
page.figure(figure, "04_barycentres", "Where the source rows go", alt, label=show.TOY)

say(f"""With the whole plan, the outliers pull on the source rows, which keep their labels. With the trimmed plan, the
entries that cost more than τ = {threshold:.2f} are gone, and the outliers' share of the mass has gone
from {plan[:, outlier].sum():.0%} to **{trimmed[:, outlier].sum():.0%}**. But trimming comes *after* the
plan was made: the rows that were paired with the outliers get no better partner.
[Notebook 13](13_why_moving_hurts.ipynb) returns to this.""")

# %% [markdown]
# ## Try it
#
# **On the site and in JupyterLab, this picture has sliders.** It starts at your parameters,
# with 30% outliers.


# %%
def toy_move(keep_mass: float, reg: float, outlier_share: float) -> show.Move:
    source, target, _ = study.shifted_clouds(outlier_share, rows=80)
    return show.Move(source, target, transport(source, target, keep_mass, reg))


first = {"keep_mass": settings.keep_mass, "reg": settings.reg, "outlier_share": 0.3}
sliders = show.slider_chart(
    toy_move,
    first,
    keep_mass=[0.6, 0.7, 0.8, 0.9, 1.0],
    reg=[0.05, 0.3, 3.0],
    outlier_share=[0.0, 0.15, 0.25, 0.3],
)

# %%
figure, ax = show.panels(height=4.4)
show_move(ax, toy_move(**first))
ax.set(title=", ".join(f"{name} = {value:g}" for name, value in first.items()))
show.legend_below(figure, ax)
alt = "Arrows from source rows to their barycentres, with 30% outliers in the target."
page.figure(figure, "04_sliders", "Trimmed transport", alt, label=show.TOY, chart=sliders)

# %% [markdown]
# If the outliers' share is above $1 - \rho$, some of their pairs remain after trimming. A source row
# with only such pairs moves all the way to the outliers, even if those pairs hold very little mass. A
# row that is also paired with *clean* (normal) rows stops in between. Lower `keep_mass` to remove
# those pairs. Raise `reg`, and each row averages over more of the target, so the moved cloud shrinks.
#
# ## On the real features
#
# Cost, coupling and trimming now run on the five standardised lag features, for the lesson task and for
# the main task. We skip the generator, as the paper's method ROTDA (robust OT domain adaptation)
# does. Our plain loop is slow, so here we take at most 1,000 rows on each side.

# %%
real = {}
for name, pair in months.lesson_and_main.items():
    sample = replace(pair, n_source=1000, n_labelled=300, n_unlabelled=700).draw(seed=0)
    old, new = sample.source[study.TRANSFER].to_numpy(), sample.target[study.TRANSFER].to_numpy()
    scaler = method.Scaler().fit(old)
    old, new = scaler.transform(old), scaler.transform(new)

    real_cost = cost_of(old, new)
    real_plan, _ = trim(couple(real_cost, settings.reg), real_cost, settings.keep_mass)
    real[name] = {"old": old, "new": new, "plan": real_plan}

# %%
figure, axes = show.panels(len(real), sharey=True, squeeze=False)
kept_by_tenth = {}
for ax, (name, case) in zip(axes[0], real.items(), strict=True):
    kept = pd.Series(case["plan"].sum(axis=0) * len(case["new"]))
    tenth = 1 + pd.qcut(case["new"].mean(axis=1), 10, labels=False, duplicates="drop")
    kept_by_tenth[name] = kept.groupby(tenth).mean()
    ax.plot(kept_by_tenth[name], "o-", color=show.TARGET)
    ax.set(title=name, xlabel="target rows, from quiet to busy (tenths)", ylim=(-0.03, 1.05))
axes[0, 0].set(ylabel="share of mass kept")
alt = "The share of their mass that quiet and busy target rows keep, with a panel for each task."
page.figure(figure, "04_real_features", "What trimming drops from clean data", alt, months.place)

each = " ".join(
    f"In {name}, the quietest target rows keep {kept.iloc[0]:.0%} of their mass, and the busiest "
    f"keep **{kept.iloc[-1]:.0%}**."
    for name, kept in kept_by_tenth.items()
)
say(f"""Nobody put outliers into this data, yet trimming always drops its
{1 - settings.keep_mass:.0%}. {each} Expensive means unusual, which is not the same as wrong.""")

# %% [markdown]
# ## Check against the package
#
# Our plain version holds all $n \times m$ entries several times over, so it cannot take a whole
# city. `robust_transport` merges equal rows, and finds $\tau$ without sorting everything. Beyond
# some 17 million entries, it solves the plan on a sample and extends it to every row. Do the two
# agree?

# %%
agreement = []
for name, case in ({"toy": {"old": source, "new": target}} | real).items():
    ours = transport(case["old"], case["new"], settings.keep_mass, settings.reg)
    theirs = robust_transport(case["old"], case["new"], settings.keep_mass, settings.reg)
    gap = np.abs(ours - theirs) / case["old"].std(axis=0)
    agreement.append({"rows": name, "mean_gap_sd": gap.mean(), "largest_gap_sd": gap.max()})
agreement = pd.DataFrame(agreement)

# %%
caption = (
    "How far the package's moved rows are from yours, in standard deviations. The toy is simulated."
)
page.table(agreement, "transport_agreement", caption, months.place, digits=6)

# %% [markdown]
# With the code unchanged, the gaps are tiny. The largest can be far above the mean: the two solvers stop at slightly different plans, and an
# entry right at $\tau$ may then be kept by one and dropped by the other.
#
# ## The whole method
#
# Here are the four steps together. Step 3 is your `transport` from above. Steps 1 and 2 call the package's
# functions, which notebooks 02 and 03 built. `s` marks the source, `t` the target, and `l` its labelled rows.
# `Labelled` bundles the arrays of rows with a label, and `Clouds` the two sets that the MMD compares.


# %%
def gen_rotda(sample: study.Sample, new_rows: pd.DataFrame, move: Callable) -> np.ndarray:
    def A(rows: pd.DataFrame) -> np.ndarray:
        return rows[task.stable].to_numpy(float)

    def T(rows: pd.DataFrame) -> np.ndarray:
        return scaler.transform(rows[task.transfer].to_numpy())

    scaler = method.Scaler().fit(sample.source[task.transfer].to_numpy())
    T_s, T_l, T_t = T(sample.source), T(sample.labelled), T(sample.target)
    A_s, A_l = A(sample.source), A(sample.labelled)
    z_s = method.log_labels(sample.source.trips.to_numpy())
    z_l = method.log_labels(sample.labelled.trips.to_numpy())

    # 1. Anchor and residual: z = a(A) + r
    anchor, a_l = method.fit_anchor(method.default_anchor(), A_l, z_l, seed=0)
    a_s = anchor.predict(A_s)
    r_s, r_l = z_s - a_s, z_l - a_l

    # 2. Generator: G(T) = T + h(T)
    source, labelled = method.Labelled(T_s, A_s, a_s, r_s), method.Labelled(T_l, A_l, a_l, r_l)
    clouds, weights = method.Clouds(T_s, T_t), method.LossWeights()
    G = method.fit_generator(source, labelled, clouds, weights, settings.generator_steps, seed=0)
    generated = scaler.round(G.move(T_s))

    # 3. Robust transport: couple, trim, and move to the barycentres
    moved = scaler.round(move(generated, T_t, settings.keep_mass, settings.reg))

    # 4. Weighted predictor of r. `binned` rounds each feature to 63 levels, which is faster.
    inputs = np.vstack([np.column_stack([moved, A_s, a_s]), np.column_stack([T_l, A_l, a_l])])
    w = np.append(np.ones(len(r_s)), np.full(len(r_l), settings.target_weight))
    predictor = HistGradientBoostingRegressor(
        max_iter=60, max_leaf_nodes=12, min_samples_leaf=30, max_bins=63, early_stopping=False
    )
    predictor.fit(method.binned(inputs, 63), np.append(r_s, r_l), sample_weight=w)

    # New rows are target rows already, so they are not moved: y = exp(a(A) + r) - 1
    a = anchor.predict(A(new_rows))
    r = predictor.predict(np.column_stack([T(new_rows), A(new_rows), a]))
    return np.maximum(np.expm1(a + r), 0)


# %% [markdown]
# We run it on the lesson task, and predict the unlabelled days, as in notebooks 02 and 03. The two solvers' tiny
# gaps can change where a tree splits. So even the unchanged code differs a little from the package.


# %%
def packages_prediction(name: str) -> np.ndarray:
    model = GenROTDA(task.stable, task.transfer, **settings.applied_to(METHODS)[name])
    return model.fit(*task.draw(seed=0).for_fit()).predict(task.unlabelled)


predictions = {
    "Fine-tuning: nothing moved": packages_prediction("Fine-tuning"),
    "Gen-ROTDA: your code": gen_rotda(task.draw(seed=0), task.unlabelled, move=transport),
    "Gen-ROTDA: the package": packages_prediction("Gen-ROTDA"),
}
lesson_errors = study.scores_of(task.unlabelled.trips, predictions)

# %% [markdown]
# ## Exercises
#
# The answers' words are for the unchanged code, and their numbers come from yours.
#
# **1.** Work one by hand. Sources stand at 0, 1, 2, 3 and 6 on a line, and targets at 0.5, 1.5,
# 2.5, 3.5 and 30. With a very small `reg` and `keep_mass=0.75`, where does each source go?

# %% jupyter={"source_hidden": true} tags=["solution"]
starts = np.array([[0.0], [1], [2], [3], [6]])
ends = np.array([[0.5], [1.5], [2.5], [3.5], [30]])
arrived = transport(starts, ends, keep_mass=0.75, reg=0.01)
answer(f"""To **{listed(arrived.ravel().round(1))}**. On a line the cheapest plan keeps the order, so the first
four move by 0.5. Their costs are equal, so all four pairs are kept. The pair of 6 and 30 is dropped. The
last source then has no mass left, and stays.""")

# %% [markdown]
# **2.** Change the method: give `gen_rotda` a `move` with a huge `reg` and no trimming. First predict where
# the rows will go, and what that does to the error.


# %% jupyter={"source_hidden": true} tags=["solution"]
def blur(source: np.ndarray, target: np.ndarray, keep_mass: float, reg: float) -> np.ndarray:
    return barycentres(couple(cost_of(source, target), reg=1e6), source, target)


toy_source, toy_target, _ = study.shifted_clouds()
from_mean = np.abs(blur(toy_source, toy_target, 1, 0) - toy_target.mean(axis=0)).max()
blurred = gen_rotda(task.draw(seed=0), task.unlabelled, move=blur)
answer(f"""All go to the target's mean: on the toy, none ends farther from it than **{from_mean:.4f}**. Cost no longer
counts, so every heap is spread evenly over all the holes. The source's lags then say nothing about its labels,
and the MAE is **{np.abs(blurred - task.unlabelled.trips).mean():.{digits}f}**. Compare that with the table below.""")

# %% [markdown]
# ## The answer

# %%
caption = "The errors on the unlabelled days, in trips, for one seed."
page.table(lesson_errors, "lesson_method", caption, digits=digits)
unmoved, yours, theirs = lesson_errors.mae
say(f"""Couple the two sets, drop the most expensive pairs, and move each row to the mean of the partners
it has left. With that step, your Gen-ROTDA has an MAE of **{yours:.{digits}f}**, and the package's has {theirs:.{digits}f}. With
nothing moved, it is {unmoved:.{digits}f}. That is one seed of one task. The next four notebooks run the paper's experiments.""")

# %% [markdown]
# **Next:** [05 Main results](05_main_results.ipynb)
