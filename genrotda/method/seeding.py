"""One seed decides a whole fit."""

from numbers import Integral
from typing import Any

from sklearn.base import clone
from sklearn.utils import check_random_state


def seed_of(random_state: Any) -> int:
    """A whole number as it is, or one that is drawn from a RandomState or from None."""
    rng = check_random_state(random_state)
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(rng.randint(2**31 - 1))


def seeded(regressor: Any, seed: int) -> Any:
    """An unfitted copy, with every `random_state` that was left open set to `seed`."""
    copy = clone(regressor)
    for name, value in copy.get_params().items():
        if name.endswith("random_state") and value is None:
            copy.set_params(**{name: seed})
    return copy
