"""What the training table taught us about its columns, and rows read accordingly."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.cells import Kind, amounts, categories, kind_of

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
    """Rows as `Layout.numeric` amounts with NaN for gaps, and `Layout.categorical` level codes."""

    amounts: FloatArray
    codes: IntArray

    def take(self, rows: Any) -> "Cells":
        return Cells(self.amounts[rows], self.codes[rows])


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns, in the table's order."""

    columns: tuple[Column, ...]

    @classmethod
    def of(cls, frame: pd.DataFrame, kinds: list[Kind] | None = None) -> Self:
        """Learn the levels of a frame's categories, and its columns' kinds unless given."""
        columns = []
        for position, (name, values) in enumerate(frame.items()):
            kind = kinds[position] if kinds else kind_of(values)
            if not kinds and _is_id(str(name), values, kind):
                kind = "id"
            names = set(categories(values)[1]) if kind == "category" else set()
            levels = tuple(sorted(names, key=lambda level: (level is None, level)))
            columns.append(Column(position, str(name), kind, levels))
        return cls(tuple(columns))

    def without(self, name: str | None) -> Self:
        """The same layout, with this column left out like an id."""
        columns = (Column(c.position, c.name, "id") if c.name == name else c for c in self.columns)
        return type(self)(tuple(columns))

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

    def read(self, frame: pd.DataFrame) -> Cells:
        """The cells of a frame that has this layout's names."""
        block = frame[[column.name for column in self.numeric]]
        plain = zip(self.numeric, block.dtypes, strict=True)
        if all(column.kind == "number" and dtype.kind in "fiu" for column, dtype in plain):
            values = block.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            values = np.column_stack([amounts(block[c.name], c.kind) for c in self.numeric])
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
        return Cells(np.ascontiguousarray(values), codes)


def _is_id(name: str, column: pd.Series, kind: Kind) -> bool:
    """Whether nearly every row has a value of its own that is a name, and no measurement."""
    if kind != "category" and not (kind == "number" and ID_NAME.fullmatch(name)):
        return False
    n_filled = column.count()
    if n_filled < _FEWEST_IDS or (kind == "number" and (amounts(column, kind) % 1 > 0).any()):
        return False
    return bool(len(categories(column.dropna())[1]) >= 0.9 * n_filled)
