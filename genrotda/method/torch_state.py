"""Keep torch's global state and a fit apart."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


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
