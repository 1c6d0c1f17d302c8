"""The executable companion to the Gen-ROTDA paper."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genrotda.counts.estimator import CountTransfer
    from genrotda.data.demand import read_demand, read_stations
    from genrotda.forecast.daily import backtest
    from genrotda.forecast.forecaster import DemandForecaster
    from genrotda.method.estimator import GenROTDA
    from genrotda.method.fast.public import robust_transport, target_trust
    from genrotda.method.fast.sinkhorn import ConvergenceError
    from genrotda.method.folds import target_folds
    from genrotda.method.presets import METHODS
    from genrotda.study.compare import compare

__all__ = [
    "METHODS",
    "ConvergenceError",
    "CountTransfer",
    "DemandForecaster",
    "GenROTDA",
    "backtest",
    "compare",
    "read_demand",
    "read_stations",
    "robust_transport",
    "target_folds",
    "target_trust",
]

# Imported on first use, so that reading a file does not wait for torch.
_HOMES = {
    "METHODS": "method.presets",
    "ConvergenceError": "method.fast.sinkhorn",
    "CountTransfer": "counts.estimator",
    "DemandForecaster": "forecast.forecaster",
    "GenROTDA": "method.estimator",
    "backtest": "forecast.daily",
    "compare": "study.compare",
    "read_demand": "data.demand",
    "read_stations": "data.demand",
    "robust_transport": "method.fast.public",
    "target_folds": "method.folds",
    "target_trust": "method.fast.public",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'genrotda' has no attribute {name!r}")
    return getattr(import_module(f"genrotda.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
