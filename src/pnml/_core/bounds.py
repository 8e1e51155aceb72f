"""Theorem 1 of Rosas, Mediano and Gastpar, from a table of suprema.

``s(y)`` is the largest probability that any model of a region gives label y, and the leakage is
``ln sum s``. If the true distribution is at most ``exp(misfit) * s``, then deciding for the
largest ``s`` errs more often than the best possible decision by no more than either bound here.
"""

import numpy as np

from pnml._core.arrays import FloatArray


def error_bound(leakage: FloatArray, misfit: FloatArray | float = 0.0) -> FloatArray:
    """The paper's bound, ``exp(misfit + leakage) - 1``. It says nothing once it passes 1."""
    with np.errstate(over="ignore"):
        bound: FloatArray = np.maximum(np.expm1(misfit + leakage), 0.0)
    return bound


def sharp_error_bound(
    log_suprema: FloatArray, leakage: FloatArray, misfit: FloatArray | float = 0.0
) -> FloatArray:
    """The paper's bound less the lead of the decision over the runner-up, along the last axis."""
    ordered = np.sort(log_suprema, axis=-1)
    lead = np.exp(ordered[..., -1]) - np.exp(ordered[..., -2])
    with np.errstate(over="ignore", invalid="ignore"):
        bound = np.expm1(misfit + leakage) - np.exp(misfit) * lead
    return np.where(np.isposinf(misfit), np.inf, np.maximum(bound, 0.0))
