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
# check below it. A check prints "Passed", or stops and shows what it expected and what it got.
#
# - Keep each function's name and arguments. You may add cells.
# - Use NumPy, torch and scikit-learn. Do not call POT (`ot`), or the method in the package `genrotda`.
# - The same checks give your grade. Each gives all of its points or none. Write each answer above its check.
# - Before you hand in this file, choose *Kernel > Restart Kernel and Run All Cells*, and save it.
#
# Notebooks [02](../notebooks/02_anchor_fit.ipynb) to [04](../notebooks/04_robust_ot.ipynb) explain
# the steps: 02 has steps 1 and 4, 03 has step 2, and 04 has step 3. **All data here is simulated,** so you need no download.

# %% tags=["given"]
import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from genrotda.study.toys import drifting_sensor

torch.set_num_threads(1)


# %% tags=["given"]
def returned(function: str, result: object, kind: type = object) -> object:
    """For the checks: stop if a function returns nothing, or the wrong kind of thing."""
    assert result is not None, f"{function}: expected a result, but got None. Is `return` missing?"
    assert isinstance(result, kind), (
        f"{function}: expected the type {kind.__name__}, but got {type(result).__name__}."
    )
    return result


def expect(what: str, actual: object, expected: object, hint: str = "") -> None:
    """For the checks: stop and show both values, unless they agree to about four decimals."""
    actual = returned(what, actual)
    actual = actual.detach().numpy() if isinstance(actual, Tensor) else actual
    assert not isinstance(actual, tuple), f"{what}: expected one result, but got {len(actual)}."
    actual, expected = np.asarray(actual, dtype=float), np.asarray(expected, dtype=float)
    assert actual.shape == expected.shape or actual.size == expected.size == 1, (
        f"{what}: expected the shape {expected.shape}, but got {actual.shape}."
    )
    agrees = np.abs(actual - expected) <= 1e-4 * np.maximum(np.abs(expected), 1)
    if expected.size > 8:  # too many to show
        what = f"{what} (the first wrong entries)"
        actual, expected = actual[~agrees][:3], expected[~agrees][:3]
    assert agrees.all(), (
        f"{what}: expected {expected.round(4).tolist()}, but got {actual.round(4).tolist()}. {hint}"
    )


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
counts = np.where(hours[:, 0] < 12, 0, 20)
both = returned("fit_anchor", fit_anchor(hours.copy(), counts.copy()))
expect("The number of results", len(both) if isinstance(both, tuple | list) else 1, 2)
forest = returned("The first result", both[0], RandomForestRegressor)
expect("The number of trees", forest.n_estimators, 100)
expect("The fewest rows in a leaf", forest.min_samples_leaf, 6)
assert hasattr(forest, "oob_prediction_"), (
    "The forest: expected out-of-bag values, but got none. Fit it with oob_score=True."
)
expect("The number of rows that the forest saw", len(forest.oob_prediction_), 300)
expect("a(A) where y is 0 and 20", forest.predict([[6.0], [18.0]]), np.log([1, 21]))

# With noise, a row's out-of-bag value differs from the forest's prediction for it.
stable, counts = np.hstack([hours, hours % 3]), rng.poisson(counts + 1)
forest, residuals = fit_anchor(stable, counts.copy())
expect("The number of columns that the forest saw", forest.n_features_in_, 2)
expect("z minus the out-of-bag value", residuals, np.log1p(counts) - forest.oob_prediction_)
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
origin, pair = torch.tensor([[0.0]]), torch.tensor([[1.0], [2.0]])
expect("mmd of {0} and {1, 2}", returned("mmd", mmd(origin, pair), Tensor), 1.29774)
expect("mmd of {1, 2} and {0}", mmd(pair, origin), 1.29774)
expect("mmd of a set and itself", mmd(pair, pair), 0)

two_rows = torch.tensor([[0.0, 1.0], [1.0, 3.0]], requires_grad=True)
three_rows = torch.tensor([[1.0, 0.0], [2.0, 2.0], [0.0, 2.0]])
expect("mmd(two_rows, three_rows)", mmd(two_rows, three_rows), 0.3398)
for distance in mmd(two_rows, three_rows), mmd(three_rows, two_rows):
    two_rows.grad = torch.zeros(2, 2)
    if distance.requires_grad:
        distance.backward()
    hint = "Keep every term a tensor: .item() and .detach() lose its derivative."
    expect("The derivative of mmd", two_rows.grad, [[-0.1363, -0.0248], [-0.041, 0.1743]], hint)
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
# Simple networks: h halves each row and turns the sign of its second number. f adds up each row.
halve, add_up = nn.Linear(2, 2, bias=False), nn.Linear(2, 1, bias=False)
halve.weight.data, add_up.weight.data = torch.tensor([[0.5, 0.0], [0.0, -0.5]]), torch.ones(1, 2)
old = torch.tensor([[2.0, 0.0], [0.0, 4.0]])
expect("G(T)", returned("generate", generate(halve, old), Tensor), [[3, 0], [0, 2]])
expect("T, which generate must not change", old, [[2, 0], [0, 4]])

new = torch.tensor([[2.0, 1.0], [1.0, 3.0], [4.0, 4.0], [0.0, 0.0]])
few = torch.tensor([[1.0, 1.0], [2.0, 0.0], [0.0, 5.0]])
r_old, r_few = torch.tensor([1.0, 5.0]), torch.tensor([3.0, 0.0, 3.0])
expect("mmd, which the loss needs", mmd(generate(halve, old), new), 0.5316)
loss = generator_loss(halve, nn.Sequential(add_up, nn.Flatten(0)), old, r_old, new, few, r_few)
hint = "Print your terms. The right ones are MMD 0.5316, identity 1.25, label 6.5 and supervised 3."
expect("The loss", returned("generator_loss", loss, Tensor), 1.6066, hint)

halve.weight.grad, add_up.weight.grad = torch.zeros(2, 2), torch.zeros(1, 2)
if loss.requires_grad:
    loss.backward()
hint = "Keep every term a tensor: .item() and .detach() lose its derivative."
expect("The derivative for h", halve.weight.grad, [[0.6975, -1.7232], [0.2164, -1.6212]], hint)
expect("The derivative for f", add_up.weight.grad, [[0.8, 0]], hint)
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
costs = np.array([[0.1, 0.4, 0.9], [0.3, 1.2, 0.6]])
after_one = [[0.16491, 0.25492, 0.08827], [0.16843, 0.07842, 0.24506]]
after_two = [[0.16221, 0.25296, 0.08619], [0.17112, 0.08038, 0.24715]]
expect("The plan after 1 round", sinkhorn(costs.copy(), 0.5, rounds=1), after_one)
expect("The plan after 2 rounds", sinkhorn(costs.copy(), 0.5, rounds=2), after_two)

costs = np.random.default_rng(2).uniform(0, 1, (7, 5))
for strength in 0.1, 0.5:
    P = sinkhorn(costs.copy(), strength)
    expect("The sums of the rows", P.sum(axis=1), np.full(7, 1 / 7))
    expect("The sums of the columns", P.sum(axis=0), np.full(5, 1 / 5))
# P / K is u times v, so its rows differ only by a factor.
factors = P / np.exp(-costs / strength)
expect(
    "Two rows of P / K, scaled to start at 1",
    factors[1] / factors[1, 0],
    factors[0] / factors[0, 0],
)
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
P = np.array([[0.1875, 0.25, 0.125], [0.3125, 0.0625, 0.0625]])
costs = np.array([[2.001, 0.0, 9.0], [2.0, 4.0, 4.0]])
for share, entries, hint in [
    (0.6, [[1, 1, 0], [1, 0, 0]], ""),
    (0.1, [[0, 1, 0], [0, 0, 0]], ""),
    (0.5, [[0, 1, 0], [1, 0, 0]], ""),
    (0.75, [[1, 1, 0], [1, 0, 0]], "Here the three cheapest entries hold exactly keep_mass."),
    (0.8, [[1, 1, 0], [1, 1, 1]], "Here two entries have the same cost."),
    (0.9, [[1, 1, 1], [1, 1, 1]], ""),
]:
    your_plan, your_cost = P.copy(), costs.copy()
    kept = trim(your_plan, your_cost, share)
    expect(f"The plan for keep_mass={share}", kept, P * entries, hint)
    expect("The plan, which trim must not change", your_plan, P)
    expect("The cost, which trim must not change", your_cost, costs)

# A larger plan, whose entries all hold the same mass: 80.01% of it needs the 481 cheapest of 600.
ranks = np.random.default_rng(3).permutation(600).reshape(30, 20)
kept = trim(np.full((30, 20), 1 / 600), np.sqrt(ranks), 0.8001)
expect("The larger plan", kept, (ranks < 481) / 600)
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
P = np.array([[0.1, 0.3, 0.0], [0.0, 1.5e-7, 1.5e-7], [0.0, 0.0, 0.0], [2e-7, 0.0, 0.0]])
starts = np.array([[0.0, 0.0], [1.0, 1.0], [2.0, 5.0], [3.0, 3.0]])
ends = np.array([[4.0, 1.0], [9.0, 4.0], [-2.0, -5.0]])
your_source = starts.copy()
arrived = np.asarray(returned("barycentres", barycentres(P.copy(), your_source, ends.copy())))
expect("The shape of the result", np.array(arrived.shape), [4, 2])
expect("The row with the mass 0.4", arrived[0], [7.75, 3.25])
expect("The row with just over 1e-6 / n of mass", arrived[1].round(1), [3.5, -0.5])
expect("The row with no mass", arrived[2], starts[2])
expect("The row with just under 1e-6 / n of mass", arrived[3], starts[3])
expect("The source, which barycentres must not change", your_source, starts)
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
X_old, r_old = np.array([[0.0, 1.0], [2.0, 0.0], [1.0, 1.0]]), np.array([1.0, -2.0, 0.5])
X_new, r_new = np.array([[0.0, 2.0], [3.0, 1.0]]), np.array([4.0, 3.0])
for weight, expected in (2.5, [3.57384, 2.41807]), (0.5, [2.7486, 1.06145]):
    line = fit_predictor(Ridge(), X_old.copy(), r_old.copy(), X_new.copy(), r_new.copy(), weight)
    returned("fit_predictor", line, Ridge)
    assert hasattr(line, "coef_"), (
        "fit_predictor: expected a fitted regressor, but got an unfitted one."
    )
    expect(f"The predictions with target_weight={weight}", line.predict(X_new), expected)
trips = to_trips(np.log([2, 0.5, 0.5, 4, 500]), np.log([3.2, 1.5, 3, 0.4, 3]))
expect("to_trips", trips, [5.4, 0, 0.5, 0.6, 1499])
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


def generated(
    source: np.ndarray,
    target: np.ndarray,
    r_source: np.ndarray,
    labelled: np.ndarray,
    r_labelled: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Train the generator on random batches of rows, and return G(source)."""
    torch.manual_seed(seed)
    width = source.shape[1]
    h, f = network(width, width), nn.Sequential(network(width, 1), nn.Flatten(0))
    arrays = source, r_source, target, labelled, r_labelled
    T_s, r_s, T_t, T_l, r_l = (torch.tensor(array, dtype=torch.float32) for array in arrays)
    optimiser = torch.optim.Adam([*h.parameters(), *f.parameters()], lr=0.01)
    for _ in range(100):
        old, new = torch.randperm(len(T_s))[:256], torch.randperm(len(T_t))[:256]
        optimiser.zero_grad()
        generator_loss(h, f, T_s[old], r_s[old], T_t[new], T_l, r_l).backward()
        optimiser.step()
    return generate(h, T_s).detach().numpy().astype(float)


def transported(source: np.ndarray, target: np.ndarray, keep_mass: float) -> np.ndarray:
    cost = np.square(source[:, None] - target).sum(axis=2) / (2 * source.var(axis=0).sum())
    lowered = cost - cost.min(axis=0)  # the same plan, but exp(-cost / reg) does not become 0
    plan = sinkhorn(lowered, reg=0.1, rounds=200)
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
        T_s = generated(T_s, T[target], r_s, T[labelled], r_l, seed=0)
        T_s = transported(T_s, T[target], keep_mass)
    X_s, X_l = np.hstack([T_s, A[source]]), np.hstack([T[labelled], A[labelled]])
    predictor = fit_predictor(HistGradientBoostingRegressor(), X_s, r_s, X_l, r_l, target_weight=2)

    a = anchor.predict(test[["hour"]].to_numpy())
    r = predictor.predict(test[["sensor_1", "sensor_2", "hour"]].to_numpy())
    return np.abs(to_trips(a, r) - test.trips).mean()


# %% check="all together" points=1
# First a small call of each function, so that one without a result is named.
table, column, rows = np.full((8, 8), 1 / 64), np.ones(8), torch.ones(8, 8)
returned("fit_anchor", fit_anchor(table, column))
returned("mmd", mmd(rows, rows))
returned("generate", generate(nn.Identity(), rows))
add_up = nn.Sequential(nn.Linear(8, 1), nn.Flatten(0))
returned(
    "generator_loss", generator_loss(nn.Identity(), add_up, rows, rows[0], rows, rows, rows[0])
)
returned("sinkhorn", sinkhorn(table.copy(), 1.0))
returned("trim", trim(table, table, 0.5))
returned("barycentres", barycentres(table, table, table))
returned("fit_predictor", fit_predictor(Ridge(), table, column, table, column, 1.0))
returned("to_trips", to_trips(column, column))

without_moving, with_moving = toy_error(move=False), toy_error(move=True)
print(f"MAE on the simulated toy: {without_moving:.2f} without moving, {with_moving:.2f} with it")
assert with_moving < 0.7 * without_moving, (
    f"The MAE with moving: expected less than {0.7 * without_moving:.2f}, but got {with_moving:.2f}."
)
print("Passed")

# %% [markdown]
# ## To think about (no points)
#
# 1. Try `toy_error(move=True, keep_mass=1)`, which does not trim. What changes, and why?
# 2. On real trips, [notebook 13](../notebooks/13_why_moving_hurts.ipynb) tests whether moving helps. What is true of
#    this toy that is not true when a city's demand grows?
# 3. Your functions can run in the paper's four experiments, on real trips:
#    [see how](../docs/study-your-city.md#your-homework-in-the-experiments). Where does your method stand?
