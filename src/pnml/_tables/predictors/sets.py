"""Prediction sets from probabilities, calibrated on the probabilities of left-out rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._core.exceptions import CoverageWarning
from pnml._learners import diagnostics
from pnml._tables.predictors.protocol import Coverage
from pnml._tables.rows import TrainingRows
from pnml._validation.calibration import conformal_quantile, effective_groups
from pnml._validation.thresholds import fewest_scores


@dataclass(frozen=True, eq=False)
class SetRule:
    """A set holds each label whose log-loss would be ordinary among those of left-out rows.

    `losses` are the left-out log-losses of the training rows at `rows`. The limit that they set is
    multiplied by `widening`, to make up for what was tuned on those same rows.
    """

    training: TrainingRows
    rows: IntArray
    losses: FloatArray
    widening: float = 1.0

    @classmethod
    def of(cls, training: TrainingRows, rows: IntArray, log_proba: FloatArray) -> Self:
        return cls(training, rows, -log_proba[np.arange(len(rows)), training.targets[rows]])

    def sets(self, log_proba: FloatArray, coverage: Coverage) -> BoolArray:
        if coverage not in self._known_limits:
            self._known_limits[coverage] = self._limits(coverage, log_proba.shape[1])
        limits, sizes = self._known_limits[coverage]
        if np.isinf(limits).any():
            self._warn(coverage, sizes)
        # Rounding must not decide for a row that ties with the limit.
        return -log_proba <= self.widening * limits + 1e-6

    @cached_property
    def _known_limits(self) -> dict[Coverage, tuple[FloatArray, list[float]]]:
        """Sorting a large table's losses would take longer than answering a row."""
        return {}

    def _limits(self, coverage: Coverage, n_classes: int) -> tuple[FloatArray, list[float]]:
        """The limit for each lot of rows, and how many groups of equal size it rests on."""
        counts, groups = self.training.counts[self.rows], self.training.holdout.groups[self.rows]
        members, level = self._members(coverage, n_classes), coverage.confidence_level
        limits = [conformal_quantile(self.losses[m], counts[m], groups[m], level) for m in members]
        return np.array(limits), [effective_groups(counts[m], groups[m]) for m in members]

    def _members(self, coverage: Coverage, n_classes: int) -> list[BoolArray]:
        """The rows that calibrate each label, or the one lot that calibrates all."""
        if not coverage.per_class:
            return [np.ones(len(self.rows), dtype=bool)]
        return [self.training.targets[self.rows] == code for code in range(n_classes)]

    def _warn(self, coverage: Coverage, sizes: list[float]) -> None:
        training, needed = self.training, fewest_scores(1 - coverage.confidence_level)
        is_grouped = training.holdout.n_groups < len(training.order)
        unit = "groups of equal size" if is_grouped else "rows"
        later = "" if training.holdout.times is None else " after the earliest third"
        demand = (
            f"Confidence of {100 * coverage.confidence_level:.10g}% needs {needed} {unit}{later}"
        )
        if coverage.per_class:
            assert training.classes is not None
            pairs = zip(training.classes.tolist(), sizes, strict=True)
            short = ", ".join(f"{label!r} has {size:.3g}" for label, size in pairs if size < needed)
            message = f"{demand} of each class, but {short}: such a label is in every set."
        else:
            message = f"{demand}, but there are {sizes[0]:.3g}: every set holds every label."
        diagnostics.warn(f"{message} Lower confidence_level or add rows.", CoverageWarning)
