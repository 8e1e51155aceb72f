"""Refits of an exponential family the slow way: plain Newton on the raw columns, one at a time.

With `digits`, all arithmetic is in decimals of that many digits.
"""

from dataclasses import dataclass
from decimal import Decimal, localcontext

import numpy as np
from scipy.special import gammaln

_to_decimal = np.frompyfunc(lambda value: Decimal(float(value)), 1, 1)
_ln = np.frompyfunc(Decimal.ln, 1, 1)


def _exp(values):
    return np.exp(np.maximum(values, Decimal(-700) if values.dtype == object else -700))


@dataclass
class Family:
    """ln p(y) = statistics[y] @ logits + base[y] - normaliser. `coupled` weighs the penalty."""

    statistics: np.ndarray
    base: np.ndarray
    coupled: np.ndarray

    def log_proba(self, logits):
        scores = logits @ self.statistics.T + self.base
        scores = scores - scores.max(axis=1, keepdims=True)
        log = _ln if scores.dtype == object else np.log
        return scores - log(_exp(scores).sum(axis=1, keepdims=True))


def softmax(n_classes):
    coupled = np.eye(n_classes - 1) - (n_classes > 2) / n_classes
    return Family(np.eye(n_classes)[:, 1:], np.zeros(n_classes), coupled)


def poisson(max_count):
    counts = np.arange(max_count + 1.0)
    return Family(counts[:, None], -gammaln(counts + 1), np.eye(1))


def fit(family, X, y, weights, offsets, C, digits=None):
    """The log-probabilities of the rows under their own fit, with an unpenalised intercept."""
    with localcontext(prec=digits or 28):
        number = _to_decimal if digits else np.asarray
        family = Family(*map(number, (family.statistics, family.base, family.coupled)))
        A, weights, offsets = map(number, (np.c_[X, np.ones(len(X))], weights, offsets))
        ridge = np.kron(family.coupled, number(np.diag(np.r_[np.full(X.shape[1], 1 / C), 0])))
        statistics, own = family.statistics, (np.arange(len(y)), y)

        def evaluate(theta):
            log_proba = family.log_proba(A @ theta.reshape(-1, A.shape[1]).T + offsets)
            return theta @ ridge @ theta / 2 - weights @ log_proba[own], log_proba

        theta = number(np.zeros(len(ridge)))
        value, log_proba = evaluate(theta)
        for _ in range(2000):
            proba = _exp(log_proba)
            mean = proba @ statistics
            gradient = (((mean - statistics[y]).T * weights) @ A).ravel() + ridge @ theta
            centred = statistics - mean[:, None]
            spread = (centred.transpose(0, 2, 1) * (proba * weights[:, None])[:, None]) @ centred
            blocks = [[(A.T * entry) @ A for entry in line] for line in spread.transpose(1, 2, 0)]
            hessian = np.block(blocks) + ridge
            step = -(_eliminate if digits else np.linalg.solve)(hessian, gradient)
            if -gradient @ step < (10.0 ** -(digits // 2) if digits else 1e-11):
                return evaluate(theta + step)[1].astype(float)
            while not (trial := evaluate(theta + step))[0] <= value:
                step = step / 4
            theta, (value, log_proba) = theta + step, trial
    raise AssertionError("The oracle did not converge.")


def _eliminate(matrix, vector):
    system = np.column_stack([matrix, vector])
    for k in range(len(system)):
        system[k] = system[k] / system[k, k]
        others = np.arange(len(system)) != k
        system[others, k:] -= np.outer(system[others, k], system[k, k:])
    return system[:, -1]


def refit(family, X, y, row, label, *, C, train_weight=1.0, weights=1.0, offsets=0.0, digits=None):
    """The log-probabilities of the training rows and then `row`. `offsets` cover them all."""
    weights = np.r_[np.broadcast_to(weights, len(y)), 1 / train_weight]
    offsets = np.broadcast_to(offsets, (len(weights), family.statistics.shape[1]))
    return fit(family, np.vstack([X, row]), np.r_[y, label], weights, offsets, C, digits)


def log_genie(family, X, y, row, labels=None, **options):
    labels = range(len(family.base)) if labels is None else labels
    return np.array([refit(family, X, y, row, label, **options)[-1, label] for label in labels])
