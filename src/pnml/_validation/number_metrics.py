"""Measures of predicted numbers, with intervals. The values are scikit-learn's where it has one."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._validation.intervals import Estimate, Sample


@dataclass(frozen=True, kw_only=True, eq=False)
class NumberAnswers:
    """What was said of some rows, and what was true. `intervals` has shape (rows, 2)."""

    truth: FloatArray
    predicted: FloatArray
    intervals: FloatArray | None

    @property
    def covered(self) -> BoolArray | None:
        if self.intervals is None:
            return None
        return (self.intervals[:, 0] <= self.truth) & (self.truth <= self.intervals[:, 1])

    @property
    def losses(self) -> FloatArray:
        return (self.predicted - self.truth) ** 2

    def take(self, rows: IntArray) -> "NumberAnswers":
        intervals = None if self.intervals is None else self.intervals[rows]
        return NumberAnswers(
            truth=self.truth[rows], predicted=self.predicted[rows], intervals=intervals
        )

    def measure(self, sample: Sample) -> dict[str, Estimate]:
        errors, weights = self.predicted - self.truth, {"sample_weight": sample.counts}
        squared = mean_squared_error(self.truth, self.predicted, **weights)
        absolute = mean_absolute_error(self.truth, self.predicted, **weights)
        found = {
            "rmse": Estimate(*map(math.sqrt, sample.positive_mean(self.losses, squared))),
            "mae": sample.positive_mean(np.abs(errors), absolute),
            "bias": sample.mean(errors),
            "r2": self._r2(sample),
        }
        if self.intervals is not None and self.covered is not None:
            found["coverage"] = sample.share(self.covered)
            found["width"] = sample.positive_mean(self.intervals[:, 1] - self.intervals[:, 0])
        return found

    def _r2(self, sample: Sample) -> Estimate:
        if np.ptp(self.truth) == 0:
            return Estimate()
        value = r2_score(self.truth, self.predicted, sample_weight=sample.counts)
        spread = (self.truth - sample.average(self.truth)) ** 2
        influence = (self.losses - (1 - value) * spread) / sample.average(spread)
        unexplained = sample.positive(1 - value, influence)
        return Estimate(value, 1 - unexplained.upper, 1 - unexplained.lower)
