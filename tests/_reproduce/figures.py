"""What the tests of the figures share: reference values, a seeded drawing, and plain pNML."""

import json
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

# Simulated by a separate program that shares no code with the package.
REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def numbers_of(draw, *arguments):
    """The numbers of a figure, once it is known to be labelled."""
    figure, numbers, finding = draw(np.random.default_rng(0), *arguments)
    assert all(axes.get_title() and axes.get_xlabel() and axes.get_ylabel() for axes in figure.axes)
    assert figure.legends[0].get_texts()
    assert "nan" not in finding
    return numbers


def plain_fit(X, y, C=1.0, weights=None):
    return LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X, y, weights)


def refitted_genie(X, y, new, C=1.0, train_weight=1.0):
    """One scikit-learn fit for each new row and each of two labels."""
    weights = np.r_[np.ones(len(y)), 1 / train_weight]

    def genie(row, label):
        fit = plain_fit(np.vstack([X, row]), np.r_[y, label], C, weights)
        return fit.predict_proba([row])[0, label]

    return np.array([[genie(row, 0), genie(row, 1)] for row in new])
