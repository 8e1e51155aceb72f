"""Linear algebra for kernels, on vectors that have a problem in each lane: runs of `Lines`."""

from typing import Any

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.compiling import kernel_part
from pnml._solvers.lanes import Lanes, Lines

# The sums for this many rows of a product fill the registers of AVX2.
PANEL = 6


def panels(matrix: FloatArray, dtype: Any) -> FloatArray:
    """A matrix in the order in which `multiply` reads it."""
    padded = np.zeros((-(-len(matrix) // PANEL) * PANEL, matrix.shape[1]), dtype)
    padded[: len(matrix)] = matrix
    return padded.reshape(-1, PANEL, matrix.shape[1]).transpose(0, 2, 1).copy()


@kernel_part
def multiply(
    matrix: Lines, height: int, width: int, vectors: Lines, n_vectors: int, out: Lines
) -> None:
    """A matrix that all lanes share, times each vector. `out` needs PANEL lines to spare."""
    for _ in range(n_vectors):
        entries = matrix
        for row in range(0, height, PANEL):
            a = b = c = d = e = f = 0.0
            for column in range(width):
                value = vectors[column]
                a += entries[0] * value
                b += entries[1] * value
                c += entries[2] * value
                d += entries[3] * value
                e += entries[4] * value
                f += entries[5] * value
                entries = entries + PANEL
            to = out + row
            to[0], to[1], to[2], to[3], to[4], to[5] = a, b, c, d, e, f
        vectors, out = vectors + width, out + height


@kernel_part
def dot(left: Lines, right: Lines, size: int) -> Lanes:
    total = 0.0
    for d in range(size):
        total += left[d] * right[d]
    return total


@kernel_part
def combine(out: Lines, a: Lanes, left: Lines, b: Lanes, right: Lines, size: int) -> None:
    """``out[:] = a * left + b * right``"""
    for d in range(size):
        out[d] = a * left[d] + b * right[d]
