"""Prediction sets and intervals."""

from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from pnml import CoverageWarning, TableClassifier, TableRegressor
from pnml.models import Linear
from tests import logistic_oracle, regression_oracle
from tests._tables.clinic import NEW, OUTCOME, RISK, TRAIN, patients

RAW = np.random.default_rng(2).normal(size=(46, 2)) * [3, 0.1]
SCALED = StandardScaler().fit(RAW[:36]).transform(RAW)
AMOUNTS = SCALED[:36, 0] + np.random.default_rng(3).normal(size=36)
LABELS = np.digitize(AMOUNTS, np.quantile(AMOUNTS, [0.3, 0.7]))


@pytest.mark.parametrize("per_class", [False, True])
def test_sets_equal_brute_force_at_lambda_one(per_class):
    model = TableClassifier(C=2.0, train_weight=8.0, per_class=per_class).fit(RAW[:36], LABELS)
    p_values = logistic_oracle.p_values(SCALED[:36], LABELS, SCALED[36:], C=2, per_class=per_class)
    for level in 0.55, 0.78, 0.9:
        found = model.predict_set(RAW[36:], confidence_level=level)
        is_predicted = model.predict(RAW[36:])[:, None] == model.classes_
        assert_array_equal(found, (p_values > 1 - level + 1e-12) | is_predicted)


@pytest.mark.parametrize("per_class", [False, True])
def test_sets_nest_and_repeat(classifier, per_class):
    def sets():
        levels = 0.5, 0.7, 0.8, 0.9, 0.95
        return [
            classifier.predict_set(NEW, confidence_level=c, per_class=per_class) for c in levels
        ]

    first = np.array(sets())
    assert (first[:-1] <= first[1:]).all()
    assert first[0].sum() < first[-1].sum()
    assert_array_equal(sets(), first)


def test_assess_agrees_with_the_other_methods_after_set_params(classifier, regressor):
    found = copy(classifier).set_params(confidence_level=0.7, per_class=True, n_jobs=2).assess(NEW)
    assert_array_equal(
        found.sets, classifier.predict_set(NEW, confidence_level=0.7, per_class=True)
    )
    assert_allclose(found.proba, classifier.predict_proba(NEW))
    assert_array_equal(found.prediction, classifier.predict(NEW))
    assert_allclose(found.regret, -classifier.score_samples(NEW), atol=1e-4)

    found = copy(regressor).set_params(confidence_level=0.7).assess(NEW)
    ends = regressor.predict_interval(NEW, confidence_level=0.7)
    assert_allclose(np.c_[found.lower, found.upper], ends)
    assert_allclose(found.prediction, regressor.predict(NEW))
    assert_allclose(found.regret, -regressor.score_samples(NEW))


def test_intervals_end_where_brute_force_rejects():
    ends = TableRegressor(alpha=2.0).fit(RAW[:36], AMOUNTS).predict_interval(RAW[36:])
    for row, (lower, upper) in zip(SCALED[36:], ends, strict=True):
        targets = [lower - 1e-6, lower + 1e-6, upper - 1e-6, upper + 1e-6]
        p_values = regression_oracle.conformal_p_values(
            Linear(2.0), SCALED[:36], AMOUNTS, row, targets, "studentized"
        )
        assert (p_values > 0.1).tolist() == [False, True, True, False]


def test_intervals_nest(regressor):
    ends = np.array([regressor.predict_interval(NEW, confidence_level=c) for c in (0.5, 0.8, 0.95)])
    assert (np.diff(ends, axis=0) * [-1, 1] > 0).all()


def test_too_few_rows_give_infinite_intervals_and_say_why():
    with pytest.warns(CoverageWarning, match="needs 9 held-out rows"):
        assert np.isinf(TableRegressor().fit(RAW[:8], AMOUNTS[:8]).predict_interval(RAW)).all()


def test_coverage_and_false_alarms_hold_over_many_tables():
    figures = []
    for seed in range(12):
        table, outcome, risk = (part[2:] for part in patients(171, seed + 10))
        labels = TableClassifier().fit(table[:69], outcome[:69]).assess(table[69:])
        amounts = TableRegressor().fit(table[:69], risk[:69]).assess(table[69:])
        in_set = labels.sets[range(100), 1 * (outcome[69:] == "well")]
        inside = (amounts.lower <= risk[69:]) & (risk[69:] <= amounts.upper)
        figures.append([in_set, inside, *(a.verdict == "unfamiliar" for a in (labels, amounts))])
    means = np.mean(figures, axis=(0, 2))
    assert_allclose(means[:2], 0.9, atol=0.03)
    assert_allclose(means[2:], 0.05, atol=0.02)


def test_left_out_answers_are_those_of_a_fit_without_the_row():
    rows = np.arange(1, 36)
    left_out = TableClassifier(C=1.0, train_weight=1.0).fit(RAW[:36], LABELS).assess_loo()
    genie = logistic_oracle.genie(SCALED[rows], LABELS[rows], SCALED[:1], C=1)
    assert_allclose(left_out.proba[0], genie[0] / genie.sum(), atol=3e-4)
    p_values = logistic_oracle.p_values(SCALED[rows], LABELS[rows], SCALED[:1], C=1)
    assert_array_equal(left_out.sets[0], p_values[0] > 0.1)
    without = TableClassifier(C=1.0).fit(RAW[rows], LABELS[rows])
    assert left_out.regret[0] == pytest.approx(-without.score_samples(RAW[:1])[0], abs=3e-4)


def test_left_out_answers_cover_the_training_rows(classifier, regressor):
    labels, amounts = classifier.assess_loo(), regressor.assess_loo()
    assert labels.to_frame().index.equals(TRAIN.index)
    assert 0.83 < labels.sets[range(60), 1 * (OUTCOME == "well")].mean() < 0.97
    assert 0.83 < np.mean((amounts.lower <= RISK) & (amounts.upper >= RISK)) < 0.97


@pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")
def test_a_kernel_learned_from_many_columns_keeps_coverage():
    covered = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(160, 30))
        y = 1 * (X[:, :3].sum(axis=1) + 2 * rng.normal(size=160) > 0)
        covered.append(
            TableClassifier().fit(X[:60], y[:60]).predict_set(X[60:])[range(100), y[60:]]
        )
    assert 0.88 < np.mean(covered) < 0.95
