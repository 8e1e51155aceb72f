"""What a fitted table asks of the model behind its offsets."""

from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from pnml._core.arrays import FloatArray
from pnml._features.layout import Cells
from pnml._tables.rows import TrainingRows
from pnml._tables.shapley import shapley_parts

_MOST_STARTS = 1000


class OffsetSource(Protocol):
    name: ClassVar[str]

    def offsets(self, frame: pd.DataFrame, cells: Cells) -> FloatArray:
        """Log-probabilities of shape (rows, classes), or predictions. Both hold the same rows."""

    def state(self) -> dict[str, Any]:
        """All but a user's model, as data."""


class OffsetParts(NamedTuple):
    """Some rows' offsets, and each column's part in them, of shape (rows, columns, outputs)."""

    values: FloatArray
    parts: FloatArray


class Correction(Protocol):
    """What a `Predictor` that takes offsets can do besides."""

    @property
    def uses_offset(self) -> bool:
        """False if the fit was free to drop the offset, and did."""

    def parts(self, cells: Cells, offset: OffsetParts | None = None) -> FloatArray:
        """Each column's part in the whole scores, the offset included."""


def offset_parts(
    source: OffsetSource, frame: pd.DataFrame, training: TrainingRows, names: list[str]
) -> OffsetParts:
    """Shapley values of the columns `names`.

    A user's model takes the cells as they were given. So the paths are walked on row numbers, and
    each step looks its cells up in the new rows and some training rows, stacked.
    """
    layout, n_rows = training.layout, len(frame)
    starts = training.frame.iloc[
        np.random.default_rng(0).permutation(len(training.frame))[:_MOST_STARTS]
    ]
    stacked = [_stacked(frame[name], starts[name]) for name in names]

    def numbered(first: int, count: int) -> Cells:
        numbers = np.arange(first, first + count)[:, None].repeat(len(names), axis=1)
        return Cells(np.empty((count, 0)), numbers)

    def scores(mixed: Cells) -> FloatArray:
        rows = frame.iloc[np.arange(len(mixed.codes)) % n_rows].reset_index(drop=True)
        for name, values, numbers in zip(names, stacked, mixed.codes.T, strict=True):
            rows[name] = values.iloc[numbers].reset_index(drop=True)
        return source.offsets(rows, layout.read(rows)).reshape(len(rows), -1)

    parts = shapley_parts(scores, numbered(0, n_rows), numbered(n_rows, len(starts)))
    return OffsetParts(source.offsets(frame, layout.read(frame)), parts)


def _stacked(new: pd.Series, known: pd.Series) -> pd.Series:
    are_categorical = all(isinstance(part.dtype, pd.CategoricalDtype) for part in (new, known))
    if are_categorical and new.dtype != known.dtype:  # or they would be joined as plain text
        return pd.Series(union_categoricals([new, known], ignore_order=True))
    return pd.concat([new, known], ignore_index=True)
