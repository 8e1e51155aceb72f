"""The check on a training table."""

import numpy as np
import pandas as pd
import pytest

from pnml import TableClassifier, TableRegressor
from pnml._checks.check import check_table
from pnml._checks.separation import separating_columns, separation_findings
from pnml._features.layout import Layout
from tests._tables.clinic import OUTCOME, RISK, TRAIN, patients


def said(check, topic):
    return " ".join(f"{f.level}: {f.message}" for f in check.findings if f.topic == topic)


@pytest.fixture(scope="module")
def check():
    table = TRAIN.assign(code=[f"P{row}" for row in range(60)], blank=None)
    return check_table(TableClassifier(), table, pd.Series(OUTCOME, name="outcome"))


def test_a_sound_table_is_trusted(check):
    assert check.conclusion.endswith("no reason for distrust.")
    assert (check.task, check.target, check.n_rows) == ("classification", "outcome", 60)
    ours, linear, trees, base_rate = check.scores["log_loss"]
    share = np.mean(OUTCOME == "ill")
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert base_rate == pytest.approx(entropy, abs=0.01)
    assert max(ours, linear, 0.9 * trees) < 0.9 * base_rate


def test_columns_are_described(check):
    columns = check.columns
    assert columns.loc["albumin"].tolist() == ["number", 0, "2.0 to 4.6", ""]
    assert columns.loc["site"].tolist() == ["category", 0, "A, B", ""]
    assert columns.loc["age", "missing"] == TRAIN["age"].isna().sum() > 0
    assert columns.loc["seen", "kind"] == "date"
    assert columns["note"][-3:].tolist() == ["constant", "looks like an id; left out", "empty"]


def test_every_figure_comes_from_the_same_held_out_rows(check):
    said, y = check.held_out.assessment, check.held_out.y
    assert sorted(said.index) == sorted(TRAIN.index)
    covered = pd.Series(said.sets[range(60), 1 * (y == "well")])
    expected = covered.groupby(y).mean().to_dict() | {"all": covered.mean()}
    assert check.coverage["coverage"].to_dict() == pytest.approx(expected)
    measures, accuracy = check.held_out.overall["value"], np.mean(said.prediction == y)
    assert check.scores.loc["pnml"].to_dict() == pytest.approx(
        measures[check.scores.columns].to_dict()
    )
    assert check.held_out.by_class["right"].sum() / 60 == accuracy == measures["accuracy"]
    assert f"right for {accuracy:.0%} of rows" in check.conclusion
    assert check.learning_curve["loss"].iloc[-1] == pytest.approx(measures["log_loss"])


@pytest.mark.usefixtures("no_curve", "no_peers")
def test_both_kinds_of_set_are_shown_whichever_is_in_use():
    table, _, risk = patients(100)
    y = np.where(risk > 2, 'it\'s "ill"', "well")
    overall, each = (
        check_table(TableClassifier(1.0, train_weight=1, per_class=on), table, y)
        for on in (False, True)
    )
    pd.testing.assert_frame_equal(overall.coverage, each.coverage)
    rare = each.coverage.iloc[0]
    assert (
        rare["coverage"] < rare["per_class_coverage"] == each.held_out.by_class["coverage"].iloc[0]
    )
    assert "of the 'it's \"ill\"' rows (sensitivity)" in each.conclusion


@pytest.mark.usefixtures("no_curve")
def test_trees_that_do_better_are_pointed_out():
    X = np.random.default_rng(0).normal(size=(200, 2))
    check = check_table(TableRegressor(1.0), X, X[:, 0] + 3 * (np.abs(X[:, 1]) > 0.7))
    assert list(check.scores.index) == ["pnml", "tuned ridge regression", "boosted trees", "mean"]
    assert "boosted trees predicted better" in said(check, "peer")
    assert "consider that instead" in said(check, "peer")


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "answer"), [(100, 40, "would probably help"), (400, 2, "add little")]
)
@pytest.mark.usefixtures("no_peers")
def test_the_learning_curve_says_whether_rows_are_enough(n_rows, n_columns, answer):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    check = check_table(TableRegressor(1.0), X, X.sum(axis=1) + rng.normal(size=n_rows))
    assert answer in said(check, "enough rows")
    assert check.learning_curve["rows"].tolist() == [n_rows * share // 5 for share in (1, 2, 4)]
    assert check.evidence[0.5] == pytest.approx(0.8 * n_rows / n_columns, rel=0.6)


@pytest.mark.usefixtures("no_curve", "no_peers")
def test_a_leak_is_grave():
    check = check_table(
        TableRegressor(1.0), TRAIN.assign(fee=0.03 * RISK), pd.Series(RISK, name="risk")
    )
    assert check.headline == "Too good to trust yet: 'fee' may give 'risk' away."
    assert (check.gravity, check.findings[0].topic) == ("stop", "leak")


@pytest.mark.usefixtures("no_curve", "no_peers")
def test_noise_is_not_trusted():
    rng = np.random.default_rng(0)
    check = check_table(TableClassifier(), rng.normal(size=(110, 8)), np.arange(110) % 2)
    assert check.gravity == "stop"
    assert check.conclusion.startswith("Do not rely on")


@pytest.mark.usefixtures("no_curve", "no_peers")
def test_a_rare_class_and_a_flipped_label_are_named():
    table, _, _ = patients(110)
    y = np.where(table["albumin"] < 3.3, "ill", "well")
    flipped = np.argmin(np.abs(table["albumin"] - 2.9))
    y[[flipped, 1]] = "well", "rare"
    check = check_table(TableClassifier(), table[["albumin"]], y)
    assert said(check, "rare classes").startswith("warning: Rare classes: 'rare' has 1.")
    assert check.suspects.index.tolist() == [table.index[flipped]]
    assert "1 row may be mislabelled" in said(check, "suspect rows")


@pytest.mark.parametrize("labels", ["ab", "aab", "aabbc"])
def test_a_tiny_table_gets_warnings_and_no_error(labels):
    X = np.arange(len(labels))[:, None]
    for estimator, y in (TableClassifier(), list(labels)), (TableRegressor(), X[:, 0] ** 2):
        check = check_table(estimator, X, y)
        assert "need 9 rows" in said(check, "coverage")
        assert "needs 19 rows" in said(check, "false alarms")


@pytest.mark.usefixtures("no_curve", "no_peers")
def test_a_regression_check_finds_a_slipped_decimal_point():
    y = RISK + 20
    y[7] *= 10
    check = check_table(TableRegressor(1.0), TRAIN, y)
    assert check.suspects.index[0] == TRAIN.index[7]


@pytest.mark.usefixtures("no_curve", "no_peers")
def test_uneven_noise_is_reported_with_its_subgroup():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(400), "lab": rng.choice(list("ABCDE"), 400)})
    noise = np.exp(3 * table["x"]) * np.where(table["lab"] == "C", 4, 1) * rng.normal(size=400)
    check = check_table(TableRegressor(1.0), table, 90 * table["x"] + noise)
    assert "of the high predictions. The noise is uneven" in said(check, "coverage")
    assert "rows where 'lab' is 'C'" in said(check, "subgroups")
    assert check.gravity == "caution"


@pytest.mark.parametrize(
    ("values", "found"),
    [
        ([1, 2, 3, 4, 5, 6, 7, np.nan], "separates the classes"),
        ([1, 2, 3, 4, 4, 6, 7, 8], "partly separates the classes"),
        ([1, 2, 3, 5, 4, 6, 7, 8], None),
        (list("xxxxyyyy"), "separates the classes"),
        (list("xxxyyyyy"), "partly separates the classes"),
        (list("xyyyyyyy"), None),
    ],
)
def test_columns_that_separate(values, found):
    table = pd.DataFrame({"x": values})
    layout = Layout.of(table)
    assert separating_columns(layout, layout.read(table), np.arange(8) // 4).get("x") == found


def test_separation_by_a_combination_of_columns():
    X = np.random.default_rng(0).normal(size=(40, 2))
    (together,) = separation_findings({}, X, X.sum(axis=1) > 0)
    (none,) = separation_findings({}, X, np.arange(40) % 2)
    assert "Together the columns split" in together.message
    assert none.level == "ok"
