"""Values worked out apart from this package, by exact fractions, enumeration and root finding."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import xlogy

from pnml import PNMLClassifier, TwiceUniversalClassifier
from pnml.models import Genie, Isotonic, Model, Multinomial, Refits, Threshold

VALUES = json.loads(Path(__file__).with_name("reference_values.json").read_text())


def cases(name):
    return pytest.mark.parametrize("case", VALUES[name])


def given_counts(counts, model, train_weight=1):
    """One row's assessment. Leaving that row out is the only way to have no training rows."""
    y = np.append(np.repeat(np.arange(len(counts)), counts), 0)
    fitted = PNMLClassifier(model, train_weight=train_weight, classes=range(len(counts)))
    found = fitted.fit(np.zeros((len(y), 1)), y).assess_loo()
    return [*found.genie[-1], found.regret[-1]]


@cases("multinomial")
def test_multinomial(case):
    found = given_counts(case["counts"], Multinomial(), case["lam"])
    assert_allclose(found, [*case["genie"], case["regret"]], rtol=1e-12)


@cases("slack")
def test_multinomial_within_a_slack(case):
    found = given_counts(case["counts"], Multinomial(slack=case["r"]))
    assert_allclose(found, [*case["genie"], case["regret"]], rtol=1e-9)


@cases("threshold")
def test_threshold(case):
    found = PNMLClassifier(Threshold()).fit(case["x"], case["y"]).assess(case["new"])
    expected = [[float(Fraction(value)) for value in row] for row in case["genie"]]
    assert_allclose(found.genie, expected, rtol=1e-12)


@cases("isotonic")
def test_isotonic(case):
    found = PNMLClassifier(Isotonic()).fit(case["x"], case["y"]).assess(case["new"])
    assert_allclose([1 - found.genie[:, 0], found.genie[:, 1]], [case["p0"], case["p1"]], 0, 1e-12)


@cases("threshold_left_out")
def test_mean_left_out_regret_is_equation_14(case):
    found = PNMLClassifier(Threshold(), classes=[0, 1]).fit(case["x"], case["y"]).assess_loo()
    assert found.regret.mean() == pytest.approx(case["regret"], abs=1e-12)


@cases("tied_cuts")
def test_equation_5_is_below_equation_14_where_fits_tie(case):
    quarter = case["n"] // 4
    y = np.repeat([0, 1, 0], [quarter, 2 * quarter, quarter])
    found = PNMLClassifier(Threshold()).fit(np.arange(len(y)), y).assess_loo()
    best_log_likelihood = xlogy([1 / 4, 1 / 2], [1 / 3, 2 / 3]).sum()  # per row, for either cut
    assert found.regret.mean() == pytest.approx(case["eq14"], abs=1e-12)
    assert found.log_loss(y).mean() + best_log_likelihood == pytest.approx(case["pnml_loo_regret"])


class Stated(Model, Genie):
    def __init__(self, genie):
        self.genie = genie

    def make_genie(self, training):
        return self

    def refit(self, X, train_weight):
        return Refits(np.log([self.genie] * len(X)))


@cases("twice_universal")
def test_twice_universal(case):
    labels = np.arange(len(case["q"]))
    fitted = TwiceUniversalClassifier([Stated(genie) for genie in case["genies"]])
    found = fitted.fit(labels[:, None], labels).assess(labels[:, None])
    assert_allclose(found.proba[0], case["q"])
    assert_allclose(found.model_regret[0], case["class_regrets"])
    assert_allclose(found.overhead, case["overhead_eq30"])
    assert_allclose(found.label_regret(labels), case["regret_per_label"])
    assert_allclose(found.bound, case["label_free_bound"])
