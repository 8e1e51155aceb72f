import numpy as np
import pytest
from numpy.testing import assert_allclose

from pnml import PNMLClassifier
from pnml.models import Multinomial
from tests.models.brute_force import share_within_slack


def assessed(counts, model, train_weight=1):
    y = np.repeat(np.arange(len(counts)), counts)
    classifier = PNMLClassifier(model, train_weight=train_weight, classes=range(len(counts)))
    return classifier.fit(np.zeros((len(y), 1)), y).assess([[0]])


@pytest.mark.parametrize(
    ("counts", "train_weight", "expected"),
    [
        ([3, 7], 0, [1 / 2, 1 / 2]),
        ([3, 7], 1, [4 / 12, 8 / 12]),
        ([3, 7], 2, [3.5 / 11, 7.5 / 11]),
        ([3, 7], np.inf, [0.3, 0.7]),
        ([0, 5], 1, [1 / 7, 6 / 7]),
        ([0, 5], np.inf, [0, 1]),
        ([0, 3, 3, 10], 1, [0.05, 0.2, 0.2, 0.55]),
    ],
)
def test_uniform_laplace_krichevsky_trofimov_and_frequencies(counts, train_weight, expected):
    assert_allclose(assessed(counts, Multinomial(), train_weight).proba[0], expected)


@pytest.mark.parametrize("counts", [[3, 7], [0, 5], [1, 2, 7], [1, 100_000]])
@pytest.mark.parametrize("slack", [1e-3, 0.1, 1.92, 12])
def test_slack_equals_root_finding(counts, slack):
    expected = [share_within_slack(count, sum(counts), slack) for count in counts]
    assert_allclose(assessed(counts, Multinomial(slack=slack)).genie[0], expected, atol=1e-11)


def test_slack_is_not_a_train_weight():
    genie = assessed([3, 7], Multinomial(slack=0.1)).genie[0]
    assert_allclose(genie, [0.36716234247280294, 0.7618617952590125], rtol=1e-12)
    assert_allclose((1 - genie) / (10 * genie - [3, 7]), [0.942, 0.385], atol=1e-3)
    with pytest.raises(ValueError, match="leave train_weight at 1"):
        assessed([3, 7], Multinomial(slack=0.1), train_weight=2)


def test_ends_of_slack():
    assert_allclose(assessed([3, 7], Multinomial(slack=0)).genie, [[0.3, 0.7]])
    assert_allclose(assessed([3, 7], Multinomial(slack=np.inf)).genie, 1)


@pytest.mark.parametrize("slack", [-1, np.nan, "1"])
def test_bad_slack(slack):
    with pytest.raises(ValueError, match="slack must be"):
        assessed([3, 7], Multinomial(slack=slack))
