"""The command line: arguments, messages and exit codes."""

import gc
import io
import signal
import sys


def main() -> None:
    """Run the `pnml` command."""
    # Imports and compilation make millions of objects, and collecting often adds seconds to them.
    gc.set_threshold(200_000, 50)
    # Leaving by an exception removes a half-written output.
    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and nohup has asked for it to be ignored.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label need not fit the console
    try:
        from pnml._cli.commands import app

        app(prog_name="pnml")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()  # spares the exit a last collection
