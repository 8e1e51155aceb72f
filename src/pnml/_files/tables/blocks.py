"""A table of any format as named columns of untyped cells, a block of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pnml._files.tables import limits, parquet
from pnml._files.tables.cells import Block
from pnml._files.tables.formats import open_text, open_workbook
from pnml._files.tables.header import Header, find_header, locate
from pnml._files.tables.source import Source
from pnml._files.words import counted, fold, listing

BLOCK_ROWS = 50_000
BLOCK_CELLS = 2_000_000
PIECE_ROWS = 100_000
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt"}

NumberedRow = tuple[int, list[Any]]


@dataclass(frozen=True, kw_only=True)
class Table:
    """An open table. `blocks(columns, rows)` may be called once; `rows=None` gives one block."""

    names: list[str]
    blocks: Callable[[Sequence[str], int | None], Iterator[Block]]
    delimiter: str | None = None
    length: int | None = None


@contextmanager
def open_table(source: Source, wanted: Sequence[str]) -> Iterator[Table]:
    """Open the table whose header names the `wanted` columns."""
    if (source.is_parquet or source.is_workbook) and _is_empty_file(source.path):
        raise source.fault("it is empty.")
    if source.is_parquet:
        yield _parquet_table(source)
        return
    with (open_workbook if source.is_workbook else open_text)(source) as grids:
        header = find_header(source, grids, wanted)
        blocks = partial(_grid_blocks, source, header)
        yield Table(names=header.names, blocks=blocks, delimiter=header.body.delimiter)


def block_rows(columns: int) -> int:
    """How many rows of this width to hold at once."""
    return max(1, min(BLOCK_ROWS, BLOCK_CELLS // columns))


def _is_empty_file(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size


def _parquet_table(source: Source) -> Table:
    names, pieces = parquet.survey(source, rows=PIECE_ROWS)

    def blocks(columns: Sequence[str], size: int | None) -> Iterator[Block]:
        locate(source, names, columns)
        for piece in pieces:
            yield from parquet.read_piece(source, piece, columns, size or piece.length)

    def whole_or_blocks(columns: Sequence[str], size: int | None) -> Iterator[Block]:
        parts = blocks(columns, size)
        return iter([parquet.join(list(parts))]) if size is None and pieces else parts

    return Table(names=names, blocks=whole_or_blocks, length=sum(piece.length for piece in pieces))


def _grid_blocks(
    source: Source, header: Header, columns: Sequence[str], size: int | None
) -> Iterator[Block]:
    positions = locate(source, header.names, columns, row=header.row)
    rows = _without_totals(source, _data_rows(source, header))
    while batch := list(islice(rows, size)):
        numbers = np.array([number for number, _ in batch])
        arrays, stored = {}, {}
        for name, position in positions.items():
            cells = [row[position] for _, row in batch]
            arrays[name] = _workbook_array(cells) if source.is_workbook else pa.array(cells)
            if source.is_workbook and pa.types.is_string(arrays[name].type):
                stored[name] = frozenset(str(cell) for cell in cells if type(cell) is float)
        yield Block(arrays, numbers, stored)


def _workbook_array(cells: list[Any]) -> Any:
    """Stored numbers stay numbers, so that no rule for written ones applies to them."""
    if all(type(cell) is float or cell == "" or _is_exact_integer(cell) for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array([str(cell).removesuffix(" 00:00:00") for cell in cells])


def _is_exact_integer(cell: object) -> bool:
    return type(cell) is int and abs(cell) <= 2**53


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _data_rows(source: Source, header: Header) -> Iterator[NumberedRow]:
    """The rows below the header that hold something, each at least as wide as the header."""
    width, delimiter = len(header.names), header.body.delimiter
    unnamed = [position for position, name in enumerate(header.names) if not name]
    stray: set[int] = set()
    blank, previous = 0, header.row
    for number, cells in enumerate(header.body.rows, start=header.row + 1):
        # In a file of one column, programs write a gap as "", to tell it from a blank line.
        if not any(map(_is_filled, cells)) and not (delimiter and width == 1 and cells == [""]):
            continue
        blank, previous = blank + number - previous - 1, number
        if delimiter:
            _check_text_row(source, header, number, cells)
        loose = (*unnamed, *range(width, len(cells)))
        cells += [""] * (width - len(cells))
        stray.update(position + 1 for position in loose if _is_filled(cells[position]))
        yield number, cells
    if blank:
        source.note(f"skipped {counted(blank, 'blank row')}.")
    if stray:
        source.note(f"left out what has no name in the header: column {listing(sorted(stray))}.")


def _check_text_row(source: Source, header: Header, number: int, cells: list[str]) -> None:
    width, delimiter = len(header.names), header.body.delimiter or ","
    joined = "".join(cells)
    if "\n" in joined or "\r" in joined or len(joined) > limits.CELL_CHARACTERS:
        for name, cell in zip(header.names, cells, strict=False):
            line = [*cell.splitlines(), "", ""][1]
            if line.count(delimiter) == width - 1 > 0 and delimiter + " " not in line:
                problem = (
                    "a quotation mark is left open, so the next rows became part of this cell."
                )
                raise source.fault(problem, row=number, column=name)
            if len(cell) > limits.CELL_CHARACTERS:
                problem = (
                    f"the cell has {len(cell):,} characters, and the limit is "
                    f"{limits.CELL_CHARACTERS:,}. Is a quotation mark left open?"
                )
                raise source.fault(problem, row=number, column=name)
    if len(cells) < width and not source.pad_rows:
        raise source.fault(
            f"the row has {counted(len(cells), 'cell')} and the header has {width}. If only cells "
            "at the end of the row are missing, pass --pad-rows to read them as gaps.",
            row=number,
            column=header.names[len(cells)],
        )
    if any(map(_is_filled, cells[width:])):
        raise source.fault(
            f"the row has {len(cells)} cells and the header has {width}. Put quotation marks "
            f"around a value that contains {delimiter!r}, name the extra column, or pass "
            f"--delimiter if {delimiter!r} is not what separates the columns.",
            row=number,
        )


def _without_totals(source: Source, rows: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
    """Leave out a last row that starts with "Total", unless other rows do too."""
    held, starts = None, 0
    for number, cells in rows:
        if held:
            yield held
            held = None
        label = str(next(filter(_is_filled, cells), "")).strip(" :").lower()
        starts += label in _TOTALS
        if label in _TOTALS and starts == 1:
            held = number, cells
        else:
            yield number, cells
    if held:
        first, *rest = (str(cell) for cell in held[1] if _is_filled(cell))
        if any(fold(cell)[:1].isalpha() for cell in rest):
            yield held
        else:
            source.note(f"left out this last row, which is marked {first!r}.", row=held[0])
