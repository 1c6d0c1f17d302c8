"""The `genrotda` command."""

import argparse
import signal
import sys


def main() -> None:
    parser = argparse.ArgumentParser(
        "genrotda", description="The companion to the Gen-ROTDA paper."
    )
    parser.add_argument("command", choices=["run"], help="run the notebooks; see run --help")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="the command's options")
    arguments = parser.parse_args()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from genrotda.run.command import run  # here, as it needs the extra "notebooks"

        run(arguments.options)
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: running the notebooks needs {error.name}. Install genrotda again as you "
            'did before, but with its extra: pip install ".[notebooks]" in a clone, or '
            'pip install "genrotda[notebooks] @ git+<the clone URL>".'
        )
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Earlier outputs are untouched.")


if __name__ == "__main__":
    main()
