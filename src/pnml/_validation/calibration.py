"""The score that a new row stays under, at a given confidence, judged from left-out rows."""

import numpy as np

from pnml._core.arrays import FloatArray, IntArray


def effective_groups(counts: FloatArray | IntArray, groups: IntArray) -> float:
    """How many groups of equal size these rows are worth (Kish's effective sample size)."""
    sizes = np.bincount(groups, counts)
    return float(sizes.sum() ** 2 / (sizes @ sizes)) if len(groups) else 0.0


def conformal_quantile(
    scores: FloatArray, counts: FloatArray | IntArray, groups: IntArray, confidence_level: float
) -> float:
    """The conformal quantile of left-out scores, in which a row counts `counts` times.

    With n independent rows it is the ceil(level * (n + 1))-th smallest score. A new row comes from
    a new group, so n is the number of groups. It is infinite if they are too few.
    """
    n_groups = effective_groups(counts, groups)
    if confidence_level * (n_groups + 1) > n_groups + 1e-9:
        return np.inf
    order = np.argsort(scores, kind="stable")
    below = np.cumsum(counts[order]) / counts.sum() * n_groups
    return float(scores[order[np.searchsorted(below, confidence_level * (n_groups + 1) - 1e-9)]])
