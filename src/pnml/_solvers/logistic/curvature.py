"""The inverse of H: exact where it fits in memory, and a preconditioner where it does not."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator

from pnml._core.arrays import FloatArray
from pnml._solvers.logistic.objective import Objective

# The inverse Hessian of this many parameters takes 200 MB.
_MOST_EXACT_PARAMETERS = 5000
# The curvature among this many sparse columns is kept whole.
_LEADING_COLUMNS = 768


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

    def skew(self, objective: Objective, log_proba: FloatArray) -> float:
        """For two classes, a bound on the norm of G's third derivative along a move of H-norm 1.

        `reach` is one too, but the farthest row sets it, however little that row weighs.
        """
        proba = np.exp(log_proba)
        scales = np.sqrt(objective.weights * proba.prod(axis=1)) * (proba[:, 0] - proba[:, 1])
        scales *= _spreads(objective.features, self.inverse)
        moment = np.zeros_like(self.inverse)
        for start in range(0, len(scales), 1024):
            scaled = objective.features[start : start + 1024] * scales[start : start + 1024, None]
            moment += scaled.T @ scaled
        root = cholesky(self.inverse)
        return float(np.sqrt(np.linalg.eigvalsh(root @ moment @ root.T)[-1].clip(0)))


def _spreads(features: FloatArray, form: FloatArray) -> FloatArray:
    blocks = (features[start : start + 1024] for start in range(0, len(features), 1024))
    squares = np.concatenate([np.vecdot(block @ form, block) for block in blocks])
    spreads: FloatArray = np.sqrt(np.abs(squares))
    return spreads


class KroneckerCurvature(Curvature):
    """H as if every training row had the mean curvature in its logits.

    Whitened dense features have a nearly diagonal Gram matrix. Sparse ones are centred here, and
    their Gram matrix is taken as diagonal outside the heaviest columns, which come first.
    `rough` takes all of it as diagonal, which is quicker where few solves will follow.
    """

    def __init__(self, objective: Objective, log_proba: FloatArray, *, rough: bool = False) -> None:
        n_logits, width = objective.shape
        proba, weights = np.exp(log_proba[:, 1:]), objective.weights
        row_weights = weights * np.maximum((proba * (1 - proba)).sum(axis=1), 1e-12)
        mean_hessian = np.diag(weights @ proba) - (proba.T * weights) @ proba
        coupled = np.eye(n_logits) - objective.coupling
        strength, self._mixing = linalg.eigh(mean_hessian / row_weights.sum(), coupled)

        self._mean, self._rotation = np.zeros(width), np.empty((0, 0))
        if sparse.issparse(objective.features):
            gram = self._summarise_sparse(objective, row_weights, 1 if rough else _LEADING_COLUMNS)
        else:
            gram = np.einsum("n,nd,nd->d", row_weights, objective.features, objective.features)
        self._diagonal = 1 / (np.maximum(strength, 1e-12)[:, None] * gram + objective.penalty)
        parts = self._mixing, self._mean, self._rotation, self._diagonal
        self._parts = {size: [part.astype(f"f{size}") for part in parts] for size in (4, 8)}

    def _summarise_sparse(
        self, objective: Objective, row_weights: FloatArray, n_leading: int
    ) -> FloatArray:
        """Set the centring and the rotation, and return the Gram matrix's diagonal after both."""
        features, penalised = objective.features, objective.penalty > 0
        mean = np.zeros(len(penalised))
        if not penalised[-1]:
            mean = row_weights @ features / row_weights.sum() * penalised
            self._mean = mean / features[0, len(mean) - 1]
        mean *= np.sqrt(row_weights.sum())
        gram: FloatArray = row_weights @ features.power(2) - mean**2
        head = slice(min(n_leading, penalised.sum()))
        leading, block = features[:, head], -np.outer(mean[head], mean[head])
        for start in range(0, len(row_weights), 1024):  # these columns are too full to be sparse
            rows = slice(start, start + 1024)
            weighted = leading[rows].toarray() * np.sqrt(row_weights[rows, None])
            block += weighted.T @ weighted
        gram[head], self._rotation = linalg.eigh(block, driver="evd")
        return gram.clip(0)

    def solve(self, gradients: FloatArray) -> FloatArray:
        mixing, mean, rotation, diagonal = self._parts[gradients.itemsize]
        mixed = gradients * mixing**2 if len(mixing) == 1 else mixing.T @ gradients
        if len(rotation):
            rows, head = mixed.reshape(-1, len(mean)), slice(len(rotation))
            for row in rows:  # one at a time, to stay in the cache
                row -= row[-1] * mean
            rows[:, head] = rows[:, head] @ rotation
            mixed *= diagonal
            rows[:, head] = rows[:, head] @ rotation.T
            rows[:, -1] -= rows @ mean
        else:
            mixed *= diagonal
        solved: FloatArray = mixed if len(mixing) == 1 else mixing @ mixed
        return solved

    def responses(self, features: FloatArray) -> FloatArray:
        n_logits, width = self._diagonal.shape
        pulls = features[:, None, None, :]
        if n_logits > 1:
            pulls = pulls * np.eye(n_logits)[None, :, :, None]
        return self.solve(pulls.reshape(-1, n_logits, width)).reshape(len(features), n_logits, -1)

    def reach(self, objective: Objective) -> float:
        features = objective.features
        softest = self._diagonal.max(axis=0) * np.square(self._mixing).sum(axis=1).max()
        head = slice(len(self._rotation))
        softest[head] = np.square(self._rotation) @ softest[head]
        mean = self._mean * features[0, len(softest) - 1]
        squares = (features * features) @ softest + np.square(mean) @ softest
        return float(2 * np.sqrt(squares.max()))

    def as_operator(self) -> LinearOperator:
        shape = self._diagonal.shape
        size = self._diagonal.size
        return LinearOperator(
            (size, size), lambda flat: self.solve(flat.reshape(1, *shape)).ravel(), dtype=float
        )
