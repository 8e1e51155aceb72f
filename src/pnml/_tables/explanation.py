"""What an answer rests on: each column's part in it, and the training rows most like its row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._tables.blocks import map_blocks
from pnml._tables.offsets.source import Correction, OffsetSource, offset_parts
from pnml._tables.predictors.protocol import Predictor
from pnml._tables.rows import TrainingRows

_MOST_REFERENCE_ROWS = 500
_MOST_WITH_OFFSETS = 150  # each costs some hundred answers of the other model
_TRAINING_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False)
class Explainer:
    """Parts are measured from the mean of the training rows, or of a sample of them.

    `read` gives the cells of a frame as the predictor is given them when it answers.
    """

    training: TrainingRows
    predictor: Predictor
    source: OffsetSource | None
    read: Callable[[pd.DataFrame], Cells]

    @cached_property
    def importances(self) -> pd.Series:
        parts = self._reference_parts - self._mean_parts
        if self.training.classes is not None:
            parts = parts - parts.mean(axis=2, keepdims=True)  # only differences of logits count
        sizes = np.average(np.abs(parts).mean(axis=2), axis=0, weights=self._reference_counts)
        return (
            self._by_column(sizes[None] / (sizes.sum() or 1.0), None).iloc[0].rename("importance")
        )

    def parts(self, frame: pd.DataFrame, outputs: IntArray, n_jobs: int | None) -> pd.DataFrame:
        """Each column's part in one output for each row: the target, or a class's log-odds."""
        parts = map_blocks(self._parts, frame, self.training, n_jobs) - self._mean_parts
        own = parts[np.arange(len(parts)), :, outputs]
        if self.training.classes is not None:
            own = own - (parts.sum(axis=2) - own) / (parts.shape[2] - 1)
        return self._by_column(own, frame.index)

    def neighbours(self, frame: pd.DataFrame, n_rows: int) -> tuple[IntArray, FloatArray]:
        """The training rows nearest to each row, and their distances. Two typical rows have 1."""
        training, features = self.training, self.predictor.features
        new = map_blocks(lambda block: features(self.read(block)), frame, training)
        found, distances = [], []
        for start in range(0, len(training.counts), _TRAINING_ROWS_AT_ONCE):
            known = features(training.cells.take(slice(start, start + _TRAINING_ROWS_AT_ONCE)))
            search = NearestNeighbors(n_neighbors=min(n_rows, len(known)), algorithm="brute")
            lengths, places = search.fit(known).kneighbors(new)
            found.append(start + places)
            distances.append(lengths)
        best = np.argsort(np.hstack(distances), axis=1, kind="stable")[:, :n_rows]
        typical = np.sqrt(2 * features(training.cells.take(self._reference)).var(axis=0).sum())
        nearest = np.take_along_axis(np.hstack(distances), best, axis=1) / (typical or 1.0)
        return np.take_along_axis(np.hstack(found), best, axis=1), nearest

    @cached_property
    def _reference(self) -> IntArray:
        shuffled = np.random.default_rng(0).permutation(len(self.training.counts))
        return shuffled[: _MOST_REFERENCE_ROWS if self.source is None else _MOST_WITH_OFFSETS]

    @property
    def _reference_counts(self) -> IntArray:
        return self.training.counts[self._reference]

    @cached_property
    def _reference_parts(self) -> FloatArray:
        frame = self.training.frame.iloc[self._reference]
        parts: FloatArray = map_blocks(self._parts, frame, self.training)
        return parts

    @cached_property
    def _mean_parts(self) -> FloatArray:
        mean: FloatArray = np.average(self._reference_parts, axis=0, weights=self._reference_counts)
        return mean

    def _parts(self, block: pd.DataFrame) -> FloatArray:
        cells, predictor = self.read(block), self.predictor
        if self.source is None:
            return predictor.parts(cells)
        of_offset = offset_parts(self.source, block, self.training, self._read_names)
        return cast(Correction, predictor).parts(cells, of_offset)

    @property
    def _read_names(self) -> list[str]:
        layout = self.training.layout
        return [column.name for column in (*layout.numeric, *layout.categorical)]

    def _by_column(self, values: FloatArray, index: pd.Index | None) -> pd.DataFrame:
        """Values for the columns of `Cells`, under all the table's names. An id gets 0."""
        layout = self.training.layout
        names = [column.name for column in layout.columns]
        return pd.DataFrame(values, index, self._read_names).reindex(columns=names, fill_value=0.0)
