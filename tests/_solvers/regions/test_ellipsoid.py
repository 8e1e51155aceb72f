import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp, softmax

from pnml._solvers.regions import ellipsoid
from pnml._solvers.regions.ellipsoid import ellipsoid_suprema
from pnml._solvers.regions.fisher import fisher_bound, largest_information
from pnml._solvers.regions.suprema import is_tight


def solve(centre, covariance, tol=1e-10):
    return ellipsoid_suprema(np.array([centre], float), np.array([covariance], float), tol=tol)


def random_problems(n_rows, n_classes, centre_size, width):
    rng = np.random.default_rng(n_classes)
    centre = rng.normal(size=(n_rows, n_classes)) * centre_size
    factor = rng.normal(size=(n_rows, n_classes, n_classes)) * width / n_classes
    return centre, factor * np.exp(rng.normal(size=(n_rows, 1, n_classes)))


def constrained_maximum(centre, factor, label):
    result = minimize(
        lambda u: logsumexp(np.delete(centre + factor @ u, label)) - (centre + factor @ u)[label],
        np.zeros(len(centre)),
        constraints={"type": "ineq", "fun": lambda u: 1 - u @ u},
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 500},
    )
    return -np.logaddexp(0, result.fun)


@pytest.mark.parametrize(
    ("centre", "covariance", "expected"),
    [
        ([1, 0, -1], np.eye(3) / 4, [0.7887858351, 0.3864600553, 0.1567808693]),
        (
            [0.3, 0, 0.2],
            [[0.1, 0, 0.05], [0, 2, 0.3], [0.05, 0.3, 0.2]],
            [0.5498432234, 0.5981084889, 0.4505312278],
        ),
        ([2, 1, 0, -1], np.eye(4) * 4, [0.9527721017, 0.7989165689, 0.5273191163, 0.2698056104]),
    ],
)
def test_reference_values(centre, covariance, expected):
    assert_allclose(np.exp(solve(centre, covariance).upper[0]), expected, atol=1e-8, rtol=0)


def test_two_classes_follow_the_closed_form():
    suprema = solve([0, 0.4], [[0, 0], [0, 0.8**2]])
    assert_allclose(np.exp(suprema.upper[0]), expit([0.8 - 0.4, 0.4 + 0.8]), rtol=1e-14)
    assert_allclose(suprema.lower, suprema.upper, rtol=1e-14)


@pytest.mark.parametrize("n_classes", [3, 6])
@pytest.mark.parametrize("width", [0.1, 3])
def test_equals_constrained_optimisation(n_classes, width):
    centre, factor = random_problems(4, n_classes, 2, width)
    suprema = ellipsoid_suprema(centre, factor @ factor.mT, tol=1e-10)
    expected = [
        [constrained_maximum(centre[row], factor[row], label) for label in range(n_classes)]
        for row in range(4)
    ]
    assert_allclose(suprema.upper, expected, atol=1e-6)


def test_the_lower_end_is_attained_inside_the_ellipsoid():
    centre, factor = random_problems(50, 4, 2, 2)
    suprema = ellipsoid_suprema(centre, factor @ factor.mT, tol=1e-3)
    attained = np.einsum("nkk->nk", log_softmax(suprema.logits, axis=2))
    assert_allclose(attained, suprema.lower, atol=1e-12)
    # Logits matter only up to a shift, so compare their differences from the first.
    moves = suprema.logits - centre[:, None]
    moves, factor = moves[..., 1:] - moves[..., :1], factor[:, 1:] - factor[:, :1]
    assert np.linalg.norm(np.linalg.pinv(factor) @ moves.mT, axis=1).max() <= 1 + 1e-8


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_an_unfinished_solve_still_brackets_the_answer(monkeypatch, steps):
    centre, factor = random_problems(100, 5, 3, 5)
    exact = ellipsoid_suprema(centre, factor @ factor.mT, tol=1e-12).upper
    monkeypatch.setattr(ellipsoid, "_MAX_STEPS", steps)
    rough = ellipsoid_suprema(centre, factor @ factor.mT, tol=1e-12)
    assert (rough.upper - rough.lower).max() > 1e-3
    assert np.all(rough.lower <= exact + 1e-10)
    assert np.all(exact <= rough.upper + 1e-10)


@pytest.mark.parametrize(("centre_size", "width"), [(1, 0), (1, 1e-6), (30, 10), (1e3, 300)])
def test_converges_from_a_point_to_far_away_rows(centre_size, width):
    centre, factor = random_problems(200, 5, centre_size, width)
    suprema = ellipsoid_suprema(centre, factor @ factor.mT, tol=1e-8)
    assert is_tight(suprema.upper, suprema.lower, 1e-8).all()


@pytest.mark.parametrize(
    ("centre", "width", "expected"),
    [(0, 0.1, 0.0487901641694), (1, 0.5, 0.2170336496498), (8, 8, 1.6094379124341)],
)
def test_fisher_bound_reference_values(centre, width, expected):
    assert_allclose(fisher_bound(solve([0, centre], [[0, 0], [0, width**2]])), expected, rtol=1e-11)


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize("width", [0.01, 1, 30])
def test_fisher_bound_is_at_least_the_leakage(n_classes, width):
    centre, factor = random_problems(200, n_classes, 3, width)
    suprema = ellipsoid_suprema(centre, factor @ factor.mT, tol=1e-2)
    assert np.all(fisher_bound(suprema) >= logsumexp(suprema.upper, axis=1) - 1e-15)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("size", [1, 10, 100])
def test_information_is_bounded_along_the_whole_segment(n_classes, size):
    start, change = np.random.default_rng(0).normal(size=(2, n_classes, 100)) * size
    proba = softmax(start + np.linspace(0, 1, 1001)[:, None, None] * change, axis=1)
    mean = (proba * change).sum(axis=1, keepdims=True)
    dense = (proba * (change - mean) ** 2).sum(axis=1).max(axis=0)
    bound = largest_information(start, change)
    assert np.all(bound >= dense * (1 - 1e-9) - 1e-20)
    if size == 1:
        assert np.all(bound <= 1.05 * dense)
