"""Untyped cells. A column is held as its distinct spellings, so that each is read once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pnml._core.arrays import BoolArray, FloatArray
from pnml._files.tables import limits
from pnml._files.tables.quantities import GROUPED_BY_POINT, NEITHER, PLAIN, READERS, Pair
from pnml._files.tables.source import Source
from pnml._files.words import GAPS, GAPS_AMONG_QUANTITIES, fold, quote, tidy

# A workbook's dates from 1927 to 2119. A smaller number is more likely a year or a code.
_DAY_NUMBERS = (10_000, 80_000)


@dataclass(frozen=True)
class Block:
    """Arrow arrays by column name, and the row of the file that each entry came from."""

    columns: dict[str, Any]
    rows: NDArray[np.int64]
    # A workbook's numbers among words, by column and text. No decimal mark changes them.
    stored: dict[str, dict[str, float]] = field(default_factory=dict)
    day_zero: datetime | None = None
    timed: frozenset[str] = frozenset()  # the columns in which a workbook held durations

    def cells(self, source: Source, name: str) -> FileColumn:
        held = self.stored.get(name, {}), self.day_zero, name in self.timed
        return FileColumn(source, name, self.columns[name], self.rows, *held)

    def keep(self, mask: BoolArray) -> Block:
        columns = {name: cells.filter(mask) for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[mask])

    @staticmethod
    def join(blocks: Sequence[Block]) -> Block:
        if len(blocks) == 1:
            return blocks[0]
        tables = [pa.table(block.columns) for block in blocks]
        table = pa.concat_tables(tables, promote_options="permissive")
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        return Block(columns, np.concatenate([block.rows for block in blocks]))


@dataclass
class FileColumn:
    """The cells of one column, and where they came from."""

    source: Source
    name: str
    array: Any
    rows: NDArray[np.int64]
    stored: dict[str, float]
    day_zero: datetime | None
    is_timed: bool
    _readings: dict[str, FloatArray] = field(default_factory=dict)

    @property
    def stored_kind(self) -> str | None:
        """The kind that the file's format gives this column. None where it is only text."""
        stored, types = self.array.type, pa.types
        numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_duration)
        if any(is_of_type(stored) for is_of_type in numeric):
            return "number"
        return "date" if types.is_timestamp(stored) or types.is_date(stored) else None

    def stored_numbers(self) -> FloatArray:
        """A column of stored numbers. Durations are seconds, whatever unit they were stored in."""
        if pa.types.is_duration(self.array.type):
            return np.asarray(self.array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
        return np.array(self.array.cast(pa.float64(), safe=False), dtype=float)

    @cached_property
    def _encoded(self) -> tuple[Any, NDArray[np.intp]]:
        """The distinct cells as Arrow strings, in order of appearance, and each row's position."""
        array, types = self.array, pa.types
        if types.is_floating(array.type) or types.is_duration(array.type):
            # Arrow would write a long whole number, such as an id, with an exponent.
            numbers = self.stored_numbers().tolist()
            array = pa.array(["" if n != n else repr(n).removesuffix(".0") for n in numbers])
        elif types.is_boolean(array.type):  # as a workbook's are, and not in lower case
            array = pc.if_else(array, "True", "False")
        try:
            if not types.is_dictionary(array.type):
                array = array.cast(pa.large_string()).dictionary_encode()
            used = array.indices.dictionary_encode(null_encoding="encode")
            texts = array.dictionary.take(used.dictionary).cast(pa.large_string()).fill_null("")
        except pa.ArrowException as error:
            problem = f"it holds {self.array.type}, not numbers, dates or text. "
            problem += "Convert it, or leave it out of training with --drop."
            raise self.source.fault(problem, column=self.name) from error
        codes = np.asarray(used.indices, dtype=np.intp)
        too_long = np.asarray(pc.utf8_length(texts)) > limits.CELL_CHARACTERS
        if too_long.any():
            raise self.source.long_cell(row=self.rows[too_long[codes].argmax()], column=self.name)
        return texts, codes

    def as_typed(self) -> Any:
        """An Arrow string for every row, without the spaces around it."""
        self.check_repeats()
        return pc.utf8_trim_whitespace(self._encoded[0]).take(self.codes).cast(pa.string())

    def check_repeats(self) -> None:
        """Refuse ids or labels that are stored once, and would fill the memory with copies."""
        size = int(np.asarray(pc.binary_length(self._encoded[0])) @ (self.counts - 1))
        if size > limits.REPEATED_BYTES and not self.source.is_text:
            problem = f"its repeats come to {size >> 20:,} MB, and the limit for ids or labels is "
            raise self.source.fault(f"{problem}{limits.REPEATED_BYTES >> 20} MB.", column=self.name)

    @cached_property
    def plain_numbers(self) -> FloatArray | None:
        """A shortcut for the commonest large column: decimals, as a program prints them.

        None unless some cell proves that the point is a decimal mark, and no option is in play.
        """
        if self.stored_kind or self.stored or self.missing or self.source.decimal:
            return None
        text = self._encoded[0]
        text = pc.if_else(pc.is_in(text, pa.array(["", "NA", "NaN", "nan"])), None, text)
        if not pc.all(pc.match_substring_regex(text, PLAIN)).as_py():
            return None
        doubtful = pc.match_substring_regex(text, GROUPED_BY_POINT)
        if not pc.any(pc.and_not(pc.match_substring(text, "."), doubtful)).as_py():
            return None
        numbers = np.array(text.cast(pa.float64()), dtype=float)
        return None if np.isinf(numbers).any() else numbers[self.codes]

    @cached_property
    def texts(self) -> list[str]:
        """The distinct cells, in order of first appearance."""
        return [tidy(text) for text in self._encoded[0].to_pylist()]

    @property
    def codes(self) -> NDArray[np.intp]:
        """For each row, the position of its cell in `texts`."""
        return self._encoded[1]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self._encoded[0]))

    @cached_property
    def filled(self) -> BoolArray:
        """Which of `texts` say something, if the column is one of numbers or dates."""
        gaps = self.gaps(GAPS_AMONG_QUANTITIES)
        return np.array([text.casefold() not in gaps for text in self.texts], dtype=bool)

    @cached_property
    def missing(self) -> list[str]:
        """What --missing names for all columns, and as COL=TEXT for this one."""
        texts, name = self.source.missing, fold(self.name)
        cuts = ((text, at) for text in texts for at, mark in enumerate(text[:200]) if mark == "=")
        return [*texts, *(text[at + 1 :] for text, at in cuts if fold(text[:at]) == name)]

    def gaps(self, usual: Iterable[str]) -> set[str]:
        """The usual spellings of a missing value, and the user's own."""
        return {*usual, *map(fold, self.missing), *(tidy(t).casefold() for t in self.missing)}

    def category_gaps(self, *, as_typed: bool) -> set[str]:
        """The same, if the column is one of categories. Beside +, a dash is a negative result."""
        return self.gaps([""] if as_typed else GAPS) - ({"-"} if "+" in self.texts else set())

    def readings(self, kind: str) -> FloatArray:
        """The value of each of `texts` under both conventions, of shape (texts, 2)."""
        if kind not in self._readings:
            is_stored = self.stored or (self.day_zero and self.stored_kind)
            pairs = zip(self.texts, self.filled, strict=True)
            read = (lambda text: self._read_stored(text, kind)) if is_stored else READERS[kind]
            values = [read(text) if filled else NEITHER for text, filled in pairs]
            self._readings[kind] = np.array(values, dtype=float).reshape(-1, 2)
        return self._readings[kind]

    def _read_stored(self, text: str, kind: str) -> Pair:
        """A workbook stores a date as a count of days, which shows if its cell loses its format."""
        number = float(text) if self.stored_kind else self.stored.get(text, np.nan)
        is_day = _DAY_NUMBERS[0] <= number < _DAY_NUMBERS[1] and text[:5].isdecimal()  # no code
        if kind == "date" and is_day and self.day_zero:
            return (self.day_zero.replace(tzinfo=UTC).timestamp() + round(number * 86400, 3),) * 2
        return (number, number) if kind == "number" and number == number else READERS[kind](text)

    def fitting(self, kind: str) -> BoolArray:
        """Which of `texts` can be read as this kind."""
        return np.asarray(np.isfinite(self.readings(kind)).any(axis=1))

    def first(self, mask: BoolArray) -> tuple[int, str]:
        """The row and the text of the first cell that `mask` picks from `texts`."""
        position = int(mask[self.codes].argmax())
        return int(self.rows[position]), self.texts[self.codes[position]]

    def refuse(self, mask: BoolArray, problem: str) -> None:
        """Stop at the first cell that `mask` picks, if any. The message starts with its text."""
        if mask.any():
            row, text = self.first(mask)
            raise self.source.fault(f"{quote(text)} {problem}", row=row, column=self.name)

    def note(self, message: str, row: int | None = None) -> None:
        self.source.note(message, row=row, column=self.name)
