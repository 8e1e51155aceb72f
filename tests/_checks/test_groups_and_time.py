"""Groups and time govern everything that a table estimator learns from held-out rows."""

import numpy as np
import pandas as pd
import pytest

import pnml
from pnml import ColumnWarning, TableClassifier, TableRegressor
from pnml._checks.check import check_table
from pnml._checks.grave import grave_findings
from pnml._checks.unnamed_design import unnamed_design


def visits(n_people, n_visits, seed):
    """People who are easy to tell apart, and whose targets have nothing to do with their rows."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(n_people), n_visits)
    markers = rng.normal(size=(n_people, 8))[person] + rng.normal(0, 0.15, (len(person), 8))
    table = pd.DataFrame(markers).add_prefix("marker").assign(patient_id=person)
    return (
        table,
        rng.permutation(np.arange(n_people) % 2)[person],
        rng.normal(size=n_people)[person],
    )


TABLE, TOSS, DRAW = visits(30, 5, seed=0)
NEW, NEW_TOSS, NEW_DRAW = visits(400, 1, seed=1)
NEW = NEW.drop(columns="patient_id")


@pytest.fixture(scope="module")
def classifier():
    with pytest.warns(ColumnWarning, match="'patient_id' looks like an id that repeats"):
        return TableClassifier().fit(TABLE, TOSS)


def test_new_patients_get_the_base_rate_and_honest_sets(classifier):
    scores = pnml.evaluate(classifier, NEW, NEW_TOSS).overall["value"]
    assert scores["log_loss"] < 1.05 * np.log(2)
    assert scores["coverage"] >= 0.87
    assert np.mean(classifier.assess(NEW).verdict == "unfamiliar") < 0.15


def test_left_out_answers_are_those_of_new_patients(classifier):
    left_out, new = classifier.assess_loo(), classifier.assess(NEW)
    assert left_out.log_loss(TOSS).mean() > 0.9 * np.log(2)
    assert np.median(left_out.evidence) == pytest.approx(np.median(new.evidence), rel=0.5)
    assert np.mean(new.regret > classifier.regret_threshold_) < 0.2


def test_visits_add_no_evidence_about_a_new_patient():
    once = TableClassifier(group="patient_id").fit(TABLE[::5], TOSS[::5])
    often = TableClassifier(group="patient_id").fit(TABLE, TOSS)
    assert np.median(often.assess(NEW).evidence) < 2 * np.median(once.assess(NEW).evidence)


@pytest.mark.parametrize("penalty", [None, 1.0])
def test_intervals_cover_new_patients(penalty):
    model = TableRegressor(penalty, group="patient_id").fit(TABLE, DRAW)
    assert pnml.evaluate(model, NEW, NEW_DRAW).overall.loc["coverage", "value"] >= 0.8
    assert np.std(model.assess_loo().prediction - DRAW) > 0.9 * np.std(DRAW)


@pytest.mark.usefixtures("no_curve")
def test_check_and_predict_find_no_skill(classifier):
    check = check_table(TableClassifier(), TABLE, TOSS)
    assert check.conclusion.startswith("Do not rely on")
    assert "none with the same 'patient_id'" in check.method
    assert check.scores["log_loss"].min() > 0.9 * np.log(2)
    assert [finding.topic for finding in grave_findings(classifier, "toss")] == ["skill"]


@pytest.mark.parametrize("n_visits", [1, 2, 5])
def test_visits_without_an_id_are_pointed_out(n_visits):
    table, _, draw = visits(40, n_visits, seed=2)
    model = TableRegressor().fit(table.drop(columns="patient_id"), draw + table["marker0"])
    found = [finding.message for finding in unnamed_design(model._fitted(), False)]
    assert ["--group" in message for message in found] == [True] * (n_visits > 1)


def test_two_groups_are_too_few_to_check():
    check = check_table(
        TableClassifier(group="arm"), NEW[:40].assign(arm=[0, 1] * 20), NEW_TOSS[:40]
    )
    assert check.held_out is None
    assert check.conclusion.startswith("Do not rely on")


@pytest.mark.usefixtures("no_curve", "no_peers")
def test_a_class_that_only_appears_late_counts_as_missed():
    y = np.where(np.arange(60) >= 56, "new", np.where(NEW["marker0"][:60] > 0, "a", "b"))
    table = NEW.iloc[:60, :2].assign(month=[f"2023-{1 + row // 20:02}" for row in range(60)])
    check = check_table(TableClassifier(time="month", threshold={"new": 0.1}), table, y)
    assert check.held_out.by_class.loc["new", ["rows", "right", "coverage"]].tolist() == [4, 0, 0]
    assert check.estimator.id_columns_ == ["month"]


def test_copies_are_held_out_with_their_original():
    rows = np.repeat(np.arange(0, 150, 5), 4)
    with pytest.warns(ColumnWarning, match="90 of the 120 rows are copies"):
        model = TableClassifier().fit(TABLE.drop(columns="patient_id").iloc[rows], TOSS[rows])
    assert model.assess_loo().log_loss(TOSS[rows]).mean() > 0.85 * np.log(2)


def test_a_table_of_frequencies_is_fitted_as_its_people():
    table = pd.DataFrame({"arm": list("AABBCC"), "y": [0, 1] * 3, "n": [30, 5, 12, 14, 4, 25]})
    people = table.loc[table.index.repeat(table["n"])]
    weighted = TableClassifier().fit(table[["arm"]], table["y"], sample_weight=table["n"])
    repeated = TableClassifier().fit(people[["arm"]], people["y"])
    pd.testing.assert_frame_equal(*(m.assess(table).to_frame() for m in (weighted, repeated)))
    assert weighted.predict_proba(table)[0, 0] > 0.75


def test_intervals_cover_the_next_days():
    held = []
    for seed in range(4):
        table, y = random_walk(115, seed)
        ends = TableRegressor(time="day").fit(table[:100], y[:100]).predict_interval(table[100:])
        held += [(ends[:, 0] <= y[100:]) & (y[100:] <= ends[:, 1])]
    assert np.mean(held) >= 0.8


def random_walk(n_rows, seed):
    """Neighbours in time are alike, so holding out single rows makes forecasting look easy."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"day": np.arange(n_rows) + 0.5, "noise": rng.normal(size=n_rows)})
    return table, np.cumsum(rng.normal(size=n_rows))


@pytest.mark.filterwarnings("ignore:Column .day. only grows")
def test_time_makes_left_out_answers_forecasts():
    table, y = random_walk(150, seed=0)
    errors, widths = [], []
    for time in None, "day":
        left_out = TableRegressor(time=time).fit(table, y).assess_loo()
        errors.append(np.std((left_out.prediction - y)[50:]))
        widths.append(np.median(left_out.upper - left_out.lower))
    assert errors[1] > 2 * errors[0]
    assert widths[1] > 2 * widths[0]


@pytest.mark.usefixtures("no_curve", "no_peers")
def test_a_check_in_time_scores_the_later_rows_from_the_earlier():
    table, y = random_walk(90, seed=1)
    check = check_table(TableRegressor(time="day"), table, y)
    assert sorted(check.held_out.assessment.index) == list(range(30, 90))
    assert check.method.startswith("60 of the 90 rows")
    # The last period is predicted from none of its own targets.
    y[78:] += 100
    again = check_table(TableRegressor(time="day"), table, y)
    np.testing.assert_allclose(
        again.held_out.assessment.prediction, check.held_out.assessment.prediction
    )


@pytest.mark.parametrize(
    "estimator",
    [TableClassifier(C=1.0), TableRegressor(1.0), pnml.PNMLClassifier(), pnml.PNMLRegressor()],
)
def test_a_target_in_another_order_than_its_rows_is_noticed(estimator):
    X, y = NEW[:40], pd.Series(NEW_TOSS[:40])
    with pytest.warns(UserWarning, match="same index in a different order"):
        estimator.fit(X.sort_values("marker0"), y)
    estimator.fit(X.set_axis(X.index + 5), y)
