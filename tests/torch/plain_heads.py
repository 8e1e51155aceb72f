"""Slow, plainly right refits of a softmax head."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression


def embeddings(n_rows=60, seed=0, n_classes=3):
    labels = np.arange(n_rows) % n_classes
    return np.random.default_rng(seed).normal(size=(n_rows, 6)) + 2 * np.eye(6)[labels], labels


def _tight(C):
    return LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12)


def exact_genie(X, y, new, C, train_weight):
    genie = np.empty((len(new), y.max() + 1))
    weights = np.r_[np.ones(len(y)), 1 / train_weight]
    for row, label in np.ndindex(genie.shape):
        fit = _tight(C).fit(np.r_[X, new[[row]]], np.r_[y, label], weights)
        genie[row, label] = fit.predict_proba(new[[row]])[0, label]
    return genie


def laplace_genie(X, y, new, C, train_weight, kronecker):
    """Minimise the quadratic model plus the row's loss, over all the head's weights."""
    fit, n_classes = _tight(C).fit(X, y), y.max() + 1
    ones = np.c_[X, np.ones(len(X))]
    curvatures = np.array([np.diag(p) - np.outer(p, p) for p in fit.predict_proba(X)])
    if kronecker:  # each row's curvature becomes its trace times the mean shape
        traces = np.trace(curvatures, axis1=1, axis2=2)
        curvatures = traces[:, None, None] * curvatures.sum(axis=0) / traces.sum()
    hessian = sum(np.kron(c, np.outer(x, x)) for c, x in zip(curvatures, ones, strict=True))
    ridge = (2 if n_classes == 2 else 1) / C
    hessian += np.diag(np.tile(np.r_[np.full(X.shape[1], ridge), 0], n_classes))

    def refit(row, label):
        jacobian, start = np.kron(np.eye(n_classes), np.r_[row, 1]), fit.predict_log_proba([row])[0]

        def objective(move):
            logits = start + jacobian @ move
            value = move @ hessian @ move / 2 - log_softmax(logits)[label] / train_weight
            pull = (softmax(logits) - np.eye(n_classes)[label]) / train_weight
            return value, hessian @ move + pull @ jacobian

        move = minimize(objective, np.zeros(len(hessian)), jac=True, tol=1e-9).x
        return softmax(start + jacobian @ move)[label]

    return np.array([[refit(row, label) for label in range(n_classes)] for row in new])
