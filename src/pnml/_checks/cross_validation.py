"""Answers for rows that were held out from everything: the encoding, the tuning and the fit."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._core.assessment import label_positions
from pnml._core.progress import step
from pnml._tables.fitting import Settings, fit_part
from pnml._tables.joining import joined
from pnml._tables.record import FittedTable, Request
from pnml._validation.holdout import Split
from pnml._validation.intervals import Sample

# Up to this many rows there are ten folds, since each fit could ill spare a fifth of them.
_FEW_ROWS = 40
# Once so many groups, and so many rows of each class, are held out, further folds change little.
_ENOUGH_GROUPS, _ENOUGH_OF_A_CLASS = 2000, 200
_LOG_FIELDS = ("log_proba", "log_genie")


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The splits of a fitted table's rows, and the means to fit and score each.

    All results are for `rows`, which are the held-out rows of one split after another.
    """

    table: FittedTable
    settings: Settings
    splits: list[Split]

    @classmethod
    def of(cls, table: FittedTable, settings: Settings) -> "CrossValidation":
        return cls(table, settings, list(_splits(table)))

    @property
    def rows(self) -> IntArray:
        return np.concatenate([held for _, held in self.splits])

    @property
    def sample(self) -> Sample:
        return Sample(np.ones(len(self.rows)), self.table.design.holdout.take(self.rows).groups)

    def fits(self) -> Iterator[tuple[FittedTable, IntArray]]:
        """Each split's fit, with its held-out rows. Only one is kept in memory."""
        for number, (rest, held) in enumerate(self.splits, 1):
            step(f"fold {number} of {len(self.splits)}")
            yield self.fit(rest), held

    def fit(self, rows: IntArray) -> FittedTable:
        return fit_part(self.table, rows, self.settings)

    def predict(self, part: FittedTable, held: IntArray) -> FloatArray:
        return self.widened(part.predict(self.table.frame.iloc[held]), part)

    def assess(self, part: FittedTable, held: IntArray, request: Request) -> Any:
        """`assess` of the held-out rows, with a column for each of the table's classes."""
        frame = self.table.frame.iloc[held]
        classes, seen = self.table.training.classes, part.training.classes
        if classes is None or seen is None or len(seen) == len(classes):
            return part.assess(frame, request)
        found = part.assess(frame, request._replace(threshold=None))
        places, changes = label_positions(seen, classes), {}
        for name in (field.name for field in fields(found)):
            if np.ndim(values := getattr(found, name)) >= 2:
                shape = len(held), len(classes), *values.shape[2:]
                changes[name] = np.full(shape, name == "converged", values.dtype)
                changes[name][:, places] = values
        changes |= {name: self.widened(getattr(found, name), part) for name in _LOG_FIELDS}
        return self.table.decided(replace(found, classes=classes, **changes), request)

    def widened(self, answers: FloatArray, part: FittedTable) -> FloatArray:
        """Log-probabilities for all classes. One that a fit never saw gets the share of one row."""
        classes, seen = self.table.training.classes, part.training.classes
        if classes is None or seen is None or len(seen) == len(classes):
            return answers
        total = len(part.y) + len(classes) - len(seen)
        log_proba = np.full((len(answers), len(classes)), -np.log(total))
        log_proba[:, label_positions(seen, classes)] = answers + np.log(len(part.y) / total)
        return log_proba

    def joined(self, assessments: list[Any]) -> Any:
        return replace(joined(assessments), index=self.table.frame.index[self.rows])

    def guess(self) -> FloatArray:
        """What each fit's rows suggest without their columns: the base rates, or the mean."""
        targets, classes, parts = targets_of(self.table), self.table.training.classes, []
        for rest, held in self.splits:
            if classes is None:
                parts.append(np.full(len(held), targets[rest].mean()))
            else:
                totals = np.maximum(np.bincount(targets[rest], minlength=len(classes)), 1)
                parts.append(np.tile(np.log(totals / totals.sum()), (len(held), 1)))
        return np.concatenate(parts)


def targets_of(table: FittedTable) -> LabelArray:
    """The target of each of the user's rows, as a number or as its position among the classes."""
    return table.training.targets[table.training.order]


def can_fit(table: FittedTable, rows: IntArray) -> bool:
    """Whether these rows have two groups to tune by, and two classes if any."""
    if len(np.unique(table.design.holdout.groups[rows])) < 2:
        return False
    return table.training.classes is None or bool(np.ptp(targets_of(table)[rows]))


def _splits(table: FittedTable) -> Iterator[Split]:
    holdout, targets = table.design.holdout, targets_of(table)
    n_folds = 10 if len(targets) <= _FEW_ROWS and holdout.times is None else 5
    classes = np.zeros(len(targets), dtype=np.intp) if targets.dtype.kind == "f" else targets
    wanted = np.minimum(np.bincount(classes), _ENOUGH_OF_A_CLASS)
    is_held = np.zeros(len(targets), dtype=bool)
    # In time the last periods come first, since their fits are the most like the final one.
    for rest, held in reversed(list(holdout.splits(targets, n_folds))):
        if can_fit(table, rest):
            yield rest, held
            is_held[held] = True
        n_groups = len(np.unique(holdout.groups[is_held]))
        if n_groups >= _ENOUGH_GROUPS and (np.bincount(classes, is_held) >= wanted).all():
            return
