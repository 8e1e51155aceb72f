"""One refit as a fit of its own. This is for the few pairs that the batched iteration leaves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._likelihoods.softmax import log_odds_against
from pnml._solvers.dual.fit import fit_dual
from pnml._solvers.dual.goals import TIE, Sets
from pnml._solvers.dual.problem import DualProblem

_ABSENT = -700.0  # the logit of a class without rows, whose true one is minus infinity


class Row(NamedTuple):
    """A row's kernel with the training rows and with itself, and its offset for each class."""

    cross: FloatArray
    variance: float
    offset: FloatArray | None


def refit_from_scratch(
    problem: DualProblem, row: Row, label: int, weight: float, sets: Sets | None
) -> tuple[FloatArray, float]:
    """The row's logits, and its p-value if asked. It raises ValueError if the fit fails."""
    n_rows = len(problem.labels)
    gram = np.block([[problem.gram, row.cross[:, None]], [row.cross, row.variance]])
    offset = None if problem.offset is None else np.vstack([problem.offset, np.asarray(row.offset)])
    labels, weights = np.append(problem.labels, label), np.append(problem.weights, weight)
    joined = replace(problem, gram=gram, labels=labels, weights=weights, offset=offset)
    logits = _logits_of_all(joined, np.arange(n_rows + (weight > 0)))
    if sets is None:
        return logits[-1], 1.0
    scores = log_odds_against(logits, labels)
    peers = weights * ((labels == label) | (not sets.per_class))
    return logits[-1], float(peers @ (scores >= scores[-1] - TIE) / peers.sum())


def _logits_of_all(problem: DualProblem, fitted: IntArray) -> FloatArray:
    """Every row's logits under a fit to the rows `fitted`, which may lack some classes."""
    present = np.arange(problem.n_classes)
    if problem.fit_intercept:
        present = np.unique(problem.labels[fitted])
    by_class = np.full((len(problem.labels), problem.n_classes), _ABSENT)
    by_class[:, present[0]] = 0.0
    if len(present) > 1:
        # The difference of two classes' own logits has twice their variance.
        doubled = len(present) == 2 < problem.n_classes
        reduced = replace(
            problem,
            gram=2 * problem.gram if doubled else problem.gram,
            labels=np.searchsorted(present, problem.labels),
            n_classes=len(present),
            offset=None if problem.offset is None else problem.offset[:, present],
        )
        unfitted = np.delete(np.arange(len(problem.labels)), fitted)
        fit = fit_dual(reduced.without(unfitted))
        by_class[:, present[1:]] = fit.logits(reduced.gram[:, fitted], reduced.offset)
    return np.asarray(by_class[:, 1:] - by_class[:, :1])
