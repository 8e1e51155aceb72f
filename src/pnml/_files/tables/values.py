"""Turning cells into values of a known kind, or saying which cell will not go."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pnml._core.arrays import BoolArray, FloatArray
from pnml._features.layout import Column
from pnml._files.tables import limits
from pnml._files.tables.cells import FileColumn
from pnml._files.tables.conventions import Conventions
from pnml._files.tables.quantities import (
    CONVENTIONS,
    FAILED_NUMBER,
    FIRST_SHORT_YEAR,
    MAYBE_NEGATIVE,
    READERS,
    has_short_year,
    read_number,
    symbol_of,
)
from pnml._files.tables.schema import Notation
from pnml._files.tables.source import Source
from pnml._files.words import GAPS, counted, fold, tidy

_INFINITIES = ("inf", "+inf", "-inf")


class Converter:
    """Converts the blocks of one file."""

    def __init__(
        self,
        source: Source,
        delimiter: str | None,
        notations: Mapping[str, Notation],
        *,
        training: bool,
    ) -> None:
        self._source, self._training = source, training
        self.conventions = Conventions(source, delimiter, notations)
        self._quantities: list[tuple[Column, FileColumn]] = []  # of the present block

    def convert(self, pairs: Sequence[tuple[Column, FileColumn]]) -> dict[str, Any]:
        """The values of each column, by its name."""
        self.conventions.observe(pairs)
        self._quantities = [(column, cells) for column, cells in pairs if column.kind in READERS]
        return {column.name: self._convert(column, cells) for column, cells in pairs}

    def _convert(self, column: Column, cells: FileColumn) -> Any:
        if column.kind == "duration":
            return self._durations(column, cells)
        if column.kind not in CONVENTIONS:
            return _categories(column, cells, self.conventions.known[column.name].as_typed)
        if cells.stored_kind == column.kind == "number":
            return _stored_numbers(cells)
        if cells.stored_kind == column.kind:
            return cells.array.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
        if self.conventions.is_plain(column, cells):
            self.conventions.learn(column, convention=".")
            return cells.plain_numbers
        self._refuse_strangers(column, cells)
        if column.kind == "number":
            self.conventions.learn(column, symbol=self._symbol(column, cells))
        values = self.conventions.settle(column, cells)
        if column.kind == "number":
            return _without_codes(cells, values)[cells.codes]
        if cells.day_zero and (cells.stored or cells.stored_kind) and cells.filled.any():
            cells.note("reading numbers among the dates as the sheet's dates.")
        if any(map(has_short_year, cells.texts)):
            cells.note(f"reading two-digit years as {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}.")
        return np.round(values * 1e6).astype("datetime64[us]")[cells.codes]

    def _durations(self, column: Column, cells: FileColumn) -> Any:
        if pa.types.is_duration(cells.array.type):
            return cells.array.to_numpy(zero_copy_only=False)
        self._refuse_strangers(column, cells)
        if any(text.count(":") == 1 for text in cells.texts):
            cells.note("reading durations such as 1:30 as hours and minutes.")
        return np.round(cells.readings("duration")[cells.codes, 0] * 1e6).astype("timedelta64[us]")

    def _refuse_strangers(self, column: Column, cells: FileColumn) -> None:
        strange = cells.filled & ~cells.fitting(column.kind)
        if not strange.any():
            return
        row, text = cells.first(strange)
        others = int(cells.counts[strange].sum()) - 1
        more = f" ({counted(others, 'more such cell')} below)" if others else ""
        like = "" if self._training else ", as this column was in training"
        remedy = f"Correct it, or read it as a gap with --missing {shlex.quote(text)}"
        if MAYBE_NEGATIVE.fullmatch(text):
            remedy = "If it is negative, write it with a minus sign in front"
        if self._training:
            remedy += f", or read the column as categories with --text {shlex.quote(column.name)}"
        problem = f"is not a {column.kind}{like}{more}. {remedy}."
        place = cells.rows.searchsorted(row)
        fits = [other.fitting(its.kind)[other.codes[place]] for its, other in self._quantities[:20]]
        is_record = FAILED_NUMBER.fullmatch(text) or 2 * sum(fits) >= len(fits)
        if not (is_record or self._source.is_parquet):
            problem += _bounds_advice(cells, strange[cells.codes])
        cells.refuse(strange, problem)

    def _symbol(self, column: Column, cells: FileColumn) -> str:
        """The sign that the numbers share. 12% beside 12, or $ beside €, has no safe reading."""
        symbols = np.array([symbol_of(text) for text in cells.texts], dtype=str)
        marked = symbols[cells.filled & (symbols != "")]
        known = self.conventions.known[column.name].symbol
        symbol = known or (str(marked[0]) if len(marked) else "")
        odd = cells.filled & (symbols != symbol) & ((symbols != "") | (symbol == "%"))
        cells.refuse(odd, f"stands among numbers marked {symbol}. Use one unit for all.")
        if symbol == "%" and not known:
            cells.note("reading percentages as fractions, so 12% is 0.12.")
        return symbol


def _categories(column: Column, cells: FileColumn, as_typed: bool) -> Any:
    """The cells as text, each known category in the spelling that the model has for it."""
    levels = [level for level in column.levels if level is not None]
    # A model from Python may know categories that differ only in their letter case.
    as_typed = as_typed or len(set(map(str.casefold, levels))) < len(levels)
    key = tidy if as_typed else fold
    known, exact = {key(level): level for level in levels}, set(levels)
    gaps = cells.gaps([""] if as_typed else GAPS)
    spellings = [
        text if text in exact else known.get(key(text), None if fold(text) in gaps else text)
        for text in cells.texts
    ]
    codes, categories = pd.factorize(np.array(spellings, dtype=object))
    return pd.Categorical.from_codes(codes[cells.codes], categories)


def _bounds_advice(cells: FileColumn, strange: BoolArray) -> str:
    """How to leave out the first `strange` row, if it may be a caption or stand below the table."""
    position, rows = int(strange.argmax()), cells.rows
    if position < 3 and rows[0] <= limits.ROWS_ABOVE_HEADER + 2 and not strange[position:].all():
        return cells.source.bounds_advice(rows[position + strange[position:].argmin()], 0)
    near = rows[max(0, position - 5) : position + 1]
    before_blank = near[:-1][np.diff(near) > 1]
    if len(before_blank) or (position > 0 and len(rows) - position <= 30):
        return cells.source.bounds_advice(None, [near[-2], *before_blank][-1])
    return ""


def _without_codes(cells: FileColumn, numbers: FloatArray) -> FloatArray:
    """A number in --missing is a gap however it is written: -999 is also -999.000."""
    for text in cells.missing:
        point, comma = (float(text),) * 2 if text.lower() in _INFINITIES else read_number(text)
        numbers = np.where(numbers == (comma if np.isnan(point) else point), np.nan, numbers)
    return numbers


def _stored_numbers(cells: FileColumn) -> FloatArray:
    numbers = _without_codes(cells, cells.stored_numbers())
    infinite = np.flatnonzero(np.isinf(numbers))
    if len(infinite):
        value = numbers[infinite[0]]
        problem = f"{value} is not a usable number. Read it as a gap with --missing={value}."
        raise cells.source.fault(problem, row=int(cells.rows[infinite[0]]), column=cells.name)
    return numbers
