"""The two upper bounds on minimax leave-one-out regret: eq. 11 to 14 of Fogel and Feder."""

from itertools import product
from math import comb, prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from pnml._core.arrays import FloatArray, IntArray
from pnml.models._multinomial import Multinomial
from pnml.theory._leakage import multinomial_complexity
from pnml.theory._sequences import Sequences


def sequence_nml_bound(model: Any, X: ArrayLike, *, n_classes: int | None = None) -> float:
    """The stochastic complexity of all labellings of `X`, per point: eq. 13 of Fogel and Feder.

    It is the leave-one-out regret of `sequence_nml`. The parameters and the limits on size are
    those of `loo_minimax`.
    """
    sequences = Sequences.checked(model, X, n_classes)
    n_points = len(sequences.X)
    if isinstance(model, Multinomial):
        return multinomial_complexity(n_points, n_classes=sequences.n_classes) / n_points
    return float(logsumexp(sequences.fit_all().log_likelihood)) / n_points


def sequence_nml(
    model: Any, X: ArrayLike, y: ArrayLike, *, n_classes: int | None = None
) -> FloatArray:
    """The learner of eq. 11 and 12 of Fogel and Feder: NML for the sequence, one point at a time.

    The points are sorted by their features, and each is predicted from the labels before it.
    Its regret is `sequence_nml_bound` on every labelling. For equal points it averages over their
    orders, and its regret is then at most that bound.

    Parameters
    ----------
    model, X, n_classes
        As in `loo_minimax`, whose limits on size here apply to ``Multinomial`` too.
    y : array of shape (points,)
        The labels.

    Returns
    -------
    array of shape (points, classes)
        Row t is the distribution for point t given the other labels.
    """
    given = Sequences.checked(model, X, n_classes, y)
    size, groups = given.n_classes, np.unique(given.X, axis=0, return_inverse=True)[1].ravel()
    order = np.argsort(groups, kind="stable")
    labels, groups = given.labels(y)[order], groups[order]

    # marginals[t] has the summed likelihood of each labelling of the first t + 1 points.
    scores = Sequences(model, given.X[order], size).fit_all().log_likelihood
    marginals = [scores.reshape((size,) * len(order))]
    while marginals[0].ndim > 1:
        marginals.insert(0, np.logaddexp.reduce(marginals[0], axis=-1))

    proba = np.empty((len(order), size))
    for place, (group, label) in enumerate(zip(groups, labels, strict=True)):
        peers = np.bincount(labels[groups == group], minlength=size)
        peers[label] -= 1
        proba[order[place]] = _mean_over_orders(marginals, labels[groups < group], peers)
    return proba


def _mean_over_orders(
    marginals: list[FloatArray], earlier: IntArray, peers: IntArray
) -> FloatArray:
    """A point's prediction, over all orders of it and its equals, which have `peers` labels."""
    size, n_peers = len(peers), int(peers.sum())
    mean = np.zeros(size)
    for ahead in product(*(range(count + 1) for count in peers)):
        chance = prod(map(comb, peers, ahead)) / comb(n_peers, sum(ahead)) / (n_peers + 1)
        prefix = (*earlier, *np.repeat(np.arange(size), ahead))
        scores = marginals[len(prefix)][prefix]
        # After labels that no hypothesis allows, any prediction will do.
        weights = np.exp(scores - scores.max()) if scores.max() > -np.inf else np.ones(size)
        mean += chance * weights / weights.sum()
    return mean


def pnml_bound(
    model: Any, X: ArrayLike, y: ArrayLike | None = None, *, n_classes: int | None = None
) -> float:
    """The mean of pNML's regret at each point, given the others: eq. 14 of Fogel and Feder.

    It is pNML's leave-one-out regret, or more than that where fits tie.

    Parameters
    ----------
    model, X, n_classes
        As in `loo_minimax`.
    y : array of shape (points,), optional
        The labels, of any number. Without them the result is the maximum over labellings, which
        bounds `loo_minimax` and has its limits on size.
    """
    sequences = Sequences.checked(model, X, n_classes, y)
    n_points, size = len(sequences.X), sequences.n_classes
    if y is None and isinstance(model, Multinomial):
        y = np.zeros(n_points, dtype=np.intp)  # its regret depends on the number of points alone
    if y is not None:
        fitted = sequences.classifier().fit(sequences.X, sequences.labels(y))
        return float(fitted.assess_loo().regret.mean())

    fits = sequences.fit_all()
    totals = np.zeros(len(fits.own))
    with np.errstate(divide="ignore"):
        for point, own in enumerate(fits.own.T):
            normaliser = own.reshape(size**point, size, -1).sum(axis=1, keepdims=True)
            totals += np.log(normaliser).repeat(size, axis=1).ravel()
    return float(totals[fits.log_likelihood > -np.inf].max()) / n_points
