"""Coordinates in which the objective is well scaled, whatever the units of the columns.

The change of coordinates is exact: the penalty is transformed with the features.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from pnml._core.arrays import BoolArray, FloatArray, Rows

# Past this size a sparse training set is never made dense.
_DENSE_CELLS = 10_000_000
# With no penalty, a direction is one that the training rows span if they vary this much along it.
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, kw_only=True, eq=False)
class DenseBasis:
    """Centred features, rotated so that X'X / 4 + penalty is the identity and both are diagonal.

    With many columns, or no penalty, only the span of the training rows is kept. The part of a
    new row outside it is one more direction, which nothing but the penalty restrains.
    """

    centre: FloatArray
    scale: FloatArray | None
    span: FloatArray | None
    whitening: FloatArray
    intercept: float
    C: float
    # A bound on the largest singular value of the weighted training features.
    spectral_norm: float = 2.0

    def features(self, X: Rows) -> tuple[FloatArray, BoolArray]:
        """The rows' features, and which rows have a direction that nothing restrains."""
        centred = (X.toarray() if sparse.issparse(X) else X) - self.centre
        if self.scale is not None:
            centred /= self.scale
        unrestrained = np.zeros(len(centred), dtype=bool)
        if self.span is None:
            return self.whitened(centred, 0.0), unrestrained
        inside = centred @ self.span
        outside = np.linalg.norm(centred - inside @ self.span.T, axis=1)
        if np.isfinite(self.C):
            return self.whitened(inside, outside * np.sqrt(self.C)), unrestrained
        size = np.maximum(np.linalg.norm(centred, axis=1), 1.0)
        return self.whitened(inside, 0.0), outside > 100 * _RANK_TOLERANCE * size

    def whitened(self, inside: FloatArray, outside: FloatArray | float) -> FloatArray:
        """Columns: the whitened directions, the one outside the span, and the intercept."""
        rank = self.whitening.shape[1]
        features = np.empty((len(inside), rank + self.has_outside + (self.intercept > 0)))
        np.matmul(inside, self.whitening, out=features[:, :rank])
        if self.has_outside:
            features[:, rank] = outside
        if self.intercept:
            features[:, -1] = self.intercept
        return features

    @property
    def n_columns(self) -> int:
        return len(self.centre)

    @property
    def has_outside(self) -> bool:
        return self.span is not None and bool(np.isfinite(self.C))

    def coefficients(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Weights of shape (M, columns) and intercepts of shape (M,), in the columns' own units."""
        weights = parameters[:, : self.whitening.shape[1]] @ self.whitening.T
        if self.span is not None:
            weights = weights @ self.span.T
        if self.scale is not None:
            weights = weights / self.scale
        return weights, parameters[:, -1] * self.intercept - weights @ self.centre


@dataclass(frozen=True, kw_only=True, eq=False)
class SparseBasis:
    """The columns that training rows use, heaviest first, in units that make their penalty 1.

    The other columns of a new row make one more direction, as in `DenseBasis`.
    """

    selection: sparse.csr_array
    unused: BoolArray
    intercept: float
    C: float
    spectral_norm: float

    @property
    def n_columns(self) -> int:
        return len(self.unused)

    def features(self, X: Rows) -> tuple[Rows, BoolArray]:
        """The rows' features, and which rows have a direction that nothing restrains."""
        X = sparse.csr_array(X) * np.sqrt(self.C)
        outside = np.sqrt(X.multiply(X) @ self.unused)
        last = np.column_stack([outside, np.full_like(outside, self.intercept)])
        parts = [X @ self.selection, sparse.csr_array(last[:, : 1 + (self.intercept > 0)])]
        return sparse.hstack(parts, format="csr"), np.zeros(X.shape[0], dtype=bool)

    def coefficients(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Weights of shape (M, columns) and intercepts of shape (M,), in the columns' own units."""
        weights = np.sqrt(self.C) * parameters[:, : self.selection.shape[1]] @ self.selection.T
        return weights, parameters[:, -1] * self.intercept


Basis = DenseBasis | SparseBasis


def make_basis(
    X: Rows, weights: FloatArray, C: float, fit_intercept: bool
) -> tuple[Basis, Rows, FloatArray]:
    """The basis, the training rows' features in it, and the penalty on each feature."""
    intercept = 2 / np.sqrt(weights.sum()) if fit_intercept else 0.0
    unpenalised = np.zeros(int(fit_intercept))
    if sparse.issparse(X):
        if X.shape[0] * X.shape[1] > _DENSE_CELLS:
            return _sparse_basis(sparse.csr_array(X), weights, C, intercept)
        X = X.toarray()

    centred, centre = X, np.zeros(X.shape[1])
    if fit_intercept:
        centred = X - X[0]  # first, so that a constant column becomes exactly zero
        mean = weights @ centred / weights.sum()
        centred -= mean
        centre = X[0] + mean
    if max(centred.max(), -centred.min()) > 1e100:
        raise ValueError("The training data hold values beyond 1e100. Rescale those columns.")

    scale = span = None
    if np.isinf(C):
        scale = np.abs(centred).max(axis=0)
        scale = np.where(scale > 0, scale, np.where(centre != 0, np.abs(centre), 1.0))
        centred = centred / scale
        _, spread, directions = linalg.svd(np.linalg.qr(centred, mode="r"), full_matrices=False)
        span = directions[spread > _RANK_TOLERANCE * spread[0]].T
        centred = centred @ span
    elif X.shape[1] > len(X) + 1:
        span, triangle = linalg.qr(centred.T, mode="economic", check_finite=False)
        centred = triangle.T

    whitening, penalty = _whiten(centred, weights, C)
    basis = DenseBasis(
        centre=centre, scale=scale, span=span, whitening=whitening, intercept=intercept, C=C
    )
    penalty = np.r_[penalty, np.ones(int(basis.has_outside)), unpenalised]
    return basis, basis.whitened(centred, 0.0), penalty


def unwhitened_basis(
    X: FloatArray, weights: FloatArray, C: float, fit_intercept: bool
) -> tuple[DenseBasis, FloatArray, FloatArray]:
    """`make_basis` with no rotation, in units that make each penalty 1, and in the precision of X.

    The Kronecker curvature then finds the rotation that suits it. C must be finite.
    """
    width = X.shape[1]
    centre = np.zeros(width, X.dtype)
    if fit_intercept:
        centre = (weights / weights.sum()).astype(X.dtype) @ X
    intercept = 2 / np.sqrt(weights.sum()) if fit_intercept else 0.0
    features = np.empty((len(X), width + fit_intercept), X.dtype)
    features[:, width:] = intercept
    np.subtract(X, centre, out=features[:, :width])
    features[:, :width] *= X.dtype.type(np.sqrt(C))
    basis = DenseBasis(
        centre=centre.astype(np.float64),
        scale=None,
        span=None,
        whitening=np.sqrt(C) * np.eye(width),
        intercept=intercept,
        C=C,
        spectral_norm=float(np.sqrt(weights @ np.vecdot(features, features))),
    )
    return basis, features, np.r_[np.ones(width), np.zeros(int(fit_intercept))]


def _sparse_basis(
    X: sparse.csr_array, weights: FloatArray, C: float, intercept: float
) -> tuple[Basis, Rows, FloatArray]:
    if np.isinf(C):
        raise ValueError("A large sparse training set needs a finite C, such as C=1.")
    squares = weights @ X.multiply(X)
    used = np.argsort(-squares, kind="stable")[: np.count_nonzero(squares)]
    basis = SparseBasis(
        selection=sparse.eye_array(X.shape[1], format="csc")[:, used].tocsr(),
        unused=squares == 0,
        intercept=intercept,
        C=C,
        spectral_norm=np.sqrt(4 + C * squares.sum()),
    )
    features = basis.features(X)[0]
    features.sort_indices()
    return basis, features, np.r_[np.ones(len(used) + 1), np.zeros(int(intercept > 0))]


def _whiten(X: FloatArray, weights: FloatArray, C: float) -> tuple[FloatArray, FloatArray]:
    if not X.shape[1]:
        return np.empty((0, 0)), np.empty(0)
    weighted = X if (weights == 1).all() else X * np.sqrt(weights)[:, None]
    identity = np.eye(X.shape[1])
    gram = weighted.T @ weighted / 4 + identity / C
    triangle, failed = linalg.lapack.dpotrf(gram)
    if failed or (triangle.diagonal() ** 2 / gram.diagonal()).min() < 1e-10:
        # Squaring has lost a direction among collinear columns.
        triangle = np.linalg.qr(np.vstack([weighted / 2, identity / np.sqrt(C)]), mode="r")
    whitening, _ = linalg.lapack.dtrtri(triangle)
    if np.isinf(C):
        return whitening, np.zeros(X.shape[1])
    _, spread, rotation = np.linalg.svd(whitening)
    return whitening @ rotation.T, spread**2 / C
