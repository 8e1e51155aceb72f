"""The objective of `Logistic`, minimised in single precision in few passes over the rows.

The solver of `Logistic` goes on to machine precision, which exact refits need. A shortcut does
not, and on a large head it would cost several times as much.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.special import softmax

from pnml._core.arrays import FloatArray, IntArray

_BLOCK_ROWS = 2048
_MOST_STEPS = 1000
# The fit stops once a step gains less than this share of the objective.
_SETTLED = 1e-6


class _Guess(NamedTuple):
    """`head` has the intercepts as its last row. `doubt` is a row's mean summed p (1 - p)."""

    head: FloatArray
    objective: float
    doubt: float


def quick_fit(
    X: FloatArray, labels: IntArray, n_classes: int, ridge: float
) -> tuple[FloatArray, FloatArray, bool]:
    """Weights, intercepts and convergence, for centred rows.

    L-BFGS runs in coordinates where a guess at the Hessian is the identity.
    """
    some = slice(None, None, max(1, len(X) // (16 * X.shape[1])))
    spectrum, axes = principal_axes(X[some])
    spectrum /= len(X[some])
    counts = np.bincount(labels, minlength=n_classes).clip(1)
    members = sparse.csr_array((np.ones(len(X), X.dtype), (labels, np.arange(len(X)))))
    means = axes.T @ (members @ X).T / counts
    guess = _discriminant(X[some], labels[some], axes, spectrum, means, counts, ridge)

    curvature = np.outer(np.r_[spectrum, 1.0], guess.doubt * counts)
    curvature[:-1] += ridge
    # About half of a class's curvature comes from its own rows, and so lies along their mean.
    stiff = np.pad(means, [(0, 1), (0, 0)]) * np.sqrt(guess.doubt * counts / 2 / curvature)
    stretch = np.sqrt(1 + np.square(stiff).sum(axis=0))
    stiff /= np.sqrt(stretch * (stretch + 1))
    # SciPy's first step has length 1. This makes it about as long as the way to the minimum.
    scale = np.sqrt(guess.objective / 4 / curvature)

    def eased(table: FloatArray) -> FloatArray:
        """Each class's column, shrunk by `stretch` along its mean."""
        shrunk: FloatArray = table - stiff * (stiff * table).sum(axis=0)
        return shrunk

    def unpacked(point: FloatArray) -> tuple[FloatArray, FloatArray]:
        head = guess.head + eased(point.reshape(scale.shape)) * scale
        return axes @ head[:-1], head[-1]

    def objective(point: FloatArray) -> tuple[float, FloatArray]:
        weights, intercepts = unpacked(point)
        loss, by_weight, by_intercept = _loss(X, labels, weights, intercepts)
        gradient = np.vstack([axes.T @ (by_weight + ridge * weights), by_intercept])
        value = loss + ridge * np.vdot(weights, weights) / 2
        return value, eased(gradient * scale).ravel()

    options = {"maxiter": _MOST_STEPS, "ftol": _SETTLED, "gtol": 1e-4}
    found = optimize.minimize(
        objective, np.zeros(scale.size), jac=True, method="L-BFGS-B", options=options
    )
    # A line search that fails in rounding noise has settled too.
    return *unpacked(found.x), found.nit < _MOST_STEPS


def principal_axes(X: FloatArray) -> tuple[FloatArray, FloatArray]:
    spectrum, axes = linalg.eigh((X.T @ X).astype(np.float64), driver="evd")
    return spectrum.clip(0), axes


def _discriminant(
    sample: FloatArray,
    labels: IntArray,
    axes: FloatArray,
    spectrum: FloatArray,
    means: FloatArray,
    counts: IntArray,
    ridge: float,
) -> _Guess:
    """A linear discriminant along `axes`, at the steepness that suits a sample of the rows."""
    within = np.maximum(spectrum - np.square(means) @ counts / counts.sum(), 1e-3 * spectrum)
    weights = means / (within[:, None] + 10 * ridge / counts)
    head = np.vstack([weights, -(weights * means).sum(axis=0) / 2])
    logits = sample @ (axes @ weights).astype(np.float32) + head[-1].astype(np.float32)
    prior, penalty = np.log(counts, dtype=np.float32), ridge * np.vdot(weights, weights) / 2

    def objective(log_steepness: float) -> float:
        steepness = np.exp(np.float32(log_steepness))
        table = steepness * logits + prior
        table -= table.max(axis=1, keepdims=True)
        losses = np.log(np.exp(table.clip(-60)).sum(axis=1)) - table[np.arange(len(table)), labels]
        return float(losses.mean() * counts.sum() + penalty * steepness**2)

    best = optimize.minimize_scalar(objective, bounds=(-12, 4), options={"xatol": 0.1})
    proba = softmax(np.exp(np.float32(best.x)) * logits + prior, axis=1)
    head *= np.exp(best.x)
    head[-1] += prior
    doubt = float(np.vecdot(proba, 1 - proba).mean())
    return _Guess(head, max(best.fun, 1.0), max(doubt, 1e-4))


def _loss(
    X: FloatArray, labels: IntArray, weights: FloatArray, intercepts: FloatArray
) -> tuple[float, FloatArray, FloatArray]:
    """Summed log-loss and its two gradients, from blocks that stay in the cache."""
    loss, by_weight, by_intercept = 0.0, np.zeros(weights.shape), np.zeros(intercepts.shape)
    weights, intercepts = weights.T.astype(np.float32), intercepts.astype(np.float32)
    for start in range(0, len(X), _BLOCK_ROWS):
        block = X[start : start + _BLOCK_ROWS]
        own = labels[start : start + _BLOCK_ROWS], np.arange(len(block))
        table = weights @ block.T
        table += intercepts[:, None]
        table -= table.max(axis=0)
        loss -= table[own].sum(dtype=np.float64)
        np.exp(table.clip(-60, out=table), out=table)  # subnormal numbers are slow to multiply
        totals = table.sum(axis=0)
        loss += np.log(totals).sum(dtype=np.float64)
        table /= totals
        table[own] -= 1
        by_weight += (table @ block).T
        by_intercept += table.sum(axis=1)
    return float(loss), by_weight, by_intercept
