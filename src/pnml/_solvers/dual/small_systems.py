"""Many small positive definite systems at once, with the systems along the last axis."""

import numpy as np

from pnml._core.arrays import FloatArray


def solve_each(matrices: FloatArray, sides: FloatArray, dependent: float) -> FloatArray:
    """Solve for `sides` of shape (sides, s, systems), reading only the lower triangles.

    An unknown is held at 0 if the earlier ones leave less than `dependent` of its diagonal entry.
    """
    size = len(matrices)
    # Cholesky's method on these extra lines is the forward substitution.
    table, least = np.concatenate([matrices, sides]), dependent * np.einsum("aap->ap", matrices)
    for a in range(size):
        column = table[a:, a]
        if a:
            column -= np.einsum("lbp,bp->lp", table[a:, :a], table[a, :a])
        scales = np.where(column[0] > np.maximum(least[a], 1e-300), column[0], np.inf) ** -0.5
        column *= scales
        column[0] = scales
    found = table[size:]
    for a in reversed(range(size)):
        found[:, a] *= table[a, a]
        found[:, :a] -= found[:, a, None] * table[a, :a]
    return found
