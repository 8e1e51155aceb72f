"""Delimited text as rows of cells. chardet names the encoding, and `csv` splits the lines."""

import codecs
import csv
import io
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from itertools import chain, islice, tee
from typing import Any

from pnml._files.tables import limits
from pnml._files.tables.header import Grid, Header
from pnml._files.tables.quotes import Splitter, split_line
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
    with ExitStack() as stack:
        lines = _lines(source, stack.enter_context(_open_bytes(source)))
        head: list[str] = []
        size = 0
        while size < _CHUNK and len(head) < 1000 and (line := next(lines, "")):
            head.append(line)
            size += len(line)
        lines = chain(head, lines)

        def below(header: Header) -> Iterator[list[str]]:
            split = Splitter(source, header, head).cells
            rows = (split(line, lines, number) for number, line in enumerate(lines, start=1))
            return islice(rows, header.row, None)

        def skim(header: Header, columns: int) -> None:
            nonlocal lines
            if source.path != STANDARD_STREAM and source.path.is_file():
                source.check_size(0, 0, 0 if source.rows.stop else source.path.stat().st_size)
                ahead = _lines(source, stack.enter_context(_open_bytes(source)))
            else:  # a pipe can be read only once
                lines, ahead = tee(lines)
            _skim(source, header, columns, ahead)

        marks = dict.fromkeys((source.delimiter or "") + _DELIMITERS)
        is_open = source.line_breaks != "split" and any(line.count('"') % 2 for line in head[:20])
        advice = f"If a quotation mark is stray, pass {source.flag('line-breaks', 'split')}."
        grid = partial(Grid, below=below, skim=skim, advice=advice * is_open)
        yield [grid(_top(source, head, mark), delimiter=mark) for mark in marks]


def _skim(source: Source, header: Header, columns: int, lines: Iterator[str]) -> None:
    """Count rows and characters. It is quick, since few lines need splitting into cells."""
    parse, blank = Splitter(source, header, []).parse, f'{header.grid.delimiter}" \t\r\n\0'
    first, rows, size = source.rows.start or header.row + 1, 0, 0
    most_rows, longest = min(limits.HELD_ROWS, limits.HELD_CELLS // columns), limits.CELL_CHARACTERS
    for number, line in enumerate(islice(lines, source.rows.stop), start=1):
        if len(line) > longest or ('"' in line and line.count('"') % 2):
            line = "".join(parse(line, lines, number)[1])
        if number >= first and line.lstrip(blank):
            rows, size = rows + 1, size + len(line)
            if rows > most_rows or size > limits.HELD_BYTES:
                break
    source.check_size(rows, columns, size)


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
