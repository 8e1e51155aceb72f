"""Thresholds on probabilities, and the order of classes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_digits

from pnml._tables.decision import Decision
from pnml._tables.ordinal import class_order, declared_order, without_holes
from tests._tables.training_rows import training_rows

CLASSES = np.array(["a", "b", "c"], dtype=object)


@pytest.mark.parametrize(
    ("threshold", "proba", "label"),
    [
        ({"c": 0.1}, [0.8, 0.1, 0.1], "c"),
        ({"c": 0.1}, [0.41, 0.5, 0.09], "b"),
        ({"a": 0.9}, [0.8, 0.05, 0.15], "c"),
        ({"b": 0.2, "c": 0.05}, [0.6, 0.3, 0.1], "c"),
        ({"a": 0.9, "b": 0.9, "c": 0.3}, [0.5, 0.25, 0.25], "c"),
        ({"b": 0}, [1, 0, 0], "b"),
    ],
)
def test_which_label_is_predicted(threshold, proba, label):
    assert CLASSES[Decision.of(threshold, CLASSES).predicted(np.array([proba]))] == label


def test_a_bare_number_is_for_the_second_of_two_classes():
    assert Decision.of(0.1, CLASSES[:2]).predicted(np.array([[0.85, 0.15]])) == 1


def test_a_label_is_possible_if_some_probabilities_in_the_intervals_predict_it():
    rng, decision = np.random.default_rng(0), Decision.of({"c": 0.3}, CLASSES)
    for lower, upper in np.sort(rng.random((50, 2, 3)), axis=1):
        corners = np.where(rng.random((200, 3)) < 0.5, lower, upper)
        (possible,) = decision.possible(lower[None], upper[None])
        assert set(np.flatnonzero(possible)) == set(decision.predicted(corners))


@pytest.mark.parametrize(
    ("threshold", "message"),
    [
        (0.1, "which label it is for"),
        ("c=0.1", "which label it is for"),
        ({"d": 0.1}, "unknown label.*'d'"),
        ({"c": 10}, "must be a probability"),
        ({"c": np.nan}, "must be a probability"),
    ],
)
def test_a_bad_threshold_is_refused(threshold, message):
    with pytest.raises(ValueError, match=message):
        Decision.of(threshold, CLASSES)


def test_holes_are_filled_in_the_order_of_the_scale():
    sets = np.array([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]], dtype=bool)
    expected = [[1, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]]
    assert without_holes(sets, np.array([1, 2, 0, 3])).astype(int).tolist() == expected


@pytest.mark.parametrize(
    ("as_target", "order"),
    [
        (lambda grade: grade * 5, [0, 5, 10]),
        (lambda grade: pd.Categorical(grade), None),
        (lambda grade: pd.Categorical.from_codes(grade, [*"zax"], ordered=True), [*"zax"]),
        (lambda grade: pl.Series(np.array([*"zax"])[grade], dtype=pl.Enum([*"zax"])), [*"zax"]),
        (lambda grade: np.array([*"zax"])[grade], None),
        (lambda grade: np.array(["Low", "Medium", "High"])[grade], ["Low", "Medium", "High"]),
        (lambda grade: np.array(["2", "2.5", "10"])[grade], ["2", "2.5", "10"]),
        (lambda grade: np.array([0, 2, 1])[grade], None),
    ],
)
def test_what_has_an_order(as_target, order):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=[*"abc"])
    y = as_target(np.digitize(table.a + 0.3 * rng.normal(size=300), [-0.5, 0.5]))
    training = training_rows(table, np.asarray(y))
    found = class_order(training, declared_order(y))
    assert (found if found is None else training.classes[found].tolist()) == order


def test_digits_are_names():
    X, y = load_digits(return_X_y=True, as_frame=True)
    assert class_order(training_rows(X[:200], y[:200]), None) is None
