"""The classifier's own model against plain refits on its kernel, and what its answers mean."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from scipy.stats import spearmanr
from sklearn.datasets import load_breast_cancer, load_wine

import pnml
from pnml import TableClassifier
from pnml._tables.rows import NewRows
from tests._tables.clinic import NEW, RISK, TRAIN, TYPICAL, assert_same_answers

pytestmark = pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")


def plain_genie(gram, labels, base_rates, train_weight):
    """The last row of `gram` is the new one. Each refit minimises the objective from scratch."""
    values, axes = np.linalg.eigh(gram)
    features, n_classes = axes * np.sqrt(values.clip(0)), len(base_rates)
    contrasts = np.array([[0.0, 1.0]]) if n_classes == 2 else np.eye(n_classes)
    weights = np.r_[np.ones(len(labels)), 1 / train_weight]

    def log_proba(flat):
        return log_softmax(features @ flat.reshape(len(gram), -1) @ contrasts + base_rates, axis=1)

    def objective(flat, flags):
        found = log_proba(flat)
        slope = features.T @ (weights[:, None] * (np.exp(found) - flags)) @ contrasts.T
        return flat @ flat / 2 - weights @ (found * flags).sum(axis=1), flat + slope.ravel()

    genie = []
    for label in range(n_classes):
        flags, start = np.eye(n_classes)[np.r_[labels, label]], np.zeros(len(gram) * len(contrasts))
        best = minimize(objective, start, (flags,), "L-BFGS-B", jac=True, tol=1e-14)
        genie.append(np.exp(log_proba(best.x)[-1, label]))
    return np.array(genie)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_and_regret_are_those_of_plain_refits(n_classes, tmp_path):
    labels = pd.qcut(RISK, n_classes, labels=False)
    estimator = TableClassifier(train_weight=4.0).fit(TRAIN, labels)
    predictor, training = estimator._table.predictor, estimator._table.training
    model, new = predictor.model, training.layout.read(NEW[:2])
    found = predictor.assess(NewRows(cells=new, strangeness=np.zeros(2)), None)
    left_out = predictor.assess_left_out(np.zeros(60), None)

    points = model.kernel.prepare(training.layout.read(pd.concat([training.frame, NEW[:2]])))
    gram = model.prior.C * model.kernel.gram(points) + model.prior.intercept
    cases = [
        (found, 0, range(60), 60),
        (found, 1, range(60), 61),
        (left_out, 7, {*range(60)} - {7}, 7),
    ]
    for answers, place, rest, row in cases:
        rest, rows = list(rest), np.ix_([*rest, row], [*rest, row])
        genie = plain_genie(gram[rows], training.targets[rest], model.prior.base_rates, 4.0)
        assert_allclose(answers.genie[place], genie, atol=2e-4)
        assert_allclose(answers.proba[place], genie / genie.sum(), atol=3e-4)
        assert answers.regret[place] == pytest.approx(np.log(genie.sum()), rel=0.01)

    pnml.save(estimator, tmp_path / "model.pnml")
    assert_same_answers(
        pnml.load(tmp_path / "model.pnml").assess(NEW), estimator.assess(NEW), atol=0
    )


def test_a_strange_row_gets_a_flat_probability_and_a_full_set():
    model = TableClassifier().fit(TRAIN, TRAIN["albumin"] > 3.3)
    sure, strange = (
        model.assess(TYPICAL.assign(albumin=4.1)),
        model.assess(TYPICAL.assign(albumin=41)),
    )
    assert sure.proba.max() > 0.95
    assert sure.sets.sum() == 1
    assert strange.proba.max() < 0.6
    assert strange.sets.all()
    assert strange.evidence < 0.1
    assert strange.regret > max(model.regret_threshold_, 0.95 * np.log(2))


def test_probabilities_are_the_genie_normalised_at_a_finite_lambda(classifier):
    found, train_weight = classifier.assess(NEW), classifier.tuning_["train_weight"].item()
    assert 1 <= train_weight < np.inf
    assert_allclose(found.proba * np.exp(found.regret)[:, None], found.genie)
    assert_allclose(found.evidence, ((1 / np.expm1(found.regret) - 1) / train_weight).clip(0, 60))


@pytest.mark.parametrize("train_weight", [0.0, np.inf])
def test_regret_keeps_its_meaning_at_either_end_of_lambda(train_weight):
    model = TableClassifier(train_weight=train_weight).fit(TRAIN, RISK > 0)
    ordinary, strange = model.assess(pd.concat([TYPICAL, TYPICAL.assign(albumin=35)])).regret
    assert 0 < ordinary < 0.2 < 0.6 < strange


def test_an_easy_table_does_not_saturate_regret():
    X, y = load_wine(return_X_y=True)
    found = TableClassifier().fit(X[::2], y[::2]).assess(X[1::2])
    assert np.median(found.regret) < 0.01
    assert np.median(found.evidence) > 10


def test_evidence_counts_the_rows_of_a_category():
    sizes, ill = {"small": 20, "middling": 40, "large": 160}, [0.2, 0.8, 0.3]
    table = pd.DataFrame({"ward": np.repeat(list(sizes), list(sizes.values()))})
    y = np.concatenate([np.arange(n) < n * p for n, p in zip(sizes.values(), ill, strict=True)])
    found = TableClassifier().fit(table, y).assess(pd.DataFrame({"ward": list(sizes)}))
    assert_allclose(found.evidence, list(sizes.values()), rtol=0.35)


def test_the_frame_holds_evidence_and_the_intervals(classifier):
    found = classifier.assess(NEW)
    frame = found.to_frame()
    assert list(frame)[7:] == [
        "evidence",
        "novelty",
        "lower_ill",
        "upper_ill",
        "lower_well",
        "upper_well",
    ]
    assert_allclose(frame[["lower_well", "upper_well"]], found.proba_interval(0.9)[:, 1])


def draw(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    truth = expit(2 * np.sin(1.5 * X[:, 0]) + X[:, 1])
    return X, rng.random(n_rows) < truth, truth


def test_intervals_hold_the_true_probability_and_regret_follows_retraining():
    new, _, truth = draw(100, 0)
    answers = [TableClassifier().fit(*draw(120, seed)[:2]).assess(new) for seed in range(1, 13)]
    lower, upper = np.array([found.proba_interval()[:, 1].T for found in answers]).swapaxes(0, 1)
    assert 0.85 < np.mean((lower <= truth) & (truth <= upper)) < 0.99
    spread = np.std([np.arcsin(np.sqrt(found.proba[:, 1])) for found in answers], axis=0)
    assert spearmanr(np.mean([found.regret for found in answers], axis=0), spread)[0] > 0.3


def test_too_many_classes_are_refused_at_once():
    with pytest.raises(ValueError, match="200 classes, and the limit is"):
        TableClassifier().fit(np.arange(500.0)[:, None], np.arange(500) % 200)


def test_a_group_is_left_out_whole():
    table = pd.concat(
        [TRAIN[:20].assign(albumin=TRAIN["albumin"][:20] + shift) for shift in (0, 0.1, 0.2)]
    )
    estimator = TableClassifier(train_weight=4.0, group="who")
    table = estimator.fit(table.assign(who=table.index), np.tile(RISK[:20] > 0, 3))._table
    model, training = table.predictor.model, table.training
    groups = training.holdout.groups
    rest = np.flatnonzero(groups != groups[7])
    gram = model.kernel.gram(model.points, groups)[np.ix_([*rest, 7], [*rest, 7])]
    assert model.kernel.group_variance > 0.01
    gram = model.prior.C * gram + model.prior.intercept
    expected = plain_genie(gram, training.targets[rest], model.prior.base_rates, 4.0)
    assert_allclose(
        table.predictor.assess_left_out(np.zeros(60), None).genie[7], expected, atol=2e-4
    )


def test_unfamiliar_rows_pass_the_threshold_of_regret():
    X, y = load_breast_cancer(return_X_y=True)
    model = TableClassifier().fit(X[::4, [0, 1, 6]], y[::4])
    found = model.assess(X[1::4, [0, 1, 6]] * [2, 1, 1])
    is_unfamiliar = found.verdict == "unfamiliar"
    assert is_unfamiliar.mean() > 0.5
    assert np.mean(found.regret[is_unfamiliar] > model.regret_threshold_) > 0.85
