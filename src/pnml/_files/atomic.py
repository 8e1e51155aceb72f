"""Writing a file so that it is either complete or as it was before."""

import io
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Say which file a failure such as a full disk struck, since the system does not."""
    try:
        yield
    except OSError as error:
        if error.errno is not None:
            error.filename = error.filename or str(name)
        raise


class _NamedFile(io.FileIO):
    """Names itself when a write fails. Other errors in the same block are not about this file."""

    def write(self, data: Any) -> int:
        with naming(self.name):
            return super().write(data)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only if the block ends without an error."""
    given = Path(path)
    if given.exists() and not given.is_file():
        # A pipe or a device holds nothing to protect, and must not be renamed over.
        with io.BufferedWriter(_NamedFile(str(given), "w")) as stream:
            yield stream
        return

    # Beside the real destination: a link stays a link, and the rename stays on one file system.
    destination = given.resolve()
    partial = destination.with_name(f".pnml-{uuid.uuid4().hex}.partial")
    try:
        with io.BufferedWriter(_NamedFile(str(partial), "x")) as stream:
            if destination.exists():
                shutil.copymode(destination, partial)
            yield stream
        with naming(partial), partial.open("ab") as written:
            os.fsync(written.fileno())
        partial.replace(destination)
    except OSError as error:
        if error.filename == str(partial):
            raise type(error)(error.errno, error.strerror, str(given)) from None
        raise
    finally:
        partial.unlink(missing_ok=True)
