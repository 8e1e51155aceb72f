"""`KernelLogistic` against refits on a square root of the Gram matrix of all rows, new one too."""

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics.pairwise import pairwise_kernels

from pnml import PNMLClassifier
from pnml.models import KernelLogistic, Logistic, _kernel_logistic
from tests import logistic_oracle as oracle

pytestmark = pytest.mark.filterwarnings("ignore:Regret is saturated")


@pytest.fixture(autouse=True)
def small_problems_take_the_dual(monkeypatch):
    """The linear kernel, of rank 2, still takes coordinates."""
    monkeypatch.setattr(_kernel_logistic, "_FEW_COORDINATES", 5)


def problem(n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.standard_normal((33, 2))
    X[5], X[-2], X[-1] = X[4], X[0], 4 * X[-1]
    rings = np.linalg.norm(X[:30], axis=1) + rng.normal(0, 0.2, 30)
    return X[:30], rings.argsort().argsort() * n_classes // 30, X[30:]


def features(X, kernel):
    gram = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=0.7, degree=3, coef0=1)
    values, vectors = np.linalg.eigh(gram)
    return vectors * np.sqrt(values.clip(0))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
@pytest.mark.parametrize(("n_classes", "C"), [(2, 1.0), (3, 100.0), (2, 1e4)])
def test_refits_are_exact(kernel, n_classes, C):
    X, y, new = problem(n_classes)
    classifier = PNMLClassifier(KernelLogistic(C, kernel=kernel, gamma=0.7)).fit(X, y)
    images = features(np.vstack([X, new]), kernel)
    expected = oracle.genie(images[:30], y, images[30:], C=C)
    np.testing.assert_allclose(classifier.assess(new).genie, expected, atol=1e-4, rtol=0)
    expected = oracle.left_out_genie(images[:30], y, [0, 4], C=C)
    np.testing.assert_allclose(classifier.assess_loo().genie[[0, 4]], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("C", [1e-8, 1e5, 1e8])
def test_an_extreme_penalty_costs_no_accuracy(n_classes, C):
    X, y, new = problem(n_classes)
    classifier = PNMLClassifier(KernelLogistic(C, gamma=0.7)).fit(X, y)
    images = features(np.vstack([X, new]), "rbf")
    expected = oracle.genie(images[:30], y, images[30:], C=C)
    np.testing.assert_allclose(classifier.assess(new).genie, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", [1e3, 1e20, 1e200])
def test_a_polynomial_kernel_gives_a_distant_row_any_label(size):
    X, y = np.random.default_rng(0).standard_normal((30, 5)), np.arange(30) % 3
    classifier = PNMLClassifier(KernelLogistic(kernel="poly")).fit(X, y)
    np.testing.assert_allclose(classifier.assess(size * X[:3]).genie, 1, atol=1e-4)


def test_groups_are_left_out_together():
    X, y, _ = problem(3)
    groups, images = np.arange(30) % 4, features(X, "rbf")
    found = PNMLClassifier(KernelLogistic(5.0, gamma=0.7)).fit(X, y).assess_loo(groups=groups)
    expected = oracle.genie(images[groups != 1], y[groups != 1], images[[1, 5]], C=5.0)
    np.testing.assert_allclose(found.genie[[1, 5]], expected, atol=1e-4, rtol=0)


def test_sets_equal_brute_force():
    X, y, new = problem(3)
    images = features(np.vstack([X, new]), "rbf")
    classifier = PNMLClassifier(KernelLogistic(5.0, gamma=0.7)).fit(X, y)
    expected = oracle.p_values(images[:30], y, images[30:], C=5.0) > 0.2
    np.testing.assert_array_equal(classifier.predict_set(new, confidence_level=0.8), expected)


def test_it_learns_a_curved_boundary_and_doubts_what_is_far_from_it():
    X, y = make_circles(300, noise=0.08, factor=0.4, random_state=0)
    curved = PNMLClassifier(KernelLogistic(10.0, gamma=2.0)).fit(X[:200], y[:200])
    straight = PNMLClassifier(Logistic()).fit(X[:200], y[:200])
    assert curved.score(X[200:], y[200:]) > 0.95 > 0.7 > straight.score(X[200:], y[200:])
    assert curved.assess([[5.0, 5.0]]).regret[0] > curved.assess(X[200:]).regret.max()


def test_a_kernel_of_zeros_leaves_the_intercept():
    X, y = np.zeros((5, 1)), np.array([0, 1, 1, 0, 1])
    genie = PNMLClassifier(KernelLogistic(kernel="linear")).fit(X, y).assess([[0.0], [2.0]]).genie
    np.testing.assert_allclose(genie, oracle.genie(X, y, np.c_[[0.0, 2.0]], C=1.0), atol=1e-4)


@pytest.mark.parametrize(
    ("model", "n_rows", "message"),
    [
        (KernelLogistic(np.inf), 4, "smaller C"),
        (KernelLogistic(kernel="poly"), 400, "Standardise"),
        (KernelLogistic(kernel="sigmoid"), 4, "kernel must be"),
        (KernelLogistic(), 5001, "up to 5,000 training rows"),
    ],
)
def test_refusals_name_the_cause(model, n_rows, message):
    with pytest.raises(ValueError, match=message):
        PNMLClassifier(model).fit(np.c_[0:n_rows], np.arange(n_rows) % 2)
