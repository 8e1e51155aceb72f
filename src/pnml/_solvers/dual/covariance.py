"""Sigma in a form that multiplies many pulls at once, in single precision where that is enough."""

from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from pnml._core.arrays import FloatArray
from pnml._solvers.dual.curvature import Conditioned, DualCurvature
from pnml._solvers.dual.padding import padded
from pnml._solvers.dual.problem import DualProblem
from pnml._solvers.dual.training_loss import TrainingLoss

# With this many draws, an estimated norm is under half the true one 5 times in a million.
_N_DRAWS = 32


class Covariance:
    """`own[k]` is the posterior covariance of the process of logit k's class, were it independent.

    The classes are joined through each row's mean logit under its probabilities. `to_means`, of
    shape (n, M width), gives the shift in those means that a `padded` pull causes.

    `draws` are samples of the Laplace posterior's shifts, of shape (draws, M, n), scaled so that
    their outer products sum to about Sigma. They measure a pull at a small share of the cost of
    multiplying it.
    """

    def __init__(self, curvature: DualCurvature, loss: TrainingLoss, dtype: Any) -> None:
        self.curvature, self.dtype = curvature, np.dtype(dtype)
        gram, processes = curvature.problem.gram, curvature.processes
        self.own = [self._cast(process.covariance(gram)) for process in processes]
        self.largest = max(float(own.diagonal().max()) for own in self.own)
        self.precisions = self._cast(np.array([process.precisions for process in processes]))
        if curvature.joint is None:
            self._last_factor = self._cast(processes[0].factor.lower / processes[0].precisions)
        else:
            self._last_factor = self._cast(curvature.joint.lower.copy(order="F"))
            first, joint = self.own.pop(0), self._cast(curvature.joint.inverse())
            self._first_mean = self._cast(first.mean(axis=1, dtype=np.float64))
            first *= self.precisions[0]
            to_means = padded(np.zeros((len(gram), *loss.logits.shape), dtype))
            for logit, own in enumerate(self.own):
                to_means[:, logit, : len(gram)] = (
                    joint @ (own * self.precisions[logit + 1] - first).T
                )
            self.to_means = to_means.reshape(len(gram), -1)
        self.draws = self._draw(curvature.problem, loss)
        self._padded_draws = padded(self.draws).reshape(_N_DRAWS, -1).T.copy()

    def times(self, pulls: FloatArray, out: FloatArray) -> None:
        """Sigma times each of a stack of `padded` pulls, of shape (pulls, M, width)."""
        n_rows, pulls = len(self.own[0]), pulls.astype(self.dtype, copy=False)
        out[:, :, n_rows:] = 0
        if self.curvature.joint is None:
            np.matmul(pulls[:, 0, :n_rows], self.own[0], out=out[:, 0, :n_rows])
        else:
            means = pulls.reshape(len(pulls), -1) @ self.to_means.T
            self._follow(means, pulls[:, :, :n_rows], out[:, :, :n_rows])

    def sketch(self, pulls: FloatArray) -> FloatArray:
        """For each `padded` pull, numbers whose products with another's estimate u' Sigma v."""
        flat = pulls.reshape(-1, len(self._padded_draws)).astype(self.dtype, copy=False)
        return np.asarray(flat @ self._padded_draws).reshape(*pulls.shape[:-2], _N_DRAWS)

    def with_rows(self, rows: Conditioned) -> FloatArray:
        """The covariance of each block's logits with the training rows': (blocks, g M, M, n)."""
        if rows.shared is None:
            return self._unwhitened(rows.whites[0])[:, :, None]
        n_blocks, size, n_logits, n_rows = rows.shared.shape
        means = self._unwhitened(rows.shared)
        first, *others = (
            (weights / process.precisions).astype(self.dtype)
            for weights, process in zip(rows.whites, self.curvature.processes, strict=True)
        )
        shifts = np.empty((n_blocks, size, n_logits, n_logits, n_rows), self.dtype)
        flat = shifts.reshape(-1, n_logits, n_rows)
        for logit, own in enumerate(self.own):
            total = means.reshape(-1, n_rows) * self.precisions[logit + 1]
            np.matmul(total, own, out=flat[:, logit])
            shifts[:, :, logit, logit] += others[logit]
        level = means @ (self.precisions[0] * self._first_mean) - first.mean(axis=2, keepdims=True)
        _make_relative(flat, level.ravel())
        return shifts.reshape(n_blocks, -1, n_logits, n_rows)

    def _unwhitened(self, whites: FloatArray) -> FloatArray:
        """The responses, or with three classes the means. Neither needs double precision."""
        columns = whites.astype(self.dtype).reshape(-1, whites.shape[-1]).T
        multiply = blas.get_blas_funcs("trmm", dtype=self.dtype)
        found = multiply(
            1.0, self._last_factor, columns, lower=True, trans_a=True, overwrite_b=True
        )
        return np.asarray(found.T.reshape(whites.shape))

    def _follow(self, means: FloatArray, pulls: FloatArray, out: FloatArray) -> None:
        """The shifts when the classes' processes follow these means and pulls."""
        level = means @ (self.precisions[0] * self._first_mean)
        total = np.empty_like(means)
        for logit, own in enumerate(self.own):
            np.multiply(means, self.precisions[logit + 1], out=total)
            total += pulls[:, logit]
            np.matmul(total, own, out=out[:, logit])
            level -= pulls[:, logit] @ self._first_mean
        _make_relative(out, level)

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
        pulls = padded(noise - loss.hessian_times(prior))
        shifts = np.empty_like(pulls)
        self.times(pulls, shifts)
        draws = prior + shifts[:, :, : shape[2]]
        return self._cast(draws / np.sqrt(_N_DRAWS))

    def _cast(self, values: FloatArray) -> FloatArray:
        """Values whose products could be subnormal, and so slow, become 0."""
        cast = values.astype(self.dtype, copy=False)
        cast[np.abs(cast) < np.sqrt(np.finfo(self.dtype).tiny)] = 0
        return cast


def _make_relative(shifts: FloatArray, level: FloatArray) -> None:
    """Subtract from the other classes' shifts those of the first class, whose mean is `level`.

    They need no product of their own, since the shifts of all classes sum to a constant.
    """
    total = shifts.sum(axis=1)
    total -= (total.mean(axis=1) + level)[:, None]
    shifts += total[:, None]
