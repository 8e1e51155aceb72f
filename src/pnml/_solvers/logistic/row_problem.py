"""The refit of one pair when G is quadratic: a problem in the row's M logits alone.

A *pull* c on the row's logits moves the parameters by inverse(H) J' c and the logits by S c, at
a cost of c'Sc / 2. At the optimum the pull is minus the gradient of the row's weighted loss.
"""

import math

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.logistic.compiling import kernel, kernel_part, vector_part


def row_scratch(n_logits: int) -> FloatArray:
    """The working space of `solve_row_problems`."""
    return np.empty((n_logits + 4, n_logits + 1))


@kernel_part
def _row_loss(logits: FloatArray, label: int) -> float:
    """Minus the log-probability of `label`."""
    top, peak = 0, 0.0
    for k in range(len(logits)):
        if logits[k] > peak:
            top, peak = k + 1, logits[k]
    rest = math.exp(-peak) if top else 0.0
    for k in range(len(logits)):
        if k + 1 != top:
            rest += math.exp(logits[k] - peak)
    return math.log1p(rest) + (peak - logits[label - 1] if label else peak)


@vector_part
def _solve_in_place(system: FloatArray, size: int) -> None:
    """Gaussian elimination with pivoting. Column `size` holds the right side, then the answer."""
    for column in range(size):
        pivot = column
        for row in range(column + 1, size):
            if abs(system[row, column]) > abs(system[pivot, column]):
                pivot = row
        if pivot != column:
            for k in range(size + 1):
                system[column, k], system[pivot, k] = system[pivot, k], system[column, k]
        source = system[column, column + 1 :]
        for row in range(column + 1, size):
            ratio = system[row, column] / system[column, column]
            target = system[row, column + 1 :]
            for k in range(len(source)):
                target[k] -= ratio * source[k]
    for row in range(size - 1, -1, -1):
        value = system[row, size]
        for k in range(row + 1, size):
            value -= system[row, k] * system[k, size]
        system[row, size] = value / system[row, row]


@kernel_part
def _solve_row_problem(
    covariance: FloatArray,
    logits: FloatArray,
    pull: FloatArray,
    label: int,
    weight: float,
    scratch: FloatArray,
) -> bool:
    """Move `pull`, and `logits` with it, by damped Newton steps. True at the optimum."""
    size = len(logits)
    proba, drift = scratch[size, :size], scratch[size + 1, :size]
    change, trial = scratch[size + 2, :size], scratch[size + 3, :size]
    for _ in range(100 + 20 * size):
        # Everything is taken relative to the likeliest class, where 1 - p would cancel.
        top, peak = -1, 0.0
        for k in range(size):
            if logits[k] > peak:
                top, peak = k, logits[k]
        reference = math.exp(-peak) if top >= 0 else 1.0
        total = reference
        others = reference if label else 0.0
        for k in range(size):
            proba[k] = math.exp(logits[k] - peak) if k != top else 1.0
            total += proba[k]
            others += proba[k] if k + 1 != label else 0.0
        for j in range(size):
            proba[j] /= total
            drift[j] = -reference / total * covariance[top, j] if top >= 0 else 0.0
        for k in range(size):
            for j in range(size):
                scratch[k, j] = covariance[k, j] - (covariance[top, j] if top >= 0 else 0.0)
                drift[j] += proba[k] * scratch[k, j]
        for k in range(size):
            for j in range(size):
                scratch[k, j] = weight * proba[k] * (scratch[k, j] - drift[j])
            scratch[k, k] += 1.0
            gradient = proba[k] if k + 1 != label else -others / total
            scratch[k, size] = -pull[k] - weight * gradient
        _solve_in_place(scratch, size)

        longest = slope = bend = 0.0
        for k in range(size):
            change[k] = 0.0
            for j in range(size):
                change[k] += covariance[k, j] * scratch[j, size]
            longest += change[k] ** 2
            slope += pull[k] * change[k]
            bend += scratch[k, size] * change[k]
        longest = math.sqrt(longest)
        if not longest < math.inf:
            return False

        length = 1.0
        if longest > 0.5:  # a shorter step is sure to descend
            best = weight * _row_loss(logits, label)
            best_length, attempt = 0.0, 1.0
            while attempt * longest > 0.25:
                for k in range(size):
                    trial[k] = logits[k] + attempt * change[k]
                value = weight * _row_loss(trial, label) + attempt * (slope + attempt * bend / 2)
                if value < best:
                    best, best_length = value, attempt
                elif best_length:
                    break
                attempt /= 2
            length = best_length if best_length else attempt
        for k in range(size):
            logits[k] += length * change[k]
            pull[k] += length * scratch[k, size]
        if longest < 1e-5:
            return True
    return False


@kernel
def solve_row_problems(
    covariances: FloatArray,
    rows: IntArray,
    labels: IntArray,
    weights: FloatArray,
    logits: FloatArray,
    pulls: FloatArray,
    losses: FloatArray,
    solved: BoolArray,
    scratch: FloatArray,
) -> None:
    """Move each pair's pull and logits to its optimum, and record its loss and success."""
    for pair in range(len(rows)):
        solved[pair] = _solve_row_problem(
            covariances[rows[pair]], logits[pair], pulls[pair], labels[pair], weights[pair], scratch
        )
        losses[pair] = _row_loss(logits[pair], labels[pair])
