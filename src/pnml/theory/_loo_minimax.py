"""The minimax leave-one-out regret: problem (6) of Fogel and Feder.

Let l(y) be the best log-likelihood of a labelling y of n points. A learner q has regret
``R(q, y) = (l(y) - sum_t ln q_t(y_t | the other labels)) / n``. For any distribution w over
labellings, its own conditionals q_w have the least mean regret under w, so::

    E_w R(q_w, Y)  <=  min_q max_y R(q, y)  <=  max_y R(q_w, y)

The left side is concave in w, with gradient R(q_w, .), and at its maximum the two sides meet.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from pnml._core.arrays import FloatArray, IntArray
from pnml.models._multinomial import Multinomial
from pnml.theory import _checks
from pnml.theory._sequences import Sequences

# The log-weight of a labelling that no hypothesis allows. Being finite, it keeps ratios defined.
_EXCLUDED = -1e300


@dataclass(frozen=True, kw_only=True, eq=False)
class LooMinimax:
    """The minimax leave-one-out regret, and a learner that attains it.

    Attributes
    ----------
    lower : float
        Every learner has at least this regret on some labelling.
    upper : float
        The regret of `predict_proba` on its worst labelling.
    converged : bool
        Whether the two are within the tolerance. Both hold either way.
    prior : array of shape (classes,) * points, or None
        The distribution over labellings that proves `lower`. None for ``Multinomial``, where it
        is the mixture under a uniform Dirichlet prior.
    """

    lower: float
    upper: float
    converged: bool
    prior: FloatArray | None = field(repr=False)
    _sequences: Sequences = field(repr=False)
    _learner: Callable[[IntArray], FloatArray] = field(repr=False)

    def predict_proba(self, y: ArrayLike) -> FloatArray:
        """The optimal learner, as an array of shape (points, classes).

        Row t is its distribution for point t given the other labels of `y`. It ignores ``y[t]``.
        """
        return self._learner(self._sequences.labels(y))


def loo_minimax(
    model: Any,
    X: ArrayLike,
    *,
    n_classes: int | None = None,
    tol: float = 1e-9,
    max_iter: int = 20_000,
) -> LooMinimax:
    """Find the learner with the least leave-one-out regret on its worst labelling of `X`.

    This solves problem (6) of Fogel and Feder. ``Multinomial`` has a closed form at any size.
    Otherwise the work grows with the number of labellings, and more than 2**18 are refused:
    more than 2**13 for a model that must be refitted to each.

    Parameters
    ----------
    model : Model or scikit-learn classifier
        The reference, which is fitted to all the points and their labels.
    X : array of shape (points,) or (points, features)
        The training points and the test point together.
    n_classes : int, optional
        The number of labels: by default 2, or that of a `FiniteClass`.
    tol : float, default=1e-9
        The gap between the bounds at which to stop, in nats.
    max_iter : int, default=20000
        The most passes over the labellings.

    Examples
    --------
    >>> from pnml.models import Threshold
    >>> from pnml.theory import loo_minimax
    >>> round(loo_minimax(Threshold(), [1, 2, 3, 4]).upper, 5)
    0.52929
    """
    sequences = Sequences.checked(model, X, n_classes)
    tol, max_iter = _checks.tolerance(tol), _checks.whole_number(max_iter, "max_iter", least=1)
    n_points, size = len(sequences.X), sequences.n_classes
    if isinstance(model, Multinomial):
        # Add-one has this regret on every labelling and is a mixture's conditional: the sides meet.
        lower = upper = float(np.log1p((size - 1) / n_points))
        prior, learner = None, partial(_add_one, size)
    else:
        log_likelihood = sequences.fit_all().log_likelihood.reshape((size,) * n_points)
        lower, prior, upper, log_weights = _ascend(log_likelihood, tol, max_iter)
        learner = partial(_conditionals, log_weights)
    if upper - lower > tol:
        warnings.warn(
            f"The bounds hold, but are {upper - lower:.2g} apart. Raise max_iter to close them.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return LooMinimax(
        lower=min(lower, upper),
        upper=upper,
        converged=upper - lower <= tol,
        prior=prior,
        _sequences=sequences,
        _learner=learner,
    )


def _ascend(
    log_likelihood: FloatArray, tol: float, max_iter: int
) -> tuple[float, FloatArray, float, FloatArray]:
    """The best lower bound with its weights, and the best upper bound with its log-weights."""
    possible = log_likelihood > -np.inf
    point = previous = np.where(possible, 0.0, _EXCLUDED)
    lower, upper, streak = -np.inf, np.inf, 0
    for _ in range(max_iter):
        regrets = _regrets(log_likelihood, point)
        weights = np.exp(point - point.max())
        weights /= weights.sum()
        mean = float(weights[possible] @ regrets[possible])
        if mean > lower:
            lower, prior = mean, weights
        if regrets.max() < upper:
            upper, log_weights = float(regrets.max()), point
        if upper - lower <= tol:
            break
        # Multiply each weight by exp(regret), with momentum that restarts when it points downhill.
        step = np.where(possible, regrets - mean, 0.0)
        move = point + step - previous
        streak = streak + 1 if np.vdot(weights * step, move) > 0 else 0
        previous = point + step
        point = previous + streak / (streak + 3) * move
    return lower, prior, upper, log_weights


def _regrets(log_likelihood: FloatArray, log_weights: FloatArray) -> FloatArray:
    """The regret, on each labelling, of the conditionals of these weights."""
    total = log_likelihood.copy()
    size, n_points = len(total), total.ndim
    for point in range(n_points):
        grouped = log_weights.reshape(size**point, size, -1)
        normaliser = grouped[:, 0]
        for label in range(1, size):
            normaliser = np.logaddexp(normaliser, grouped[:, label])
        total += (normaliser[:, None] - grouped).reshape(total.shape)
    return total / n_points


def _conditionals(log_weights: FloatArray, y: IntArray) -> FloatArray:
    rows = np.array([log_weights[(*y[:t], slice(None), *y[t + 1 :])] for t in range(len(y))])
    weights = np.exp(rows - rows.max(axis=1, keepdims=True))
    proba: FloatArray = weights / weights.sum(axis=1, keepdims=True)
    return proba


def _add_one(n_classes: int, y: IntArray) -> FloatArray:
    own = y[:, None] == np.arange(n_classes)
    proba: FloatArray = (own.sum(axis=0) - own + 1) / (len(y) - 1 + n_classes)
    return proba
