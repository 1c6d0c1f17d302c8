"""Readings: other fair ways to fill what the paper's summary leaves open."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Any, Self

from sklearn.ensemble import RandomForestRegressor

from genrotda.method.parameters import METHODS
from genrotda.study.tasks import Task


@dataclass(frozen=True)
class Reading:
    """How a reading departs from ours. `one | other` makes both changes."""

    settings: dict[str, Any] = field(default_factory=dict)  # of GenROTDA
    sizes: dict[str, float] = field(default_factory=dict)  # factors on the task's sample sizes
    at_random: bool = False  # whether the target's rows get their roles at random, not by time

    def __or__(self, other: Self) -> "Reading":
        return Reading(
            self.settings | other.settings,
            self.sizes | other.sizes,
            self.at_random or other.at_random,
        )

    def task(self, task: Task) -> Task:
        """The task under this reading."""
        sizes: dict[str, Any] = {
            name: max(round(getattr(task, name) * factor), 2) for name, factor in self.sizes.items()
        }
        resized = replace(task, **sizes)
        return resized.split_at_random() if self.at_random else resized

    def methods(self, usual: Mapping[str, dict[str, Any]] = METHODS) -> dict[str, dict[str, Any]]:
        """The methods under this reading. What defines a method stays as it is."""
        return {name: own | self.settings | METHODS[name] for name, own in usual.items()}


_FOREST = RandomForestRegressor(30, min_samples_leaf=8, max_features=0.3, max_samples=0.7)

# For each open question, the answers other than ours. benchmarks/readings.py mixes these.
CHOICES: dict[str, dict[str, Reading]] = {
    "predictor's inputs": {"predictor sees T alone": Reading({"predictor_sees": "transfer"})},
    "predictor": {"forest predictor": Reading({"predictor": _FOREST})},
    "source rows": {"source rows ÷ 4": Reading(sizes={"n_source": 0.25})},
    "labels": {
        "labels ÷ 5": Reading(sizes={"n_labelled": 0.2}),
        "labels × 4": Reading(sizes={"n_labelled": 4}),
    },
    "target weight": {"target weight 8": Reading({"target_weight": 8.0})},
    "split": {"rows split at random": Reading(at_random=True)},
    "aligned rows": {"align to unlabelled rows": Reading({"align_to": "unlabelled"})},
    "generator": {
        "generator moves less": Reading({"identity_weight": 1.0}),
        "generator heeds labels": Reading({"label_weight": 1.0, "supervised_weight": 1.0}),
    },
    "reg": {"reg 0.015": Reading({"reg": 0.015}), "reg 0.2": Reading({"reg": 0.2})},
}
READINGS = {
    "residual features": Reading({"residual_features": True}),
    **{name: reading for answers in CHOICES.values() for name, reading in answers.items()},
}
"""Each single change to our reading, by its name, such as "residual features"."""


def mixture(names: Iterable[str]) -> Reading:
    """These of `READINGS`, all at once."""
    return reduce(or_, [READINGS[name] for name in names], Reading())


CLOSEST = mixture(
    [
        "predictor sees T alone",
        "forest predictor",
        "labels × 4",
        "target weight 8",
        "rows split at random",
        "align to unlabelled rows",
        "generator heeds labels",
        "reg 0.2",
    ]
)
"""The best of 120 mixtures for Gen-ROTDA's MAE. It was found by searching on test days."""
