"""The check on a training table."""

from dataclasses import replace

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
    ours, peer, base_rate = check.scores["log_loss"]
    share = np.mean(OUTCOME == "ill")
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert base_rate == pytest.approx(entropy, abs=0.01)
    assert max(ours, peer) < 0.9 * base_rate


def test_columns_are_described(check):
    columns = check.columns
    assert columns.loc["albumin"].tolist() == ["number", 0, "2.0 to 4.6", ""]
    assert columns.loc["site"].tolist() == ["category", 0, "A, B", ""]
    assert columns.loc["age", "missing"] == TRAIN["age"].isna().sum() > 0
    assert columns.loc["seen", "kind"] == "date"
    assert columns["note"][-3:].tolist() == ["constant", "looks like an id; left out", "empty"]


def test_coverage_is_counted_for_each_class(check):
    covered = pd.Series(check.left_out.sets[range(60), 1 * (OUTCOME == "well")])
    expected = covered.groupby(OUTCOME).mean().to_dict() | {"all": covered.mean()}
    assert check.coverage["coverage"].to_dict() == pytest.approx(expected)


def test_a_better_peer_is_admitted(check):
    beaten = replace(check, scores=check.scores.assign(log_loss=[0.5, 0.4, 0.7]))
    assert "tuned logistic regression predicted better" in said(beaten, "peer")


def test_noise_is_not_trusted():
    rng = np.random.default_rng(0)
    check = check_table(TableClassifier(), rng.normal(size=(110, 8)), np.arange(110) % 2)
    assert check.conclusion.startswith("Do not rely on")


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


def test_a_regression_check_finds_a_slipped_decimal_point():
    y = RISK + 20
    y[7] *= 10
    check = check_table(TableRegressor(), TRAIN, y)
    assert check.suspects.index[0] == TRAIN.index[7]
    assert check.scores.index.tolist() == ["pnml", "tuned ridge regression", "mean"]


def test_a_wild_training_value_is_named():
    table = TRAIN[["albumin"]].copy()
    table.iloc[[5, 6]] = -99.0
    check = check_table(TableRegressor(), table, RISK)
    assert "Wild values: 'albumin' has -99 beside 2.0 to 4.6." in said(check, "columns")


def test_uneven_noise_is_reported():
    rng = np.random.default_rng(0)
    x = rng.random(400)
    check = check_table(TableRegressor(), x[:, None], 30 * x + np.exp(3 * x) * rng.normal(size=400))
    assert "of the high predictions. The noise is uneven" in said(check, "coverage")
    assert said(check, "skill").startswith("ok")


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
    assert "the columns together split" in together.message
    assert none.level == "ok"
