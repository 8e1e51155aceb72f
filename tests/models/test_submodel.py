import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from pnml import PNMLClassifier
from pnml.models import Logistic, Submodel

X, Y = load_iris(return_X_y=True)


def constant(proba):
    labels = np.arange(len(proba))
    return DummyClassifier().fit(labels[:, None], labels, sample_weight=proba)


def test_given_models_match_theorem_1_by_hand():
    members = [constant([0.7, 0.3]), constant([0.299, 0.701])]
    assessment = PNMLClassifier(Submodel(members)).fit([[0], [1]], [0, 1]).assess([[5]])
    assert_allclose(assessment.leakage, 0.3371862673548698)
    assert_allclose([assessment.error_bound, assessment.sharp_error_bound], [[0.401], [0.4]])
    assert assessment.prediction == [1]
    assert list(assessment.to_frame())[-2:] == ["error_bound", "sharp_error_bound"]


def test_given_models_may_know_fewer_classes_and_survive_cloning():
    full, partial = GaussianNB().fit(X, Y), GaussianNB().fit(X[50:], Y[50:])
    classifier = clone(PNMLClassifier(Submodel([full, partial])))
    expected = np.maximum(full.predict_proba(X), np.c_[np.zeros(150), partial.predict_proba(X)])
    assert_allclose(classifier.fit(X, Y).assess(X).genie, expected)
    assert cross_val_score(PNMLClassifier(Submodel([full])), X, Y, cv=2).min() > 0.9


def test_the_bootstrap_covers_the_plain_fit_and_repeats():
    model = Submodel(DecisionTreeClassifier(max_depth=2, max_features=2), n_refits=10)
    first = PNMLClassifier(model).fit(X, Y)
    again = pickle.loads(pickle.dumps(clone(first).fit(X, Y)))
    other = clone(first).set_params(model__random_state=1).fit(X, Y)
    plain = DecisionTreeClassifier(max_depth=2, max_features=2, random_state=0).fit(X, Y)
    assert np.all(first.assess(X).genie >= plain.predict_proba(X) - 1e-15)
    assert_array_equal(first.assess(X).genie, again.assess(X).genie)
    assert not np.array_equal(first.assess(X).genie, other.assess(X).genie)


def test_leakage_reflects_the_uncertain_share_of_each_class():
    def error_bound(n_rows):
        rows, labels = np.zeros((n_rows, 1)), np.arange(n_rows) % 2
        return (
            PNMLClassifier(Submodel(DummyClassifier())).fit(rows, labels).assess([[0]]).error_bound
        )

    # The range of 51 draws is about 4.5 standard errors.
    assert_allclose([error_bound(100), error_bound(10_000)], [[0.225], [0.0225]], rtol=0.3)


def test_a_one_row_class_is_in_every_resample():
    labels = np.r_[np.zeros(19), 1]
    classifier = PNMLClassifier(Submodel(LogisticRegression(), n_refits=10)).fit(X[:20], labels)
    assert all(len(member.estimator.classes_) == 2 for member in classifier._genie.members)


def test_a_pipeline_keeps_names_text_and_gaps():
    frame = pd.DataFrame({"site": list("ab") * 20, "dose": [np.nan, *range(39)]})
    encoder = make_column_transformer((OneHotEncoder(), ["site"]), (SimpleImputer(), ["dose"]))
    model = Submodel(make_pipeline(encoder, LogisticRegression()), n_refits=5)
    result = PNMLClassifier(model).fit(frame, ["no", "yes"] * 20).assess(frame[2:4]).to_frame()
    assert result["prediction"].to_dict() == {2: "no", 3: "yes"}


def test_weights_reach_the_members():
    classifier = PNMLClassifier(Submodel(DummyClassifier(), n_refits=5))
    classifier.fit(X, Y, sample_weight=np.where(Y == 2, 100.0, 1.0))
    assert classifier.predict_proba(X[:1])[0, 2] > 0.9


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Submodel([]), "empty"),
        (Submodel([GaussianNB()]), "fitted classifier"),
        (Submodel([GaussianNB().fit(X, Y + 1)]), "label 3"),
        (Submodel(LinearSVC()), "predict_proba"),
        (Submodel(Logistic()), "use LogisticRegion"),
        (Submodel(GaussianNB(), n_refits=0), "n_refits"),
    ],
)
def test_bad_members_are_named(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        PNMLClassifier(model).fit(X, Y)


def test_members_that_stop_short_are_reported():
    classifier = PNMLClassifier(Submodel(LogisticRegression(max_iter=1), n_refits=2)).fit(X, Y)
    with pytest.warns(ConvergenceWarning):
        assert not classifier.assess(X[:2]).converged.any()


def test_a_submodel_has_no_train_weight():
    with pytest.raises(ValueError, match="train_weight"):
        PNMLClassifier(Submodel(GaussianNB(), n_refits=1), train_weight=2).fit(X, Y)
