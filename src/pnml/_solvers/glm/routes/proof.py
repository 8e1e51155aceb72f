"""Settle a pair by a bound on how far its quadratic start can be from its refit.

The loss is generalised self-concordant: shifting a row's log-odds by t scales its Hessian by at
most exp(t) either way (Bach, "Self-concordant analysis for logistic regression"). Let R be the
largest standard error of a training row, a the H-norm of the start's move, and k as in
`fourth_moment`. Then

    r = k (exp(R a) - 1 - R a) / R^2     bounds the gradient left at the start,
    e = -ln(1 - R exp(R a) r) / R        bounds the H-norm of its error, where that is defined.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.fourth_moment import largest_fourth_moment, typical_fourth_moment
from pnml._solvers.glm.routes.base import Work

# With a larger R, the bound hardly ever holds for a pair that moves at all.
_LARGEST_USEFUL_R = 1.5


@dataclass(eq=False)
class Proof:
    """`training_errors` are the standard errors of the training rows."""

    fit: Fit
    training_errors: FloatArray

    def __post_init__(self) -> None:
        self._largest = float(self.training_errors.max()) + 1e-300
        self._typical = min(typical_fourth_moment(self.fit), self._largest)

    def settle(self, work: Work, waiting: IntArray) -> None:
        is_measured = "_measured" in vars(self)
        proved = self._holds(work, waiting, self._measured if is_measured else self._largest)
        # R bounds k. Measuring k costs some hundred passes, so it waits for a pair it could settle.
        may_help = not is_measured and self._largest < _LARGEST_USEFUL_R
        if may_help and (self._holds(work, waiting, self._typical) & ~proved).any():
            proved = self._holds(work, waiting, self._measured)
        work.solution.converged[waiting] = proved

    @cached_property
    def _measured(self) -> float:
        found = largest_fourth_moment(self.fit, self.training_errors)
        return min(max(found, self._typical), self._largest)

    def _holds(self, work: Work, pairs: IntArray, moment: float) -> BoolArray:
        start, targets = work.start, work.targets
        rows = work.batch.pairs.rows[pairs]
        inflation = start.rows.inflation[rows]
        with np.errstate(all="ignore"):
            distance = distance_bound(
                np.sqrt(start.squared_moves[pairs]),
                self._largest * inflation,
                moment * inflation**2,
            )
            error = error_bound(
                np.exp(-start.refits.losses[pairs]),
                np.sqrt(start.squared_duals[pairs]) / work.batch.pairs.weights[pairs],
                targets.standard_errors[pairs],
                distance,
            )
        near = (distance <= targets.distance[pairs]) & (distance < np.inf)
        return near & targets.accept(pairs, rows, error)


def distance_bound(move: FloatArray, largest: FloatArray, moment: FloatArray) -> FloatArray:
    """e of the equations above, or infinity. `largest` is R and `moment` is k."""
    shift = largest * move
    ratio = np.exp(shift) * np.minimum(moment / largest, 1) * (np.expm1(shift) - shift)
    return np.where(ratio < 1, -np.log1p(-ratio) / largest, np.inf)


def error_bound(
    genie: FloatArray, slope: FloatArray, standard_error: FloatArray, distance: FloatArray
) -> FloatArray:
    """A bound on the error in a genie g whose logarithm has this slope in H-norm, or infinity:

    |error in ln g| <= slope * e + (1 - g) (exp(t) - 1 - t),    where t = standard error * e.
    """
    shift = standard_error * distance
    relative = slope * distance + (1 - genie) * (np.expm1(shift) - shift)
    return np.where(relative < 0.5, genie * relative / (1 - relative), np.inf)
