"""A hash of an estimator that changes with its settings, and also with the user's own code.

A pickle names a class but does not hold its code. As a cache key, it would give the old scores
for an edited class. So here the user's classes and functions count by their code, and by all
that this code refers to. Installed libraries count by their name and version.
"""

import dis
import importlib.util
import pickle
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from joblib.hashing import NumpyHasher

# What Python keeps in a class for itself, and what moves when the class moves in its file.
_BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}


class Fingerprint(NamedTuple):
    digest: str
    has_own_code: bool


def fingerprint(estimator: Any) -> Fingerprint | None:
    """None if some part of it cannot be hashed. Its results must then not be stored."""
    hasher = _CodeHasher()
    try:
        return Fingerprint(hasher.hash(estimator), has_own_code=bool(hasher.own_code))
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RecursionError):
        return None


class _CodeHasher(NumpyHasher):
    """joblib's hasher pickles into a hash. This one swaps each piece of code for its content."""

    def __init__(self) -> None:
        super().__init__()
        self.own_code: list[Any] = []

    def save(self, obj: Any) -> None:
        if isinstance(obj, type | FunctionType | ModuleType):
            obj = self._describe(obj)
        elif isinstance(obj, CodeType):
            obj = _describe_code(obj)
        elif isinstance(obj, staticmethod | classmethod):
            obj = [type(obj).__name__, obj.__func__]
        elif isinstance(obj, property):
            obj = [obj.fget, obj.fset]
        super().save(obj)

    def save_global(self, obj: Any, name: str | None = None, **options: Any) -> None:
        """Pickle's way to store a thing by its name alone, which only suits a library's."""
        if not _is_installed(getattr(obj, "__module__", None) or type(obj).__module__):
            raise pickle.PicklingError(f"cannot see the code of {name}")
        super().save_global(obj, name, **options)

    def _describe(self, obj: Any) -> list[Any]:
        module = obj.__name__ if isinstance(obj, ModuleType) else obj.__module__
        name = getattr(obj, "__qualname__", "")
        # A name such as f.<locals>.g or <lambda> does not say which function it is.
        if module and _is_installed(module) and "<" not in name:
            return [module, name, _release(module)]
        if obj in self.own_code:  # code can refer to itself
            return [module, name, self.own_code.index(obj)]
        self.own_code.append(obj)

        if isinstance(obj, FunctionType):
            closure = [cell.cell_contents for cell in obj.__closure__ or ()]
            names = _names_in(obj.__code__) & obj.__globals__.keys()
            referred_to = {name: obj.__globals__[name] for name in names}
            return [obj.__code__, obj.__defaults__, obj.__kwdefaults__, closure, referred_to]
        if isinstance(obj, ModuleType):
            return [{key: value for key, value in vars(obj).items() if not key.startswith("__")}]
        members = {key: value for key, value in vars(obj).items() if key not in _BOOKKEEPING}
        return [name, obj.__bases__, members]


def _describe_code(code: CodeType) -> list[Any]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME" and not _is_installed(instruction.argval):
            raise pickle.PicklingError(f"cannot follow the import of {instruction.argval}")
    return [code.co_code, code.co_consts, code.co_names, code.co_varnames, code.co_exceptiontable]


def _names_in(code: CodeType) -> set[str]:
    """The names that this code uses, with those of its inner functions."""
    inner = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*inner)


def _is_installed(module: str) -> bool:
    """Whether the module is Python's, ours, or in an environment's folder of packages."""
    package = module.partition(".")[0]
    if package == "genrotda" or package in sys.stdlib_module_names:
        return True
    file = _file_of(package)
    return file is not None and not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def _release(module: str) -> Any:
    """The version, and the time of installing: a version number is not always raised."""
    package = module.partition(".")[0]
    if package == "genrotda" or package in sys.stdlib_module_names:
        return None  # every cache key covers these
    file = _file_of(package)
    return str(getattr(sys.modules.get(package), "__version__", "")), file and file.stat().st_mtime


def _file_of(package: str) -> Path | None:
    spec = None if package in ("", "__main__") else importlib.util.find_spec(package)
    return Path(spec.origin) if spec and spec.origin else None
