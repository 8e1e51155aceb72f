import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from scipy.stats import binomtest
from sklearn import metrics

from pnml._validation.class_metrics import ClassAnswers
from pnml._validation.intervals import Sample
from pnml._validation.number_metrics import NumberAnswers


def classes(n_groups, size, n_classes, seed=0):
    """Rows whose group shares most of its scores, and the draw that decides its labels."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n_groups), size)
    logits = rng.normal(size=(n_groups, n_classes))[groups]
    logits += 0.3 * rng.normal(size=logits.shape)
    truth = (logits + rng.gumbel(size=(n_groups, n_classes))[groups]).argmax(axis=1)
    log_proba = log_softmax(1.3 * logits, axis=1)
    answers = ClassAnswers(
        truth=truth,
        predicted=log_proba.argmax(axis=1),
        log_proba=log_proba,
        sets=log_proba > np.log(0.2),
        positive=1 if n_classes == 2 else None,
        threshold=0.5,
    )
    return answers, Sample(np.ones(len(groups)), groups)


def numbers(n_groups, size, seed=0):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n_groups), size)
    predicted = rng.normal(size=n_groups)[groups]
    truth = predicted + rng.normal(size=n_groups)[groups] + 0.3 * rng.normal(size=len(groups))
    intervals = predicted[:, None] + np.exp(predicted[:, None] / 4) * [-1.5, 1.5]
    answers = NumberAnswers(truth=truth, predicted=predicted, intervals=intervals)
    return answers, Sample(np.ones(len(groups)), groups)


def test_values_for_two_classes_are_those_of_their_definitions():
    answers, sample = classes(300, 1, 2)
    found = answers.measure(sample)
    y, said, p = answers.truth, answers.predicted, np.exp(answers.log_proba[:, 1])
    logits = np.log(p / (1 - p))
    slope, intercept = minimize(
        lambda b: -np.log(expit((2 * y - 1) * (b[0] * logits + b[1]))).sum(), [1, 0], tol=1e-9
    ).x
    expected = {
        "auc": metrics.roc_auc_score(y, p),
        "brier": np.mean((p - y) ** 2),
        "log_loss": -np.mean(np.log(np.where(y, p, 1 - p))),
        "sensitivity": metrics.recall_score(y, said),
        "specificity": metrics.recall_score(y, said, pos_label=0),
        "ppv": metrics.precision_score(y, said),
        "npv": metrics.precision_score(y, said, pos_label=0),
        "calibration_slope": slope,
        "calibration_intercept": intercept,
        "observed_over_expected": y.sum() / p.sum(),
        "net_benefit": np.mean(said * y) - np.mean(said * (1 - y)),
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected, abs=1e-5)
    wilson = binomtest(int((said == y).sum()), 300).proportion_ci(method="wilson")
    assert found["accuracy"][1:] == pytest.approx(wilson)


def test_several_classes_are_averaged():
    answers, sample = classes(300, 1, 4)
    found, proba = answers.measure(sample), np.exp(answers.log_proba)
    auc = metrics.roc_auc_score(answers.truth, proba, multi_class="ovr")
    recall = metrics.recall_score(answers.truth, answers.predicted, average="macro")
    assert (found["auc"].value, found["sensitivity"].value) == pytest.approx((auc, recall))


@pytest.mark.parametrize("case", [classes(50, 4, 2), classes(50, 4, 3), numbers(50, 4)])
def test_intervals_are_as_wide_as_leaving_out_each_group_says(case):
    answers, sample = case
    others = (np.flatnonzero(sample.groups != group) for group in range(50))
    refits = [answers.take(rows).measure(sample.take(rows)).values() for rows in others]
    errors = np.std([[each.value for each in found] for found in refits], axis=0) * np.sqrt(49)
    widths = [each.upper - each.lower for each in answers.measure(sample).values()]
    np.testing.assert_allclose(widths, 2 * 2.0 * errors, rtol=0.2)


def test_what_the_rows_cannot_tell_is_nan():
    answers, sample = classes(60, 1, 2)
    rows = np.flatnonzero(answers.truth == 0)
    found = answers.take(rows).measure(sample.take(rows))
    assert np.isnan([found[name] for name in ("auc", "sensitivity", "calibration_slope")]).all()
    assert found["specificity"].lower < found["specificity"].value < found["specificity"].upper
    one = answers.take(rows[:1]).measure(sample.take(rows[:1]))
    assert np.isnan(one["log_loss"].lower)


def test_a_perfect_score_on_few_rows_is_not_certain():
    answers, sample = classes(12, 1, 2)
    perfect = ClassAnswers(**vars(answers) | {"truth": answers.predicted})
    found = perfect.measure(sample)
    assert found["auc"].value == found["accuracy"].value == 1
    assert max(found["auc"].lower, found["accuracy"].lower) < 0.8
