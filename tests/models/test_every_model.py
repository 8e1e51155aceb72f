"""What holds for every classification model. A name in the table of models is enough to run it."""

import pickle
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pytest
import torch
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

import pnml
from pnml import PNMLClassifier, models
from pnml.models._names import CLASSIFICATION_MODELS
from tests.models import brute_force


@dataclass
class Case:
    options: dict = field(default_factory=dict)
    fit: Any = None
    tolerance: float = 2e-4
    any_train_weight: bool = True
    has_sets: bool = False
    failing_checks: dict = field(default_factory=dict)


SETTINGS = {
    "Isotonic": Case({"column": 0}, brute_force.isotonic, 1e-12, has_sets=True),
    "KernelLogistic": Case({"gamma": 0.5}, brute_force.kernel_logistic, has_sets=True),
    "Logistic": Case({}, brute_force.logistic, has_sets=True),
    "LogisticRegion": Case({"C": 1.0}, any_train_weight=False),
    "Multinomial": Case({}, brute_force.multinomial, 1e-12, has_sets=True),
    "Threshold": Case({"column": 0}, brute_force.threshold, 1e-12, has_sets=True),
}
CASES = {name: SETTINGS.get(name, Case()) for name in CLASSIFICATION_MODELS} | {
    "Multinomial-slack": Case({"slack": 0.5}, tolerance=1e-12, any_train_weight=False),
    "wrapped": Case(
        {"var_smoothing": 1e-14},
        brute_force.of_estimator(GaussianNB(var_smoothing=1e-14)),
        1e-9,
        has_sets=True,
    ),
}
DEVICES = ["torch:cpu", *["cuda"] * torch.cuda.is_available()]
ON_DEVICES = {
    f"{name}-{device}": replace(CASES[name], options=CASES[name].options | {"device": device})
    for name in ("Logistic", "KernelLogistic")
    for device in DEVICES
}
CASES |= ON_DEVICES


def over(condition=lambda case: True, devices=False):
    names = [name for name, case in CASES.items() if condition(case)]
    return pytest.mark.parametrize("name", [n for n in names if devices or n not in ON_DEVICES])


def classifier(name, **options):
    kind = GaussianNB if name == "wrapped" else getattr(models, name.split("-")[0])
    return PNMLClassifier(kind(**CASES[name].options), **options)


def problem(name, n_classes=3):
    """Overlapping classes with repeated values; new rows near, far, and equal to a training row."""
    if not get_tags(classifier(name)).classifier_tags.multi_class:
        n_classes = 2
    random = np.random.default_rng(n_classes)
    y = np.arange(29) % n_classes
    X = (random.normal(size=(29, 2)) + 0.7 * y[:, None]).round(1)
    return X, y, np.vstack([random.normal(size=(4, 2)), [[5.0, -4.0]], X[:1]])


def assert_same(name, actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=CASES[name].tolerance)


@over(lambda case: case.fit, devices=True)
@pytest.mark.parametrize(("n_classes", "train_weight"), [(2, 1), (3, 1), (2, 0.3), (3, 4)])
def test_equals_brute_force(name, n_classes, train_weight):
    X, y, new = problem(name, n_classes)
    weights = None if train_weight == 1 else np.linspace(0.5, 2, len(y))
    found = classifier(name, train_weight=train_weight).fit(X, y, weights).assess(new)
    expected = brute_force.genie(
        CASES[name].fit, X, y, new, weights=weights, train_weight=train_weight
    )
    assert_same(name, found.genie, expected)


@over()
def test_probabilities_are_the_normalised_genie(name):
    X, y, new = problem(name)
    fitted = classifier(name).fit(X, y)
    found = fitted.assess(new)
    assert_allclose(found.proba.sum(axis=1), 1, rtol=1e-12)
    assert_allclose(found.proba * np.exp(found.regret)[:, None], found.genie)
    assert found.converged.all()
    assert (found.regret <= np.log(len(found.classes)) + 1e-12).all()
    assert name == "wrapped" or (found.regret >= 0).all()
    assert_array_equal(fitted.predict_proba(new), found.proba)
    assert_array_equal(fitted.score_samples(new), -found.regret)


@over()
def test_unchanged_by_batching_order_and_workers(name):
    X, y, new = problem(name)
    fitted = classifier(name).fit(X, y)
    whole = fitted.assess(new).genie
    assert_same(name, [fitted.assess(row[None]).genie[0] for row in new], whole)
    assert_same(name, classifier(name).fit(X[::-1], y[::-1]).assess(new[::-1]).genie[::-1], whole)
    with config_context(working_memory=1e-6):
        assert_same(name, fitted.assess(new).genie, whole)
    with parallel_config(backend="threading"):  # processes take seconds to start
        assert_same(name, fitted.set_params(n_jobs=2).assess(new).genie, whole)


@over()
def test_survives_pickling(name):
    X, y, new = problem(name)
    fitted = classifier(name).fit(X, y)
    assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).assess(new).genie, fitted.assess(new).genie
    )


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"wrapped", *ON_DEVICES}))
def test_survives_saving(name, tmp_path):
    X, y, new = problem(name)
    fitted = classifier(name).fit(X, y, np.arange(len(y)) % 4)
    pnml.save(fitted, tmp_path / "model.pnml")
    loaded = pnml.load(tmp_path / "model.pnml")
    assert_array_equal(loaded.assess(new).genie, fitted.assess(new).genie)


@over(devices=True)
def test_whole_weights_are_repeated_rows(name):
    X, y, new = problem(name)
    weights = np.arange(len(y)) % 4
    weighted = classifier(name).fit(X, y, weights)
    repeated = classifier(name).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_same(name, weighted.assess(new).genie, repeated.assess(new).genie)
    if CASES[name].has_sets:
        sets = [fitted.predict_set(new, confidence_level=0.6) for fitted in (weighted, repeated)]
        assert_array_equal(*sets)


@over(devices=True)
@pytest.mark.parametrize("weighted", [False, True])
def test_leave_one_out_equals_fitting_the_others(name, weighted):
    X, y, _ = problem(name)
    weights = np.arange(len(y)) % 4 / 2 if weighted else np.ones(len(y))
    fitted = classifier(name).fit(X, y, weights)
    rows = [0, 1, 2, 3, int(X[:, 0].argmax()), len(y) - 1]
    others = [clone(fitted).fit(*(np.delete(a, row, 0) for a in (X, y, weights))) for row in rows]
    for train_weight in (0, 0.4, 1, 3, np.inf) if CASES[name].any_train_weight else (1,):
        expected = [
            other.set_params(train_weight=train_weight).assess(X[[row]]).genie[0]
            for row, other in zip(rows, others, strict=True)
        ]
        found = fitted.set_params(train_weight=train_weight).assess_loo()
        assert len(found.regret) == len(y)
        assert_same(name, found.genie[rows], expected)


@over(lambda case: case.any_train_weight, devices=True)
@pytest.mark.parametrize("train_weight", [1, np.inf])
def test_leaving_out_the_only_row_of_a_class(name, train_weight):
    X, y, _ = problem(name, 2)
    y = (np.arange(len(y)) == 5).astype(int)
    found = classifier(name, train_weight=train_weight).fit(X, y).assess_loo()
    assert found.genie[5, 0] == pytest.approx(1, abs=2e-4)
    assert_allclose(found.proba.sum(axis=1), 1)


@over(lambda case: case.any_train_weight, devices=True)
def test_both_ends_of_train_weight_are_limits(name):
    X, y, new = problem(name)
    fitted = classifier(name).fit(X, y)

    def genie(train_weight):
        return fitted.set_params(train_weight=train_weight).assess(new).genie

    assert_array_equal([genie(0), genie(1e-320)], 1)
    assert_allclose(genie(1e-7), 1, atol=1e-3)
    assert_allclose(genie(np.inf), genie(1e7), atol=2e-4)


@over(lambda case: case.has_sets, devices=True)
@pytest.mark.parametrize("per_class", [False, True])
def test_sets_equal_brute_force(name, per_class):
    X, y, new = problem(name)
    y[:4] = 0  # unequal classes, or the labels' frequencies would say nothing
    fitted = classifier(name).fit(X, y)
    p_values = brute_force.p_values(CASES[name].fit, X, y, new, per_class=per_class)
    for level in (0.1, 0.3, 0.5, 0.7, 0.8):  # with 29 rows, p-values can equal each 1 - level
        found = fitted.predict_set(new, confidence_level=level, per_class=per_class)
        assert_array_equal(found, brute_force.sets(p_values, level))
    if CASES[name].any_train_weight:
        fitted.set_params(train_weight=5)
        assert_array_equal(
            fitted.predict_set(new, confidence_level=0.8, per_class=per_class), found
        )


@pytest.mark.parametrize("name", ["LogisticRegion", "Multinomial-slack"])
def test_no_sets_without_a_guarantee(name):
    X, y, new = problem(name)
    with pytest.raises(ValueError, match="guarantee"):
        classifier(name).fit(X, y).predict_set(new)


# The checks assess hundreds of rows, which is slow with a wrapped estimator: see test_wrapped.py.
@pytest.mark.parametrize("name", sorted(CASES.keys() - {"wrapped", *ON_DEVICES}))
def test_estimator_checks(name):
    check_estimator(
        classifier(name), expected_failed_checks=CASES[name].failing_checks, on_skip=None
    )
