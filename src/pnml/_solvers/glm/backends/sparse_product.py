"""A sparse matrix times many vectors. A *table* holds them as its columns, a vector to a lane.

SciPy's product keeps each row's sums in memory. Here they stay in vector registers.
"""

from typing import Any

import numpy as np
from scipy import sparse

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.compiling import kernel, kernel_part
from pnml._solvers.lanes import Lanes, Lines, Span, empty_lines, lines, n_lanes

# The most vectors in a table of single precision. More would not stay in the cache.
LANES = 32


def span_for(n_vectors: int, dtype: Any) -> Span:
    """A wide table gets more from each reading of the matrix, if the vectors fill it."""
    return (0, 0) if n_vectors > n_lanes(dtype) else (0,)


def times_each(matrix: sparse.csr_array, vectors: FloatArray, out: FloatArray) -> None:
    """``out[:] = vectors @ matrix.T``"""
    span = span_for(len(vectors), vectors.dtype)
    product, table = (empty_lines(size, vectors.dtype, span) for size in matrix.shape)
    for start in range(0, len(vectors), lanes := table.shape[1]):
        some = vectors[start : start + lanes]
        table[:, len(some) :] = 0
        transpose(some, table)
        _product(span, matrix.indptr, matrix.indices, matrix.data, table, product)
        transpose(product, out[start : start + lanes])


@kernel
def transpose(source: FloatArray, target: FloatArray) -> None:
    """Copy as much as both hold, in blocks that stay in the cache."""
    n_rows, n_columns = min(len(source), target.shape[1]), min(len(target), source.shape[1])
    for first_row in range(0, n_rows, LANES):
        for column in range(n_columns):
            for row in range(first_row, min(first_row + LANES, n_rows)):
                target[column, np.uint64(row)] = source[np.uint64(row), column]


@kernel_part
def times_table(
    start: int, stop: int, columns: IntArray, values: FloatArray, table: Lines
) -> Lanes:
    """``values[start:stop] @ table[columns[start:stop]]``"""
    # Two sums take turns, so that an addition need not wait for the one before.
    even = odd = 0.0
    for entry in range(np.uint64(start), np.uint64(stop)):
        even, odd = odd, even + values[entry] * table[columns[entry]]
    return even + odd


@kernel
def _product(
    span: Span,
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
    table: FloatArray,
    out: FloatArray,
) -> None:
    source, target = lines(table, span), lines(out, span)
    for row in range(len(out)):
        target[row] = times_table(starts[row], starts[row + 1], columns, values, source)
