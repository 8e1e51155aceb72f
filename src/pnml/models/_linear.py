"""Least squares and ridge regression with Gaussian noise."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray
from pnml._solvers.ridge.spectrum import Contrasts, Spectrum, centred
from pnml.models._regression import GaussianModel, RegressionGenie, RegressionSet

_EPSILON = float(np.finfo(np.float64).eps)
# Columns whose sizes differ by more than this need the slower, graded decomposition.
_SPREAD = 1e4


class Linear(GaussianModel):
    """Least squares or ridge regression, for data of any shape and rank.

    The regret of a row x is ``ln(1 + h / train_weight)``, where ``h = x' inv(X'X + alpha I) x``
    is its leverage. With ``alpha=0`` it is infinite outside the span of the training rows.

    Parameters
    ----------
    alpha : float, list of float or None, default=1.0
        The penalty, as in scikit-learn's ``Ridge``; 0 is least squares. Leave-one-out chooses
        from a list, or from ten decades or more if None.
    sigma : float, default=None
        The standard deviation of the noise. None takes the value that maximises the
        leave-one-out density.
    fit_intercept : bool, default=True
        Add an unpenalised intercept.
    """

    def __init__(
        self,
        alpha: float | Sequence[float] | None = 1.0,
        *,
        sigma: float | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.alpha = alpha
        self.sigma = sigma
        self.fit_intercept = fit_intercept

    def make_genie(self, training: RegressionSet) -> RegressionGenie:
        """Decompose the training rows and choose alpha."""
        return LinearGenie(training, self._checked_alphas(), self.fit_intercept)


class LinearGenie(RegressionGenie):
    """The singular value decomposition of the weighted, centred training rows."""

    def __init__(
        self, training: RegressionSet, alphas: FloatArray | None, fit_intercept: bool
    ) -> None:
        X, y, weights = training.X, training.y, training.weights
        self.width = X.shape[1]
        self._noise = _rounding_noise(X, weights)
        self._centre: FloatArray = np.zeros(self.width)
        self._level, self._intercept_leverage = 0.0, 0.0
        if fit_intercept:
            (X, self._centre), (y, level) = centred(X, weights), centred(y, weights)
            self._level, self._intercept_leverage = float(level), 1 / weights.sum()
        contrasts = Contrasts(weights, fit_intercept)
        X = contrasts.reduce(X)
        lengths = np.linalg.norm(X, axis=0)
        left, singular, self._axes = _decompose(X, lengths, self._noise)
        spectrum = Spectrum.of(contrasts, left, singular**2, y)

        if alphas is None:
            alphas = _alphas_for_unlike_units(spectrum.values, lengths)
        self.alpha = spectrum.best_alpha(alphas)
        self.training_fit = spectrum.training_fit(self.alpha)
        self._inverse = 1 / (spectrum.values + self.alpha)
        self._coefficients = self._axes @ (singular * self._inverse * spectrum.targets)
        self._loadings = (spectrum.vectors * (singular * self._inverse)).T / contrasts.root
        self._triangle = self._triangular_factor(spectrum.values)

    def predict(self, X: FloatArray) -> FloatArray:
        return (X - self._centre) @ self._coefficients + self._level

    def coefficients(self) -> tuple[FloatArray, float]:
        """The plain fit's weight for each column, and its intercept."""
        return self._coefficients.copy(), float(self._level - self._centre @ self._coefficients)

    def refit(self, X: FloatArray) -> tuple[FloatArray, FloatArray]:
        rows = X - self._centre
        mean = rows @ self._coefficients + self._level
        if self._triangle is not None:
            whitened = linalg.blas.dtrmm(1.0, self._triangle, rows.T, overwrite_b=True)
            return mean, np.einsum("ij,ij->j", whitened, whitened) + self._intercept_leverage
        squares = rows @ self._axes
        squares *= squares
        leverage = squares @ self._inverse + self._intercept_leverage
        if len(self._inverse) < self.width:
            outside = self._outside(rows, squares.sum(axis=1), leverage)
            with np.errstate(divide="ignore", over="ignore"):
                leverage += np.divide(outside, self.alpha, out=outside, where=outside > 0)
        return mean, leverage

    def influence(self, X: FloatArray) -> FloatArray:
        return (X - self._centre) @ self._axes @ self._loadings + self._intercept_leverage

    def _triangular_factor(self, values: FloatArray) -> FloatArray | None:
        """R with ``R'R = inv(X'X + alpha I)``, a product with which is half the work of one with
        the axes. None where it would be slower, or where rounding could pass for a new direction.
        """
        if 2 * len(values) < self.width:
            return None
        root = (self._axes * np.sqrt(self._inverse)).T
        if len(values) < self.width:
            if self.alpha < 1e-12 * values.max():
                return None
            outside = np.eye(self.width) - self._axes @ self._axes.T
            root = np.vstack([root, outside / np.sqrt(self.alpha)])
        return np.asfortranarray(np.linalg.qr(root, mode="r"))

    def _outside(self, rows: FloatArray, inside: FloatArray, leverage: FloatArray) -> FloatArray:
        """The squared distance of each row from the span of the training rows."""
        total = np.einsum("ij,ij->i", rows, rows)
        outside: FloatArray = np.maximum(total - inside, 0.0)
        # That difference cancels. Where the lost digits would show in the leverage, project.
        doubtful = np.flatnonzero(outside + self.alpha * leverage < 1e-5 * total)
        rest = rows[doubtful] - rows[doubtful] @ self._axes @ self._axes.T
        # A row in the span is a mix of training rows, and carries their rounding errors.
        rest *= np.abs(rest) > np.outer(1 + np.sqrt(leverage[doubtful]), self._noise)
        outside[doubtful] = np.einsum("ij,ij->i", rest, rest)
        return outside


def _rounding_noise(X: FloatArray, weights: FloatArray) -> FloatArray:
    """For each column, the length of the error that rounding can have put into it."""
    lengths = np.sqrt(np.einsum("i,ij,ij->j", weights, X, X))
    sizes: FloatArray = np.minimum(np.linalg.norm(lengths), _SPREAD * lengths)
    return 8 * _EPSILON * float(np.sqrt(sum(X.shape))) * sizes


def _alphas_for_unlike_units(values: FloatArray, lengths: FloatArray) -> FloatArray | None:
    """Candidates that reach below the shortest column. None if the usual ten decades do.

    Those follow the longest column, so all of them could shrink a short one to nothing.
    """
    squares = lengths**2
    largest, shortest = values.max(initial=0.0), squares.min(initial=np.inf, where=squares > 1e-250)
    if shortest >= 1e-4 * largest:
        return None
    top, bottom = np.log10(largest) + 2, np.log10(shortest) - 4
    return np.logspace(top, bottom, min(int(4 * (top - bottom)) + 2, 200))


def _decompose(
    X: FloatArray, lengths: FloatArray, noise: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Left vectors, singular values and right vectors, without those that are only `noise`.

    The rank does not depend on the columns' units: with the longest columns first, QR iteration
    finds small singular values to the precision of the columns that they come from.
    """
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    if not order.size:
        return np.empty((len(X), 0)), np.empty(0), np.empty((X.shape[1], 0))
    driver = "gesvd" if lengths[order[0]] > _SPREAD * lengths[order[-1]] else "gesdd"
    left, singular, right = linalg.svd(X[:, order], full_matrices=False, lapack_driver=driver)
    kept = singular > np.linalg.norm(right * noise[order], axis=1)
    axes = np.zeros((X.shape[1], np.count_nonzero(kept)))
    axes[order] = right[kept].T
    return left[:, kept], singular[kept], axes
