"""The Matern part of the kernel in one compiled sweep, which is several times faster than NumPy."""

import math

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.compiling import vector_kernel
from pnml._solvers.exponential import exp


def add_matern(values: FloatArray, points: FloatArray, others: FloatArray, variance: float) -> None:
    """Add `variance` times the kernel of `matern_terms` to `values`, of shape (points, others)."""
    squares, other_squares = (np.einsum("ij,ij->i", each, each) for each in (points, others))
    _add_terms(values, points @ others.T, squares, other_squares, variance)


@vector_kernel
def _add_terms(
    values: FloatArray,
    products: FloatArray,
    squares: FloatArray,
    other_squares: FloatArray,
    variance: float,
) -> None:
    for i in range(len(squares)):
        own = squares[i]
        for j in range(len(other_squares)):
            distance = math.sqrt(3 * abs(own + other_squares[j] - 2 * products[i, j]))
            values[i, j] += variance * (1 + distance) * exp(-distance)
