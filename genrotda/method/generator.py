"""Step 2: the generator G(T) = T + h(T), which moves source features towards the target's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.optim.adam import adam

HIDDEN = 32
BATCH = 128
BANDWIDTHS = (0.125, 0.5, 2.0)  # times the number of features


class LossWeights(NamedTuple):
    mmd: float = 1.0
    identity: float = 0.1
    label: float = 0.1
    supervised: float = 0.1


class Labelled(NamedTuple):
    """Rows whose residual is known."""

    features: np.ndarray
    anchor: np.ndarray
    residual: np.ndarray


@dataclass
class Generator:
    """A trained G, and its four losses at each step."""

    weights: list[np.ndarray]
    history: pd.DataFrame

    def __call__(self, features: np.ndarray) -> np.ndarray:
        w1, b1, w2, b2 = self.weights
        blocks = np.array_split(features, len(features) // 2**16 + 1)
        return np.vstack([block + np.tanh(block @ w1 + b1) @ w2 + b2 for block in blocks])


def mmd(x: Tensor, y: Tensor) -> Tensor:
    """Squared maximum mean discrepancy between two sets of rows, under Gaussian kernels."""

    def similarity(p: Tensor, q: Tensor) -> Tensor:
        distance = (p.square().sum(1)[:, None] + q.square().sum(1) - 2 * p @ q.T) / p.shape[1]
        widths = torch.tensor(BANDWIDTHS, dtype=p.dtype)[:, None, None]
        return torch.exp(-(distance / widths).clamp(0, 40)).mean()

    return similarity(x, x) + similarity(y, y) - 2 * similarity(x, y)


def fit_generator(
    source: Labelled,
    labelled: Labelled,
    target: np.ndarray,
    weights: LossWeights = LossWeights(),  # noqa: B008
    steps: int = 150,
    seed: int = 0,
    trust: tuple[np.ndarray, np.ndarray] | None = None,
) -> Generator:
    """Minimise, over h and a small head f that predicts residuals,

        mmd * MMD²(G(T_s), T_t) + identity * |h(T_s)|²
        + label * (f(G(T_s), a_s) - r_s)² + supervised * (f(T_l, a_l) - r_l)².

    `trust` weighs the source and the target rows in the MMD term.
    """
    rng = np.random.default_rng(seed)
    width = target.shape[1]
    h, f = _network(width, width, rng), _network(width + 1, 1, rng)
    descend = _adam(h + f)

    def draw(rows: int, odds: np.ndarray | None = None) -> np.ndarray:
        return rng.choice(rows, (steps, BATCH), p=None if odds is None else odds / odds.sum())

    def misfit(features: Tensor, rows: Labelled, picked: np.ndarray) -> Tensor:
        anchor = _tensor(rows.anchor[picked, None] - level)
        predicted = _forward(f, torch.cat([features, anchor], 1))[:, 0]
        return (predicted - _tensor(rows.residual[picked])).square().mean()

    level = labelled.anchor.mean()
    source_trust, target_trust = trust or (None, None)
    size = len(source.features)
    batches = draw(size), draw(size, source_trust), draw(len(target), target_trust)
    history = []
    with _one_thread():
        for step, (s, m, t, k) in enumerate(zip(*batches, draw(len(labelled.anchor)), strict=True)):
            rows, aligned = _tensor(source.features[s]), _tensor(source.features[m])
            change = _forward(h, rows)
            losses = torch.stack(
                [
                    mmd(aligned + _forward(h, aligned), _tensor(target[t])),
                    change.square().mean(),
                    misfit(rows + change, source, s),
                    misfit(_tensor(labelled.features[k]), labelled, k),
                ]
            )
            descend(losses @ _tensor(np.array(weights)), 0.01 * (1 - step / steps))
            history.append(losses.tolist())
    if not np.isfinite(history).all():
        raise ValueError("The generator's loss overflowed: some features are too far out.")
    return Generator(
        [part.detach().double().numpy() for part in h],
        pd.DataFrame(history, columns=LossWeights._fields),
    )


def _adam(parameters: list[Tensor]) -> Callable[[Tensor, float], None]:
    """Adam in torch's functional form: the class takes seconds to load, in every process."""
    means, squares = ([torch.zeros_like(part) for part in parameters] for _ in range(2))
    counts = [torch.tensor(0.0) for _ in parameters]

    def descend(loss: Tensor, rate: float) -> None:
        gradients = list(torch.autograd.grad(loss, parameters))
        with torch.no_grad():
            adam(
                parameters, gradients, means, squares, [], counts, fused=True, amsgrad=False,
                beta1=0.9, beta2=0.999, lr=rate, weight_decay=0.0, eps=1e-8, maximize=False,
            )  # fmt: skip

    return descend


def _network(inputs: int, outputs: int, rng: np.random.Generator) -> list[Tensor]:
    """One hidden layer, with an output that starts at zero: G starts as the identity."""
    first = rng.normal(0, inputs**-0.5, (inputs, HIDDEN))
    parts = first, rng.normal(0, 0.5, HIDDEN), np.zeros((HIDDEN, outputs)), np.zeros(outputs)
    return [_tensor(part).requires_grad_() for part in parts]


def _forward(network: list[Tensor], rows: Tensor) -> Tensor:
    w1, b1, w2, b2 = network
    return torch.tanh(rows @ w1 + b1) @ w2 + b2


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))


@contextmanager
def _one_thread() -> Iterator[None]:
    """The same sums in the same order, whatever the number of cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)
