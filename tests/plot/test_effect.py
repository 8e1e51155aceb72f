import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor

from pnml import PNMLClassifier, PNMLRegressor, TableClassifier, TableRegressor
from pnml.models import LogisticRegion
from pnml.plot import (
    AbstentionDisplay,
    EffectDisplay,
    RegressionBandDisplay,
    RegretDistributionDisplay,
    RegretMapDisplay,
    ReliabilityDisplay,
    _canvas,
)

RNG = np.random.default_rng(0)
DAYS = pd.to_timedelta(RNG.integers(0, 300, 90), "D")
X = pd.DataFrame(
    {
        "dose": RNG.normal(5, 1, 90),
        "site": RNG.choice(["Leeds", "Oslo", "Rome"], 90, p=[0.7, 0.24, 0.06]),
        "stage": pd.Categorical(RNG.choice([3, 1, 2], 90), [3, 2, 1]),
        "seen": pd.Timestamp("2024-01-01", tz="CET") + DAYS,
        "stay": RNG.permutation(DAYS),
    }
)
SCORE = 2 * X["dose"] + 3 * (X["site"] == "Oslo") + RNG.normal(size=90)
LABELS = np.where(SCORE > 10.5, "ill", "well")


@pytest.fixture(scope="module")
def classifier():
    return TableClassifier().fit(X, LABELS)


def test_the_curve_is_that_of_the_row_with_each_value_in_turn(classifier):
    display = EffectDisplay.from_estimator(
        classifier, X, feature="dose", row=X[3:4], pos_label="ill", grid_resolution=7
    )
    assert_allclose(display.values, np.linspace(X["dose"].min(), X["dose"].max(), 7))
    expected = classifier.assess(X.iloc[[3] * 7].assign(dose=display.values))
    assert_allclose(display.line_.get_ydata(), expected.proba[:, 0])
    assert_allclose(display.interval, expected.proba_interval()[:, 0])
    assert_allclose(display.evidence, expected.evidence)
    assert_array_equal(display.unfamiliar, expected.verdict == "unfamiliar")
    assert display.prediction[1] < 0.5 < display.prediction[-2]
    assert display.ax_.get_ylabel() == "Probability of “ill”"


def test_a_rare_category_has_less_evidence():
    model = TableRegressor(alpha=0.1).fit(X, SCORE)
    display = EffectDisplay.from_estimator(model, X, feature="site")
    assert [tick.get_text() for tick in display.ax_.get_xticklabels()] == ["Leeds", "Oslo", "Rome"]
    assert_array_equal(np.argsort(-display.evidence), [0, 1, 2])
    assert display.prediction[1] - display.prediction[0] == pytest.approx(3, abs=0.7)


@pytest.mark.parametrize(("feature", "kind"), [("seen", "M"), ("stay", "m"), ("stage", "O")])
def test_dates_durations_and_ordered_categories(classifier, feature, kind):
    display = EffectDisplay.from_estimator(classifier, X, feature=feature, grid_resolution=5)
    display.figure_.canvas.draw()
    assert display.values.dtype.kind == kind
    assert feature != "stage" or display.values.tolist() == [3, 2, 1]


def test_bands_reach_through_a_target_transform():
    rows = X[["dose"]].to_numpy()
    model = TransformedTargetRegressor(PNMLRegressor(), func=np.log, inverse_func=np.exp)
    model.fit(rows, SCORE)
    effect = EffectDisplay.from_estimator(model, rows, grid_resolution=4)
    band = RegressionBandDisplay.from_estimator(model, rows, grid_resolution=4, margin=0)
    expected = np.exp(model.regressor_.predict_interval(effect.values[:, None]))
    assert_allclose([effect.interval, band.interval], [expected, expected])
    assert_allclose(band.prediction, model.predict(effect.values[:, None]))


def test_what_cannot_be_drawn_is_named(classifier):
    with pytest.raises(ValueError, match="one row with the columns of X"):
        EffectDisplay.from_estimator(classifier, X, feature="dose", row=X[:2])
    rows = X[["dose"]]
    with pytest.raises(ValueError, match=r"pos_label from \[0, 1, 2\]"):
        EffectDisplay.from_estimator(PNMLClassifier().fit(rows, np.arange(90) % 3), rows)
    with pytest.raises(ValueError, match="evidence"):
        EffectDisplay.from_estimator(PNMLClassifier(LogisticRegion()).fit(rows, LABELS), rows)
    with pytest.raises(ValueError, match="rows differ"):
        EffectDisplay.from_predictions([1, 2], [0, 1], [[0, 1], [0, 1]], [5])


def test_every_display_takes_a_tuned_table_estimator(classifier):
    regressor = TableRegressor().fit(X, SCORE)
    for model, y in [(classifier, LABELS), (regressor, SCORE)]:
        far = RegretMapDisplay.from_estimator(model, X, y, features="dose", grid_resolution=9)
        assert far.regret[4] < far.threshold < far.regret[[0, -1]].min()
        shift = RegretDistributionDisplay.from_estimator(model, X.assign(dose=10 * X["dose"]))
        assert (shift.new_regret > shift.threshold).all()
        assert len(AbstentionDisplay.from_estimator(model, X, y).error) > 1
        plt.close("all")
    assert ReliabilityDisplay.from_estimator(classifier, X, LABELS).counts.sum() == len(X)
    band = RegressionBandDisplay.from_estimator(regressor, X, feature="dose", grid_resolution=9)
    assert np.diff(band.interval)[0] > np.diff(band.interval)[4]


def test_a_name_in_wide_letters_is_cut_to_the_same_room():
    assert _canvas.literal("血" * 12, longest=24) == "血" * 12
    assert _canvas.literal("血" * 13, longest=24) == "血" * 6 + "…" + "血" * 5
