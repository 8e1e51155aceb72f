import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from pnml import PNMLClassifier, PNMLRegressor, assess
from pnml.plot import RegressionBandDisplay

X = pd.DataFrame({"dose": np.linspace(0, 4, 30)})
Y = (X["dose"] ** 2 + np.random.default_rng(0).normal(size=30)).rename("response")


@pytest.mark.parametrize("interval", ["conformal", "Gaussian"])
def test_the_band_is_the_interval_behind_a_pipeline(interval):
    pipeline = make_pipeline(PolynomialFeatures(2), PNMLRegressor()).fit(X, Y)
    display = RegressionBandDisplay.from_estimator(
        pipeline, X, Y, interval=interval.lower(), confidence_level=0.8, grid_resolution=7
    )
    rows = pd.DataFrame({"dose": np.linspace(-1, 5, 7)})
    if interval == "conformal":
        ends = pipeline[-1].predict_interval(pipeline[0].transform(rows), confidence_level=0.8)
    else:
        ends = assess(pipeline, rows).interval(confidence_level=0.8)
    assert_allclose(display.line_.get_xydata(), np.c_[rows, pipeline.predict(rows)])
    assert_allclose(np.unique(display.band_.get_paths()[0].vertices[:, 1]), np.unique(ends))
    assert display.band_.get_label() == f"80% {interval} interval"
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("dose", "response")
    assert_array_equal(display.ax_.collections[-1].get_offsets(), np.c_[X, Y])


def test_other_columns_are_held_and_the_plot_says_so():
    frame = X.assign(age=np.arange(30) % 3)
    regressor = PNMLRegressor().fit(frame, Y)
    display = RegressionBandDisplay.from_estimator(regressor, frame, feature="dose")
    rows = pd.DataFrame({"dose": display.x, "age": 1})
    assert_allclose(display.prediction, regressor.predict(rows))
    assert "Other columns" in display.ax_.get_title("right")


def test_steps_are_sorted_and_an_infinite_end_fills_the_axes():
    display = RegressionBandDisplay.from_predictions(
        [2, 0, 1], [4, 0, 1], [[-np.inf, np.inf], [-1, 1], [0, 2]]
    )
    assert_array_equal(display.line_.get_xydata(), [[0, 0], [1, 1], [2, 4]])
    (outline,) = display.band_.get_paths()
    assert all(outline.contains_point((1.99, edge)) for edge in display.ax_.get_ylim())


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="needs a regressor"):
        RegressionBandDisplay.from_estimator(PNMLClassifier().fit(X, Y > 5), X)
    with pytest.raises(ValueError, match="interval must be"):
        RegressionBandDisplay.from_estimator(PNMLRegressor().fit(X, Y), X, interval="wide")
    with pytest.raises(ValueError, match="a lower and then an upper"):
        RegressionBandDisplay.from_predictions([0], [0], [[1, -1]])
