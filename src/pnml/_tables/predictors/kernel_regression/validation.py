"""Holding rows out as the table's groups and times demand, and choosing alpha by their errors."""

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.ridge.held_out import Folds, HeldOut, LeaveOneOut
from pnml._solvers.ridge.moments import Noise
from pnml._validation.holdout import Holdout, Split

# Candidates for alpha, as multiples of the largest eigenvalue.
_GRID = np.logspace(2, -9, 56)
# Unless a smaller alpha gains this many nats, the larger one is the safer.
_WORTH_NATS = 0.02


def splits_of(holdout: Holdout, *, every_row: bool = False) -> list[Split]:
    """Empty where each row is left out alone: rows are independent, or cannot be split."""
    if holdout.times is None and not holdout.is_grouped:
        return []
    return list(holdout.splits(every_row=every_row))


def held_out(features: FloatArray, noise: Noise, holdout: Holdout) -> HeldOut:
    splits = splits_of(holdout)
    return Folds(features, noise, splits) if splits else LeaveOneOut(features, noise.weights)


def best_alpha(
    held: HeldOut,
    targets: FloatArray,
    weights: FloatArray,
    prior: tuple[float, float] = (1.0, np.inf),
) -> tuple[float, FloatArray]:
    """The alpha with the least weighted squared error, and the held-out predictions under it.

    `prior` is the median of a log-normal prior for alpha, and the spread of its logarithm.
    """
    alphas = _GRID * (held.largest_eigenvalue or 1.0)
    predictions = held.predictions(targets, alphas)
    errors = weights[held.rows] @ (predictions - targets[held.rows, None]) ** 2
    costs = len(held.rows) * np.log(errors + 1e-24) + (np.log(alphas / prior[0]) / prior[1]) ** 2
    best = np.argmax(costs <= costs.min() + 2 * _WORTH_NATS)
    return float(alphas[best]), predictions[:, best]
