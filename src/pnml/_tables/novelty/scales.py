"""Numeric columns without their units: as they are, and reshaped towards a normal.

Nothing here depends on where a column has its zero or which way it runs, so degrees Celsius and
degrees Fahrenheit give the same answers.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from pnml._core.arrays import BoolArray, FloatArray

# Values that agree to this share of their size differ by rounding only.
_SAME = 1e-12
# A training value is pulled in if it lies this many widths outside the bulk of its column.
_FENCE, _OUTSIDE_BULK, _FEWEST_FENCED = 4.0, 0.02, 20
# The outer share of a column that tells how fast it thins out, and the least that this can be.
_TAIL, _SHORTEST_TAIL = 0.1, 0.03
# How far outside the range, in standard deviations, the origin of a logarithm may be put.
_MARGINS = (0.03, 0.1, 0.3, 1.0, 3.0)
_SKETCH_ROWS = 48
# The quantiles that are moved to those of a normal, and the slope that keeps tied ones apart.
_KNOTS, _LEAST_SLOPE = 7, 0.08


@dataclass(frozen=True, eq=False)
class Scales:
    """The standard units of the columns that vary, in which all other fields are given.

    `ends` holds the lowest and highest training value, and `tails` the mean distance by which the
    outer values on that side lie beyond the rest. `origin` lies outside `ends`, on the side where
    a skewed column is bunched, and is NaN for a column that is not skewed. `knots` are
    quantiles of the column's `_logs`, at evenly spaced normal scores.
    """

    varies: BoolArray
    centre: FloatArray
    spread: FloatArray
    ends: FloatArray
    tails: FloatArray
    origin: FloatArray
    knots: FloatArray
    farthest: float = 1e12  # in standard deviations, so that squares stay finite
    nearest: float = 0.2  # see `_logs`

    @classmethod
    def fit(cls, amounts: FloatArray) -> Self:
        low, high = np.fmin.reduce(amounts), np.fmax.reduce(amounts)
        varies = high - low > _SAME * np.maximum(np.abs(low), np.abs(high))
        low, width = low[varies], (high - low)[varies]
        ordered = np.sort((amounts[:, varies] - low) / width, axis=0)
        ordered = _fenced(ordered)
        centre, spread = np.nanmean(ordered, axis=0), np.nanstd(ordered, axis=0)
        ordered = (ordered - centre) / spread

        outer = np.linspace(0, min(max(_TAIL, 2 / len(amounts)), 0.5), 6)
        sides = np.array([_quantiles(ordered, outer), _quantiles(ordered, 1 - outer)])
        ends = sides[:, 0]
        tails = np.abs(sides[:, -1] - sides[:, :-1].mean(axis=1)) + _SHORTEST_TAIL
        origin = _origin(ordered, ends)
        scales = cls(varies, low + centre * width, spread * width, ends, tails, origin, ends)

        scores = np.linspace(-1, 1, _KNOTS) * ndtri(1 - 0.5 / len(amounts))
        knots = scales._logs(_quantiles(ordered, np.r_[0, ndtr(scores[1:-1]), 1]))
        knots += np.linspace(-0.5, 0.5, _KNOTS)[:, None] * _LEAST_SLOPE * np.ptp(knots, axis=0)
        return replace(scales, knots=knots)

    def standard(self, amounts: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            numbers: FloatArray = (amounts[:, self.varies] - self.centre) / self.spread
        return numbers.clip(-self.farthest, self.farthest)

    def excess(self, numbers: FloatArray) -> FloatArray:
        """How far each number lies outside the training range, in lengths of that side's tail."""
        below, above = self.ends[0] - numbers, numbers - self.ends[1]
        excess: FloatArray = np.fmax(np.fmax(below / self.tails[0], above / self.tails[1]), 0)
        return excess

    def reshaped(self, numbers: FloatArray) -> FloatArray:
        """Normal scores, continued in a straight line beyond the training range.

        A tail in which values thin out fast is stretched, so a value beyond it lies far out.
        """
        logs, scores, last = self._logs(numbers), np.zeros_like(numbers), len(self.knots) - 2
        for piece, (low, high) in enumerate(pairwise(self.knots)):
            share = (logs - low) / (high - low)
            scores += share.clip(0 if piece else None, None if piece == last else 1, out=share)
        return scores

    def _logs(self, numbers: FloatArray) -> FloatArray:
        """The logarithm of each number's distance from `origin`, where the column has one.

        A new number may lie beyond the origin. So once the distance falls to `nearest` times the
        least in training, the logarithm gives way to its tangent.
        """
        skewed = np.flatnonzero(~np.isnan(self.origin))
        origin = self.origin[skewed]
        least = self.nearest * np.abs(self.ends[:, skewed] - origin).min(axis=0)
        distance = (origin - numbers[:, skewed]) * (np.sign(origin) / least)
        result = numbers.copy()
        logs = np.log(np.maximum(distance, 1)) + np.minimum(distance - 1, 0)
        result[:, skewed] = -np.sign(origin) * logs
        return result


def _quantiles(ordered: FloatArray, shares: FloatArray) -> FloatArray:
    """`np.nanquantile` of sorted columns, without its loop over the columns."""
    ranks = shares[:, None] * (np.count_nonzero(~np.isnan(ordered), axis=0) - 1)
    below = np.take_along_axis(ordered, np.floor(ranks).astype(np.intp), axis=0)
    above = np.take_along_axis(ordered, np.ceil(ranks).astype(np.intp), axis=0)
    values: FloatArray = below + ranks % 1 * (above - below)
    return values


def _fenced(ordered: FloatArray) -> FloatArray:
    """Pull in gross errors, each of which would hide all lesser ones in its column."""
    if len(ordered) < _FEWEST_FENCED:
        return ordered
    share = max(_OUTSIDE_BULK, 1 / (len(ordered) - 1))
    low, high = _quantiles(ordered, np.array([share, 1 - share]))
    slack = np.where(high - low > _SAME, _FENCE * (high - low), np.inf)
    return ordered.clip(low - slack, high + slack)


def _origin(ordered: FloatArray, ends: FloatArray) -> FloatArray:
    """The origin of the likeliest shifted log-normal, or NaN where a normal does as well."""
    size = min(_SKETCH_ROWS, len(ordered))
    sketch = _quantiles(ordered, (np.arange(size) + 0.5) / size)
    origin = np.full(sketch.shape[1], np.nan)
    # Two values fit no curve, and the likelihood would only reward pressing one of them flat.
    inside = (sketch > sketch[0] + _SHORTEST_TAIL) & (sketch < sketch[-1] - _SHORTEST_TAIL)
    curved = np.flatnonzero(inside.any(axis=0))
    sketch, ends = sketch[:, curved], ends[:, curved]
    best = 2 / len(ordered) - np.log(sketch.std(axis=0))  # the origin has to earn two nats
    for margin in _MARGINS:
        for candidate in (ends[0] - margin, ends[1] + margin):
            logs = np.log(np.abs(sketch - candidate))
            likelihood = -np.log(logs.std(axis=0)) - logs.mean(axis=0)
            better = likelihood > best + _SAME
            best[better], origin[curved[better]] = likelihood[better], candidate[better]
    return origin
