"""A table of any format as named columns of untyped cells, a block of rows at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from pnml._files.tables import limits, parquet
from pnml._files.tables.cells import Block
from pnml._files.tables.header import Header, find_header, locate
from pnml._files.tables.records import records
from pnml._files.tables.source import Source
from pnml._files.tables.text import open_text
from pnml._files.tables.workbook import Code, open_workbook

BLOCK_ROWS = 50_000
BLOCK_CELLS = 2_000_000
PIECE_ROWS = 100_000


@dataclass(frozen=True)
class OpenTable:
    """A Parquet table has `pieces`, and any other a `header`. Its rows can be read once."""

    source: Source
    names: list[str]
    header: Header | None = None
    pieces: Sequence[parquet.Piece] = ()

    @property
    def delimiter(self) -> str | None:
        return self.header.grid.delimiter if self.header else None

    @property
    def length(self) -> int | None:
        return None if self.header else sum(piece.length for piece in self.pieces)

    def blocks(self, columns: Sequence[str], rows: int | None = None) -> Iterator[Block]:
        rows = rows or block_rows(len(self.names))
        blocks: Iterator[Block] = chain.from_iterable(
            parquet.read_piece(self.source, piece, columns, rows) for piece in self.pieces
        )
        if self.header:
            blocks = _grid_blocks(self.source, self.header, columns, rows)
        if (first := next(blocks, None)) is None:
            raise self.source.fault("it has a header and no rows.")
        return chain([first], blocks)

    def held(self, columns: Sequence[str], rows: int | None = None) -> Iterator[Block]:
        """The blocks, if they are few enough to be held in memory all at once."""
        if self.header:
            self.header.grid.skim(self.header, len(columns))
        size = sum(sum(parquet.sizes(self.source, each, columns).values()) for each in self.pieces)
        self.source.check_size(self.length or 0, len(columns), size)
        length = size = 0
        for block in self.blocks(columns, rows):
            if not self.source.is_text:  # only text can be measured exactly in advance
                length += len(block.rows)
                texts = [a.dictionary for a in block.columns.values() if hasattr(a, "dictionary")]
                size += sum(text.nbytes - 8 * len(text) for text in texts)  # less their offsets
                self.source.check_size(length, len(columns), size)
            yield block

    def whole(self, columns: Sequence[str]) -> Block:
        # A sheet's columns get one Arrow type each, which all of their cells decide.
        rows = limits.HELD_CELLS // len(columns) + 1 if self.source.is_workbook else None
        return Block.join(list(self.held(columns, rows)))


@contextmanager
def open_table(source: Source, wanted: Sequence[str], ids: Sequence[str]) -> Iterator[OpenTable]:
    """Open the table whose header names the `wanted` columns."""
    if not source.is_text and source.path.is_file() and not source.path.stat().st_size:
        raise source.fault("it is empty.")
    if source.is_parquet:
        names, pieces = parquet.survey(source, [*wanted, *ids], rows=PIECE_ROWS)
        yield OpenTable(source, names, pieces=pieces)
        return
    with (open_workbook if source.is_workbook else open_text)(source) as grids:
        header = find_header(source, grids, wanted)
        yield OpenTable(source, header.names, header)


def block_rows(columns: int) -> int:
    """How many rows of this width to hold at once."""
    return max(1, min(BLOCK_ROWS, BLOCK_CELLS // columns))


def _grid_blocks(
    source: Source, header: Header, columns: Sequence[str], size: int
) -> Iterator[Block]:
    positions = locate(source, header.names, columns, row=header.row)
    pick = itemgetter(*positions.values(), 0)  # with one more, so that it always gives a tuple
    rows = ((number, pick(cells)) for number, cells in records(source, header))
    while batch := list(islice(rows, size)):
        numbers, picked = zip(*batch, strict=True)
        arrays, stored, timed = {}, {}, set()
        for name, cells in zip(positions, zip(*picked, strict=True), strict=False):
            if source.is_workbook:
                arrays[name], stored[name] = _workbook_column(cells)
                timed |= {name} if timedelta in map(type, cells) else set()
            else:
                arrays[name] = pa.array(cells, pa.large_string()).dictionary_encode()
        yield Block(arrays, np.array(numbers), stored, header.grid.day_zero, frozenset(timed))


def _workbook_column(cells: Sequence[Any]) -> tuple[Any, dict[str, float]]:
    """Stored numbers stay numbers, so that no rule for written ones applies to them."""
    if all(cell == "" or _is_number(cell) for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64()), {}
    stored = {str(cell): float(cell) for cell in cells if _is_number(cell)}
    stored |= {str(cell): float(cell.number) for cell in cells if type(cell) is Code}
    texts: dict[str, int] = {}  # each once: a small workbook can repeat a long text very often
    codes = [texts.setdefault(str(cell), len(texts)) for cell in cells]
    distinct = pa.array([text.removesuffix(" 00:00:00") for text in texts], pa.large_string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32()), distinct), stored


def _is_number(cell: object) -> bool:
    return type(cell) is float or (type(cell) is int and abs(cell) <= 2**53)
