"""The `genrotda` command."""

import os
import signal
import sys
import warnings
from collections.abc import Callable

_INTERRUPTED = "Interrupted. Earlier outputs are untouched."


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    _on_stop(_leave_at_once)
    from genrotda.commands import load  # only now, so that Ctrl-C here gives one line too

    try:
        command = load(sys.argv[1:])
        _on_stop(signal.default_int_handler)
        command()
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
