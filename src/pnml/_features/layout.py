"""What the training table taught us about its columns, and rows read accordingly."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.cells import Kind, amounts, categories, kind_of
from pnml._features.text.encoder import SentenceVectors
from pnml._features.text.reading import Text, fingerprints, is_text, strings

UNSEEN = -1
_LARGEST = 1e100  # squares of larger values overflow
_FEWEST_IDS = 10
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid)|id[\W_].*|index|row[\W_]?(names?|number)?|unnamed: \d+)"
    r"|(?i:(patient|subject|participant|record|case|sample)[\W_]?(no|nr|num|number)?\.?|mrn)"
    r"|.*[a-z](Id|ID)"
)


class Column(NamedTuple):
    """`levels` are a category's values in training, sorted, with None for the gap."""

    position: int
    name: str
    kind: Kind
    levels: tuple[str | None, ...] = ()


class Cells(NamedTuple):
    """Rows as `Layout.numeric` amounts with NaN for gaps, and `Layout.categorical` level codes.

    A column of free text has a place among the amounts, where its `fingerprints` stand for it.
    """

    amounts: FloatArray
    codes: IntArray
    texts: tuple[Text, ...] = ()

    def take(self, rows: Any) -> "Cells":
        texts = tuple(text.take(rows) for text in self.texts)
        return Cells(self.amounts[rows], self.codes[rows], texts)

    def text_at(self, place: int) -> Text:
        return next(text for text in self.texts if text.place == place)


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns, in the table's order, and the vectors of their texts if there is an encoder."""

    columns: tuple[Column, ...]
    sentences: SentenceVectors | None = None

    @classmethod
    def of(
        cls, frame: pd.DataFrame, kinds: list[Kind] | None = None, *, reads_text: bool = True
    ) -> Self:
        """Learn the levels of a frame's categories, and its columns' kinds unless given."""
        columns = []
        for position, (name, values) in enumerate(frame.items()):
            kind = kinds[position] if kinds else kind_of(values)
            if not kinds and reads_text and _is_text(str(name), values, kind):
                kind = "text"
            elif not kinds and _is_id(str(name), values, kind):
                kind = "id"
            names = set(categories(values)[1]) if kind == "category" else set()
            levels = tuple(sorted(names, key=lambda level: (level is None, level)))
            columns.append(Column(position, str(name), kind, levels))
        return cls(tuple(columns))

    def without(self, name: str | None) -> Self:
        """The same layout, with this column left out like an id."""
        columns = (Column(c.position, c.name, "id") if c.name == name else c for c in self.columns)
        return replace(self, columns=tuple(columns))

    @cached_property
    def used(self) -> list[Column]:
        """All but the ids, by name, so that not even rounding depends on the table's order."""
        kept = [column for column in self.columns if column.kind != "id"]
        return sorted(kept, key=lambda column: column.name)

    @cached_property
    def numeric(self) -> list[Column]:
        return [column for column in self.used if column.kind != "category"]

    @cached_property
    def categorical(self) -> list[Column]:
        return [column for column in self.used if column.kind == "category"]

    @property
    def without_encoder(self) -> Self:
        """For readers that need no vectors of texts, which are slow to get."""
        return self if self.sentences is None else replace(self, sentences=None)

    def all_texts(self, frame: pd.DataFrame) -> LabelArray:
        """The cells of every column of free text, end to end."""
        found = [strings(frame[column.name]) for column in self.used if column.kind == "text"]
        return np.concatenate([np.empty(0, dtype=object), *found])

    def read(self, frame: pd.DataFrame) -> Cells:
        """The cells of a frame that has this layout's names."""
        block = frame[[column.name for column in self.numeric]]
        texts = tuple(
            self._text(place, block[column.name])
            for place, column in enumerate(self.numeric)
            if column.kind == "text"
        )
        plain = zip(self.numeric, block.dtypes, strict=True)
        if all(column.kind == "number" and dtype.kind in "fiu" for column, dtype in plain):
            values = block.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            marks = {text.place: fingerprints(text.strings) for text in texts}
            values = np.column_stack(
                [
                    marks[place] if place in marks else amounts(block[column.name], column.kind)
                    for place, column in enumerate(self.numeric)
                ]
            )
        for row, place in np.argwhere(np.abs(values) > _LARGEST)[:1]:
            raise ValueError(
                f"Column {self.numeric[place].name!r} has {values[row, place]:g} in row "
                f"{frame.index[row]}, which is too large to compute with. Correct it, or make it "
                "a gap (NaN)."
            )
        codes = np.empty((len(frame), len(self.categorical)), dtype=np.intp)
        for place, column in enumerate(self.categorical):
            positions, names = categories(frame[column.name])
            known = {level: code for code, level in enumerate(column.levels)}
            codes[:, place] = np.array([known.get(name, UNSEEN) for name in names])[positions]
        return Cells(np.ascontiguousarray(values), codes, texts)

    def _text(self, place: int, column: pd.Series) -> Text:
        found = strings(column)
        if self.sentences is None:
            return Text(place, found, np.empty((len(found), 0)))
        return Text(place, found, self.sentences.of(found))


def _is_text(name: str, column: pd.Series, kind: Kind) -> bool:
    return kind == "category" and not ID_NAME.fullmatch(name) and is_text(column)


def _is_id(name: str, column: pd.Series, kind: Kind) -> bool:
    """Whether nearly every row has a value of its own that is a name, and no measurement."""
    if kind != "category" and not (kind == "number" and ID_NAME.fullmatch(name)):
        return False
    n_filled = column.count()
    if n_filled < _FEWEST_IDS or (kind == "number" and (amounts(column, kind) % 1 > 0).any()):
        return False
    return bool(len(categories(column.dropna())[1]) >= 0.9 * n_filled)
