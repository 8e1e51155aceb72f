"""A loose softmax fit in few passes, for a model so large that a tight one would take minutes.

L-BFGS starts each step from the Kronecker approximation of the Hessian, which is taken on a sample
of the rows, and again whenever the objective has fallen much.
"""

import math
from dataclasses import replace

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._likelihoods.softmax import block_loss
from pnml._solvers.glm.class_means import class_means, discriminant, preconditioner
from pnml._solvers.glm.newton import Minimum, Solve
from pnml._solvers.glm.objective import Objective

_MOST_PASSES = 2000
_HISTORY = 20
_BLOCK_ROWS = 2048
_SAMPLED_ROWS_PER_COLUMN = 16
# The fit stops once a step promises less than this share of the objective.
_SETTLED = 1e-6

# Earlier steps, each with the change that it made to the gradient.
History = list[tuple[FloatArray, FloatArray]]


def minimise_loosely(objective: Objective) -> Minimum:
    """The minimiser of an objective in the `unwhitened_basis`, to about float32's precision."""
    sample, history, curvature_at = _sample(objective), History(), math.inf
    means, counts = class_means(objective)
    parameters: FloatArray = np.zeros(objective.shape)
    if not objective.penalty[-1] and not objective.offsets.any():
        parameters = discriminant(sample, means[:, :-1], counts)
    value, gradient = _value_and_gradient(objective, parameters)
    for _ in range(_MOST_PASSES):
        if value < 0.7 * curvature_at:
            solve, curvature_at = preconditioner(sample, parameters, means, counts), value
        step = -_inverse_hessian_times(gradient, solve, history)
        slope = np.vdot(gradient, step)
        if -slope / 2 <= _SETTLED * value:
            return Minimum(parameters + step, step, True)
        while np.isfinite(slope):
            new_value, new_gradient = _value_and_gradient(objective, parameters + step)
            if new_value <= value * (1 + _SETTLED) + 1e-4 * slope:
                break
            share = np.clip(-slope / (2 * (new_value - value - slope)), 0.1, 0.5)
            step, slope = share * step, share * slope
        else:
            break
        if np.vdot(step, new_gradient - gradient) > 0:
            history = [*history[1 - _HISTORY :], (step, new_gradient - gradient)]
        parameters, value, gradient = parameters + step, new_value, new_gradient
    return Minimum(parameters, step, False)


def _value_and_gradient(objective: Objective, parameters: FloatArray) -> tuple[float, FloatArray]:
    """Both from one pass, in the features' precision and in blocks that stay in the cache."""
    features, gradient = objective.features, objective.penalty_gradient(parameters)
    value = float(np.vdot(parameters, gradient)) / 2
    of_classes = np.pad(parameters, [(1, 0), (0, 0)]).astype(features.dtype)
    for start in range(0, len(features), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        table = of_classes @ features[rows].T
        table[1:] += objective.offsets[rows].T
        value += block_loss(table, objective.labels[rows], objective.weights[rows])
        gradient += table[1:] @ features[rows]
    return value, gradient


def _inverse_hessian_times(gradient: FloatArray, solve: Solve, history: History) -> FloatArray:
    """Nocedal's two loops."""
    shares = []
    for step, change in reversed(history):
        shares.append(np.vdot(step, gradient) / np.vdot(step, change))
        gradient = gradient - shares[-1] * change
    solved = solve(gradient)
    if history:  # scale the approximation to the curvature along the last step
        step, change = history[-1]
        solved *= np.vdot(step, change) / np.vdot(change, solve(change))
    for (step, change), share in zip(history, reversed(shares), strict=True):
        solved += (share - np.vdot(change, solved) / np.vdot(step, change)) * step
    return solved


def _sample(objective: Objective) -> Objective:
    """The objective on some of the rows, weighted to stand for all."""
    n_rows = len(objective.labels)
    size = min(n_rows, _SAMPLED_ROWS_PER_COLUMN * max(*objective.shape, 64))
    rows = np.random.default_rng(0).choice(n_rows, size, replace=False)
    return replace(
        objective,
        features=objective.features[rows],
        offsets=objective.offsets[rows],
        labels=objective.labels[rows],
        weights=objective.weights[rows] * (n_rows / size),
    )
