"""Finding the header: the row that names the target, or the model's columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pnml._files.tables import limits
from pnml._files.tables.quantities import NEITHER, read_number
from pnml._files.tables.source import Source
from pnml._files.words import GAPS, counted, fold, listing, suggestion, tidy


@dataclass(frozen=True)
class Grid:
    """One place where the table may be: a sheet, or text split at one delimiter."""

    top: list[list[Any]]  # the first rows
    below: Callable[[Header], Iterator[list[Any]]]  # reads all the rows below a header, once
    skim: Callable[[Header, int], None]  # refuses rows too many to hold with so many columns
    sheet: str | None = None
    delimiter: str | None = None
    day_zero: datetime | None = None  # from which a workbook counts its dates
    advice: str = ""  # in case no header is found


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, and where they stand."""

    grid: Grid
    names: list[str]
    row: int
    matches: int  # how many of the wanted names it has


def find_header(source: Source, grids: list[Grid], wanted: Sequence[str]) -> Header:
    """The header of the one grid that has the `wanted` columns."""
    keys = {fold(name) for name in wanted}
    headers = [header for grid in grids if (header := _best_row(source, grid, keys))]
    if not headers:
        place = f" above row {source.rows.start}" if source.rows.start else ""
        advice = grids[0].advice if grids else ""
        raise source.fault(f"it has no header. {advice}" if advice else f"it is empty{place}.")
    header = best = max(headers, key=_merit)
    if source.delimiter and best.grid.delimiter:
        header = headers[0]
    if wanted and not header.matches:
        raise _no_header(source, header, best, wanted[0])
    rivals = [other.grid.sheet for other in headers if other.matches == header.matches]
    if header.grid.sheet and len(rivals) > 1:
        flag = source.flag("sheet")
        raise source.fault(f"sheets {listing(rivals)} all have these columns. Choose with {flag}.")
    if above := sum(any(map(is_filled, row)) for row in header.grid.top[: header.row - 1]):
        source.note(f"the header is row {header.row}; skipped {counted(above, 'row')} above it.")
    return header


def is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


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


def _best_row(source: Source, grid: Grid, keys: set[str]) -> Header | None:
    scores: dict[int, tuple[int, int, bool]] = {}
    for number, row in enumerate(grid.top, start=1):
        if number == source.rows.start:
            break
        source.check_width(len(row))
        if any(cells := [fold(str(cell)) for cell in row]):
            scores[number] = (*_score(cells, keys), number + 1 == source.rows.start)
            if scores[number][0] == len(keys) > 2 and not source.rows.start:
                break  # no title names so many
    if not scores:
        return None
    best = max(scores, key=scores.__getitem__)
    names = [tidy(str(cell)) for cell in grid.top[best - 1]]
    while names and not names[-1]:
        names.pop()
    return Header(grid, names, best, scores[best][0]) if names else None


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


def _merit(header: Header) -> tuple[int, bool, int, bool]:
    """The right delimiter finds the names, and cuts most rows below into as many cells."""
    top = header.grid.top
    below = [row for row in top[header.row :] if row]
    even = sum(len(row) in (len(header.names), len(top[header.row - 1])) for row in below)
    is_table = len(header.names) > 1 and 2 * even >= len(below)
    return header.matches, is_table, len(header.names), even == len(below)


def _no_header(source: Source, header: Header, best: Header, name: str) -> ValueError:
    if best.matches and (mark := best.grid.delimiter):
        spelled = {"\t": "tab", " ": "space"}.get(mark, mark)
        return source.fault(
            f"there is no column {name!r} when {header.grid.delimiter!r} separates the columns. "
            f"Try {source.flag('delimiter', spelled)}."
        )
    rows = [[tidy(str(cell)) for cell in cells] for cells in header.grid.top]
    widest = max(sum(map(bool, cells)) for cells in rows)
    likely = next(cells for cells in rows if 2 * sum(map(bool, cells)) > widest)
    advice = suggestion(name, likely)
    if not advice.endswith("?"):
        most = f" At most {limits.ROWS_ABOVE_HEADER} rows may stand above the header."
        advice += most * (len(rows) > limits.ROWS_ABOVE_HEADER) + f" {header.grid.advice}"
    return source.fault(f"there is no column {name!r}. {advice.strip()}".strip())
