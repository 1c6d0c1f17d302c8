"""The paper's nine methods, and our two, as settings of `GenROTDA`."""

from typing import Any

_PLAIN = {"generator": False, "transport": None}
METHODS: dict[str, dict[str, Any]] = {
    "Anchor-only": {**_PLAIN, "train_on": "nothing"},
    "Source-only": {**_PLAIN, "train_on": "source"},
    "Target-only": {**_PLAIN, "train_on": "target"},
    "Fine-tuning": _PLAIN,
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
