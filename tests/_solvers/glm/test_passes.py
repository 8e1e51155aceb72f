"""The passes against the objective's plain float64 gradient."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.backends.passes import Passes
from pnml._solvers.glm.backends.softmax_passes import SoftmaxPasses
from pnml._solvers.glm.backends.sparse_product import times_each
from pnml._solvers.glm.fit import fit_glm

PRECISIONS = [(np.float32, 2e-5), (np.float64, 1e-12)]
KINDS = [(SoftmaxPasses, *precision) for precision in PRECISIONS] + [(Passes, *PRECISIONS[1])]


def problem(n_classes, convert=np.asarray):
    """A fit that stands at random parameters, and moves from tiny to huge."""
    rng = np.random.default_rng(n_classes)
    X = rng.standard_normal((1100, 7)) * (rng.random((1100, 7)) < 0.6)
    rows = X, rng.integers(n_classes, size=1100), rng.uniform(0.5, 2, 1100)
    fit = fit_glm(Softmax(n_classes), *rows, C=np.inf, fit_intercept=False)
    objective = replace(fit.objective, features=convert(X))
    start = 3 * rng.standard_normal(objective.shape)
    moves = np.geomspace(1e-3, 30, 150)[:, None, None] * rng.standard_normal((150, *start.shape))
    return replace(
        fit, objective=objective, parameters=start, logits=objective.logits(start)
    ), moves


def gradient_changes(fit, moves):
    def gradient(parameters):
        return fit.objective.gradient(parameters, fit.objective.logits(parameters))

    return np.array([gradient(fit.parameters + move) for move in moves]) - gradient(fit.parameters)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kind", "dtype", "tolerance"), KINDS)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_gradients(n_classes, kind, dtype, tolerance, convert):
    fit, moves = problem(n_classes, convert)
    expected, found = gradient_changes(fit, moves), kind(fit, dtype).gradients(moves)
    scale = np.maximum(np.abs(expected).max(axis=(1, 2), keepdims=True), 3)
    np.testing.assert_allclose(found / scale, expected / scale, atol=tolerance, rtol=0)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_remainders_match_the_gradient_that_the_quadratic_model_misses(n_classes):
    fit, moves = problem(n_classes)
    along, bound = SoftmaxPasses(fit, np.float32).remainders(moves)
    assert np.isinf(bound[-1])
    hessian = fit.objective.hessian(fit.objective.row_hessians(fit.logits))
    flat = moves[:50].reshape(50, -1)
    missed = gradient_changes(fit, moves[:50]).reshape(50, -1) - flat @ hessian
    assert (np.abs(np.vecdot(missed, flat) - along[:50]) < 0.1 * bound[:50]).all()
    assert (np.vecdot(missed, np.linalg.solve(hessian, missed.T).T) <= bound[:50]).all()


@pytest.mark.parametrize(("kind", "dtype", "tolerance"), KINDS)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_worse_rows_bracket_the_true_weight(n_classes, kind, dtype, tolerance):
    fit, moves = problem(n_classes)
    objective = fit.objective
    scores, only_label = np.linspace(-8, 8, len(moves)), np.arange(len(moves)) % 3 - 1
    bounds = kind(fit, dtype).worse_rows(moves, scores, 1e-3, only_label)
    for move, score, label, (least, most) in zip(moves, scores, only_label, bounds, strict=True):
        odds = fit.likelihood.nonconformity(fit.logits + objective.shifts(move), objective.labels)
        weights = objective.weights * ((label < 0) | (objective.labels == label))
        assert weights @ (odds > score + 2e-3) - 1e-3 <= least <= weights @ (odds >= score) + 1e-3
        assert weights @ (odds >= score) - 1e-3 <= most <= weights @ (odds > score - 2e-3) + 1e-3


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("n_vectors", [1, 9, 32, 35])
def test_the_sparse_product_equals_scipys(n_vectors, dtype, tolerance):
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((60, 40), density=0.05, format="csr", dtype=dtype, rng=rng)
    vectors, found = (
        rng.standard_normal((n_vectors, 40)).astype(dtype),
        np.ones((n_vectors, 60), dtype),
    )
    times_each(matrix, vectors, found)
    np.testing.assert_allclose(found, vectors @ matrix.T, atol=tolerance)
