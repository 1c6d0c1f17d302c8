"""The user's own methods, from the file that the parameter `methods` names."""

import re
import runpy
import sys
import traceback
from typing import Any

from genrotda.method.parameters import METHODS
from genrotda.study.months import Months
from genrotda.study.settings import Settings

_ABLATED = re.compile(r"no (anchor|trimming|generator|transport|\w+ term)(, no generator)?")


def own_methods(settings: Settings) -> dict[str, Any]:
    """The file's dict METHODS, without the paper's nine. This runs the file."""
    file = settings.path("methods")
    if file is None:
        return {}
    sys.path.append(str(file.parent))  # it may import the files beside it
    nine = dict(METHODS)
    found = runpy.run_path(str(file)).get("METHODS")
    if not isinstance(found, dict):
        raise ValueError('The file must set METHODS, such as {"Mine": {"transport": "exact"}}.')
    own = {name: method for name, method in found.items() if method != nine.get(name, "")}
    METHODS.clear()  # the file may have added its methods to the package's own dict
    METHODS.update(nine)
    if taken := [name for name in own if name in nine or _ABLATED.fullmatch(str(name))]:
        raise ValueError(f"The experiments use the name {taken[0]!r} already. Choose another.")
    return own


def try_own_methods(months: Months) -> None:
    """Fit each one once, so that a mistake shows before the long work."""
    from genrotda.study.compare import compare  # only now: torch is slow to import

    settings, file = months.settings, months.settings.path("methods")
    try:
        if methods := settings.applied_to(own_methods(settings)):
            compare({months.main_name: months.main}, methods, 1, n_jobs=1, cache=False)
    except (Exception, SystemExit) as error:  # it is a user's code
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        what = "".join(traceback.format_exception_only(error)).strip()
        raise ValueError(f"In {file}{lines[-1] if lines else ''}: {what}") from None
