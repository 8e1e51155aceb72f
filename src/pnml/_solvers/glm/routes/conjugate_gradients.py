"""v = inverse(H) x for up to LANES rows x at once: two classes and sparse rows.

Centring the features on their mean under the rows' curvatures W parts the intercept from the rest,
where H = I + X'WX. That is at least I, so the residual's length bounds the H-norm of v's error.
"""

import numpy as np
from scipy import sparse

from pnml._core.arrays import FloatArray
from pnml._solvers.compiling import vector_kernel
from pnml._solvers.glm.backends.passes import Passes
from pnml._solvers.glm.backends.sparse_product import empty_table, times_table
from pnml._solvers.glm.curvature import KroneckerCurvature
from pnml._solvers.glm.fit import Fit


class SparseHessian:
    """H in the precision of `passes`, and a preconditioner for it.

    `standard_errors` bounds those of the training rows. The preconditioner is the matrix `head`
    on the leading features and the diagonal `tail` on the others.
    """

    def __init__(self, fit: Fit, passes: Passes) -> None:
        assert isinstance(fit.curvature, KroneckerCurvature)
        (self.matrix, self.transposed), features = passes.tiles[0][:2], fit.objective.features
        curvatures = fit.objective.row_hessians(fit.logits).traces()
        self.intercept_variance = 0.0 if fit.objective.penalty[-1] else 1 / curvatures.sum()
        self.mean = curvatures @ features * self.intercept_variance
        centred = features.power(2).sum(axis=1) - 2 * (features @ self.mean) + self.mean @ self.mean
        rotation, (tail,) = fit.curvature.rotation, fit.curvature.variances * fit.objective.penalty
        head = rotation * tail[: len(rotation)] @ rotation.T
        tail[: len(rotation)] = 0
        errors = np.sqrt(np.abs(centred) + self.intercept_variance)
        self.curvatures, self.standard_errors, self.head, self.tail = (
            part.astype(passes.dtype) for part in (curvatures, errors, head, tail)
        )


class ConjugateGradients:
    """Each `step` is one pass. Tables have a lane for each row, and may have some to spare.

    `shifts` is the table of X v. `variances` estimates x' inverse(H) x from below, and `errors`
    bounds the H-norm of v's error. v itself is found only with `keep_vectors`.
    """

    def __init__(self, hessian: SparseHessian, rows: sparse.csr_array, keep_vectors: bool) -> None:
        self._hessian, (n_rows, width), real = hessian, rows.shape, hessian.tail.dtype
        self._residuals, self._directions, self._images, self._step_shifts, self.shifts = (
            empty_table(length, n_rows, real)
            for length in [width] * 3 + [len(hessian.curvatures)] * 2
        )
        entries, lanes = rows.tocoo(), self.shifts.shape[1]
        self._residuals[:] = -hessian.mean[:, None].astype(real)
        self._residuals[entries.col, entries.row] += entries.data
        self.shifts[:] = hessian.intercept_variance
        self.variances, self.errors = np.full(lanes, hessian.intercept_variance), np.zeros(lanes)
        self._vectors = np.zeros(self._residuals.shape) if keep_vectors else None
        self._sizes: FloatArray | None = None
        self._tail_sizes = np.einsum(
            "dl,dl,d->l", *[self._residuals] * 2, hessian.tail, dtype=float
        )

    def step(self) -> None:
        hessian, shifts, real = self._hessian, self._step_shifts, self.shifts.dtype
        leading = self._residuals[: len(hessian.head)]
        steered = hessian.head @ leading
        sizes = self._tail_sizes + np.einsum("dl,dl->l", leading, steered) + 1e-100
        kept = (
            np.zeros(len(sizes), real)
            if self._sizes is None
            else (sizes / self._sizes).astype(real)
        )
        sums, self._sizes = np.zeros((3, len(sizes))), sizes
        _turn(self._directions, kept, self._residuals, steered, hessian.tail, sums[0])

        times_table(hessian.matrix, self._directions, shifts)
        shifts -= (hessian.curvatures @ shifts) * real.type(hessian.intercept_variance)
        weighted = empty_table(len(shifts), shifts.shape[1], real)
        np.multiply(shifts, hessian.curvatures[:, None], out=weighted)
        times_table(hessian.transposed, weighted, self._images)
        lengths = sizes / (sums[0] + np.einsum("nl,nl->l", shifts, weighted, dtype=float) + 1e-100)

        self.variances += lengths * sizes
        if self._vectors is not None:
            self._vectors += lengths * self._directions
        lengths = lengths.astype(real)
        self.shifts += np.multiply(shifts, lengths, out=shifts)
        _descend(self._residuals, lengths, self._directions, self._images, hessian.tail, sums[1:])
        self.errors, self._tail_sizes = np.sqrt(sums[1]), sums[2]

    def vectors(self) -> FloatArray:
        """v for each lane, in the features as they were before centring."""
        assert self._vectors is not None
        vectors, hessian = self._vectors.T.copy(), self._hessian
        if hessian.intercept_variance:
            vectors[:, -1] += (hessian.intercept_variance - vectors @ hessian.mean) / hessian.mean[
                -1
            ]
        return vectors


@vector_kernel
def _turn(
    directions: FloatArray,
    kept: FloatArray,
    residuals: FloatArray,
    steered: FloatArray,
    tail: FloatArray,
    squares: FloatArray,
) -> None:
    """Make each direction the preconditioned residual plus `kept` of itself. Sum its squares."""
    zero, one = tail.dtype.type(0), tail.dtype.type(1)
    for d in range(len(tail)):
        source, scale = (steered, one) if d < len(steered) else (residuals, tail[d])
        for lane in range(len(kept)):
            old = kept[lane] * directions[d, lane]
            directions[d, lane] = new = scale * source[d, lane] + (old if kept[lane] else zero)
            squares[lane] += new * new


@vector_kernel
def _descend(
    residuals: FloatArray,
    lengths: FloatArray,
    directions: FloatArray,
    images: FloatArray,
    tail: FloatArray,
    sums: FloatArray,
) -> None:
    """Take H times the step from the residuals. Sum their squares, plain and weighted by `tail`."""
    for d in range(len(tail)):
        scale = tail[d]
        for lane in range(len(lengths)):
            new = residuals[d, lane] - lengths[lane] * (directions[d, lane] + images[d, lane])
            residuals[d, lane] = new
            sums[0, lane] += new * new
            sums[1, lane] += scale * new * new
