"""Large tables, scaled down: landmarks for classes, and boosted trees as the estimators' base."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, root_mean_squared_error

import pnml
from pnml import TableClassifier, TableRegressor
from pnml._likelihoods.softmax import log_probabilities
from pnml._tables.offsets import choice, trees
from pnml._tables.offsets.trees import Trees
from pnml._tables.predictors.kernel_classification import search
from pnml._tables.predictors.kernel_classification.landmark_kernel import LandmarkKernel
from pnml._tables.predictors.kernel_classification.own_feature import OwnFeature
from pnml._tables.rows import NewRows
from pnml._validation.holdout import Holdout
from tests import logistic_oracle as oracle
from tests._tables.clinic import assert_same_answers

pytestmark = pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")


@pytest.fixture(autouse=True)
def small_tables_count_as_large(monkeypatch):
    monkeypatch.setattr(choice, "_FEWEST_FOR_TREES", 400)
    monkeypatch.setattr(trees, "_MOST_ROUNDS", 80)
    monkeypatch.setattr(search, "_FEW_ROWS", 100)
    monkeypatch.setattr(search, "_MOST_WHOLE_ROWS", 100)
    monkeypatch.setattr(search, "_MOST_TUNING_ROWS", 350)
    monkeypatch.setattr(search, "affordable_components", lambda training: 40)


def draw(n_rows, seed, *, stepped):
    """Steps suit trees, and a slope through all columns suits the kernel."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    X["site"] = rng.choice(list("pqr"), n_rows)
    signal = 2 * X[list("abcd")].sum(axis=1)
    if stepped:
        signal = 6.0 * ((X["a"] > 0.3) ^ ((X["b"] > -0.4) & (X["site"] != "q"))) - 3
    return X, signal.to_numpy() + rng.normal(size=n_rows) * (0.3 if stepped else 1)


@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_trees_are_used_where_they_help_and_are_saved_as_data(kind, monkeypatch, tmp_path):
    (X, y), (new, truth) = draw(500, 0, stepped=True), draw(400, 1, stepped=True)
    if kind is TableClassifier:
        y, truth = (
            (y > 0) * (1 + (X["d"] > 0.2).to_numpy()),
            (truth > 0) * (1 + (new["d"] > 0.2).to_numpy()),
        )
    model = kind().fit(X, y)
    monkeypatch.setattr(choice, "_FEWEST_FOR_TREES", 10**9)
    alone, found = kind().fit(X, y), model.assess(new)
    assert isinstance(model._table.source, Trees)
    assert "trees" in model.tuning_["view"].item()
    if kind is TableClassifier:
        assert log_loss(truth, found.proba) < 0.9 * log_loss(truth, alone.predict_proba(new))
        covered = found.sets[np.arange(400), truth]
    else:
        assert root_mean_squared_error(truth, found.mean) < 0.9 * root_mean_squared_error(
            truth, alone.predict(new)
        )
        covered = (found.lower <= truth) & (truth <= found.upper)
    assert covered.mean() > 0.85
    pnml.save(model, tmp_path / "model.pnml")
    loaded = pnml.load(tmp_path / "model.pnml")
    assert_same_answers(loaded.assess(new), found, atol=0)
    assert_same_answers(loaded.assess_loo(), model.assess_loo(), atol=0)
    assert model.assess(new[:1].assign(site="z")).reason[0] == "site is 'z'; never seen in training"


@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_trees_that_do_not_help_are_dropped(kind, monkeypatch):
    X, y = draw(400, 2, stepped=False)
    fit = Trees.fit

    def shuffled(training, n_jobs):
        fitted, offset = fit(training, n_jobs)
        return fitted, np.random.default_rng(0).permutation(offset)

    monkeypatch.setattr(Trees, "fit", shuffled)
    model = kind().fit(X, y > 0 if kind is TableClassifier else y)
    assert model._table.source is None
    assert model._table.training.offset is None
    assert "base_weight" not in model.tuning_
    assert model.score(X, y > 0 if kind is TableClassifier else y) > 0.85


def test_the_trees_never_see_the_group_or_the_future_of_the_row_that_they_answer():
    X, y = draw(60, 3, stepped=False)
    training = TableRegressor(1.0).fit(X, y)._table.training.take(np.arange(600) // 10)
    noise = np.random.default_rng(0).normal(size=60).repeat(10)
    grouped = replace(training, targets=noise, holdout=Holdout(np.arange(600) // 10))
    leaky = replace(grouped, holdout=Holdout(np.arange(600)))
    assert np.corrcoef(Trees.fit(leaky)[1], noise)[0, 1] > 0.9
    assert np.corrcoef(Trees.fit(grouped)[1], noise)[0, 1] < 0.5

    times = training.cells.amounts[:, 0]
    in_time = replace(training, targets=times, holdout=Holdout(np.arange(600), times))
    fitted, offset = Trees.fit(in_time)
    assert (offset < times)[in_time.holdout.validated].all()
    assert fitted.predict(training.cells).max() > offset.max()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_landmark_model_against_plain_refits(n_classes):
    X, y = draw(153, 4, stepped=False)
    table = TableClassifier().fit(X[3:], np.digitize(y[3:], [-1, 2][: n_classes - 1]))._table
    model, training = table.predictor.model, table.training
    assert isinstance(model, LandmarkKernel)
    model = model.at(model.prior._replace(base_rates=np.zeros(n_classes)))

    def features(cells, *, is_new):
        coordinates, leftover = model.components.of(cells)
        coordinates[:, -1] = np.sqrt(leftover) * is_new
        coordinates[:, -2] = np.sqrt(model.prior.intercept / model.prior.C)
        return coordinates

    known, new = features(training.cells, is_new=False), training.layout.read(X[:3])
    options = {"C": model.prior.C, "train_weight": 2.0, "intercept": False}
    no_own = OwnFeature(*[0.0] * len(OwnFeature._fields))
    found = model.refit(NewRows(cells=new, strangeness=np.zeros(3)), no_own, (2.0,))[2.0]
    expected = oracle.genie(known, training.targets, features(new, is_new=True), **options)
    assert_allclose(np.exp(found.log_genie), expected, atol=1e-4)

    rest, held = next(training.holdout.splits(training.targets))
    rows, left_out = next(model.refit_left_out(np.zeros(150), no_own, (2.0,)))
    as_new = features(training.cells.take(rows[:2]), is_new=True)
    expected = oracle.genie(known[rest], training.targets[rest], as_new, **options)
    assert_allclose(np.exp(left_out[2.0].log_genie[:2]), expected, atol=1e-4)

    plain = oracle.fit(
        known[rest], training.targets[rest], np.ones(len(rest)), n_classes, model.prior.C, False
    )
    quick, own = (
        np.exp(log_probabilities(z))
        for z in (model.held_out().logits[: len(held)], model._logits[held])
    )
    exact = np.exp(plain(known[held]))
    assert np.abs(quick - exact).mean() < 0.25 * np.abs(own - exact).mean()
