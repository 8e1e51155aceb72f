import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp, softmax
from scipy.stats import chi2
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from pnml import PNMLClassifier, RegionAssessment
from pnml._solvers.glm.solver import Solver
from pnml.models import LogisticRegion

SHAPES = ["ball", "ellipsoid", "likelihood"]
SMALL_X = np.array([-2, -1.5, -1, -0.5, 0, 0.3, 0.8, 1, 1.6, 2.2])[:, None]
SMALL_Y = np.array([0, 0, 1, 0, 0, 1, 0, 1, 1, 1])


def fitted(X, y, sample_weight=None, **options):
    return PNMLClassifier(LogisticRegion(**options)).fit(X, y, sample_weight)


def sample(n_rows, n_classes, n_columns=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + 0.5
    logits = X @ rng.normal(size=(n_columns, n_classes))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    y[:n_classes] = np.arange(n_classes)
    return X, y


class BruteForce:
    """The regions straight from their definitions, in orthonormal contrasts of the classes."""

    def __init__(self, X, y, weights, C, fit_intercept):
        n_classes, self.fit_intercept = y.max() + 1, fit_intercept
        self.contrasts = np.linalg.svd(np.eye(n_classes) - 1 / n_classes)[0][:, :-1]
        if n_classes == 2:
            self.contrasts = np.array([[0.0], [1.0]])
        self.jacobians, self.y, self.weights = self.jacobian(X), y, weights
        self.penalty = np.tile([1 / C] * X.shape[1] + [0] * fit_intercept, n_classes - 1)
        start = np.zeros(len(self.penalty))
        self.centre = minimize(self.objective, start, method="SLSQP", tol=1e-14).x
        proba = softmax(self.jacobians @ self.centre, axis=1)
        self.hessian = np.diag(self.penalty) + sum(
            weight * jacobian.T @ (np.diag(p) - np.outer(p, p)) @ jacobian
            for weight, jacobian, p in zip(weights, self.jacobians, proba, strict=True)
        )
        self.quantile = chi2.ppf(0.95, len(start))

    def jacobian(self, X):
        return np.array([np.kron(self.contrasts, np.r_[x, [1] * self.fit_intercept]) for x in X])

    def objective(self, theta):
        log_proba = log_softmax(self.jacobians @ theta, axis=1)
        own = log_proba[np.arange(len(self.y)), self.y]
        return self.penalty @ theta**2 / 2 - self.weights @ own

    def room(self, theta, shape):
        move = theta - self.centre
        used = {
            "ball": lambda: move @ move * np.linalg.eigvalsh(self.hessian)[0],
            "ellipsoid": lambda: move @ self.hessian @ move,
            "likelihood": lambda: 2 * (self.objective(theta) - self.objective(self.centre)),
        }
        return self.quantile - used[shape]()

    def supremum(self, x, label, shape):
        (jacobian,) = self.jacobian([x])
        leads = np.delete(jacobian - jacobian[label], label, axis=0)
        result = minimize(
            lambda theta: logsumexp(leads @ theta),
            self.centre,
            constraints={"type": "ineq", "fun": self.room, "args": (shape,)},
            method="SLSQP",
            tol=1e-11,
        )
        return expit(-result.fun)


@pytest.mark.parametrize(
    ("shape", "radius", "expected"),
    [
        ("ball", 1.97073693, [[0.87860021, 0.87888264], [0.94593055, 0.99993242]]),
        ("ellipsoid", 2.44774683, [[0.86817306, 0.86847612], [0.90270579, 0.99987258]]),
        ("likelihood", 2.99573227, [[0.89370814, 0.89240549], [0.75546848, 0.99999034]]),
    ],
)
def test_reference_values(shape, radius, expected):
    assessment = fitted(SMALL_X, SMALL_Y, shape=shape).assess([[0.1], [3]])
    assert_allclose(assessment.genie, expected, atol=2e-7, rtol=0)
    assert_allclose(assessment.radius, radius, rtol=1e-7)
    given = fitted(SMALL_X, SMALL_Y, shape=shape, radius=radius, delta=0.5).assess([[0.1], [3]])
    assert_allclose(given.genie, expected, atol=2e-7, rtol=0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_classes", "C", "fit_intercept"),
    [
        (80, 2, 2, np.inf, True),
        (150, 2, 3, np.inf, True),
        (60, 2, 4, 0.3, False),
        (6, 9, 2, 0.05, True),
        (5, 7, 3, 0.05, True),
    ],
)
def test_equals_constrained_optimisation(shape, n_rows, n_columns, n_classes, C, fit_intercept):
    X, y = sample(n_rows, n_classes, n_columns)
    weights = np.random.default_rng(1).uniform(0.5, 3, n_rows)
    new = np.random.default_rng(2).normal(size=(2, n_columns))
    brute = BruteForce(X, y, weights, C, fit_intercept)
    expected = [[brute.supremum(x, label, shape) for label in range(n_classes)] for x in new]
    classifier = fitted(X, y, weights, C=C, shape=shape, fit_intercept=fit_intercept)
    assert_allclose(classifier.assess(new).genie, expected, atol=5e-6, rtol=0)

    spread = np.linalg.cholesky(np.linalg.inv(brute.hessian))
    draws = (
        np.random.default_rng(3).normal(size=(60, len(spread))) * np.linspace(0.3, 4, 60)[:, None]
    )
    found, wanted = [], []
    for theta in brute.centre + draws @ spread.T:
        matrix = brute.contrasts[int(n_classes == 2) :] @ theta.reshape(n_classes - 1, -1)
        intercept = matrix[:, -1] if fit_intercept else 0.0
        found.append(classifier._genie.contains(matrix[:, :n_columns], intercept))
        wanted.append(brute.room(theta, shape) >= 0)
    assert found == wanted
    assert 0 < sum(wanted) < len(wanted)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_loose_tolerance_gives_upper_bounds_within_the_stated_gap(shape):
    X, y = sample(200, 4)
    exact = fitted(X, y, shape=shape, tol=1e-10).assess(X[:20]).log_genie
    rough = fitted(X, y, shape=shape, tol=0.05).assess(X[:20])
    assert rough.gap.max() > 1e-3
    assert np.all(rough.log_genie >= exact - 1e-9)
    assert np.all(rough.log_genie - rough.gap <= exact + 1e-9)


def test_refits_that_fail_leave_a_sound_bound_and_a_warning(monkeypatch):
    solve = Solver.solve

    def failing(*arguments, **options):
        solution = solve(*arguments, **options)
        return solution._replace(converged=np.zeros_like(solution.converged))

    monkeypatch.setattr(Solver, "solve", failing)
    with pytest.warns(ConvergenceWarning):
        assessment = fitted(SMALL_X, SMALL_Y, shape="likelihood").assess([[0.1]])
    assert_array_equal(assessment.genie, 1)
    assert not assessment.converged.any()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_bounds_hold_when_the_region_holds_the_truth(shape, n_classes):
    rng = np.random.default_rng(4)
    truth = rng.normal(size=(n_classes, 2))
    X, new = rng.normal(size=(2, 300, 2))
    y = (X @ truth.T + rng.gumbel(size=(300, n_classes))).argmax(axis=1)
    classifier = fitted(X, y, shape=shape)
    assert classifier._genie.contains(truth if n_classes > 2 else truth[1] - truth[0])

    assessment, proba = classifier.assess(new), softmax(new @ truth.T, axis=1)
    excess = proba.max(axis=1) - proba[np.arange(300), assessment.prediction]
    assert excess.max() > 0
    assert np.all(excess <= assessment.sharp_error_bound)
    assert np.all(assessment.sharp_error_bound <= assessment.error_bound)
    assert np.all(assessment.leakage <= assessment.fisher_bound)
    assert_allclose(assessment.error_bound, assessment.genie.sum(axis=1) - 1, atol=1e-12)


@pytest.mark.parametrize(("shape", "n_classes"), [("ball", 2), ("ellipsoid", 2), ("ball", 3)])
def test_these_regions_keep_the_plain_decision(shape, n_classes):
    X, y = sample(400, n_classes)
    plain = fitted(X, y, radius=0).predict(X)
    assert_array_equal(fitted(X, y, shape=shape).predict(X), plain)


@pytest.mark.parametrize("shape", SHAPES)
def test_radius_zero_is_the_plain_fit(shape):
    assessment = fitted(SMALL_X, SMALL_Y, shape=shape, radius=0).assess(SMALL_X)
    assert_allclose(
        assessment.proba[:, 1], expit(-0.11483995 + 1.16165249 * SMALL_X[:, 0]), atol=1e-8
    )
    assert_allclose(assessment.error_bound, 0, atol=1e-15)


@pytest.mark.parametrize("shape", ["ellipsoid", "likelihood"])
def test_units_do_not_matter(shape):
    X, y = sample(100, 3)
    other = X * [1e-6, 1e7] + [5e-6, 1e9]
    one, two = (fitted(rows, y, shape=shape).assess(rows[:5]) for rows in (X, other))
    assert_allclose(one.genie, two.genie, atol=1e-6)
    assert_allclose(one.fisher_bound, two.fisher_bound, atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_far_rows_and_a_row_that_no_parameter_moves(shape):
    classifier = fitted(SMALL_X, SMALL_Y, shape=shape, fit_intercept=False, delta=0.5)
    assessment = classifier.assess([[0], [1e4], [-1e9]])
    assert_allclose(assessment.genie, [[0.5, 0.5], [0, 1], [1, 0]], atol=1e-6)
    with pytest.raises(ValueError, match="too large"):
        classifier.assess([[1e300]])


def test_the_berry_esseen_constant_is_taken_off_delta():
    X, y = sample(400, 2)
    allowed = fitted(X, y, shape="ball", berry_esseen=0.6).assess(X[:3])
    assert_allclose(allowed.radius, fitted(X, y, shape="ball", delta=0.02).assess(X[:3]).radius)
    with pytest.raises(ValueError, match="more than 1600 training rows, but there are 400"):
        fitted(X, y, berry_esseen=2)


@pytest.mark.parametrize("shape", SHAPES)
def test_slices_threads_and_pickling_change_nothing(shape):
    X, y = sample(100, 3)
    frame = pd.DataFrame(X, columns=["a", "b"], index=np.arange(100) * 2)
    classifier = fitted(frame, y, shape=shape)
    whole = classifier.assess(frame[:9])
    with config_context(working_memory=0.005):
        sliced = pickle.loads(pickle.dumps(classifier)).set_params(n_jobs=2).assess(frame[:9])
    assert isinstance(sliced, RegionAssessment)
    pd.testing.assert_frame_equal(sliced.to_frame(), whole.to_frame(), atol=1e-5)
    assert list(whole.to_frame())[-3:] == ["error_bound", "sharp_error_bound", "fisher_bound"]


def test_leave_one_out_sizes_a_region_for_each_row():
    X, y = sample(30, 2)
    left_out = fitted(X, y, shape="ball", C=1).assess_loo()
    alone = fitted(X[:-1], y[:-1], shape="ball", C=1).assess(X[-1:])
    assert_allclose([left_out.radius[-1], left_out.regret[-1]], [*alone.radius, *alone.regret])


@pytest.mark.parametrize("shape", SHAPES)
def test_separated_or_singular_data_name_the_cause(shape):
    with pytest.raises(ValueError, match=r"separated.*finite C"):
        fitted(SMALL_X, SMALL_X[:, 0] > 0, shape=shape)
    X, y = sample(50, 2)
    redundant = np.c_[X, 2 * X[:, 1], np.ones(50)]
    with pytest.raises(ValueError, match=r"singular.*positions 1, 2, 3 are"):
        fitted(redundant, y, shape=shape)
    assert fitted(redundant, y, shape=shape, C=1).assess(redundant[:2]).converged.all()


@pytest.mark.parametrize(
    "options",
    [
        {"shape": "cube"},
        {"delta": 0},
        {"delta": 95},
        {"delta": np.nan},
        {"radius": -1},
        {"radius": np.inf},
        {"berry_esseen": np.nan},
        {"berry_esseen": 0.1, "radius": 1},
        {"C": 0},
        {"tol": 0},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fitted(SMALL_X, SMALL_Y, **options)


def test_a_region_has_no_train_weight_and_no_sets():
    with pytest.raises(ValueError, match="delta or radius"):
        PNMLClassifier(LogisticRegion(), train_weight=2).fit(SMALL_X, SMALL_Y)
    with pytest.raises(ValueError, match="no prediction sets"):
        fitted(SMALL_X, SMALL_Y).predict_set(SMALL_X)


def test_a_label_without_rows_is_never_the_prediction():
    X, y = sample(50, 2)

    def declared(shape):
        return PNMLClassifier(LogisticRegion(C=1, shape=shape), classes=[0, 1, 2]).fit(X, y)

    for shape in ("ball", "ellipsoid"):
        with pytest.raises(ValueError, match="label 2 has no training row"):
            declared(shape)
    found = declared("likelihood").assess(X[:5])
    assert found.converged.all()
    assert (found.prediction < 2).all()


def test_leave_one_out_says_that_the_separation_is_its_own():
    classifier = fitted(np.arange(8.0)[:, None], [0, 0, 0, 1, 0, 1, 1, 1])
    with pytest.raises(ValueError, match=r"not with one left out.*separated"):
        classifier.assess_loo()
