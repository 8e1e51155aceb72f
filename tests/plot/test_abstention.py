from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pnml import PNMLClassifier, PNMLRegressor
from pnml.plot import AbstentionDisplay

X = np.random.default_rng(0).normal(size=(60, 2))
Y = X[:, 0] + np.random.default_rng(1).normal(size=60)


def means_of_the_rest(losses, doubt):
    order = np.argsort(doubt, kind="stable")
    return np.array([np.mean(losses[order[:kept]]) for kept in range(len(order), 0, -1)])


@pytest.mark.parametrize("by", ["regret", "probability"])
def test_a_classifier_sets_its_most_doubtful_rows_aside(by):
    classifier = PNMLClassifier().fit(X[:20], Y[:20] > 0)
    display = AbstentionDisplay.from_estimator(classifier, X[20:], Y[20:] > 0, by=by)
    result = classifier.assess(X[20:])
    doubt = result.regret if by == "regret" else 1 - result.proba.max(axis=1)
    expected = means_of_the_rest(result.prediction != (Y[20:] > 0), doubt)
    assert_allclose(display.error, expected)
    assert_allclose(display.line_.get_xydata(), np.c_[np.arange(40) / 40, expected][:37])


def test_a_regressor_is_judged_by_root_mean_squared_error():
    regressor = PNMLRegressor().fit(X[:20], Y[:20])
    display = AbstentionDisplay.from_estimator(regressor, X[20:], Y[20:])
    result = regressor.assess(X[20:])
    assert_allclose(display.error**2, means_of_the_rest((result.mean - Y[20:]) ** 2, result.regret))
    with pytest.raises(ValueError, match="no probability"):
        AbstentionDisplay.from_estimator(regressor, X, Y, by="probability")


def test_ties_give_the_mean_over_every_order():
    wrong, doubt = np.array([1, 0, 0, 1, 0]), np.array([1, 1, 1, np.inf, np.inf])
    orders = map(list, permutations(range(5)))
    expected = np.mean([means_of_the_rest(wrong[order], doubt[order]) for order in orders], axis=0)
    assert_allclose(AbstentionDisplay.from_predictions(wrong, [0] * 5, doubt).error, expected)


@pytest.mark.parametrize(
    ("y", "prediction", "doubt", "message"),
    [
        ([0.5, 1.5], [0.4, 1.6], [0, 1], "regression=True"),
        ([0.5, 1.5], [0.5, 1.6], [0, 1], "regression=True"),
        (["0", "1"], [0, 1], [0, 1], "holds text"),
        ([0, 1], [0, 1], [0], "doubt has 1"),
        ([0, 1], [0, 1], [0, np.nan], "doubt contains NaN"),
    ],
)
def test_bad_input_is_named(y, prediction, doubt, message):
    with pytest.raises(ValueError, match=message):
        AbstentionDisplay.from_predictions(y, prediction, doubt)


def test_short_names_of_style_options_replace_the_defaults():
    assert AbstentionDisplay.from_predictions([0], [0], [0], lw=4).line_.get_linewidth() == 4
