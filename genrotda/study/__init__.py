"""The paper's experiments. Each file takes only from those above it.

settings.py      every parameter of the notebooks
features.py      A and T of each station-hour
tasks.py         two periods -> a task -> a sample for each seed
origin.py        reads the study's months
months.py        the tasks that they give
dots.py          how a comparison is drawn
comparison.py    the result of `compare`: its scores and intervals
jobs.py          fit and score on one sample: here, on other cores, or on a cluster
compare.py       `compare`
mine.py          the user's file of methods
claims.py        the paper's findings, and our verdicts
readings.py      other readings of the paper
toys.py          made-up problems and planted shifts
"""

import lazy_loader

_NAMES = {
    "settings": ["read_parameters"],
    "features": ["TRANSFER", "add_features"],
    "tasks": ["ABNORMAL_KINDS", "Sample", "Task", "active", "make_task", "spoil"],
    "origin": ["place_file"],
    "months": ["Months", "Pairs"],
    "comparison": [
        *("SCORES", "Comparison", "Interval"),
        *("score", "scores_of", "interval_over_days", "groups_of", "sides"),
    ],
    "mine": ["own_methods"],
    "readings": ["CLOSEST", "READINGS", "Reading"],
    "toys": ["drifting_sensor", "shifted_clouds", "plant", "thinned", "without_shift"],
}
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["claims"], _NAMES)
