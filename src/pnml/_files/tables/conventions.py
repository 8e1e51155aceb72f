"""Which decimal mark, and which order of day and month, the columns of a file follow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from pnml._core.arrays import BoolArray, FloatArray
from pnml._features.layout import Column
from pnml._files.tables.cells import FileColumn
from pnml._files.tables.quantities import CONVENTIONS
from pnml._files.tables.schema import Notation
from pnml._files.tables.source import Source

_FLAGS = {"number": "--decimal", "date": "--dates"}


class Conventions:
    """Weighs what one file's cells have shown so far, the user's options and the training file."""

    def __init__(self, source: Source, delimiter: str | None, notations: Mapping[str, Notation]):
        self._source, self._delimiter = source, delimiter
        self.known = defaultdict(Notation, notations)
        self.learned = defaultdict(Notation, notations)  # with what this file's cells have added
        self._shown: dict[str, set[str]] = defaultdict(set)  # by column
        self._in_block: dict[str, set[str]] = {}  # by kind, in any column
        self._applied: dict[str, str] = {}  # to cells that could be read either way

    def observe(self, pairs: Sequence[tuple[Column, FileColumn]]) -> None:
        """Take note of the cells of a block that fit only one convention."""
        self._in_block = {kind: set() for kind in CONVENTIONS}
        for column, cells in pairs:
            if self.is_plain(column, cells):
                self._shown[column.name].add(".")
            elif column.kind in CONVENTIONS and cells.stored_kind != column.kind:
                fits = np.isfinite(cells.readings(column.kind))
                only = np.asarray((fits & ~fits[:, ::-1]).any(axis=0))
                self._shown[column.name].update(compress(CONVENTIONS[column.kind], only))
            else:
                continue
            self._in_block[column.kind] |= self._shown[column.name]

    def is_plain(self, column: Column, cells: FileColumn) -> bool:
        """Whether `cells.plain_numbers` are the column's values."""
        commas = "," in self._shown[column.name] or self._applied.get(column.name) == ","
        simple = column.kind == "number" and not self.known[column.name].symbol and not commas
        return simple and cells.plain_numbers is not None

    def learn(self, column: Column, **facts: Any) -> None:
        self.learned[column.name] = replace(self.learned[column.name], **facts)

    def settle(self, column: Column, cells: FileColumn) -> FloatArray:
        """The value of each distinct cell, under the one convention that the evidence allows."""
        both, conventions = cells.readings(column.kind), CONVENTIONS[column.kind]
        fits, in_file = np.isfinite(both), self._in_block[column.kind]
        doubtful = fits.all(axis=1) & (both[:, 0] != both[:, 1])
        given = self._given(column, cells, doubtful, in_file)
        shown, flag = self._shown[column.name] or in_file, _FLAGS[column.kind]
        if given:
            misfits = cells.filled & ~fits[:, conventions.index(given)]
            cells.refuse(misfits, f"does not fit {flag} {given!r}.")
            convention: str | None = given
        elif shown:
            convention = next(iter(shown)) if len(shown) == 1 else None
        else:
            convention = self._presume(column, cells, doubtful)

        # This block may show that an earlier one was misread.
        if (applied := self._applied.get(column.name)) and convention != applied:
            cells.refuse(
                cells.filled & ~fits[:, conventions.index(applied)],
                f"does not fit {flag} {applied}, by which the rows above were read. "
                f"Pass the {flag} that is right.",
            )
        if convention and doubtful.any():
            self._applied[column.name] = convention
        if convention is None or convention not in conventions:
            self._refuse_doubt(column, cells, doubtful)
            return np.fmax(both[:, 0], both[:, 1])
        chosen = conventions.index(convention)
        grouped = False
        if column.kind == "number":
            # "1,234" is a thousand only beside cells that can be nothing else, as "1,234.5".
            mark = conventions[1 - chosen]
            written = [mark in text and text not in cells.stored for text in cells.texts]
            marked = fits[:, chosen] & np.array(written, dtype=bool)
            notation = self.known[column.name]
            known = notation.grouped and notation.convention == convention
            if not (given or known or (marked & ~doubtful).any()):
                self._refuse_doubt(column, cells, marked)
            grouped = bool(marked.any())
        if "," in self._shown[column.name] and not given:
            self._source.note("reading a comma in a number as a decimal mark.")
        if column.kind == "date" and doubtful.any() and not given:
            cells.note(f"reading dates as {convention}; --dates changes that.")
        self.learn(column, convention=convention, grouped=grouped)
        return np.where(fits[:, chosen], both[:, chosen], both[:, 1 - chosen])

    def _given(
        self, column: Column, cells: FileColumn, doubtful: BoolArray, in_file: set[str]
    ) -> str | None:
        """The user's convention, unless this file plainly has the other and it was for its pair."""
        given = self._source.decimal if column.kind == "number" else self._source.dates
        if not given or self._source.role == "alone" or not in_file or given in in_file:
            return given
        if any(given in cells.texts[position] for position in np.flatnonzero(doubtful)):
            return given
        flag = _FLAGS[column.kind]
        self._source.note(f"{flag} {given} does not fit this file, so it is not used.")
        return None

    def _presume(self, column: Column, cells: FileColumn, doubtful: BoolArray) -> str | None:
        """The convention where no cell of the file shows one."""
        known = self.known[column.name]
        points = doubtful.any() and all("." in cells.texts[n] for n in np.flatnonzero(doubtful))
        if points and column.kind == "date":
            return known.convention or "day-first"  # nobody writes the month first with points
        # Semicolons are the mark of a country where 1.234 may well be a thousand.
        if points and not known.grouped and self._delimiter != ";":
            return "."
        return known.convention

    def _refuse_doubt(self, column: Column, cells: FileColumn, doubtful: BoolArray) -> None:
        if not doubtful.any():
            return
        first, second = cells.readings(column.kind)[doubtful.argmax()]
        if column.kind == "number":
            choices = f"{first:g} (pass --decimal .) or {second:g} (pass --decimal ,)"
        else:
            day, month = (f"{pd.Timestamp(value, unit='s'):%d %B %Y}" for value in (first, second))
            choices = f"{day} (pass --dates day-first) or {month} (pass --dates month-first)"
        cells.refuse(doubtful, f"is ambiguous: it could be {choices}.")
