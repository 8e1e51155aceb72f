"""Each label's largest softmax probability when the logits range over an ellipsoid.

For one label, let the rivals' leads over it range over ``c + Bu`` with ``|u| <= 1``, and
``D = BB'``. The least rival odds equal the maximum, over distributions ``a`` on the rivals, of

    dual(a) = a'c + entropy(a) - sqrt(a'Da)

Every ``a`` therefore bounds the probability from above, and names a point of the ellipsoid,
``c - Da / sqrt(a'Da)``, that bounds it from below. Newton steps in ``ln a`` close the bracket.
With two classes ``a = 1``, and the first bracket is the closed form.

Pairs lie along the last axis of every array here, as the class axes are too short to vectorise.
"""

from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.regions.suprema import Suprema, is_tight, log_probability, log_sum_exp, rivals

_MAX_STEPS = 200
_MAX_HALVINGS = 60


class _Iterate(NamedTuple):
    log_share: FloatArray  # ln a
    move: FloatArray  # Da / sqrt(a'Da)
    width: FloatArray  # sqrt(a'Da)
    dual: FloatArray


def ellipsoid_suprema(centre: FloatArray, covariance: FloatArray, *, tol: float) -> Suprema:
    """Bracket each label's largest log-probability over logits ``centre + Bu``, ``|u| <= 1``.

    Parameters
    ----------
    centre : array of shape (rows, classes)
    covariance : array of shape (rows, classes, classes)
        ``BB'`` for each row.
    tol : float
        The width of bracket at which to stop.
    """
    n_rows, n_classes = centre.shape
    own, others = np.arange(n_classes), rivals(n_classes).T
    logits, spread = centre.T, np.moveaxis(covariance, 0, -1)
    leads = (logits[others] - logits).reshape(n_classes - 1, -1)
    cross = spread[others, own]
    spread = spread[others[:, None], others] - cross - cross[:, None] + spread[own, own]
    spread = spread.reshape(n_classes - 1, n_classes - 1, -1)

    least_odds, best_leads = _minimise_odds(leads, spread, tol)

    lower = log_probability(log_sum_exp(best_leads))
    upper = np.maximum(log_probability(least_odds), lower)
    best_logits = np.zeros((n_rows, n_classes, n_classes))
    best_logits[:, own, others] = np.moveaxis(best_leads.reshape(-1, n_classes, n_rows), -1, 0)
    return Suprema(
        upper=upper.reshape(n_classes, n_rows).T,
        lower=lower.reshape(n_classes, n_rows).T,
        logits=best_logits,
    )


def _minimise_odds(
    leads: FloatArray, spread: FloatArray, tol: float
) -> tuple[FloatArray, FloatArray]:
    """A lower bound on the least rival odds, and the leads that come closest to it."""
    least_odds, best_leads = np.empty(leads.shape[1]), np.empty_like(leads)
    # Far from the data the leads are huge, and a start at their softmax would sit in a corner.
    temperature = np.sqrt(np.maximum(np.einsum("iip->ip", spread).max(axis=0), 1.0))
    iterate = _evaluate(leads / temperature, leads, spread)
    active: IntArray = np.arange(leads.shape[1])
    for _ in range(_MAX_STEPS):
        reached = leads - iterate.move
        least_odds[active], best_leads[:, active] = iterate.dual, reached
        lower = log_probability(log_sum_exp(reached))
        unsettled = ~is_tight(log_probability(iterate.dual), lower, tol)
        if not unsettled.any():
            break
        active, leads, spread = active[unsettled], leads[:, unsettled], spread[..., unsettled]
        iterate = _newton_step(_Iterate(*(part[..., unsettled] for part in iterate)), leads, spread)
    return least_odds, best_leads


def _evaluate(scores: FloatArray, leads: FloatArray, spread: FloatArray) -> _Iterate:
    scores = scores - scores.max(axis=0)
    log_share = scores - log_sum_exp(scores)
    share = np.exp(log_share)
    pull = np.einsum("ijp,jp->ip", spread, share)
    width = np.sqrt(np.maximum(np.einsum("ip,ip->p", share, pull), 0.0))
    move = np.divide(pull, width, out=np.zeros_like(pull), where=width > 0)
    dual = np.einsum("ip,ip->p", share, leads - log_share) - width
    return _Iterate(log_share, move, width, dual)


def _newton_step(start: _Iterate, leads: FloatArray, spread: FloatArray) -> _Iterate:
    share = np.exp(start.log_share)
    slope = leads - start.move - start.log_share - start.dual
    system = spread - start.move * start.move[:, None]
    system *= np.divide(share, start.width, out=np.zeros_like(share), where=start.width > 0)
    # The rest of the system is singular, so the identity must survive rounding however wide it is.
    system += np.eye(len(leads))[..., None] * (1.0 + 1e-13 * np.abs(system).max(axis=(0, 1)))
    step = np.linalg.solve(np.moveaxis(system, -1, 0), slope.T[..., None])[..., 0].T

    # A share too small to show in the dual must still be free to grow, so ties are accepted.
    floor = start.dual - 1e-14 * (1.0 + np.abs(start.dual) + start.width)
    result = _evaluate(start.log_share + step, leads, spread)
    for halvings in range(1, _MAX_HALVINGS):
        worse = np.flatnonzero(result.dual < floor)
        if not len(worse):
            break
        scores = start.log_share[:, worse] + step[:, worse] / 2**halvings
        retried = _evaluate(scores, leads[:, worse], spread[..., worse])
        for part, values in zip(result, retried, strict=True):
            part[..., worse] = values
    return result


def covariance_with_reference(relative: FloatArray) -> FloatArray:
    """The covariance of all the logits, from that of the logits relative to class 0."""
    return np.pad(relative, ((0, 0), (1, 0), (1, 0)))
