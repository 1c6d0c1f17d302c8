"""Has the package's code for fitting changed since it was imported?

Then this process, its workers and the cache may each hold another version of it.
"""

import sys
from types import ModuleType
from typing import Any

import genrotda.study.jobs  # noqa: F401 (this imports all the code that a fit runs)
from genrotda.study import provenance

_FILES = {str(file) for file in provenance.files_of(provenance.FITTING)}
_OURS = [module for name, module in list(sys.modules.items()) if name.startswith("genrotda.")]
_MODULES = [module for module in _OURS if module.__file__ in _FILES]


def _members() -> list[Any]:
    """All that these modules and their own classes hold: functions, methods and constants."""
    owners: list[Any] = list(_MODULES)
    for module in _MODULES:
        classes = [value for value in vars(module).values() if isinstance(value, type)]
        owners += [kind for kind in classes if kind.__module__ == module.__name__]
    # Python adds submodules by itself, and names with two underscores, as when it pickles.
    return [
        value
        for owner in owners
        for name, value in vars(owner).items()
        if not name.startswith("__") and not isinstance(value, ModuleType)
    ]


_AT_IMPORT = _members()


def package_is_edited() -> bool:
    """On disk, or in memory, as by `generator.HIDDEN = 64`."""
    on_disk = provenance.code_hash(provenance.FITTING) != provenance.FITTING_CODE
    in_memory = list(map(id, _members())) != list(map(id, _AT_IMPORT))
    return on_disk or in_memory
