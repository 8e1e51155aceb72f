"""How far to trust another model's log-probabilities, judged beside the kernel model's own."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from pnml._core.arrays import FloatArray

_MOST_WEIGHT = 3.0
# The other model is taken as it is, and alone, unless each change gains this much.
_WORTH_NATS = 2.0


def stacking_weights(
    loss: Callable[[FloatArray], float],
    rates: FloatArray,
    other: FloatArray,
    own: FloatArray,
    optimism: float,
) -> tuple[float, float]:
    """The a and b for which ``rates + a * (other - rates) + b * (own - rates)`` loses least.

    All are logits with a column for each class, and `loss` takes log-probabilities. `optimism` is
    how much better `own` looks than it is, in nats, for having been tuned on these rows.
    """
    terms = np.stack([other - rates, own - rates])

    def stacked(weights: FloatArray) -> float:
        return loss(log_softmax(rates + np.tensordot(weights, terms, 1), axis=1))

    as_it_is = np.array([1.0, 0.0])
    found = [(stacked(as_it_is), as_it_is)]
    for is_free in list(product([False, True], repeat=2))[1:]:
        ranges = zip(is_free, as_it_is, strict=True)
        bounds = [(0.0, _MOST_WEIGHT) if free else (fixed, fixed) for free, fixed in ranges]
        best = minimize(stacked, as_it_is, bounds=bounds, tol=1e-6)
        # Rounded, so that the last digits of a finite difference cannot change the model.
        found.append(
            (best.fun + _WORTH_NATS * sum(is_free) + optimism * is_free[1], best.x.round(2))
        )
    weight, own_weight = min(found, key=lambda pair: pair[0])[1]
    return float(weight), float(own_weight)
