"""Three ways in which a row's lag features can be wrong."""

import numpy as np

ABNORMAL_KINDS = ("spikes", "noise", "outages")


def spoil(lags: np.ndarray, kind: str, spread: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spoil every row of `lags`, which holds log(1 + count). `spread` is the source's."""
    if kind == "spikes":
        return np.log1p(np.exp(lags) * rng.uniform(5, 20, (len(lags), 1)))
    if kind == "noise":
        return lags + rng.normal(0, 5 * spread, lags.shape)
    if kind == "outages":
        return np.zeros_like(lags)
    raise ValueError(f"kind must be one of {ABNORMAL_KINDS}, not {kind!r}.")
