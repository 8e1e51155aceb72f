import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pnml import PNMLClassifier, PNMLRegressor, assess
from pnml.models import Threshold
from pnml.plot import RegretMapDisplay

X = np.random.default_rng(0).normal(size=(21, 3)) * [1, 3, 1]
Y = np.where(X[:, 0] + X[:, 2] > 0, "yes", "no")


def legend_of(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def test_a_surface_has_the_first_feature_across_and_the_others_at_their_median():
    classifier = PNMLClassifier().fit(X, Y)
    display = RegretMapDisplay.from_estimator(classifier, X, Y, features=[1, 0], grid_resolution=4)
    across, up = display.grid
    expected = [
        [classifier.assess([[b, a, np.median(X[:, 2])]]).regret[0] for a in across] for b in up
    ]
    assert_allclose(display.regret, expected, atol=1e-3)
    assert_allclose(np.ptp(display.ax_.get_xlim()), 2 * np.ptp(X[:, 1]))
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("Column 1", "Column 0")
    assert legend_of(display) == ["no", "yes"]
    assert_array_equal(display.ax_.collections[-1].get_offsets(), X[Y == "yes"][:, [1, 0]])
    assert "Other columns" in display.ax_.get_title("right")


def test_a_line_for_a_regressor_does_not_take_targets_for_classes():
    regressor = PNMLRegressor().fit(X[:, :1], X[:, 1])
    _, ax = plt.subplots()
    display = RegretMapDisplay.from_estimator(regressor, X[:, :1], X[:, 1].round(), ax=ax, c="red")
    x, drawn = display.regret_.get_data()
    assert_allclose(drawn, regressor.assess(x[:, None]).regret)
    assert (display.ax_, display.regret_.get_color()) == (ax, "red")
    assert legend_of(display) == ["Rows"]
    assert not ax.get_title("right")


def test_options_for_a_line_leave_its_colour_apart_from_the_classes():
    display = RegretMapDisplay.from_predictions([[0, 1]], [0, 1], points=[0.5], linewidth=3)
    assert display.regret_.get_color() != "#1f77b4"
    assert display.regret_.get_linewidth() == 3


def test_a_pipeline_gets_names_text_and_types():
    frame = pd.DataFrame({"site": ["a", "b", "b"] * 7, "dose": X[:, 0], "age": np.arange(21)})
    encoder = make_column_transformer((OneHotEncoder(), ["site"]), remainder=StandardScaler())
    pipeline = make_pipeline(encoder, PNMLClassifier()).fit(frame, Y)
    display = RegretMapDisplay.from_estimator(pipeline, frame, features="age", grid_resolution=6)
    rows = pd.DataFrame({"site": "b", "dose": np.median(X[:, 0]), "age": np.linspace(-10, 30, 6)})
    assert_allclose(display.regret, assess(pipeline, rows).regret)
    with pytest.raises(ValueError, match="runs along numbers, but 'site'"):
        RegretMapDisplay.from_estimator(pipeline, frame, features="site")


def test_polars_rows_and_a_plain_vector():
    frame = pl.DataFrame({"a": X[:, 0], "b": X[:, 1]})
    drawn = [
        RegretMapDisplay.from_estimator(PNMLClassifier().fit(rows, Y), rows, grid_resolution=3)
        for rows in (frame, X[:, :2])
    ]
    assert_allclose(drawn[0].regret, drawn[1].regret)
    barrier = PNMLClassifier(Threshold()).fit(X[:, 0], Y)
    display = RegretMapDisplay.from_estimator(barrier, X[:, 0])
    assert_allclose(display.regret, barrier.assess(display.grid[0]).regret)


def test_a_constant_column_is_swept_off_its_value():
    rows = np.c_[X[:, 0], np.full(21, 2.0)]
    display = RegretMapDisplay.from_estimator(
        PNMLClassifier().fit(rows, Y), rows, features=1, grid_resolution=3
    )
    assert_array_equal(display.grid[0], [0, 2, 4])
    assert display.regret.argmin() == 1


def test_infinite_regret_is_drawn_and_not_left_blank():
    line = RegretMapDisplay.from_predictions([[0, 1, 2]], [0.1, 0.2, np.inf], threshold=0.15)
    assert legend_of(line) == ["Infinite regret", "Unusually high above"]
    regret = [[0.1, 0.2], [0.2, np.inf]]
    surface = RegretMapDisplay.from_predictions([[0, 1], [0, 1]], regret, threshold=0.15)
    assert surface.regret_.extend == "max"
    assert surface.regret_.get_paths()[-1].contains_point((0.95, 0.95))
    assert legend_of(surface) == ["Unusually high beyond"]


def test_names_and_labels_are_drawn_as_typed():
    display = RegretMapDisplay.from_predictions(
        [[0, 1], [0, 1]],
        np.zeros(4),
        feature_names=[r"$\oops$", "two\nlines"],
        points=np.eye(2),
        labels=["_hidden", "$5 to $10"],
    )
    display.figure_.canvas.draw()  # bad mathematical text fails here
    assert display.ax_.get_ylabel() == "two lines"
    assert legend_of(display) == [r"\$5 to \$10", "\N{ZERO WIDTH SPACE}_hidden"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "3 columns. Name one or two"),
        ({"features": [0, 1, 2]}, "one or two"),
        ({"features": [0, 0]}, "each once"),
        ({"features": "age"}, "no column 'age'"),
        ({"features": 0, "grid_resolution": 1}, "grid_resolution"),
        ({"features": 0, "margin": -1}, "margin"),
        ({"features": 0, "y": Y[:5]}, "numbers of rows differ"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        RegretMapDisplay.from_estimator(PNMLClassifier().fit(X, Y), X, **options)
    assert not plt.get_fignums()


def test_bad_estimators_and_grids_are_named():
    with pytest.raises(NotFittedError):
        RegretMapDisplay.from_estimator(PNMLClassifier(), X, features=0)
    with pytest.raises(TypeError, match="pnml estimator"):
        RegretMapDisplay.from_estimator(LogisticRegression().fit(X, Y), X, features=0)
    with pytest.raises(TypeError, match="dense"):
        RegretMapDisplay.from_estimator(PNMLClassifier().fit(X, Y), sparse.csr_array(X))
    with pytest.raises(ValueError, match=r"grid needs \(3, 2\)"):
        RegretMapDisplay.from_predictions([[0, 1], [0, 1, 2]], np.zeros((2, 3)))
    with pytest.raises(ValueError, match="must increase"):
        RegretMapDisplay.from_predictions([[1, 0]], [0, 0])
    with pytest.raises(ValueError, match="NaN"):
        RegretMapDisplay.from_predictions([[0, 1]], [0, np.nan])
