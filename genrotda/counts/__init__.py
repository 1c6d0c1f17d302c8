"""Beyond the paper: `CountTransfer`, which treats the paper's own few rows as counts.

estimator.py   the method, step by step. Start here
anchor.py      the counts that the rows reveal, and each station's usual week
poisson.py     the tools that the forecaster uses too
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "estimator": ["SIGNALS", "CountTransfer", "regress_on_signals"],
        "poisson": ["fit_with_offset"],
    },
)
