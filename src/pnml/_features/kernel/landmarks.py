"""Nystrom features: a fixed number of coordinates for each row, however large the table."""

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.kernel.function import TableKernel
from pnml._features.kernel.sampling import sample
from pnml._features.layout import Cells

# A row adds nothing if the other landmarks leave less than this share of the largest variance.
_REDUNDANT = 1e-10


def choose_landmarks(kernel: TableKernel, cells: Cells, most: int) -> IntArray:
    """The positions of up to `most` random rows, without those that the others span."""
    rows = sample(len(cells.amounts), most)
    points = kernel.prepare(cells.take(rows))
    gram = kernel.between(points, points)
    _, pivots, rank, _ = linalg.lapack.dpstrf(gram, tol=_REDUNDANT * gram.max(), lower=True)
    chosen: IntArray = rows[pivots[:rank] - 1]
    return chosen


class Landmarks:
    """Coordinates whose products are the kernel, as far as the landmark rows span it."""

    def __init__(self, kernel: TableKernel, cells: Cells) -> None:
        """`cells` are the rows at the positions that `choose_landmarks` gave, in that order."""
        self.kernel, self.points = kernel, kernel.prepare(cells)
        factor = linalg.cholesky(kernel.between(self.points, self.points), lower=True)
        self.whitener: FloatArray = np.asfortranarray(
            linalg.solve_triangular(factor, np.eye(len(factor)), lower=True)
        )

    def of(self, cells: Cells) -> tuple[FloatArray, FloatArray]:
        """Each row's coordinates, and the variance that they leave over, its group's included.

        A training row's leftover belongs with its noise. A new row's is a feature of its own.
        """
        features, diagonal = self.kernel.against(cells, self.points)
        if features.size:
            features = linalg.blas.dtrmm(
                1.0, self.whitener, features.T, lower=True, overwrite_b=True
            ).T
        leftover = diagonal - np.einsum("ij,ij->i", features, features)
        return features, np.maximum(leftover, self.kernel.group_variance)
