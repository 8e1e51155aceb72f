"""The regret of any learner: left out in turn on one sequence, or expected under a hypothesis."""

from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr
from sklearn.base import clone

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.assessment import label_positions
from pnml.theory import _checks
from pnml.theory._finite_class import FiniteClass, feature_values
from pnml.theory._samples import fixed_samples
from pnml.theory._sequences import MOST_REFITS, Sequences

MOST_PERMUTED_POINTS = 8


def loo_regret(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    learner: Any = None,
    n_classes: int | None = None,
    all_orders: bool = False,
) -> float:
    """A learner's leave-one-out log-loss beyond that of the best fit: Fogel and Feder's eq. 5.

    Parameters
    ----------
    model : Model or scikit-learn classifier
        The reference, which is fitted to all the points and their labels.
    X : array of shape (points,) or (points, features)
    y : array of shape (points,)
        Labels 0, 1, ...
    learner : classifier, function or array, optional
        A classifier with ``predict_proba``; a function of ``(X_train, y_train, x)`` that returns
        a probability for each label; or the predictions themselves, of shape (points, classes).
        By default, the model's own pNML.
    n_classes : int, optional
        The number of labels, if `y` lacks some of them.
    all_orders : bool, default=False
        Average over every order of the training rows too (eq. 4), for a learner to which order
        matters. More than 8 points are refused.
    """
    sequences = Sequences.checked(model, X, n_classes, y)
    points, labels, size = sequences.X, sequences.labels(y), sequences.n_classes
    everyone = np.arange(len(labels))
    if all_orders and len(labels) > MOST_PERMUTED_POINTS:
        raise ValueError(
            f"{len(labels)} points have too many orders to go through; the limit is "
            f"{MOST_PERMUTED_POINTS} points. A learner that ignores order needs no all_orders."
        )
    best = sequences.fit(labels[None]).log_likelihood[0]
    if best == -np.inf:
        raise ValueError("The model gives these labels probability 0, so they have no regret.")

    if learner is None and not all_orders:
        losses = sequences.classifier().fit(points, labels).assess_loo().log_loss(labels)
        return float(best / len(labels) + losses.mean())
    if learner is None or callable(learner) or hasattr(learner, "fit"):
        predict = _predictor(sequences.classifier() if learner is None else learner, size)
        orders: Any = ([*np.delete(everyone, last), last] for last in everyone)
        own = np.array(
            [
                predict(points[rest], labels[rest], points[last])[labels[last]]
                for *rest, last in (permutations(everyone) if all_orders else orders)
            ]
        )
    else:
        own = _checks.distributions(learner, "learner", len(labels), size)[everyone, labels]
    with np.errstate(divide="ignore"):
        return float(best / len(labels) - np.log(own).mean())


def expected_regret(model: FiniteClass, X: ArrayLike, *, learner: Any = None) -> FloatArray:
    """A learner's expected regret when each hypothesis draws the labels: Fogel and Feder's R_N.

    `batch_capacity` is the least maximum of it that any learner attains (eq. 25).

    Parameters
    ----------
    model : FiniteClass
        The hypotheses.
    X : array of shape (n_train + 1,)
        Feature values of the training rows, and last that of the test row. More than 2**13
        training sets that differ by more than their order are refused.
    learner : classifier or function, optional
        As in `loo_regret`. It must ignore the order of its training rows (eq. 10).

    Returns
    -------
    array of shape (hypotheses,)
    """
    if not isinstance(model, FiniteClass):
        raise TypeError(f"model must be a pnml.theory.FiniteClass, not {model!r}.")
    sequences, table = Sequences.checked(model, X, None), model._checked_table()
    values, size = feature_values(table, X), sequences.n_classes
    samples = fixed_samples(table, values, most_sets=MOST_REFITS)
    predict = _predictor(sequences.classifier() if learner is None else learner, size)
    ranks, regrets = values[:-1].argsort().argsort(), np.zeros(len(table))
    for counts, log_chances in zip(samples.counts, samples.log_chances(table).T, strict=True):
        if (possible := log_chances > -np.inf).any():
            labels = np.repeat(samples.cells % size, counts)[ranks]
            proba = predict(sequences.X[:-1].copy(), labels, sequences.X[-1])
            divergences = rel_entr(table[possible, values[-1]], proba).sum(axis=1)
            # A chance that underflows must still carry an infinite divergence through.
            regrets[possible] += np.exp(log_chances[possible].clip(-700)) * divergences
    return regrets


def _predictor(
    learner: Any, n_classes: int
) -> Callable[[FloatArray, IntArray, FloatArray], FloatArray]:
    """A classifier or a function as a function whose answers are checked."""
    if not callable(learner) and not hasattr(learner, "predict_proba"):
        raise TypeError(
            "learner must be a classifier with predict_proba, such as PNMLClassifier(model), or a "
            f"function of (X_train, y_train, x), not {learner!r}."
        )

    def predict(X_train: FloatArray, y_train: IntArray, x: FloatArray) -> FloatArray:
        if callable(learner):
            proba = learner(X_train, y_train, x.copy())
        else:
            fresh = clone(learner)
            if fresh.get_params().get("classes", ()) is None:
                fresh.set_params(classes=np.arange(n_classes))  # a training set may lack a label
            fresh.fit(X_train, y_train)
            proba = np.zeros(n_classes)
            seen = label_positions(fresh.classes_, np.arange(n_classes))
            proba[seen] = fresh.predict_proba(x[None])[0]
        return _checks.distributions(proba, "The learner's prediction", n_classes)

    return predict
