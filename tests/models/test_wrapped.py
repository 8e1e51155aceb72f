import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from pnml import PNMLClassifier, SaturationWarning
from pnml.models import Linear, Multinomial
from tests.models import brute_force

y = np.arange(24) % 2
X = np.random.default_rng(0).normal(size=(24, 2)) + y[:, None]
NEW = np.array([[0.4, 0.6], [-1.0, 2.0]])


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps what each fit was given, and gives every label `level` times its share."""

    seen = None

    def __init__(self, level=1.0):
        self.level = level

    def fit(self, X, y):
        Spy.seen.append(X)
        self.classes_, self.counts_ = np.unique(y, return_counts=True)
        return self

    def predict_proba(self, X):
        return np.tile(self.counts_ / self.counts_.sum(), (X.shape[0], 1))


class Contrary(Spy):
    """Turns against the label of the last row."""

    def fit(self, X, y):
        self.classes_, self.last_ = np.unique(y), y[-1]
        return self

    def predict_proba(self, X):
        proba = np.where(self.classes_ == self.last_, self.level, 1 - self.level)
        return np.tile(proba, (X.shape[0], 1))


@pytest.fixture
def seen(monkeypatch):
    monkeypatch.setattr(Spy, "seen", [])
    return Spy.seen


@pytest.mark.parametrize(
    "estimator",
    [
        GaussianNB(),
        KNeighborsClassifier(),
        RandomForestClassifier(5, min_samples_leaf=3),
        HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=4),
        MLPClassifier(3, solver="lbfgs", alpha=1.0, warm_start=True),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_equals_cold_refits_from_one_seed(estimator):
    before = estimator.get_params()
    seeded = clone(estimator).set_params(
        **({"random_state": 0} if "random_state" in before else {})
    )
    fit = brute_force.of_estimator(seeded)
    fitted = PNMLClassifier(estimator).fit(X, y)
    assert_allclose(fitted.assess(NEW).genie, brute_force.genie(fit, X, y, NEW), atol=1e-12)
    assert estimator.get_params() == before
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize("per_class", [False, True])
def test_sets_of_a_seeded_learner_cover_exactly(per_class):
    """Each row, asked given the others, must meet one ranking: so only so many can be left out."""
    learner = SGDClassifier("log_loss", learning_rate="constant", eta0=0.5, max_iter=1, tol=None)
    rows, labels, covered = X[:20], y[:20], 0
    for row in range(20):
        fitted = PNMLClassifier(learner).fit(np.delete(rows, row, 0), np.delete(labels, row))
        covered += fitted.predict_set(rows[[row]], confidence_level=0.6, per_class=per_class)[
            0, labels[row]
        ]
    assert covered == 12


def test_sets_do_not_depend_on_the_order_of_training_rows():
    forest, new = RandomForestClassifier(2, min_samples_leaf=3), X[:6] + 0.1
    found = [
        PNMLClassifier(forest)
        .fit(pd.DataFrame(X[order]), y[order])
        .predict_set(pd.DataFrame(new), confidence_level=0.5)
        for order in (slice(None), slice(None, None, -1))
    ]
    assert_array_equal(*found)


@pytest.mark.parametrize("seed", [None, 7, np.random.RandomState(7)])
def test_seeds_are_fixed_at_any_depth(seed):
    forest = RandomForestClassifier(2, min_samples_leaf=4, random_state=seed)
    search = GridSearchCV(
        make_pipeline(forest),
        {"randomforestclassifier__max_depth": [1, 2]},
        cv=KFold(2, shuffle=True),
    )
    found = [PNMLClassifier(search, train_weight=2).fit(X, y).assess(NEW).genie for _ in range(2)]
    assert_array_equal(*found)
    assert search.cv.random_state is None


@pytest.mark.parametrize("routing", [False, True])
def test_train_weight_reaches_the_last_step(routing):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())

    def fit(X, y, weights, n_classes):
        return clone(pipeline).fit(X, y, logisticregression__sample_weight=weights).predict_proba(X)

    with config_context(enable_metadata_routing=routing):
        found = PNMLClassifier(pipeline, train_weight=3).fit(X, y).assess(NEW)
    assert_allclose(found.genie, brute_force.genie(fit, X, y, NEW, train_weight=3))


def test_an_estimator_without_weights():
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    with pytest.raises(ValueError, match=r"train_weight=2 .* KNeighborsClassifier.fit takes no"):
        PNMLClassifier(pipeline, train_weight=2).fit(X, y)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        PNMLClassifier(pipeline).fit(X, y, np.full(len(y), 0.5))
    plain = PNMLClassifier(pipeline, train_weight=np.inf).fit(X, y)
    assert_allclose(plain.predict_proba(NEW), pipeline.fit(X, y).predict_proba(NEW))


@pytest.mark.parametrize(
    ("estimator", "error", "message"),
    [
        (FrozenEstimator(GaussianNB().fit(X, y)), ValueError, "ignores refits"),
        (make_pipeline(FrozenEstimator(GaussianNB().fit(X, y))), ValueError, "ignores refits"),
        (
            VotingClassifier([("frozen", FrozenEstimator(GaussianNB().fit(X, y)))], voting="soft"),
            ValueError,
            "ignores refits",
        ),
        (PNMLClassifier(), TypeError, "Pass its `model`"),
        (Linear(), TypeError, "Use PNMLRegressor"),
        (make_pipeline(StandardScaler(), Multinomial()), TypeError, r"Put PNMLClassifier\(Multi"),
        (LinearSVC(), TypeError, "no predict_proba"),
        (LinearRegression(), TypeError, "scikit-learn classifier"),
        (GaussianNB, TypeError, "an instance"),
        (Multinomial, TypeError, "an instance"),
        ("logistic", TypeError, "an instance"),
        (KNeighborsClassifier(metric="precomputed"), ValueError, "precomputed"),
    ],
)
def test_refused_estimators(estimator, error, message):
    with pytest.raises(error, match=message):
        PNMLClassifier(estimator).fit(X, y)


def test_a_frozen_transformer_is_welcome():
    scaler = StandardScaler().fit(X)
    found = PNMLClassifier(make_pipeline(FrozenEstimator(scaler), GaussianNB())).fit(X, y)
    expected = PNMLClassifier(GaussianNB()).fit(scaler.transform(X), y)
    assert_allclose(found.predict_proba(NEW), expected.predict_proba(scaler.transform(NEW)))


def test_a_calibrator_around_a_frozen_classifier_is_refitted():
    calibrator = CalibratedClassifierCV(FrozenEstimator(GaussianNB().fit(X, y)), cv=2)
    expected = brute_force.genie(brute_force.of_estimator(calibrator), X, y, NEW)
    assert_allclose(PNMLClassifier(calibrator).fit(X, y).assess(NEW).genie, expected)


def test_a_vote_passes_the_train_weight_on():
    vote = VotingClassifier([("only", GaussianNB())], voting="soft")
    found = [PNMLClassifier(model, train_weight=3).fit(X, y) for model in (vote, GaussianNB())]
    assert_allclose(*(each.assess(NEW).genie for each in found))


def test_steps_that_overwrite_their_input_do_no_harm():
    new = NEW.copy()
    found, expected = (
        PNMLClassifier(make_pipeline(StandardScaler(copy=copy), GaussianNB())).fit(X + 5, y)
        for copy in (False, True)
    )
    for train_weight in (1, np.inf):
        proba = [
            each.set_params(train_weight=train_weight).assess(new).log_proba
            for each in (found, expected)
        ]
        assert_allclose(*proba)
    assert_array_equal(new, NEW)


@pytest.mark.parametrize(
    "convert",
    [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame, lambda X: X.astype(object)],
)
def test_repeated_rows_are_refitted_once(convert, seen):
    fitted = PNMLClassifier(Spy()).fit(convert(X), y)
    seen.clear()
    found = fitted.assess(convert(np.tile([[1, 2], [np.nan, 2], [2, 1]], (5, 1))))
    assert len(seen) == 3 * 2
    assert found.proba.shape == (15, 2)


def test_repeats_return_to_their_places():
    fitted = PNMLClassifier(GaussianNB()).fit(X, y)
    order = [1, 0, 1, 1, 0]
    assert_array_equal(fitted.assess(NEW[order]).genie, fitted.assess(NEW).genie[order])
    sets = [fitted.predict_set(rows, confidence_level=0.3) for rows in (NEW[order], NEW)]
    assert_array_equal(sets[0], sets[1][order])


def test_negative_regret_is_reported():
    assert_allclose(PNMLClassifier(Contrary(0.2)).fit(X, y).assess(NEW).regret, np.log(0.4))
    hopeless = PNMLClassifier(Contrary(0.0)).fit(X, y).assess(NEW)
    assert_array_equal(hopeless.regret, -np.inf)
    assert_allclose(hopeless.proba, 0.5)


def test_nan_probabilities_are_an_error():
    with pytest.raises(ValueError, match="gave NaN"):
        PNMLClassifier(Contrary(np.nan)).fit(X, y).assess(NEW)


def test_a_pipeline_selects_text_and_numbers_with_gaps_by_name():
    train = pd.DataFrame(
        {"site": ["A", "B", None] * 8, "dose": np.where(X[:, 0] > 1, np.nan, X[:, 0])}
    )
    new = pd.DataFrame({"site": [None, "Z"], "dose": [0.5, np.nan]}, index=["first", "second"])
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["site"]), (SimpleImputer(), ["dose"])
    )
    pipeline = make_pipeline(columns, LogisticRegression())
    found = PNMLClassifier(pipeline).fit(train, y).assess(new)
    for row, label in np.ndindex(2, 2):
        joined = pd.concat([train, new.iloc[[row]]])
        expected = clone(pipeline).fit(joined, np.append(y, label)).predict_proba(joined)[-1, label]
        assert found.genie[row, label] == pytest.approx(expected)
    assert found.to_frame().index.tolist() == ["first", "second"]
    with pytest.raises(ValueError, match="same order"):
        PNMLClassifier(pipeline).fit(train, y).assess(new[["dose", "site"]])


@pytest.mark.parametrize("convert", [list, np.array, pd.Series, pl.Series])
def test_documents(convert):
    texts, labels = ["good fun", "good", "bad", "bad plot"], ["yes", "yes", "no", "no"]
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    found = PNMLClassifier(pipeline).fit(convert(texts), labels).assess(convert(["good long film"]))
    refit = clone(pipeline).fit([*texts, "good long film"], [*labels, "no"])
    assert found.genie[0, 0] == pytest.approx(refit.predict_proba(["good long film"])[0, 0])


def test_class_weights_see_the_real_labels():
    labels = np.array(["no", "yes"])[y]
    found = PNMLClassifier(LogisticRegression(class_weight={"no": 1, "yes": 9})).fit(X, labels)
    fit = brute_force.of_estimator(LogisticRegression(class_weight={0: 1, 1: 9}))
    assert_allclose(found.assess(NEW).genie, brute_force.genie(fit, X, y, NEW))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_one_warning_for_all_refits_that_stop_short(n_jobs):
    fitted = PNMLClassifier(LogisticRegression(max_iter=1), n_jobs=n_jobs).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="4 of 4 refits") as caught:
        assert not fitted.assess(NEW).converged.any()
    assert len(caught) == 1


def test_other_warnings_pass_once():
    class Noisy(GaussianNB):
        def fit(self, X, y):
            warnings.warn("mind the gap", stacklevel=1)
            return super().fit(X, y)

    with pytest.warns(UserWarning, match="mind the gap") as caught:
        PNMLClassifier(Noisy()).fit(X, y).assess(NEW)
    assert len(caught) == 1


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(), KNeighborsClassifier(1)])
def test_a_learner_that_memorises(estimator):
    fitted = PNMLClassifier(estimator).fit(X, y)
    with pytest.warns(SaturationWarning, match="memorises.* ln 2.*min_samples_leaf"):
        assert_allclose(fitted.assess(NEW).regret, np.log(2))
    with pytest.warns(SaturationWarning):
        assert fitted.predict_set(NEW, confidence_level=0.5).all()


def test_a_forest_of_full_trees_has_the_same_regret_everywhere():
    fitted = PNMLClassifier(RandomForestClassifier(20)).fit(X, y)
    with pytest.warns(SaturationWarning, match="min_samples_leaf"):
        regret = fitted.assess([[0.0, 0.0], [50.0, -50.0]]).regret
    assert regret[0] == pytest.approx(regret[1])


@pytest.mark.parametrize("train_weight", [0, np.inf])
def test_the_ends_of_train_weight_refit_nothing(train_weight, seen):
    fitted = PNMLClassifier(Spy(), train_weight=train_weight).fit(X, y)
    assert_allclose(fitted.predict_proba(X), 0.5)
    assert len(seen) == 1


@pytest.mark.filterwarnings("ignore::pnml.SaturationWarning")
@pytest.mark.parametrize("per_class", [False, True])
def test_sets_at_probabilities_of_zero_one_and_ties(per_class):
    coarse, tree = X.round(), DecisionTreeClassifier(random_state=0)
    fitted = PNMLClassifier(tree).fit(coarse, y)
    new = coarse[:5]
    p_values = brute_force.p_values(
        brute_force.of_estimator(tree), coarse, y, new, per_class=per_class
    )
    levels = (0.2, 0.5, 0.8, 0.92)
    found = np.array(
        [fitted.predict_set(new, confidence_level=c, per_class=per_class) for c in levels]
    )
    assert_array_equal(found, [brute_force.sets(p_values, level) for level in levels])
    assert (found[:-1] <= found[1:]).all()
    assert found[0].sum() < found[-1].sum()


def test_far_rows_alone_are_not_called_memorising():
    assert PNMLClassifier(GaussianNB()).fit(X, y).assess([[90.0, -90.0]]).regret[0] > 0.69


def test_estimator_checks():
    # The plain fit, since a refit for every row of every check takes a minute.
    check_estimator(
        PNMLClassifier(LogisticRegression(tol=1e-12), train_weight=np.inf), on_skip=None
    )


@pytest.mark.filterwarnings("ignore")
def test_every_refit_of_a_search_drops_an_invalid_candidate():
    X, y = np.random.default_rng(0).normal(size=(43, 2)), np.arange(40) % 2
    X[:40, 0] += 10 * y  # so easy that candidates tie, and the first wins
    X[40:, 0] = 5
    with_invalid, valid = (
        PNMLClassifier(GridSearchCV(GaussianNB(), {"var_smoothing": grid}, cv=2)).fit(X[:40], y)
        for grid in ([-1e-3, 1e-9], [1e-9])
    )
    assert_allclose(with_invalid.assess(X[40:]).genie, valid.assess(X[40:]).genie, rtol=1e-12)
