"""How a command ends: a sentence and an exit code, in place of a traceback."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pnml._cli import messages
from pnml._files.atomic import naming

BAD_INPUT = 2
INTERRUPTED = 130  # as a shell reports Ctrl-C
READER_LEFT = 141  # as a shell reports a broken pipe


@contextmanager
def exit_codes() -> Iterator[None]:
    """Run a command, with its warnings and errors as messages on standard error."""
    messages.remarks.clear()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: messages.warn(str(message))
            yield
        with naming("standard output"):
            sys.stdout.flush()
    except BrokenPipeError:
        _drop_output()
        sys.exit(READER_LEFT)
    except KeyboardInterrupt:
        messages.say("Interrupted.")
        sys.exit(INTERRUPTED)
    except (ValueError, OSError, MemoryError, ImportError, EOFError) as error:
        if getattr(error, "filename", None) == "standard output":
            _drop_output()
        messages.error(_explain(error))
        sys.exit(BAD_INPUT)


def _drop_output() -> None:
    """Python flushes standard output once more as it exits, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory. Use fewer training rows, columns or categories."
    if isinstance(error, EOFError):  # the readers of tables and models name their own faults
        return f"a library found one of its own files, such as a cache, cut short ({error})."
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    return str(error)
