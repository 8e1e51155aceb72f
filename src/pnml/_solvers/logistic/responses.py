"""inverse(H) x for many rows at once, by conjugate gradients: two classes and sparse rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.logistic.curvature import Curvature
from pnml._solvers.logistic.objective import Objective
from pnml._solvers.logistic.passes import Passes


class Responses(NamedTuple):
    """For each row x: a vector v near inverse(H) x, and the `shifts` X v of the training logits.

    `variances` estimates x' inverse(H) x from below, and `misses` bounds the H-norm of v's error.
    """

    vectors: FloatArray
    shifts: FloatArray
    variances: FloatArray
    misses: FloatArray


class SparseHessian:
    """H = penalty + X' diag(`bends`) X, in the precision of `passes`.

    `proba` is each training row's probability of class 1, and `spreads` bounds the most that a
    move of H-norm 1 shifts its logit.
    """

    def __init__(self, objective: Objective, logits: FloatArray, passes: Passes) -> None:
        assert passes.products is not None
        self.products, features = passes.products, objective.features
        bends = objective.weights * expit(logits[:, 0]) * expit(-logits[:, 0])
        # Centring parts the intercept from the rest, where H is at least the penalty of 1.
        mean, self._intercept_scale = np.zeros(features.shape[1]), 1.0
        if not objective.penalty[-1]:
            mean = bends @ features / bends.sum()
            self._intercept_scale = 1 / (bends.sum() * mean[-1] ** 2)
        centred = features.power(2).sum(axis=1) - 2 * (features @ mean) + mean @ mean
        self.spreads: FloatArray = np.sqrt(np.abs(centred) + self._intercept_scale * mean[-1] ** 2)
        self.proba, self.bends, self.penalty, self._centring = (
            part.astype(passes.dtype)
            for part in (expit(logits[:, 0]), bends, objective.penalty, mean / (mean[-1] or 1))
        )

    def largest_squared_norm(self, gradient: FloatArray) -> float:
        """A bound on g' inverse(H) g."""
        centred = gradient - gradient[-1] * self._centring
        centred[-1] = 0
        return float(centred @ centred + self._intercept_scale * gradient[-1] ** 2)


class ConjugateGradients:
    """Each `step` is one pass. `left_out` gives a training row to take out of H for each row."""

    def __init__(
        self,
        hessian: SparseHessian,
        preconditioner: Curvature,
        features: FloatArray,
        first_directions: FloatArray,
        left_out: IntArray | None,
    ) -> None:
        self._hessian, self._preconditioner, self._left_out = hessian, preconditioner, left_out
        real = hessian.bends.dtype
        self._tiny = np.finfo(real).tiny
        self._residuals, self._directions = features.astype(real), first_directions.astype(real)
        self._sizes = np.vecdot(self._residuals, self._directions) + self._tiny
        self._has_stepped, n_rows = False, len(features)
        shifts = np.zeros((n_rows, len(hessian.bends)), real)
        self.found = Responses(np.zeros(features.shape, real), shifts, *np.zeros((2, n_rows)))

    def step(self, rows: IntArray) -> None:
        """Improve `found` for these rows, which are among those of the last step."""
        hessian, found = self._hessian, self.found
        if self._has_stepped:
            self._turn(rows)
        self._has_stepped = True
        directions = _of_rows(self._directions, rows)
        shifts = hessian.products.to_rows(directions)
        if self._left_out is not None:
            shifts[np.arange(len(rows)), self._left_out[rows]] = 0
        images = hessian.products.to_columns(shifts * hessian.bends)
        # One row at a time, to stay in the cache.
        for row, direction, shift, image in zip(rows, directions, shifts, images, strict=True):
            image += hessian.penalty * direction
            length = self._sizes[row] / (direction @ image + self._tiny)
            found.vectors[row] += length * direction
            found.shifts[row] += length * shift
            found.variances[row] += float(length) * float(self._sizes[row])
            self._residuals[row] -= length * image
            squared_miss = hessian.largest_squared_norm(self._residuals[row])
            if self._left_out is not None:  # H is softer without the row
                own = hessian.bends[self._left_out[row]]
                squared_miss *= 1 + own * (found.variances[row] + squared_miss)
            found.misses[row] = np.sqrt(squared_miss)

    def _turn(self, rows: IntArray) -> None:
        steered = self._preconditioner.solve(_of_rows(self._residuals, rows)[:, None])[:, 0]
        for row, descent in zip(rows, steered, strict=True):
            size = self._residuals[row] @ descent + self._tiny
            self._directions[row] *= size / self._sizes[row]
            self._directions[row] += descent
            self._sizes[row] = size


def _of_rows(values: FloatArray, rows: IntArray) -> FloatArray:
    return values if len(rows) == len(values) else values[rows]
