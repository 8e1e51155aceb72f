"""Offsets on training and new rows, against refits done one at a time."""

import numpy as np
import pytest
from scipy import sparse

from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm import basis
from pnml._solvers.glm.fit import fit_glm
from pnml._solvers.glm.solver import Solver
from tests import glm_oracle as oracle


@pytest.fixture(params=[(2, np.asarray), (4, np.asarray), (2, sparse.csr_array)], ids=str)
def case(request, monkeypatch):
    """A solver on all but the last row, and the oracle's refit of a row given all but some."""
    monkeypatch.setattr(basis, "_DENSE_CELLS", 0)
    n_classes, convert = request.param
    rng = np.random.default_rng(n_classes)
    X, offsets = rng.standard_normal((61, 3)), rng.normal(0, 2, (61, n_classes - 1))
    y = (np.c_[X[:, 0], offsets] + rng.gumbel(size=(61, n_classes))).argmax(axis=1)
    rows = convert(X[:60]), y[:60], np.ones(60)
    solver = Solver(fit_glm(Softmax(n_classes), *rows, C=0.5, offsets=offsets[:60]))

    def refits(row, without=(), train_weight=1.0):
        rest, family = np.delete(np.arange(60), without), oracle.softmax(n_classes)
        options = {"C": 0.5, "offsets": offsets[np.r_[rest, row]], "train_weight": train_weight}
        every = range(n_classes)
        return np.array(
            [oracle.refit(family, X[rest], y[rest], X[row], k, **options) for k in every]
        )

    return solver, convert(X[60:]), offsets[60:], refits


def assert_genie(found, refits):
    assert found.converged.all()
    expected = np.exp(refits[:, -1].diagonal())
    np.testing.assert_allclose(np.exp(found.log_genie[0]), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("train_weight", [0.3, 1.0, np.inf])
def test_new_rows_and_left_out_rows_and_groups(case, train_weight):
    solver, new, offsets, refits = case
    assert_genie(solver.refit(new, train_weight, offsets), refits(60, [], train_weight))
    assert_genie(solver.refit_left_out(np.array([7]), train_weight), refits(7, [7], train_weight))
    found = solver.refit_left_out(np.array([7, 59]), train_weight, np.arange(60) // 5 * 2)
    assert_genie(found, refits(7, range(5, 10), train_weight))


@pytest.mark.parametrize("per_class", [False, True])
def test_p_values_come_with_the_genie(case, per_class):
    solver, new, offsets, refits = case
    found, p_values = solver.conformal(new, offsets, per_class=per_class)
    assert_genie(found, refits(60))
    for label, log_proba in enumerate(refits(60)):
        labels = np.r_[solver.fit.objective.labels, label]
        scores = log_proba[np.arange(61), labels][(labels == label) | (not per_class)]
        assert p_values[0, label] == pytest.approx(np.mean(scores <= scores[-1]))
