# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Homework: write Gen-ROTDA yourself
#
# You write the method's four steps, as nine short functions. Each has a *stub*: a function whose
# body is missing. Replace `raise NotImplementedError` with your code, run that cell, and then run the
# check below it. A check prints "Passed", or stops with a message that says what is wrong.
#
# - Keep each function's name and arguments. You may add cells.
# - Use NumPy, torch and scikit-learn. Do not call POT (`ot`), or the method in the package `genrotda`.
# - The same checks give your grade. Each gives all of its points or none.
# - Before you hand in this file, choose *Kernel > Restart Kernel and Run All Cells*, and save it.
#
# Notebooks [02](../notebooks/02_anchor_fit.ipynb) to [05](../notebooks/05_main_results.ipynb) explain
# the steps. **All data here is simulated,** so you need no download.

# %% tags=["given"]
import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from torch import Tensor, nn

from genrotda.study.toys import drifting_sensor

torch.set_num_threads(1)

# %% [markdown]
# ## Step 1: the anchor (2 points)
#
# The anchor $a$ predicts $z = \log(1 + y)$ from the stable features $A$. The residual is what it misses:
#
# $$r = z - a(A)$$
#
# Fit a random forest with 100 trees and at least 6 rows in a leaf. For $a(A)$, use each row's
# *out-of-bag* value: the mean of the trees that did not see this row. Look up `oob_score` and
# `oob_prediction_` in scikit-learn's documentation.


# %%
def fit_anchor(A: np.ndarray, y: np.ndarray) -> tuple[RandomForestRegressor, np.ndarray]:
    """Return the fitted forest, and the residual of each row. A is (n, d), and y is (n,)."""
    ### BEGIN SOLUTION
    z = np.log1p(y)
    forest = RandomForestRegressor(100, min_samples_leaf=6, oob_score=True, random_state=0)
    forest.fit(A, z)
    return forest, z - forest.oob_prediction_
    ### END SOLUTION


# %% check="anchor" points=2
rng = np.random.default_rng(1)
hours = rng.uniform(0, 24, (300, 1))
counts = rng.poisson(np.where(hours[:, 0] < 12, 1, 20))
forest, residuals = fit_anchor(hours, counts)
assert abs(forest.predict([[18.0]])[0] - np.log(21)) < 0.4, "Fit the forest to log(1 + y)."
assert hasattr(forest, "oob_prediction_"), "The forest must compute its out-of-bag values."
assert np.allclose(residuals + forest.oob_prediction_, np.log1p(counts)), (
    "The residual is z minus the out-of-bag value."
)
assert (forest.n_estimators, forest.min_samples_leaf) == (100, 6), "Use 100 trees, and leaves of 6."
print("Passed")

# %% [markdown]
# ## Step 2: the generator (4 points)
#
# The *kernel* $k$ says how similar two rows are. We give it to you. The squared MMD compares two sets of
# rows, $U$ and $V$:
#
# $$\mathrm{MMD}^2(U, V) = \mathrm{mean} \; k(U, U) + \mathrm{mean} \; k(V, V) - 2 \; \mathrm{mean} \; k(U, V)$$
#
# Each mean is over all the entries of the table. Use torch's operations, not NumPy's, so that torch can
# compute the derivatives.


# %% tags=["given"]
def kernel(u: Tensor, v: Tensor) -> Tensor:
    """(n, d), (m, d) -> (n, m), with values from 0 to 1."""
    return torch.exp(-torch.cdist(u, v).square() / u.shape[1])


# %%
def mmd(u: Tensor, v: Tensor) -> Tensor:
    """The squared MMD, as a tensor that holds one number."""
    ### BEGIN SOLUTION
    return kernel(u, u).mean() + kernel(v, v).mean() - 2 * kernel(u, v).mean()
    ### END SOLUTION


# %% check="mmd" points=1
origin, pair = torch.tensor([[0.0]]), torch.tensor([[1.0], [2.0]], requires_grad=True)
assert abs(mmd(pair, pair)) < 1e-6, "A set has the distance 0 from itself."
assert abs(mmd(origin, pair) - 1.29774) < 1e-4, "For {0} and {1, 2}, the result is 1.2977."
assert abs(mmd(pair, origin) - 1.29774) < 1e-4, "The order of the two sets must not matter."
assert mmd(origin, pair).requires_grad, "Use torch's operations, and return a tensor."
print("Passed")

# %% [markdown]
# The generator is $G(T) = T + h(T)$, where $h$ is a network. A second network $f$ predicts the residual;
# here it sees the features alone. Below, $s$ marks the source rows, $t$ all target rows, and $l$ the
# labelled target rows. The loss is the sum of four terms:
#
# | Term | Formula | Multiplier |
# |---|---|---|
# | MMD | $\mathrm{MMD}^2(G(T_s), T_t)$ | 1 |
# | identity | the mean of $h(T_s)^2$, over all entries | 0.1 |
# | label | the mean of $(f(G(T_s)) - r_s)^2$ | 0.1 |
# | supervised | the mean of $(f(T_l) - r_l)^2$ | 0.1 |


# %%
def generate(h: nn.Module, T: Tensor) -> Tensor:
    """G(T). Call a network like a function: h(T) has the shape of T."""
    ### BEGIN SOLUTION
    return T + h(T)
    ### END SOLUTION


def generator_loss(
    h: nn.Module, f: nn.Module, T_s: Tensor, r_s: Tensor, T_t: Tensor, T_l: Tensor, r_l: Tensor
) -> Tensor:
    """The sum of the four terms. f(T) has the shape (n,), as the residuals do."""
    ### BEGIN SOLUTION
    moved = generate(h, T_s)
    identity = h(T_s).square().mean()
    label = (f(moved) - r_s).square().mean()
    supervised = (f(T_l) - r_l).square().mean()
    return mmd(moved, T_t) + 0.1 * (identity + label + supervised)
    ### END SOLUTION


# %% check="generator" points=3
# Simple functions stand in for the networks: h multiplies by a factor, and f adds up each row.
old, new = torch.tensor([[2.0, 0.0], [0.0, 4.0]]), torch.tensor([[3.0, 0.0], [0.0, 6.0]])
few = torch.tensor([[1.0, 1.0], [2.0, 0.0], [0.0, 5.0]])
assert torch.allclose(generate(lambda T: T / 2, old), new), "G(T) is T plus h(T)."


def loss_with(
    r_s: tuple = (3.0, 6.0), T_t: Tensor = new, r_l: tuple = (2.0, 2.0, 5.0), factor: float = 0.5
) -> Tensor:
    h, f = (lambda T: factor * T), (lambda T: T.sum(dim=1))
    return generator_loss(h, f, old, torch.tensor(r_s), T_t, few, torch.tensor(r_l))


assert abs(loss_with() - 0.125) < 1e-4, (
    "Here only the identity term is not 0. Does each term get the right rows?"
)
assert abs(loss_with(r_s=(1.0, 6.0)) - 0.325) < 1e-4, "The label term is wrong."
assert abs(loss_with(r_l=(2.0, 2.0, 2.0)) - 0.425) < 1e-4, "The supervised term is wrong."
assert abs(loss_with(T_t=new + 50) - 1.125) < 1e-4, "The MMD term is wrong."
weight = torch.tensor(0.4, requires_grad=True)
loss_with(factor=weight).backward()
slope = (loss_with(factor=0.401) - loss_with(factor=0.399)) / 0.002
assert abs(weight.grad - slope) < 0.01, "Keep every term a tensor: .item() loses its derivative."
print("Passed")

# %% [markdown]
# ## Step 3: robust transport (6 points)
#
# $C_{ij}$ is the cost of pairing source row $i$, of $n$, with target row $j$, of $m$. The plan is
#
# $$P_{ij} = u_i \, K_{ij} \, v_j, \qquad K_{ij} = \exp(-C_{ij} / \mathrm{reg})$$
#
# Start with $v = 1$. Set $u$ so that each row of $P$ sums to $1/n$. Then set $v$ so that each column sums
# to $1/m$. Repeat both `rounds` times. This is Sinkhorn's algorithm.


# %%
def sinkhorn(cost: np.ndarray, reg: float, rounds: int = 1000) -> np.ndarray:
    """The plan P. It has the shape of the cost, (n, m)."""
    ### BEGIN SOLUTION
    n, m = cost.shape
    K = np.exp(-cost / reg)
    v = np.ones(m)
    for _ in range(rounds):
        u = (1 / n) / (K @ v)
        v = (1 / m) / (K.T @ u)
    return u[:, None] * K * v
    ### END SOLUTION


# %% check="sinkhorn" points=2
costs = np.random.default_rng(2).uniform(0, 1, (5, 7))
for strength in 0.1, 0.5:
    P = sinkhorn(costs.copy(), strength)
    assert P.shape == (5, 7), "The plan has the shape of the cost."
    assert np.allclose(P.sum(axis=1), 1 / 5), "Each row must sum to 1/n."
    assert np.allclose(P.sum(axis=0), 1 / 7), "Each column must sum to 1/m."
    factors = P / np.exp(-costs / strength)
    assert np.allclose(factors * factors[0, 0], np.outer(factors[:, 0], factors[0])), (
        "P must be u times exp(-cost / reg) times v."
    )
assert not np.allclose(sinkhorn(costs, 0.1, rounds=1).sum(axis=1), 1 / 5), "Stop after `rounds`."
print("Passed")

# %% [markdown]
# Now trim the plan. Find the smallest threshold $\tau$ such that the entries with $C_{ij} \le \tau$ hold at
# least `keep_mass` of the mass. Keep those entries as they are, and set the others to 0.
#
# The last check has 258,000 entries, so trying every threshold is too slow. Sort the entries by cost once
# (`np.argsort`), and add up their mass in that order (`np.cumsum`).


# %%
def trim(plan: np.ndarray, cost: np.ndarray, keep_mass: float) -> np.ndarray:
    """A new array; do not change `plan`. The plan's mass is 1, and keep_mass is less than 1."""
    ### BEGIN SOLUTION
    cheapest_first = np.argsort(cost, axis=None)
    held = plan.ravel()[cheapest_first].cumsum()
    last = np.searchsorted(held, keep_mass)
    threshold = cost.ravel()[cheapest_first[last]]
    return np.where(cost <= threshold, plan, 0)
    ### END SOLUTION


# %% check="trimming" points=2
rng = np.random.default_rng(3)
costs = rng.uniform(0, 1, (6, 9))
P = rng.dirichlet(np.full(54, 0.3)).reshape(6, 9)
for share in 0.3, 0.8:
    kept = trim(P, costs, share)
    assert np.isclose(P.sum(), 1), "Do not change the plan that you were given."
    assert ((kept == 0) | (kept == P)).all(), "Keep each entry as it is, or set it to 0."
    assert kept.sum() >= share, "Keep at least keep_mass of the mass, not of the entries."
    threshold = costs[kept > 0].max()
    assert (costs[kept == 0] > threshold).all(), "Drop the most expensive entries."
    assert P[costs < threshold].sum() < share, "A smaller threshold would keep enough."
tied = trim(np.full((2, 2), 0.25), np.array([[1.0, 2.0], [2.0, 9.0]]), 0.4)
assert np.isclose(tied.sum(), 0.75), "Entries of equal cost are kept or dropped together."
print("Passed")

# %% [markdown]
# Move each source row to its *barycentre*: the mean of the target rows $t_j$, weighted by its row of the plan.
#
# $$\tilde{x}_i = \frac{\sum_j P_{ij} \, t_j}{\sum_j P_{ij}}$$
#
# A row that has no mass left, which means less than $10^{-6} / n$, stays where it is.


# %%
def barycentres(plan: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(n, m), (n, d), (m, d) -> (n, d). Return a new array; do not change `source`."""
    ### BEGIN SOLUTION
    mass = plan.sum(axis=1)
    has_mass = mass >= 1e-6 / len(source)
    moved = source.astype(float)
    moved[has_mass] = plan[has_mass] @ target / mass[has_mass, None]
    return moved
    ### END SOLUTION


# %% check="barycentres" points=2
P = np.array([[0.1, 0.3], [0.0, 5e-7], [0.0, 0.0], [1e-7, 0.0]])
starts = np.array([[0.0, 0.0], [1.0, 1.0], [2.0, 5.0], [3.0, 3.0]])
ends = np.array([[4.0, 0.0], [8.0, 4.0]])
arrived = barycentres(P, starts, ends)
assert np.allclose(arrived[0], [7, 3]), "Divide by the mass that the row has left."
assert np.allclose(arrived[1], [8, 4]), "A row with a mass of at least 1e-6 / n moves."
assert np.allclose(arrived[2:], [[2, 5], [3, 3]]), "A row with no mass left stays where it is."
assert starts[0, 0] == 0, "Do not change the source that you were given."
print("Passed")

# %% [markdown]
# ## Step 4: the predictor (2 points)
#
# Fit one regressor to the residuals of the source rows and the labelled target rows together. A source row
# has the weight 1, and a labelled row has `target_weight`. Pass them to `fit` as `sample_weight`.
# The prediction undoes the logarithm, and is never below 0:
#
# $$\hat{y} = \max\left(0, \; \exp(a(A) + \hat{r}) - 1\right)$$


# %%
def fit_predictor(
    regressor: HistGradientBoostingRegressor,
    X_s: np.ndarray,
    r_s: np.ndarray,
    X_l: np.ndarray,
    r_l: np.ndarray,
    target_weight: float,
) -> HistGradientBoostingRegressor:
    """Fit the regressor, and return it. X_s and X_l have the same columns."""
    ### BEGIN SOLUTION
    weights = np.append(np.ones(len(r_s)), np.full(len(r_l), target_weight))
    return regressor.fit(np.vstack([X_s, X_l]), np.append(r_s, r_l), sample_weight=weights)
    ### END SOLUTION


def to_trips(a: np.ndarray, r: np.ndarray) -> np.ndarray:
    """The predicted trips, from the anchor's values and the predicted residuals."""
    ### BEGIN SOLUTION
    return np.maximum(np.expm1(a + r), 0)
    ### END SOLUTION


# %% check="predictor" points=2
X_old, X_new = np.array([[0.0], [0.0], [1.0]]), np.array([[0.0], [1.0]])
for weight, expected in (2.5, [5, 5]), (1.0, [3, 3.5]):
    line = fit_predictor(LinearRegression(), X_old, np.zeros(3), X_new, np.array([9, 7]), weight)
    assert np.allclose(line.predict(X_new), expected), "Fit on all rows, with the right weights."
trips = to_trips(np.array([np.log(2), -1.0]), np.array([np.log(3), 0.5]))
assert np.isclose(trips[0], 5), "Add a and r, and then undo log(1 + y)."
assert trips[1] == 0, "A prediction is never below 0."
print("Passed")

# %% [markdown]
# ## All together (1 point)
#
# There is nothing more to write. The code below joins your functions, and runs them on the drifting sensors of
# [notebook 00](../notebooks/00_overview.ipynb). In the target, both sensors read too high, and some readings
# are completely wrong.


# %% tags=["given"]
def network(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 32), nn.Tanh(), nn.Linear(32, outputs))


def generated(T_s: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Train the generator, and return G(T_s). `others` are the last four arguments of your loss."""
    torch.manual_seed(0)
    h, f = network(2, 2), nn.Sequential(network(2, 1), nn.Flatten(0))
    tensors = [torch.tensor(array, dtype=torch.float32) for array in (T_s, *others)]
    optimiser = torch.optim.Adam([*h.parameters(), *f.parameters()], lr=0.01)
    for _ in range(100):
        optimiser.zero_grad()
        generator_loss(h, f, *tensors).backward()
        optimiser.step()
    return generate(h, tensors[0]).detach().numpy().astype(float)


def transported(source: np.ndarray, target: np.ndarray, keep_mass: float) -> np.ndarray:
    cost = np.square(source[:, None] - target).sum(axis=2) / (2 * source.var(axis=0).sum())
    lowered = cost - cost.min(axis=0)  # the same plan, but exp(-cost / reg) does not become 0
    plan = sinkhorn(lowered, reg=0.1)
    if keep_mass < 1:
        plan = trim(plan, cost, keep_mass)
    return barycentres(plan, source, target)


def toy_error(move: bool, keep_mass: float = 0.8) -> float:
    """The MAE on new target rows."""
    X, y, domain, test = drifting_sensor(outlier_share=0.15)
    A, T = X[["hour"]].to_numpy(), X[["sensor_1", "sensor_2"]].to_numpy()
    source, target, labelled = domain > 0, domain < 0, (domain < 0) & ~np.isnan(y)

    anchor, r_l = fit_anchor(A[labelled], y[labelled])
    r_s = np.log1p(y[source]) - anchor.predict(A[source])
    T_s = T[source]
    if move:
        T_s = generated(T_s, r_s, T[target], T[labelled], r_l)
        T_s = transported(T_s, T[target], keep_mass)
    X_s, X_l = np.hstack([T_s, A[source]]), np.hstack([T[labelled], A[labelled]])
    predictor = fit_predictor(HistGradientBoostingRegressor(), X_s, r_s, X_l, r_l, target_weight=2)

    a = anchor.predict(test[["hour"]].to_numpy())
    r = predictor.predict(test[["sensor_1", "sensor_2", "hour"]].to_numpy())
    return np.abs(to_trips(a, r) - test.trips).mean()


# %% check="all together" points=1
without_moving, with_moving = toy_error(move=False), toy_error(move=True)
print(f"MAE on the simulated toy: {without_moving:.2f} without moving, {with_moving:.2f} with it")
assert with_moving < 0.7 * without_moving, "On this toy, moving should lower the error clearly."
print("Passed")

# %% [markdown]
# ## To think about (no points)
#
# 1. Try `toy_error(move=True, keep_mass=1)`, which does not trim. What changes, and why?
# 2. On real trips, [notebook 06](../notebooks/06_multi_year.ipynb) tests whether moving helps. What is true of
#    this toy that is not true when a city's demand grows?
