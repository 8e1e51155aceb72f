"""What the training rows say about the coefficients in their own units, as the ball needs."""

import numpy as np
from scipy import linalg

from pnml._core.arrays import IntArray
from pnml._solvers.glm.basis import DenseBasis
from pnml._solvers.glm.fit import Fit


def undetermined_columns(fit: Fit) -> IntArray:
    """The columns whose coefficients an unpenalised fit leaves open."""
    basis = fit.basis
    assert isinstance(basis, DenseBasis)
    if basis.span is None or np.isfinite(basis.C):
        return np.empty(0, dtype=np.intp)
    missed = 1 - np.vecdot(basis.span, basis.span)
    return np.flatnonzero(missed > 1e-9)


def largest_variance(fit: Fit) -> float:
    """The inverse of the least eigenvalue of H, over the coefficients and intercepts.

    With three or more classes these are the full matrix, centred over the classes.
    """
    basis, objective = fit.basis, fit.objective
    assert isinstance(basis, DenseBasis)
    n_logits, width = objective.shape
    to_columns = np.column_stack(basis.coefficients(np.eye(width)))
    if basis.has_outside:
        # Off the span of the training rows, the penalty is the only curvature. The loosest such
        # direction is that of the mean row, as the intercept must then move to make up for it.
        assert basis.span is not None
        beyond = basis.centre - basis.span @ (basis.centre @ basis.span)
        length = np.linalg.norm(beyond)
        direction = np.append(beyond / (length or 1.0), -length)
        to_columns[basis.whitening.shape[1]] = np.sqrt(basis.C) * direction
    to_contrasts = np.linalg.cholesky(objective.logit_penalty)
    axes = np.kron(to_contrasts.T, np.linalg.qr(to_columns.T, mode="r"))
    solved = fit.curvature.solve(axes.reshape(-1, n_logits, width)).reshape(axes.shape)
    top = len(axes) - 1
    variance = float(linalg.eigvalsh(solved @ axes.T, subset_by_index=[top, top])[0])
    return max(variance, basis.C) if basis.has_outside else variance
