"""A rule for when to move the source's rows, which needs no fit and no test row."""

from typing import NamedTuple

import numpy as np

from genrotda.study.samples import Task

NOTICEABLE = 0.15  # over three standard errors of a mean of 500 labelled rows


class Shift(NamedTuple):
    """The target's mean of log(1 + trips) minus the source's, in its standard deviations."""

    features: float  # of the count an hour earlier
    labels: float

    @property
    def calls_for_moving(self) -> bool:
        """The features moved, and the labels went less than half as far."""
        return abs(self.features) > NOTICEABLE and abs(self.labels) < abs(self.features) / 2


def shift_of(task: Task) -> Shift:
    """Measured on one sample's source rows and labelled rows, which every method may see."""
    sample = task.draw(task.first_seed)
    old, new = sample.source, sample.labelled
    spread = old.lag_1.std()  # so that one limit fits a quiet system and a busy one
    return Shift(
        features=(new.lag_1.mean() - old.lag_1.mean()) / spread,
        labels=(np.log1p(new.trips).mean() - np.log1p(old.trips).mean()) / spread,
    )
