"""The regression models on awkward data, against exact arithmetic and scikit-learn."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from pnml import PNMLRegressor
from pnml.models import Kernel, Linear

RNG = np.random.default_rng(0)
X, Y, NEW = RNG.normal(size=(12, 3)), RNG.normal(size=12), RNG.normal(size=(4, 3))
WIDE = RNG.normal(size=(10, 14))
OFFSETS = np.array([1.7e9, 0, 2000])


def exact(rows, y, new, alpha):
    """Mean and regret of ridge regression with an intercept, in rational arithmetic."""
    rational = np.vectorize(Fraction, otypes=[object])
    design, new = (rational(np.column_stack([part, np.ones(len(part))])) for part in (rows, new))
    gram = design.T @ design + rational(np.diag([alpha] * rows.shape[1] + [0.0]))
    table = np.hstack([gram, new.T])
    for pivot in range(len(gram)):
        others = np.arange(len(gram)) != pivot
        table[pivot] /= table[pivot, pivot]
        table[others] -= np.outer(table[others, pivot], table[pivot])
    solved = table[:, len(gram) :]
    mean, leverage = rational(y) @ design @ solved, (new.T * solved).sum(axis=0)
    return mean.astype(float), np.log1p(leverage.astype(float))


def assessed(model, rows, new):
    return PNMLRegressor(model).fit(rows, Y[: len(rows)]).assess(new)


@pytest.mark.parametrize(
    ("rows", "new", "alphas"),
    [
        (X * [1e-6, 1, 1e9], NEW * [1e-6, 1, 1e9], [0.0, 1e-9, 1.0]),
        (X + OFFSETS, NEW + OFFSETS, [0.0, 1.0]),
        (X, NEW * 1e8, [0.0, 1.0]),
        (X[:, [0, 0, 1]], np.vstack([NEW, NEW[:, [0, 0, 1]]]), [1e-10, 1.0]),
        (X[:, [0, 0, 2]] + 1e-6 * X, NEW, [0.0, 1e-10]),
        (X * [1, 1, 0], np.vstack([NEW, NEW * [1, 1, 0]]), [1e-10, 1.0]),
        (WIDE[:6], WIDE[4:], [1e-10, 1.0, 1e9]),
        (WIDE[:9], WIDE[6:], [1e-14, 1e-10, 1.0]),
        (WIDE[:6] * np.logspace(-3, 6, 14), WIDE[4:] * np.logspace(-3, 6, 14), [1e-6, 1.0]),
    ],
    ids=[
        "units",
        "offsets",
        "far",
        "twins",
        "near twins",
        "constant",
        "wide",
        "square",
        "wide units",
    ],
)
def test_linear_equals_exact_arithmetic(rows, new, alphas):
    for alpha in alphas:
        result = assessed(Linear(alpha), rows, new)
        mean, regret = exact(rows, Y[: len(rows)], new, alpha)
        np.testing.assert_allclose(result.regret, regret, rtol=1e-6)
        np.testing.assert_allclose((result.mean - mean) / np.exp(regret / 2), 0, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e9])
def test_a_singular_covariance_hides_no_row(unit):
    x = np.arange(1.0, 9.0)[:, None]
    new = np.array([[4, 8, 0], [4, -8, 0], [4, 8, 30], [4, 8.000001, 0]])
    regret = assessed(Linear(0), unit * x * [1, 2, 0], unit * new).regret
    assert regret[0] == pytest.approx(assessed(Linear(0), x, [[4]]).regret[0])
    assert (regret[1:] == np.inf).all()


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_without_a_ridge_regret_is_infinite_outside_the_span_only(fit_intercept):
    mixes = RNG.normal(size=(50, 6))
    mixes[:, 0] += 1 - mixes.sum(axis=1)
    model = Linear(0, sigma=1, fit_intercept=fit_intercept)
    inside = assessed(model, WIDE[:6], mixes @ WIDE[:6])
    np.testing.assert_allclose(inside.regret, np.log1p((mixes**2).sum(axis=1)))
    np.testing.assert_allclose(inside.mean, mixes @ Y[:6])
    outside = assessed(model, WIDE[:6], WIDE[6:])
    assert (outside.regret == np.inf).all()
    assert (outside.interval() == [-np.inf, np.inf]).all()


def test_a_full_set_of_indicators_is_in_the_span_and_an_unseen_category_is_not():
    sites = np.eye(4)[np.arange(12) % 3]
    regret = assessed(Linear(0), sites, np.eye(4)).regret
    np.testing.assert_allclose(regret, [np.log(5 / 4)] * 3 + [np.inf])


def test_a_row_alone_in_its_direction_has_infinite_regret_when_left_out():
    rows = np.column_stack([X, np.arange(12) == 5])
    fitted = PNMLRegressor(Linear(0)).fit(rows, Y)
    assert np.flatnonzero(np.isinf(fitted.assess_loo().regret)).tolist() == [5]
    assert np.isfinite(fitted.sigma_)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
def test_without_an_intercept_kernel_is_kernel_ridge(kernel):
    expected = KernelRidge(0.3, kernel=kernel).fit(X, Y).predict(NEW)
    result = assessed(Kernel(0.3, kernel=kernel, fit_intercept=False), X, NEW)
    np.testing.assert_allclose(result.mean, expected)


def test_leverage_is_the_variance_of_the_gaussian_process():
    process = GaussianProcessRegressor(RBF(1.0), alpha=0.3, optimizer=None).fit(X, Y)
    variance = process.predict(NEW, return_std=True)[1] ** 2
    result = assessed(Kernel(0.3, gamma=0.5, fit_intercept=False), X, NEW)
    np.testing.assert_allclose(result.regret, np.log1p(variance / 0.3))


def test_a_distance_kernel_ignores_a_large_offset():
    shifted = assessed(Kernel(1e-6), X + 1e7, NEW + 1e7)
    np.testing.assert_allclose(shifted.regret, assessed(Kernel(1e-6), X, NEW).regret, rtol=1e-6)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_coefficients_are_those_of_ridge(fit_intercept):
    random = np.random.default_rng(0)
    rows, y, weights = 3 + random.normal(size=(20, 4)), random.normal(size=20), random.random(20)
    ours = PNMLRegressor(Linear(2.0, fit_intercept=fit_intercept)).fit(rows, y, weights)
    ridge = Ridge(2.0, fit_intercept=fit_intercept).fit(rows, y, weights)
    assert_allclose([*ours.coef_, ours.intercept_], [*ridge.coef_, ridge.intercept_])
    assert not hasattr(PNMLRegressor(Kernel()).fit(rows, y), "coef_")
    assert not hasattr(PNMLRegressor(), "intercept_")
