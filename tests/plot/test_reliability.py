import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

from pnml import PNMLClassifier, PNMLRegressor
from pnml.plot import ReliabilityDisplay

P = np.random.default_rng(0).random(200)
Y = np.where(np.random.default_rng(1).random(200) < P**2, "yes", "no")
PROBA = np.c_[1 - P, P]


def test_two_classes_agree_with_scikit_learn_and_scipy():
    display = ReliabilityDisplay.from_predictions(Y, PROBA, n_bins=8)
    observed, stated = calibration_curve(Y == "yes", P, n_bins=8, strategy="quantile")
    assert_allclose(display.errorbar_.lines[0].get_xydata(), np.c_[stated, observed])
    bars = np.array(display.errorbar_.lines[2][0].get_segments())[:, :, 1]
    exact = [binomtest(round(25 * share), 25).proportion_ci() for share in observed]
    assert_allclose(bars, exact, atol=1e-9)
    assert display.ax_.get_xlabel() == "Stated probability of “yes”"


def test_the_other_label_gives_the_mirror_image():
    yes = ReliabilityDisplay.from_predictions(Y, PROBA)
    no = ReliabilityDisplay.from_predictions(Y, PROBA, pos_label="no")
    swapped = ReliabilityDisplay.from_predictions(Y, PROBA[:, ::-1], classes=["yes", "no"])
    assert_allclose(no.observed, 1 - yes.observed[::-1])
    assert_allclose(swapped.observed, no.observed)


def test_many_classes_judge_the_prediction_and_methods_share_axes():
    X, y = load_iris(return_X_y=True)
    classifier = PNMLClassifier().fit(X[::5], y[::5])
    display = ReliabilityDisplay.from_estimator(classifier, X, y, name="pNML")
    assert_allclose(display.observed @ display.counts / 150, classifier.score(X, y))
    assert_allclose(display.stated @ display.counts, classifier.predict_proba(X).max(axis=1).sum())
    ReliabilityDisplay.from_estimator(GaussianNB().fit(X, y), X, y, name="Bayes", ax=display.ax_)
    assert display.ax_.get_legend_handles_labels()[1] == ["Perfect agreement", "pNML", "Bayes"]


def test_equal_probabilities_stay_together():
    proba = [[0.8, 0.2]] * 9 + [[0.0, 1.0]]
    display = ReliabilityDisplay.from_predictions([0] * 6 + [1] * 4, proba, n_bins=5)
    assert_array_equal(display.counts, [9, 1])
    assert_allclose(display.observed, [1 / 3, 1])


@pytest.mark.parametrize(
    ("y", "proba", "options", "message"),
    [
        (Y, P, {}, "a column for each class"),
        (Y, 2 * PROBA, {}, "sum to one"),
        (Y, PROBA, {"pos_label": "maybe"}, "'maybe' is not among"),
        (Y, PROBA, {"classes": [0, 1]}, "not among"),
        (Y, PROBA, {"n_bins": 0}, "n_bins"),
        (["no", None], PROBA[:2], {}, "missing labels"),
    ],
)
def test_bad_input_is_named(y, proba, options, message):
    with pytest.raises(ValueError, match=message):
        ReliabilityDisplay.from_predictions(y, proba, **options)


def test_a_regressor_is_refused():
    with pytest.raises(TypeError, match="no probabilities"):
        ReliabilityDisplay.from_estimator(PNMLRegressor(), PROBA, P)
