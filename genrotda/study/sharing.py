"""A speed trick: the methods of one job share the work that is the same for them.

They get the same sample and seed, so most have the same anchor, and some the same generator.
No result changes.
"""

from collections.abc import Callable
from typing import Any

import joblib

from genrotda.method.anchor import fit_anchor


class SharedSteps:
    """A `memory` for `GenROTDA` that lasts for one job, and needs no disk."""

    def __init__(self) -> None:
        self.results: dict[str, Any] = {}

    def cache(self, step: Callable[..., Any]) -> Callable[..., Any]:
        """`step`, but computed only once for the same inputs."""

        def cached(*inputs: Any) -> Any:
            key = joblib.hash([step.__name__, inputs])
            if key not in self.results:
                self.results[key] = step(*inputs)
                if step is fit_anchor:  # every method also asks the anchor about the same rows
                    anchor, _ = self.results[key]
                    anchor.predict = SharedSteps().cache(anchor.predict)
            return self.results[key]

        return cached
