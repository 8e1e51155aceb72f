import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from pnml import PNMLClassifier, PNMLRegressor, assess
from pnml.models import Linear, Logistic

RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.normal(5, 3, 40), "site": RNG.choice(["a", "b"], 40)})
TARGET = X["dose"].to_numpy() + RNG.normal(0, 3, 40)
LABELS = np.where(TARGET > 5, "high", "low")
NEW = pd.DataFrame({"dose": [1.0, 5.0, 40.0], "site": ["a", "b", "a"]}, index=["x", "y", "x"])


def encoder():
    return make_column_transformer((StandardScaler(), ["dose"]), (OneHotEncoder(), ["site"]))


def by_hand(final, y):
    fitted = encoder().fit(X)
    frame = final.fit(fitted.transform(X), y).assess(fitted.transform(NEW)).to_frame()
    return frame.set_axis(NEW.index)


def search(estimator, parameter, **options):
    return GridSearchCV(estimator, {parameter: [0.25]}, cv=2, **options)


def named(last):
    return Pipeline([("encode", encoder()), ("last", last)])


@pytest.mark.parametrize(
    "estimator",
    [
        named(PNMLClassifier(Logistic(C=0.25))),
        search(named(PNMLClassifier()), "last__model__C"),
        named(search(PNMLClassifier(), "model__C")),
        named(RandomizedSearchCV(PNMLClassifier(), {"model__C": [0.25]}, n_iter=1, cv=2)),
        make_pipeline(make_pipeline(encoder()), make_pipeline(PNMLClassifier(Logistic(C=0.25)))),
        make_pipeline("passthrough", search(named(PNMLClassifier()), "last__model__C")),
        make_pipeline(encoder(), None, FunctionTransformer(), PNMLClassifier(Logistic(C=0.25))),
    ],
)
def test_any_nesting_equals_the_steps_taken_by_hand(estimator):
    expected = by_hand(PNMLClassifier(Logistic(C=0.25)), LABELS)
    estimator.fit(X, LABELS)
    pd.testing.assert_frame_equal(assess(estimator, NEW).to_frame(), expected)
    pd.testing.assert_frame_equal(assess(FrozenEstimator(estimator), NEW).to_frame(), expected)


def test_a_regressor():
    estimator = search(named(PNMLRegressor()), "last__model__alpha").fit(X, TARGET)
    expected = by_hand(PNMLRegressor(Linear(0.25)), TARGET)
    pd.testing.assert_frame_equal(assess(estimator, NEW).to_frame(), expected)


def test_a_bare_estimator_and_the_pipeline_that_it_wraps_are_left_alone():
    estimator = PNMLClassifier(named(GaussianNB())).fit(X, LABELS)
    expected = estimator.assess(NEW).to_frame()
    pd.testing.assert_frame_equal(assess(estimator, NEW).to_frame(), expected)


def test_the_index_is_the_callers_and_not_a_steps():
    renumber = FunctionTransformer(lambda frame: frame.reset_index(drop=True)[["dose"]])
    estimator = make_pipeline(renumber, PNMLRegressor()).fit(X, TARGET)
    assert assess(estimator, NEW).index.equals(NEW.index)
    assert assess(named(PNMLRegressor()).fit(X, TARGET), pl.from_pandas(NEW)).index is None


def test_a_step_that_drops_rows_is_an_error():
    keep_small = FunctionTransformer(lambda frame: frame.loc[frame["dose"] < 30, ["dose"]])
    estimator = make_pipeline(keep_small, PNMLRegressor()).fit(X, TARGET)
    with pytest.raises(ValueError, match="turned 3 rows into 2"):
        assess(estimator, NEW)


@pytest.mark.parametrize(
    "estimator", [PNMLClassifier(), named(PNMLRegressor()), search(PNMLClassifier(), "model__C")]
)
def test_unfitted(estimator):
    with pytest.raises(NotFittedError):
        assess(estimator, NEW)


def test_a_search_without_a_refit():
    estimator = search(named(PNMLRegressor()), "last__model__alpha", refit=False).fit(X, TARGET)
    with pytest.raises(ValueError, match="refit=True"):
        assess(estimator, NEW)


def test_no_pnml_estimator_inside():
    with pytest.raises(TypeError, match=r"reached GaussianNB.*PNMLClassifier\(classifier\)"):
        assess(named(GaussianNB()).fit(X, LABELS), NEW)


def test_another_wrapper_is_not_taken_for_a_search():
    calibrated = CalibratedClassifierCV(named(PNMLClassifier()), cv=2).fit(X, LABELS)
    with pytest.raises(TypeError, match="reached CalibratedClassifierCV"):
        assess(calibrated, NEW)


@pytest.mark.parametrize("model", [Logistic(), GaussianNB()])
def test_the_methods_send_a_dask_frame_to_the_function(model):
    fitted = PNMLClassifier(model).fit(X[["dose"]], LABELS)
    with pytest.raises(TypeError, match=r"Dask frame.*pnml\.assess"):
        fitted.predict(dd.from_pandas(X[["dose"]], npartitions=2))
