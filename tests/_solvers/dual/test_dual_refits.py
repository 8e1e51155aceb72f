"""The dual solver against Newton's method on explicit features, one refit at a time."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from pnml._solvers.dual import answers, curvature, iteration, subspace
from pnml._solvers.dual.fit import fit_dual
from pnml._solvers.dual.goals import Sets
from pnml._solvers.dual.posterior import Posterior
from pnml._solvers.dual.problem import DualProblem
from pnml._solvers.dual.quadratic import quadratic_genie

N_NEW = 3


def slow_fit(gram, labels, weights, offset, intercept):
    """Every row's log-probabilities and the covariance of its logits. Weights may be 0."""
    n_classes = offset.shape[1]
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-14 * values.max()
    features = vectors[:, kept] * np.sqrt(values[kept])
    ridge = np.r_[np.ones(kept.sum()), [1e-12] * intercept]
    features = np.c_[features, np.ones((len(gram), int(intercept)))]
    contrasts = np.array([[0.0], [1.0]])
    if n_classes > 2:
        contrasts = np.linalg.svd(np.eye(n_classes) - 1 / n_classes)[0][:, :-1]
    jacobian = np.einsum("km,nd->nkmd", contrasts, features).reshape(len(gram), n_classes, -1)
    ridge, chosen = np.tile(ridge, n_classes - 1), np.eye(n_classes)[labels]

    def value(theta):
        log_proba = log_softmax(offset + jacobian @ theta, axis=1)
        return ridge @ theta**2 / 2 - weights @ (chosen * log_proba).sum(axis=1)

    theta = np.zeros(len(ridge))
    for _ in range(200):
        proba = np.exp(log_softmax(offset + jacobian @ theta, axis=1))
        gradient = np.einsum("n,nk,nkp->p", weights, proba - chosen, jacobian) + ridge * theta
        centred = jacobian - np.einsum("nk,nkp->np", proba, jacobian)[:, None]
        root = (centred * np.sqrt(weights[:, None] * proba)[:, :, None]).reshape(-1, len(theta))
        hessian = root.T @ root + np.diag(ridge)
        step = -np.linalg.solve(hessian, gradient)
        decrement = -gradient @ step
        while not value(theta + step) <= value(theta) * (1 + 1e-12):
            step /= 2
        theta += step
        if decrement < 1e-17:
            break
    relative = jacobian[:, 1:] - jacobian[:, :1]
    covariances = relative @ np.linalg.inv(hessian) @ relative.mT
    return log_softmax(offset + jacobian @ theta, axis=1), covariances


class Case:
    """Training rows, and then `N_NEW` new rows."""

    def __init__(self, seed, n_classes, C, *, n_rows=24, intercept=True, plain=False, kernel="rbf"):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((n_rows + N_NEW, 3))
        X[-1] *= 3
        X[-2] = X[0]
        self.gram = C * (X @ X.T if kernel == "linear" else np.exp(-0.3 * cdist(X, X) ** 2))
        logits = 3 * X @ rng.standard_normal((3, n_classes))
        self.labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        self.labels[: 2 * n_classes] = np.arange(2 * n_classes) % n_classes
        self.weights = np.ones(len(X)) if plain else rng.integers(1, 4, len(X)).astype(float)
        self.weights[n_rows:] = 0
        self.offset = np.zeros(logits.shape) if plain else rng.standard_normal(logits.shape)
        self.n_rows, self.n_classes, self.intercept = n_rows, n_classes, intercept
        self.problem = DualProblem(
            gram=self.gram[:n_rows, :n_rows],
            labels=self.labels[:n_rows],
            weights=self.weights[:n_rows],
            n_classes=n_classes,
            offset=None if plain else self.offset[:n_rows],
            fit_intercept=intercept,
        )
        self.new = np.arange(n_rows, len(X))

    def posterior(self, tol=1e-4):
        return Posterior(fit_dual(self.problem), tol)

    def new_rows(self, extra=0.0):
        cross = self.gram[self.new, : self.n_rows]
        return cross, self.gram.diagonal()[self.new] + extra, self.offset[self.new]

    def slow(self, rows, train_weight, groups=None, extra=0.0, per_class=False):
        """The genie and the p-values of these rows, without their groups."""
        genie, p_values = np.empty((2, len(rows), self.n_classes))
        for place, label in np.ndindex(genie.shape):
            row, weights, labels = rows[place], self.weights.copy(), self.labels.copy()
            if groups is not None:
                weights[np.flatnonzero(groups == groups[row])] = 0
            weights[row], labels[row], gram = 1 / train_weight, label, self.gram.copy()
            gram[row, row] += extra
            log_proba = slow_fit(gram, labels, weights, self.offset, self.intercept)[0]
            genie[place, label] = np.exp(log_proba[row, label])
            losses = -log_proba[np.arange(len(labels)), labels]
            peers = weights * ((labels == label) | (not per_class))
            p_values[place, label] = peers @ (losses >= losses[row] * (1 - 1e-9)) / peers.sum()
        return genie, p_values


def assert_genie(refits, expected, tol=1e-4):
    assert refits.converged.all()
    np.testing.assert_allclose(np.exp(refits.log_genie), expected, atol=tol, rtol=0)


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.delattr(answers, "refit_from_scratch")


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_fit_and_its_covariance(n_classes, intercept):
    case = Case(0, n_classes, 30.0, intercept=intercept)
    log_proba, covariances = slow_fit(case.gram, case.labels, case.weights, case.offset, intercept)
    logits, found = case.posterior().laplace(*case.new_rows())
    np.testing.assert_allclose(logits, (log_proba[:, 1:] - log_proba[:, :1])[case.new], atol=1e-7)
    np.testing.assert_allclose(found, covariances[case.new], rtol=1e-6)


@pytest.mark.usefixtures("no_fallback")
@pytest.mark.parametrize("extra", [0.0, 1e4])
@pytest.mark.parametrize(
    ("n_classes", "C", "intercept"),
    [(2, 3.0, True), (2, 300.0, False), (3, 30.0, True), (5, 2.0, False)],
)
def test_one_batch_serves_every_weight(n_classes, C, intercept, extra):
    case = Case(1, n_classes, C, intercept=intercept)
    weights = 0.2, 1.0, 16.0, np.inf
    found = case.posterior().refit(*case.new_rows(extra), train_weights=weights)
    for weight in weights:
        assert_genie(found.refits[weight], case.slow(case.new, weight, extra=extra)[0])


@pytest.mark.usefixtures("no_fallback")
@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize(("n_classes", "plain"), [(2, True), (2, False), (3, True), (3, False)])
def test_p_values(n_classes, plain, per_class):
    case = Case(2, n_classes, 10.0, plain=plain)
    posterior, expected = case.posterior(), case.slow(case.new, 1.0, per_class=per_class)[1]
    found = posterior.refit(*case.new_rows(), sets=Sets(None, per_class))
    np.testing.assert_allclose(found.p_values, expected)
    for significance in 0.1, 0.33:
        found = posterior.refit(*case.new_rows(), sets=Sets(significance, per_class))
        assert (found.p_values >= expected - 1e-12).all()
        np.testing.assert_array_equal(found.p_values > significance, expected > significance)


@pytest.mark.usefixtures("no_fallback")
@pytest.mark.parametrize("extra", [0.0, 20.0])
@pytest.mark.parametrize(("n_classes", "intercept"), [(2, True), (3, False), (3, True)])
def test_rows_and_groups_left_out(n_classes, intercept, extra):
    case = Case(3, n_classes, 10.0, n_rows=33, intercept=intercept)
    groups = np.r_[0:8, np.arange(16) // 2 + 8, [16] * 9]  # alone, in twos, and one large group
    rows = np.array([30, 2, 11, 8])
    found = case.posterior().refit_left_out(
        groups, rows, np.full(33, extra), train_weights=(4.0, np.inf), sets=Sets(None, True)
    )
    for weight in 4.0, np.inf, 1.0:
        genie, p_values = case.slow(rows, weight, groups, extra, per_class=True)
        assert_genie(found.refits[weight], genie)
    np.testing.assert_allclose(found.p_values, p_values)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_approximate_leaving_out_is_close(n_classes):
    case = Case(4, n_classes, 1.0, n_rows=60, plain=True)
    groups, posterior = np.arange(60) // 2, case.posterior()
    logits, covariances = posterior.laplace_left_out(groups)
    exact = posterior.refit_left_out(groups, train_weights=(np.inf, 4.0)).refits
    own_fit = quadratic_genie(posterior.fit.training_logits().T, covariances, np.inf)
    for weight, refits in exact.items():
        errors = np.abs(quadratic_genie(logits, covariances, weight) - refits.log_genie)
        assert errors.mean() < 0.1 * np.abs(own_fit - exact[np.inf].log_genie).mean()


@pytest.mark.parametrize(("n_classes", "lone_class"), [(2, 0), (3, 0), (4, 2)])
def test_leaving_out_the_only_row_of_a_class(n_classes, lone_class):
    case = Case(5, n_classes, 5.0, n_rows=12)
    case.labels[case.labels == lone_class] = 1
    case.labels[11] = lone_class
    groups, rows = np.arange(12), np.array([11])
    found = case.posterior().refit_left_out(groups, rows, train_weights=(1.0, np.inf))
    for weight, refits in found.refits.items():
        assert_genie(refits, case.slow(rows, weight, groups)[0])


def test_pairs_that_the_iteration_leaves_are_fitted_from_scratch(monkeypatch):
    monkeypatch.setattr(iteration, "_MOST_PASSES", 1)
    case = Case(6, 3, 100.0)
    found = case.posterior().refit(*case.new_rows(), sets=Sets(None))
    genie, p_values = case.slow(case.new, 1.0)
    assert_genie(found.refits[1.0], genie)
    np.testing.assert_allclose(found.p_values, p_values)


def test_a_pair_that_nothing_solves_is_flagged_and_stays_in_the_set(monkeypatch):
    def fail(*_):
        raise ValueError

    monkeypatch.setattr(iteration, "_MOST_PASSES", 1)
    monkeypatch.setattr(answers, "refit_from_scratch", fail)
    case = Case(6, 3, 100.0)
    found = case.posterior().refit(*case.new_rows(), sets=Sets(0.1))
    flagged = ~found.refits[1.0].converged
    assert flagged.any()
    assert (found.p_values[flagged] == 1).all()


@pytest.mark.parametrize("seed", [*range(12), 22, 99, 132, 183])
def test_extreme_scales_are_within_tolerance(seed):
    rng = np.random.default_rng(seed)
    C, weight = 10.0 ** rng.integers(-4, 7), rng.choice([0.01, 1, 1, 100])
    options = {"intercept": rng.random() < 0.7, "kernel": rng.choice(["rbf", "linear"])}
    case = Case(seed, rng.integers(2, 5), C, n_rows=rng.choice([9, 25]), **options)
    tol, groups, rows = rng.choice([1e-4, 1e-6]), np.arange(case.n_rows), np.array([0, 8])
    posterior, expected = case.posterior(tol), case.slow(case.new, weight)[0]
    found = posterior.refit(*case.new_rows(), train_weights=[weight]).refits[weight]
    assert_genie(found, expected, tol)
    regret = np.log(np.exp(found.log_genie).sum(axis=1))
    np.testing.assert_allclose(regret, np.log(expected.sum(axis=1)), rtol=0.01, atol=1e-8)
    found = posterior.refit_left_out(groups, rows, train_weights=[weight]).refits[weight]
    assert_genie(found, case.slow(rows, weight, groups)[0], tol)


@pytest.mark.parametrize(("n_classes", "C"), [(2, 4e3), (2, 1e6), (3, 400.0), (3, 9e3)])
def test_a_row_that_contradicts_its_copy_in_separated_data(n_classes, C):
    X = np.random.default_rng(2).standard_normal((40, 2))
    case = Case(0, n_classes, C, n_rows=37, plain=True)
    X[37:] = X[:3]
    case.gram[:] = C * np.exp(-0.7 * cdist(X, X) ** 2)
    case.labels[:] = np.linalg.norm(X, axis=1).argsort().argsort() * n_classes // 40
    found = case.posterior().refit(*case.new_rows())
    assert_genie(found.refits[1.0], case.slow(case.new, 1.0)[0])


def assert_genie_of_copies(seed, C):
    """Every training row comes again as a new row, so that one label contradicts it."""
    X = np.random.default_rng(seed).standard_normal((30, 2))
    gram, labels = C * np.exp(-(cdist(X, X) ** 2)), (np.sin(2 * X[:, 0]) > X[:, 1]).astype(int)
    expected = np.empty((30, 2))
    for row, label in np.ndindex(expected.shape):
        rows = np.r_[:30, row]
        given = gram[np.ix_(rows, rows)], np.r_[labels, label], np.ones(31), np.zeros((31, 2))
        expected[row, label] = np.exp(slow_fit(*given, intercept=True)[0][-1, label])
    problem = DualProblem(gram=gram, labels=labels, weights=np.ones(30), n_classes=2)
    assert_genie(Posterior(fit_dual(problem)).refit(gram, gram.diagonal()).refits[1.0], expected)


@pytest.mark.usefixtures("no_fallback")
@pytest.mark.parametrize(("seed", "C"), [(0, 600.0), (3, 2500.0)])
def test_pulls_on_a_row_and_on_its_copy_do_not_drift_apart(seed, C):
    assert_genie_of_copies(seed, C)


def test_a_refit_whose_terms_cancel_is_not_trusted(monkeypatch):
    monkeypatch.setattr(subspace, "_RESIDUAL_SHARE", 0.0)
    assert_genie_of_copies(0, 600.0)


@pytest.mark.usefixtures("no_fallback")
@pytest.mark.parametrize(("n_classes", "weight"), [(2, 40.0), (4, 120.0)])
def test_a_series_settles_light_rows_for_which_the_quadratic_model_is_not_enough(
    monkeypatch, n_classes, weight
):
    monkeypatch.delattr(answers, "iterate")
    case, tol = Case(9, n_classes, 3.0), 1e-6
    posterior, expected = case.posterior(tol), case.slow(case.new, weight)[0]
    rough = quadratic_genie(*posterior.laplace(*case.new_rows()), weight)
    assert np.abs(np.exp(rough) - expected).max() > 2 * tol
    found = posterior.refit(*case.new_rows(), train_weights=[weight])
    assert_genie(found.refits[weight], expected, tol)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("extra", [1e12, 1e300, np.inf])
def test_a_row_with_unlimited_variance_takes_any_label(n_classes, extra):
    case = Case(7, n_classes, 10.0)
    found = case.posterior().refit(*case.new_rows(extra), sets=Sets(0.1))
    assert_genie(found.refits[1.0], 1.0)
    assert (found.p_values == 1).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fit_restores_the_sum_of_its_coefficients(n_classes):
    case = Case(8, n_classes, 300.0)
    exact, cross = fit_dual(case.problem), case.new_rows()[0]
    drifted = replace(exact, coefficients=exact.coefficients + 1e-5)
    found = fit_dual(case.problem, start=drifted)
    np.testing.assert_allclose(found.logits(cross), exact.logits(cross), atol=1e-7)


def test_a_fit_costs_a_few_factorisations_and_a_warm_start_changes_nothing(monkeypatch):
    problem = Case(8, 4, 300.0, n_rows=200).problem
    made, make = [], curvature.Process.__init__
    monkeypatch.setattr(curvature.Process, "__init__", lambda *given: made.append(make(*given)))
    cold = fit_dual(problem)
    assert len(made) <= 3 * problem.n_classes
    start = fit_dual(replace(problem, gram=problem.gram / 3), tol=1e-2)
    warm = fit_dual(problem, start=start)
    np.testing.assert_allclose(warm.training_logits(), cold.training_logits(), atol=1e-7)
