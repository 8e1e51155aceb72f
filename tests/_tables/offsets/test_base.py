"""`base=`: the user's own model, with a correction."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

import pnml
from pnml import TableClassifier, TableRegressor
from tests._tables.clinic import assert_same_answers

pytestmark = pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")


def draw(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "noise"])
    X["site"] = pd.Categorical(rng.choice(list("pqr"), n_rows), categories=list("pqr"))
    signal = (2 * np.sin(2 * X["a"]) + X["b"] + (X["site"] == "q")).to_numpy()
    return X, 1 * (rng.random(n_rows) < expit(signal)), signal + 0.5 * rng.normal(size=n_rows)


OLD, KEPT, NEW = draw(1000, 0), draw(150, 1), draw(600, 2)
NUMBERS = ["a", "b", "noise"]


def encoded(model):
    flags = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    return make_pipeline(flags, model)


CAT = {"cat_features": ["site"], "verbose": 0, "allow_writing_files": False, "thread_count": 1}
BASES = {
    "lightgbm": lambda kind: kind[0](n_estimators=40, num_leaves=8, verbose=-1, n_jobs=1),
    "xgboost": lambda kind: kind[1](
        n_estimators=20, max_depth=3, enable_categorical=True, n_jobs=1
    ),
    "catboost": lambda kind: kind[2](iterations=40, depth=4, learning_rate=0.2, **CAT),
    "forest": lambda kind: encoded(kind[3](8, random_state=0)),
    "linear": lambda kind: encoded(kind[4]()),
}
CLASSIFIERS = (
    LGBMClassifier,
    XGBClassifier,
    CatBoostClassifier,
    RandomForestClassifier,
    LogisticRegression,
)
REGRESSORS = LGBMRegressor, XGBRegressor, CatBoostRegressor, RandomForestRegressor, LinearRegression


@pytest.fixture(scope="module")
def trees():
    return BASES["lightgbm"](CLASSIFIERS).fit(*OLD[:2])


@pytest.fixture(scope="module")
def corrected(trees):
    return TableClassifier(base=trees).fit(*KEPT[:2])


@pytest.mark.parametrize("name", BASES)
def test_a_fitted_classifier_keeps_its_skill_and_gains_sets_and_verdicts(name):
    base = BASES[name](CLASSIFIERS).fit(*OLD[:2])
    model, (X, y, _) = TableClassifier(base=base).fit(*KEPT[:2]), NEW
    found = model.assess(X)
    assert model.base_ is base
    assert log_loss(y, found.proba) < 1.02 * log_loss(y, base.predict_proba(X))
    assert found.proba.min() > 0
    assert 0.83 < found.sets[np.arange(len(y)), y].mean() < 0.97
    strange = model.assess(X[:1].assign(b=40.0))
    assert strange.reason[0].startswith("b is 40")
    assert strange.evidence[0] < 0.1 * np.median(found.evidence)


@pytest.mark.parametrize("name", BASES)
def test_a_fitted_regressor_keeps_its_skill_and_gains_intervals(name):
    base = BASES[name](REGRESSORS).fit(OLD[0], OLD[2])
    found, y = TableRegressor(base=base).fit(KEPT[0], KEPT[2]).assess(NEW[0]), NEW[2]
    assert root_mean_squared_error(y, found.mean) < 1.02 * root_mean_squared_error(
        y, base.predict(NEW[0])
    )
    assert 0.83 < np.mean((found.lower <= y) & (y <= found.upper)) < 0.97


def test_a_good_base_is_followed_and_a_poor_one_is_corrected(trees, corrected):
    X, y, _ = NEW
    assert np.abs(corrected.predict_proba(X) - trees.predict_proba(X)).mean() < 0.05
    assert corrected.tuning_["base_weight"].item() == 1
    straight = BASES["linear"](CLASSIFIERS).fit(*OLD[:2])
    bent = TableClassifier(base=straight).fit(*KEPT[:2])
    assert log_loss(y, bent.predict_proba(X)) < 0.9 * log_loss(y, straight.predict_proba(X))


class Recorder(ClassifierMixin, BaseEstimator):
    """Knows the label of every patient that it was trained on, and nothing else."""

    def fit(self, X, y):
        assert "patient" not in X
        self.classes_, self.known_ = np.unique(y), dict(zip(X["a"], y, strict=True))
        return self

    def predict_proba(self, X):
        ones = np.array([0.01 + 0.98 * self.known_.get(value, 0.5) for value in X["a"]])
        return np.column_stack([1 - ones, ones])


def test_an_unfitted_base_is_cross_fitted_by_whole_groups():
    X, y, _ = draw(160, 3)
    X["patient"] = np.arange(160) // 4
    X["a"], y = X["a"].to_numpy()[X["patient"]], y[X["patient"]]
    base = Recorder()
    model = TableClassifier(base=base, group="patient").fit(X, y)
    assert_allclose(np.exp(model._table.training.offset), 0.5)
    assert len(model.base_.known_) == 40
    assert not hasattr(base, "known_")
    assert model.predict(X.drop(columns="patient")).shape == (160,)


@pytest.mark.parametrize("name", ["lightgbm", "catboost"])
def test_an_unfitted_base_gives_honest_intervals(name):
    X, _, y = draw(300, 4)
    found = TableRegressor(base=BASES[name](REGRESSORS)).fit(X, y).assess(NEW[0])
    assert 0.85 < np.mean((found.lower <= NEW[2]) & (NEW[2] <= found.upper)) < 0.97


@pytest.mark.parametrize(
    ("kind", "base"),
    [
        (TableClassifier, LGBMClassifier(verbose=-1, n_jobs=1)),
        (TableClassifier, encoded(RandomForestClassifier(20, random_state=0))),
        (TableClassifier, encoded(DecisionTreeClassifier(random_state=0))),
        (TableRegressor, encoded(RandomForestRegressor(20, random_state=0))),
        (TableRegressor, encoded(LinearRegression())),
    ],
)
def test_the_rows_that_trained_the_base_get_a_warning(kind, base):
    X, labels, amounts = draw(250, 5)
    y = labels if kind is TableClassifier else amounts
    with pytest.warns(UserWarning, match="rows that base was trained on"):
        kind(base=base.fit(X, y)).fit(X, y)


def test_clones_and_searches_keep_a_fitted_base(trees, corrected):
    assert clone(corrected).base is trees
    assert not hasattr(clone(corrected), "classes_")
    grid = {"train_weight": [4.0], "base": [FrozenEstimator(trees)]}
    for params in {"train_weight": [4.0]}, grid:
        search = GridSearchCV(corrected, params, cv=2, error_score="raise").fit(
            KEPT[0][:60], KEPT[1][:60]
        )
        assert (
            getattr(search.best_estimator_.base_, "estimator", search.best_estimator_.base_)
            is trees
        )
    with pytest.raises(ValueError, match="base__num_leaves would have no effect"):
        clone(corrected).set_params(base__num_leaves=4)
    unfitted = clone(TableClassifier(base=clone(trees))).set_params(base__num_leaves=4)
    assert (unfitted.base.num_leaves, trees.num_leaves) == (4, 8)
    assert_same_answers(
        pickle.loads(pickle.dumps(corrected)).assess(NEW[0][:9]), corrected.assess(NEW[0][:9])
    )


def test_a_saved_model_needs_its_own_base_back(trees, corrected, tmp_path):
    pnml.save(corrected, tmp_path / "model.pnml")
    loaded, X = pnml.load(tmp_path / "model.pnml"), NEW[0][:20]
    assert corrected.base is trees
    assert_same_answers(loaded.assess_loo(), corrected.assess_loo(), atol=0)
    with pytest.raises(ValueError, match=r"set_params\(base=fitted\)"):
        loaded.predict(X)
    with pytest.raises(ValueError, match="not the model that this estimator was fitted with"):
        loaded.set_params(base=clone(trees).fit(*KEPT[:2])).predict(X)
    assert_same_answers(loaded.set_params(base=trees).assess(X), corrected.assess(X), atol=0)


def test_explanations_include_the_base(corrected):
    X = NEW[0][:30]
    parts, log_proba = corrected.explain(X), corrected.predict_log_proba(X)
    assert np.std(parts.sum(axis=1) - (log_proba[:, 1] - log_proba[:, 0])) < 0.05
    assert list(corrected.importances_.nlargest(2).index) == ["a", "b"]
    base = LGBMRegressor(n_estimators=40, verbose=-1, n_jobs=1).fit(OLD[0], np.exp(OLD[2] / 2))
    model = TableRegressor(base=base).fit(KEPT[0], np.exp(KEPT[2] / 2))
    assert np.ptp(model.explain(X).sum(axis=1) - model.predict(X)) < 1e-4
    assert model.importances_.idxmax() == "a"
    assert model.importances_["noise"] < 0.1


@pytest.mark.parametrize(
    "convert", [pd.DataFrame.to_numpy, pl.from_pandas, lambda X: X.set_axis([5, 3, 4], axis=1)]
)
def test_the_base_gets_its_rows_as_the_user_holds_them(convert):
    class Strict:
        def predict(self, X):
            assert type(X) is type(given)
            assert list(getattr(X, "columns", [])) == list(getattr(given, "columns", []))
            return np.asarray(X)[:, 1]

    given = convert(KEPT[0][NUMBERS][:40])
    model = TableRegressor(base=Strict()).fit(given, KEPT[2][:40])
    assert model.assess(given).mean.shape == (40,)


def test_the_columns_and_classes_of_the_base_are_matched_by_name():
    class Reversed:
        classes_, feature_names_in_ = np.array(["yes", "no"]), np.array(["b", "a"])

        def predict_proba(self, X):
            assert list(X) == ["b", "a"]
            yes = expit(2 * np.sin(2 * X["a"]) + X["b"] + 0.3)
            return np.column_stack([yes, 1 - yes])

    labels = np.array(["no", "yes"], dtype=object)[KEPT[1]]
    labels[:5] = "unknown to the base"
    found = (
        TableClassifier(base=Reversed()).fit(KEPT[0], labels).predict_proba(NEW[0].iloc[:, ::-1])
    )
    assert np.corrcoef(found[:, 2], Reversed().predict_proba(NEW[0][["b", "a"]])[:, 0])[0, 1] > 0.98
    assert 0.01 < found[:, 1].mean() < 0.08


class Giving:
    def __init__(self, answer):
        self.predict = self.predict_proba = lambda X: np.tile(answer, (len(X), 1))


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (TableClassifier(base=LinearSVC()), TypeError, "predict_proba.*CalibratedClassifierCV"),
        (TableClassifier(base=LogisticRegression), TypeError, "must be a model"),
        (TableRegressor(base=LogisticRegression()), TypeError, "is a classifier"),
        (TableClassifier(1.0, base=LogisticRegression()), ValueError, "Leave C as None"),
        (TableClassifier(base=Giving([0.2, 0.3, 0.5])), ValueError, "each of 2 classes"),
        (TableClassifier(base=Giving([-1.0, 2.0])), ValueError, "not probabilities"),
        (TableClassifier(base=Giving([np.nan, 1.0])), ValueError, "not probabilities"),
        (
            TableClassifier(base=LogisticRegression().fit([[0], [1]], ["x", "y"])),
            ValueError,
            "no row of 'x'",
        ),
    ],
)
def test_a_base_that_cannot_serve_is_refused(model, error, message):
    with pytest.raises(error, match=message):
        model.fit(KEPT[0][NUMBERS], KEPT[1])
