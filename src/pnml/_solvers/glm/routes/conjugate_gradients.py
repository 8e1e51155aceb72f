"""v = inverse(H) x for a row x in each lane: two classes and sparse rows.

Centring the features on their mean under the rows' curvatures W parts the intercept from the rest,
where H = I + X'WX. That is at least I, so the residual's length bounds the H-norm of v's error.
"""

import numpy as np
from scipy import sparse

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.glm.backends.passes import Passes
from pnml._solvers.glm.backends.sparse_product import span_for
from pnml._solvers.glm.curvature import KroneckerCurvature
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.routes.conjugate_gradient_kernels import PARTS, begin, descend, turn
from pnml._solvers.lanes import empty_lines


class SparseHessian:
    """H in the precision of `passes`, and a preconditioner for it.

    `standard_errors` bounds those of the training rows. The preconditioner is the matrix `head`
    on the leading features and the diagonal `tail` on the others. A row's leading entries end at
    `head_stops`, and `tail_shifts` is X times the mean as `tail` weights it.
    """

    def __init__(self, fit: Fit, passes: Passes) -> None:
        assert isinstance(fit.curvature, KroneckerCurvature)
        (self.matrix, self.transposed), features = passes.tiles[0][:2], fit.objective.features
        self.matrix.sort_indices()
        curvatures = fit.objective.row_hessians(fit.logits).traces()
        self.intercept_variance = 0.0 if fit.objective.penalty[-1] else 1 / curvatures.sum()
        self.mean = curvatures @ features * self.intercept_variance
        centred = features.power(2).sum(axis=1) - 2 * (features @ self.mean) + self.mean @ self.mean
        rotation, (tail,) = fit.curvature.rotation, fit.curvature.variances * fit.objective.penalty
        head = rotation * tail[: len(rotation)] @ rotation.T
        tail[: len(rotation)] = 0
        self.head_stops = self.matrix.indptr[:-1] + np.diff(self.matrix[:, : len(head)].indptr)
        errors = np.sqrt(np.abs(centred) + self.intercept_variance)
        parts = curvatures, errors, head, tail, features @ (tail * self.mean)
        self.curvatures, self.standard_errors, self.head, self.tail, self.tail_shifts = (
            part.astype(passes.dtype) for part in parts
        )


class ConjugateGradients:
    """Each `step` is one pass. Tables have a lane for each row, and may have some to spare.

    `shifts` is the table of X v. `variances` estimates x' inverse(H) x from below, and `errors`
    bounds the H-norm of v's error. v itself is found only with `keep_vectors`.
    """

    def __init__(self, hessian: SparseHessian, rows: sparse.csr_array, keep_vectors: bool) -> None:
        self._hessian, real = hessian, hessian.tail.dtype
        self._span = span_for(rows.shape[0], real)
        self._residuals, self._directions, self._step_shifts, self._weighted, self.shifts = (
            empty_lines(length, real, self._span)
            for length in [rows.shape[1]] * 2 + [len(hessian.curvatures)] * 3
        )
        lanes = self.shifts.shape[1]
        self.shifts[:] = hessian.intercept_variance
        self.variances, self.errors = np.full(lanes, hessian.intercept_variance), np.zeros(lanes)
        self._vectors = np.zeros(self._residuals.shape) if keep_vectors else None
        self._sizes, self._tail_sizes = np.full(lanes, np.inf), np.zeros(lanes)
        shared = hessian.mean, hessian.tail, hessian.tail_shifts
        found = self._residuals, self._step_shifts, self._tail_sizes
        begin(self._span, *_arrays(rows), *_arrays(hessian.transposed), *shared, *found)
        self._stops = hessian.head_stops

    def step(self) -> None:
        hessian, real = self._hessian, self.shifts.dtype
        leading = self._residuals[: len(hessian.head)]
        steered = hessian.head @ leading
        sizes = self._tail_sizes + np.einsum("dl,dl->l", leading, steered) + 1e-100
        kept, self._sizes = (sizes / self._sizes).astype(real), sizes
        sums = np.zeros((4, PARTS, len(sizes)), real)
        tables = self._residuals, self._directions, self._step_shifts, self._weighted, sums
        shared = hessian.tail, hessian.curvatures, hessian.intercept_variance
        turn(self._span, *_arrays(hessian.matrix), self._stops, *tables, *shared, steered, kept)
        self._stops = hessian.matrix.indptr[1:]

        lengths = sizes / (sums[1].sum(axis=0, dtype=float) + 1e-100)
        self.variances += lengths * sizes
        if self._vectors is not None:
            self._vectors += lengths * self._directions
        lengths = lengths.astype(real)
        descend(
            self._span, *_arrays(hessian.transposed), *tables, hessian.tail, lengths, self.shifts
        )
        squares, self._tail_sizes = sums[2:].sum(axis=1, dtype=float)
        self.errors = np.sqrt(squares)

    def vectors(self) -> FloatArray:
        """v for each lane, in the features as they were before centring."""
        assert self._vectors is not None
        vectors, hessian = self._vectors.T.copy(), self._hessian
        if hessian.intercept_variance:
            vectors[:, -1] += (hessian.intercept_variance - vectors @ hessian.mean) / hessian.mean[
                -1
            ]
        return vectors


def _arrays(matrix: sparse.csr_array) -> tuple[IntArray, IntArray, FloatArray]:
    return matrix.indptr, matrix.indices, matrix.data
