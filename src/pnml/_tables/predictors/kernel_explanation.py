"""What the two kernel models give to explanations: coordinates of rows, and parts of scores."""

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._features.kernel.function import Points, TableKernel, matern_terms
from pnml._features.kernel.landmarks import Landmarks, choose_landmarks
from pnml._features.layout import Cells

_MOST_LANDMARKS = 800
_QUADRATURE_NODES = 12


class Coordinates:
    """Features whose products are about the kernel. The last is what the landmarks leave over."""

    def __init__(self, kernel: TableKernel, training: Cells) -> None:
        chosen = choose_landmarks(kernel, training, _MOST_LANDMARKS)
        self._landmarks = Landmarks(kernel, training.take(chosen))

    def of(self, cells: Cells) -> FloatArray:
        features, leftover = self._landmarks.of(cells)
        own = leftover - self._landmarks.kernel.group_variance
        return np.column_stack([features, np.sqrt(own.clip(0))])


def kernel_parts(kernel: TableKernel, cells: Cells, known: Points, duals: FloatArray) -> FloatArray:
    """Each column's part in ``between(rows, known) @ duals``, of shape (rows, columns, outputs).

    The additive terms belong to their columns. The interactions are split by integrated gradients
    along the line from the mean row (Sundararajan et al., "Axiomatic attribution for deep
    networks"). The parts sum to the row's score less that of the mean row.
    """
    points, sources = kernel.prepare(cells), kernel.columns.sources
    parts = np.zeros((kernel.columns.n_columns, len(points.diagonal), duals.shape[1]))
    for output, weights in enumerate(duals.T):
        terms = points.additive * (weights @ known.additive)
        if kernel.joint_variance and points.joint.size:
            joint = _integrated_gradients(points.joint, known.joint, weights)
            terms[:, -joint.shape[1] :] += kernel.joint_variance * joint
        np.add.at(parts[:, :, output], sources, terms.T)
        if points.text is not None and known.text is not None:
            of_terms, text_sources = known.text.T @ weights, kernel.text_sources
            for place in np.unique(text_sources):
                parts[place, :, output] += points.text @ (of_terms * (text_sources == place))
    return parts.swapaxes(0, 1)


def _integrated_gradients(rows: FloatArray, known: FloatArray, weights: FloatArray) -> FloatArray:
    """Of ``sum_i weights_i (1 + r_i) exp(-r_i)``, whose gradient at z is
    ``-3 sum_i weights_i exp(-r_i) (z - known_i)``."""

    def value(at: FloatArray) -> FloatArray:
        distance, decay = matern_terms(at, known)
        total: FloatArray = ((1 + distance) * decay) @ weights
        return total

    nodes, node_weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
    gradient = np.zeros_like(rows)
    for share, node_weight in zip((nodes + 1) / 2, node_weights / 2, strict=True):
        pulls = matern_terms(share * rows, known)[1] * weights
        gradient -= 3 * node_weight * (share * rows * pulls.sum(axis=1)[:, None] - pulls @ known)
    parts: FloatArray = rows * gradient
    # What the quadrature missed is shared out, so that the sum is exact.
    missed = value(rows) - value(np.zeros((1, rows.shape[1]))) - parts.sum(axis=1)
    sizes = np.abs(parts).sum(axis=1)
    parts += np.abs(parts) * (missed / np.where(sizes > 0, sizes, 1.0))[:, None]
    return parts
