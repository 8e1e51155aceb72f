"""One eigendecomposition of the training rows, which serves leave-one-out at every alpha."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray

# A share of a row that lies outside the span of the columns is rounding error below this.
_NEGLIGIBLE = 1e-12
# Candidate penalties, as multiples of the largest eigenvalue.
_GRID = np.logspace(2, -8, 41)


class TrainingFit(NamedTuple):
    """How a fit treats each of its own rows."""

    residual: FloatArray
    slack: FloatArray  # one less the row's entry on the diagonal of the hat matrix
    left_out_residual: FloatArray
    left_out_leverage: FloatArray


class Contrasts:
    """An orthonormal basis for what the intercept leaves of the weighted rows.

    Centring alone keeps a direction of pure rounding error, which a small alpha would fit.
    """

    def __init__(self, weights: FloatArray, fit_intercept: bool) -> None:
        self.fit_intercept = fit_intercept
        self.root = np.sqrt(weights)
        # A Householder reflection that takes the intercept's column to the first axis.
        self._mirror = self.root / np.linalg.norm(self.root)
        self._mirror[0] += 1
        self._mirror /= np.sqrt(self._mirror[0])

    def reduce(self, columns: FloatArray) -> FloatArray:
        """Weight the rows and write them in the basis, which is one shorter with an intercept."""
        weighted = self.root[:, None] * columns
        return self._reflect(weighted)[1:] if self.fit_intercept else weighted

    def expand(self, columns: FloatArray) -> FloatArray:
        """Go back from the basis to weighted rows."""
        return self._reflect(np.pad(columns, ((1, 0), (0, 0)))) if self.fit_intercept else columns

    def _reflect(self, columns: FloatArray) -> FloatArray:
        columns -= np.outer(self._mirror, self._mirror @ columns)
        return columns


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvectors of the weighted Gram matrix, and the targets in their terms."""

    weights: FloatArray
    vectors: FloatArray  # rows x rank
    values: FloatArray
    targets: FloatArray  # the targets' coordinate along each vector
    intercept_share: FloatArray  # what the intercept adds to the diagonal of the hat matrix
    spare_residual: FloatArray  # the weighted residual and the slack that remain at alpha = 0
    spare_slack: FloatArray

    @classmethod
    def of(
        cls, contrasts: Contrasts, vectors: FloatArray, values: FloatArray, y: FloatArray
    ) -> "Spectrum":
        """Take eigenvectors in the basis of `contrasts`, and `y` with its mean already off."""
        is_complete = vectors.shape[0] == vectors.shape[1]
        vectors, weights = contrasts.expand(vectors), contrasts.root**2
        weighted = contrasts.root * y
        targets = weighted @ vectors
        share = contrasts.fit_intercept * weights / weights.sum()
        slack = 1 - share - np.einsum("ij,ij->i", vectors, vectors)
        has_slack = (slack > _NEGLIGIBLE) & (not is_complete)
        residual = weighted - vectors @ targets
        return cls(
            weights, vectors, values, targets, share, residual * has_slack, slack * has_slack
        )

    def best_alpha(self, candidates: FloatArray | None) -> float:
        """The candidate with the least squared leave-one-out error; of equals, the largest."""
        if candidates is None:
            candidates = _GRID * (self.values.max(initial=0.0) or 1.0)
        candidates = np.sort(candidates)[::-1]
        errors = self.weights @ self.fits(candidates).left_out_residual ** 2
        return float(candidates[np.argmax(errors <= errors.min() * (1 + 1e-10))])

    def training_fit(self, alpha: float) -> TrainingFit:
        """The fit at one alpha."""
        return TrainingFit(*(table[:, 0] for table in self.fits(np.array([alpha]))))

    def fits(self, alphas: FloatArray) -> TrainingFit:
        """The fits at several alphas, one in each column."""
        root, squares = np.sqrt(self.weights)[:, None], self.vectors**2
        inverse = 1 / (self.values[:, None] + alphas)
        # Per unit of alpha, so that their ratio is still the limit where both vanish with alpha.
        residual_rate = self.vectors @ (inverse * self.targets[:, None]) / root
        slack_rate = squares @ inverse
        residual = self.spare_residual[:, None] / root + alphas * residual_rate
        slack = self.spare_slack[:, None] + alphas * slack_rate
        hat = self.intercept_share[:, None] + squares @ (inverse * self.values[:, None])
        limit = np.divide(residual_rate, slack_rate, out=np.zeros_like(hat), where=slack_rate > 0)
        with np.errstate(divide="ignore"):
            leverage = hat / (slack * root**2)
        left_out = np.divide(residual, slack, out=limit, where=slack > 0)
        return TrainingFit(residual, slack, left_out, leverage)


def centred(values: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """`values` less their weighted mean over rows, and that mean. A constant leaves exactly 0."""
    shifted = values - values[0]
    shift = weights @ shifted / weights.sum()
    shifted -= shift
    return shifted, values[0] + shift
