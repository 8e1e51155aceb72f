"""Each route through the solver, forced on problems small enough for the oracle."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_classification
from sklearn.exceptions import ConvergenceWarning

from pnml import PNMLClassifier
from pnml._solvers.glm import basis, curvature
from pnml._solvers.glm.backends import cpu
from pnml._solvers.glm.routes import bfgs
from pnml._solvers.glm.routes.line import Line
from pnml._solvers.glm.routes.proof import Proof
from pnml.models import Logistic
from tests import logistic_oracle as oracle

pytestmark = pytest.mark.filterwarnings("ignore:Regret is saturated")


def assert_exact(X, y, new, *, C=1.0, intercept=True, convert=np.asarray):
    classifier = PNMLClassifier(Logistic(C, fit_intercept=intercept)).fit(convert(X), y)
    expected = oracle.genie(X, y, new, C=C, intercept=intercept)
    np.testing.assert_allclose(classifier.assess(convert(new)).genie, expected, atol=1e-4, rtol=0)
    expected = oracle.left_out_genie(X, y, [0, 7], C=C, intercept=intercept)
    np.testing.assert_allclose(classifier.assess_loo().genie[[0, 7]], expected, atol=1e-4, rtol=0)
    return classifier


def blobs(n_rows, width, n_classes):
    X, y = make_classification(
        n_rows + 3, width, n_informative=4, n_classes=n_classes, random_state=0
    )
    return X[3:], y[3:], X[:3]


@pytest.mark.parametrize("seed", range(60, 90))
def test_awkward_problems_by_the_routes_of_a_large_table(seed, monkeypatch):
    monkeypatch.setattr(cpu, "_SINGLE_PRECISION_WORK", 0)
    monkeypatch.setattr(cpu, "_LOCKSTEP_WORK", 0)
    X, y, new, options = oracle.awkward_problem(seed)
    with np.errstate(all="ignore"):
        assert_exact(X, y, new, C=options["C"])


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("C", [0.1, 100.0])
def test_a_preconditioner_in_place_of_the_hessian(n_classes, C, monkeypatch):
    monkeypatch.setattr(curvature, "_MOST_EXACT_PARAMETERS", 0)
    assert not assert_exact(*blobs(150, 12, n_classes), C=C)._genie.fit.is_exact


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n_classes", "C"), [(2, 1.0), (2, 300.0), (3, 3.0)])
def test_sparse_rows_stay_sparse(n_classes, C, intercept, monkeypatch):
    monkeypatch.setattr(basis, "_DENSE_CELLS", 0)
    monkeypatch.setattr(curvature, "_LEADING_COLUMNS", 10)
    X, y, new = blobs(120, 50, n_classes)
    X[np.abs(X) < 1.2], new[np.abs(new) < 1] = 0, 0
    X[:, :5], X[:, 5] = 0, 30 + X[:, 5]  # columns that only new rows use, and a full one
    new[:, 5] += 30
    classifier = assert_exact(X, y, new, C=C, intercept=intercept, convert=sparse.csr_array)
    assert sparse.issparse(classifier._genie.fit.objective.features)
    if intercept:
        sets = classifier.predict_set(sparse.csr_array(new), confidence_level=0.8)
        np.testing.assert_array_equal(sets, oracle.p_values(X, y, new, C=C) > 0.2)


def test_wide_rows_are_reduced_to_their_span():
    classifier = assert_exact(*blobs(15, 60, 3), C=0.05)
    assert classifier._genie.fit.objective.shape[1] <= 15 + 2


@pytest.mark.parametrize("n_classes", [2, 3])
def test_newton_takes_over_from_the_passes(n_classes, only_routes):
    only_routes(newton=True)
    assert_exact(*blobs(40, 8, n_classes), C=10.0)


def test_a_full_history_starts_again(monkeypatch, only_routes):
    monkeypatch.setattr(bfgs, "_FIRST_DEPTH", 2)
    monkeypatch.setattr(bfgs, "_MOST_HISTORY_BYTES", 0)
    only_routes(bfgs.Bfgs)
    assert_exact(*blobs(60, 8, 3))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_proof_skips_every_pass_on_many_rows(n_classes, only_routes):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (20_003, 2))
    y = (X @ rng.standard_normal((2, n_classes)) + rng.gumbel(size=(len(X), n_classes))).argmax(1)
    only_routes(Proof)
    genie = PNMLClassifier().fit(X[3:], y[3:]).assess(X[:3]).genie
    np.testing.assert_allclose(genie, oracle.genie(X[3:], y[3:], X[:3], C=1.0), atol=1e-6, rtol=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("n_classes", "width"), [(2, 1), (2, 15), (3, 2), (6, 4)])
@pytest.mark.parametrize("route", [Proof, Line])
def test_what_a_route_without_passes_settles_is_within_tol(
    route, n_classes, width, monkeypatch, only_routes
):
    """`tol` runs through the range in which the route goes from settling none to settling all."""
    monkeypatch.setattr(cpu, "_LINE_WORK", 0)
    only_routes(route)
    rng = np.random.default_rng(width)
    X = rng.standard_normal((1504, width))
    X[:, 0] = rng.random(1504) < 0.1
    y = (X @ rng.normal(0, 0.2, (width, n_classes)) + rng.gumbel(size=(1504, n_classes))).argmax(1)
    expected, n_settled = oracle.genie(X[4:], y[4:], X[:4], C=1.0), []
    for tol in 10.0 ** np.arange(-12, -2.5, 0.5):
        found = PNMLClassifier(Logistic(tol=tol)).fit(X[4:], y[4:]).assess(X[:4])
        assert (np.abs(found.genie - expected)[found.converged] <= tol).all()
        n_settled.append(found.converged.sum())
    assert n_settled[0] < n_settled[-1]


def test_unfinished_pairs_are_reported_once(monkeypatch):
    monkeypatch.setattr(curvature, "_MOST_EXACT_PARAMETERS", 0)
    monkeypatch.setattr(cpu.CpuBackend, "_routes", lambda own: [own._bfgs(own.double, 1)])
    X, y, new = blobs(40, 8, 3)
    with pytest.warns(ConvergenceWarning) as caught:
        found = PNMLClassifier().fit(X, y).assess(new)
    assert [warning.category for warning in caught] == [ConvergenceWarning]
    wrong = np.abs(found.genie - oracle.genie(X, y, new, C=1.0)) > 1e-4
    assert wrong.any()
    assert not found.converged[wrong].any()


def test_a_tiny_regret_is_right_to_one_percent_though_the_start_overstates_it(monkeypatch):
    monkeypatch.setattr(cpu, "_LOCKSTEP_WORK", 0)
    X, y = load_iris(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    found, exact = (
        PNMLClassifier(Logistic(tol=tol)).fit(X, y).assess(5 * X).regret for tol in (1e-4, 1e-10)
    )
    np.testing.assert_allclose(found, exact, rtol=0.01, atol=1e-9)
