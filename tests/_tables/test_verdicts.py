"""Verdicts and their reasons."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from pnml._tables.familiarity import folds, regret_threshold
from sklearn.base import clone

from pnml import TableClassifier, TableRegressor
from pnml._tables.verdicts import _listed, ambiguity
from tests._tables.clinic import NEW, OUTCOME, TRAIN, TYPICAL, targets_for

DATES = f"{TRAIN.seen.min():%Y-%m-%d} to {TRAIN.seen.max():%Y-%m-%d}"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"albumin": 35.0}, "albumin is 35; training range 2.0 to 4.6"),
        ({"albumin": -1e90}, "albumin is -1e+90; training range 2.0 to 4.6"),
        ({"albumin": np.nan}, "albumin is missing; it never was in training"),
        ({"site": "Z"}, "site is 'Z'; never seen in training"),
        ({"site": None}, "site is missing; never seen in training"),
        ({"dose": 5.01}, "dose is 5.01; it was always 5 in training"),
        ({"seen": pd.Timestamp("2042-03-04")}, f"seen is 2042-03-04; training range {DATES}"),
        (
            {"albumin": 35.0, "site": "Z"},
            "albumin is 35; training range 2.0 to 4.6. site is 'Z'; never seen in training",
        ),
    ],
)
def test_a_strange_cell_raises_regret_and_is_named(model, change, reason):
    typical, strange = model.assess(TYPICAL), model.assess(TYPICAL.assign(**change))
    assert typical.regret < model.regret_threshold_ < strange.regret
    assert strange.verdict.tolist() == ["unfamiliar"]
    assert strange.reason.tolist() == [reason]
    assert np.isfinite(strange.to_frame().select_dtypes("number")).all(axis=None)


@pytest.mark.parametrize("estimator", [TableClassifier(C=1.0), TableRegressor(alpha=1.0)])
@pytest.mark.parametrize("change", [{"site": "Z"}, {"dose": 6.0}, {"albumin": 35.0}])
def test_so_it_does_under_a_given_penalty(estimator, change):
    found = clone(estimator).fit(TRAIN, targets_for(estimator)).assess(TYPICAL.assign(**change))
    assert found.reason[0].startswith(f"{next(iter(change))} is ")


def test_an_odd_combination_of_ordinary_values_is_unfamiliar():
    rng = np.random.default_rng(0)
    height = rng.uniform(150, 200, 80).round()
    table = pd.DataFrame({"height": height, "span": height + rng.normal(size=80).round()})
    model = TableClassifier().fit(table, rng.random(80) < 0.5)
    found = model.assess(pd.DataFrame({"height": [160, 160], "span": [161, 190]}))
    assert found.verdict.tolist() == ["ambiguous", "unfamiliar"]
    assert found.reason[1].count("but unusual for such a row") == 2


@pytest.mark.parametrize(("usual", "rare", "text"), [(0, 1, "1"), ("no", "yes", "'yes'")])
def test_a_rare_value_is_counted(usual, rare, text):
    table = TRAIN[["albumin"]].assign(stent=[rare] * 2 + [usual] * 58)
    model = TableClassifier(false_alarm_rate=0.2).fit(table, OUTCOME)
    assert f"stent is {text}; seen in 2 of 60 training rows" in model.assess(table[:1]).reason[0]


def test_the_three_verdicts(classifier):
    rows = pd.concat([TYPICAL.assign(albumin=value, smoker=False) for value in (4.1, 3.35, 35)])
    table = classifier.assess(rows).to_frame()
    assert list(table) == ["prediction", "p_ill", "p_well", "regret", "set", "verdict", "reason"]
    assert table["verdict"].tolist() == ["ok", "ambiguous", "unfamiliar"]
    assert table["reason"].tolist()[:2] == ["", "could be ill or well"]
    assert table["set"].iloc[0] == "{well}"


def test_a_regressor_has_intervals_in_place_of_sets(regressor):
    table = regressor.assess(TYPICAL).to_frame()
    assert list(table) == ["prediction", "lower", "upper", "regret", "verdict", "reason"]
    assert table[["verdict", "reason"]].to_numpy().tolist() == [["ok", ""]]


@pytest.mark.parametrize("rate", [0.0, 0.05, 0.3])
def test_the_rate_sets_the_share_of_left_out_rows_that_are_unfamiliar(model, rate):
    model = copy(model).set_params(false_alarm_rate=rate)
    assert np.mean(model.assess_loo().verdict == "unfamiliar") == pytest.approx(rate, abs=1 / 60)
    new = model.assess(NEW)
    assert ((new.verdict == "unfamiliar") == (new.regret > model.regret_threshold_)).all()


def test_the_threshold_is_exceeded_at_the_rate_asked():
    samples = np.random.default_rng(0).random((2000, 30))
    assert 1 - np.mean([regret_threshold(s, 0.05) for s in samples]) == pytest.approx(
        0.05, abs=3e-3
    )


@pytest.mark.parametrize("n_rows", [2, 44, 45, 333, 1001])
def test_folds_hold_each_row_out_once(n_rows):
    splits = list(folds(np.arange(n_rows) % 3))
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(n_rows))
    assert all(sorted([*rest, *held]) == list(range(n_rows)) for rest, held in splits)
    assert (len(splits) == n_rows) == (n_rows <= 44)


@pytest.mark.parametrize(
    ("proba", "members", "reason"),
    [
        ([0.8, 0.15, 0.05], "a", ""),
        ([0.8, 0.15, 0.05], "ab", "could be a or b"),
        ([0.5, 0.1, 0.4], "a", "could be a or c"),
        ([0.8, 0.15, 0.05], "c", "could be a or c"),
        ([0.8, 0.15, 0.05], "", "could be a or b"),
        ([0.95, 0.04, 0.01], "", ""),
    ],
)
def test_what_is_ambiguous(proba, members, reason):
    classes = np.array(list("abc"))
    sets = np.isin(classes, list(members))[None]
    assert ambiguity(np.array([proba]), sets, classes, 0.9).tolist() == [reason]


def test_sets_of_many_labels_are_written_out():
    sets, classes = np.random.default_rng(0).random((50, 70)) < 0.03, np.arange(70)
    expected = [str(classes[members].tolist()) for members in sets]
    assert _listed(sets, classes, "[", ", ", "]").tolist() == expected
