"""How the linear models hold rows out. They fit the user's table in its own order, copies too."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.linear import LinearFeatures
from pnml._tables.assessment import TableAssessment
from pnml._tables.joining import joined
from pnml._tables.regression_assessment import TableRegressionAssessment
from pnml._tables.rows import TrainingRows
from pnml._validation.calibration import effective_groups
from pnml._validation.holdout import Split

_FOLDS, _FOLD_ROWS, _LARGE_TABLE = 10, 2000, 800

_Found = TypeVar("_Found", TableAssessment, TableRegressionAssessment)


def are_independent(training: TrainingRows) -> bool:
    """Whether the distinct rows have neither groups nor an order in time."""
    return not training.holdout.is_grouped and training.holdout.times is None


def has_plain_rows(training: TrainingRows) -> bool:
    """Whether any one row can be left out on its own."""
    return are_independent(training) and len(training.order) == len(training.counts)


def counted_in_groups(found: _Found, training: TrainingRows) -> _Found:
    """The assessment with evidence in which a group, or a row with its copies, counts as one row.

    A linear model takes them all for independent, and cannot tell how much less they say.
    """
    assert found.evidence is not None
    n_groups = effective_groups(training.counts, training.holdout.groups)
    return replace(found, evidence=found.evidence * (n_groups / len(training.order)))


def folds(training: TrainingRows) -> Iterator[Split]:
    """Splits of the user's rows. A small table has a fold for each row, and a large one five."""
    targets, holdout = training.targets[training.order], training.holdout.take(training.order)
    if has_plain_rows(training) or holdout.n_groups < 2:
        return row_folds(targets)
    return holdout.splits(targets, _FOLDS, every_row=True)


def row_folds(targets: LabelArray) -> Iterator[Split]:
    """The other rows and the held-out rows of each fold, with the targets spread evenly."""
    n_rows, n_folds = len(targets), _n_folds(len(targets))
    shuffled = np.random.default_rng(0).permutation(n_rows)
    fold = np.empty(n_rows, dtype=np.intp)
    fold[shuffled[np.argsort(targets[shuffled], kind="stable")]] = np.arange(n_rows) % n_folds
    for held in range(n_folds):
        yield np.flatnonzero(fold != held), np.flatnonzero(fold == held)


def by_folds(training: TrainingRows, answer: Callable[[IntArray, IntArray], Any]) -> Any:
    """``answer(rest, held)``, an array or an assessment, for each of the user's rows."""
    splits = list(folds(training))
    parts = [answer(rest, held) for rest, held in splits]
    return joined(parts, np.argsort(np.concatenate([held for _, held in splits])))


def fold_features(
    training: TrainingRows, rest: IntArray, held: IntArray
) -> tuple[FloatArray, FloatArray, float]:
    """The features of both sides under an encoding that has not met the held rows, and a weight.

    With that weight a fold stands in for all rows but one. Without it, the fold would overstate
    the regret of a new row.
    """
    known, new = (training.cells.take(training.order[rows]) for rows in (rest, held))
    encoding = LinearFeatures(known)
    return encoding.of(known), encoding.of(new), max((len(training.order) - 1) / len(rest), 1.0)


def _n_folds(n_groups: int) -> int:
    fewest = _FOLDS if n_groups < _LARGE_TABLE else _FOLDS // 2
    return min(n_groups, max(fewest, _FOLD_ROWS // n_groups))
