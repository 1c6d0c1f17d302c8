"""The `genrotda` command."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Callable

_INTERRUPTED = "Interrupted. Earlier outputs are untouched."
_COMMANDS = {
    "run": "run the notebooks",
    "check": "run them again, and compare the results",
    "report": "build the site from the notebooks as they were last run",
    "homework": "make the students' notebook from its solution",
    "grade": "grade a folder of homework",
    "forecast": "forecast the next hours from your counts",
    "backtest": "score that forecast on past days",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "genrotda",
        description="The companion to the Gen-ROTDA paper.",
        formatter_class=argparse.RawTextHelpFormatter,
    )
    listed = "\n".join(f"{name}: {job}" for name, job in _COMMANDS.items())
    parser.add_argument("command", choices=_COMMANDS, help=listed)
    parser.add_argument("options", nargs=argparse.REMAINDER, help="see genrotda COMMAND --help")
    arguments = parser.parse_args()

    _on_stop(_leave_at_once)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        command = _load(arguments.command)
        _on_stop(signal.default_int_handler)
        command(arguments.options)
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _load(name: str) -> Callable[[list[str]], None]:
    """Import only what this command needs: a forecast needs neither torch nor the notebooks."""
    if name in ("forecast", "backtest"):
        from genrotda.forecast.command import backtest_command, forecast_command

        return forecast_command if name == "forecast" else backtest_command
    try:
        from genrotda.course.command import grade, homework
        from genrotda.run.check import check
        from genrotda.run.command import report, run
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: running the notebooks needs {error.name}. Install genrotda again as you "
            'did before, but with its extra: pip install ".[notebooks]" in a clone, or '
            'pip install "genrotda[notebooks] @ git+<the clone URL>".'
        )
    commands = {"run": run, "check": check, "report": report, "homework": homework, "grade": grade}
    return commands[name]


def _on_stop(handler: Callable[..., None]) -> None:
    """At Ctrl-C, `kill` and a closed terminal, unless `nohup` or the like ignores it."""
    for stop in signal.Signals:
        is_stop = stop.name in ("SIGINT", "SIGTERM", "SIGHUP")
        if is_stop and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, handler)


def _leave_at_once(*_: object) -> None:
    """A library that is interrupted during its import would report a broken installation."""
    print(_INTERRUPTED, file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    main()
