"""The sparse products of `ConjugateGradients`, fused with the arithmetic around them.

`starts`, `columns` and `values` are a CSR matrix. `step_shifts` is the table of X p, for the
directions p, and `weighted` that of W X p.
"""

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.compiling import kernel
from pnml._solvers.glm.backends.sparse_product import times_table
from pnml._solvers.lanes import Span, lines, where

# A long sum is kept in this many parts, or single precision would lose its small terms.
PARTS = 128


@kernel
def begin(
    span: Span,
    row_starts: IntArray,
    row_columns: IntArray,
    row_values: FloatArray,
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
    mean: FloatArray,
    tail: FloatArray,
    tail_shifts: FloatArray,
    residuals: FloatArray,
    step_shifts: FloatArray,
    tail_sizes: FloatArray,
) -> None:
    """Centre the rows, and do the tail's part of the first product. The matrix is X'.

    There the first direction is the mean's but for a few entries, so most of X need not be read.
    """
    mean_size = 0.0
    for d in range(len(mean)):
        lines(residuals, span)[d] = -mean[d]
        mean_size += tail[d] * mean[d] * mean[d]
    for n in range(len(tail_shifts)):
        lines(step_shifts, span)[n] = -tail_shifts[n]
    for lane in range(len(row_starts) - 1):
        size = mean_size
        for own in range(row_starts[lane], row_starts[lane + 1]):
            d, value = row_columns[own], row_values[own]
            residuals[d, lane] = value - mean[d]
            size += tail[d] * value * (value - 2 * mean[d])
            for entry in range(starts[d], starts[d + 1] if tail[d] else 0):
                step_shifts[columns[entry], lane] += tail[d] * value * values[entry]
        tail_sizes[lane] = abs(size)


@kernel
def turn(
    span: Span,
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
    stops: IntArray,
    residuals: FloatArray,
    directions: FloatArray,
    step_shifts: FloatArray,
    weighted: FloatArray,
    sums: FloatArray,
    tail: FloatArray,
    curvatures: FloatArray,
    intercept_variance: float,
    steered: FloatArray,
    kept: FloatArray,
) -> None:
    """Make p the preconditioned residual plus `kept` of itself, and the second of `sums` p'Hp.

    The matrix is X. `step_shifts` comes with the part of X p that lies past `stops`.
    """
    direction, shift, share = (
        lines(directions, span),
        lines(step_shifts, span),
        lines(kept, span)[0],
    )
    means, squares = lines(sums, span), lines(sums, span) + PARTS
    for d in range(len(tail)):
        new = lines(steered, span)[d] if d < len(steered) else tail[d] * lines(residuals, span)[d]
        direction[d] = new = where(share > 0, new + share * direction[d], new)
        squares[d % PARTS] += new * new
    for n in range(len(curvatures)):
        shift[n] += times_table(starts[n], stops[n], columns, values, direction)
        means[n % PARTS] += curvatures[n] * shift[n]
    mean = 0.0
    for part in range(PARTS):
        mean += intercept_variance * means[part]
    for n in range(len(curvatures)):
        shift[n] -= mean
        lines(weighted, span)[n] = term = curvatures[n] * shift[n]
        squares[n % PARTS] += term * shift[n]


@kernel
def descend(
    span: Span,
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
    residuals: FloatArray,
    directions: FloatArray,
    step_shifts: FloatArray,
    weighted: FloatArray,
    sums: FloatArray,
    tail: FloatArray,
    lengths: FloatArray,
    shifts: FloatArray,
) -> None:
    """Take the step, and clear `step_shifts`. The matrix is X'.

    The last two `sums` become those of the squared residuals, plain and weighted by `tail`.
    """
    residual, length = lines(residuals, span), lines(lengths, span)[0]
    plain, scaled = lines(sums, span) + 2 * PARTS, lines(sums, span) + 3 * PARTS
    for d in range(len(tail)):
        image = times_table(starts[d], starts[d + 1], columns, values, lines(weighted, span))
        residual[d] = new = residual[d] - length * (lines(directions, span)[d] + image)
        plain[d % PARTS] += new * new
        scaled[d % PARTS] += tail[d] * new * new
    for n in range(len(shifts)):
        lines(shifts, span)[n] += length * lines(step_shifts, span)[n]
        lines(step_shifts, span)[n] = 0.0
