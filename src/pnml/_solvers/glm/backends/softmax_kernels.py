"""The arithmetic between a pass's two matrix products, fused and vectorised over training rows.

`shifts` has shape (pairs, M, T): how far each pair's move shifts the logits of a tile of T rows.
`log_proba` and `proba` are those rows' under the base fit, of shape (K, T).
"""

import math

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.compiling import finite_kernel
from pnml._solvers.exponential import exp, unclipped_exp

# A row's moments say too little about a shift that is longer than this.
_LONGEST_SHIFT = 2.0
_RUN = 4
# After shifts up to this, a probability of exp(-EXP_LIMIT) is still lost in rounding.
_SAFE_SHIFT = 16.0
# Below this, four terms of the series are nearer to exp(t) - 1 than `exp` is: float32, float64.
_SHORT_SHIFT = 0.1, 0.002


@finite_kernel
def binary_changes(
    shifts: FloatArray,
    logits: FloatArray,
    residuals: FloatArray,
    labels: IntArray,
    weights: FloatArray,
) -> None:
    """Overwrite `shifts` with the change that they make to the rows' weighted loss gradients."""
    one = shifts.dtype.type(1)
    for pair in range(len(shifts)):
        for t in range(len(labels)):
            sign = -one if labels[t] else one
            odds = exp(-sign * (logits[0, t] + shifts[pair, 0, t]))
            shifts[pair, 0, t] = sign * weights[t] / (one + odds) - residuals[0, t]


@finite_kernel
def softmax_changes(
    shifts: FloatArray,
    log_proba: FloatArray,
    proba: FloatArray,
    weights: FloatArray,
    scratch: FloatArray,
) -> None:
    """`binary_changes` for three or more classes."""
    peak, scale, safe = scratch[0], scratch[1], shifts.dtype.type(_SAFE_SHIFT)
    for pair in range(len(shifts)):
        is_long = False
        for k in range(shifts.shape[1]):
            for t in range(len(weights)):
                is_long |= abs(shifts[pair, k, t]) > safe
        if is_long:  # the largest logit of each row must be taken out, at twice the cost
            for t in range(len(weights)):
                peak[t] = log_proba[0, t]
            for k in range(shifts.shape[1]):
                for t in range(len(weights)):
                    peak[t] = max(peak[t], shifts[pair, k, t] + log_proba[k + 1, t])
        for t in range(len(weights)):
            scale[t] = exp(log_proba[0, t] - peak[t]) if is_long else proba[0, t]
        for k in range(shifts.shape[1]):
            for t in range(len(weights) if is_long else 0):
                shifts[pair, k, t] = term = exp(shifts[pair, k, t] + log_proba[k + 1, t] - peak[t])
                scale[t] += term
            for t in range(0 if is_long else len(weights)):
                shifts[pair, k, t] = term = proba[k + 1, t] * unclipped_exp(shifts[pair, k, t])
                scale[t] += term
        for t in range(len(weights)):
            scale[t] = weights[t] / scale[t]
        for k in range(shifts.shape[1]):
            for t in range(len(weights)):
                shifts[pair, k, t] = shifts[pair, k, t] * scale[t] - weights[t] * proba[k + 1, t]


@finite_kernel
def add_remainders(
    shifts: FloatArray,
    proba: FloatArray,
    weights: FloatArray,
    totals: FloatArray,
    scratch: FloatArray,
) -> None:
    """Add to `totals` each pair's A and B of the line route, and its count of overlong shifts.

    With m2, m3 and m4 the central moments of a row's shift over the classes, the row adds

        m3 / 2 + (m4 - 3 m2^2) / 6  to A,    and  (m4 - m2^2) / 4  to B.

    The higher moments are allowed for by raising B with the row's longest shift.
    """
    real, n_logits = shifts.dtype.type, shifts.shape[1]
    for pair in range(len(shifts)):
        # Lines 0 to 3 of `scratch` sum the first four powers, and line 4 keeps the largest square.
        for line in range(5):
            for t in range(len(weights)):
                scratch[line, t] = 0
        for first in range(0, n_logits, _RUN):
            for t in range(len(weights)):
                m1, m2, m3, m4 = scratch[0, t], scratch[1, t], scratch[2, t], scratch[3, t]
                largest = scratch[4, t]
                for step in range(_RUN):  # several classes for each reading of the sums
                    k = np.uint64(min(first + step, n_logits - 1))
                    shift = shifts[pair, k, t]
                    term = (
                        proba[k + np.uint64(1), t]
                        * shift
                        * (real(1) if first + step < n_logits else real(0))
                    )
                    square = shift * shift
                    m1, m2, m3 = m1 + term, m2 + term * shift, m3 + term * square
                    m4, largest = m4 + term * shift * square, max(largest, square)
                scratch[0, t], scratch[1, t], scratch[2, t], scratch[3, t] = m1, m2, m3, m4
                scratch[4, t] = largest
        along = bound = n_long = real(0)
        for t in range(len(weights)):
            mean, square, longest = scratch[0, t], scratch[0, t] * scratch[0, t], scratch[4, t]
            second = scratch[1, t] - square
            third = scratch[2, t] - mean * (real(3) * second + square)
            fourth = scratch[3, t] - real(4) * mean * third - square * (real(6) * second + square)
            along += weights[t] * (real(3) * (third - second * second) + fourth)
            bound += weights[t] * abs(fourth - second * second) * (real(1) + longest)
            n_long += real(1) if longest > real(_LONGEST_SHIFT**2) else real(0)
        totals[pair, 0] += along / 6
        totals[pair, 1] += bound / 4
        totals[pair, 2] += n_long


@finite_kernel
def add_worse_rows(
    shifts: FloatArray,
    log_proba: FloatArray,
    labels: IntArray,
    weights: FloatArray,
    thresholds: FloatArray,
    only_label: IntArray,
    totals: FloatArray,
    scratch: FloatArray,
) -> None:
    """Add to `totals` the weight of rows whose odds against their label reach each threshold."""
    zero = shifts.dtype.type(0)
    own, odds = scratch[0], scratch[1]
    for pair in range(len(shifts)):
        for t in range(len(labels)):
            own[t] = log_proba[0, t]
        for k in range(shifts.shape[1]):
            for t in range(len(labels)):
                shifts[pair, k, t] = logit = shifts[pair, k, t] + log_proba[k + 1, t]
                own[t] = logit if labels[t] == k + 1 else own[t]
        for t in range(len(labels)):
            term = exp(log_proba[0, t] - own[t])
            odds[t] = term if labels[t] else zero
        for k in range(shifts.shape[1]):
            for t in range(len(labels)):
                term = exp(shifts[pair, k, t] - own[t])
                odds[t] += zero if labels[t] == k + 1 else term
        wanted = only_label[pair]
        for side in range(2):
            threshold, total = thresholds[pair, side], 0.0
            for t in range(len(labels)):
                counted = (odds[t] >= threshold) & ((wanted < 0) | (labels[t] == wanted))
                weight = weights[t]
                total += float(weight if counted else zero)
            totals[pair, side] += total


@finite_kernel
def binary_remainders(
    shifts: FloatArray,
    rows: IntArray,
    duals: FloatArray,
    proba: FloatArray,
    curvatures: FloatArray,
    standard_errors: FloatArray,
    found: FloatArray,
) -> None:
    """For the sparse line route: r'v, bounds on |r| and |E v|, and the longest shift X v.

    Here `shifts` has shape (rows, N). Training rows much like the new one, such as a text that it
    quotes, may be bounded one by one, and the others together.
    """
    real = shifts.dtype.type
    zero, one, short = real(0), real(1), real(_SHORT_SHIFT[shifts.itemsize // 8])
    for pair in range(len(rows)):
        row, dual, longest = rows[pair], real(duals[pair]), zero
        for n in range(len(proba)):
            longest = max(longest, abs(shifts[row, n]))
        along = all_r = far_r = near_r = all_e = far_e = near_e = zero
        for n in range(len(proba)):
            shift, curvature, error = shifts[row, n], curvatures[n], standard_errors[n]
            t = dual * shift
            series = t * (one + t * (real(1 / 2) + t * (real(1 / 6) + t * real(1 / 24))))
            rise = series if abs(t) < short else exp(t) - one
            # The row's changes in residual and in curvature, as shares of its curvature.
            scale = one / (one + proba[n] * rise)
            extra, ratio = rise * scale - t, (one + rise) * scale * scale
            turn, weight = (ratio - one) * shift, curvature / ratio
            near = one if abs(shift) > real(0.6) * longest else zero
            along += curvature * extra * shift
            all_r += weight * extra * extra
            far_r += weight * extra * extra * (one - near)
            near_r += curvature * abs(extra) * error * near
            all_e += weight * turn * turn
            far_e += weight * turn * turn * (one - near)
            near_e += curvature * abs(turn) * error * near
        found[0, pair], found[3, pair] = along, longest
        found[1, pair] = min(math.sqrt(all_r), float(near_r + math.sqrt(far_r)))
        found[2, pair] = min(math.sqrt(all_e), float(near_e + math.sqrt(far_e)))
