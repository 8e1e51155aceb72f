"""The quadratic refits of rows whose logit covariances share their eigenvectors.

A refit to label y shifts a row's logits m by the v that solves v = S (unit_y - softmax(m + v)),
where S = axes diag(spectrum) axes'. Newton's method would factor a K x K matrix for each label.
With the diagonal of S in the Newton matrix, a step takes O(K) beside two products with the
axes, which all pairs share. The residual uses all of S, so the answer is the same.
"""

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._core.assessment import log_normaliser
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.row_problem import solve_row_problems

_TILE_CELLS = 2**16
_MOST_STEPS = 80
# The last step's length in any logit, as a share of the row's largest variance, or of 1.
_TOLERANCE = 1e-3


def log_genies(
    relative_logits: FloatArray, spectra: FloatArray, relative_axes: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """The log-genie and convergence of each row and label.

    Logits and axes are relative to class 0. The iteration treats all K classes alike.
    """
    logits, axes = (
        np.pad(relative_logits, [(0, 0), (1, 0)]),
        np.pad(relative_axes, [(1, 0), (0, 0)]),
    )
    logits -= logits.max(axis=1, keepdims=True)
    axes -= axes.mean(axis=0)
    n_classes = logits.shape[1]
    # The diagonal of S, but for the multiple of ones(K, K) that makes its rows sum to zero.
    diagonals = spectra @ np.square(axes).T * (n_classes / (n_classes - 1))
    single = [np.asarray(table.T, np.float32, order="C") for table in (logits, spectra, diagonals)]
    single_axes = axes.astype(np.float32)

    log_genie: FloatArray = np.empty(logits.size)
    converged: BoolArray = np.empty(logits.size, dtype=bool)
    size = max(64, _TILE_CELLS // n_classes)
    for start in range(0, logits.size, size):
        tile = slice(start, min(start + size, logits.size))
        rows, labels = np.divmod(np.arange(tile.start, tile.stop), n_classes)
        centres, variances, diagonal = (table.take(rows, axis=1) for table in single)
        shifts, converged[tile] = _iterate(centres, variances, diagonal, single_axes, labels)
        moved = logits[rows] + shifts.T
        moved -= moved[np.arange(len(rows)), labels, None]
        log_genie[tile] = -log_normaliser(moved)

    log_genie, converged = log_genie.reshape(logits.shape), converged.reshape(logits.shape)
    for row in np.flatnonzero(~converged.all(axis=1)):  # Newton's method finishes what is left
        labels = np.flatnonzero(~converged[row])
        covariance = (relative_axes * spectra[row]) @ relative_axes.T
        rows = np.zeros_like(labels)
        pairs = rows, labels, np.ones(len(labels))
        centres = relative_logits[row + rows]
        found = solve_row_problems(Softmax(n_classes), centres, covariance[None], *pairs)
        log_genie[row, labels], converged[row, labels] = -found.losses, found.solved
    return log_genie, converged


def _iterate(
    logits: FloatArray,
    spectra: FloatArray,
    diagonal: FloatArray,
    axes: FloatArray,
    labels: IntArray,
) -> tuple[FloatArray, BoolArray]:
    """Shifts and success. Each pair is a column, since sums down columns vectorise."""
    found, waiting = np.empty_like(logits), np.arange(len(labels))
    shifts = np.zeros_like(logits)
    tolerance = _TOLERANCE * np.minimum(diagonal.max(axis=0), 1)
    damping, previous = np.ones_like(tolerance), np.full_like(tolerance, np.inf)
    for _ in range(_MOST_STEPS):
        proba = logits + shifts
        proba -= proba.max(axis=0)
        np.exp(proba.clip(-40, out=proba), out=proba)
        proba /= proba.sum(axis=0)
        pull = -proba
        # Summed, since 1 - p would cancel where the label is all but certain.
        own = labels, np.arange(len(labels))
        pull[own] = 0
        pull[own] = -pull.sum(axis=0)
        step = axes @ (spectra * (axes.T @ pull))
        step -= shifts

        # Solve (I + diagonal (diag p - p p')) step = residual, by Sherman and Morrison.
        give = 1 / (1 + diagonal * proba)
        proba *= give
        step -= np.einsum("kn,kn->n", proba, step) / proba.sum(axis=0)
        step *= give
        length = np.maximum(step.max(axis=0), -step.min(axis=0))
        damping = np.where(length < previous, np.minimum(1.2 * damping, 1), damping / 2)
        step *= damping
        shifts += step
        previous = length

        going = ~(length <= tolerance)
        if 2 * np.count_nonzero(going) <= len(going):  # dropping columns costs a copy
            found[:, waiting] = shifts
            waiting, labels, tolerance, damping, previous, logits, spectra, diagonal, shifts = (
                state.compress(going, axis=-1)
                for state in (
                    *(waiting, labels, tolerance, damping, previous),
                    *(logits, spectra, diagonal, shifts),
                )
            )
            if not len(waiting):
                break
    found[:, waiting] = shifts
    converged = np.ones(found.shape[1], dtype=bool)
    converged[waiting] = previous <= tolerance
    return found, converged
