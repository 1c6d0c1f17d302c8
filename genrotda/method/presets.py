"""The paper's nine methods, and our two, as settings of `GenROTDA`."""

from typing import Any

_NOTHING_MOVES = {"generator": False, "transport": None}
METHODS: dict[str, dict[str, Any]] = {
    "Anchor-only": {**_NOTHING_MOVES, "train_on": "nothing"},
    # The anchor is fitted on target labels, and this method may see none.
    "Source-only": {**_NOTHING_MOVES, "train_on": "source", "anchor": "none"},
    "Target-only": {**_NOTHING_MOVES, "train_on": "target"},
    "Fine-tuning": _NOTHING_MOVES,
    "MMD adaptation": {"transport": None, "label_weight": 0.0, "supervised_weight": 0.0},
    "Sinkhorn OTDA": {"generator": False, "keep_mass": 1.0},
    "ROTDA": {"generator": False},
    "Gen-OTDA": {"keep_mass": 1.0},
    "Gen-ROTDA": {},
}
OUR_METHODS: dict[str, dict[str, Any]] = {
    "Gen-partial (ours)": {"transport": "partial"},
    "Gen-unbalanced (ours)": {"transport": "unbalanced"},
}
OT_METHODS = ["Sinkhorn OTDA", "ROTDA", "Gen-OTDA", "Gen-ROTDA"]
