"""The softmax's row problems, compiled. The arguments are those of `RowProblems`."""

import math

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.compiling import Axis, kernel, kernel_part, vector_kernel

# From this many logits on, elimination costs more than a few sweeps of Gauss-Seidel.
_MANY_LOGITS = 16


@kernel
def solve_binary(
    pairs: IntArray,
    covariances: FloatArray,
    rows: IntArray,
    labels: IntArray,
    weights: FloatArray,
    logits: FloatArray,
    duals: FloatArray,
    losses: FloatArray,
    solved: BoolArray,
    last_step: float,
) -> None:
    """Two classes. The margin m, the logit of the pair's own label, solves f(m) = 0 for

        f(m) = m - centre - w S / (1 + exp(m)).

    f is convex below zero and concave above. So Newton's method converges if it stops at zero
    whenever it would cross it.
    """
    for slot in range(len(pairs)):
        pair = pairs[slot]
        sign, weight = 2.0 * labels[pair] - 1.0, weights[pair]
        variance, margin = covariances[rows[pair], 0, 0], sign * logits[pair, 0]
        dual, shift = sign * duals[pair, 0], 0.0
        for _ in range(1000):
            odds = math.exp(-abs(margin))
            likelier = 1 / (1 + odds)
            rest = likelier if margin < 0 else odds * likelier
            step = (weight * rest - dual) / (1 + weight * variance * odds * likelier * likelier)
            shift = variance * step
            if margin * (margin + shift) < 0:
                dual, margin = dual - margin / variance, 0.0
                continue
            dual, margin = dual + step, margin + shift
            if not abs(shift) >= last_step:
                break
        logits[pair, 0], duals[pair, 0] = sign * margin, sign * dual
        losses[pair] = math.log1p(math.exp(-abs(margin))) - (margin if margin < 0 else 0.0)
        solved[pair] = abs(shift) < last_step


@vector_kernel
def solve_softmax(
    pairs: IntArray,
    covariances: FloatArray,
    rows: IntArray,
    labels: IntArray,
    weights: FloatArray,
    logits: FloatArray,
    duals: FloatArray,
    losses: FloatArray,
    solved: BoolArray,
    last_step: float,
    logit_axis: Axis,
    system: FloatArray,
) -> None:
    """Three or more classes, by damped Newton steps. `system` has shape (M + 4, M + 1)."""
    size = len(logit_axis)
    # The first M lines of `system` hold Newton's equations, and the others these vectors.
    proba, mean, step, shift = size, size + 1, size + 2, size + 3
    for slot in range(len(pairs)):
        pair = pairs[slot]
        row, label, weight, norm = rows[pair], labels[pair], weights[pair], math.inf
        for _ in range(100 + 20 * size):
            # Everything is taken relative to the likeliest class, where 1 - p would cancel.
            top, peak = -1, 0.0
            for k in range(size):
                if logits[pair, k] > peak:
                    top, peak = k, logits[pair, k]
            total = reference = math.exp(-peak) if top >= 0 else 1.0
            others = reference if label else 0.0
            for k in range(size):
                system[proba, k] = term = math.exp(logits[pair, k] - peak) if k != top else 1.0
                total += term
                others += term if k + 1 != label else 0.0

            # Line k of W S is p_k times how far line k of S lies from the mean line under p.
            has_top, top = 1.0 if top >= 0 else 0.0, max(top, 0)
            for j in range(size):
                system[mean, j] = -has_top * reference * covariances[row, top, j]
            for k in range(size):
                term = system[proba, k]
                for j in range(size):
                    system[k, j] = covariances[row, k, j] - has_top * covariances[row, top, j]
                    system[mean, j] += term * system[k, j]
            share = 1 / total
            for k in range(size):
                term = weight * share * system[proba, k]
                for j in range(size):
                    system[k, j] = term * (system[k, j] - share * system[mean, j])
                system[k, k] += 1.0
                gradient = term if k + 1 != label else -weight * share * others
                system[k, size] = -duals[pair, k] - gradient
            if size < _MANY_LOGITS or not _gauss_seidel(system, size, step):
                _eliminate(system, size, step)

            norm = slope = curvature = 0.0
            for k in range(size):
                change = 0.0
                for j in range(size):
                    change += covariances[row, k, j] * system[step, j]
                system[shift, k] = change
                norm += change * change
                slope += duals[pair, k] * change
                curvature += system[step, k] * change
            norm, length = math.sqrt(norm), 1.0
            if not norm < math.inf:
                break
            if norm > 0.5:  # a shorter step is sure to descend
                best = weight * _loss(logits, pair, label, system, size, 0.0)
                best_length = 0.0
                while length * norm > 0.25:
                    value = weight * _loss(logits, pair, label, system, size, length)
                    value += length * (slope + length * curvature / 2)
                    if value < best:
                        best, best_length = value, length
                    elif best_length:
                        break
                    length /= 2
                length = best_length if best_length else length
            for k in range(size):
                logits[pair, k] += length * system[shift, k]
                duals[pair, k] += length * system[step, k]
            if norm < last_step:
                break
        losses[pair], solved[pair] = _loss(logits, pair, label, system, size, 0.0), norm < last_step


@kernel_part
def _loss(
    logits: FloatArray, pair: int, label: int, system: FloatArray, size: int, length: float
) -> float:
    """The pair's loss after `length` times the shift in the last line of `system`."""
    last, top, peak, own = size + 3, -1, 0.0, 0.0
    for k in range(size):
        logit = logits[pair, k] + length * system[last, k]
        own = logit if k + 1 == label else own
        if logit > peak:
            top, peak = k, logit
    rest = math.exp(-peak) if top >= 0 else 0.0
    for k in range(size):
        if k != top:
            rest += math.exp(logits[pair, k] + length * system[last, k] - peak)
    return math.log1p(rest) + (peak - own)


@kernel_part
def _eliminate(system: FloatArray, size: int, answer: int) -> None:
    """Gaussian elimination with pivoting. The right side is the last column."""
    for column in range(size - 1):
        pivot = column
        for line in range(column + 1, size):
            if abs(system[line, column]) > abs(system[pivot, column]):
                pivot = line
        for k in range(size + 1 if pivot != column else 0):
            system[column, k], system[pivot, k] = system[pivot, k], system[column, k]
        for line in range(column + 1, size):
            ratio = system[line, column] / system[column, column]
            for k in range(size + 1):
                system[line, k] -= ratio * system[column, k]
    for line in range(size - 1, -1, -1):
        value = system[line, size]
        for k in range(line + 1, size):
            value -= system[line, k] * system[answer, k]
        system[answer, line] = value / system[line, line]


@kernel_part
def _gauss_seidel(system: FloatArray, size: int, answer: int) -> bool:
    """Try to solve a system that is near the identity by a few sweeps. True if they did."""
    trace = 0.0
    for k in range(size):
        system[answer, k] = 0.0
        trace += system[k, k] - 1
    for _ in range(size // 3 if trace < 8 else 0):
        changed = total = 0.0
        for line in range(size):
            residual = system[line, size]
            for k in range(size):
                residual -= system[line, k] * system[answer, k]
            system[answer, line] += residual / system[line, line]
            changed += abs(residual)
            total += abs(system[answer, line])
        if changed <= 1e-3 * total:
            return True
    return False
