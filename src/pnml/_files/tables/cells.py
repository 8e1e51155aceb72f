"""Untyped cells. A column is held as its distinct spellings, so that each is read once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pnml._core.arrays import BoolArray, FloatArray
from pnml._files.tables import limits
from pnml._files.tables.quantities import GROUPED_BY_POINT, NEITHER, PLAIN, read_date, read_number
from pnml._files.tables.source import Source
from pnml._files.words import GAPS_AMONG_QUANTITIES, fold, tidy


@dataclass(frozen=True)
class Block:
    """Arrow arrays by column name, and the row of the file that each entry came from."""

    columns: dict[str, Any]
    rows: NDArray[np.int64]
    stored_numbers: dict[str, frozenset[str]] = field(default_factory=dict)

    def cells(self, source: Source, name: str) -> FileColumn:
        stored = self.stored_numbers.get(name, frozenset())
        return FileColumn(source, name, self.columns[name], self.rows, stored)

    def keep(self, mask: BoolArray) -> Block:
        columns = {name: cells.filter(mask) for name, cells in self.columns.items()}
        return Block(columns, self.rows[mask], self.stored_numbers)


@dataclass
class FileColumn:
    """The cells of one column, and where they came from."""

    source: Source
    name: str
    array: Any
    rows: NDArray[np.int64]
    # Texts that a workbook held as numbers among words, which no decimal mark can change.
    stored_numbers: frozenset[str]
    _readings: dict[str, FloatArray] = field(default_factory=dict)

    @property
    def stored_kind(self) -> str | None:
        """The kind that the file's format gives this column. None where it is only text."""
        stored, types = self.array.type, pa.types
        if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored):
            return "number"
        return "date" if types.is_timestamp(stored) or types.is_date(stored) else None

    def as_text(self) -> Any:
        """An Arrow array of strings, with no nulls."""
        if pa.types.is_floating(self.array.type):
            # Arrow would write a long whole number, such as an id, with an exponent.
            numbers = self.array.to_pylist()
            return pa.array(["" if n is None else repr(n).removesuffix(".0") for n in numbers])
        if pa.types.is_boolean(self.array.type):  # as a workbook's are, and not in lower case
            return pc.if_else(self.array, "True", "False").fill_null("")
        try:
            text = self.array.cast(pa.large_string()).fill_null("")
        except pa.ArrowException as error:
            problem = f"it holds {self.array.type}, not numbers, dates or text. "
            problem += "Convert it, or leave it out of training with --drop."
            raise self.source.fault(problem, column=self.name) from error
        too_long = np.asarray(pc.utf8_length(text)) > limits.CELL_CHARACTERS
        if too_long.any():
            problem = f"the cell is longer than the limit of {limits.CELL_CHARACTERS:,} characters."
            raise self.source.fault(problem, row=self.rows[too_long.argmax()], column=self.name)
        return text

    @cached_property
    def plain_numbers(self) -> FloatArray | None:
        """A shortcut for the commonest large column: decimals, as a program prints them.

        None unless some cell proves that the point is a decimal mark, and no option is in play.
        """
        if self.stored_kind or self.stored_numbers or self.source.missing or self.source.decimal:
            return None
        text = self.as_text()
        text = pc.if_else(pc.is_in(text, pa.array(["", "NA", "NaN", "nan"])), None, text)
        if not pc.all(pc.match_substring_regex(text, PLAIN)).as_py():
            return None
        doubtful = pc.match_substring_regex(text, GROUPED_BY_POINT)
        if not pc.any(pc.and_not(pc.match_substring(text, "."), doubtful)).as_py():
            return None
        numbers = np.array(text.cast(pa.float64()), dtype=float)
        return None if np.isinf(numbers).any() else numbers

    @cached_property
    def _encoded(self) -> Any:
        return self.as_text().dictionary_encode()

    @cached_property
    def texts(self) -> list[str]:
        """The distinct cells, in order of first appearance."""
        return [tidy(text) for text in self._encoded.dictionary.to_pylist()]

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        """For each row, the position of its cell in `texts`."""
        return np.asarray(self._encoded.indices, dtype=np.intp)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def filled(self) -> BoolArray:
        """Which of `texts` say something, if the column is one of numbers or dates."""
        gaps = self.gaps(GAPS_AMONG_QUANTITIES)
        return np.array([text.casefold() not in gaps for text in self.texts], dtype=bool)

    def gaps(self, usual: Iterable[str]) -> set[str]:
        """The usual spellings of a missing value, and the user's own."""
        own = self.source.missing
        return {*usual, *map(fold, own), *(tidy(text).casefold() for text in own)}

    def readings(self, kind: str) -> FloatArray:
        """The value of each of `texts` under both conventions, of shape (texts, 2)."""
        if kind not in self._readings:
            read = self._read_number if kind == "number" else read_date
            pairs = zip(self.texts, self.filled, strict=True)
            values = [read(text) if filled else NEITHER for text, filled in pairs]
            self._readings[kind] = np.array(values, dtype=float).reshape(-1, 2)
        return self._readings[kind]

    def _read_number(self, text: str) -> tuple[float, float]:
        return (float(text),) * 2 if text in self.stored_numbers else read_number(text)

    def fitting(self, kind: str) -> BoolArray:
        """Which of `texts` can be read as this kind."""
        return np.asarray(np.isfinite(self.readings(kind)).any(axis=1))

    def first(self, mask: BoolArray) -> tuple[int, str]:
        """The row and the text of the first cell that `mask` picks from `texts`."""
        position = int(mask[self.codes].argmax())
        return int(self.rows[position]), self.texts[self.codes[position]]
