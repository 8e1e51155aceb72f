"""The inverse of H: exact where it fits in memory, and a preconditioner where it does not."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg, sparse

from pnml._core.arrays import FloatArray, Rows
from pnml._likelihoods.base import RowHessians
from pnml._solvers.glm.objective import Objective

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
    def influence(self, features: FloatArray) -> FloatArray:
        """inverse(H) J' for each row, of shape (rows, M, P): the move per unit of each dual."""

    @abstractmethod
    def standard_errors(self, features: Rows) -> FloatArray:
        """A bound on how far a move of H-norm 1 parts two of a row's logits, or one from zero."""


class ExactCurvature(Curvature):
    def __init__(self, objective: Objective, rows: RowHessians) -> None:
        upper, _ = linalg.lapack.dpotri(cholesky(objective.hessian(rows)), overwrite_c=True)
        self.inverse: FloatArray = np.ascontiguousarray(upper + np.triu(upper, 1).T)
        with np.errstate(over="ignore"):  # single precision is not used on such data
            self._single = self.inverse.astype(np.float32)

    def solve(self, gradients: FloatArray) -> FloatArray:
        inverse = self._single if gradients.dtype == np.float32 else self.inverse
        return (gradients.reshape(len(gradients), -1) @ inverse).reshape(gradients.shape)

    def influence(self, features: FloatArray) -> FloatArray:
        by_logit = self.inverse.reshape(-1, features.shape[1], len(self.inverse))
        influence = np.empty((len(features), len(by_logit), len(self.inverse)))
        np.matmul(features, by_logit, out=influence.transpose(1, 0, 2))
        return influence

    def standard_errors(self, features: Rows) -> FloatArray:
        width = features.shape[1]
        n_logits = len(self.inverse) // width
        if n_logits == 1:
            return _norms(features, self.inverse)
        # Two logits differ by no more than their distances from the mean logit. That needs M + 1
        # quadratic forms a row, where all differences would need M^2.
        blocks = self.inverse.reshape(n_logits, width, n_logits, width)
        with_mean = blocks.sum(axis=2) / (n_logits + 1)
        of_mean = with_mean.sum(axis=0) / (n_logits + 1)
        forms = [blocks[k, :, k] - 2 * with_mean[k] + of_mean for k in range(n_logits)]
        distances = np.sort([_norms(features, form) for form in [of_mean, *forms]], 0)
        return np.asarray(distances[-1] + distances[-2])


def _norms(features: FloatArray, form: FloatArray) -> FloatArray:
    blocks = (features[start : start + 1024] for start in range(0, len(features), 1024))
    squares = np.concatenate([np.vecdot(block @ form, block) for block in blocks])
    norms: FloatArray = np.sqrt(np.abs(squares))
    return norms


class KroneckerCurvature(Curvature):
    """H as if every training row had the mean curvature in its logits.

    Whitened dense features have a nearly diagonal Gram matrix. Sparse ones are centred here, and
    their Gram matrix is taken as diagonal outside the heaviest columns, which come first.
    `rough` takes all of it as diagonal, which is quicker where few solves will follow. Dense
    features that are not whitened are centred too, and their Gram matrix is kept whole.
    """

    def __init__(self, objective: Objective, rows: RowHessians, *, rough: bool = False) -> None:
        width = objective.shape[1]
        row_weights = np.maximum(rows.sizes(), 1e-12 * objective.weights)
        mean_hessian = rows.total() / row_weights.sum()
        strength, self._mixing = linalg.eigh(mean_hessian, objective.logit_penalty)

        self._mean, self.rotation = np.zeros(width), np.empty((0, 0))
        if sparse.issparse(objective.features):
            gram = self._summarise(objective, row_weights, 1 if rough else _LEADING_COLUMNS)
        elif objective.penalty[0] == 1 and (objective.penalty[:-1] == 1).all():
            gram = self._summarise(objective, row_weights, width)
        else:
            gram = np.einsum("n,nd,nd->d", row_weights, objective.features, objective.features)
        self.variances = 1 / (np.maximum(strength, 1e-12)[:, None] * gram + objective.penalty)
        parts = self._mixing, self._mean, self.rotation, self.variances
        self._parts = {size: [part.astype(f"f{size}") for part in parts] for size in (4, 8)}

    def _summarise(
        self, objective: Objective, row_weights: FloatArray, n_leading: int
    ) -> FloatArray:
        """Set the centring and the rotation, and return the Gram matrix's diagonal after both."""
        features, penalised = objective.features, objective.penalty > 0
        mean = np.zeros(len(penalised))
        if not penalised[-1]:
            mean = row_weights.astype(features.dtype) @ features / row_weights.sum() * penalised
            self._mean = mean / features[0, len(mean) - 1]
        mean *= np.sqrt(row_weights.sum())
        is_sparse = sparse.issparse(features)
        last = row_weights.sum() * float(features[0, len(mean) - 1]) ** 2  # the intercept's, if any
        gram = row_weights @ features.power(2) - mean**2 if is_sparse else np.full(len(mean), last)
        head = slice(min(n_leading, penalised.sum()))
        leading, block = features[:, head], -np.outer(mean[head], mean[head])
        for start in range(0, len(row_weights), 1024):  # these columns are too full to be sparse
            rows = slice(start, start + 1024)
            dense = leading[rows].toarray() if is_sparse else leading[rows]
            weighted = dense * np.sqrt(row_weights[rows, None]).astype(dense.dtype)
            block += weighted.T @ weighted
        gram[head], self.rotation = linalg.eigh(block, driver="evd")
        return np.asarray(gram.clip(0))

    @property
    def factors(self) -> list[FloatArray]:
        """What `solve` applies: the logits' axes, the centring, the rotation and the diagonal."""
        return self._parts[8]

    def rotated(self, features: FloatArray) -> FloatArray:
        """Rows of features, centred and turned to the axes in which the Gram matrix is diagonal."""
        centred, head = features - features[:, -1:] * self._mean, slice(len(self.rotation))
        centred[:, head] = centred[:, head] @ self.rotation
        return centred

    def spectra(self, features: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each row's S is axes diag(spectrum) axes'. Returns the spectra and the shared axes."""
        return np.square(self.rotated(features)) @ self.variances.T, self._mixing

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

    def influence(self, features: FloatArray) -> FloatArray:
        n_logits, width = self.variances.shape
        units = features[:, None, None, :]
        if n_logits > 1:
            units = units * np.eye(n_logits)[None, :, :, None]
        return self.solve(units.reshape(-1, n_logits, width)).reshape(len(features), n_logits, -1)

    def standard_errors(self, features: Rows) -> FloatArray:
        softest = self.variances.max(axis=0) * np.square(self._mixing).sum(axis=1).max()
        head = slice(len(self.rotation))
        softest[head] = np.square(self.rotation) @ softest[head]
        mean = self._mean * features[0, len(softest) - 1]
        squares = (features * features) @ softest + np.square(mean) @ softest
        return np.asarray(2 * np.sqrt(squares))
