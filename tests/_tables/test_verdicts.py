"""Verdicts, thresholds and sets, as the table estimators give them."""

from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

import pnml
from pnml import ColumnWarning, CoverageWarning, TableClassifier, TableRegressor
from pnml._tables.assessment import listed_labels
from tests._tables.clinic import NEW, OUTCOME, TRAIN, TYPICAL, patients, targets_for

FAULTS = [{"albumin": 35.0}, {"albumin": -1e90}, {"site": "Z"}, {"dose": 5.01}, {"age": 550.0}]
FORMAT_1 = Path(__file__).parents[1] / "_files" / "format_1"


def loans(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["debt", "income"])
    return table, np.where(table.debt + rng.logistic(size=n_rows) > 3.2, "bad", "good")


@pytest.fixture(scope="module")
def lender():
    with pytest.warns(CoverageWarning, match=r"only \d+% of 'bad' rows.*per_class=True"):
        return TableClassifier().fit(*loans(400))


@pytest.mark.parametrize("change", FAULTS, ids=str)
def test_the_model_owns_up_to_a_faulty_cell(model, change):
    typical, strange = model.assess(TYPICAL), model.assess(TYPICAL.assign(**change))
    assert strange.verdict.tolist() == ["unfamiliar"]
    assert strange.reason[0].startswith(f"{next(iter(change))} is ")
    assert typical.novelty < strange.novelty
    assert typical.regret < model.regret_threshold_ < strange.regret
    assert strange.evidence < 2 < typical.evidence
    assert np.isfinite(strange.to_frame().select_dtypes("number")).all(axis=None)
    if isinstance(model, TableClassifier):
        assert strange.sets.all()
        assert strange.proba.max() < 0.8
    else:
        assert strange.upper - strange.lower > 1.5 * (typical.upper - typical.lower)


@pytest.mark.parametrize("estimator", [TableClassifier(C=1.0), TableRegressor(alpha=1.0)])
def test_a_faulty_cell_is_named_under_a_given_penalty_too(estimator):
    model = clone(estimator).fit(TRAIN, targets_for(estimator))
    found = model.assess(pd.concat([TYPICAL.assign(**change) for change in FAULTS]))
    assert [reason.split()[0] for reason in found.reason] == [next(iter(c)) for c in FAULTS]


def test_the_three_verdicts(classifier):
    rows = pd.concat([TYPICAL.assign(albumin=value, smoker=False) for value in (4.0, 3.25, 35)])
    table = classifier.assess(rows).to_frame()
    assert table["verdict"].tolist() == ["ok", "ambiguous", "unfamiliar"]
    assert table["reason"].tolist()[:2] == ["", "could be ill or well"]
    assert table["set"].iloc[0] == "{well}"


@pytest.mark.parametrize("rate", [0.0, 0.05, 0.3])
def test_the_rate_sets_the_share_of_left_out_rows_that_are_unfamiliar(model, rate):
    before = model.assess(NEW)
    model = copy(model).set_params(false_alarm_rate=rate)
    assert np.mean(model.assess_loo().verdict == "unfamiliar") == pytest.approx(rate, abs=1 / 60)
    after = model.assess(NEW)
    odd = after.verdict == "unfamiliar"
    assert after.novelty[odd].min(initial=np.inf) > after.novelty[~odd].max()
    assert_array_equal(after.regret, before.regret)


def test_a_date_that_only_grows_is_noticed_and_later_rows_are_ordinary(model):
    table, outcome, risk = patients(300)
    table["seen"] = pd.date_range("2024-01-01", periods=300)
    y = outcome if isinstance(model, TableClassifier) else risk
    with pytest.warns(ColumnWarning, match="'seen' holds dates"):
        model = clone(model).fit(table[:150], y[:150])
    assert list(model.growing_columns_) == ["seen"]
    later = model.assess(table[150:])
    assert np.mean(later.verdict == "unfamiliar") < 0.12
    assert np.mean(later.regret > model.regret_threshold_) < 0.12
    assert not model.drift(table[150:]).shifted.any()


def test_a_trend_is_carried_on_with_less_evidence(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": np.arange(150), "size": rng.normal(size=150)})
    price = 0.05 * table.day + table["size"] + 0.3 * rng.normal(size=150)
    with pytest.warns(ColumnWarning):
        pnml.save(TableRegressor().fit(table[:100], price[:100]), tmp_path / "model.pnml")
    model = pnml.load(tmp_path / "model.pnml")
    assert "extrapolated" in model.growing_columns_["day"]
    earlier, later = (model.assess(pd.DataFrame({"day": [day], "size": 0})) for day in (50, 130))
    assert later.verdict == "ok"
    assert later.evidence < earlier.evidence
    assert later.lower < 6.5 < later.upper


def test_a_sure_row_is_not_ambiguous_for_its_thin_evidence():
    flowers, species = load_iris(return_X_y=True)
    found = TableClassifier().fit(flowers[::2], species[::2]).assess(flowers[1::2])
    assert np.mean(found.verdict == "ambiguous") < 0.25


def test_drift_names_a_stuck_column(model):
    found = model.drift(patients(200, seed=2)[0].assign(albumin=3.3))
    assert found.index[found.shifted].tolist() == ["albumin"]


def test_a_threshold_sets_the_prediction_and_what_is_ambiguous(lender):
    new = loans(300, seed=1)[0]
    assert np.mean(lender.predict(new) == "bad") < 0.02
    model = copy(lender).set_params(threshold={"bad": 0.1})
    for found in (model.assess(new), model.assess_loo()):
        assert_array_equal(found.prediction == "bad", found.proba[:, 0] >= 0.1)
        assert found.sets[found.prediction == "bad", 0].all()
        lower, upper = found.proba_interval(0.9)[:, 0].T
        familiar, unsettled = found.verdict != "unfamiliar", (lower < 0.1) & (upper >= 0.1)
        assert_array_equal(found.verdict == "ambiguous", familiar & unsettled)
        assert {"bad", "good"} == set(found.prediction[found.verdict == "ok"])
    assert_array_equal(model.predict(new), model.assess(new).prediction)
    assert_array_equal(model.predict_set(new), model.assess(new).sets)
    assert_array_equal(model.predict_proba(new), lender.predict_proba(new))


def test_assess_takes_the_threshold_of_a_wrapper(lender):
    table, outcome = loans(50, seed=1)
    wrapper = FixedThresholdClassifier(FrozenEstimator(lender), threshold=0.1, pos_label="bad")
    found = pnml.assess(wrapper.fit(table, outcome), table).to_frame()
    expected = copy(lender).set_params(threshold={"bad": 0.1}).assess(table).to_frame()
    pd.testing.assert_frame_equal(found, expected)
    assert_array_equal(found.prediction, wrapper.predict(table))


def test_a_wrong_threshold_is_refused_by_fit():
    with pytest.raises(ValueError, match=r"unknown label.*'sick'"):
        TableClassifier(threshold={"sick": 0.1}).fit(TRAIN, OUTCOME)


@pytest.mark.parametrize("remedy", [{"per_class": True}, {"threshold": {"bad": 0.02}}])
def test_a_class_that_is_covered_needs_no_warning(remedy):
    table, outcome = loans(400)
    sets = TableClassifier(C=1.0, **remedy).fit(table, outcome).predict_set(table)
    assert sets[outcome == "bad", 0].mean() > 0.8


@pytest.mark.parametrize("C", [None, 1.0])
def test_a_set_holds_the_prediction_even_at_a_low_level(C):
    model = TableClassifier(C, confidence_level=0.3).fit(TRAIN, OUTCOME)
    for found in (model.assess(NEW), model.assess_loo()):
        assert found.sets[np.arange(len(found.sets)), found.proba.argmax(axis=1)].all()
    assert_array_equal(model.predict_set(NEW), model.assess(NEW).sets)


@pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")
def test_the_sets_of_an_ordered_target_have_no_holes(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=["x", "z"])
    grade = np.digitize(table.x + rng.normal(size=200), [-0.15, 0.15])

    def sets(ordered):
        y = pd.Series(pd.Categorical.from_codes(grade, ["c", "a", "b"], ordered=ordered))
        pnml.save(TableClassifier(confidence_level=0.8).fit(table, y), tmp_path / "model.pnml")
        return set(pnml.load(tmp_path / "model.pnml").assess(table).to_frame()["set"])

    assert "{b, c}" in sets(ordered=False)
    assert "{b, c}" not in sets(ordered=True)


def test_a_model_from_a_format_1_file_takes_a_threshold_and_tests_for_drift():
    model = pnml.load(FORMAT_1 / "TableClassifier.pnml")
    rows, label = model._table.frame, model.classes_[0]
    found = model.set_params(threshold={label: 0.1}).assess(rows)
    assert_array_equal(found.prediction == label, found.proba[:, 0] >= 0.1)
    assert found.sets[found.prediction == label, 0].all()
    assert not model.drift(rows).shifted.any()


def test_sets_of_many_labels_are_written_out():
    sets, classes = np.random.default_rng(0).random((50, 70)) < 0.03, np.arange(70)
    expected = [str(classes[members].tolist()) for members in sets]
    assert listed_labels(sets, classes, "[", ", ", "]").tolist() == expected
