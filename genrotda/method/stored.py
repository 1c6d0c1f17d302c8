"""Open a `GenROTDA` that an earlier version pickled."""

from typing import Any

import torch

from genrotda.method.generator import Generator
from genrotda.method.torch_state import repeatable_torch

# The values under which these settings do what the versions without them did.
_LATER_SETTINGS = {"memory": None, "predictor_sees": "all", "align_to": "target", "shield": "auto"}


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """Add the later settings, and bring the generator to its present form."""
    state = _LATER_SETTINGS | state
    old = state.get("generator_")
    if old is None:
        return state
    if "weights" not in vars(old):
        return state | {"generator_": old.double()}  # up to version 0.7 it was in float32

    # Version 0.1 held the layers as a list of arrays.
    hidden_weight, hidden_bias, output_weight, output_bias = map(torch.tensor, old.weights)
    with repeatable_torch():
        generator = Generator(len(output_bias), torch.Generator())
    layers = {
        "0.weight": hidden_weight.T,
        "0.bias": hidden_bias,
        "2.weight": output_weight.T,
        "2.bias": output_bias,
    }
    generator.h.load_state_dict(layers)
    generator.history = old.history
    return state | {"generator_": generator}
