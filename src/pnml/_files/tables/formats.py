"""Bytes become cells: one library call for each format."""

from __future__ import annotations

import codecs
import re
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from pnml._files.tables import limits
from pnml._files.tables.source import STANDARD_STREAM, Source

_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".sav", ".dta", ".rds"}
_ARCHIVES = {".gz", ".bz2", ".xz", ".zip", ".zst"}
_SAMPLE_BYTES = 2**20
# A table has too few accents to tell cp1252 from other one-byte encodings, so they are left out.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp932", "cp949", "gb18030"),
)


@dataclass(frozen=True)
class Grid:
    """Rows of cells, before anything is known of a header."""

    rows: Iterator[list[Any]]
    sheet: str | None = None
    hidden: bool = False
    delimiter: str | None = None
    split_by: Callable[[str], Grid] | None = None  # the same text again, with this delimiter


@contextmanager
def open_text(source: Source) -> Iterator[list[Grid]]:
    """Delimited text."""
    import chardet
    from frictionless import Detector, Dialect, FrictionlessException, Schema
    from frictionless.fields import AnyField
    from frictionless.formats import CsvControl
    from frictionless.resources import TableResource

    suffix = source.path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise source.fault(f"{suffix} files are not read. Save it as .xlsx, .csv or .parquet.")
    if suffix in _ARCHIVES:
        raise source.fault("it is compressed. Unpack it, or pipe it in and give - as its name.")

    stack = ExitStack()
    piped = _piped_bytes(source)
    detect = partial(chardet.detect, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)

    def encoding_of(sample: bytes) -> str:
        name = codecs.lookup(source.encoding or detect(sample)["encoding"] or "utf-8").name
        # Accents may follow a plain start, and utf-8-sig also reads text with no mark.
        return "utf-8-sig" if name in ("ascii", "utf-8") else name

    def split_by(delimiter: str | None) -> Grid:
        options = {"delimiter": delimiter} if delimiter else {}
        control = CsvControl(skip_initial_space=True, **options)
        resource = TableResource(
            data=stack.enter_context(source.path.open("rb")) if piped is None else piped,
            format="csv",
            dialect=Dialect(header=False, controls=[control]),
            # Only cells are read. Without a schema it would infer one, slowly on a wide file.
            schema=Schema(fields=[AnyField(name="cell")]),
            detector=Detector(
                sample_size=1, buffer_size=_SAMPLE_BYTES, encoding_function=encoding_of
            ),
        )
        stack.enter_context(resource)
        if not resource.encoding.startswith("utf-8"):
            source.note(
                f"read as {resource.encoding} text. If letters look wrong, "
                f"name the encoding with {source.flag('encoding')}."
            )
        again = None if delimiter else split_by
        return Grid(resource.cell_stream, delimiter=control.delimiter, split_by=again)

    try:
        with stack:
            yield [split_by(source.delimiter)]
    except FrictionlessException as error:
        raise source.fault(
            f"cannot be read as text ({error.error.note}). Name its encoding with "
            f"{source.flag('encoding')}, such as cp1252 or utf-16. A workbook's name must end "
            "in .xlsx, and a Parquet file's in .parquet; neither can be piped in."
        ) from error


def _piped_bytes(source: Source) -> bytes | None:
    """All that a pipe holds, since frictionless reads the start twice. None for a file."""
    if source.path == STANDARD_STREAM:
        return sys.stdin.buffer.read()
    return None if source.path.is_file() else source.path.read_bytes()


@contextmanager
def open_workbook(source: Source) -> Iterator[list[Grid]]:
    """Every sheet of a workbook, with the values that its formulas last had."""
    import openpyxl

    with source.path.open("rb") as stream, warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it skips. None holds a value.
        warnings.filterwarnings("ignore", module="openpyxl")
        with _workbook_errors(source), zipfile.ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > limits.WORKBOOK_BYTES:
            raise source.fault(
                f"it unpacks to {size >> 20:,} MB, and the limit is "
                f"{limits.WORKBOOK_BYTES >> 20} MB. Save the sheet as CSV or Parquet."
            )
        with _workbook_errors(source):
            if _awaits_calculation(zipfile.ZipFile(stream)):
                source.note(
                    "it has formulas that no spreadsheet program has calculated, and they may be "
                    "read as gaps or zeros. Open the workbook in one, and save it."
                )
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        yield [
            Grid(_sheet_rows(source, sheet), sheet.title, hidden=sheet.sheet_state != "visible")
            for sheet in book.worksheets
        ]


def _awaits_calculation(archive: zipfile.ZipFile) -> bool:
    """Scripts write formulas without their values, and ask to have them worked out on opening."""

    def holds(prefix: str, mark: bytes) -> bool:
        names = (name for name in archive.namelist() if name.startswith(prefix))
        return any(mark in archive.read(name) for name in names)

    return holds("xl/workbook", b'fullCalcOnLoad="1"') and holds("xl/worksheets/", b"</f>")


def _sheet_rows(source: Source, sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs record a size that would cut the table short
    with _workbook_errors(source):
        for row in sheet.iter_rows():
            yield [_value_of(cell) for cell in row]


def _value_of(cell: Any) -> Any:
    """A cell's value. A whole number that is shown as 007 is an id, and is read as shown."""
    value = cell.value
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else value


@contextmanager
def open_parquet(part: Path) -> Iterator[Any]:
    """One Parquet file, to be read a little at a time."""
    import pyarrow.parquet

    with part.open("rb") as stream:
        try:
            yield pyarrow.parquet.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{part}: not a readable Parquet file ({error}).") from error


@contextmanager
def _workbook_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a damaged archive fails in its zip, XML or cell parser
        raise source.fault(
            f"not a readable workbook ({error}). It may be damaged, protected by a password, "
            "or another kind of file under this name."
        ) from error
