"""A fixed number of coordinates for each row of a large table: the kernel's leading components."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.kernel.function import Points, TableKernel
from pnml._features.kernel.sampling import sample
from pnml._features.layout import Cells

_N_LANDMARKS, _FEWEST_LANDMARKS, _LANDMARKS_PER_COMPONENT = 1000, 400, 4
_NEGLIGIBLE = 1e-7  # as a share of the largest component's variance
_BLOCK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Components:
    """Principal components of the kernel among the landmarks, the training rows at `rows`.

    A row's kernel with the landmarks, times `projection`, gives its coordinates. `variances` are
    their mean squares over the landmarks, the largest first.
    """

    kernel: TableKernel
    rows: IntArray
    points: Points
    projection: FloatArray
    variances: FloatArray

    @classmethod
    def fit(cls, kernel: TableKernel, cells: Cells, most: int) -> Self:
        count = int(np.clip(_LANDMARKS_PER_COMPONENT * most, _FEWEST_LANDMARKS, _N_LANDMARKS))
        rows = sample(len(cells.amounts), count)
        points = kernel.prepare(cells.take(rows))
        values, axes = linalg.eigh(kernel.between(points, points), driver="evd")
        kept = np.flatnonzero(values > _NEGLIGIBLE * values[-1])[::-1][:most]
        # Single precision halves the saved file, and the model is defined by the rounded values.
        projection = (axes[:, kept] / np.sqrt(values[kept])).astype(np.float32)
        return cls(kernel, rows, points, projection.astype(np.float64), values[kept] / len(rows))

    @classmethod
    def restore(cls, kernel: TableKernel, cells: Cells, state: dict[str, Any]) -> Self:
        rows, projection = state["rows"], state["projection"].astype(np.float64)
        return cls(kernel, rows, kernel.prepare(cells.take(rows)), projection, state["variances"])

    def state(self) -> dict[str, Any]:
        projection = self.projection.astype(np.float32)
        return {"rows": self.rows, "projection": projection, "variances": self.variances}

    def leading(self, count: int) -> Self:
        projection = np.ascontiguousarray(self.projection[:, :count])
        return type(self)(self.kernel, self.rows, self.points, projection, self.variances[:count])

    def of(self, cells: Cells) -> tuple[FloatArray, FloatArray]:
        """Each row's coordinates, and the variance that they leave over, its group's included.

        The coordinates are followed by two columns of zeros, for the caller to fill.
        """
        n_rows, width = len(cells.amounts), len(self.variances)
        coordinates, leftover = np.zeros((n_rows, width + 2)), np.empty(n_rows)
        for start in range(0, n_rows, _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            cross, diagonal = self.kernel.against(cells.take(rows), self.points, may_compile=True)
            coordinates[rows, :width] = block = cross @ self.projection
            leftover[rows] = diagonal - np.vecdot(block, block)
        return coordinates, leftover.clip(0)
