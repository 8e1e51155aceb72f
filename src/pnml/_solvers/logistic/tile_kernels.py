"""The arithmetic between a pass's two matrix products, fused and vectorised over training rows.

`shifts` has shape (pairs, M, T): how far each pair's move shifts the logits of a tile of T rows.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from pnml._core.arrays import FloatArray
from pnml._solvers.logistic.compiling import finite_kernel

# Arguments of exp are clipped to this, short of the slow subnormal numbers, by bits per float.
EXP_LIMIT = {32: 50.0, 64: 300.0}
# Shifts up to this leave a probability of LEAST_PROBABILITY below the rounding of float32.
_SHORT_SHIFT = 16.0
LEAST_PROBABILITY = 1e-23


def _exp(x: Any, clip: bool = True) -> Any:
    """exp in the precision of `x`. The C library's own cannot be vectorised."""
    raise NotImplementedError("only for compiled code")


def _compile_exp(x: Any, clip: bool = True) -> Callable[..., Any]:
    single = x.bitwidth == 32
    real: Any = np.float32 if single else np.float64
    integer: Any = np.int32 if single else np.int64
    limit, mantissa = real(EXP_LIMIT[x.bitwidth]), integer(np.finfo(real).nmant)
    # Adding this rounds to an integer, and leaves its biased exponent in the low bits.
    rounder = real(1.5 * 2.0**mantissa + np.finfo(real).maxexp - 1)
    fit = np.polynomial.Chebyshev.interpolate(np.exp2, 5 if single else 11, domain=[-0.5, 0.5])
    series = tuple(real(term) for term in fit.convert(kind=np.polynomial.Polynomial).coef[::-1])
    log2_e = real(1 / math.log(2))

    def exp(x: Any, clip: bool = True) -> Any:
        if clip:
            x = -limit if x < -limit else x
            x = limit if x > limit else x
        x *= log2_e
        rounded = x + rounder
        fraction = x - (rounded - rounder)
        power = series[0]
        for term in series[1:]:
            power = power * fraction + term
        return power * integer(real(rounded).view(integer) << mantissa).view(real)

    return exp


overload(_exp, jit_options={"fastmath": {"contract"}, "forceinline": True})(_compile_exp)


@finite_kernel
def binary_residuals(
    shifts: FloatArray,
    logits: FloatArray,
    residuals: FloatArray,
    labels: FloatArray,
    weights: FloatArray,
) -> None:
    """Overwrite `shifts` with the change that they make to the rows' weighted loss gradients."""
    one = shifts.dtype.type(1)
    for pair in range(len(shifts)):
        for t in range(len(labels)):
            sign = one - labels[t] - labels[t]
            odds = _exp(-sign * (logits[0, t] + shifts[pair, 0, t]))
            shifts[pair, 0, t] = sign * weights[t] / (one + odds) - residuals[0, t]


@finite_kernel
def softmax_residuals(
    shifts: FloatArray,
    logits: FloatArray,
    residuals: FloatArray,
    labels: FloatArray,
    weights: FloatArray,
    scratch: FloatArray,
) -> None:
    """`binary_residuals` for three or more classes. `scratch` has shape (3, T)."""
    real = shifts.dtype.type
    zero = real(0)
    peak, scale, others = scratch[0], scratch[1], scratch[2]
    for pair in range(len(shifts)):
        tile = shifts[pair]
        for t in range(len(labels)):
            peak[t] = zero
        for k in range(len(logits)):
            for t in range(len(labels)):
                logit = tile[k, t] + logits[k, t]
                tile[k, t] = logit
                peak[t] = logit if logit > peak[t] else peak[t]
        # The other classes are summed apart, as 1 - p would cancel.
        for t in range(len(labels)):
            scale[t] = term = _exp(-peak[t])
            others[t] = zero if labels[t] == zero else term
        for k in range(len(logits)):
            label = real(k + 1)
            for t in range(len(labels)):
                tile[k, t] = term = _exp(tile[k, t] - peak[t])
                scale[t] += term
                others[t] += zero if labels[t] == label else term
        for t in range(len(labels)):
            scale[t] = weights[t] / scale[t]
        for k in range(len(logits)):
            label = real(k + 1)
            for t in range(len(labels)):
                own, other = -others[t], tile[k, t]
                tile[k, t] = (own if labels[t] == label else other) * scale[t] - residuals[k, t]


@finite_kernel
def short_softmax_residuals(
    shifts: FloatArray, proba: FloatArray, weights: FloatArray, scratch: FloatArray
) -> int:
    """`softmax_residuals` at twice the speed, from the base fit's (K, T) probabilities.

    It rounds to the precision of 1, not of 1 - p. It stops before the first pair that has a shift
    too long for it, and returns how many pairs it did.
    """
    real = shifts.dtype.type
    scale = scratch[0]
    for pair in range(len(shifts)):
        tile, too_long = shifts[pair], False
        for k in range(len(tile)):
            for t in range(len(weights)):
                too_long |= abs(tile[k, t]) > real(_SHORT_SHIFT)
        if too_long:
            return pair
        for t in range(len(weights)):
            scale[t] = proba[0, t]
        for k in range(len(tile)):
            for t in range(len(weights)):
                tile[k, t] = term = proba[k + 1, t] * _exp(tile[k, t], False)
                scale[t] += term
        for t in range(len(weights)):
            scale[t] = weights[t] / scale[t]
        for k in range(len(tile)):
            for t in range(len(weights)):
                tile[k, t] = tile[k, t] * scale[t] - weights[t] * proba[k + 1, t]
    return len(shifts)


@finite_kernel
def add_worse_rows(
    shifts: FloatArray,
    logits: FloatArray,
    labels: FloatArray,
    weights: FloatArray,
    thresholds: FloatArray,
    only_label: FloatArray,
    totals: FloatArray,
    scratch: FloatArray,
) -> None:
    """Add to `totals` the weight of rows whose odds against their label reach each threshold.

    A pair counts only the rows labelled `only_label`, unless that is negative.
    """
    real = shifts.dtype.type
    zero = real(0)
    own, odds = scratch[0], scratch[1]
    for pair in range(len(shifts)):
        tile = shifts[pair]
        for t in range(len(labels)):
            own[t] = zero
        for k in range(len(logits)):
            label = real(k + 1)
            for t in range(len(labels)):
                tile[k, t] = logit = tile[k, t] + logits[k, t]
                own[t] += logit if labels[t] == label else zero
        for t in range(len(labels)):
            term = _exp(-own[t])
            odds[t] = zero if labels[t] == zero else term
        for k in range(len(logits)):
            label = real(k + 1)
            for t in range(len(labels)):
                term = _exp(tile[k, t] - own[t])
                odds[t] += zero if labels[t] == label else term
        wanted = only_label[pair]
        for side in range(2):
            threshold, total = thresholds[pair, side], 0.0
            for t in range(len(labels)):
                counted = (odds[t] >= threshold) & ((wanted < zero) | (labels[t] == wanted))
                weight = weights[t]
                total += float(weight if counted else zero)
            totals[pair, side] += total
