"""`Logistic` against refits done one at a time."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from pnml import PNMLClassifier
from pnml.models import Logistic
from tests import logistic_oracle as oracle

pytestmark = pytest.mark.filterwarnings("ignore:Regret is saturated")


def shuffled(load, n_train, n_new):
    X, y = load(return_X_y=True)
    order = np.random.default_rng(1).permutation(len(y))
    X, y = scale(X)[order], y[order]
    return X[:n_train], y[:n_train], X[n_train : n_train + n_new]


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_the_oracle_is_scikit_learns_refit(load):
    X, y, new = shuffled(load, 100, 1)
    genie = oracle.genie(X, y, new, C=3.0, train_weight=2.0)[0]
    for label, found in enumerate(genie):
        refit = LogisticRegression(C=3.0, solver="newton-cholesky", tol=1e-12)
        refit.fit(np.vstack([X, new]), np.r_[y, label], np.r_[np.ones(len(y)), 0.5])
        assert found == pytest.approx(refit.predict_proba(new)[0, label], abs=1e-8)


@pytest.mark.parametrize("seed", range(60))
def test_awkward_problems_are_within_tol(seed):
    X, y, new, options = oracle.awkward_problem(seed)
    classifier = PNMLClassifier(Logistic(options["C"]), train_weight=options["train_weight"])
    classifier.fit(X, y, options["weights"])
    rows = [0, y.max(), len(y) - 1]
    with np.errstate(all="ignore"):
        expected = oracle.genie(X, y, new, **options), oracle.left_out_genie(X, y, rows, **options)
    np.testing.assert_allclose(classifier.assess(new).genie, expected[0], atol=1e-4, rtol=0)
    np.testing.assert_allclose(classifier.assess_loo().genie[rows], expected[1], atol=1e-4, rtol=0)


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-7])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_real_tables_are_within_any_tol(load, tol):
    X, y, new = shuffled(load, 170, 8)
    genie = PNMLClassifier(Logistic(tol=tol)).fit(X, y).assess(new).genie
    np.testing.assert_allclose(genie, oracle.genie(X, y, new, C=1.0), atol=tol, rtol=0)


@pytest.mark.parametrize("C", [1e-4, 1.0, 1e6])
def test_unscaled_nearly_separable_columns(C):
    X, y = load_breast_cancer(return_X_y=True)
    X, y, new = X[::3], y[::3], X[1:40:10]
    genie = PNMLClassifier(Logistic(C)).fit(X, y).assess(new).genie
    np.testing.assert_allclose(genie, oracle.genie(X, y, new, C=C), atol=1e-4, rtol=0)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_tiny_regret_is_right_to_one_percent(n_classes):
    X, y = make_classification(20_004, 6, n_informative=4, n_classes=n_classes, random_state=0)
    regret = PNMLClassifier().fit(X[4:], y[4:]).assess(X[:4]).regret
    expected = np.log(oracle.genie(X[4:], y[4:], X[:4], C=1.0).sum(axis=1))
    assert expected.max() < 2e-3
    np.testing.assert_allclose(regret, expected, rtol=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_without_an_intercept(seed):
    X, y, new, _ = oracle.awkward_problem(seed)
    new = np.vstack([new[:2], np.zeros(X.shape[1])])
    genie = PNMLClassifier(Logistic(fit_intercept=False)).fit(X, y).assess(new).genie
    expected = oracle.genie(X, y, new, C=1.0, intercept=False)
    np.testing.assert_allclose(genie, expected, atol=1e-4, rtol=0)


def test_infinite_train_weight_is_the_plain_fit():
    X, y, new = shuffled(load_wine, 40, 10)
    classifier = PNMLClassifier(train_weight=np.inf).fit(X, y)
    plain = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    assessment = classifier.assess(new)
    np.testing.assert_allclose(assessment.proba, plain.fit(X, y).predict_proba(new), atol=1e-9)
    np.testing.assert_allclose(assessment.regret, 0, atol=1e-12)
    without_first = plain.fit(X[1:], y[1:]).predict_proba(X[:1])[0]
    np.testing.assert_allclose(classifier.assess_loo().proba[0], without_first, atol=1e-4)


def test_zero_train_weight_is_the_limit_of_small_ones():
    X, y, new = shuffled(load_wine, 40, 3)
    limit = PNMLClassifier(train_weight=0).fit(X, y).assess(new)
    np.testing.assert_allclose(limit.regret, np.log(3))
    near = PNMLClassifier(train_weight=1e-8).fit(X, y).assess(new)
    np.testing.assert_allclose(near.genie, limit.genie, atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_no_penalty(n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((63, 3)) * [1e-3, 1, 1e4], rng.integers(n_classes, size=60)
    genie = PNMLClassifier(Logistic(np.inf)).fit(X[:60], y).assess(X[60:]).genie
    np.testing.assert_allclose(genie, oracle.genie(X[:60], y, X[60:], C=np.inf), atol=1e-4, rtol=0)


def test_with_no_penalty_a_new_direction_fits_any_label():
    X = np.column_stack([np.arange(8.0), np.zeros(8)])
    classifier = PNMLClassifier(Logistic(np.inf)).fit(X, [0, 0, 1, 0, 1, 0, 1, 1])
    inside, outside = classifier.assess([[3.0, 0.0], [3.0, 0.01]]).regret
    assert inside < 0.2
    assert outside == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (range(8), [0, 0, 0, 0, 1, 1, 1, 1]),
        ([0, 0, 0, 0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 0, 0, 1, 1, 1]),
        (range(8), [0, 1, 0, 1, 0, 1, 2, 2]),
    ],
    ids=["complete", "quasi", "one class of three"],
)
def test_separation_without_a_penalty_names_the_remedy(x, y):
    with pytest.raises(ValueError, match=r"separated.*finite C"):
        PNMLClassifier(Logistic(np.inf)).fit(np.c_[list(x)], y)


@pytest.mark.parametrize("size", [1e12, 1e150, 1e308])
def test_an_absurd_row_has_the_largest_regret(size):
    X, y, new = shuffled(load_wine, 40, 2)
    new[0] = size
    regret = PNMLClassifier().fit(X, y).assess(new).regret
    assert regret[0] == pytest.approx(np.log(3), abs=1e-4)
    assert regret[1] == pytest.approx(np.log(oracle.genie(X, y, new[1:], C=1.0).sum()), abs=3e-4)


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_sets_equal_full_conformal_by_brute_force(load, per_class):
    X, y, new = shuffled(load, 165, 12)
    p_values = oracle.p_values(X, y, new, C=1.0, per_class=per_class)
    classifier = PNMLClassifier().fit(X, y)
    for level in 0.503, 0.803, 0.953:
        sets = classifier.predict_set(new, confidence_level=level, per_class=per_class)
        np.testing.assert_array_equal(sets, p_values > 1 - level)


def test_sets_count_tied_rows():
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(40, 2)).astype(float), rng.integers(3, size=40)
    new = np.unique(X, axis=0)
    p_values, classifier = oracle.p_values(X, y, new, C=1.0), PNMLClassifier().fit(X, y)
    for level in 0.3, 0.5, 0.7, 0.9:
        sets = classifier.predict_set(new, confidence_level=level)
        np.testing.assert_array_equal(sets, p_values > 1 - level)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"C": 0}, "C must"), ({"C": np.nan}, "C must"), ({"C": "1"}, "C must"), ({"tol": 0}, "tol")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        PNMLClassifier(Logistic(**options)).fit([[0.0], [1.0]], [0, 1])


@pytest.mark.parametrize("tol", [1e-4, 1e-8])
@pytest.mark.parametrize("seed", [1197, 1203, 1655])
def test_leaving_out_the_only_row_of_a_class(seed, tol):
    X, y, _, options = oracle.awkward_problem(seed)
    assert np.count_nonzero(y == y[1]) == 1
    model = Logistic(options["C"], tol=tol)
    classifier = PNMLClassifier(model, train_weight=options["train_weight"])
    found = classifier.fit(X, y, options["weights"]).assess_loo()
    expected = oracle.left_out_genie(X, y, [1], **options)[0]
    np.testing.assert_allclose(found.genie[1], expected, atol=max(tol, 1e-7), rtol=0)
    assert found.regret[1] == pytest.approx(np.log(expected.sum()), rel=0.01)


def nearly_separated(seed):
    """A handful of rows under a weak penalty, where iterates wander far before they settle."""
    rng = np.random.default_rng(seed)
    n_rows, width, n_classes = rng.choice([8, 12, 25]), rng.choice([1, 2, 3]), rng.choice([2, 3, 4])
    X = rng.normal(size=(n_rows + 10, width))
    logits = X @ rng.normal(size=(width, n_classes)) * rng.choice([0.3, 2, 50])
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)[:n_rows]
    y[:n_classes] = range(n_classes)
    X *= 10 ** rng.uniform(-2, 3, width)
    return X[:n_rows], y, X[n_rows:], 10.0 ** rng.choice([0, 2, 4, 6])


@pytest.mark.parametrize("seed", [389, 667, 804])
def test_a_wandering_iterate_does_not_pass_as_converged(seed):
    X, y, new, C = nearly_separated(seed)
    classifier = PNMLClassifier(Logistic(C)).fit(X, y)
    expected = oracle.genie(X, y, new[:3], C=C)
    np.testing.assert_allclose(classifier.assess(new).genie[:3], expected, atol=1e-4, rtol=0)
    expected = oracle.left_out_genie(X, y, [5], C=C)
    np.testing.assert_allclose(classifier.assess_loo().genie[[5]], expected, atol=1e-4, rtol=0)
