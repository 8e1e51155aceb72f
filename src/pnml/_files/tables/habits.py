"""What the records of a table look like, so that other rows can be told from them."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from pnml._files.tables.quantities import is_quantity
from pnml._files.words import GAPS_AMONG_QUANTITIES, fold

# This many rows and columns are enough to judge by, however large the table is.
_ROWS, _COLUMNS = 40, 200
_DIGIT = re.compile(r"\d")
_REMARK = re.compile(r"^[*#`†(\[]|[?:]$|: ")


class Likeness(NamedTuple):
    """How many cells of a row are of each sort."""

    usual: int = 0  # like the cells of their column
    strange: int = 0  # a word among numbers or codes
    wordy: int = 0  # a sentence or a remark among names
    new: int = 0  # another value, in a column that repeats a few
    neutral: int = 0  # another value, in a column where all differ
    lacking: int = 0  # empty, in a column that is always filled


class Habits:
    """The habits of each column, learned from some rows that are mostly records."""

    def __init__(self, rows: Sequence[Sequence[Any]]) -> None:
        texts = [_texts(row) for row in rows[:_ROWS]]
        fullest = max((sum(map(bool, row)) for row in texts), default=0)
        texts = [row for row in texts if 2 * sum(map(bool, row)) > fullest]
        self._columns = [_Habit(cells) for cells in zip_longest(*texts, fillvalue="")]

    def compare(self, row: Sequence[Any]) -> Likeness:
        texts = _texts(row) + [""] * len(self._columns)
        sorts = Counter(map(_Habit.sort, self._columns, texts))
        return Likeness(*(sorts[sort] for sort in Likeness._fields))


class _Habit:
    def __init__(self, cells: Sequence[str]) -> None:
        filled = [cell for cell in cells if cell]
        self._seen = set(filled)
        self._is_full = len(filled) == len(cells)
        self._is_measured = 2 * sum(map(is_quantity, filled)) > len(filled)
        self._repeats = len(filled) >= 2 * len(self._seen) > 0
        self._spaces = max((cell.count(" ") for cell in filled), default=0)
        is_terse = len(filled) > 3 or (bool(filled) and not self._spaces)
        self._is_coded = is_terse and all(map(_DIGIT.search, filled))  # as ids like P17 are
        self._most_spaces = 2 * self._spaces + 1 if len(filled) > 3 else math.inf
        self._is_plain = bool(filled) and not any(map(_REMARK.search, filled))

    def sort(self, cell: str) -> str | None:
        """The field of `Likeness` that this cell counts towards."""
        if not cell:
            return "lacking" if self._is_full else None
        if cell in self._seen or (self._is_measured and is_quantity(cell)):
            return "usual"
        if self._is_measured:
            return "strange"
        if self._is_coded:
            is_code = _DIGIT.search(cell) and cell.count(" ") <= self._spaces
            return "usual" if is_code else "strange"
        if (self._is_plain and _REMARK.search(cell)) or cell.count(" ") > self._most_spaces:
            return "wordy"
        return "new" if self._repeats else "neutral"


def _texts(row: Sequence[Any]) -> list[str]:
    texts = (fold(str(cell)[:200]) for cell in row[:_COLUMNS])
    return ["" if text in GAPS_AMONG_QUANTITIES else text for text in texts]
