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
# We build the paper's second step from scratch: a distance, a network and a training loop. You need
# not know torch (PyTorch), a library for neural networks. **Change any of the code:** every figure is made
# by it, and the last table shows its error beside the package's.
#
# *Reads* the trip files. *Writes* the figures `03_*` and the tables `generator` and `lesson_generator`.
#
# In the code, `task` is the lesson task, as in notebook 02, and `method` has the package's own
# steps. A `Move` holds three sets of rows: `source`, `target` and `moved`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
generator_steps: int = 150  # the number of batches that the generator is trained on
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
page = show.Page(settings.out, months.label(task.name), months.simulated, months.digits)
digits = page.digits - 1  # decimals that suit the size of the errors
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

# %%
say(f"""Two halves of one toy cloud have an MMD² of {mmd(cloud[:150], cloud[150:]):.3f}. The cloud and a
shifted one have {mmd(cloud, shifted):.3f}; the package's function gives {method.mmd(cloud, shifted):.3f}.""")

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
# linear *layer*, which computes several weighted sums of the inputs. The S-shaped function tanh is applied
# to each sum, and a second linear layer gives the outputs.
#
# > **Our choice.** The last layer's weights start at zero, so $G$ starts by changing nothing.


# %%
def small_network(inputs: int, outputs: int, rng: torch.Generator) -> nn.Sequential:
    units = 32
    hidden = nn.Linear(inputs, units).double()  # double: numbers with 16 digits
    output = nn.Linear(units, outputs).double()
    nn.init.normal_(hidden.weight, std=inputs**-0.5, generator=rng)  # rng: random numbers
    nn.init.normal_(hidden.bias, std=0.5, generator=rng)
    nn.init.zeros_(output.weight)
    nn.init.zeros_(output.bias)
    return nn.Sequential(hidden, nn.Tanh(), output).double()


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
# that change. Its size, the *learning rate*, falls to zero over the steps.

# %%
USUAL = {"mmd": 1.0, "identity": 0.1, "label": 0.1, "supervised": 0.1}


def train(source: dict, labelled: dict, T_t: np.ndarray, multipliers: dict = USUAL) -> tuple:
    steps = settings.generator_steps
    rng = torch.Generator().manual_seed(0)
    width = T_t.shape[1]
    G = Generator(width, rng)
    f = small_network(width + 1, 1, rng)
    optimiser = torch.optim.Adam([*G.parameters(), *f.parameters()], lr=0.01)
    slow_down = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, total_iters=steps)
    history = []
    for _ in range(steps):
        losses = four_losses(G, f, source, labelled, T_t, rng)
        loss = sum(multipliers.get(term, 1) * losses[term] for term in losses)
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
figure, axes = show.panels(len(history.columns), 2.8, squeeze=False)
for ax, (term, values) in zip(axes[0], history.items(), strict=True):
    ax.plot(values, color=show.SOURCE)
    ax.set(title=term, xlabel="training step", ylim=0)
axes[0, 0].set(ylabel="loss")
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
def prepare(pair: study.Task) -> dict:
    """Step 1, on one sample of a task."""
    sample = pair.draw(seed=0)
    scaler = method.Scaler().fit(sample.source[pair.transfer].to_numpy())
    z_l = method.log_labels(sample.labelled.trips.to_numpy())
    anchor, a_l = method.fit_anchor(None, sample.labelled[pair.stable], z_l, seed=0)

    def arrays(rows: pd.DataFrame, a: np.ndarray) -> dict:
        T = scaler.transform(rows[pair.transfer].to_numpy())
        r = method.log_labels(rows.trips.to_numpy()) - a
        # A network learns best from inputs around 0, so "a" is the anchor minus its mean.
        return {"T": T, "A": rows[pair.stable], "anchor": a, "a": a - a_l.mean(), "r": r}

    return {
        "source": arrays(sample.source, anchor.predict(sample.source[pair.stable])),
        "labelled": arrays(sample.labelled, a_l),
        "later": arrays(pair.unlabelled, anchor.predict(pair.unlabelled[pair.stable])),
        "T_t": scaler.transform(sample.target[pair.transfer].to_numpy()),
        "scaler": scaler,
    }


def generate(data: dict, multipliers: dict = USUAL) -> tuple[Generator, np.ndarray]:
    """Step 2: the trained G, and G(T) for the source's rows."""
    G, _ = train(data["source"], data["labelled"], data["T_t"], multipliers)
    return G, data["scaler"].round(G(tensor(data["source"]["T"])).numpy())


prepared = {name: prepare(pair) for name, pair in months.lesson_and_main.items()}
trained = {name: generate(data) for name, data in prepared.items()}
lesson = prepared[task.name]
_, generated = trained[task.name]

# %%
figure, (left, right) = show.panels(2, 3.8)
clouds = {
    "source": (lesson["source"]["T"], show.SOURCE, "o", "-"),
    "G(source)": (generated, show.MOVED, "^", "-."),
    "target": (lesson["T_t"], show.TARGET, "s", "--"),
}
for name, (rows, colour, marker, dashes) in clouds.items():
    left.ecdf(rows[:, study.TRANSFER.index("mean_24")], color=colour, ls=dashes)
    right.plot(rows.mean(axis=0), study.TRANSFER, marker, color=colour, markersize=11, label=name)
left.set(title="mean_24", xlabel="standard deviations", ylabel="CDF")
right.set(title="The mean of each feature", xlabel="standard deviations")
right.invert_yaxis()
show.legend_below(figure, right)
alt = "One feature's CDF, and every feature's mean, for source, generated source and target."
page.figure(figure, "03_features", "Features before and after the generator", alt)

# %% [markdown]
# Blue is the source and orange the target. See how far green, the moved source, has gone from blue
# towards orange. It need not arrive, because the `identity` term holds the rows back.
#
# ## How much of the gap is closed?
#
# The generator could look good on the rows that it was trained on. So we measure the MMD on new
# draws, for the lesson task and for the main task. Two draws from the source show what chance alone
# gives.


# %%
def new_draw(rows: pd.DataFrame, scaler: method.Scaler, seed: int) -> Tensor:
    drawn = rows.sample(2000, replace=True, random_state=seed)
    return tensor(scaler.transform(drawn[study.TRANSFER].to_numpy()))


by_task = {}
for name, pair in months.lesson_and_main.items():
    G, _ = trained[name]
    scaler = prepared[name]["scaler"]
    old = new_draw(pair.source, scaler, seed=1)
    new = new_draw(pd.concat([pair.labelled, pair.unlabelled]), scaler, seed=2)
    by_task[name] = {
        "source to target": mmd(old, new).item(),
        "G(source) to target": mmd(G(old), new).item(),
        "source to source (chance)": mmd(old, new_draw(pair.source, scaler, seed=3)).item(),
    }
gaps = pd.DataFrame(by_task).rename_axis("MMD² between")

# %%
caption = "The squared MMD between the years, on rows drawn anew."
page.table(gaps, "generator", caption, months.place, digits=5, show=False)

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
# ## Your code beside the package
#
# Closer features are not the goal: better predictions are. So we run step 4 of notebook 02 on the moved
# rows, and predict the unlabelled days. Those are target rows already, so they are not moved.


# %%
def predict(data: dict, moved: np.ndarray) -> np.ndarray:
    """Step 4, with `moved` in place of the source's T."""

    def inputs(rows: dict) -> np.ndarray:
        return np.column_stack([rows["T"], rows["A"], rows["anchor"]])

    source, labelled, later = data["source"] | {"T": moved}, data["labelled"], data["later"]
    known = np.vstack([inputs(source), inputs(labelled)])
    r = np.append(source["r"], labelled["r"])
    w = np.append(np.ones(len(moved)), np.full(len(labelled["r"]), settings.target_weight))
    predictor = method.default_predictor().fit(known, r, sample_weight=w)
    return np.maximum(np.expm1(later["anchor"] + predictor.predict(inputs(later))), 0)


# %% [markdown]
# `GenROTDA` with its transport switched off runs the same three steps. We drew our random numbers in
# the same order as it does, so it moves the rows as we do, until you change the code.

# %%
package = GenROTDA(task.stable, task.transfer, transport=None, **settings.method)
package.fit(*task.draw(seed=0).for_fit())
predictions = {
    "Fine-tuning: nothing moved": predict(lesson, lesson["source"]["T"]),
    "With the generator: your code": predict(lesson, generated),
    "With the generator: the package": package.predict(task.unlabelled),
}
lesson_errors = study.scores_of(task.unlabelled.trips, predictions)

# %%
say(f"""Your generator moves a feature by {np.abs(generated - lesson["source"]["T"]).mean():.2f} standard deviations on
average. Your moved rows and the package's differ by {np.abs(package.moved_ - generated).mean():.6f}.""")

# %% [markdown]
# ## Exercises
#
# The answers' words are for the unchanged code, and their numbers come from yours.
#
# **1.** Shuffle the toy's moved rows among themselves, so that each label gets another row's
# features. What does the MMD say?

# %% jupyter={"source_hidden": true} tags=["solution"]
ordered = toy_move(outlier_share=0.0)
shuffled = np.random.default_rng(0).permutation(ordered.moved)
as_moved = mmd(tensor(ordered.moved), tensor(ordered.target))
as_shuffled = mmd(tensor(shuffled), tensor(ordered.target))
answer(f"""Nothing changes: MMD² is **{as_moved:.4f}** before the shuffle and **{as_shuffled:.4f}** after it,
although the data is now useless. The MMD sees clouds, not labels. That is why the other three terms exist.""")

# %% [markdown]
# **2.** Change the method: switch off every term but `identity`, with the `multipliers` of `generate`.
# First predict how far the real rows will move, and what the MAE will be.

# %% jupyter={"source_hidden": true} tags=["solution"]
anew = prepare(task)
_, held = generate(anew, dict.fromkeys(USUAL, 0) | {"identity": 1})
held_mae = np.abs(predict(anew, held) - task.unlabelled.trips).mean()
answer(f"""The largest move is **{np.abs(held - anew["source"]["T"]).max():.4f}**, and the MAE is **{held_mae:.{digits}f}**. The
network h starts at zero, which is already this term's minimum. So nothing moves, and the method is Fine-tuning.""")

# %% [markdown]
# ## The answer

# %%
caption = "The errors on the unlabelled days, in trips, for one seed."
page.table(lesson_errors, "lesson_generator", caption, digits=digits)
unmoved, yours, theirs = lesson_errors.mae
say(f"""A small network can bring the two years' features closer. With nothing moved, the MAE is {unmoved:.{digits}f}.
With your generator it is **{yours:.{digits}f}**, and with the package's {theirs:.{digits}f}. One seed of one task is little
evidence: [notebook 08](08_ablation.ipynb) measures the generator on many.""")

# %% [markdown]
# **Next:** [04 Robust optimal transport](04_robust_ot.ipynb)
