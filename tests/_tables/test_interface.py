"""scikit-learn's conventions, copies of a fitted model, and bad input."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import pnml
from pnml import TableClassifier, TableRegressor
from tests._tables.clinic import NEW, OUTCOME, RISK, TRAIN, assert_same_answers, targets_for


@pytest.mark.filterwarnings("ignore::pnml.ColumnWarning")
@parametrize_with_checks([TableClassifier(), TableRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pickle_answers_alike(model):
    assert_same_answers(pickle.loads(pickle.dumps(model)).assess(NEW), model.assess(NEW), atol=0)


@pytest.mark.parametrize(
    "estimator", [TableClassifier(), TableClassifier(C=2.0), TableRegressor(), TableRegressor(0.5)]
)
def test_a_saved_model_answers_alike(estimator, tmp_path):
    model = clone(estimator).fit(TRAIN, targets_for(estimator)).set_params(false_alarm_rate=0.3)
    pnml.save(model, tmp_path / "model.pnml")
    assert_same_answers(pnml.load(tmp_path / "model.pnml").assess(NEW), model.assess(NEW), atol=0)


def test_assess_reaches_through_a_search_and_a_pipeline():
    search = GridSearchCV(make_pipeline(TableClassifier()), {"tableclassifier__C": [1e-6, 1]}, cv=2)
    expected = TableClassifier(C=1).fit(TRAIN, OUTCOME).assess(NEW)
    assert_same_answers(pnml.assess(search.fit(TRAIN, OUTCOME), NEW), expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (NEW.drop(columns="age"), "lacks columns .*'age'"),
        (NEW.to_numpy()[:, 1:], "has 5 features, but .* 6"),
        (NEW[:0], "no rows"),
        (NEW.iloc[0], "is a Series"),
        (pl.from_pandas(NEW).lazy(), r"collect\(\)"),
        (NEW.assign(age="old"), "'age' held numbers in training, but row row 1-0 has 'old'"),
        (NEW.assign(seen="2024-01-01"), "'seen' held dates"),
        (NEW.assign(seen=5), "'seen' held dates"),
        (NEW.assign(age=np.inf), "'age' has inf in row row 1-0"),
        (NEW.assign(age=1j), "Complex"),
        (pd.concat([NEW, NEW["age"]], axis=1), "two columns named 'age'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_rows(model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.assess(rows)


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (TableClassifier(), (TRAIN, OUTCOME[1:]), "60 rows, but y has 59"),
        (TableClassifier(), (TRAIN, ["ill"] * 60), "only one class, 'ill'"),
        (TableClassifier(), (TRAIN, [None, *OUTCOME[1:]]), "labels are missing"),
        (TableClassifier(), (TRAIN, RISK), "continuous"),
        (TableClassifier(), (TRAIN[[]], OUTCOME), "no columns"),
        (TableClassifier(), (TRAIN[:0], []), "at least two rows"),
        (TableClassifier(), (TRAIN.reset_index()[["index"]], OUTCOME), "Every column looks like"),
        (TableClassifier(), (TRAIN, OUTCOME, np.full(60, 0.5)), "whole numbers"),
        (TableClassifier(C=0), (TRAIN, OUTCOME), "C must be"),
        (TableClassifier(C=np.nan), (TRAIN, OUTCOME), "C must be"),
        (TableClassifier(train_weight=-1), (TRAIN, OUTCOME), "train_weight must"),
        (TableClassifier(confidence_level=90), (TRAIN, OUTCOME), "confidence_level must"),
        (TableClassifier(false_alarm_rate=5), (TRAIN, OUTCOME), "false_alarm_rate must"),
        (TableRegressor(alpha=-1), (TRAIN, RISK), "alpha must"),
        (TableRegressor(), (TRAIN, OUTCOME), "TableClassifier"),
        (TableRegressor(), (TRAIN, TRAIN["seen"]), "dates"),
        (TableRegressor(), (TRAIN, TRAIN["age"]), "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_training_input(estimator, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*arguments)
    with pytest.raises(NotFittedError):
        estimator.assess(NEW)


def test_sparse_rows_are_refused():
    with pytest.raises(TypeError, match="dense"):
        TableClassifier().fit(sparse.eye_array(60), OUTCOME)


def test_a_failed_fit_leaves_the_earlier_one(classifier):
    model = deepcopy(classifier)
    with pytest.raises(ValueError, match="one class"):
        model.fit(NEW, ["ill"] * 30)
    assert_same_answers(model.assess(NEW), classifier.assess(NEW), atol=0)


def test_a_new_fit_forgets_the_old_names(classifier):
    model = deepcopy(classifier).fit(TRAIN[["albumin"]].to_numpy(), OUTCOME)
    assert not hasattr(model, "feature_names_in_")
    assert model.assess([[35]]).reason[0].startswith("x0 is 35")


@pytest.mark.parametrize("estimator", [TableClassifier(), TableClassifier(2.0), TableRegressor()])
def test_the_global_transform_output_changes_nothing(estimator, tmp_path):
    expected = clone(estimator).fit(TRAIN, targets_for(estimator)).assess(NEW)
    with config_context(transform_output="pandas"):
        pnml.save(clone(estimator).fit(TRAIN, targets_for(estimator)), tmp_path / "model.pnml")
        assert_same_answers(pnml.load(tmp_path / "model.pnml").assess(NEW), expected, atol=0)
