"""Confidence intervals for measures of rows that come in groups.

To first order a measure moves by the weighted mean of its rows' *influences*. Summing those within
each group gives a standard error that holds however alike the rows of a group are. It is what a
bootstrap of whole groups converges to, without the resampling.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._validation.calibration import effective_groups

_UPPER_TAIL = 0.975


class Estimate(NamedTuple):
    """A value and its 95% confidence interval. What the rows cannot tell is NaN."""

    value: float = math.nan
    lower: float = math.nan
    upper: float = math.nan


@dataclass(frozen=True, eq=False)
class Sample:
    """How many times each row counts, and the number of its group."""

    counts: FloatArray
    groups: IntArray

    def take(self, rows: BoolArray | IntArray) -> "Sample":
        return Sample(self.counts[rows], np.unique(self.groups[rows], return_inverse=True)[1])

    @cached_property
    def n_effective(self) -> float:
        return effective_groups(self.counts, self.groups)

    def average(self, values: FloatArray | BoolArray) -> float:
        return float(self.counts @ values / self.counts.sum())

    def standard_error(self, influence: FloatArray) -> float:
        if self.n_effective <= 1:
            return math.nan
        sums = np.bincount(self.groups, self.counts * influence) / self.counts.sum()
        return math.sqrt(sums @ sums * self.n_effective / (self.n_effective - 1))

    def margin(self, influence: FloatArray) -> float:
        """Half the width of Student's interval."""
        return self._quantile * self.standard_error(influence)

    def around(self, value: float, influence: FloatArray) -> Estimate:
        margin = self.margin(influence)
        return Estimate(value, value - margin, value + margin)

    def mean(self, values: FloatArray) -> Estimate:
        return self.around(mean := self.average(values), values - mean)

    def positive(self, value: float, influence: FloatArray) -> Estimate:
        """An interval on the scale of logarithms, which suits the skew of losses and ratios."""
        if not 0 < value < math.inf:
            return Estimate(value)
        factor = math.exp(min(self.margin(influence / value), 700))
        return Estimate(value, value / factor, value * factor)

    def positive_mean(self, values: FloatArray, mean: float | None = None) -> Estimate:
        mean = self.average(values) if mean is None else mean
        return self.positive(mean, values - mean) if math.isfinite(mean) else Estimate(mean)

    def share(self, hits: BoolArray, among: BoolArray | None = None) -> Estimate:
        """Wilson's interval, for the number of independent rows that these are worth."""
        if among is not None:
            return self.take(among).share(hits[among]) if among.any() else Estimate()
        if self.n_effective >= len(hits) - 1e-9:
            return wilson(self.average(hits), len(hits))
        return wilson(self.average(hits), self.n_independent(hits), self._quantile)

    def n_independent(self, hits: BoolArray) -> float:
        """How many independent rows would tell a share as precisely as these do."""
        share = self.average(hits)
        error = self.standard_error(hits - share)
        if self.n_effective >= len(hits) - 1e-9 or hits.all() or not hits.any() or np.isnan(error):
            return self.n_effective
        return min(share * (1 - share) / max(error**2, 1e-300), len(hits))

    def bounded(self, value: float, influence: FloatArray, n_without_spread: float) -> Estimate:
        """Wilson's interval for a measure from 0 to 1, with the size that its spread implies.

        Rows that are all alike, as at a value of 1, have no spread to judge by.
        """
        error = self.standard_error(influence)
        if not (error > 1e-12 and 0 < value < 1):
            return wilson(value, n_without_spread)
        return wilson(value, value * (1 - value) / error**2, self._quantile)

    @cached_property
    def _quantile(self) -> float:
        return float(stdtrit(max(self.n_effective - 1, 1), _UPPER_TAIL))


def wilson(share: float, n_trials: float, quantile: float = ndtri(_UPPER_TAIL)) -> Estimate:
    """Wilson's score interval. SciPy's takes whole numbers of trials only."""
    share, weight = min(share, 1.0), quantile**2 / n_trials
    centre = (share + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return Estimate(
        share, min(max(centre - margin, 0.0), share), max(min(centre + margin, 1.0), share)
    )
