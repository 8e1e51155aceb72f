import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator

import pnml
from pnml import PNMLClassifier, TwiceUniversalClassifier
from pnml.models import Logistic, Multinomial, Threshold

y = np.arange(21) % 3
X = pd.DataFrame(np.random.default_rng(0).normal(size=(21, 2)) + y[:, None], columns=["a", "b"])
NEW = X[:4].set_axis(list("wxyz")) + 0.3
MODELS = [Multinomial(), Threshold(column=0), Logistic(), GaussianNB()]


def test_bernoulli_against_the_barrier_class():
    fitted = TwiceUniversalClassifier([Multinomial(), Threshold()])
    found = fitted.fit([[1], [2], [3], [4]], [0, 0, 1, 1]).assess([[3.5], [3.5]])
    assert_allclose(found.proba[0], [0.4, 0.6])
    assert_allclose(found.model_regret[0], np.log([6 / 5, 4 / 3]))
    assert_allclose(found.overhead, np.log(5 / 4))
    assert_allclose(found.label_regret([0, 1]), np.log([3 / 2, 5 / 3]))
    assert_allclose([found.regret, found.bound], np.log(5 / 3))


@pytest.mark.parametrize("convert", [pd.Series, list])
def test_a_vector_is_one_column_for_every_model(convert):
    fitted = TwiceUniversalClassifier([Multinomial(), Threshold(), GaussianNB()])
    expected = fitted.fit(X[["a"]], y).predict_proba(NEW[["a"]])
    assert_allclose(fitted.fit(convert(X["a"]), y).predict_proba(convert(NEW["a"])), expected)


@pytest.mark.parametrize("train_weight", [1, 3])
def test_follows_from_each_models_own_pnml(train_weight):
    fitted = TwiceUniversalClassifier(MODELS).fit(X, y).set_params(train_weight=train_weight)
    found = fitted.assess(NEW)
    own = [
        PNMLClassifier(model, train_weight=train_weight).fit(X, y).assess(NEW) for model in MODELS
    ]
    best = np.max([each.proba for each in own], axis=0)
    assert_allclose(found.proba, best / best.sum(axis=1, keepdims=True))
    assert_allclose(found.model_regret.T, [each.regret for each in own])
    assert (found.regret <= found.bound + 1e-12).all()
    assert ((found.overhead >= 0) & (found.overhead <= np.log(3))).all()
    frame = found.to_frame()
    assert frame.index.equals(NEW.index)
    assert frame.columns[-3:].tolist() == ["regret_3", "overhead", "bound"]


def test_one_model_is_its_own_pnml():
    found = TwiceUniversalClassifier([Logistic()]).fit(X, y).assess(NEW)
    assert_allclose(found.regret, PNMLClassifier().fit(X, y).assess(NEW).regret)
    assert_allclose(found.overhead, 0, atol=1e-15)


def test_leave_one_out():
    fitted = TwiceUniversalClassifier(MODELS).fit(X, y)
    expected = clone(fitted).fit(X[1:], y[1:]).assess(X[:1])
    assert_allclose(fitted.assess_loo().proba[:1], expected.proba, atol=2e-4)


def test_survives_pickling_and_saving(tmp_path):
    fitted = TwiceUniversalClassifier(MODELS[:3]).fit(X, y)
    pnml.save(fitted, tmp_path / "model.pnml")
    for copy in (pickle.loads(pickle.dumps(fitted)), pnml.load(tmp_path / "model.pnml")):
        assert_array_equal(copy.predict_proba(NEW), fitted.predict_proba(NEW))


@pytest.mark.parametrize("models", [[], Logistic(), None])
def test_needs_a_list_of_models(models):
    with pytest.raises(ValueError, match="list of one model or more"):
        TwiceUniversalClassifier(models).fit(X, y)


def test_estimator_checks():
    check_estimator(TwiceUniversalClassifier([Multinomial(), Threshold(column=0)]), on_skip=None)
