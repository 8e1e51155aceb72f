"""Ridge regression from sums over blocks of rows, in memory that does not grow with the rows.

A row's noise has the variance 1 / weight. Rows of one group also share an effect, so this is
generalised least squares, with a covariance that Sherman and Morrison's formula inverts.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse

from pnml._core.arrays import FloatArray, IntArray


class Noise(NamedTuple):
    """The covariance of some rows' errors."""

    weights: FloatArray
    groups: IntArray
    group_variance: float = 0.0

    def take(self, rows: IntArray) -> "Noise":
        return Noise(self.weights[rows], self.groups[rows], self.group_variance)

    def solve(self, values: FloatArray) -> FloatArray:
        """The inverse of the covariance times a vector."""
        totals = np.bincount(self.groups, self.weights)
        sums = np.bincount(self.groups, self.weights * values)
        effects = self.group_variance * sums / (1 + self.group_variance * totals)
        solved: FloatArray = self.weights * (values - effects[self.groups])
        return solved


class Moments(NamedTuple):
    """The weight of all rows, the columns' weighted means, and their products about those."""

    total: float
    means: FloatArray
    products: FloatArray

    @classmethod
    def of(cls, blocks: Iterable[tuple[FloatArray, Noise]]) -> Self:
        """Blocks come in the order of their groups. A group may run on into the next block."""
        products: FloatArray = np.zeros((1, 1))
        last_group, last_sum = -1, np.zeros(1)
        for values, noise in blocks:
            columns = np.column_stack([np.ones(len(values)), values])
            whitened = columns * np.sqrt(noise.weights)[:, None]
            products = products + whitened.T @ whitened
            if noise.group_variance:
                names, places = np.unique(noise.groups, return_inverse=True)
                sums = sparse.csr_array((noise.weights, (places, np.arange(len(places))))) @ columns
                if names[0] == last_group:
                    products += _group_effects(last_sum[None], noise.group_variance)
                    sums[0] += last_sum
                products -= _group_effects(sums, noise.group_variance)
                last_group, last_sum = names[-1], sums[-1]
        total, means = float(products[0, 0]), products[0, 1:] / products[0, 0]
        return cls(total, means, products[1:, 1:] - total * np.outer(means, means))


class RidgeFit(NamedTuple):
    """A fit at one alpha. `whitener` is the inverse of the Cholesky factor of its curvature."""

    total: float
    centre: FloatArray
    level: float
    coefficients: FloatArray
    whitener: FloatArray

    @classmethod
    def of(cls, moments: Moments, alpha: float) -> Self:
        """The last column of the moments is the target."""
        total, means, products = moments
        identity = np.eye(len(means) - 1)
        factor = linalg.cholesky(products[:-1, :-1] + alpha * identity, lower=True)
        whitener = np.asfortranarray(linalg.solve_triangular(factor, identity, lower=True))
        coefficients = (whitener @ products[:-1, -1]) @ whitener
        return cls(total, means[:-1], float(means[-1]), coefficients, whitener)

    def predict(self, features: FloatArray) -> FloatArray:
        return features @ self.coefficients + (self.level - self.centre @ self.coefficients)

    def whitened(self, features: FloatArray) -> FloatArray:
        """Coordinates in which the product of two rows, plus ``1 / total``, is how far the
        prediction for one follows the other's target, for each unit of its weight."""
        centred: FloatArray = features - self.centre
        if centred.size:
            centred = linalg.blas.dtrmm(1.0, self.whitener, centred.T, lower=True, overwrite_b=1).T
        return centred

    def leverage(self, whitened: FloatArray) -> FloatArray:
        leverage: FloatArray = np.einsum("ij,ij->i", whitened, whitened) + 1 / self.total
        return leverage


def _group_effects(sums: FloatArray, variance: float) -> FloatArray:
    """What the groups' own effects explain of the products. The first sum is a group's weight."""
    scaled = sums * np.sqrt(variance / (1 + variance * sums[:, :1]))
    explained: FloatArray = scaled.T @ scaled
    return explained
