"""Where the next pass would take each pair's row, and how far that is from its refit.

Let r and a be the residuals of the refit and of the adjoint y, and H the Hessian. The label's
log-odds lack a' inverse(H) r - y'r, to second order. All of that is known before the pass, except
one product with Sigma, which the posterior's draws estimate.
"""

from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._likelihoods.softmax import log_probabilities, of_labels
from pnml._solvers.dual.quadratic import Estimates
from pnml._solvers.dual.subspace import Step, Subspaces, combine

# Norms are estimated from a few draws, and Sigma is not the inverse of the present Hessian.
_CAUTION, _CAUTION_OF_PRODUCT = 2.0, 3.0
_LONGEST_EXPONENT = 500.0


@dataclass(frozen=True, eq=False)
class Iterates(Estimates):
    """Estimates with the `shifts` of the training logits.

    `distances` say how far those may be from the exact refit's, in posterior standard deviations.
    """

    shifts: FloatArray
    distances: FloatArray


def look_ahead(
    subspaces: Subspaces, positions: IntArray, *, with_shifts: bool
) -> tuple[Iterates, Step]:
    shared, batch, pairs = subspaces.shared, subspaces.batch, subspaces.pairs
    own, coefficients = subspaces.own_rows(), subspaces.coefficients
    residuals = subspaces.directions.residuals(coefficients)
    adjoint = combine(coefficients[1], subspaces.row_shifts)
    on_row = combine(coefficients, subspaces.row_pulls)
    on_row[0] += own.gradients
    on_row[1] += own.stiffen(adjoint[None])[0] - own.towards
    projections = batch.own_part(pairs.rows, residuals.projections)
    covariances = batch.covariances.transpose(1, 2, 0).take(pairs.rows, axis=-1)
    row_pulls, row_shifts = own.resist(covariances, on_row, projections)

    # The products of r and a with each other, of shape (2, 2, pairs).
    sketches = shared.covariance.sketch(residuals.pulls)
    products = np.einsum("psd,ptd->stp", sketches, sketches).astype(np.float64, order="C")
    on_blocks: FloatArray = np.zeros((2, len(positions), 1))
    if batch.removal is not None:  # Sigma lacks the rows that a pair leaves out
        on_blocks = np.stack([batch.soften(pairs.rows, each.T) for each in residuals.projections])
        products += np.einsum("sqp,tpq->stp", residuals.projections, on_blocks)
    of_row = np.einsum("smp,tmp->stp", projections, row_pulls)
    of_row += np.einsum("smp,tmp->stp", on_row, row_shifts)
    squares = np.abs(np.einsum("ssp->sp", products)) + np.maximum(np.einsum("ssp->sp", of_row), 0)
    (norm, adjoint_norm), move = np.sqrt(squares), row_shifts[0]

    lacking = products[1, 0] + of_row[1, 0] - residuals.along_adjoint
    lacking += (own.towards * move - adjoint * on_row[0]).sum(axis=0)
    # Raising the label's own logit adds to its log-odds, and changes nothing among the others.
    is_label = np.arange(len(move) + 1)[:, None] == pairs.labels
    logits = (own.logits - move + lacking * (1.0 * is_label[1:] - is_label[0])).T

    # Where rows have moved far, the objective may be flatter than Sigma says. That stretches the
    # distance left along a few directions, which the adjoint has mostly found.
    longest, longest_adjoint = residuals.longest
    left, seen = norm * np.minimum(np.cosh([[0.7], [0.35]] * longest), shared.most_softening)
    errors = _CAUTION_OF_PRODUCT * seen * adjoint_norm
    # The third derivatives, along the adjoint and twice along what is left.
    bend = np.abs((move * own.stiffen(move[None])[0]).sum(axis=0))
    bend *= np.exp(np.minimum(np.abs(move).max(axis=0), _LONGEST_EXPONENT))
    errors += longest_adjoint * seen**2 / 2 + np.abs(adjoint - row_shifts[1]).max(axis=0) * bend

    shifts: FloatArray = np.empty((len(positions), 0, 0))
    if with_shifts:
        n_rows = len(shared.single.weights)
        shifts = subspaces.directions.combined(coefficients[0], 0)[:, :, :n_rows]
    losses = -of_labels(log_probabilities(logits), pairs.labels)
    return (
        Iterates(positions, logits, losses, errors, shifts, _CAUTION * left),
        Step(residuals.pulls, row_pulls, row_shifts, on_blocks[0]),
    )
