"""What the estimators choose for themselves, and what they leave as given."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine, make_circles
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from pnml import PNMLClassifier, TableClassifier, TableRegressor
from tests import logistic_oracle
from tests._tables.clinic import NEW, OUTCOME, RISK, TRAIN, assert_same_answers, targets_for

RAW = np.random.default_rng(0).normal(size=(36, 3)) * [1, 50, 0.01] + 7
SCALED = StandardScaler().fit(RAW[:30]).transform(RAW)
AMOUNTS = SCALED[:30, 0] + np.random.default_rng(1).normal(size=30)
LABELS = np.digitize(AMOUNTS, [-0.6, 0.6])


def test_fitting_is_deterministic_and_uses_no_global_generator(model):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    again = clone(model).fit(TRAIN, targets_for(model))
    pd.testing.assert_frame_equal(again.tuning_, model.tuning_, check_exact=True)
    assert_same_answers(again.assess(NEW), model.assess(NEW), atol=0)
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.parametrize("train_weight", [1.0, 5.0])
def test_given_values_give_plain_pnml_with_regret_at_lambda_one(train_weight):
    model = TableClassifier(C=0.7, train_weight=train_weight).fit(RAW[:30], LABELS)
    assert model.tuning_[["C", "train_weight", "weight"]].to_numpy().tolist() == [
        [0.7, train_weight, 1.0]
    ]
    found = model.assess(RAW[30:])
    genie, at_one = (
        logistic_oracle.genie(SCALED[:30], LABELS, SCALED[30:], C=0.7, train_weight=weight)
        for weight in (train_weight, 1.0)
    )
    assert_allclose(found.proba, genie / genie.sum(axis=1, keepdims=True), atol=3e-4)
    assert_allclose(found.regret, np.log(at_one.sum(axis=1)), atol=3e-4)


def test_one_given_value_is_kept_while_the_other_is_tuned():
    assert set(TableClassifier(C=0.3).fit(TRAIN, OUTCOME).tuning_["C"]) == {0.3}
    tuning = TableClassifier(train_weight=2.0).fit(TRAIN, OUTCOME).tuning_
    assert set(tuning["train_weight"]) == {2.0}
    assert TableRegressor(train_weight=3.0).fit(TRAIN, RISK).tuning_["train_weight"].item() == 3


def test_lambda_is_lowered_where_the_plain_fit_is_overconfident():
    assert TableClassifier(C=1e4).fit(RAW[:12], LABELS[:12]).tuning_["train_weight"].item() < 17


def test_a_given_alpha_gives_ridge_regression():
    found = TableRegressor(alpha=2.0).fit(RAW[:30], AMOUNTS).assess(RAW[30:])
    assert_allclose(found.prediction, Ridge(2.0).fit(SCALED[:30], AMOUNTS).predict(SCALED[30:]))
    inverse = np.linalg.inv(SCALED[:30].T @ SCALED[:30] + 2 * np.eye(3))
    assert_allclose(found.regret, np.log1p(np.vecdot(SCALED[30:] @ inverse, SCALED[30:]) + 1 / 30))


def test_tuning_cures_under_confidence_on_an_easy_table():
    X, y = load_wine(return_X_y=True)
    scaled = StandardScaler().fit(X[::3]).transform(X)
    plain = PNMLClassifier().fit(scaled[::3], y[::3]).predict_proba(scaled[1::3])
    tuned = TableClassifier().fit(X[::3], y[::3]).predict_proba(X[1::3])
    assert log_loss(y[1::3], tuned) < 0.6 * log_loss(y[1::3], plain)


def test_noise_gives_about_the_base_rate():
    rng = np.random.default_rng(0)
    model = TableClassifier().fit(rng.normal(size=(80, 10)), np.arange(80) % 4 == 0)
    assert np.abs(model.predict_proba(rng.normal(size=(100, 10)))[:, 1] - 0.25).mean() < 0.06


def test_curves_are_followed_by_probabilities_and_sets():
    X, y = make_circles(180, noise=0.1, factor=0.4, random_state=0)
    found = TableClassifier().fit(X[100:], y[100:]).assess(X[:100])
    assert np.mean(found.prediction == y[:100]) > 0.95
    assert found.sets.sum(axis=1).mean() < 1.1
    radius = np.vecdot(X, X)
    assert TableRegressor().fit(X[100:], radius[100:]).score(X[:100], radius[:100]) > 0.95


@pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")
@pytest.mark.parametrize("labels", ["aaaaabbbbbc", "aaaaaaaaaab", "abc", "ab"])
def test_classes_of_one_row_work_everywhere(labels):
    X, y = np.arange(len(labels))[:, None], list(labels)
    model = TableClassifier(per_class=True).fit(X, y)
    for found in model.assess(X), model.assess_loo():
        assert (found.proba > 0).all()
        assert_allclose(found.proba.sum(axis=1), 1)
        assert found.sets[:, -1].all()
    assert len(model.suspect_labels()) == len(model.rank_for_labelling(X)) == len(y)


@pytest.mark.parametrize("n_rows", [20, 160])
@pytest.mark.parametrize("value", [3.0, "same", None])
def test_a_table_in_which_nothing_varies_gives_the_base_rate(value, n_rows):
    table, y = pd.DataFrame({"x": [value] * n_rows}), np.arange(n_rows) % 4 == 0
    found = TableClassifier().fit(table, y).assess(table[:1])
    assert found.proba[0, 1] == pytest.approx(0.25, abs=0.03)
    assert found.verdict[0] != "unfamiliar"
    assert TableRegressor().fit(table, 1.0 * y).predict(table[:1]) == pytest.approx(0.25)


def test_a_constant_target_is_predicted_exactly():
    found = TableRegressor().fit(TRAIN, np.full(60, 2.5)).assess(NEW)
    assert_allclose([found.prediction, found.lower, found.upper], 2.5)


def test_the_units_of_the_target_only_rescale_the_answers(regressor):
    found, expected = TableRegressor().fit(TRAIN, 1e6 * RISK).assess(NEW), regressor.assess(NEW)
    for field in "prediction", "std", "lower", "upper":
        assert_allclose(getattr(found, field), 1e6 * getattr(expected, field), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:.*are copies of other rows")
def test_weights_repeat_rows(model):
    counts, y = np.arange(60) % 3, targets_for(model)
    rows = np.repeat(np.arange(60), counts)
    weighted, repeated = (
        clone(model).fit(TRAIN, y, counts),
        clone(model).fit(TRAIN.iloc[rows], y[rows]),
    )
    assert_same_answers(weighted.assess(NEW), repeated.assess(NEW), atol=0)


@pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")
@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_the_order_of_the_rows_changes_not_even_the_rounding(kind):
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X, y, new = (
        X.iloc[:200, :6],
        y[:200] if kind is TableClassifier else X.iloc[:200, 7],
        X[200:230],
    )
    shuffled, by_label = (
        kind().fit(X.loc[rows], y[rows]) for rows in (y.index, y.sort_values().index)
    )
    assert_same_answers(by_label.assess(new), shuffled.assess(new), atol=0)
    left_out = by_label.assess_loo().to_frame().sort_index()
    pd.testing.assert_frame_equal(left_out, shuffled.assess_loo().to_frame(), check_exact=True)


@pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")
@pytest.mark.parametrize("estimator", [TableClassifier(), TableClassifier(C=100.0)])
def test_the_copies_that_weights_make_are_left_out_together(estimator):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 25)), np.arange(40) % 2
    left_out = clone(estimator).fit(X, y, np.full(40, 5)).assess_loo()
    assert left_out.log_loss(y.repeat(5)).mean() > 0.6  # a copy would give the coin toss away
