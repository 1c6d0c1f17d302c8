"""The executable companion to the Gen-ROTDA paper."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genrotda.data.demand import read_demand
    from genrotda.forecast.forecaster import DemandForecaster
    from genrotda.method.coupling import ConvergenceError
    from genrotda.method.estimator import GenROTDA
    from genrotda.method.presets import METHODS
    from genrotda.method.transport import robust_transport, target_trust

__all__ = [
    "METHODS",
    "ConvergenceError",
    "DemandForecaster",
    "GenROTDA",
    "read_demand",
    "robust_transport",
    "target_trust",
]

# Imported on first use, so that reading a file does not wait for torch.
_HOMES = {
    "METHODS": "method.presets",
    "ConvergenceError": "method.coupling",
    "DemandForecaster": "forecast.forecaster",
    "GenROTDA": "method.estimator",
    "read_demand": "data.demand",
    "robust_transport": "method.transport",
    "target_trust": "method.transport",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'genrotda' has no attribute {name!r}")
    return getattr(import_module(f"genrotda.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
