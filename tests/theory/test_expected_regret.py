import numpy as np
import pytest
from numpy.testing import assert_allclose

from pnml import PNMLClassifier, theory
from pnml.models import Multinomial
from pnml.theory._bernoulli import coins
from tests.theory import brute_force


@pytest.mark.parametrize(("n_classes", "zeros"), [(2, False), (3, True)])
def test_pnml_by_enumeration(n_classes, zeros):
    table, x = brute_force.random_table(1, (4, 3, n_classes), zeros=zeros), [2, 0, 2, 1, 0]
    learner = PNMLClassifier(theory.FiniteClass(table), classes=range(n_classes))
    expected = brute_force.expected_regrets(
        table, x, lambda y: learner.fit(x[:-1], list(y)).predict_proba(x[-1:])[0]
    )
    assert_allclose(theory.expected_regret(learner.model, x), expected)


@pytest.mark.parametrize("x", [[1], [1, 0, 1, 0, 0, 1]])
def test_the_capacity_is_the_worst_expected_regret_of_its_mixture(x):
    model = theory.FiniteClass(brute_force.random_table(2, (5, 2, 2)))
    capacity = theory.batch_capacity(len(x) - 1, model=model, X=x)
    regrets = theory.expected_regret(model, x, learner=lambda X, y, x: capacity.predict_proba(y))
    assert regrets.max() == pytest.approx(capacity.upper)
    assert capacity.prior @ regrets == pytest.approx(capacity.lower)


def test_the_plain_fit_has_infinite_regret_however_rare_its_bad_sample():
    model = theory.FiniteClass(coins(np.array([0, 0.5])))
    regrets = theory.expected_regret(
        model, np.zeros(1201), learner=lambda X, y, x: [1 - y.mean(), y.mean()]
    )
    assert regrets.tolist() == [0, np.inf]


def test_what_cannot_be_enumerated_is_refused():
    with pytest.raises(ValueError, match="limit for this class is 8,192"):
        theory.expected_regret(theory.FiniteClass(np.full((1, 20, 2), 0.5)), np.arange(15))
    with pytest.raises(TypeError, match="FiniteClass"):
        theory.expected_regret(Multinomial(), [0, 0])
