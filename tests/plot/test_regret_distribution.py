import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pnml import PNMLClassifier, PNMLRegressor, assess
from pnml.plot import RegretDistributionDisplay

X = np.random.default_rng(0).normal(size=(30, 2))
REGRETS = st.lists(
    st.floats(1e-12, 50) | st.sampled_from([0.0, -0.01, 0.25, np.inf]), min_size=1, max_size=30
)


@pytest.mark.parametrize("final", [PNMLClassifier(), PNMLRegressor()])
def test_training_rows_are_left_out_in_turn(final):
    pipeline = make_pipeline(StandardScaler(), final).fit(X, np.arange(30) % 2)
    display = RegretDistributionDisplay.from_estimator(pipeline, 5 * X[:10])
    assert_allclose(display.training_regret, final.assess_loo().regret)
    assert_allclose(display.new_regret, assess(pipeline, 5 * X[:10]).regret)


def test_the_bars_are_a_histogram():
    training, new = np.random.default_rng(1).lognormal(-3, 1, size=(2, 500))
    display = RegretDistributionDisplay.from_predictions(training, new[:100], n_bins=10)
    assert display.ax_.get_xscale() == "log"
    edges = np.r_[0, display.edges_[1:-1], np.inf]
    assert_allclose(display.training_.get_data().values, np.histogram(training, edges)[0] / 500)
    assert_allclose(display.new_.get_data().values, np.histogram(new[:100], edges)[0] / 100)


@given(REGRETS, REGRETS, st.sampled_from([0.0, 1e-9, 0.25, 100.0]))
def test_the_bars_beyond_the_threshold_are_the_unfamiliar_rows(training, new, threshold):
    ax = Figure().add_subplot()
    display = RegretDistributionDisplay.from_predictions(training, new, threshold=threshold, ax=ax)
    shares, edges, _ = display.new_.get_data()
    assert np.all(np.diff(edges) > 0)
    assert_allclose(shares.sum(), 1)
    assert_allclose(shares[edges[:-1] >= threshold].sum(), np.mean(np.array(new) > threshold))
    assert list(ax.lines[0].get_xdata()) == [threshold, threshold]


@pytest.mark.parametrize("value", [0.0, 0.3, np.inf])
def test_rows_that_all_have_one_regret(value):
    display = RegretDistributionDisplay.from_predictions([value] * 3, [value], threshold=np.inf)
    display.figure_.canvas.draw()
    assert display.new_.get_data().values.max() == 1
    assert ("infinity" in display.ax_.get_xlabel()) == np.isinf(value)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="new_regret needs one number for each row"):
        RegretDistributionDisplay.from_predictions([0.1], [])
    with pytest.raises(ValueError, match="n_bins"):
        RegretDistributionDisplay.from_predictions([0.1], [0.1], n_bins=0)
