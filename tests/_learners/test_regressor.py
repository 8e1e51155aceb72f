import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from pnml import PNMLRegressor
from pnml.models import Kernel, Linear
from tests.regression_oracle import refitted_means

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(25, 3)), RNG.normal(size=(6, 3)) * [[1], [1], [1], [1], [3], [10]]
Y = X @ [1, -2, 0] + np.sin(3 * X[:, 2]) + 5 + 0.3 * RNG.normal(size=25)
WEIGHTS = RNG.uniform(0.2, 3, 25) * (np.arange(25) % 7 > 0)
REFERENCE = json.loads(Path(__file__).with_name("regression_reference.json").read_text())
MODELS = [
    Linear(0.0),
    Linear(2.0),
    Linear(2.0, fit_intercept=False),
    Kernel(0.1),
    Kernel(0.1, gamma=0.05, fit_intercept=False),
    Kernel(0.5, kernel="laplacian"),
    Kernel(3.0, kernel="poly", degree=2, coef0=0.5),
    Kernel(2.0, kernel="linear"),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def assert_same(one, other, **tolerance):
    np.testing.assert_allclose(one.to_frame(), other.to_frame(), **({"rtol": 1e-8} | tolerance))


@parametrize_with_checks([PNMLRegressor(), PNMLRegressor(Kernel(0.1))])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("case", REFERENCE)
def test_reference_values(case):
    model = Linear(case["alpha"], sigma=case["sigma"], fit_intercept=False)
    fitted = PNMLRegressor(model, train_weight=case["lam"]).fit(case["X"], case["Y"])
    result = fitted.assess([case["x"]] * 3)
    for name in ("mean", "std", "regret"):
        np.testing.assert_allclose(getattr(result, name), case[name], rtol=0, atol=1e-9)
    density = np.exp(result.log_density(case["y_eval"]))
    np.testing.assert_allclose(density, case["density"], rtol=0, atol=1e-9)


@every_model
@pytest.mark.parametrize("train_weight", [0.3, 1.0, 7.0])
def test_the_distribution_is_the_normalised_genie_of_real_refits(model, train_weight):
    fitted = PNMLRegressor(model, train_weight=train_weight).fit(X, Y, WEIGHTS)
    for row in NEW:
        result = fitted.assess(np.tile(row, (201, 1)))
        targets = result.mean + result.std * np.linspace(-9, 10, 201)
        means = refitted_means(model, X, Y, WEIGHTS, row, targets, train_weight)
        genie = stats.norm.pdf(targets, means, fitted.sigma_)
        total = np.trapezoid(genie, targets)
        np.testing.assert_allclose(result.regret, np.log(total), atol=1e-8)
        np.testing.assert_allclose(result.log_density(targets), np.log(genie / total), atol=1e-6)


@every_model
def test_leave_one_out_equals_fitting_without_the_row(model):
    fitted = PNMLRegressor(model, train_weight=2.0).fit(X, Y, WEIGHTS)
    fixed = clone(fitted).set_params(model__sigma=fitted.sigma_)
    expected = [
        fixed.fit(X, Y, WEIGHTS * (np.arange(25) != row)).assess(X[[row]]).to_frame()
        for row in range(25)
    ]
    np.testing.assert_allclose(fitted.assess_loo().to_frame(), pd.concat(expected), rtol=1e-8)


@pytest.mark.parametrize("kind", [Linear, Kernel])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_alpha_has_the_least_leave_one_out_error(kind, fit_intercept):
    def fitted(alpha):
        return PNMLRegressor(kind(alpha, fit_intercept=fit_intercept)).fit(X, Y, WEIGHTS)

    def error(alpha):
        return WEIGHTS @ (fitted(alpha).assess_loo().mean - Y) ** 2

    alphas = np.logspace(-4, 3, 15)
    assert fitted(alphas).alpha_ == min(alphas, key=error)
    assert_same(fitted(alphas).assess(NEW), fitted(min(alphas, key=error)).assess(NEW))
    assert error(fitted(None).alpha_) < 1.01 * min(map(error, alphas))


@pytest.mark.parametrize("model", [Linear(), Kernel()], ids=repr)
@pytest.mark.parametrize("train_weight", [0.5, 1.0, np.inf])
def test_sigma_has_the_highest_leave_one_out_density(model, train_weight):
    estimator = PNMLRegressor(clone(model), train_weight=train_weight)
    chosen = estimator.fit(X, Y, WEIGHTS).sigma_

    def loss(sigma):
        estimator.set_params(model__sigma=sigma).fit(X, Y, WEIGHTS)
        return -WEIGHTS @ estimator.assess_loo().log_density(Y)

    assert chosen == pytest.approx(optimize.minimize_scalar(loss, bounds=(0.01, 9)).x, rel=1e-4)


def test_both_ends_of_train_weight_need_no_new_fit():
    fitted = PNMLRegressor().fit(X, Y)
    plain = fitted.set_params(train_weight=np.inf).assess(NEW)
    assert_same(plain, PNMLRegressor(train_weight=np.inf).fit(X, Y).assess(NEW))
    np.testing.assert_allclose(plain.mean, Ridge().fit(X, Y).predict(NEW))
    assert (plain.regret == 0).all()
    assert (plain.std == fitted.sigma_).all()
    blind = fitted.set_params(train_weight=0).assess(NEW)
    assert (blind.regret == np.inf).all()
    assert (blind.log_density(plain.mean) == -np.inf).all()


@every_model
def test_batching_threads_row_order_and_pickling_change_nothing(model):
    fitted, order = PNMLRegressor(model).fit(X, Y), RNG.permutation(25)
    other = pickle.loads(pickle.dumps(PNMLRegressor(model, n_jobs=2).fit(X[order], Y[order])))
    expected, intervals = fitted.assess(NEW), fitted.predict_interval(NEW)
    with config_context(working_memory=0):
        assert_same(other.assess(NEW), expected)
        np.testing.assert_allclose(other.predict(NEW), expected.mean)
        np.testing.assert_allclose(other.score_samples(NEW), -expected.regret)
        np.testing.assert_allclose(other.predict_interval(NEW), intervals)


def test_frames():
    def frame(rows):
        return pd.DataFrame(rows, columns=list("abc")).rename(index="row {}".format)

    expected = PNMLRegressor().fit(X, Y).assess(NEW)
    fitted = PNMLRegressor().fit(frame(X), pd.Series(Y))
    result = fitted.assess(frame(NEW)).to_frame()
    assert result.columns.tolist() == ["prediction", "std", "regret"]
    assert result.index.equals(frame(NEW).index)
    assert fitted.assess_loo().index.equals(frame(X).index)
    assert_same(fitted.assess(pl.from_pandas(frame(NEW))), expected)
    assert_same(fitted.fit(pl.from_pandas(frame(X)), pl.Series(Y)).assess(frame(NEW)), expected)


def test_a_search_reaches_the_default_model():
    search = GridSearchCV(PNMLRegressor(), {"model__alpha": [1e4, 0.1]}, cv=3).fit(X, Y)
    assert search.best_estimator_.alpha_ == 0.1


@pytest.mark.parametrize("kind", [Linear, Kernel])
def test_one_row_says_nothing_of_the_noise_and_a_constant_has_none(kind):
    lone = PNMLRegressor(kind(None)).fit(X[:1], [3.0]).assess(NEW)
    np.testing.assert_allclose(lone.mean, 3.0)
    assert (lone.std == np.inf).all()
    constant = PNMLRegressor(kind(None)).fit(X, np.full(25, 0.1)).assess(NEW[:2])
    assert constant.log_density([0.1, 0.2]).tolist() == [np.inf, -np.inf]


def test_the_gaussian_interval():
    result = PNMLRegressor().fit(X, Y).assess(NEW)
    expected = np.transpose(stats.norm.interval(0.8, result.mean, result.std))
    np.testing.assert_allclose(result.interval(confidence_level=0.8), expected)
    with pytest.raises(ValueError, match="between 0 and 1"):
        result.interval(confidence_level=90)
    with pytest.raises(ValueError, match="each of the 6 rows"):
        result.log_density(Y)


@pytest.mark.parametrize(
    ("rows", "targets", "message"),
    [
        (np.where(X > 1, np.nan, X), Y, r"NaN, first at row \d+.*TableRegressor"),
        (np.where(X > 1, np.inf, X), Y, "infinity"),
        ([["low"], ["high"]], [1, 2], "holds text.*TableRegressor"),
        (X, np.where(Y > 6, np.nan, Y), "y contains NaN"),
        (X, np.where(Y > 6, "high", "low"), "must hold numbers.*PNMLClassifier"),
        (X, pd.date_range("2020-01-01", periods=25), "must hold numbers"),
        (X, [pd.NA, *Y[1:]], "y contains NaN"),
        (X, Y[1:], "25 rows, but y has 24"),
        (X, np.column_stack([Y, Y]), "1d array"),
        (X[:0], Y[:0], "0 sample"),
        (X * 1e200, Y, "Change their units"),
        (X * 1e-200, Y, "Change their units"),
    ],
)
def test_bad_training_data_leave_the_earlier_fit(rows, targets, message):
    fitted = PNMLRegressor().fit(X[:, :2], Y)
    before = fitted.assess(NEW[:, :2])
    with pytest.raises(ValueError, match=message):
        fitted.fit(rows, targets)
    assert_same(fitted.assess(NEW[:, :2]), before)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ridge(), "Linear, Kernel or Poisson"),
        (Linear(-1), "alpha must"),
        (Linear([]), "alpha must"),
        (Linear("auto"), "alpha must"),
        (Linear(sigma=0), "sigma must"),
        (Linear(fit_intercept="no"), "fit_intercept must"),
        (Kernel(0), "alpha above 0"),
        (Kernel(1e-15), "lost in rounding"),
        (Kernel(None, kernel="poly", gamma=1e200), "overflow"),
        (Kernel(kernel="sigmoid"), "kernel must"),
        (Kernel(gamma=0), "gamma must"),
        (Kernel(degree=1.5), "degree must"),
        (Kernel(coef0=-1), "coef0 must"),
    ],
    ids=repr,
)
def test_bad_hyperparameters(model, message):
    with pytest.raises(ValueError, match=message):
        PNMLRegressor(model).fit(X, Y)


@pytest.mark.parametrize("method", ["predict", "assess", "predict_interval"])
def test_bad_new_rows(method):
    with pytest.raises(NotFittedError):
        getattr(PNMLRegressor(), method)(NEW)
    call = getattr(PNMLRegressor(Kernel(kernel="poly")).fit(X, Y), method)
    bad = {"NaN": NEW * np.nan, "3 features": NEW[:, :2], "0 sample": NEW[:0]}
    for message, rows in (bad | {"overflows": NEW * 1e200}).items():
        with pytest.raises(ValueError, match=message):
            call(rows)


@pytest.mark.parametrize("unit", [1e3, 1e7, 1e30])
def test_a_column_in_large_units_does_not_hide_the_best_alpha(unit):
    def error(alpha):
        fitted = PNMLRegressor(Linear(alpha)).fit(X * [1, 1, unit], Y)
        return np.mean((fitted.assess_loo().mean - Y) ** 2)

    assert error(None) < 1.01 * min(map(error, np.logspace(-4, 3, 15)))
