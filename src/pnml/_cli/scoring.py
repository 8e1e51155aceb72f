"""Blocks of new rows become blocks of results, in this process."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import config_context

from pnml._cli.model import FileModel
from pnml._files.tables.new_rows import read_new
from pnml._files.tables.reading import TypedRows
from pnml._files.tables.source import Source
from pnml._tables.drift import DriftTally

_WORKING_MEGABYTES = 128
# Refits cost about rows x training cells x classes. A step of this size takes some seconds.
_STEP_WORK = 2 * 10**9
_FEWEST_STEP_ROWS = 100
_MOST_STEP_RESULTS = 2 * 10**6


@dataclass(frozen=True)
class Scored:
    """The ids and results of a block, indexed by the rows' numbers in their file.

    `tally` is what the test for drift needs of the block.
    """

    ids: pd.DataFrame
    results: pd.DataFrame
    gaps: int
    tally: DriftTally | None


@dataclass(frozen=True)
class Scoring:
    blocks: Iterator[Scored]
    length: int | None


@contextmanager
def score_here(model: FileModel, source: Source, ids: list[str]) -> Iterator[Scoring]:
    with read_new(source, model.schema, ids=ids) as new:
        model.finish()
        scored = (part for rows in new.blocks for part in score(model, source, rows))
        yield Scoring(scored, new.length)


def score(model: FileModel, source: Source, rows: TypedRows) -> Iterator[Scored]:
    """Results for one block, in steps that are short enough for a progress bar."""
    step = _rows_per_step(model)
    for start in range(0, len(rows.features), step):
        features = rows.features.iloc[start : start + step]
        gaps = features.isna().to_numpy()
        refuse_gaps(model, source, features)
        with config_context(working_memory=_WORKING_MEGABYTES):
            results = model.estimator.assess(as_fitted(model, features)).to_frame()
        results.index = features.index
        tally = None
        if model.gives_verdicts:
            named = model.estimator._matched(as_fitted(model, features))
            tally = model.estimator._table.drift_baseline.tally(named)
        yield Scored(rows.ids.iloc[start : start + step], results, int(gaps.sum()), tally)


def refuse_gaps(model: FileModel, source: Source, features: pd.DataFrame) -> None:
    if not model.gives_verdicts:
        for row, column in np.argwhere(features.isna().to_numpy())[:1]:
            problem = "the cell is a gap, which only a model from 'pnml fit' can take."
            raise source.fault(problem, row=features.index[row], column=features.columns[column])


def as_fitted(model: FileModel, features: pd.DataFrame) -> pd.DataFrame:
    """A model that was fitted without names must not be given the file's."""
    named = hasattr(model.estimator, "feature_names_in_")
    return features if named else features.set_axis(range(features.shape[1]), axis=1)


def _rows_per_step(model: FileModel) -> int:
    classes = len(getattr(model.estimator, "classes_", [None]))
    training_rows = len(model.estimator._table.y) if model.gives_verdicts else 1000
    row_work = training_rows * len(model.schema.columns) * classes
    return max(_FEWEST_STEP_ROWS, min(_STEP_WORK // row_work, _MOST_STEP_RESULTS // classes))
