"""Read a notebook's parameters, and keep its results true to them while someone steps through.

A notebook computes from one frozen `Settings`, so a result never mixes old and new values.

- While a parameter differs from those settings, every cell says that it has no effect yet.
- When the changed parameters are read, all variables from the earlier ones are cleared.
"""

import inspect
from functools import cache
from typing import Any

from IPython import get_ipython

from genrotda.show.text import as_text, say
from genrotda.study.settings import DEFAULT, LOCAL, Settings

_RUN_AGAIN = "Run the notebook again from the top: *Run > Run All Cells*."


def read_parameters(namespace: dict[str, Any]) -> Settings:
    """The parameters among a notebook's `globals()`, checked, and defaults for the others.

    papermill sets a parameter as a global variable, whether or not the first cell shows it.
    """
    given = _parameters_in(namespace)
    settings = Settings.checked(**given)
    if shell := get_ipython():
        _watcher_of(shell).start()

    rows = [
        f"| `{name}` | {as_text(getattr(settings, name))} | {field.description} |"
        for name, field in Settings.model_fields.items()
        if name in given and name not in LOCAL
    ]
    if rows:
        say("\n".join(["| Parameter | Value | Meaning |", "|:--|:--|:--|", *rows]))
    return settings


def _parameters_in(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: namespace[name] for name in Settings.model_fields if name in namespace}


class _Watcher:
    """Follows one kernel's parameters."""

    def __init__(self, shell: Any) -> None:
        self.namespace = shell.user_ns
        self.not_results = set(self.namespace) | set(Settings.model_fields)
        self.in_effect = self._parameters()
        self.cleared: set[str] = set()
        shell.events.register("post_run_cell", self.after_cell)

    def start(self) -> None:
        if changed := self._changed():
            self._clear_results()
            say(f"> **{changed} changed**, so earlier results were cleared. Run the cells below.")
        self.in_effect = self._parameters()

    def after_cell(self, result: Any) -> None:
        error = result.error_in_exec
        if changed := self._changed():
            say(f"> **{changed} changed, but the results are for the earlier value.** {_RUN_AGAIN}")
        elif isinstance(error, NameError) and error.name in self.cleared:
            say(f"> **`{error.name}` was cleared when a parameter changed.** {_RUN_AGAIN}")

    def _parameters(self) -> dict[str, str]:
        """Every parameter as text, which can be compared whatever its value is."""
        values = DEFAULT.model_dump() | _parameters_in(self.namespace)
        return {name: repr(value) for name, value in values.items()}

    def _changed(self) -> str:
        now = self._parameters()
        return ", ".join(f"`{name}`" for name in now if now[name] != self.in_effect[name])

    def _clear_results(self) -> None:
        for name in set(self.namespace) - self.not_results:
            value = self.namespace[name]
            is_code = inspect.ismodule(value) or inspect.isroutine(value) or inspect.isclass(value)
            if not is_code and not name.startswith("_"):  # IPython's own start with _
                del self.namespace[name]
                self.cleared.add(name)


@cache
def _watcher_of(shell: Any) -> _Watcher:
    return _Watcher(shell)
