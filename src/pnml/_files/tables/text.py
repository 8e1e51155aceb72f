"""Delimited text as rows of cells. chardet names the encoding, and `csv` splits the lines."""

import codecs
import csv
import io
import re
import sys
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib import import_module
from itertools import chain, islice
from typing import Any

from pnml._files.tables import limits
from pnml._files.tables.header import Grid, Header
from pnml._files.tables.quotes import Quotes, split_line
from pnml._files.tables.source import STANDARD_STREAM, Source

_DELIMITERS = ",\t;|"
_UNPACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".sav", ".dta", ".rds"}
_CHUNK = 2**20
# After certain bytes, a bar is the second half of a Japanese letter.
_BETWEEN_WORDS = re.compile(rb"[\x00-\x2f;]+|(?<![\x81-\x9f])\|")
# A table has too few accents to tell cp1252 from other one-byte encodings, so they are left out.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp932", "cp949", "gb18030"),
)


@contextmanager
def open_text(source: Source) -> Iterator[list[Grid]]:
    """The same text once for each possible delimiter. The header shows which is right."""
    suffix = source.path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise source.fault(f"{suffix} files are not read. Save it as .xlsx, .csv or .parquet.")
    if suffix in (".zip", ".zst"):
        raise source.fault("it is compressed. Unpack it, or pipe it in and give - as its name.")
    with _open_bytes(source) as stream:
        lines = _lines(source, stream)
        head: list[str] = []
        size = 0
        while size < _CHUNK and len(head) < 1000 and (line := next(lines, "")):
            head.append(line)
            size += len(line)
        marks = dict.fromkeys((source.delimiter or "") + _DELIMITERS)
        below = partial(_below, source, head, lines)
        yield [Grid(_top(source, head, mark), below, delimiter=mark) for mark in marks]


def check_length(source: Source, header: Header, columns: int) -> None:
    """Refuse a file that is too large to hold, by counting bytes, which is far quicker."""
    if not source.path.is_file() or source.rows != slice(None):
        return
    mark, marks_in_row = str(header.grid.delimiter).encode(), len(header.names) - 1
    lines = marks = size = 0
    with closing(_chunks(source)) as chunks:
        for chunk in chunks:
            lines += len(chunk.translate(None, b',;\t| "\0').split())  # those that hold something
            marks, size = marks + chunk.count(mark), size + len(chunk)
            # Cells may hold line breaks or delimiters, so either count alone can be far too high.
            rows = min(lines, marks // max(marks_in_row, 1))
            # Titles, footers and lines that two chunks share are no records.
            source.check_size(rows - 2 * limits.ROWS_ABOVE_HEADER - size // _CHUNK, columns, size)


def _chunks(source: Source) -> Generator[bytes]:
    with source.blame("cannot be unpacked", "It may be damaged."), _open_bytes(source) as stream:
        yield from iter(partial(stream.read, _CHUNK), b"")


def _open_bytes(source: Source) -> Any:
    if source.path == STANDARD_STREAM:
        return io.BufferedReader(sys.stdin.buffer, _CHUNK)
    module = import_module(_UNPACKERS.get(source.path.suffix.lower(), "io"))
    return io.BufferedReader(module.open(source.path, "rb"), _CHUNK)


def _lines(source: Source, stream: Any) -> Iterator[str]:
    advice = (
        f"Name its encoding with {source.flag('encoding')}, such as cp1252 or utf-16. A "
        "workbook's name must end in .xlsx, and a Parquet file's in .parquet; neither can be "
        "piped in."
    )
    is_packed = source.path.suffix.lower() in _UNPACKERS
    with (
        source.blame("cannot be read as text", "It may be damaged. " * is_packed + advice),
        io.TextIOWrapper(stream, _encoding(source, stream.peek()), newline="") as text,
    ):
        while 0 < len(line := text.readline(limits.LINE_CHARACTERS + 1)) <= limits.LINE_CHARACTERS:
            yield line
    if line:
        raise source.fault(f"a line is over the limit of {limits.LINE_CHARACTERS:,} characters.")


def _encoding(source: Source, start: bytes) -> str:
    import chardet

    if b"\0" not in start:  # so it is not UTF-16
        # Only words with accents say anything. Among all the numbers, chardet loses them.
        words = dict.fromkeys(_BETWEEN_WORDS.split(start))
        start = b" ".join(word for word in words if not word.isascii())
    found = source.encoding or chardet.detect(start, include_encodings=_ENCODINGS)["encoding"]
    name = codecs.lookup(found or "utf-8").name
    if name in ("ascii", "utf-8", "utf-8-sig"):
        return "utf-8-sig"  # accents may follow a plain start, and it also reads text with no mark
    flag = source.flag("encoding")
    source.note(f"read as {name} text. If letters look wrong, name the encoding with {flag}.")
    return name


def _top(source: Source, head: list[str], delimiter: str) -> list[list[str]]:
    rows: Iterator[list[str]] = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    if source.line_breaks == "split":
        rows = (split_line(line, delimiter) for line in head)
    top: list[list[str]] = []
    with suppress(csv.Error):  # an overlong cell, which is named when the rows are read in earnest
        top.extend(islice(rows, limits.ROWS_ABOVE_HEADER + 1))
    return top


def _below(source: Source, head: list[str], rest: Iterator[str], header: Header) -> Iterator[Any]:
    delimiter, width = str(header.grid.delimiter), len(header.names)
    lines = chain(head, rest)
    if source.line_breaks == "split":
        yield from (split_line(line, delimiter, width) for line in islice(lines, header.row, None))
        return
    taken: list[str] = []  # the lines of the present row

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    quotes, number = Quotes(source, header, head), 0
    try:
        rows = csv.reader(take(), delimiter=delimiter, skipinitialspace=True)
        for number, cells in enumerate(rows, start=1):
            if number >= header.row and '"' in taken[0]:
                cells = quotes.checked(cells, taken, number)
            taken.clear()
            if number > header.row:
                yield cells
    except csv.Error as error:
        if len(taken) > 1:
            raise quotes.left_open(taken[0], number + 1) from error
        raise source.long_cell(row=number + 1) from error
