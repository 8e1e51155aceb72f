"""Many refits at once, each by Newton's method within a few directions of its own.

A direction is a pull u on the training rows and a pull c on the pair's row. With R the row's
responses and S its covariance, they shift the training logits by Sigma u + R c, and the row's by
R'u + S c. At the refit both residuals are zero:

    u + remainder(training shifts),        c + weight * gradient(the row's loss).

A *pass* multiplies the first residual by Sigma, which is most of the cost, and gives one more
direction. The *adjoint* is the inverse Hessian times the gradient of the label's log-odds. It is
solved for within the same directions, so the error in those log-odds is the product of two small
residuals: the refit's and the adjoint's.
"""

from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.dual.batch import DualBatch, DualPairs
from pnml._solvers.dual.directions import MOST_DIRECTIONS, Directions
from pnml._solvers.dual.own_row import OwnRows
from pnml._solvers.dual.quadratic import RowOptimum
from pnml._solvers.dual.shared import Shared
from pnml._solvers.dual.small_systems import solve_each

_MOST_STEPS = 40
# Newton's steps go on until one shifts no logit by more than this. Most pairs need a pass anyway,
# and a rough minimum is enough to aim the first.
_FIRST_REACH, _REACH = 0.5, 0.1
_SLOPE_SHARE = 0.3  # a step is cut back if it ends on more than this share of its slope, uphill
# A direction is ignored if the earlier ones leave this share of its square, by bytes per float.
_DEPENDENT = {4: 1e-5, 8: 1e-10}
# A pull on a row and the opposite pull on its copy shift nothing, so the objective would let both
# grow until their rounding decides the answer. This much of the row's squared residual is added.
_RESIDUAL_SHARE = 0.3


class Step(NamedTuple):
    """The residuals times the inverse Hessian, if the training rows' share of that is still W.

    Attributes
    ----------
    pulls : (pairs, 2, M, width), on the training rows. An axis of two holds refit and adjoint.
    row_pulls, row_shifts : (2, M, pairs).
    on_blocks : (pairs, q), the pull that makes up for the rows that the refit leaves out.
    """

    pulls: FloatArray
    row_pulls: FloatArray
    row_shifts: FloatArray
    on_blocks: FloatArray


class Subspaces:
    """The unfinished pairs, which lie along the last axis of arrays that have no training rows.

    Attributes
    ----------
    coefficients : (2, s, pairs), those of the refit and of the adjoint in the s directions.
    row_pulls, row_shifts : (s, M, pairs), the directions' parts at the pair's own row.
    n_passes : how many have been made.
    """

    def __init__(self, shared: Shared, batch: DualBatch, pairs: DualPairs, start: RowOptimum):
        """The first direction leads to the quadratic model's refit, `start`."""
        self.shared, self.batch, self.pairs, self.n_passes = shared, batch, pairs, 0
        rows, removal = pairs.rows, batch.removal
        logits = (batch.logits if removal is None else removal.logits)[rows]
        self._origins = logits.T.copy()
        self._variances = np.einsum("rmm->mr", batch.covariances).min(axis=0)[rows]
        self.row_pulls: FloatArray = np.empty((0, *self._origins.shape))
        self.row_shifts: FloatArray = self.row_pulls
        self.coefficients, self._sizes = np.empty((2, 0, len(rows))), np.empty((0, len(rows)))
        self.directions = Directions(shared.single, batch, rows)
        on_blocks = None
        if removal is not None:
            shifts, pulls = self.directions.blank()
            shifts[:], pulls[:] = 0, -self.directions.origins
            on_blocks = removal.gradients[rows // batch.block_size]
        self._add(start.pulls.T, (start.logits - logits).T, on_blocks)
        self.coefficients[0] = 1
        self._minimise(_FIRST_REACH)

    def own_rows(self) -> OwnRows:
        logits = self._origins + combine(self.coefficients[0], self.row_shifts)
        return OwnRows(logits, self.pairs.labels, self.pairs.weights)

    def sizes(self) -> FloatArray:
        """How large the terms are that add up to a shift. Rounding errors are in proportion."""
        return np.asarray((np.abs(self.coefficients[0]) * self._sizes).sum(axis=0))

    def advance(self, going: IntArray, step: Step) -> None:
        """Keep the pairs at `going`, and take each one pass further."""
        self._keep(going)
        row_pulls, row_shifts = (each.take(going, axis=-1) for each in step[1:3])
        shifts, pulls = self.directions.blank()
        # Each pair has two residuals, and taking from a contiguous array needs no extra copy.
        residuals = step.pulls.reshape(-1, *pulls.shape[1:]).astype(pulls.dtype, copy=False)
        residuals.take(2 * going, axis=0, out=pulls, mode="clip")
        self.shared.covariance.times(pulls, shifts)
        self._add(row_pulls[0], row_shifts[0], step.on_blocks[going])
        flat = pulls.reshape(len(going), -1)
        self._sizes[-1] += self.shared.covariance.largest * np.sqrt(np.vecdot(flat, flat))
        # With several logits the adjoint pulls the row another way, which needs no pass.
        if len(row_pulls[1]) > 1 and self.n_passes == 0:
            shift = np.einsum("pmk,kp->mp", self.batch.covariances[self.pairs.rows], row_pulls[1])
            self._add(row_pulls[1], shift, None)
        self.n_passes += 1
        self._minimise(_REACH)

    def _keep(self, going: IntArray) -> None:
        self.pairs = self.pairs[going]
        self.directions.keep(going)
        for name in "_origins", "_variances", "_sizes", "row_pulls", "row_shifts", "coefficients":
            setattr(self, name, getattr(self, name).take(going, axis=-1))
        if len(self.row_pulls) == MOST_DIRECTIONS:
            self._restart()

    def _add(
        self, row_pulls: FloatArray, row_shifts: FloatArray, on_blocks: FloatArray | None
    ) -> None:
        """Given `on_blocks`, the direction was begun in `blank`. Others pull on the row alone."""
        rows = self.pairs.rows
        block_pulls = self.batch.in_block(rows, row_pulls.T)
        if on_blocks is not None:
            block_pulls += on_blocks
        self.directions.add(block_pulls, is_begun=on_blocks is not None)
        size = self.batch.largest_responses[rows] * np.abs(block_pulls.T, order="C").max(axis=0)
        self._sizes = np.concatenate([self._sizes, size[None]])
        self.row_pulls = np.concatenate([self.row_pulls, row_pulls[None]])
        self.row_shifts = np.concatenate([self.row_shifts, row_shifts[None]])
        self.coefficients = np.hstack([self.coefficients, np.zeros((2, 1, len(rows)))])

    def _restart(self) -> None:
        """Keep only the refit, the adjoint and the last direction.

        By now rounding in the residuals could hide the progress, so double precision takes over.
        """
        old, (_, size, n_pairs) = self.directions, self.coefficients.shape
        kept = np.concatenate([self.coefficients, np.zeros((1, size, n_pairs))])
        kept[2, -1] = 1
        self.directions = Directions(self.shared.double, self.batch, self.pairs.rows)
        for coefficients in kept:
            self.directions.blank()[:] = [old.combined(coefficients, part) for part in range(2)]
            self.directions.add(np.zeros((n_pairs, self.batch.responses.shape[1])), is_begun=True)
        self._sizes = (np.abs(kept) * self._sizes).sum(axis=1)
        self.row_pulls = combine(kept, self.row_pulls)
        self.row_shifts = combine(kept, self.row_shifts)
        self.coefficients = np.eye(2, 3)[:, :, None].repeat(n_pairs, axis=2)

    def _minimise(self, most_reach: float) -> None:
        """Take Newton's steps within the directions, and solve for the adjoint."""
        chosen = np.arange(len(self._variances))
        last, slopes = np.zeros_like(self.coefficients[0]), np.zeros(len(chosen))
        for _ in range(_MOST_STEPS):
            point, shifts, longest = (
                each.take(chosen, axis=-1)
                for each in (self.coefficients[0], self.row_shifts, self.directions.longest)
            )
            gradients, (steps, adjoints) = self._newton(chosen, point, shifts)
            end_slopes = (gradients * last).sum(axis=0)
            is_cut = end_slopes > -_SLOPE_SHARE * slopes
            kept = (slopes / (slopes - end_slopes)).clip(0.1, 0.9)
            slopes = np.where(is_cut, kept * slopes, (gradients * steps).sum(axis=0))
            steps = np.where(is_cut, (kept - 1) * last, steps)
            last = np.where(is_cut, kept * last, steps)
            self.coefficients[:, :, chosen] = point + steps, adjoints
            reach = (np.abs(steps) * longest).sum(axis=0)
            reach = np.maximum(reach, np.abs(combine(steps, shifts)).max(axis=0))
            going = np.flatnonzero(is_cut | (reach > most_reach))
            if not len(going):
                return
            chosen, last, slopes = chosen[going], last.take(going, axis=-1), slopes[going]

    def _newton(
        self, chosen: IntArray, point: FloatArray, shifts: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The gradient at `point`, and then Newton's step and the adjoint."""
        pulls, origins = self.row_pulls.take(chosen, axis=-1), self._origins.take(chosen, axis=-1)
        labels, weights = self.pairs.labels[chosen], self.pairs.weights[chosen]
        own = OwnRows(origins + combine(point, shifts), labels, weights)
        images, variances = pulls + own.stiffen(shifts), self._variances[chosen]
        variances /= 1 + variances * np.einsum("mmp->p", own.hessians)
        shifts = shifts + _RESIDUAL_SHARE * variances * images
        gradients, hessians = self.directions.derivatives(chosen, point)
        gradients += np.einsum("mp,amp->ap", combine(point, pulls) + own.gradients, shifts)
        hessians += np.einsum("amp,bmp->abp", images, shifts)
        sides = np.stack([-gradients, np.einsum("mp,amp->ap", own.towards, shifts)])
        return gradients, solve_each(hessians, sides, _DEPENDENT[self.directions.dtype.itemsize])


def combine(coefficients: FloatArray, vectors: FloatArray) -> FloatArray:
    """From coefficients (..., s, pairs) and vectors (s, M, pairs) to (..., M, pairs)."""
    sums: FloatArray = np.einsum("...ap,amp->...mp", coefficients, vectors)
    return sums
