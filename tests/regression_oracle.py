"""Ridge and kernel ridge regression by real refits, one dense solve each."""

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from pnml.models import Linear


def hat_matrix(model, X, weights):
    """The matrix that takes targets to the model's fitted values. A weight may be zero."""
    if isinstance(model, Linear):
        design = np.column_stack([X, np.full(len(X), float(model.fit_intercept))])
        penalty = np.sqrt(model.alpha) * np.eye(X.shape[1], X.shape[1] + 1)
        root = np.sqrt(weights)
        solve = np.linalg.pinv(np.vstack([root[:, None] * design, penalty]), rcond=1e-12)
        return design @ solve[:, : len(X)] * root

    options = {name: getattr(model, name) for name in ("gamma", "degree", "coef0")}
    gram = pairwise_kernels(X, metric=model.kernel, filter_params=True, **options)
    design = np.column_stack([gram, np.ones(len(X))])
    # At the optimum, each dual coefficient is weight * residual / alpha, and they sum to zero.
    system = weights[:, None] * design + model.alpha * np.eye(*design.shape)
    last = np.r_[np.ones(len(X)), 0] if model.fit_intercept else np.r_[np.zeros(len(X)), 1]
    return design @ np.linalg.inv(np.vstack([system, last]))[:, :-1] * weights


def refitted_means(model, X, y, weights, row, targets, train_weight=1.0):
    """For each target, the prediction at `row` of the refit that has `row` under that target."""
    hat = hat_matrix(model, np.vstack([X, row]), np.r_[weights, 1 / train_weight])[-1]
    return hat[:-1] @ y + hat[-1] * np.asarray(targets)


def conformal_p_values(model, X, y, row, targets, conformity):
    """The share of all rows that score at least as high as the new one, for each target."""
    hat = hat_matrix(model, np.vstack([X, row]), np.ones(len(y) + 1))
    completed = np.column_stack([np.tile(y, (len(targets), 1)), targets])
    scores = np.abs(completed - completed @ hat.T)
    if conformity == "studentized":
        slack = 1 - hat.diagonal()
        scores /= np.sqrt(np.where(slack > 1e-12, slack, np.inf))
    return np.mean(scores >= scores[:, -1:] * (1 - 1e-10), axis=1)
