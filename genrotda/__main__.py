"""The `genrotda` command."""

import argparse
import os
import signal
import sys
from collections.abc import Callable

_INTERRUPTED = "Interrupted. Earlier outputs are untouched."


def main() -> None:
    parser = argparse.ArgumentParser(
        "genrotda", description="The companion to the Gen-ROTDA paper."
    )
    parser.add_argument(
        "command", choices=["run", "check"], help="run the notebooks, or check their results"
    )
    parser.add_argument("options", nargs=argparse.REMAINDER, help="the command's options")
    arguments = parser.parse_args()

    _on_stop(_leave_at_once)
    try:
        from genrotda.run.check import check  # here, as these need the extra "notebooks"
        from genrotda.run.command import run

        _on_stop(signal.default_int_handler)
        commands = {"run": run, "check": check}
        commands[arguments.command](arguments.options)
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: running the notebooks needs {error.name}. Install genrotda again as you "
            'did before, but with its extra: pip install ".[notebooks]" in a clone, or '
            'pip install "genrotda[notebooks] @ git+<the clone URL>".'
        )
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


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
