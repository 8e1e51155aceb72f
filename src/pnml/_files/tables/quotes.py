"""Splitting lines into cells, without being misled by a stray quotation mark, such as a ditto.

A CSV parser takes everything between two stray marks for one cell, so whole records vanish.
"""

import csv
import re
from collections.abc import Iterator
from functools import cache, cached_property

from pnml._files.tables import limits
from pnml._files.tables.habits import Habits
from pnml._files.tables.header import Header
from pnml._files.tables.source import Source


@cache
def _patterns(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Any one cell, and a whole row of well-formed cells. Each starts with a delimiter."""
    mark, spaces = re.escape(delimiter), "" if delimiter == " " else " *+"
    quoted = rf'"((?:[^"]++|"")*+)"{spaces}(?={mark}|\Z)'
    cell, sound = (rf"{mark} *+(?:{quoted}|{start}([^{mark}]*+))" for start in ("", '(?!")'))
    return re.compile(cell), re.compile(f"(?:{sound})++")


def split_line(line: str, delimiter: str, width: int = 0) -> list[str]:
    """The cells of one line, in which a quotation mark without a partner is text."""
    line = line.rstrip("\r\n")
    found = _patterns(delimiter)[0].findall(delimiter + line)
    if len(found) < width == line.count(delimiter) + 1:  # two stray marks have paired up
        return line.split(delimiter)
    return [bare or quoted.replace('""', '"') for quoted, bare in found] if line else []


class Splitter:
    """Makes rows of the lines of one file."""

    def __init__(self, source: Source, header: Header, head: list[str]) -> None:
        self._source, self._header = source, header
        self._delimiter, self._width = str(header.grid.delimiter), len(header.names)
        starts = [line.partition(self._delimiter)[2][:1] for line in head]
        self._is_spaced = 2 * starts.count(" ") > len(starts) - starts.count("")
        self._has_noted = False
        self._dialect = csv.reader((), delimiter=self._delimiter, skipinitialspace=True).dialect

    def cells(self, line: str, rest: Iterator[str], row: int) -> list[str]:
        """The row that starts with `line`. It takes any further lines of its own from `rest`."""
        cells, lines = self.parse(line, rest, row)
        is_doubtful = '"' in line and row >= self._header.row
        if is_doubtful and self._source.line_breaks != "split":
            return self._checked(cells, lines, row)
        return cells

    def parse(self, line: str, rest: Iterator[str], row: int) -> tuple[list[str], list[str]]:
        """The same row with its quotation marks taken on trust, and its lines."""
        lines = [line]

        def take() -> Iterator[str]:
            yield line
            for further in rest:
                lines.append(further)
                yield further

        try:
            is_split = self._source.line_breaks == "split"
            cells = self._split(line) if is_split else next(csv.reader(take(), self._dialect))
        except csv.Error as error:  # its own limit is a little above ours
            raise self._long_cell(lines, row) from error
        most = limits.CELL_CHARACTERS
        if (len(lines) > 1 or len(line) > most) and max(map(len, cells)) > most:
            raise self._long_cell(lines, row)
        return cells, lines

    def _long_cell(self, lines: list[str], row: int) -> ValueError:
        if len(lines) > 1:
            limit = f"or encloses more than the limit of {limits.CELL_CHARACTERS:,} characters"
            return self._left_open(limit, lines[0], row)
        sizes = dict(zip(map(len, self._split(lines[0])), self._header.names, strict=False))
        return self._source.long_cell(row=row, column=sizes[max(sizes)])

    def _checked(self, cells: list[str], lines: list[str], row: int) -> list[str]:
        """The `cells` that a CSV parser made of these `lines`, unless it may have lost a record."""
        whole = self._delimiter + "".join(lines).rstrip("\r\n")
        if not _patterns(self._delimiter)[1].fullmatch(whole):
            if len(lines) > 1:
                raise self._left_open("so the next rows became part of this cell", lines[0], row)
            literal = self._split(lines[0])
            return literal if self._fills_row(literal) else cells
        if len(lines) == 1 or self._source.line_breaks == "keep":
            return cells
        split = self._source.flag("line-breaks", "split")
        if sum(map(self._is_record, lines)) > 1:
            raise self._fault(
                f"quotation marks enclose {len(lines)} lines that could each be a row. If the "
                f"marks are stray, pass {split}. If this is one cell, pass "
                f"{self._source.flag('line-breaks', 'keep')}.",
                lines[0],
                row,
            )
        if not self._has_noted and any(self._fills_row(self._split(line)) for line in lines[1:]):
            self._has_noted = True
            self._source.note(
                f"reading {len(lines)} lines as one row, since quotation marks enclose their "
                f"breaks. To read each line as a row, pass {split}.",
                row=row,
            )
        return cells

    def _left_open(self, more: str, line: str, row: int) -> ValueError:
        split = self._source.flag("line-breaks", "split")
        problem = f"a quotation mark is left open, {more}. Close it, or read it as text with"
        return self._fault(f"{problem} {split}.", line, row)

    def _fault(self, problem: str, line: str, row: int) -> ValueError:
        pairs = zip(self._header.names, self._split(line), strict=False)
        column = next((name for name, cell in pairs if cell.lstrip().startswith('"')), None)
        return self._source.fault(problem, row=row, column=column)

    def _split(self, line: str) -> list[str]:
        return split_line(line, self._delimiter, self._width)

    def _fills_row(self, cells: list[str]) -> bool:
        fewest = min(2, self._width) if self._source.pad_rows else self._width
        return len(cells) >= fewest and not any(map(str.strip, cells[self._width :]))

    def _is_record(self, line: str) -> bool:
        """Whether one line, by itself, could be a record of this table."""
        cells = self._split(line)
        if not self._fills_row(cells):
            return False
        if '"' in map(str.strip, cells):
            return True
        marks = line.count(self._delimiter)
        if not self._is_spaced and line.count(self._delimiter + " ") == marks > 0:
            return False  # the commas of a sentence
        likeness = self._habits.compare(["" if '"' in cell else cell for cell in cells])
        return bool(likeness.usual or not (likeness.strange or likeness.new))

    @cached_property
    def _habits(self) -> Habits:
        return Habits(self._header.grid.top[self._header.row :])
