"""Slow, plainly right fits of each hypothesis class, and pNML by refitting them.

A fit takes (X, y, weights, n_classes) and returns its probabilities at those same rows.
"""

from fractions import Fraction

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr, xlogy
from sklearn.base import clone
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel


def multinomial(X, y, weights, n_classes):
    return np.tile(np.bincount(y, weights, n_classes) / weights.sum(), (len(y), 1))


def threshold(X, y, weights, n_classes):
    x, fits = X[:, 0], []
    cuts = np.unique(x)[:-1] if np.ptp(x) else x[:1]
    for cut in cuts:
        fit = np.empty((len(y), n_classes))
        for side in (x <= cut, x > cut):
            if side.any():
                fit[side] = multinomial(None, y[side], weights[side], n_classes)
        fits.append(fit)
    scores = np.array([xlogy(weights, fit[np.arange(len(y)), y]).sum() for fit in fits])
    return np.mean(np.array(fits)[scores >= scores.max() - 1e-11], axis=0)


def isotonic(X, y, weights, n_classes):
    rising = IsotonicRegression().fit_transform(X[:, 0], y, sample_weight=weights)
    return np.column_stack([1 - rising, rising])


def of_estimator(estimator):
    def fit(X, y, weights, n_classes):
        options = {"sample_weight": weights} if (weights != 1).any() else {}
        return clone(estimator).fit(X, y, **options).predict_proba(X)

    return fit


logistic = of_estimator(LogisticRegression(solver="newton-cholesky", tol=1e-12))


def kernel_logistic(X, y, weights, n_classes):
    values, vectors = np.linalg.eigh(rbf_kernel(X, gamma=0.5))
    return logistic(vectors * np.sqrt(values.clip(0)), y, weights, n_classes)


def share_within_slack(count, total, slack):
    def excess(u):
        share = count / total
        return total * (rel_entr(share, u) + rel_entr(1 - share, 1 - u)) - slack

    return 1.0 if count == total else brentq(excess, count / total, 1 - 1e-15, xtol=1e-15)


def genie(fit, X, y, new, *, weights=None, train_weight=1.0, n_classes=None):
    n_classes = n_classes or y.max() + 1
    weights = np.append(np.ones(len(y)) if weights is None else weights, 1 / train_weight)
    return np.array(
        [
            [
                fit(np.vstack([X, row]), np.append(y, label), weights, n_classes)[-1, label]
                for label in range(n_classes)
            ]
            for row in new
        ]
    )


def p_values(fit, X, y, new, *, per_class, ties=1e-12):
    """Exact fractions, so that a p-value equal to the significance is seen to be."""
    table = np.empty((len(new), y.max() + 1), dtype=object)
    for row, label in np.ndindex(table.shape):
        labels = np.append(y, label)
        proba = fit(np.vstack([X, new[row]]), labels, np.ones(len(labels)), table.shape[1])
        own = proba[np.arange(len(labels)), labels]
        peers = own[labels == label] if per_class else own
        table[row, label] = Fraction(int((peers <= own[-1] + ties).sum()), len(peers))
    return table


def sets(p_values, confidence_level):
    return (p_values > 1 - Fraction(str(confidence_level))).astype(bool)
