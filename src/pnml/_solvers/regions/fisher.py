"""The bound on leakage from Fisher information: Lemma 1 of Rosas, Mediano and Gastpar.

Let ``theta_k`` maximise label k's probability over a convex region, with label 1 the decision.
Then ``exp(leakage) - 1`` is the sum over k of how much p(k) grows from ``theta_1`` to
``theta_k``. By Cauchy-Schwarz it grows at a rate of at most half the root of the Fisher
information along that segment, which for a softmax is the variance of the change in the logits.
"""

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.regions.suprema import Suprema, rivals

_CELLS = 8


def fisher_bound(suprema: Suprema) -> FloatArray:
    """An upper bound on each row's leakage, of shape (rows,)."""
    n_rows, n_classes = suprema.upper.shape
    rows, decision = np.arange(n_rows), suprema.upper.argmax(axis=1)
    start = suprema.logits[rows, decision][:, None]
    change = suprema.logits[rows[:, None], rivals(n_classes)[decision]] - start
    information = largest_information(np.ascontiguousarray(start.T), np.ascontiguousarray(change.T))
    # The segments end at the solver's points, which fall short of the suprema by this much.
    shortfall = (np.exp(suprema.upper) - np.exp(suprema.lower)).sum(axis=1)
    bound: FloatArray = np.log1p(np.sqrt(information).sum(axis=0) / 2 + shortfall)
    return bound


def largest_information(start: FloatArray, change: FloatArray) -> FloatArray:
    """Bound the Fisher information for t in [0, 1] of ``softmax(start + t * change)``.

    Classes lie along the first axis. The result is exact for two of them.
    """
    if len(start) == 2:
        first, step = start[1] - start[0], change[1] - change[0]
        nearest = np.clip(0.0, np.minimum(first, first + step), np.maximum(first, first + step))
        odds = np.exp(-np.abs(nearest))
        exact: FloatArray = step**2 * odds / (1 + odds) ** 2
        return exact

    on_grid = np.maximum.reduce(
        [_variance(start + t * change, change) for t in np.linspace(0, 1, _CELLS + 1)]
    )
    # Pearson's inequality for the kurtosis gives (ln V)'' >= -2V, which limits how far V can rise
    # between grid points. No variance exceeds a quarter of the squared range.
    ceiling = np.ptp(change, axis=0) ** 2 / 4
    rise = ceiling / (4 * _CELLS**2)
    refined = np.minimum(ceiling, on_grid * np.exp(np.minimum(rise, 30.0)))
    largest: FloatArray = np.where(rise < 30.0, refined, ceiling)
    return largest


def _variance(logits: FloatArray, values: FloatArray) -> FloatArray:
    weights = np.exp(logits - logits.max(axis=0))
    weights /= weights.sum(axis=0)
    deviations = values - (weights * values).sum(axis=0)
    variance: FloatArray = (weights * deviations**2).sum(axis=0)
    return variance
