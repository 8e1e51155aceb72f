from functools import partial
from itertools import product

import numpy as np
import pytest
import qif
from numpy.testing import assert_allclose
from scipy.special import rel_entr
from scipy.stats import binom
from sklearn.exceptions import ConvergenceWarning

from pnml import theory
from pnml.models import Threshold
from pnml.theory._bernoulli import coins, worst_regret
from tests.theory import brute_force
from tests.theory.brute_force import REFERENCE, random_table


def by_ones(capacity, n_train):
    return np.array([capacity.predict_proba(np.arange(n_train) < k) for k in range(n_train + 1)])


def bernoulli_regrets(proba, parameters):
    chances = binom.pmf(np.arange(len(proba)), len(proba) - 1, parameters[:, None])
    return (chances * rel_entr(coins(parameters), proba).sum(axis=2)).sum(axis=1)


@pytest.mark.parametrize("case", REFERENCE["batch_capacity_bernoulli"], ids=lambda case: case["N"])
def test_bernoulli_reference_values(case):
    n_train = case["N"] - 1
    found = theory.batch_capacity(n_train)
    assert found.converged
    assert found.upper - found.lower <= 1e-6 * found.lower
    assert max(found.lower, case["lower"]) <= min(found.upper, case["upper"]) + 1e-14
    if "q_one_given_k_ones" in case:
        assert_allclose(by_ones(found, n_train)[:, 1], case["q_one_given_k_ones"], atol=1e-4)
    for name, added in ("add_one_worst", 1), ("add_half_worst", 0.5):
        if name in case:
            ones = (np.arange(case["N"]) + added) / (n_train + 2 * added)
            worst = worst_regret(coins(ones)[:, 0], np.array([0.0, 1.0]), 1e-10)[0]
            assert worst == pytest.approx(case[name], abs=1e-8)


@pytest.mark.parametrize(("n_train", "tol"), [(2, 1e-6), (9, 0.1), (60, 1e-3), (60, 1e-7)])
def test_bernoulli_certificates_hold_between_grid_points(n_train, tol):
    found = theory.batch_capacity(n_train, tol=tol)
    proba = by_ones(found, n_train)
    assert found.prior @ bernoulli_regrets(proba, found.support) == pytest.approx(found.lower)
    worst = bernoulli_regrets(proba, np.sin(np.linspace(0, np.pi / 2, 8001)) ** 2).max()
    assert found.lower - 1e-9 <= worst <= found.upper + 1e-14


@pytest.mark.parametrize("seed", range(6))
def test_the_worst_regret_of_any_predictor_is_found_from_the_ends_alone(seed):
    rng = np.random.default_rng(seed)
    ones = (np.arange(12) + 0.1) / 11.2
    ones[rng.integers(2, 10)] = rng.choice([0.001, 0.999])  # a peak far from the ends
    proba = coins(ones)[:, 0]
    regrets = bernoulli_regrets(proba, np.linspace(0, 1, 20001))
    assert 0 < regrets.argmax() < 20000
    assert 0 <= worst_regret(proba, np.array([0.0, 1.0]), 1e-6)[0] - regrets.max() <= 2e-6


@pytest.mark.parametrize(
    ("table", "x"),
    [
        (random_table(0, (5, 1, 2)), [0, 0, 0, 0]),
        (random_table(1, (6, 3, 3)), [2, 0, 2, 1]),
        (random_table(2, (7, 2, 3), zeros=True), [0, 1, 1, 0]),
        (random_table(3, (4, 2, 2)), [1]),
        (random_table(4, (1, 2, 2)), [1, 0]),
        (random_table(5, (900, 2, 3), zeros=True), [0, 1, 0]),  # more than one working set
    ],
)
def test_finite_certificates_by_enumeration(table, x):
    found = theory.batch_capacity(len(x) - 1, model=theory.FiniteClass(table), X=x)
    mixture = partial(brute_force.bayes_mixture, table, found.prior, x)
    assert found.converged
    assert found.prior @ brute_force.expected_regrets(table, x, mixture) == pytest.approx(
        found.lower
    )
    worst = brute_force.expected_regrets(table, x, found.predict_proba).max()
    assert worst == pytest.approx(found.upper)
    assert worst - found.lower <= 1e-6 * found.lower + 1e-12


def test_random_features_by_enumeration():
    table, chances = random_table(6, (6, 3, 2), zeros=True), np.array([0.7, 0, 0.3])
    found = theory.batch_capacity(2, model=theory.FiniteClass(table), feature_proba=chances)
    regrets = np.zeros(6)
    for x in product([0, 2], repeat=3):
        predict = partial(found.predict_proba, X=x)
        regrets += chances[list(x)].prod() * brute_force.expected_regrets(table, x, predict)
        assert_allclose(predict([1, 0]), brute_force.bayes_mixture(table, found.prior, x, [1, 0]))
    assert_allclose([found.prior @ regrets, regrets.max()], [found.lower, found.upper])
    assert found.upper == pytest.approx(found.lower, rel=1e-6)


def test_a_fine_grid_of_coins_approaches_the_continuous_class():
    grid = theory.batch_capacity(9, model=theory.FiniteClass(coins(np.linspace(0, 1, 1001))))
    assert grid.lower == pytest.approx(0.04776905, rel=1e-5)


@pytest.mark.parametrize("case", REFERENCE["interval_capacity"])
def test_refined_interval_reference_values(case):
    interval = coins(np.linspace(case["a"], case["b"], 7))[:, 0]
    found = theory.refined_mixture(interval)
    assert_allclose([found.lower, found.upper], case["capacity"], atol=1e-10)
    assert_allclose(found.proba[1], case["q1"], atol=1e-9)
    assert_allclose(found.prior[-1], case["weight_on_b"], atol=1e-8)
    assert theory.nml(interval)[1] == pytest.approx(case["nml_q1"])
    assert theory.stochastic_complexity(interval) == pytest.approx(case["nml_regret"])


@pytest.mark.parametrize("seed", range(5))
def test_the_refined_mixture_has_the_shannon_capacity_of_qif(seed):
    channel = random_table(seed, (2 + seed, 4))
    found, bits = theory.refined_mixture(channel), qif.measure.shannon.add_capacity(channel)[0]
    assert found.upper == pytest.approx(bits * np.log(2), abs=1e-6)
    assert rel_entr(channel, found.proba).sum(axis=1).max() == pytest.approx(found.upper)


def test_a_tolerance_out_of_reach_warns_and_still_brackets():
    with pytest.warns(ConvergenceWarning, match="larger tol"):
        found = theory.batch_capacity(9, tol=1e-16)
    assert not found.converged
    assert 0.04776904 < found.lower <= found.upper < 0.04776906


FEATURED = theory.FiniteClass(random_table(0, (3, 10, 2)))


@pytest.mark.parametrize(
    ("n_train", "options", "message"),
    [
        (-1, {}, "at least 0"),
        (10**6, {}, "limit is 5,000"),
        (3, {"tol": 0}, "tol must be"),
        (1, {"X": [0, 0]}, "has no features"),
        (2, {"model": FEATURED}, "either X or feature_proba"),
        (2, {"model": FEATURED, "X": [0, 1]}, "needs 3"),
        (1, {"model": FEATURED, "X": [0, 10]}, "from 0 to 9"),
        (1, {"model": FEATURED, "feature_proba": [0.5, 0.5]}, r"shape \(10\)"),
        (99, {"model": FEATURED, "X": np.arange(100) % 10}, "too many"),
        (10**9, {"model": FEATURED, "feature_proba": np.full(10, 0.1)}, "too many"),
        (10**12, {"model": theory.FiniteClass(coins(np.array([0.1, 0.9])))}, "too many"),
    ],
)
def test_bad_problems_are_refused(n_train, options, message):
    with pytest.raises(ValueError, match=message):
        theory.batch_capacity(n_train, **options)


def test_other_models_are_refused():
    with pytest.raises(TypeError, match="FiniteClass"):
        theory.batch_capacity(2, model=Threshold(), X=[0, 1, 2])


def test_the_mixture_checks_its_training_set():
    with pytest.raises(ValueError, match="y has 2 labels, but 3"):
        theory.batch_capacity(3).predict_proba([0, 1])
    with pytest.raises(ValueError, match="feature_proba"):
        theory.batch_capacity(1).predict_proba([0], X=[0, 0])
