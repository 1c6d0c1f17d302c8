"""Step 2: the generator G(T) = T + h(T), which moves source features towards the target's.

It learns together with a second small network f, which predicts residuals. The loss adds four
weighted terms, where s marks source rows, t target rows and l labelled target rows:

    mmd         MMD²(G(T_s), T_t)          the moved source looks like the target
    identity    h(T_s)²                    rows move no more than they must
    label       (f(G(T_s), a_s) - r_s)²    moved rows still predict their own residual
    supervised  (f(T_l, a_l) - r_l)²       the same f works on real target rows
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch.optim import Adam
from torch.optim.lr_scheduler import LinearLR

from genrotda.method.inputs import Clouds, Labelled

HIDDEN = 32
BATCH = 128
LEARNING_RATE = 0.01
BANDWIDTHS = torch.tensor([0.125, 0.5, 2.0])


class LossWeights(NamedTuple):
    mmd: float = 1.0
    identity: float = 0.1
    label: float = 0.1
    supervised: float = 0.1


def small_network(inputs: int, outputs: int, rng: torch.Generator) -> nn.Sequential:
    """One hidden layer. The output starts at zero, so G starts by changing nothing."""
    hidden = nn.Linear(inputs, HIDDEN, dtype=torch.float64)
    output = nn.Linear(HIDDEN, outputs, dtype=torch.float64)
    nn.init.normal_(hidden.weight, std=inputs**-0.5, generator=rng)
    nn.init.normal_(hidden.bias, std=0.5, generator=rng)
    nn.init.zeros_(output.weight)
    nn.init.zeros_(output.bias)
    return nn.Sequential(hidden, nn.Tanh(), output)


class Generator(nn.Module):
    """G(T) = T + h(T). After training, `history` has the four losses at each step."""

    def __init__(self, width: int, rng: torch.Generator) -> None:
        super().__init__()
        self.h = small_network(width, width, rng)
        self.history = pd.DataFrame()

    def forward(self, transfer: Tensor) -> Tensor:
        return transfer + self.h(transfer)

    @torch.no_grad()
    def move(self, transfer: np.ndarray) -> np.ndarray:
        """G(T) for a NumPy array."""
        return self(torch.tensor(transfer, dtype=torch.float64)).numpy()


def kernel(u: Tensor, v: Tensor) -> Tensor:
    """How alike each row of u is to each row of v, from 0 to 1: (n, d), (m, d) -> (n, m)."""
    distance = torch.cdist(u, v).square() / u.shape[1]
    gaussians = torch.exp(-distance / BANDWIDTHS[:, None, None])  # (3, n, m)
    return gaussians.mean(dim=0)


def mmd(u: Tensor, v: Tensor) -> Tensor:
    """The squared maximum mean discrepancy between two sets of rows."""
    return kernel(u, u).mean() + kernel(v, v).mean() - 2 * kernel(u, v).mean()


def draw_batch(rng: torch.Generator, *arrays: np.ndarray) -> list[Tensor]:
    """The same random rows of each array."""
    picked = torch.randint(len(arrays[0]), (BATCH,), generator=rng).numpy()
    return [torch.tensor(array[picked], dtype=torch.float64) for array in arrays]


@contextmanager
def repeatable_torch() -> Iterator[None]:
    """Train on one thread, so that sums keep their order, and leave torch's state as it was."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


@repeatable_torch()
def fit_generator(
    source: Labelled,
    labelled: Labelled,
    clouds: Clouds,
    weights: LossWeights,
    steps: int,
    seed: int,
) -> Generator:
    """Train G. `clouds` holds the two sets of rows that the MMD term compares.

    In the paper these are all source and all target rows. Our variants pass only trusted ones.
    """
    rng = torch.Generator().manual_seed(seed)
    width = source.transfer.shape[1]
    generator = Generator(width, rng)
    f = small_network(width + 1, 1, rng)
    optimiser = Adam([*generator.parameters(), *f.parameters()], lr=LEARNING_RATE, fused=True)
    slow_down = LinearLR(optimiser, start_factor=1.0, end_factor=0.0, total_iters=steps)
    anchor_mean = labelled.anchor.mean()

    def error_of_f(transfer: Tensor, anchor: Tensor, residual: Tensor) -> Tensor:
        predicted = f(torch.column_stack([transfer, anchor - anchor_mean]))
        return mse_loss(predicted.squeeze(1), residual)

    history = []
    for _ in range(steps):
        [start] = draw_batch(rng, clouds.source)
        [goal] = draw_batch(rng, clouds.target)
        T_s, a_s, r_s = draw_batch(rng, source.transfer, source.anchor, source.residual)
        T_l, a_l, r_l = draw_batch(rng, labelled.transfer, labelled.anchor, labelled.residual)
        moved = generator(T_s)
        losses = {
            "mmd": mmd(generator(start), goal),
            "identity": mse_loss(moved, T_s),
            "label": error_of_f(moved, a_s, r_s),
            "supervised": error_of_f(T_l, a_l, r_l),
        }
        loss = torch.stack([losses[term] * getattr(weights, term) for term in losses]).sum()
        if not torch.isfinite(loss):
            raise ValueError("The generator's loss overflowed: some features are too far out.")

        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        slow_down.step()
        history.append({term: value.item() for term, value in losses.items()})

    generator.history = pd.DataFrame(history)
    return generator
