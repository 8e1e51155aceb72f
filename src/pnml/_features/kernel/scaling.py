"""Numeric columns without their units, and without their skew and long tails."""

from typing import NamedTuple, Self

import numpy as np

from pnml._core.arrays import FloatArray

# A value this many times the width of the bulk (2% to 98%) beyond the bulk is wild. It must not
# set a column's scale, or all the other values would look alike.
_WILD = 5.0
# From the power that changes nothing outwards, so that ties go to the mildest.
_POWERS = sorted(np.arange(-1, 3.01, 0.25), key=lambda power: abs(power - 1))
_LONGEST_TAIL = 4.0  # standard deviations


class Standardiser(NamedTuple):
    """Values are held between `floor` and `ceiling`, and then centred and scaled."""

    floor: FloatArray
    ceiling: FloatArray
    centre: FloatArray
    scale: FloatArray

    @classmethod
    def fit(cls, values: FloatArray, reach: float, *, sample: FloatArray | None = None) -> Self:
        """For columns that vary. New values may go `reach` times the range beyond the range.

        Given a `sample` of the rows, values that are wild by its measure do not count.
        """
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if sample is not None:
            bottom, top = _bulk(sample)
            fence = np.where(top - bottom > 1e-12 * np.abs(top), _WILD * (top - bottom), np.inf)
            low, high = np.fmax(low, bottom - fence), np.fmin(high, top + fence)
        span = high - low
        # As shares of the range, whose squares neither overflow nor vanish.
        centre, scale = _moments((values.clip(low, high) - low) / span)
        return cls(low - reach * span, high + reach * span, low + centre * span, scale * span)

    def of(self, values: FloatArray) -> FloatArray:
        standard: FloatArray = values.clip(self.floor, self.ceiling)
        standard -= self.centre
        standard /= self.scale
        return standard


class Tamer(NamedTuple):
    """A Yeo-Johnson transform against skew, after which values level off towards `tail`."""

    powers: FloatArray
    centre: FloatArray
    scale: FloatArray
    tail: float

    @classmethod
    def fit(cls, standard: FloatArray) -> Self:
        """Choose the power under which each standardised column is likeliest to be Gaussian."""
        signs, logs = np.sign(standard), np.log1p(np.abs(standard))
        log_slope = _moments(signs * logs)[0]
        scales = np.array([_moments(_yeo_johnson(signs, logs, power))[1] for power in _POWERS])
        candidates = np.array(_POWERS)
        losses = np.log(scales) - (candidates[:, None] - 1) * log_slope
        powers = candidates[np.argmax(losses <= losses.min(axis=0) + 1e-9, axis=0)]
        return cls(powers, *_moments(_yeo_johnson(signs, logs, powers)), _LONGEST_TAIL)

    def of(self, standard: FloatArray) -> FloatArray:
        even = _yeo_johnson(np.sign(standard), np.log1p(np.abs(standard)), self.powers)
        even -= self.centre
        even /= self.scale
        tamed: FloatArray = even / np.sqrt(1 + (even / self.tail) ** 2)
        return tamed


def _yeo_johnson(signs: FloatArray, logs: FloatArray, powers: FloatArray | float) -> FloatArray:
    """The transform of ``signs * expm1(logs)``. SciPy's takes one column at a time."""
    exponents = 1 + signs * (powers - 1)
    exponents[exponents == 0] = 1e-30  # which gives the limit, the logarithm
    transformed: FloatArray = signs * np.expm1(exponents * logs) / exponents
    return transformed


def _moments(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each column's mean and standard deviation without its gaps. A constant has a scale of 1."""
    filled = ~np.isnan(values)
    n_filled = np.maximum(filled.sum(axis=0), 1)
    mean = np.where(filled, values, 0.0).sum(axis=0) / n_filled
    deviations = np.where(filled, values - mean, 0.0)
    scale = np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / n_filled)
    return mean, np.where(scale > 1e-12, scale, 1.0)


def _bulk(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each column's values 2% of the way in from either end, and never the ends themselves."""
    ordered = np.sort(values, axis=0)  # gaps go last
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - 1, 0)
    inset = np.minimum(np.ceil(0.02 * last).astype(np.intp), last // 2)
    columns = np.arange(values.shape[1])
    return ordered[inset, columns], ordered[last - inset, columns]
