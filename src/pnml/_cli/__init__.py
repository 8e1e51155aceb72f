"""The command line: arguments, messages and exit codes."""

import io
import signal
import sys


def main() -> None:
    """Run the `pnml` command."""
    # Leaving by an exception removes a half-written output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label need not fit the console
    try:
        from pnml._cli.commands import app

        app(prog_name="pnml")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
