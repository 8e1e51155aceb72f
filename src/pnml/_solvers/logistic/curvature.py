"""The inverse of H: exact where it fits in memory, and a preconditioner where it does not."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator

from pnml._core.arrays import FloatArray
from pnml._solvers.logistic.objective import Objective

# The inverse Hessian of this many parameters takes 200 MB.
_MOST_EXACT_PARAMETERS = 5000
_SPARSE_RANK = 64


def has_exact_curvature(objective: Objective) -> bool:
    n_logits, width = objective.shape
    return not sparse.issparse(objective.features) and n_logits * width <= _MOST_EXACT_PARAMETERS


def cholesky(hessian: FloatArray) -> FloatArray:
    """An upper factor. Curvature that rounding has swamped is raised to the rounding level."""
    largest = max(hessian.diagonal().max(), np.finfo(float).tiny)
    factor: FloatArray
    factor, failed = linalg.lapack.dpotrf(hessian)
    jitter = 1e-14 * largest
    failed = failed or factor.diagonal().min() ** 2 < jitter
    while failed:
        factor, failed = linalg.lapack.dpotrf(hessian + jitter * np.eye(len(hessian)))
        jitter *= 10
    return factor


class Curvature(ABC):
    """Multiplies by inverse(H), or by an approximation to it."""

    @abstractmethod
    def solve(self, gradients: FloatArray) -> FloatArray:
        """Apply it to each of an (n, M, D) stack, in the stack's own precision."""

    @abstractmethod
    def responses(self, features: FloatArray) -> FloatArray:
        """inverse(H) J' for each row, of shape (rows, M, P): the move per unit pull on a logit."""

    @abstractmethod
    def reach(self, objective: Objective) -> float:
        """The most that a move of H-norm 1 changes a difference of two training logits."""


class ExactCurvature(Curvature):
    def __init__(self, objective: Objective, log_proba: FloatArray) -> None:
        upper, _ = linalg.lapack.dpotri(cholesky(objective.hessian(log_proba)), overwrite_c=True)
        self.inverse: FloatArray = np.ascontiguousarray(upper + np.triu(upper, 1).T)
        with np.errstate(over="ignore"):  # single precision is not used on such data
            self._single = self.inverse.astype(np.float32)

    def solve(self, gradients: FloatArray) -> FloatArray:
        inverse = self._single if gradients.dtype == np.float32 else self.inverse
        return (gradients.reshape(len(gradients), -1) @ inverse).reshape(gradients.shape)

    def responses(self, features: FloatArray) -> FloatArray:
        by_logit = self.inverse.reshape(-1, features.shape[1], len(self.inverse))
        responses = np.empty((len(features), len(by_logit), len(self.inverse)))
        np.matmul(features, by_logit, out=responses.transpose(1, 0, 2))
        return responses

    def reach(self, objective: Objective) -> float:
        n_logits, width = objective.shape
        blocks = self.inverse.reshape(n_logits, width, n_logits, width)
        if n_logits == 1:
            return float(_spreads(objective.features, self.inverse).max())
        # Two logits differ by no more than their distances from the mean logit. That needs K
        # quadratic forms a row, where all differences would need K^2.
        with_mean = blocks.sum(axis=2) / objective.n_classes
        of_mean = with_mean.sum(axis=0) / objective.n_classes
        forms = [blocks[k, :, k] - 2 * with_mean[k] + of_mean for k in range(n_logits)]
        spreads = np.sort([_spreads(objective.features, form) for form in [of_mean, *forms]], 0)
        return float((spreads[-1] + spreads[-2]).max())


def _spreads(features: FloatArray, form: FloatArray) -> FloatArray:
    blocks = (features[start : start + 1024] for start in range(0, len(features), 1024))
    squares = np.concatenate([np.vecdot(block @ form, block) for block in blocks])
    spreads: FloatArray = np.sqrt(np.abs(squares))
    return spreads


class KroneckerCurvature(Curvature):
    """H as if every training row had the mean curvature in its logits.

    Whitened dense features have a diagonal Gram matrix. Sparse ones are centred here, and their
    Gram matrix is replaced by its leading directions and a constant for the rest.
    """

    def __init__(self, objective: Objective, log_proba: FloatArray) -> None:
        n_logits, width = objective.shape
        proba, weights = np.exp(log_proba[:, 1:]), objective.weights
        row_weights = weights * np.maximum((proba * (1 - proba)).sum(axis=1), 1e-12)
        mean_hessian = np.diag(weights @ proba) - (proba.T * weights) @ proba
        coupled = np.eye(n_logits) - objective.coupling
        strength, self._mixing = linalg.eigh(mean_hessian / row_weights.sum(), coupled)
        strength = np.maximum(strength, 1e-12)[:, None]

        self._mean, self._leading = np.zeros(width), np.empty((0, width))
        if sparse.issparse(objective.features):
            gram, leading_gram = self._summarise_sparse(objective, row_weights)
        else:
            gram = np.einsum("n,nd,nd->d", row_weights, objective.features, objective.features)
            leading_gram = np.empty(0)
        self._diagonal = 1 / (strength * gram + objective.penalty)
        self._leading_gain = 1 / (strength * leading_gram + 1) - self._diagonal[:, :1]
        self._leading_single = self._leading.astype(np.float32)

    def _summarise_sparse(
        self, objective: Objective, row_weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        features, penalised = objective.features, objective.penalty > 0
        mean = np.zeros(len(penalised))
        if not penalised[-1]:
            mean = row_weights @ features / row_weights.sum()
            self._mean = mean * penalised / mean[-1]
        root = np.sqrt(row_weights)[:, None]
        rank = min(_SPARSE_RANK, min(features.shape) - 1)
        sketch = np.random.default_rng(0).standard_normal((len(root), rank))
        for _ in range(3):  # subspace iteration on the centred, weighted rows
            pulled = root * linalg.qr(sketch, mode="economic")[0]
            directions = features.T @ pulled - np.outer(mean, pulled.sum(axis=0))
            sketch = root * (features @ directions - mean @ directions)
        _, spread, self._leading = linalg.svd(directions.T * penalised, full_matrices=False)
        # What is left lies between nothing and the last leading direction.
        rest = spread[-1] ** 2 / 2 if rank else 0.0
        return np.where(penalised, rest, row_weights.sum() * mean[-1] ** 2), spread**2

    def solve(self, gradients: FloatArray) -> FloatArray:
        kind = gradients.dtype
        mixing, mean = self._mixing.astype(kind), self._mean.astype(kind)
        mixed = gradients * mixing if len(mixing) == 1 else mixing.T @ gradients
        mixed -= mixed[..., -1:] * mean
        solved = mixed * self._diagonal.astype(kind)
        if len(self._leading):
            leading = self._leading_single if kind == np.float32 else self._leading
            along = np.tensordot(mixed, leading.T, 1) * self._leading_gain.astype(kind)
            solved += np.tensordot(along, leading, 1)
        solved[..., -1] -= solved @ mean
        result: FloatArray = solved * mixing if len(mixing) == 1 else mixing @ solved
        return result

    def responses(self, features: FloatArray) -> FloatArray:
        n_logits, width = self._diagonal.shape
        pulls = np.eye(n_logits)[None, :, :, None] * features[:, None, None, :]
        return self.solve(pulls.reshape(-1, n_logits, width)).reshape(len(features), n_logits, -1)

    def reach(self, objective: Objective) -> float:
        features = objective.features
        softest = self._diagonal.max(axis=0) * np.square(self._mixing).sum(axis=1).max()
        squares = (features * features) @ softest + np.square(self._mean) @ softest
        return float(2 * np.sqrt(squares.max()))

    def as_operator(self) -> LinearOperator:
        shape = self._diagonal.shape
        size = self._diagonal.size
        return LinearOperator(
            (size, size), lambda flat: self.solve(flat.reshape(1, *shape)).ravel(), dtype=float
        )
