"""The bounds that let a pair skip its passes hold against exact refits."""

import numpy as np
import pytest

from pnml._solvers.logistic.accuracy import proved_distance, proved_error
from pnml._solvers.logistic.base_fit import fit_logistic
from pnml._solvers.logistic.correction import first_moves
from pnml._solvers.logistic.newton import ExtraRow, minimise
from pnml._solvers.logistic.rows import new_rows
from pnml._solvers.logistic.softmax import log_probabilities
from pnml._solvers.logistic.solver import Pairs, quadratic_refits


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("n_rows", [300, 3000])
def test_the_proved_bounds_hold(n_classes, n_rows):
    rng = np.random.default_rng(n_rows + n_classes)
    X = rng.uniform(-1, 1, (n_rows + 6, 2))
    y = (X @ rng.standard_normal((2, n_classes)) + rng.gumbel(size=(len(X), n_classes))).argmax(1)
    fit = fit_logistic(X[6:], y[6:], np.ones(n_rows), n_classes, 1.0, True)
    hessian = fit.objective.hessian(log_probabilities(fit.objective.logits(fit.parameters)))
    rows = new_rows(fit, fit.basis.features(X[:6])[0])
    pairs = Pairs.every_label(6, n_classes, 1.0)
    start = quadratic_refits(rows, pairs)
    moves = first_moves(rows.responses, pairs.rows, start.pulls)
    lengths, genie = np.sqrt(np.vecdot(moves @ hessian, moves)), np.exp(-start.losses)
    distances = proved_distance(lengths, rows.reach[pairs.rows], np.float64(fit.skew))
    errors = proved_error(genie, lengths, rows.spreads[pairs.rows], distances)
    assert np.isfinite(errors).mean() > 0.5

    for pair, (row, label) in enumerate(zip(pairs.rows, pairs.labels, strict=True)):
        extra = ExtraRow(rows.features[row], label, 1.0)
        refit, _ = minimise(fit.objective, fit.parameters, extra=extra)
        gap = (refit - fit.parameters).ravel() - moves[pair]
        assert np.sqrt(gap @ hessian @ gap) <= distances[pair]
        assert abs(np.exp(-extra.loss(refit)) - genie[pair]) <= errors[pair]


@pytest.mark.parametrize("width", [1, 4])
def test_the_skew_bounds_the_third_derivative(width):
    rng = np.random.default_rng(width)
    X = rng.standard_normal((4000, width))
    y = (X[:, 0] + rng.logistic(-2, size=len(X)) > 0).astype(int)
    fit = fit_logistic(X, y, rng.uniform(0.5, 2, len(X)), 2, 1.0, True)

    def gradient(move):
        parameters = fit.parameters + move
        return fit.objective.gradient(
            parameters, log_probabilities(fit.objective.logits(parameters))
        )[0]

    root = np.linalg.cholesky(fit.curvature.inverse)
    norms = []
    for direction in rng.standard_normal((200, width + 1)):
        move = 0.01 * root @ direction / np.linalg.norm(direction)
        norms.append(np.linalg.norm((gradient(move) + gradient(-move)) @ root) / 0.01**2)
    assert fit.skew / 4 < max(norms) <= fit.skew < fit.reach
