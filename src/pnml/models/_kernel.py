"""Kernel ridge regression with Gaussian noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray
from pnml._solvers.ridge.spectrum import Contrasts, Spectrum, TrainingFit, centred
from pnml.models._kernel_function import KernelFunction
from pnml.models._regression import GaussianModel, RegressionGenie, RegressionSet

# Leverage is a difference of kernel values over alpha. Below this share of them it is noise.
_LEAST_ALPHA = 1e-12


class Kernel(GaussianModel):
    """Kernel ridge regression, for curved relationships in up to some thousands of rows.

    The regret of a row is ``ln(1 + h / train_weight)``, where ``alpha * h`` is the posterior
    variance of the Gaussian process with this kernel.

    Parameters
    ----------
    alpha : float, list of float or None, default=1.0
        The penalty, as in scikit-learn's ``KernelRidge``; above 0. Leave-one-out chooses from a
        list, or from ten decades if None.
    kernel : {"rbf", "laplacian", "poly", "linear"}, default="rbf"
        As in ``sklearn.metrics.pairwise``.
    gamma : float, default=None
        The scale of the first three kernels. None is one over the number of columns, which suits
        standardised ones.
    degree : int, default=3
    coef0 : float, default=1.0
        The polynomial kernel is ``(gamma * x'z + coef0) ** degree``.
    sigma : float, default=None
        The standard deviation of the noise. None takes the value that maximises the
        leave-one-out density.
    fit_intercept : bool, default=True
        Add an unpenalised intercept. Without one, this is ``KernelRidge``'s model.
    """

    def __init__(
        self,
        alpha: float | Sequence[float] | None = 1.0,
        *,
        kernel: str = "rbf",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        sigma: float | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.sigma = sigma
        self.fit_intercept = fit_intercept

    def make_genie(self, training: RegressionSet) -> RegressionGenie:
        """Choose alpha and factorise the Gram matrix."""
        alphas = self._checked_alphas()
        if alphas is not None and not alphas.all():
            raise ValueError(
                "Kernel needs alpha above 0. With no ridge it fits any target at a new row, so "
                "regret is infinite. For least squares, use Linear(alpha=0)."
            )
        width = training.X.shape[1]
        kernel = KernelFunction.checked(self.kernel, self.gamma, self.degree, self.coef0, width)
        return KernelGenie(training, kernel, alphas, self.fit_intercept)


class KernelGenie(RegressionGenie):
    """The inverse Cholesky factor of ``A = gram + alpha / weights``.

    The intercept is handled as in ordinary kriging, through ``inv(A)`` times a column of ones.
    """

    def __init__(
        self,
        training: RegressionSet,
        kernel: KernelFunction,
        alphas: FloatArray | None,
        fit_intercept: bool,
    ) -> None:
        self._X, y, weights = training.X, training.y, training.weights
        self._kernel, self.width = kernel, max(self._X.shape)
        self._weights, self._level = weights, 0.0
        if fit_intercept:
            y, level = centred(y, weights)
            self._level = float(level)
        with np.errstate(over="ignore"):
            gram = kernel.between(self._X, self._X)
        if not np.isfinite(gram.diagonal()).all():
            raise ValueError("The kernel's values overflow. Standardise the columns.")
        least = _LEAST_ALPHA * float((weights * gram.diagonal()).max())
        if alphas is None or len(alphas) > 1:
            self.alpha = _best_alpha(gram, y, Contrasts(weights, fit_intercept), alphas, least)
        else:
            self.alpha = float(alphas[0])
        self._factor = _inverse_factor(gram, self.alpha, weights, least)

        ones = self._solve(np.full(len(y), float(fit_intercept)))
        # The intercept's variance, in units of alpha, and its share of each target.
        self._variance = 1 / ones.sum() if fit_intercept else 0.0
        self._shares = ones * self._variance
        offset = float(self._shares @ y)
        self._level += offset
        self._dual = self._solve(y - offset)

        precision = np.einsum("ij,ij->j", self._factor, self._factor) - ones * self._shares
        if fit_intercept and len(y) == 1:
            precision[:] = 0.0  # exactly: the intercept fits a lone row whatever its target
        slack = np.clip(self.alpha * precision / weights, 0.0, 1.0)
        residual = self.alpha * self._dual / weights
        left_out = np.divide(residual, slack, out=np.zeros(len(y)), where=slack > 0)
        with np.errstate(divide="ignore"):
            leverage = (1 - slack) / (slack * weights)
        self.training_fit = TrainingFit(residual, slack, left_out, leverage)

    def predict(self, X: FloatArray) -> FloatArray:
        return self._kernel.between(X, self._X) @ self._dual + self._level

    def refit(self, X: FloatArray) -> tuple[FloatArray, FloatArray]:
        similarity = self._kernel.between(X, self._X)
        mean = similarity @ self._dual + self._level
        variance = self._kernel.diagonal(X) + self._intercept_variance(similarity)
        explained = self._times_factor(similarity.T)
        variance -= np.einsum("ij,ij->j", explained, explained)
        return mean, np.maximum(variance, 0.0) / self.alpha

    def influence(self, X: FloatArray) -> FloatArray:
        similarity = self._kernel.between(X, self._X)
        shares = self._times_factor(self._times_factor(similarity.T), trans_a=True).T
        shares += np.outer(1 - shares.sum(axis=1), self._shares)
        return shares / self._weights

    def _intercept_variance(self, similarity: FloatArray) -> FloatArray | float:
        if not self._variance:
            return 0.0
        return (self._variance - similarity @ self._shares) ** 2 / self._variance

    def _solve(self, vector: FloatArray) -> FloatArray:
        return self._factor @ vector @ self._factor

    def _times_factor(self, columns: FloatArray, **options: Any) -> FloatArray:
        """Overwrite `columns`. A triangular product is half the work of a full one."""
        product: FloatArray = linalg.blas.dtrmm(
            1.0, self._factor, columns, lower=True, overwrite_b=True, **options
        )
        return product


def _best_alpha(
    gram: FloatArray, y: FloatArray, contrasts: Contrasts, alphas: FloatArray | None, least: float
) -> float:
    values, vectors = linalg.eigh(contrasts.reduce(contrasts.reduce(gram).T), driver="evd")
    spectrum = Spectrum.of(contrasts, vectors, np.maximum(values, 0.0), y)
    if alphas is None:
        return max(spectrum.best_alpha(None), 1e3 * least)
    return spectrum.best_alpha(alphas[alphas >= min(least, alphas.max())])


def _inverse_factor(
    gram: FloatArray, alpha: float, weights: FloatArray, least: float
) -> FloatArray:
    """Overwrite `gram` with the inverse of the lower Cholesky factor of A."""
    gram[np.diag_indices_from(gram)] += alpha / weights
    factor, failed = linalg.lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
    if failed or alpha < least:
        raise ValueError(
            f"alpha={alpha:g} is lost in rounding beside kernel values of up to "
            f"{least / _LEAST_ALPHA:g}. Standardise the columns, or raise alpha."
        )
    inverse: FloatArray = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return inverse
