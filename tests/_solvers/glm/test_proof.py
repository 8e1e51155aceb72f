"""The bounds that let a pair skip its passes hold against exact refits."""

import numpy as np
import pytest

from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.batch import Batch, Pairs
from pnml._solvers.glm.fit import fit_glm
from pnml._solvers.glm.fourth_moment import largest_fourth_moment
from pnml._solvers.glm.routes.newton import settle_by_newton
from pnml._solvers.glm.routes.proof import distance_bound, error_bound
from pnml._solvers.glm.start import quadratic_start


def fitted(rng, X, n_classes):
    noise = rng.gumbel(size=(len(X), n_classes))
    y = (X @ rng.standard_normal((X.shape[1], n_classes)) / X.shape[1] ** 0.5 + noise).argmax(1)
    fit = fit_glm(Softmax(n_classes), X, y, rng.uniform(0.5, 2, len(X)), C=1.0)
    errors = fit.curvature.standard_errors(fit.objective.features)
    return fit, errors.max(), largest_fourth_moment(fit, errors)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("n_rows", [300, 3000])
def test_the_bounds_hold(n_classes, n_rows):
    rng = np.random.default_rng(n_rows + n_classes)
    fit, largest, moment = fitted(rng, rng.uniform(-1, 1, (n_rows, 2)), n_classes)
    features = fit.basis.features(rng.uniform(-1, 1, (4, 2)))[0]
    pairs = Pairs.every_label(4, n_classes, 1.0)
    batch = Batch(
        features=features, logits=features @ fit.parameters.T, pairs=pairs, keep_moves=True
    )
    start, exact = quadratic_start(fit, batch), batch.unsolved(fit.parameters.size)
    settle_by_newton(fit, batch, exact)

    lengths, genie = np.sqrt(start.squared_moves), np.exp(-start.refits.losses)
    distances = distance_bound(lengths, largest, moment)
    errors = error_bound(genie, lengths, start.rows.standard_errors[pairs.rows], distances)
    assert np.isfinite(errors).mean() > 0.5
    gaps = exact.moves - start.moves(np.arange(len(genie)))
    hessian = fit.objective.hessian(fit.objective.row_hessians(fit.logits))
    assert (np.sqrt(np.vecdot(gaps @ hessian, gaps)) <= distances).all()
    assert (
        np.abs(np.exp(-fit.likelihood.loss(exact.logits, pairs.labels)) - genie) <= errors
    ).all()


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("rare_rows", [0, 15, 80])
def test_the_fourth_moment_bounds_the_third_derivative(n_classes, rare_rows):
    """The worst moves are those that a rare category's rows take alone, so they are tried too."""
    rng = np.random.default_rng(rare_rows)
    X = np.column_stack([rng.standard_normal((4000, 12)), np.arange(4000) < rare_rows])
    fit, largest, moment = fitted(rng, X, n_classes)
    root, shape = np.linalg.cholesky(fit.curvature.inverse), fit.parameters.shape

    def gradient(move):
        parameters = fit.parameters + move.reshape(shape)
        return fit.objective.gradient(parameters, fit.objective.logits(parameters)).ravel()

    rare = np.diff(fit.basis.features(np.eye(13)[[12]] * [[0], [1]])[0], axis=0)
    along_rare = np.kron(rng.standard_normal((20, shape[0])), rare) @ root
    norms = []
    for direction in np.vstack([along_rare, rng.standard_normal((20, len(root)))]):
        move = 0.01 * root @ direction / np.linalg.norm(direction)
        norms.append(np.linalg.norm((gradient(move) + gradient(-move)) @ root) / 0.01**2)
    assert moment / 10 < max(norms) <= moment < largest
