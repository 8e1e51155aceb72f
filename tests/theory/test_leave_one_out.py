from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import entr
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from pnml import PNMLClassifier, theory
from pnml.models import Isotonic, Logistic, LogisticRegion, Multinomial, Threshold
from tests.theory import brute_force
from tests.theory.brute_force import REFERENCE, labellings, random_table


def finite(table, x):
    return theory.FiniteClass(table), x, table.shape[2], brute_force.table_likelihood, (table, x)


def barrier(x, size=2):
    return Threshold(), x, size, brute_force.barrier_likelihood, (x,)


def isotonic_likelihood(x, y):
    ones = IsotonicRegression().fit_transform(x, y)
    return np.where(y, ones, 1 - ones).prod()


PROBLEMS = {
    "one point": barrier([5]),
    "barrier": barrier([3, 1, 4, 2]),
    "barrier with repeats": barrier([2, 1, 2, 2]),
    "barrier with three labels": barrier([1, 2, 3], 3),
    "multinomial": (Multinomial(), [0, 1, 2], 3, brute_force.multinomial_likelihood, ()),
    "isotonic": (Isotonic(), [1, 3, 2], 2, isotonic_likelihood, ([1, 3, 2],)),
    "table": finite(random_table(0, (4, 3, 3)), [2, 0, 1]),
    "table with zeros": finite(random_table(3, (3, 3, 2), zeros=True), [0, 1, 2, 1]),
}


@pytest.fixture(params=PROBLEMS)
def problem(request):
    """A model, its points, and the best likelihood of each labelling, with an axis per point."""
    model, x, size, likelihood, arguments = PROBLEMS[request.param]
    table = [likelihood(*arguments, y) for y in labellings(len(x), size)]
    return model, x, np.reshape(table, (size,) * len(x))


def possible(likelihoods):
    return list(map(tuple, np.argwhere(likelihoods > 0)))


def test_minimax_agrees_with_a_general_optimiser(problem):
    model, x, likelihoods = problem
    found = theory.loo_minimax(model, x, n_classes=len(likelihoods))
    assert found.converged
    assert 0 <= found.upper - found.lower <= 1e-9
    assert found.upper == pytest.approx(brute_force.loo_minimax(likelihoods), abs=1e-6)


@pytest.mark.parametrize("tol", [0.03, 1e-9])
def test_the_learner_and_the_prior_prove_the_bounds(problem, tol):
    model, x, likelihoods = problem
    found = theory.loo_minimax(model, x, n_classes=len(likelihoods), tol=tol)
    regrets = [
        brute_force.loo_regret(likelihoods[y], found.predict_proba(y), y)
        for y in possible(likelihoods)
    ]
    assert max(regrets) == pytest.approx(found.upper, abs=1e-12)
    if (prior := found.prior) is not None:
        entropies = sum(entr(prior).sum() - entr(prior.sum(axis=t)).sum() for t in range(len(x)))
        fit = sum(prior[y] * np.log(likelihoods[y]) for y in possible(likelihoods))
        assert (fit + entropies) / len(x) == pytest.approx(found.lower, abs=1e-12)


def test_learners_do_not_see_the_label_that_they_predict(problem):
    model, x, likelihoods = problem
    size = len(likelihoods)
    best = theory.loo_minimax(model, x, n_classes=size).predict_proba
    for learner in best, lambda y: theory.sequence_nml(model, x, y, n_classes=size):
        y = np.array(possible(likelihoods)[-1])
        assert_allclose(learner(y).sum(axis=1), 1)
        for t in range(len(x)):
            changed = (y + (np.arange(len(x)) == t)) % size
            assert_allclose(learner(changed)[t], learner(y)[t])


def test_sequence_nml_meets_its_bound(problem):
    model, x, likelihoods = problem
    size = len(likelihoods)
    bound = theory.sequence_nml_bound(model, x, n_classes=size)
    assert bound == pytest.approx(np.log(likelihoods.sum()) / len(x))
    for y in possible(likelihoods):
        proba = theory.sequence_nml(model, x, y, n_classes=size)
        regret = theory.loo_regret(model, x, y, learner=proba, n_classes=size)
        assert regret == pytest.approx(brute_force.loo_regret(likelihoods[y], proba, y))
        assert regret == pytest.approx(bound) if len(set(x)) == len(x) else regret < bound + 1e-12


def test_sequence_nml_averages_over_the_orders_of_equal_points():
    x, y = np.array([2, 1, 2, 2, 3]), np.array([1, 0, 0, 1, 1])
    joint = [brute_force.barrier_likelihood(np.sort(x), labels) for labels in labellings(5)]
    joint, expected = np.reshape(joint, (2,) * 5), np.zeros((5, 2))
    for middle in permutations([0, 2, 3]):
        order = [1, *middle, 4]
        for place, point in enumerate(order):
            masses = joint[tuple(y[order[:place]])].reshape(2, -1).sum(axis=1)
            expected[point] += masses / masses.sum() / 6
    assert_allclose(theory.sequence_nml(Threshold(), x, y), expected)


def test_the_pnml_bound_is_the_worst_mean_regret_of_real_refits(problem):
    model, x, likelihoods = problem
    size, means = len(likelihoods), []
    if len(x) == 1:
        assert theory.pnml_bound(model, x, [1]) == pytest.approx(np.log(2))
        return
    for y in possible(likelihoods):
        learner = PNMLClassifier(model, classes=range(size))
        regrets = [
            learner.fit(np.delete(x, t)[:, None], np.delete(y, t)).assess([[x[t]]]).regret[0]
            for t in range(len(x))
        ]
        means.append(np.mean(regrets))
        assert theory.pnml_bound(model, x, y, n_classes=size) == pytest.approx(means[-1])
        assert theory.loo_regret(model, x, y, n_classes=size) <= means[-1] + 1e-12
    assert theory.pnml_bound(model, x, n_classes=size) == pytest.approx(max(means))


@pytest.mark.parametrize("case", REFERENCE["loo_barrier"], ids=lambda case: str(case["x"]))
def test_barrier_reference_values(case):
    model, x, worst = Threshold(), case["x"], case["a_labelling_attaining_max14"]
    found = theory.loo_minimax(model, x)
    assert max(found.lower, case["lower"]) <= min(found.upper, case["upper"]) + 1e-14
    assert_allclose(
        [theory.sequence_nml_bound(model, x), theory.pnml_bound(model, x)],
        [case["bound13"], case["max14"]],
    )
    assert theory.loo_regret(model, x, worst) == pytest.approx(case["pnml_worst_loo_regret"])


@pytest.mark.parametrize("case", REFERENCE["loo_barrier_optimal_learner"])
def test_the_optimal_learner_reference_values(case):
    found = theory.loo_minimax(Threshold(), case["x"])
    own = [found.predict_proba(y)[np.arange(len(y)), y] for y in case["labellings"]]
    assert_allclose(own, case["q_of_own_label"], atol=1e-5)


def test_multinomial_reference_values():
    for case in REFERENCE["loo_multinomial"]:
        arguments = {"model": Multinomial(), "X": np.zeros(case["n"]), "n_classes": case["K"]}
        found = theory.loo_minimax(**arguments)
        assert_allclose([found.lower, found.upper], case["minimax"])
        assert theory.sequence_nml_bound(**arguments) == pytest.approx(case["bound13"])
        assert theory.pnml_bound(**arguments) == pytest.approx(case["max14"])


def test_the_iteration_finds_the_multinomial_closed_form():
    found = theory.loo_minimax(Threshold(), np.zeros(5), n_classes=3)  # nowhere to cut
    assert found.upper == pytest.approx(np.log(7 / 5), abs=2e-9)


def test_twelve_points_close_to_the_default_gap():
    found = theory.loo_minimax(Threshold(), np.arange(12), max_iter=300)
    assert found.upper - found.lower <= 1e-9


def test_eq_14_reference_value():
    [case] = REFERENCE["eq14"]
    assert theory.pnml_bound(Threshold(), case["x"], case["y"]) == pytest.approx(case["left"])


@pytest.mark.parametrize("case", REFERENCE["loo_barrier_pnml_does_not_vanish"])
def test_pnml_regret_does_not_vanish_on_two_tied_cuts(case):
    x, y = np.arange(case["n"]), np.repeat([0, 1, 1, 0], case["n"] // 4)
    assert theory.pnml_bound(Threshold(), x, y) == pytest.approx(case["eq14"])
    assert theory.loo_regret(Threshold(), x, y) == pytest.approx(case["pnml_loo_regret"])


def test_a_learner_may_be_a_classifier_or_a_function():
    x, y = np.arange(5), [0, 1, 1, 2, 0]
    expected = theory.loo_regret(Multinomial(), x, y)
    assert expected == pytest.approx(np.log(7 / 5))

    def add_one(X_train, y_train, x):
        return (np.bincount(y_train, minlength=3) + 1) / 7

    for learner in add_one, PNMLClassifier(Multinomial()):
        assert theory.loo_regret(Multinomial(), x, y, learner=learner) == pytest.approx(expected)
    # Plain frequencies rule out the label that occurs once.
    assert theory.loo_regret(Multinomial(), x, y, learner=DummyClassifier()) == np.inf


def test_eq_4_differs_from_eq_5_for_a_learner_that_heeds_order():
    def repeat_the_last(X_train, y_train, x):
        return [0.2, 0.8] if y_train[-1] else [0.8, 0.2]

    arguments = {"model": Multinomial(), "X": range(4), "y": [0, 0, 1, 1]}
    in_order = theory.loo_regret(**arguments, learner=repeat_the_last)
    permuted = theory.loo_regret(**arguments, learner=repeat_the_last, all_orders=True)
    assert in_order == pytest.approx(np.log(0.5) - np.log([0.2, 0.2, 0.8, 0.8]).mean())
    assert permuted == pytest.approx(np.log(0.5) - np.log([0.2, 0.2, 0.8]).mean())


def test_a_penalised_model_is_judged_against_its_own_fit():
    X, y = np.array([[-1.5], [-0.5], [0.2], [1.0], [2.0]]), np.array([0, 1, 0, 1, 1])
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    fitted = peer.fit(X, y).predict_proba(X)[np.arange(5), y]
    uniform = np.full((5, 2), 0.5)
    for model in Logistic(), peer:
        found = theory.loo_regret(model, X, y, learner=uniform)
        assert found == pytest.approx(np.log(2 * fitted).mean(), abs=1e-7)


def test_logistic_minimax_lies_under_both_bounds():
    model, x = Logistic(tol=1e-8), [-1.5, -0.5, 0.2, 1.0]
    value = theory.loo_minimax(model, x).upper
    assert 0.2 < value <= min(theory.sequence_nml_bound(model, x), theory.pnml_bound(model, x))
    worst = max(theory.pnml_bound(model, x, y) for y in labellings(4))
    assert theory.pnml_bound(model, x) == pytest.approx(worst, abs=1e-6)


def test_an_early_stop_warns_and_still_brackets():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        found = theory.loo_minimax(Threshold(), np.arange(6), max_iter=2)
    assert not found.converged
    assert found.lower < 0.4223573 < found.upper


@pytest.mark.parametrize(
    "function", [theory.loo_minimax, theory.sequence_nml_bound, theory.pnml_bound]
)
@pytest.mark.parametrize(
    ("model", "x", "message"),
    [
        (Threshold(), np.arange(19), "which is 18 points"),
        (Threshold(), np.arange(10**5), "too many"),
        (Isotonic(), np.arange(14), "which is 13 points"),
        (Threshold(), [1, np.nan], "NaN"),
        (Threshold(), [], "0 sample"),
        (Threshold(), np.eye(3), "column"),
        (LogisticRegion(), [1, 2], "set of fits"),
        (Logistic(C=np.inf), [1, 2, 3], "could not be fitted to labels"),
        (theory.FiniteClass([[[0.5, 0.5]]]), [0, 1], "from 0 to 0"),
    ],
)
def test_what_cannot_be_solved_is_refused(function, model, x, message):
    with pytest.raises(ValueError, match=message):
        function(model, x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": [0, 1]}, "y has 2 labels, but 3"),
        ({"y": ["a", "b", "a"]}, "whole numbers"),
        ({"y": [1, 2, 1]}, "count from 0.*n_classes"),
        ({"y": [0, 0.5, 1]}, "holds 0.5"),
        ({"y": [0, 2, 1], "n_classes": 2}, "from 0 to 1"),
        ({"learner": lambda X, y, x: [0.5, 0.6]}, "prediction sums to 1.1"),
        ({"learner": np.ones((2, 2)) / 2}, r"shape \(3, 2\)"),
        ({"X": range(9), "y": [0] * 9, "all_orders": True}, "limit is 8"),
        ({"model": theory.FiniteClass([[[1, 0]] * 3])}, "probability 0"),
    ],
)
def test_bad_arguments_to_loo_regret(options, message):
    with pytest.raises(ValueError, match=message):
        theory.loo_regret(**{"model": Threshold(), "X": [0, 1, 2], "y": [0, 1, 0]} | options)
