"""How a model did on its own training rows, each predicted from the others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pnml._core.arrays import LabelArray
from pnml._core.assessment import label_positions
from pnml._report import pictures


class ClassRecord(NamedTuple):
    """How many rows have a label, how many were given it, and how many both."""

    label: Any
    recorded: int
    predicted: int
    right: int


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """`left_out` is a table estimator's ``assess_loo``, and `y` the targets of its rows."""

    left_out: Any
    y: LabelArray
    target: Any

    @property
    def is_regression(self) -> bool:
        return not hasattr(self.left_out, "classes")

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.left_out.prediction == self.y))

    @property
    def commonest(self) -> ClassRecord:
        return max(self.by_class, key=lambda each: each.recorded)

    def right_among(self, verdict: str) -> tuple[int, int]:
        """How many rows with this verdict were right or within their interval, and of how many."""
        said, y = self.left_out, self.y
        is_right = (
            (said.lower <= y) & (y <= said.upper) if self.is_regression else said.prediction == y
        )
        chosen = said.verdict == verdict
        return int(is_right[chosen].sum()), int(chosen.sum())

    @cached_property
    def by_class(self) -> list[ClassRecord]:
        """Accuracy alone would hide a rare class that is never predicted."""
        classes = self.left_out.classes
        truth, said = label_positions(self.y, classes), self.left_out.log_proba.argmax(axis=1)
        counts = (
            np.bincount(codes, minlength=len(classes)).tolist()
            for codes in (truth, said, truth[truth == said])
        )
        return [ClassRecord(*row) for row in zip(classes, *counts, strict=True)]

    @property
    def seldom_found(self) -> list[ClassRecord]:
        """The classes of which most rows were predicted as something else, the worst first."""
        missed = [each for each in self.by_class if 2 * each.right < each.recorded]
        return sorted(missed, key=lambda each: each.right / each.recorded)

    @cached_property
    def error(self) -> float:
        """The root mean squared error."""
        return float(np.sqrt(np.mean((self.left_out.prediction - self.y) ** 2)))

    @property
    def error_of_mean(self) -> float:
        """The same for always answering the mean of the other rows."""
        return float(np.std(self.y)) * self.n_rows / max(self.n_rows - 1, 1)

    @property
    def is_no_better_than_guessing(self) -> bool:
        """Whether the columns add nothing, by the measure that the model is tuned for."""
        if self.is_regression:
            return self.error >= 0.99 * self.error_of_mean
        shares = np.array([each.recorded for each in self.by_class]) / self.n_rows
        return bool(self.left_out.log_loss(self.y).mean() >= -0.99 * shares @ np.log(shares))

    def agreement_picture(self) -> str:
        """Predictions against what was recorded."""
        if self.is_regression:
            return pictures.observed_against_predicted(self.left_out, self.y, self.target)
        # Of two outcomes, the rarer is usually the one that the reader cares about.
        rarer = min(reversed(self.by_class), key=lambda each: each.recorded).label
        return pictures.reliability(
            self.left_out, self.y, rarer if len(self.by_class) == 2 else None
        )

    def abstention_picture(self) -> str:
        return pictures.abstention(self.left_out, self.y)
