"""Ours, not the paper's: keep abnormal rows out of the generator's MMD term too."""

import numpy as np

from genrotda.method.fast.coupling import couple
from genrotda.method.rows import Clouds

DRAWS = 20_000  # about as many rows as a whole training draws


def trusted_rows(clouds: Clouds, keep_mass: float, reg: float, method: str, seed: int) -> Clouds:
    """Draw both clouds again, each row in proportion to the mass that a transport keeps of it."""
    coupling = couple(clouds.source, clouds.target, keep_mass, reg, method)
    source_kept = coupling.move(clouds.source).kept
    target_kept = coupling.trust(clouds.target)
    rng = np.random.default_rng(seed)
    return Clouds(
        source=rng.choice(clouds.source, DRAWS, p=source_kept / source_kept.sum()),
        target=rng.choice(clouds.target, DRAWS, p=target_kept / target_kept.sum()),
    )
