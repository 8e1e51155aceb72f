"""Two classes and sparse rows: refit both labels of a row along one line.

Both refits lie near multiples of v = inverse(H) x. The error in the row's logit is the product of
two small norms, that of the gradient left at the refit and that of the error in v under the Hessian
there. So a few passes a row do what would take five or more a pair. A pair that bends G too far
from its quadratic model is left to the general iteration.
"""

from typing import NamedTuple

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.logistic.accuracy import Targets, least_gain
from pnml._solvers.logistic.base_fit import BaseFit
from pnml._solvers.logistic.correction import select
from pnml._solvers.logistic.responses import ConjugateGradients, Responses, SparseHessian
from pnml._solvers.logistic.row_problem import row_scratch, solve_row_problems
from pnml._solvers.logistic.rows import RowModels

_MOST_PASSES = 40
# The logarithm of a tiny probability is of use too.
_MOST_LOGIT_ERROR = 0.05


class _Bending(NamedTuple):
    """How G departs from its quadratic model over each pair's move.

    `along` is the extra gradient times v. `across` bounds that gradient's norm, and `turn` the
    norm of the change in H v. `longest` is the largest shift of a training logit per unit pull.
    """

    along: FloatArray
    across: FloatArray
    turn: FloatArray
    longest: FloatArray


def line_refits(
    fit: BaseFit, rows: RowModels, targets: Targets, keep_moves: bool
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Each pair's logit, on request its move, and whether it is within its targets."""
    hessian, n_pairs = fit.sparse_hessian, len(targets.rows)
    assert hessian is not None
    left_out = rows.left_out.positions if rows.left_out else None
    search = ConjugateGradients(
        hessian, fit.curvature, rows.features, rows.responses[:, 0], left_out
    )
    logits, settled = np.empty((n_pairs, 1)), np.zeros(n_pairs, dtype=bool)
    moves = np.empty((n_pairs * keep_moves, fit.parameters.size))
    waiting = np.arange(n_pairs)
    search.step(np.unique(targets.rows))  # too rough to be worth judging
    for _ in range(_MOST_PASSES):
        search.step(np.unique(targets.rows[waiting]))
        with np.errstate(all="ignore"):
            tried = _try_lines(hessian, rows, search.found, select(targets, waiting))
        logits[waiting], pulls, near, hopeful = tried
        settled[waiting] = near
        if keep_moves:
            moves[waiting[near]] = pulls[near] * search.found.vectors[targets.rows[waiting[near]]]
        waiting = waiting[~near & hopeful]
        if not len(waiting):
            break
    return logits, moves, settled


def _try_lines(
    hessian: SparseHessian, rows: RowModels, found: Responses, targets: Targets
) -> tuple[FloatArray, FloatArray, BoolArray, BoolArray]:
    """Each pair's logit and total pull, whether it is near enough, and whether it could be."""
    n_pairs, misses = len(targets.rows), found.misses[targets.rows]
    # The true variance lies between the estimate and the estimate plus miss^2.
    variances = found.variances[targets.rows] + misses**2 / 2
    pulls, losses, solved = np.zeros((n_pairs, 1)), np.empty(n_pairs), np.empty(n_pairs, bool)
    own_pulls = rows.with_own_pulls(pulls.copy(), targets.rows)
    logits = rows.logits[targets.rows] + variances[:, None] * own_pulls
    problems = variances[:, None, None], np.arange(n_pairs), targets.labels, targets.weights
    solve_row_problems(*problems, logits, pulls, losses, solved, row_scratch(1))
    tried = (pulls + own_pulls)[:, 0]
    bending = _bending(hessian, found.shifts, targets.rows, tried)
    logits -= bending.along[:, None]
    solve_row_problems(*problems, logits, pulls, losses, solved, row_scratch(1))

    genie, pull, reach = np.exp(-losses), np.abs(tried), hessian.spreads.max()
    last_step = np.abs((pulls + own_pulls)[:, 0] - tried) * np.sqrt(variances)
    noise = 30 * np.finfo(hessian.bends.dtype).eps * pull * np.maximum(variances, reach**2)
    allowed = targets.allowed_error(
        least_gain(genie, pulls[:, 0] ** 2 * variances, targets.weights)
    )

    def is_near(miss: FloatArray | float) -> BoolArray:
        # Shifting a logit by t scales its curvature by at most exp(t).
        growth = np.exp(reach * (pull * miss + bending.across + last_step))
        distance = pull * miss + growth * (bending.across + last_step)
        error = (miss + growth * (bending.turn + bending.longest * distance / 2)) * distance
        error += noise - pull * miss**2 / 2
        within = genie * (1 - genie) * np.expm1(error) <= allowed
        within &= distance + last_step + noise <= targets.distance
        near: BoolArray = solved & within & (error < _MOST_LOGIT_ERROR)
        return near

    return logits, pulls + own_pulls, is_near(misses), is_near(0.0)


def _bending(
    hessian: SparseHessian, shifts: FloatArray, of_pairs: IntArray, pulls: FloatArray
) -> _Bending:
    found = np.empty((len(pulls), 4))
    for pair, (row, pull) in enumerate(zip(of_pairs, pulls.tolist(), strict=True)):
        shift, size = shifts[row], np.abs(shifts[row])
        longest = size.max()
        # Training rows much like the new one, such as a text that it quotes, are bounded apart.
        nearest = np.flatnonzero(size > 0.6 * longest)
        # Each training row's changes in residual and curvature, as shares of its curvature.
        rise = np.expm1(pull * shift)
        scale = 1 / (1 + hessian.proba * rise)
        extra, ratio = rise * scale - pull * shift, (1 + rise) * scale**2
        found[pair] = (
            (extra * shift) @ hessian.bends,
            _largest_norm(hessian, extra, ratio, nearest),
            _largest_norm(hessian, (ratio - 1) * shift, ratio, nearest),
            longest,
        )
    return _Bending(*found.T)


def _largest_norm(
    hessian: SparseHessian, shares: FloatArray, ratio: FloatArray, nearest: IntArray
) -> float:
    """A bound on the norm of X' (bends * shares), where curvatures have changed by `ratio`."""
    terms = hessian.bends * shares**2 / ratio
    together, terms[nearest] = terms.sum(), 0
    apart = np.abs(hessian.bends[nearest] * shares[nearest]) @ hessian.spreads[nearest]
    return float(np.minimum(np.sqrt(together), apart + np.sqrt(terms.sum())))
