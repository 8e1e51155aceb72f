"""Kinds of fault that users of neighbouring tools have met, put to the table estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.datasets import load
from pnml import CoverageWarning, SaturationWarning, TableClassifier
from pnml._checks.check import check_table

X = np.arange(1.0, 9)[:, None]
MIXED = [0, 0, 1, 0, 1, 0, 1, 1]


def fitted(rows, y, **options):
    return TableClassifier(confidence_level=0.8, **options).fit(rows, y)  # 0.9 needs nine rows


def test_separation_gives_no_certainty():
    middle, end = fitted(X, list("aaaabbbb")).predict_proba([[4.5], [8]])[:, 1]
    assert middle == pytest.approx(0.5, abs=0.01)
    assert 0.8 < end < 0.99


def test_quasi_separation_gives_laplaces_rule_and_is_named():
    table, y = pd.DataFrame({"marker": [0] * 6 + [1] * 3}), [0, 1, 0, 1, 0, 0, 1, 1, 1]
    found = fitted(table, y, C=1e6, train_weight=1.0).assess(pd.DataFrame({"marker": [1, 0]}))
    assert_allclose(found.proba[:, 1], [4 / 5, 3 / 8], atol=7e-4)
    assert_allclose(found.regret, np.log([5 / 4, 8 / 7]), atol=7e-4)
    findings = check_table(TableClassifier(), table, y).findings
    assert any(f.topic == "telling columns" and "'marker'" in f.message for f in findings)


def test_a_class_of_two_rows_keeps_its_probability():
    a, b, c = fitted(np.arange(12)[:, None], list("aaaaabbbbbcc")).predict_proba([[11]])[0]
    assert 0 < a < b < c < 0.99


def test_too_few_rows_give_the_full_set_and_say_how_many_are_needed():
    with pytest.warns(CoverageWarning, match="95% needs 19 rows"):
        assert fitted(X, MIXED).predict_set(X, confidence_level=0.95).all()


def test_an_unseen_category_does_not_become_the_baseline():
    table = pd.DataFrame({"site": list("AB") * 10})
    model = fitted(table, [0, 1] * 9 + [1, 0])
    found = model.assess(pd.DataFrame({"site": list("ABZ")}))
    assert found.proba[2, 1] == pytest.approx(0.5, abs=0.01)
    assert found.regret[2] > 2 * found.regret[:2].max()
    assert found.reason.tolist() == ["", "", "site is 'Z'; never seen in training"]


@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_units_do_not_change_the_answer(unit):
    new = np.array([[2.5], [4.5], [80]])
    found, expected = fitted(X * unit, MIXED).assess(new * unit), fitted(X, MIXED).assess(new)
    assert_allclose(found.proba, expected.proba, atol=1e-6)
    assert_allclose(found.regret, expected.regret, atol=1e-6)


def test_collinear_and_constant_columns_expose_rows_off_their_span():
    found = fitted(X * [1, 2, 0], MIXED).assess([[4, 8, 0], [4, -8, 0], [4, 8, 30]])
    assert found.verdict.tolist() == ["ambiguous", "unfamiliar", "unfamiliar"]
    assert found.reason[1].startswith("x1 is -8; training range 2 to 16")
    assert found.reason[2] == "x2 is 30; it was always 0 in training"


def test_saturated_regret_is_no_finding():
    table, y = load("modeldata/ad_data")
    model = fitted(table[:60], y[:60], C=1e6, train_weight=1.0)
    for method in model.assess, model.predict_proba:
        with pytest.warns(SaturationWarning, match="smaller C"):
            method(table[60:65])
    findings = check_table(model, table[:20], y[:20]).findings
    assert any((f.level, f.topic) == ("warning", "regret") for f in findings)
    assert np.median(fitted(table[:60], y[:60]).assess(table[60:80]).regret) < 0.5 * np.log(2)


def test_a_coin_toss_is_not_no_idea():
    found = fitted(X, MIXED).assess([[4.5], [80]])
    assert found.verdict.tolist() == ["ambiguous", "unfamiliar"]
    assert found.proba[0, 1] == pytest.approx(0.5, abs=0.01)
    assert found.regret[1] > 4 * found.regret[0]


def test_overall_coverage_does_not_hide_the_rare_class():
    check = check_table(TableClassifier(), *load("medicaldata/indo_rct"))
    events = check.coverage.loc["1_yes"]
    assert events["coverage"] < 0.5
    assert events["per_class_coverage"] > 0.88
    assert any("'1_yes'" in f.message and "--per-class" in f.message for f in check.findings)
