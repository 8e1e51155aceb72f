import numpy as np
import pytest
from numpy.testing import assert_allclose

from pnml import PNMLClassifier
from pnml.theory import FiniteClass
from tests.theory.brute_force import REFERENCE, random_table


@pytest.mark.parametrize("train_weight", [0, 0.3, 1, 4])
@pytest.mark.parametrize("zeros", [False, True])
def test_the_genie_by_trying_every_hypothesis(train_weight, zeros):
    table, x, weights = random_table(1, (12, 3, 3), zeros=zeros), [0, 2, 2], np.array([1, 2, 0.5])
    y = table[0, x].argmax(axis=1)
    likelihoods = (table[:, x, y] ** weights).prod(axis=1) ** train_weight
    best = (likelihoods[:, None, None] * table).argmax(axis=0)
    expected = np.take_along_axis(table, best[None], axis=0)[0]
    learner = PNMLClassifier(FiniteClass(table), train_weight=train_weight, classes=[0, 1, 2])
    assert_allclose(learner.fit(x, y, weights).assess([0, 1, 2]).genie, expected)


def test_a_label_that_the_training_data_rule_out_gets_nothing():
    learner = PNMLClassifier(FiniteClass([[[1, 0]], [[0, 1]]]), classes=[0, 1])
    assert_allclose(learner.fit([0], [0]).assess([0]).genie, [[1, 0]])


def test_the_plain_fit_averages_ties():
    model = FiniteClass([[[0.3, 0.7]], [[0.7, 0.3]], [[0.9, 0.1]]])
    learner = PNMLClassifier(model, train_weight=np.inf).fit([0, 0], [0, 1])
    assert_allclose(learner.assess([0]).genie, [[0.5, 0.5]])


def test_the_counterexample_to_the_argument_for_eq_9():
    [case] = REFERENCE["eq9_counterexample"]
    trained = [[chance, 1 - chance, 0] for chance in case["train_likelihood"]]
    model = FiniteClass(np.stack([trained, case["p_test"]], axis=1))
    found = PNMLClassifier(model, classes=[0, 1, 2]).fit([0], [0]).assess([1])
    assert_allclose(found.genie[0], case["genie"])
    assert_allclose(found.regret, case["regret"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[0.5, 0.5]], "hypotheses, feature values, labels"),
        ([[[0.2, 0.3, 0.5]]], "table has 3 labels"),
        ([[[1, 0]]], "probability 0"),
    ],
)
def test_a_table_must_suit_the_data(table, message):
    with pytest.raises(ValueError, match=message):
        PNMLClassifier(FiniteClass(table)).fit([0, 0], [0, 1])
