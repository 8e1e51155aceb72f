"""The compiled passes against the objective's plain float64 gradient."""

import numpy as np
import pytest
from scipy import sparse

from pnml._solvers.logistic.objective import Objective
from pnml._solvers.logistic.passes import Passes
from pnml._solvers.logistic.softmax import log_odds_against, log_probabilities
from pnml._solvers.logistic.sparse_product import SparseProducts

PRECISIONS = [(np.float32, 2e-5), (np.float64, 1e-12)]


def problem(n_classes, convert=np.asarray):
    rng = np.random.default_rng(n_classes)
    objective = Objective(
        features=convert(rng.standard_normal((1100, 7)) * (rng.random((1100, 7)) < 0.6)),
        labels=rng.integers(n_classes, size=1100),
        weights=rng.uniform(0.5, 2, 1100),
        penalty=np.zeros(7),
        n_classes=n_classes,
    )
    sizes = np.geomspace(1e-3, 30, 150)[:, None, None]
    moves = sizes * rng.standard_normal((150, *objective.shape))
    return objective, 3 * rng.standard_normal(objective.shape), moves


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_gradients(n_classes, dtype, tolerance, convert):
    objective, start, moves = problem(n_classes, convert)

    def gradient(parameters):
        return objective.gradient(parameters, log_probabilities(objective.logits(parameters)))

    expected = np.array([gradient(start + move) - gradient(start) for move in moves])
    found = Passes(objective, objective.logits(start), dtype).gradients(moves)
    scale = np.maximum(np.abs(expected).max(axis=(1, 2), keepdims=True), 3)
    np.testing.assert_allclose(found / scale, expected / scale, atol=tolerance, rtol=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_worse_rows_bracket_the_true_weight(n_classes, dtype):
    objective, start, moves = problem(n_classes)
    scores, only_label = np.linspace(-8, 8, len(moves)), np.arange(len(moves)) % 3 - 1.0
    passes = Passes(objective, objective.logits(start), dtype)
    bounds = passes.worse_rows(moves, scores, 1e-3, only_label)
    for move, score, label, (least, most) in zip(moves, scores, only_label, bounds, strict=True):
        odds = log_odds_against(objective.logits(start + move), objective.labels)
        weights = objective.weights * ((label < 0) | (objective.labels == label))
        assert weights @ (odds > score + 2e-3) - 1e-3 <= least <= weights @ (odds >= score) + 1e-3
        assert weights @ (odds >= score) - 1e-3 <= most <= weights @ (odds > score - 2e-3) + 1e-3


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("n_vectors", [1, 9, 32, 35])
def test_the_sparse_product_equals_scipys(n_vectors, dtype, tolerance):
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((60, 40), density=0.05, format="csr", dtype=dtype, rng=rng)
    vectors = rng.standard_normal((n_vectors, 40)).astype(dtype)
    products = SparseProducts(matrix)
    found = products.to_rows(vectors)
    np.testing.assert_allclose(found, vectors @ matrix.T, atol=tolerance)
    np.testing.assert_allclose(products.to_columns(found), found @ matrix, atol=tolerance)
