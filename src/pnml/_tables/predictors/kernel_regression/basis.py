"""The features on which ridge regression is fitted."""

from typing import Any, NamedTuple, Self

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.kernel.function import TableKernel
from pnml._features.kernel.landmarks import Landmarks, choose_landmarks
from pnml._features.layout import Cells

# Every row of a small table is a landmark, which makes the kernel exact.
MOST_FOR_WHOLE_KERNEL, _N_LANDMARKS = 1500, 1000


class Basis(NamedTuple):
    """A kernel's landmark features. `rows` are the landmarks' positions among the training rows."""

    rows: IntArray
    landmarks: Landmarks

    @classmethod
    def choose(cls, kernel: TableKernel, cells: Cells) -> Self:
        is_small = len(cells.amounts) <= MOST_FOR_WHOLE_KERNEL
        rows = choose_landmarks(kernel, cells, MOST_FOR_WHOLE_KERNEL if is_small else _N_LANDMARKS)
        return cls(rows, Landmarks(kernel, cells.take(rows)))

    @property
    def kernel(self) -> TableKernel:
        return self.landmarks.kernel

    def of(self, cells: Cells) -> tuple[FloatArray, FloatArray]:
        """The features, and the variance that they leave over besides the group's."""
        features, leftover = self.landmarks.of(cells)
        return features, leftover - self.kernel.group_variance

    def state(self) -> dict[str, Any]:
        return {"kernel": self.kernel.state(), "rows": self.rows}

    @classmethod
    def from_state(cls, state: dict[str, Any], cells: Cells) -> Self:
        kernel = TableKernel.from_state(state["kernel"])
        return cls(state["rows"], Landmarks(kernel, cells.take(state["rows"])))
