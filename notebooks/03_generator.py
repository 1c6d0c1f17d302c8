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
# # 03 The generator
#
# **Can a small network make last year's features look like this year's, without spoiling what they
# say about the label?**
#
# We build the paper's second step from scratch: a distance, a network and a training loop. Then we
# check it against the package. You need not know torch (PyTorch), a library for neural networks.
#
# *Reads* the trip files. *Writes* the figures `03_*` and the table `generator`.
#
# In the code, `task` is the lesson task, as in notebook 02, and `method` has the package's own
# steps. A `Move` holds three sets of rows: `source`, `target` and `moved`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
n_source: int = 4000  # source rows drawn for each seed
n_unlabelled: int = 1000  # unlabelled target rows drawn for each seed

# %%
import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from genrotda import GenROTDA, method, show, study
from genrotda.show import answer, say

settings = study.read_parameters(globals())
months = study.Months(settings)
task = months.lesson
page = show.Page(settings.out, months.label(task.name), months.simulated)
torch.set_num_threads(1)  # more threads are no faster for so small a network

# %% [markdown]
# ## A kernel: how alike are two rows?
#
# Each row is a point, and a set of rows is a *cloud*. To compare two clouds, we first compare two rows.
# A *kernel* $k(u, v)$ is 1 for equal rows, and falls towards 0 with their distance. For rows of $d$
# features, the Gaussian kernel is below. Its *bandwidth* $b$ sets how slowly it falls:
#
# $$k_b(u, v) = \exp\left(-\frac{\| u - v \|^2}{d \, b}\right)$$
#
# > **Our choice.** $k$ is the mean of three of them: a narrow, a middle and a wide one.
#
# A torch `Tensor` is an array, as in NumPy. It also records how it was computed, so that torch can
# work out derivatives for us. We use `float64` numbers, which have 16 digits. With torch's usual 7,
# the results would differ from one computer to another.


# %%
def tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float64)


def kernel(u: Tensor, v: Tensor) -> Tensor:
    distance = torch.cdist(u, v).square() / u.shape[1]  # (rows of u, rows of v)
    gaussians = [torch.exp(-distance / bandwidth) for bandwidth in (0.125, 0.5, 2.0)]
    return sum(gaussians) / 3


points = tensor(np.array([[0.0], [0.5], [3.0]]))
kernel(points, points).round(decimals=2)

# %% [markdown]
# Each point is fully like itself. The points 0 and 0.5 are quite alike, and 3 is like neither.
#
# ## The MMD: how far apart are two clouds?
#
# The squared *maximum mean discrepancy* compares the mean similarity within each of two sets of
# rows, $U$ and $V$, with that between them:
#
# $$\mathrm{MMD}^2(U, V) = \mathrm{mean} \; k(U, U) + \mathrm{mean} \; k(V, V) - 2 \; \mathrm{mean} \; k(U, V)$$
#
# If both sets come from one distribution, the three means agree and the result is close to 0.


# %%
def mmd(u: Tensor, v: Tensor) -> Tensor:
    return kernel(u, u).mean() + kernel(v, v).mean() - 2 * kernel(u, v).mean()


cloud, shifted, _ = map(tensor, study.shifted_clouds(outlier_share=0, rows=300))
assert torch.isclose(mmd(cloud, shifted), method.mmd(cloud, shifted))

# %%
say(f"""Two halves of one toy cloud have an MMD² of {mmd(cloud[:150], cloud[150:]):.3f}. The cloud and a
shifted one have {mmd(cloud, shifted):.3f}.""")

# %% [markdown]
# ## The network
#
# > **Paper.** The generator is $G(T) = T + h(T)$, where $h$ is a small deterministic network:
# > the same input always gives the same output.
#
# "Generator" may suggest random samples. There are none: one source row goes in, and the same row
# comes out, moved a little.
#
# A (neural) *network* is a flexible function with many adjustable numbers, its *weights*. Ours has a
# linear *layer*, which computes 32 weighted sums of the inputs. The S-shaped function tanh is applied
# to each sum, and a second linear layer gives the outputs.
#
# > **Our choice.** The last layer's weights start at zero, so $G$ starts by changing nothing.


# %%
def small_network(inputs: int, outputs: int, rng: torch.Generator) -> nn.Sequential:
    hidden = nn.Linear(inputs, 32, dtype=torch.float64)
    output = nn.Linear(32, outputs, dtype=torch.float64)
    nn.init.normal_(hidden.weight, std=inputs**-0.5, generator=rng)  # rng: random numbers
    nn.init.normal_(hidden.bias, std=0.5, generator=rng)
    nn.init.zeros_(output.weight)
    nn.init.zeros_(output.bias)
    return nn.Sequential(hidden, nn.Tanh(), output)


class Generator(nn.Module):
    def __init__(self, width: int, rng: torch.Generator) -> None:
        super().__init__()
        self.h = small_network(width, width, rng)

    def forward(self, T: Tensor) -> Tensor:  # torch calls this for G(T)
        return T + self.h(T)


# %% [markdown]
# ## The loss
#
# A *loss* is one number that says how bad the weights are.
#
# > **Paper.** The loss is the sum of an MMD term, an identity term, a label-preservation term and a
# > supervised term.
#
# > **Our choice.** The terms' exact form and size. A second small network $f$ learns along with
# > $h$ to predict the residual $r$ from the features and the anchor's value $a$. Below, $s$ marks
# > source rows, $t$ all target rows, and $l$ the labelled ones among them.
#
# | Term | Formula (a mean over rows) | It asks | Multiplier |
# |---|---|---|---|
# | `mmd` | $\mathrm{MMD}^2(G(T_s), T_t)$ | Does the moved source look like the target? | 1 |
# | `identity` | $h(T_s)^2$ | Did the rows move no more than they must? | 0.1 |
# | `label` | $(f(G(T_s), a_s) - r_s)^2$ | Do moved rows still predict their own residual? | 0.1 |
# | `supervised` | $(f(T_l, a_l) - r_l)^2$ | Does the same $f$ work on real target rows? | 0.1 |
#
# All the rows at once would be slow, so each term is computed on a *batch* of 128 random rows.
# `source` and `labelled` each hold three arrays: $T$, $a$ and $r$.


# %%
def batch(rng: torch.Generator, *arrays: np.ndarray) -> list[Tensor]:
    picked = torch.randint(len(arrays[0]), (128,), generator=rng).numpy()
    return [tensor(array[picked]) for array in arrays]


def four_losses(
    G: Generator, f: nn.Module, source: dict, labelled: dict, T_t: np.ndarray, rng: torch.Generator
) -> dict[str, Tensor]:
    [start] = batch(rng, source["T"])  # the MMD needs no labels, and draws its own two batches
    [goal] = batch(rng, T_t)
    T_s, a_s, r_s = batch(rng, source["T"], source["a"], source["r"])
    T_l, a_l, r_l = batch(rng, labelled["T"], labelled["a"], labelled["r"])
    return {
        "mmd": mmd(G(start), goal),
        "identity": mse_loss(G(T_s), T_s),  # mse_loss is the mean squared difference
        "label": mse_loss(f(torch.column_stack([G(T_s), a_s])).squeeze(1), r_s),
        "supervised": mse_loss(f(torch.column_stack([T_l, a_l])).squeeze(1), r_l),
    }


# %% [markdown]
# ## The training loop
#
# Each *step* computes the loss, finds how it changes with every weight (`backward`), and moves all
# weights a little in the direction that lowers the loss. The algorithm *Adam*, an *optimiser*, makes
# that change. Its size, the *learning rate*, falls to zero over the 150 steps.

# %%
USUAL = {"mmd": 1.0, "identity": 0.1, "label": 0.1, "supervised": 0.1}


def train(source: dict, labelled: dict, T_t: np.ndarray, multipliers: dict = USUAL) -> tuple:
    rng = torch.Generator().manual_seed(0)
    width = T_t.shape[1]
    G = Generator(width, rng)
    f = small_network(width + 1, 1, rng)
    optimiser = torch.optim.Adam([*G.parameters(), *f.parameters()], lr=0.01)
    slow_down = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, total_iters=150)
    history = []
    for _ in range(150):
        losses = four_losses(G, f, source, labelled, T_t, rng)
        loss = sum(multipliers[term] * losses[term] for term in losses)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        slow_down.step()
        history.append({term: value.item() for term, value in losses.items()})
    return G.requires_grad_(False), pd.DataFrame(history)  # its weights stay fixed from here


# %% [markdown]
# ## On a toy
#
# The toy has two features and no anchor. The target is shifted by 1.5, and its last 30 rows have
# labels. A row's residual is its place from left to right within its own cloud.


# %%
def toy_rows(outlier_share: float) -> tuple[dict, dict, np.ndarray]:
    start, goal, _ = study.shifted_clouds(outlier_share, rows=120)
    source = {"T": start, "a": np.zeros(120), "r": start[:, 0]}
    labelled = {"T": goal[-30:], "a": np.zeros(30), "r": goal[-30:, 0] - 1.5}
    return source, labelled, goal


def toy_move(outlier_share: float, **changes: float) -> show.Move:
    source, labelled, goal = toy_rows(outlier_share)
    G, _ = train(source, labelled, goal, USUAL | changes)
    return show.Move(source["T"], goal, G(tensor(source["T"])).numpy())


first = {"identity": USUAL["identity"], "outlier_share": 0.0}
toy = toy_move(**first)
sliders = show.slider_chart(toy_move, first, identity=[0.01, 1.0, 10.0], outlier_share=[0.3])

# %%
figure, ax = show.panels(height=4.4)
show.arrows(ax, toy.source[:40], toy.moved[:40])
show.cloud(ax, toy.source, show.SOURCE, "source")
show.cloud(ax, toy.target, show.TARGET, "target")
show.cloud(ax, toy.moved, show.MOVED, "G(source)", marker="^", s=50)
ax.set(xlabel="feature 1", ylabel="feature 2")
show.legend_below(figure, ax)
alt = "A source cloud, a shifted target cloud, and the source after the generator, with arrows."
page.figure(figure, "03_toy", "The generator on a toy", alt, label=show.TOY, chart=sliders)

# %% [markdown]
# The green cloud has gone towards the target. It stops where `mmd`, which pulls, and `identity`,
# which holds back, are in balance. **On the site and in JupyterLab, the picture has sliders.**
# Raise `identity`, and the cloud hardly moves. Lower it, and the cloud reaches the target.
#
# ## The four losses
#
# We train on the toy once more, and watch each term.

# %%
_, history = train(*toy_rows(outlier_share=0.0))

# %%
figure, axes = show.panels(2, 5, rows=2)
for ax, (term, values) in zip(axes.flat, history.items(), strict=True):
    ax.plot(values, color=show.SOURCE)
    ax.set(title=term, xlabel="training step", ylabel="loss", ylim=0)
alt = "The four loss terms on the toy, over the training steps."
page.figure(figure, "03_losses", "The four losses, before their multipliers", alt, label=show.TOY)

# %% [markdown]
# `mmd` falls as the rows move, and `identity` rises from zero by the same move. `label` and
# `supervised` fall as $f$ learns the residual. The lines shake because each step draws a new batch.
#
# ## On the real features
#
# We *standardise* $T$: we subtract the source's mean, and divide by the source's standard deviation.
# The package's `Scaler` does that. It does not use an extreme value, such as a count of 999, to compute
# these two. It also rounds the result, as [notebook 02](02_anchor_fit.ipynb) rounded $z$, and we round
# the moved rows in the same way. The anchor and the residuals are those of that notebook.

# %%
sample = task.draw(seed=0)
scaler = method.Scaler().fit(sample.source[study.TRANSFER].to_numpy())


def standardised(rows: pd.DataFrame) -> np.ndarray:
    return scaler.transform(rows[study.TRANSFER].to_numpy())


z_s = method.log_labels(sample.source.trips.to_numpy())
z_l = method.log_labels(sample.labelled.trips.to_numpy())
anchor, a_l = method.fit_anchor(method.default_anchor(), sample.labelled[task.stable], z_l, seed=0)
a_s = anchor.predict(sample.source[task.stable])

# %%
centre = a_l.mean()  # a network learns best from inputs around 0
source = {"T": standardised(sample.source), "a": a_s - centre, "r": z_s - a_s}
labelled = {"T": standardised(sample.labelled), "a": a_l - centre, "r": z_l - a_l}
T_t = standardised(sample.target)

G, _ = train(source, labelled, T_t)
generated = scaler.round(G(tensor(source["T"])).numpy())

# %%
figure, (left, right) = show.panels(2, 3.8)
clouds = {
    "source": (source["T"], show.SOURCE, "o", "-"),
    "G(source)": (generated, show.MOVED, "^", "-."),
    "target": (T_t, show.TARGET, "s", "--"),
}
for name, (rows, colour, marker, dashes) in clouds.items():
    left.ecdf(rows[:, study.TRANSFER.index("mean_24")], color=colour, ls=dashes)
    right.plot(rows.mean(axis=0), study.TRANSFER, marker, color=colour, markersize=11, label=name)
left.set(title="mean_24", xlabel="standard deviations", ylabel="CDF", xlim=(-1.8, 4))
right.set(title="The mean of each feature", xlabel="standard deviations")
right.invert_yaxis()
show.legend_below(figure, right)
alt = "One feature's CDF, and every feature's mean, for source, generated source and target."
page.figure(figure, "03_features", "Features before and after the generator", alt)

# %% [markdown]
# Blue is the source and orange the target. See how far green, the moved source, has gone from blue
# towards orange. It need not arrive, because the `identity` term holds the rows back.
#
# ## Check against the package
#
# `GenROTDA` with its transport switched off runs the anchor and the generator. We drew our random
# numbers in the same order as it does, so the moved rows should be the same.

# %%
models = {
    name: GenROTDA(pair.stable, study.TRANSFER, transport=None).fit(*pair.draw(seed=0).for_fit())
    for name, pair in months.lesson_and_main.items()
}
gap = np.abs(models[task.name].moved_ - generated).mean()
assert gap < 0.001

# %%
say(f"Our moved rows and the package's differ by {gap:.6f} standard deviations on average.")

# %% [markdown]
# ## How much of the gap is closed?
#
# The generator could look good on the rows that it was trained on. So we measure the MMD on new
# draws, for the lesson task and for the main task. Two draws from the source show what chance alone
# gives.


# %%
def new_draw(rows: pd.DataFrame, model: GenROTDA, seed: int) -> Tensor:
    drawn = rows.sample(2000, replace=True, random_state=seed)
    return tensor(model.scaler_.transform(drawn[study.TRANSFER].to_numpy()))


by_task = {}
for name, pair in months.lesson_and_main.items():
    model = models[name]
    old = new_draw(pair.source, model, seed=1)
    new = new_draw(pd.concat([pair.labelled, pair.unlabelled]), model, seed=2)
    by_task[name] = {
        "source to target": mmd(old, new).item(),
        "G(source) to target": mmd(model.generator_(old), new).item(),
        "source to source (chance)": mmd(old, new_draw(pair.source, model, seed=3)).item(),
    }
gaps = pd.DataFrame(by_task).rename_axis("MMD² between")

# %%
caption = "The squared MMD between the years, on rows drawn anew."
page.table(gaps, "generator", caption, months.place, digits=5, show=False)

# %%
figure, axes = show.panels(len(gaps.columns), 2.4, sharex=True, sharey=True, squeeze=False)
for ax, name in zip(axes[0], gaps, strict=True):
    show.dots(ax, gaps[name], "MMD²")
    ax.set_title(name)
alt = "MMD to the target before and after the generator, beside the MMD due to chance."
page.figure(figure, "03_mmd", "The gap between the years", alt, label=months.place)

# %% [markdown]
# In each panel, the bottom dot is the MMD² from chance alone. The distance from the top dot to the
# middle one is what the generator removed. A task whose top dot is already near the bottom one has
# little to adapt.
#
# ## Exercises
#
# **1.** On the toy, switch off every term but `identity`. Predict how far the rows move, then
# check.

# %% jupyter={"source_hidden": true} tags=["solution"]
held = toy_move(0.0, mmd=0, identity=1, label=0, supervised=0)
assert np.allclose(held.moved, held.source, atol=1e-6)
answer(f"""They do not move: the largest move is **{np.abs(held.moved - held.source).max():.4f}**. The network
h starts at zero, which is already this term's minimum.""")

# %% [markdown]
# **2.** Shuffle the toy's moved rows among themselves, so that each label gets another row's
# features. What does the MMD say?

# %% jupyter={"source_hidden": true} tags=["solution"]
shuffled = np.random.default_rng(0).permutation(toy.moved)
as_moved = mmd(tensor(toy.moved), tensor(toy.target))
as_shuffled = mmd(tensor(shuffled), tensor(toy.target))
assert torch.isclose(as_moved, as_shuffled, atol=1e-5)
answer(f"""Nothing changes: MMD² is **{as_moved:.4f}** before the shuffle and **{as_shuffled:.4f}** after it,
although the data is now useless. The MMD sees clouds, not labels. That is why the other three terms exist.""")

# %% [markdown]
# ## The answer

# %%
each = " ".join(
    f"In {name}, it takes MMD² from {mmds['source to target']:.4f} to "
    f"**{mmds['G(source) to target']:.4f}**, where chance alone gives "
    f"{mmds['source to source (chance)']:.4f}."
    for name, mmds in gaps.items()
)
say(f"""On the lesson task, the generator moves a feature by {np.abs(generated - source["T"]).mean():.2f}
standard deviations on average. {each} Whether closer features make better predictions is a question
for [notebook 08](08_ablation.ipynb).""")

# %% [markdown]
# **Next:** [04 Robust optimal transport](04_robust_ot.ipynb)
