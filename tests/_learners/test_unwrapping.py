import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import lognorm
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, QuantileTransformer, StandardScaler

from pnml import PNMLClassifier, PNMLRegressor, TableClassifier, TableRegressor, assess
from pnml._learners.unwrapping import unwrap

RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.normal(size=60)}, index=np.arange(60) + 100)
PRICE = np.exp(X["dose"].to_numpy() + RNG.normal(0, 0.7, 60))
LABELS = np.where(PRICE > 2, "bad", "good")


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def logarithmic(regressor):
    return TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp)


THRESHOLDS = [
    lambda inner: FixedThresholdClassifier(inner, threshold=0.1, pos_label="bad"),
    lambda inner: FixedThresholdClassifier(scaled(inner), threshold=0.85),
    lambda inner: scaled(TunedThresholdClassifierCV(inner, cv=2)),
    lambda inner: TunedThresholdClassifierCV(
        inner, cv=2, scoring=make_scorer(f1_score, pos_label="bad")
    ),
]


@pytest.mark.parametrize("wrap", THRESHOLDS)
def test_a_threshold_decides_the_prediction(wrap):
    wrapper = wrap(PNMLClassifier()).fit(X, LABELS)
    found = assess(wrapper, X)
    assert_array_equal(found.to_frame()["prediction"], wrapper.predict(X))
    assert_allclose(found.proba, wrapper.predict_proba(X))
    assert (found.prediction != found.classes[found.proba.argmax(axis=1)]).any()
    assert found.index.equals(X.index)


@pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")  # a fold has few bad rows
@pytest.mark.parametrize("wrap", [THRESHOLDS[0], THRESHOLDS[3]])
def test_a_table_estimator_takes_the_threshold_for_its_verdicts_too(wrap):
    wrapper = wrap(TableClassifier(per_class=True)).fit(X, LABELS)
    threshold = getattr(wrapper, "best_threshold_", 0.1)
    own = TableClassifier(per_class=True, threshold={"bad": threshold}).fit(X, LABELS)
    found = assess(wrapper, X).to_frame()
    pd.testing.assert_frame_equal(found, own.assess(X).to_frame())
    assert_array_equal(found["prediction"], wrapper.predict(X))
    assert wrapper.estimator_.threshold is None


def test_a_fixed_threshold_takes_a_model_that_is_fitted_already():
    wrapper = FixedThresholdClassifier(PNMLClassifier().fit(X, LABELS), threshold=0.9)
    assert_array_equal(assess(wrapper, X).prediction, wrapper.predict(X))
    lazy = assess(wrapper, dd.from_pandas(X, npartitions=2))
    assert_array_equal(lazy.compute(scheduler="sync")["prediction"], wrapper.predict(X))


@pytest.mark.parametrize(
    "wrapper", [THRESHOLDS[0](PNMLClassifier()), THRESHOLDS[3](PNMLClassifier()), logarithmic(None)]
)
def test_unfitted(wrapper):
    with pytest.raises(NotFittedError):
        assess(wrapper, X)


def test_a_logarithm_gives_a_log_normal():
    inner = PNMLRegressor().fit(X, np.log(PRICE)).assess(X)
    wrapper = logarithmic(PNMLRegressor()).fit(X, PRICE)
    found, expected = assess(wrapper, X), lognorm(inner.std, scale=np.exp(inner.mean))
    assert_allclose(found.to_frame()["prediction"], wrapper.predict(X))
    assert_allclose(found.interval(confidence_level=0.8).T, expected.interval(0.8))
    assert_allclose(found.log_density(PRICE), expected.logpdf(PRICE), atol=1e-5)
    assert_allclose([found.regret, found.evidence], [inner.regret, inner.evidence])
    assert not hasattr(found, "lower")


def test_a_table_estimator_keeps_its_verdicts_and_gives_its_interval_in_the_targets_units():
    inner = TableRegressor(alpha=1.0).fit(X, np.log(PRICE)).assess(3 * X).to_frame()
    found = assess(logarithmic(TableRegressor(alpha=1.0)).fit(X, PRICE), 3 * X)
    with_units = ["prediction", "lower", "upper"]
    inner[with_units] = np.exp(inner[with_units])
    pd.testing.assert_frame_equal(found.to_frame(), inner)
    assert_array_equal(found.verdict, inner["verdict"])


@pytest.mark.parametrize(
    "options",
    [
        {"func": np.sqrt, "inverse_func": np.square},
        {"func": np.reciprocal, "inverse_func": np.reciprocal},
        {"func": np.negative, "inverse_func": np.negative},
        {"transformer": PowerTransformer("box-cox")},
        {"transformer": PowerTransformer()},
        {"transformer": QuantileTransformer(n_quantiles=60), "check_inverse": False},
    ],
)
def test_an_interval_holds_the_targets_that_the_inner_one_holds(options):
    wrapper = TransformedTargetRegressor(PNMLRegressor(), **options).fit(X, PRICE)
    rows = X[wrapper.predict(X) > 0]
    lower, upper = unwrap(wrapper).predict_interval(rows, confidence_level=0.9).T
    inner = wrapper.regressor_.predict_interval(rows)
    targets = np.geomspace(1.01 * PRICE.min(), 0.99 * PRICE.max(), 200)[:, None]
    transformed = wrapper.transformer_.transform(targets)
    expected = (inner[:, 0] <= transformed) & (transformed <= inner[:, 1])
    assert_array_equal((lower <= targets) & (targets <= upper), expected)


def test_an_infinite_interval_spans_all_possible_targets():
    wrapper = logarithmic(PNMLRegressor(train_weight=0)).fit(X, PRICE)
    assert assess(wrapper, X[:1]).interval().tolist() == [[0, np.inf]]
