import numpy as np
import pytest

from pnml._solvers.ridge.held_out import Folds, LeaveOneOut
from pnml._solvers.ridge.moments import Moments, Noise, RidgeFit

ALPHAS = np.array([0.01, 3.0])


def problem(n_features, group_variance=0.0):
    rng = np.random.default_rng(0)
    noise = Noise(rng.uniform(0.5, 4, 24), np.arange(24) // 5, group_variance)
    return rng.normal(1, 1, (24, n_features)), rng.normal(5, 1, 24), noise


def brute_force(features, targets, noise, alpha, new):
    """Generalised least squares, written out: predictions and their variances."""
    same_group = noise.groups[:, None] == noise.groups
    precision = np.linalg.inv(np.diag(1 / noise.weights) + noise.group_variance * same_group)
    X, new = (np.column_stack([np.ones(len(rows)), rows]) for rows in (features, new))
    inverse = np.linalg.inv(X.T @ precision @ X + np.diag([0] + [alpha] * features.shape[1]))
    return new @ inverse @ X.T @ precision @ targets, np.diag(new @ inverse @ new.T)


@pytest.mark.parametrize("group_variance", [0.0, 2.0])
@pytest.mark.parametrize("n_features", [0, 3, 40])
def test_blocks_that_cut_through_groups_give_the_whole_fit(n_features, group_variance):
    features, targets, noise = problem(n_features, group_variance)
    columns = np.column_stack([features, targets])
    blocks = [(columns[rows], noise.take(rows)) for rows in np.split(np.arange(24), [2, 3, 12])]
    fit, new = RidgeFit.of(Moments.of(blocks), 0.5), features[:4] + 1
    expected = brute_force(features, targets, noise, 0.5, new)
    np.testing.assert_allclose([fit.predict(new), fit.leverage(fit.whitened(new))], expected)


@pytest.mark.parametrize("by_group", [False, True])
@pytest.mark.parametrize("n_features", [0, 3, 40])
def test_held_out_answers_are_those_of_refits(n_features, by_group):
    features, targets, noise = problem(n_features, 2.0 * by_group)
    fold = noise.groups % 3 if by_group else np.arange(24)
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    held = Folds(features, noise, splits) if by_group else LeaveOneOut(features, noise.weights)
    found = np.array([held.predictions(targets, ALPHAS), held.leverages(ALPHAS)])
    for place, alpha in enumerate(ALPHAS):
        expected = [
            brute_force(features[rest], targets[rest], noise.take(rest), alpha, features[rows])
            for rest, rows in splits
        ]
        np.testing.assert_allclose(found[:, :, place], np.hstack(expected), rtol=1e-7)
    np.testing.assert_array_equal(held.rows, np.concatenate([rows for _, rows in splits]))
