"""Minimax expected regret, when a hypothesis draws the labels: Fogel and Feder, eq. 15 and 25."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from pnml._core.arrays import FloatArray, IntArray
from pnml.theory import _checks
from pnml.theory._bernoulli import bernoulli_capacity, coins
from pnml.theory._finite_class import FiniteClass, feature_values, log_likelihoods
from pnml.theory._information import Experiment, is_tight, maximise, posterior
from pnml.theory._samples import MOST_TERMS, fixed_samples, random_samples

MOST_BERNOULLI_SYMBOLS = 5000


@dataclass(frozen=True, kw_only=True, eq=False)
class Capacity:
    """The least worst-case expected regret, and the Bayes mixture that attains it.

    Attributes
    ----------
    lower : float
        Every learner has at least this expected regret under some hypothesis.
    upper : float
        Under no hypothesis does `predict_proba` have more.
    converged : bool
        Whether the two are within the tolerance. Both hold either way.
    support : array of shape (hypotheses,)
        Probabilities of label 1 for the Bernoulli class, or positions in a `FiniteClass`.
    prior : array of shape (hypotheses,)
        Their weights in the mixture. Other priors may do as well.
    """

    lower: float
    upper: float
    converged: bool
    support: FloatArray | IntArray = field(repr=False)
    prior: FloatArray = field(repr=False)
    _table: FloatArray = field(repr=False)
    _n_train: int = field(repr=False)
    _values: IntArray | None = field(repr=False)

    def predict_proba(self, y: ArrayLike, *, X: ArrayLike | None = None) -> FloatArray:
        """The mixture's distribution for the test label: eq. 26 of Fogel and Feder.

        Parameters
        ----------
        y : array of shape (n_train,)
            The training labels.
        X : array of shape (n_train + 1,), optional
            The feature values that were drawn, the test row's last. Only with `feature_proba`.
        """
        labels, values = _checks.labels(y, self._n_train, self._table.shape[2]), self._values
        if (X is None) == (values is None):
            raise ValueError("Give X here if the capacity was found for feature_proba, only then.")
        if values is None:
            values = _checked_length(feature_values(self._table, np.asarray(X)), self._n_train)
        scores = log_likelihoods(self._table, values[:-1], labels)
        return posterior(scores[:, None], self.prior)[0][:, 0] @ self._table[:, values[-1]]


def batch_capacity(
    n_train: int,
    *,
    model: FiniteClass | None = None,
    X: ArrayLike | None = None,
    feature_proba: ArrayLike | None = None,
    tol: float = 1e-6,
) -> Capacity:
    """The least expected regret that a learner can guarantee: eq. 25 of Fogel and Feder.

    It is the largest information, over priors, that the test label holds about the hypothesis
    once the training labels are known.

    Parameters
    ----------
    n_train : int
        The number of training rows; the paper's N is one more. At most 5,000 for Bernoulli.
    model : FiniteClass, optional
        The hypotheses. By default Bernoulli, with every parameter from 0 to 1. A class is refused
        if its distinct training sets times its hypotheses times its labels pass about 2**24.
    X : array of shape (n_train + 1,), optional
        Feature values of the training rows, and last that of the test row.
    feature_proba : array of shape (feature values,), optional
        In place of `X`: draw each row's feature value from this distribution.
    tol : float, default=1e-6
        The gap between the bounds at which to stop, relative to the lower one.

    Examples
    --------
    >>> from pnml.theory import batch_capacity
    >>> capacity = batch_capacity(1)
    >>> round(capacity.upper, 4), capacity.predict_proba([1]).round(4)
    (0.2231, array([0.2, 0.8]))
    """
    n_train, tol = _checks.whole_number(n_train, "n_train", least=0), _checks.tolerance(tol)
    support: Any
    if model is None:
        if X is not None or feature_proba is not None:
            raise ValueError("The Bernoulli class has no features. Give a FiniteClass as model.")
        if n_train > MOST_BERNOULLI_SYMBOLS:
            raise ValueError(
                f"n_train is {n_train:,}, too many: the limit is {MOST_BERNOULLI_SYMBOLS:,}. "
                "Beyond it the capacity is close to 1 / (2 n_train)."
            )
        lower, upper, support, prior = bernoulli_capacity(n_train, tol)
        table, values = coins(support), _featureless(n_train)
    else:
        if not isinstance(model, FiniteClass):
            raise TypeError(f"model must be a pnml.theory.FiniteClass, not {model!r}.")
        if n_train >= MOST_TERMS:  # each count of one label is a training set of its own
            raise ValueError(f"n_train is {n_train:,}: too many training sets to go through.")
        table = model._checked_table()
        values = _fixed_values(table, n_train, X, feature_proba)
        if values is None:
            chances = _checks.distributions(
                np.asarray(feature_proba), "feature_proba", table.shape[1]
            )
            samples = random_samples(table, n_train, chances)
        else:
            samples = fixed_samples(table, values)
        lower, upper, prior = maximise(Experiment.of(table, samples), tol)
        support = np.arange(len(table))
    return Capacity(
        lower=lower,
        upper=upper,
        converged=_converged(lower, upper, tol),
        support=support,
        prior=prior,
        _table=table,
        _n_train=n_train,
        _values=values,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Mixture:
    """The distribution whose largest divergence from any of a set of distributions is least.

    Attributes
    ----------
    lower, upper : float
        Bounds on that divergence, which is the capacity of the channel.
    converged : bool
        Whether the two are within the tolerance. Both hold either way.
    prior : array of shape (hypotheses,)
        The weight of each distribution.
    proba : array of shape (labels,)
        Their mixture.
    """

    lower: float
    upper: float
    converged: bool
    prior: FloatArray
    proba: FloatArray


def refined_mixture(channel: ArrayLike, *, tol: float = 1e-10) -> Mixture:
    """The minimax mixture within a refined class: eq. 15 and 16 of Fogel and Feder.

    Parameters
    ----------
    channel : array of shape (hypotheses, labels)
        The distribution of the test label under each hypothesis that the training data leave
        standing. For a convex class, such as an interval, the corners suffice.
    tol : float, default=1e-10
        The gap between the bounds at which to stop, relative to the lower one.
    """
    table = _checks.distributions(channel, "channel", "hypotheses", "labels")
    tol = _checks.tolerance(tol)
    untrained = Experiment(np.zeros((len(table), 1)), table[:, None], np.ones(1))
    lower, upper, prior = maximise(untrained, tol)
    converged = _converged(lower, upper, tol)
    return Mixture(lower=lower, upper=upper, converged=converged, prior=prior, proba=prior @ table)


def _fixed_values(
    table: FloatArray, n_train: int, X: ArrayLike | None, feature_proba: ArrayLike | None
) -> IntArray | None:
    """The feature value of every row, or None if they are drawn at random."""
    if X is None and feature_proba is None and table.shape[1] == 1:
        return _featureless(n_train)
    if (X is None) == (feature_proba is None):
        raise ValueError("A class with features needs either X or feature_proba, and not both.")
    return None if X is None else _checked_length(feature_values(table, X), n_train)


def _featureless(n_train: int) -> IntArray | None:
    return np.broadcast_to(np.intp(0), n_train + 1)


def _checked_length(values: IntArray, n_train: int) -> IntArray:
    if len(values) != n_train + 1:
        raise ValueError(
            f"X has {len(values)} values, but needs {n_train + 1}: one for each training row, and "
            "last the test row's."
        )
    return values


def _converged(lower: float, upper: float, tol: float) -> bool:
    converged = is_tight(lower, upper, tol)
    if not converged:
        warnings.warn(
            f"The bounds hold, but came no closer than {upper - lower:.2g}. Use a larger tol.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return converged
