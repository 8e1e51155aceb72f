"""Saved models: a zip archive of a JSON header, arrays and tables. See docs/saved-models.md."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

from pnml._core.devices import check_device
from pnml._files.atomic import atomic_write
from pnml._files.saved.tree import ESTIMATORS, UnknownNameError, from_tree, to_tree
from pnml._files.saved.values import PLAIN_KINDS

FORMAT = 2
MAX_BYTES = 4 * 2**30

_HEADER = "pnml.json"
# Parsed JSON takes many times the room of its text, so the header counts that many times.
_HEADER_GROWTH = 16
# A zip archive starts with these bytes, and gives its first member's name at this offset.
_ZIP_MARK, _NAME_OFFSET = b"PK\x03\x04", 30

FilePath = str | os.PathLike[str]


class _RefusalError(ValueError):
    """A finished message about a file."""


def save(estimator: Any, path: FilePath) -> None:
    """Write a fitted estimator to a file that holds data only: no pickle and no code.

    The file contains the training rows and their labels, so guard it as you guard them. A failed
    or interrupted call leaves an earlier file at `path` as it was.

    Parameters
    ----------
    estimator : fitted estimator
        Any of pnml's, with models from `pnml.models`. Use skops for a Pipeline or a search, and
        for an estimator that wraps a scikit-learn classifier or a model of your own.
    path : str or path
        By convention it ends in ``.pnml``.
    """
    save_with_columns(estimator, path, None)


def load(path: FilePath, *, max_bytes: int = MAX_BYTES, device: str | None = None) -> Any:
    """Read an estimator that `save` or ``pnml fit`` wrote, in this or any earlier release.

    No code from the file is run. The estimator is fitted again to the stored training rows, with
    the stored results of any tuning.

    Parameters
    ----------
    path : str or path
    max_bytes : int, default=4 GiB
        Refuse a file that unpacks to more than this.
    device : str, default=None
        The `device` of each model that takes one, such as ``"cuda"``. A file stores none.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved model, needs a later release or is too large.
    """
    return load_with_columns(path, max_bytes=max_bytes, device=device)[0]


def save_with_columns(estimator: Any, path: FilePath, columns: Any) -> None:
    """`save`, with the command line's record of how it typed each column."""
    arrays: dict[str, Any] = {}
    is_estimator = hasattr(estimator, "fit") and not isinstance(estimator, type)
    tree = to_tree(estimator, arrays) if is_estimator else None
    if not isinstance(tree, dict) or "$estimator" not in tree:
        raise TypeError(
            "The first argument of save must be a fitted pnml estimator, such as PNMLClassifier, "
            f"not {estimator!r:.80}."
        )
    header = {
        "format": FORMAT,
        "written_by": version("pnml"),
        "estimator": tree,
        "columns": to_tree(columns, arrays),
    }
    # Members that are opened by name get a fixed date, so equal models give equal files.
    with atomic_write(path) as stream, ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as file:
        with file.open(_HEADER, "w") as member:
            member.write(json.dumps(header, allow_nan=False).encode())
        for name, array in arrays.items():
            is_table = isinstance(array, bytes)
            size = len(array) if is_table else array.nbytes
            with file.open(name, "w", force_zip64=size > 2**30) as member:
                if is_table:
                    member.write(array)
                else:
                    np.lib.format.write_array(member, array, allow_pickle=False)


def load_with_columns(
    path: FilePath, *, max_bytes: int = MAX_BYTES, device: str | None = None
) -> tuple[Any, Any]:
    """`load`, and the command line's record of the columns, or None if the file has none."""
    check_device(device)
    with Path(path).open("rb") as stream, _reporting_damage(path):
        archive = _opened(stream, path)
        _check_size(archive, path, max_bytes)
        with _member(archive, _HEADER) as member:
            header = json.loads(member.read(archive.getinfo(_HEADER).file_size))
        if type(header["format"]) is not int or header["format"] < 1:
            raise ValueError(f"its format number is {header['format']!r}")
        if header["format"] > FORMAT:
            raise _too_new(path, header, f"format {header['format']}")
        read_array = cache(partial(_read_array, archive))
        try:
            estimator = from_tree(header["estimator"], read_array, device)
            columns = from_tree(header["columns"], read_array)
        except UnknownNameError as error:
            raise _too_new(path, header, str(error)) from None
        if type(estimator).__name__ not in ESTIMATORS:
            raise ValueError("it holds no estimator")
        return estimator, columns


def is_saved_model(path: FilePath) -> bool:
    """Whether `path` starts as a saved model does, whatever its name. A pipe is not read."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        return _starts_as_model(stream)


def _starts_as_model(stream: BinaryIO) -> bool:
    start = stream.read(_NAME_OFFSET + len(_HEADER))
    return start.startswith(_ZIP_MARK) and start[_NAME_OFFSET:] == _HEADER.encode()


def _opened(stream: BinaryIO, path: FilePath) -> ZipFile:
    if not _starts_as_model(stream):
        raise _RefusalError(
            f"{path} is not a saved pnml model. Only files that pnml.save or `pnml fit` wrote can "
            "be loaded; pickles never are."
        )
    return ZipFile(stream)


def _check_size(archive: ZipFile, path: FilePath, max_bytes: int) -> None:
    size = sum(info.file_size for info in archive.infolist())
    size += (_HEADER_GROWTH - 1) * archive.getinfo(_HEADER).file_size
    if size > max_bytes:
        raise _RefusalError(
            f"{path} would take {size:,} bytes once unpacked, and the limit is {max_bytes:,}. "
            "If you trust the file, open it with pnml.load and a larger max_bytes."
        )


@contextmanager
def _member(archive: ZipFile, name: str) -> Iterator[IO[bytes]]:
    # Only with these methods does zipfile unpack no more than it is asked for.
    if archive.getinfo(name).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError(f"{name} is packed by an unknown method")
    with archive.open(name) as member:
        yield member
        if member.read(1):  # reaching the end is also what checks the checksum
            raise ValueError(f"{name} is longer than it says")


def _read_array(archive: ZipFile, name: str) -> Any:
    if name.endswith(".arrow"):
        with _member(archive, name) as member:
            return member.read(archive.getinfo(name).file_size)
    # One pass for the checksum first, so that NumPy never acts on a damaged shape.
    with _member(archive, name) as member:
        while member.read(2**20):
            pass
    with _member(archive, name) as member:
        try:
            array = np.lib.format.read_array(member, allow_pickle=False)
        except MemoryError as error:
            raise ValueError(f"{name} claims more memory than there is") from error
    if array.dtype.kind not in PLAIN_KINDS:
        raise ValueError(f"{name} holds values of the type {array.dtype}")
    return array


def _too_new(path: FilePath, header: dict[str, Any], cause: str) -> _RefusalError:
    return _RefusalError(
        f"{path} was written by pnml {header.get('written_by')!s:.40} and uses {cause}, which pnml "
        f"{version('pnml')} does not know. Upgrade pnml to open it."
    )


@contextmanager
def _reporting_damage(path: FilePath) -> Iterator[None]:
    try:
        yield
    except _RefusalError as refusal:
        raise ValueError(str(refusal)) from None
    except (ImportError, MemoryError, Warning):  # these are about this machine, not the file
        raise
    except Exception as error:  # zipfile, json, NumPy, pandas and fit each have their own kinds
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise  # a full disk, for one. Only a bad offset in the archive gives EINVAL.
        cause = f"{error} is missing" if type(error) is KeyError else str(error)
        raise ValueError(
            f"{path} is damaged or incomplete ({cause:.300}). Copy it again from its source, or "
            "fit and save the model again."
        ) from error
