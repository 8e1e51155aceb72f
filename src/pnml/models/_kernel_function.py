"""The kernels that `Kernel` and `KernelLogistic` share."""

from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from pnml._core.arrays import FloatArray
from pnml.models._regression import is_positive

_DISTANCES = {"rbf": "sqeuclidean", "laplacian": "cityblock"}
_NAMES = (*_DISTANCES, "poly", "linear")


@dataclass(frozen=True)
class KernelFunction:
    name: str
    gamma: float
    degree: int
    coef0: float

    @classmethod
    def checked(
        cls, name: str, gamma: float | None, degree: int, coef0: float, n_columns: int
    ) -> Self:
        """The kernel that a model's hyperparameters describe."""
        if name not in _NAMES:
            raise ValueError(f"kernel must be one of {_NAMES}, not {name!r}.")
        if gamma is not None and not is_positive(gamma):
            raise ValueError(f"gamma must be a positive number or None, not {gamma!r}.")
        if not isinstance(degree, Integral) or degree < 1:
            raise ValueError(f"degree must be a whole number from 1 up, not {degree!r}.")
        if coef0 != 0 and not is_positive(coef0):
            raise ValueError(f"coef0 must be 0 or a positive number, not {coef0!r}.")
        return cls(name, gamma or 1 / n_columns, degree, coef0)

    def between(self, rows: FloatArray, others: FloatArray) -> FloatArray:
        if self.name not in _DISTANCES:
            return self._of_products(rows @ others.T)
        # Differences, not dot products, whose cancellation a weak penalty would magnify.
        values: FloatArray = cdist(rows, others, _DISTANCES[self.name])
        values *= -self.gamma
        return np.exp(values, out=values)

    def diagonal(self, rows: FloatArray) -> FloatArray:
        if self.name in _DISTANCES:
            return np.ones(len(rows))
        return self._of_products(np.einsum("ij,ij->i", rows, rows))

    def _of_products(self, products: FloatArray) -> FloatArray:
        if self.name == "linear":
            return products
        return (self.gamma * products + self.coef0) ** self.degree
