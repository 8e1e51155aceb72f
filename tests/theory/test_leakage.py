from math import comb, lgamma, log, pi

import numpy as np
import pytest
import qif
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from pnml import theory
from tests.theory import brute_force
from tests.theory.brute_force import REFERENCE, random_table


@pytest.mark.parametrize("seed", range(12))
def test_maximal_leakage_is_the_multiplicative_bayes_capacity_of_qif(seed):
    channel = random_table(seed, (1 + seed, 2 + seed % 5), zeros=seed % 2)
    expected = log(qif.measure.bayes_vuln.mult_capacity(channel))
    assert theory.maximal_leakage(channel) == pytest.approx(expected, abs=1e-12)
    assert theory.stochastic_complexity(channel) == pytest.approx(expected, abs=1e-12)


def test_only_the_support_of_a_prior_matters():
    channel = random_table(0, (4, 3))
    # The worst secret makes the possible rows equally likely.
    expected = log(qif.measure.bayes_vuln.mult_leakage(np.array([0.5, 0, 0, 0.5]), channel))
    assert theory.maximal_leakage(channel, prior=[0.99, 0, 0, 0.01]) == pytest.approx(expected)
    assert expected < theory.maximal_leakage(channel) - 0.01


@pytest.mark.parametrize("seed", range(4))
def test_nml_solves_the_minimax_problem(seed):
    channel = random_table(seed, (5, 4), zeros=True)
    # The least total mass that covers every row, as a linear programme.
    cover = linprog(np.ones(4), A_ub=-np.tile(np.eye(4), (5, 1)), b_ub=-channel.ravel())
    assert_allclose(theory.nml(channel), cover.x / cover.fun, atol=1e-9)
    assert theory.stochastic_complexity(channel) == pytest.approx(log(cover.fun))


@pytest.mark.parametrize("case", REFERENCE["theorem1"])
def test_theorem_1_reference_values(case):
    found = theory.leakage_bounds(case["models"], truth=case["f"])
    assert found.decision == case["decision"]
    assert_allclose(
        [found.misfit, found.leakage, found.excess_error, found.error_bound],
        [case["delta"], case["leakage"], case["gap"], case["bound"]],
        atol=1e-12,
    )
    assert found.sharp_error_bound == pytest.approx(case["sharper_bound"], abs=1e-12)


def test_both_bounds_hold_on_random_classes():
    wrong_decisions = 0
    for seed in range(600):
        truth, *channel = random_table(seed, (2 + seed % 4, 2 + seed % 3), zeros=seed % 5 == 0)
        found = theory.leakage_bounds(channel, truth=truth)
        assert found.decision == theory.nml(channel).argmax()
        assert found.excess_error == pytest.approx(truth.max() - truth[found.decision])
        assert found.excess_error <= found.sharp_error_bound + 1e-12 <= found.error_bound + 1e-12
        wrong_decisions += found.excess_error > 0
    assert wrong_decisions > 100


def test_a_truth_that_no_row_allows_has_no_bound():
    found = theory.leakage_bounds([[1, 0], [0, 1]], truth=[0.5, 0.5])
    assert found.misfit == found.error_bound == found.sharp_error_bound == np.inf


def test_without_a_truth_the_class_is_taken_to_hold_it():
    found = theory.leakage_bounds([[0.8, 0.2], [0.4, 0.6]])
    assert (found.misfit, found.excess_error) == (0, None)
    assert_allclose([found.error_bound, found.sharp_error_bound], [0.4, 0.2])


@pytest.mark.parametrize(("n", "size"), [(0, 3), (1, 5), (4, 1), (9, 2), (6, 3), (4, 6)])
def test_multinomial_complexity_by_enumeration(n, size):
    total = sum(map(brute_force.multinomial_likelihood, brute_force.labellings(n, size)))
    assert theory.multinomial_complexity(n, n_classes=size) == pytest.approx(log(total), abs=1e-12)


def test_multinomial_complexity_in_whole_numbers():
    n = 300
    two = sum(comb(n, k) * k**k * (n - k) ** (n - k) for k in range(n + 1)) / n**n
    # Kontkanen and Myllymaki's recurrence in the size of the alphabet.
    totals = [1.0, two]
    for size in range(1, 39):
        totals.append(totals[-1] + n / size * totals[-2])
    found = [theory.multinomial_complexity(n, n_classes=size) for size in range(1, 41)]
    assert_allclose(found, np.log(totals), atol=1e-11)


@pytest.mark.parametrize("size", [2, 5])
def test_multinomial_complexity_approaches_rissanens_formula(size):
    n = 10**11  # several blocks of terms
    expected = (size - 1) / 2 * log(n / 2) + log(pi) / 2 - lgamma(size / 2)
    assert theory.multinomial_complexity(n, n_classes=size) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        ([0.5, 0.5], r"shape \(hypotheses, \w+\)"),
        (np.empty((0, 2)), "shape"),
        ([[0.9, 0.1], [0.5, 0.6]], r"channel\[1\] sums to 1.1"),
        ([[1.5, -0.5]], "negative"),
        ([[np.nan, 1]], "missing"),
        ([[np.inf, 0]], "sums to inf"),
    ],
)
@pytest.mark.parametrize(
    "function", [theory.nml, theory.maximal_leakage, theory.leakage_bounds, theory.refined_mixture]
)
def test_what_is_not_a_channel_is_refused(function, channel, message):
    with pytest.raises(ValueError, match=message):
        function(channel)


@pytest.mark.parametrize("n", [-1, 2.5, True, "3"])
def test_a_length_must_be_a_whole_number(n):
    with pytest.raises(ValueError, match="n_symbols must be a whole number"):
        theory.multinomial_complexity(n)


@pytest.mark.parametrize("seed", range(4))
def test_worst_case_regret_by_its_definition(seed):
    channel, proba = random_table(seed, (5, 4), zeros=True), random_table(seed + 9, (4,))
    expected = max(log(p / q) for row in channel for p, q in zip(row, proba, strict=True) if p)
    assert theory.worst_case_regret(channel, proba) == pytest.approx(expected)
    least = theory.worst_case_regret(channel, theory.nml(channel))
    assert least == pytest.approx(theory.stochastic_complexity(channel))


def test_ruling_out_a_possible_outcome_has_infinite_regret():
    assert theory.worst_case_regret([[0.5, 0.5, 0]], [1, 0, 0]) == np.inf
    assert theory.worst_case_regret([[0.5, 0.5, 0]], [0.5, 0.5, 0]) == 0


@pytest.mark.parametrize("case", REFERENCE["theorem1"])
def test_eq_16_reference_values(case):
    redundancy = theory.worst_case_regret([case["f"]], theory.nml(case["models"]))
    assert np.expm1(redundancy) == pytest.approx(case["bound_eq16"], abs=1e-12)
