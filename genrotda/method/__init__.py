"""Gen-ROTDA. Nothing here knows of bicycles, files or plots.

    1. anchor.py       z = log(1 + y) = a(A) + r
    2. generator.py    G(T) = T + h(T)
    3. transport.py    couple, trim, and move to the barycentres
    4. predictor.py    learn r, so that y = exp(a(A) + r) - 1

`GenROTDA.fit` in `estimator.py` joins these four steps. `parameters.py` has the paper's nine
methods, and `inputs.py` checks what a caller passes. The rest is ours: `repair.py` improves the
method, `rounding.py` makes a fit the same on every processor, `fast/` has quicker forms of steps 3
and 4, and `own_steps.py` calls a user's function in a step's place.
"""

import lazy_loader

_NAMES = {
    "anchor": ["default_anchor", "fit_anchor"],
    "generator": ["LossWeights", "fit_generator", "mmd"],
    "transport": ["trimmed_transport"],
    "predictor": ["default_predictor", "fit_predictor"],
    "parameters": ["OT_METHODS", "OUR_METHODS"],
    "inputs": ["Clouds", "Labelled"],
    "rounding": ["Scaler", "log_labels", "without_wild_values"],
    "fast.bins": ["binned"],
}
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs=_NAMES)
