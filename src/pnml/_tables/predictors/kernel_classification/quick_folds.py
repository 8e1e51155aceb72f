"""Cross-validation of a linear model at the cost of one Hessian.

Each fold's fit is taken to be one Newton step from the fit to all rows, on the rows that it keeps.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.glm.curvature import cholesky
from pnml._solvers.glm.objective import Objective
from pnml._tables.predictors.kernel_classification.prior import Laplace
from pnml._validation.holdout import Split

_CELLS_PER_BLOCK = 2**21


def held_out_by_folds(
    objective: Objective, parameters: FloatArray, splits: list[Split], own: FloatArray | None
) -> Laplace:
    """`own` is the variance of each row's own feature. Without it, covariances are left at 0."""
    logits, (n_logits, width) = objective.logits(parameters), objective.shape
    # Rows that the same fits keep share one Hessian and one gradient.
    kinds = np.zeros(len(logits), dtype=np.intp)
    for number, (rest, _) in enumerate(splits):
        kinds[rest] += 2**number
    lots = {kind: np.flatnonzero(kinds == kind) for kind in np.unique(kinds[kinds > 0])}
    of_lots = {
        kind: _loss_terms(objective, parameters, logits, rows) for kind, rows in lots.items()
    }
    nothing = _part(objective, np.arange(0))
    penalty_hessian = np.kron(objective.logit_penalty, np.diag(objective.penalty))
    penalty_gradient = nothing.gradient(parameters, logits[:0])

    parts = []
    for number, (_, held) in enumerate(splits):
        kept = [terms for kind, terms in of_lots.items() if kind & 2**number]
        factor = cholesky(sum((hessian for hessian, _ in kept), penalty_hessian))
        gradient = sum((slope for _, slope in kept), penalty_gradient)
        step = linalg.cho_solve((factor, False), gradient.ravel()).reshape(n_logits, width)
        features = objective.features[held]
        covariances = np.broadcast_to(0.0, (len(held), n_logits, n_logits))
        if own is not None:
            covariances = _covariances(features, factor, n_logits)
            covariances += own[held, None, None] * np.linalg.inv(objective.logit_penalty)
        parts.append((held, logits[held] - features @ step.T, covariances))
    return Laplace(*map(np.concatenate, zip(*parts, strict=True)))


def _part(objective: Objective, rows: IntArray) -> Objective:
    by_row = ("features", "offsets", "labels", "weights")
    return replace(objective, **{name: getattr(objective, name)[rows] for name in by_row})


def _loss_terms(
    objective: Objective, parameters: FloatArray, logits: FloatArray, rows: IntArray
) -> tuple[FloatArray, FloatArray]:
    """The Hessian and the gradient of these rows' loss, without the penalty."""
    part = replace(_part(objective, rows), penalty=np.zeros_like(objective.penalty))
    return part.hessian(part.row_hessians(logits[rows])), part.gradient(parameters, logits[rows])


def _covariances(features: FloatArray, factor: FloatArray, n_logits: int) -> FloatArray:
    """J inverse(H) J' for each row, where H is the upper `factor`'s square."""
    roots = linalg.lapack.dtrtri(factor)[0].reshape(n_logits, features.shape[1], -1)
    covariances = np.empty((len(features), n_logits, n_logits))
    length = max(1, _CELLS_PER_BLOCK // (n_logits * len(factor)))
    for start in range(0, len(features), length):
        whitened = (features[start : start + length] @ roots).swapaxes(0, 1)
        covariances[start : start + length] = whitened @ whitened.mT
    return covariances
