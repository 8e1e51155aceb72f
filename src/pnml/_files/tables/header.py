"""Finding the header: the row that names the target, or the model's columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from pnml._files.tables import limits
from pnml._files.tables.formats import Grid
from pnml._files.tables.quantities import NEITHER, read_number
from pnml._files.tables.source import SPELLED, Source
from pnml._files.words import GAPS, counted, fold, listing, suggestion, tidy


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, and the rows that follow them."""

    names: list[str]
    row: int
    matches: int
    top: list[list[Any]]  # the first rows of the grid
    body: Grid


def find_header(source: Source, grids: list[Grid], wanted: Sequence[str]) -> Header:
    """The header of the one sheet that has the `wanted` columns."""
    headers = [_best_row(source, grid, wanted) for grid in _eligible(source, grids)]
    headers = [header for header in headers if header.names]
    if not headers:
        raise source.fault("it is empty.")
    header = max(headers, key=lambda header: header.matches)
    if wanted and not header.matches:
        mark = _delimiter_of_header(header, wanted)
        if mark and grids[0].split_by:
            return find_header(source, [grids[0].split_by(mark)], wanted)
        raise _no_header(source, header, wanted[0], mark)
    rivals = [other.body.sheet for other in headers if other.matches == header.matches]
    if len(rivals) > 1:
        raise source.fault(
            f"sheets {listing(rivals)} all have these columns. "
            f"Choose one with {source.flag('sheet')}."
        )
    if len(grids) > 1:
        source.note(f"reading sheet {header.body.sheet!r}.")
    above = sum(any(str(cell).strip() for cell in row) for row in header.top[: header.row - 1])
    if above:
        source.note(f"the header is row {header.row}; skipped {counted(above, 'row')} above it.")
    return header


def locate(
    source: Source, names: Sequence[str], wanted: Sequence[str], *, row: int | None = None
) -> dict[str, int]:
    """The position among `names` of each wanted column, whatever its letter case."""
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(fold(name), []).append(position)
    absent = [name for name in wanted if fold(name) not in positions]
    if absent:
        taken = {fold(name) for name in wanted}
        spare = [name for name in names if fold(name) not in taken]
        others = f" Also missing: {listing(absent[1:])}." if absent[1:] else ""
        advice = suggestion(absent[0], spare).replace("It has", "Its other columns are")
        raise source.fault(f"there is no column {absent[0]!r}. {advice}".strip() + others, row=row)
    for name in wanted:
        first, *repeats = positions[fold(name)]
        if repeats:
            raise source.fault(
                f"columns {first + 1} and {repeats[0] + 1} are both called {name!r}. Rename one "
                "of the duplicates, or leave both out of training with --drop.",
                row=row,
            )
    return {name: positions[fold(name)][0] for name in wanted}


def check_width(source: Source, columns: int) -> None:
    if columns > limits.COLUMNS:
        raise source.fault(f"it has {columns:,} columns, and the limit is {limits.COLUMNS:,}.")


def _eligible(source: Source, grids: list[Grid]) -> list[Grid]:
    sheets = {fold(grid.sheet): grid for grid in grids if grid.sheet is not None}
    name = source.sheet or source.preferred_sheet
    if sheets and name is not None:
        if fold(name) in sheets:
            return [sheets[fold(name)]]
        if name.isdecimal() and 1 <= int(name) <= len(grids):
            return [grids[int(name) - 1]]
        if source.sheet:
            titles = listing([grid.sheet for grid in grids], most=20)
            raise source.fault(f"there is no sheet {name!r}. It has {titles}.")
    return [grid for grid in grids if not grid.hidden]


def _best_row(source: Source, grid: Grid, wanted: Sequence[str]) -> Header:
    keys = {fold(name) for name in wanted}
    rows: list[list[Any]] = []
    scores: dict[int, tuple[int, int]] = {}
    for number, row in enumerate(islice(grid.rows, limits.ROWS_ABOVE_HEADER + 1)):
        check_width(source, len(row))
        rows.append(row)
        cells = [fold(str(cell)) for cell in row]
        if any(cells):
            scores[number] = _score(cells, keys)
            if scores[number][0] == len(keys) > 2:  # no title names so many
                break
    if not scores:
        return Header([], 0, 0, rows, grid)
    best = max(scores, key=scores.__getitem__)
    names = [tidy(str(cell)) for cell in rows[best]]
    names = names[: max(position for position, name in enumerate(names) if name) + 1]
    body = Grid(chain(rows[best + 1 :], grid.rows), grid.sheet, delimiter=grid.delimiter)
    return Header(names, best + 1, scores[best][0], rows, body)


def _score(cells: list[str], keys: set[str]) -> tuple[int, int]:
    """How many wanted names a row has, and how much it looks like a header otherwise."""
    if not keys:
        return 0, sum(map(bool, cells))
    # A title may name the target too, and so may a label; the header has the most words.
    # Its first cell does not count, since R and pandas leave it empty above the rows' names.
    matches = len(keys.intersection(cells))
    return matches, matches and sum(map(_is_word, set(cells[1:])))


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and cell not in GAPS and read_number(cell) is NEITHER


def _delimiter_of_header(header: Header, wanted: Sequence[str]) -> str | None:
    """The mark beside the wanted names, if they lie inside a cell.

    A title, or decimal commas, can make another mark look like the delimiter.
    """
    keys = {fold(name) for name in wanted}
    for mark in ";\t,|":
        parts = (part for cells in header.top for cell in cells for part in str(cell).split(mark))
        if any(fold(part.strip(' "')) in keys for part in parts):
            return mark
    return None


def _no_header(source: Source, header: Header, name: str, mark: str | None) -> ValueError:
    if mark and header.body.delimiter:
        return source.fault(
            f"there is no column {name!r} when {header.body.delimiter!r} separates the columns. "
            f"Try {source.flag('delimiter', SPELLED.get(mark, mark))}."
        )
    rows = [[tidy(str(cell)) for cell in cells] for cells in header.top]
    widest = max(sum(map(bool, cells)) for cells in rows)
    likely = next(cells for cells in rows if 2 * sum(map(bool, cells)) > widest)
    return source.fault(f"there is no column {name!r}. {suggestion(name, likely)}".strip())
