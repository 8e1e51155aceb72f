"""Sigma in a form that multiplies many pulls at once, in single precision where that is enough."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from pnml._core.arrays import FloatArray
from pnml._solvers.dual.curvature import Conditioned, DualCurvature
from pnml._solvers.dual.problem import DualProblem
from pnml._solvers.dual.training_loss import TrainingLoss

# With this many draws, an estimated norm is under half the true one 5 times in a million.
_N_DRAWS = 32


class Covariance:
    """`own[k]` is the posterior covariance of class k's process, were it independent.

    The classes are joined through each row's mean logit under its probabilities. `to_means`, of
    shape (M n, n), gives the shift in those means that a pull causes.

    `draws` are samples of the Laplace posterior's shifts, of shape (draws, M, n), scaled so that
    their outer products sum to about Sigma. They measure a pull at a small share of the cost of
    multiplying it.
    """

    def __init__(self, curvature: DualCurvature, loss: TrainingLoss, dtype: Any) -> None:
        self.curvature, self.dtype = curvature, np.dtype(dtype)
        gram = curvature.problem.gram
        self.own = [self._cast(process.covariance(gram)) for process in curvature.processes]
        self.precisions = self._cast(np.array([p.precisions for p in curvature.processes]))
        self.to_means = None
        if curvature.joint is not None:
            joint, first = self._cast(curvature.joint.inverse()), self.own[0] * self.precisions[0]
            by_class = zip(self.own[1:], self.precisions[1:], strict=True)
            self.to_means = np.vstack([(own * row - first) @ joint for own, row in by_class])
        self.draws = self._draw(curvature.problem, loss)

    def times(self, pulls: FloatArray) -> FloatArray:
        """Sigma times each of a stack of pulls, of shape (pulls, M, n)."""
        pulls = pulls.astype(self.dtype, copy=False)
        if self.to_means is None:
            return (pulls[:, 0] @ self.own[0])[:, None]
        return self._following(pulls.reshape(len(pulls), -1) @ self.to_means, pulls)

    def variances(self, pulls: FloatArray) -> FloatArray:
        """An estimate of v' Sigma v for each pull v."""
        flat = pulls.reshape(len(pulls), -1).astype(self.dtype, copy=False)
        products = (flat @ self.draws.reshape(_N_DRAWS, -1).T).astype(np.float64)
        variances: FloatArray = np.vecdot(products, products)
        return variances

    def with_rows(self, rows: Conditioned) -> FloatArray:
        """The covariance of each block's logits with the training rows': (blocks, g M, M, n)."""
        if rows.shared is None:
            process = self.curvature.processes[0]
            weights = process.kriging_weights(rows.whites[0])
            return np.divide(weights, process.precisions).astype(self.dtype)[:, :, None]
        assert self.curvature.joint is not None
        n_blocks, size, n_logits, n_rows = rows.shared.shape
        means = self.curvature.joint.times(rows.shared, transposed=True)
        shifts = self._following(means.reshape(-1, n_rows).astype(self.dtype))
        shifts = shifts.reshape(n_blocks, size, n_logits, n_logits, n_rows)
        first, *others = (
            (weights / process.precisions).astype(self.dtype)
            for weights, process in zip(rows.whites, self.curvature.processes, strict=True)
        )
        shifts += first[:, :, None, None]
        for logit, alone in enumerate(others):
            shifts[:, :, logit, logit] += alone
        return shifts.reshape(n_blocks, -1, n_logits, n_rows)

    def _following(self, means: FloatArray, pulls: FloatArray | None = None) -> FloatArray:
        """The shifts of the classes' processes, when they follow these means and any pulls."""
        shifts = np.empty((len(means), len(self.own) - 1, means.shape[1]), self.dtype)
        total = means * self.precisions[0]
        first = (total if pulls is None else total - pulls.sum(axis=1)) @ self.own[0]
        for logit, own in enumerate(self.own[1:]):
            np.multiply(means, self.precisions[logit + 1], out=total)
            if pulls is not None:
                total += pulls[:, logit]
            np.subtract(total @ own, first, out=shifts[:, logit])
        return shifts

    def _draw(self, problem: DualProblem, loss: TrainingLoss) -> FloatArray:
        """Draw f from the prior and e with covariance W. Then f + Sigma (e - W f) is a sample."""
        rng = np.random.default_rng(0)
        shape = _N_DRAWS, problem.n_classes, len(problem.labels)
        factor, pivots, rank, _ = lapack.dpstrf(problem.gram, lower=True)
        by_class = np.empty(shape)
        by_class[:, :, pivots - 1] = np.tensordot(
            rng.standard_normal((*shape[:2], rank)), np.tril(factor[:, :rank]), (2, 1)
        )
        prior = by_class[:, 1:] - (by_class[:, :1] if problem.n_classes > 2 else 0)
        proba = np.vstack([(1 - loss.proba.sum(axis=0)).clip(0), loss.proba])
        noise = np.sqrt(loss.weights * proba) * rng.standard_normal(shape)
        noise = noise[:, 1:] - loss.proba * noise.sum(axis=1, keepdims=True)
        draws = prior + self.times(noise - loss.hessian_times(prior))
        return self._cast(draws / np.sqrt(_N_DRAWS))

    def _cast(self, values: FloatArray) -> FloatArray:
        """Values whose products could be subnormal, and so slow, become 0."""
        cast = values.astype(self.dtype, copy=False)
        cast[np.abs(cast) < np.sqrt(np.finfo(self.dtype).tiny)] = 0
        return cast
