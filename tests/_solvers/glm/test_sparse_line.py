"""The route for two classes and sparse rows, forced on problems small enough for the oracle."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from pnml import PNMLClassifier
from pnml._solvers.glm import basis, curvature
from pnml._solvers.glm.backends import cpu
from pnml._solvers.glm.routes.conjugate_gradients import ConjugateGradients, SparseHessian
from pnml.models import Logistic
from tests import logistic_oracle as oracle

pytestmark = pytest.mark.filterwarnings("ignore:Regret is saturated")


@pytest.fixture(autouse=True)
def stay_sparse(monkeypatch):
    monkeypatch.setattr(basis, "_DENSE_CELLS", 0)
    monkeypatch.setattr(cpu, "_SINGLE_PRECISION_WORK", 0)
    monkeypatch.setattr(curvature, "_LEADING_COLUMNS", 10)


def documents(rng, n_rows, n_words=120):
    """Word counts, with a rare or a common class. The new rows include a copy and a blank."""
    counts = rng.poisson(rng.uniform(2, 8) / np.arange(3, n_words + 3), (n_rows + 5, n_words))
    X = counts / np.linalg.norm(counts, axis=1, keepdims=True).clip(1)
    y = X @ rng.normal(0, 3, n_words) + rng.logistic(rng.uniform(-3, 3), size=len(X)) > 0
    X[0], X[1], y[-2:] = X[-1], 0, [False, True]
    return X[5:], y[5:].astype(int), X[:5]


@pytest.mark.parametrize("seed", range(20))
def test_every_kind_of_problem_equals_refits(seed):
    rng = np.random.default_rng(seed)
    X, y, new = documents(rng, rng.choice([30, 150, 400]))
    scale, intercept = rng.choice([1, 1, 4]), seed % 4 > 0
    X, new, weights = scale * X, scale * new, rng.choice([1, 1, 0.3, 3], len(y))
    C, train_weight = 10 ** rng.uniform(-2.5, 1), rng.choice([0.3, 1, 1, 10])
    classifier = PNMLClassifier(Logistic(C, fit_intercept=intercept), train_weight=train_weight)
    classifier.fit(sparse.csr_array(X), y, sample_weight=weights)
    options = {"C": C, "train_weight": train_weight, "weights": weights, "intercept": intercept}
    last = len(y) - np.arange(1, 4)
    for found, expected in [
        (classifier.assess(sparse.csr_array(new)).genie, oracle.genie(X, y, new, **options)),
        (classifier.assess_loo().genie[last], oracle.left_out_genie(X, y, last, **options)),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0)
        regret = np.log(expected.sum(axis=1))
        np.testing.assert_allclose(np.log(found.sum(axis=1)), regret, rtol=0.01, atol=1e-9)


def test_the_lines_alone_settle_a_well_penalised_problem(only_routes):
    only_routes()
    X, y, new = documents(np.random.default_rng(0), 400)
    classifier = PNMLClassifier(Logistic(0.1)).fit(sparse.csr_array(X), y)
    found, left_out = classifier.assess(sparse.csr_array(new)), classifier.assess_loo()
    np.testing.assert_allclose(found.genie, oracle.genie(X, y, new, C=0.1), atol=1e-4, rtol=0)
    expected = oracle.left_out_genie(X, y, [0, 1], C=0.1)
    np.testing.assert_allclose(left_out.genie[:2], expected, atol=1e-4, rtol=0)
    assert found.converged.all()
    assert left_out.converged.all()


@pytest.mark.parametrize("per_class", [False, True])
def test_sets_equal_those_of_refits(per_class):
    X, y, new = documents(np.random.default_rng(3), 200)
    classifier = PNMLClassifier(Logistic(0.5)).fit(sparse.csr_array(X), y)
    p_values = oracle.p_values(X, y, new[2:], C=0.5, per_class=per_class)
    for level in 0.5, 0.7, 0.9:
        sets = classifier.predict_set(
            sparse.csr_array(new[2:]), confidence_level=level, per_class=per_class
        )
        np.testing.assert_array_equal(sets, p_values > 1 - level)


@pytest.mark.parametrize("n_rows", [3, 20])
def test_each_step_of_conjugate_gradients_brackets_the_dense_answer(n_rows):
    X, y, _ = documents(np.random.default_rng(1), 200)
    solver = PNMLClassifier().fit(sparse.csr_array(X[n_rows:]), y[n_rows:])._genie.solver
    fit, rows = solver.fit, solver.new_rows(sparse.csr_array(X[:n_rows]))[0]
    features, proba = fit.objective.features.toarray(), expit(fit.logits[:, 0])
    hessian = features.T * (proba * (1 - proba)) @ features + np.diag(fit.objective.penalty)
    exact = np.linalg.solve(hessian, rows.toarray().T).T
    variances = np.vecdot(exact, rows.toarray())

    search = ConjugateGradients(SparseHessian(fit, solver.backend.quickest), rows, True)
    for _ in range(6):
        search.step()
        vectors, bounds = search.vectors()[:n_rows], search.errors[:n_rows] ** 2
        np.testing.assert_allclose(search.shifts.T[:n_rows], vectors @ features.T, atol=1e-5)
        squared_errors = np.vecdot((vectors - exact) @ hessian, vectors - exact)
        assert (squared_errors <= bounds + 1e-10).all()
        np.testing.assert_allclose(search.variances[:n_rows] + squared_errors, variances, atol=1e-5)
    assert bounds.max() < 1e-6
