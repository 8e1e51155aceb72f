"""The quadratic model of G as each assessed row sees it."""

from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.logistic.base_fit import BaseFit
from pnml._solvers.logistic.softmax import log_probabilities, loss_gradient, loss_hessian


@dataclass(frozen=True, kw_only=True, eq=False)
class LeftOut:
    """For training rows: the loss gradient and Hessian, in its logits, that each takes out of G."""

    positions: IntArray
    gradients: FloatArray
    hessians: FloatArray


@dataclass(frozen=True, kw_only=True, eq=False)
class RowModels:
    """One entry a row. For a left-out row, H lacks that row's own term.

    `logits` are those of the base fit, and `centres` those at the minimum of the quadratic
    model: the same, unless the row is left out. `spreads` is the most that a move of H-norm 1
    changes a difference of the row's logits, and `reach` the same over the training rows.
    """

    features: FloatArray
    logits: FloatArray
    centres: FloatArray
    responses: FloatArray
    covariances: FloatArray
    spreads: FloatArray
    reach: FloatArray
    left_out: LeftOut | None

    def with_own_pulls(self, pulls: FloatArray, of_pairs: IntArray) -> FloatArray:
        """These pulls, plus the one that leaving a row out amounts to."""
        return pulls + self.left_out.gradients[of_pairs] if self.left_out else pulls


def new_rows(fit: BaseFit, features: FloatArray) -> RowModels:
    logits = features @ fit.parameters.T
    responses = fit.curvature.responses(features)
    covariances = _covariances(responses, features)
    return RowModels(
        features=features,
        logits=logits,
        centres=logits,
        responses=responses,
        covariances=covariances,
        spreads=_spreads(covariances),
        reach=np.full(len(features), fit.reach),
        left_out=None,
    )


def left_out_rows(fit: BaseFit, positions: IntArray) -> RowModels:
    objective = fit.objective
    features = objective.features[positions]
    rows = new_rows(fit, features if isinstance(features, np.ndarray) else features.toarray())
    log_proba, weights = log_probabilities(rows.logits), objective.weights[positions, None]
    gradients = weights * loss_gradient(log_proba, objective.labels[positions])
    # Another memory layout would compile the kernels again.
    hessians = np.ascontiguousarray(weights[:, :, None] * loss_hessian(log_proba))
    leverage = np.einsum("rkj,rjk->r", hessians, rows.covariances)
    # A row that alone holds up a direction leaves H singular. Take out a little less of it:
    # the passes correct for that, and an infinite reach keeps them from being skipped.
    limit = 0.999 if fit.is_exact else 0.5
    if hessians.shape[1] > 1:
        high = np.flatnonzero(leverage > limit)  # the trace only bounds the largest eigenvalue
        products = hessians[high] @ rows.covariances[high]
        leverage[high] = np.linalg.eigvals(products).real.max(axis=1)
    hessians *= (limit / np.maximum(leverage, limit))[:, None, None]
    kept = np.eye(hessians.shape[1]) - hessians @ rows.covariances
    responses = np.linalg.inv(kept).transpose(0, 2, 1) @ rows.responses
    covariances = _covariances(responses, rows.features)
    return RowModels(
        features=rows.features,
        logits=rows.logits,
        centres=rows.logits + np.einsum("rkj,rj->rk", covariances, gradients),
        responses=responses,
        covariances=covariances,
        spreads=_spreads(covariances),
        reach=np.where(leverage < limit, fit.reach / np.sqrt(1 - leverage.clip(0, limit)), np.inf),
        left_out=LeftOut(positions=positions, gradients=gradients, hessians=hessians),
    )


def _covariances(responses: FloatArray, features: FloatArray) -> FloatArray:
    n_rows, n_logits, _ = responses.shape
    by_pull = responses.reshape(n_rows, n_logits, n_logits, -1)
    return np.ascontiguousarray(np.einsum("rjkd,rd->rkj", by_pull, features))


def _spreads(covariances: FloatArray) -> FloatArray:
    variances = np.einsum("rkk->rk", covariances)
    of_differences = variances[:, :, None] + variances[:, None, :] - 2 * covariances
    spreads: FloatArray = np.sqrt(np.maximum(of_differences.max((1, 2)), variances.max(1)).clip(0))
    return spreads
