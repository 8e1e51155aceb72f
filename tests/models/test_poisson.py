"""`Poisson` against refits done one count at a time."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import kl_div, logsumexp
from scipy.stats import poisson
from sklearn.linear_model import PoissonRegressor

import pnml
from pnml import PNMLClassifier, PNMLRegressor
from pnml.models import Poisson
from tests import glm_oracle as oracle


def policies(n_rows, rate=1.0, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.normal(size=n_rows), "years": rng.uniform(0.5, 3, n_rows)})
    frame["urban"] = rng.integers(2, size=n_rows)
    return frame, rng.poisson(rate * frame.years * np.exp(0.4 * frame.age + 0.3 * frame.urban))


def refits(model, frame, y, row, counts, **options):
    """The oracle's log-probabilities of the training rows and then `row`, for each count."""
    family, columns = oracle.poisson(model.max_count_), ["age", "urban"]
    options |= {"C": 1 / model.alpha_ if model.alpha_ else np.inf}
    options |= {"offsets": np.log(np.r_[frame.years, row.years])[:, None]}
    X, new = frame[columns].to_numpy(), row[columns].to_numpy()
    return np.array([oracle.refit(family, X, y, new, count, **options) for count in counts])


def assert_equals_refits(found, place, model, *case, **options):
    counts = np.arange(model.max_count_ + 1)
    log_genie = refits(model, *case, counts, **options)[:, -1].diagonal()
    regret = logsumexp(log_genie)
    proba = np.exp(log_genie - regret)
    assert found.converged.all()
    assert found.regret[place] == pytest.approx(regret, abs=1e-5)
    assert found.mean[place] == pytest.approx(proba @ counts, rel=1e-4)
    assert found.std[place] ** 2 == pytest.approx(
        proba @ counts**2 - (proba @ counts) ** 2, rel=1e-3
    )
    np.testing.assert_allclose(found.log_proba[place], log_genie - regret, 1e-5, 1e-4)
    ends = np.searchsorted(proba.cumsum(), [0.1, 0.9])
    np.testing.assert_array_equal(found.interval(confidence_level=0.8)[place], ends)


@pytest.mark.parametrize(
    ("n_rows", "rate", "alpha", "max_count", "train_weight"),
    [(8, 1, 1.0, 40, 1), (40, 1, 0, 25, 1), (30, 15, 0.01, 150, 1), (200, 0.2, 10.0, 9, 0.2)],
)
def test_new_rows_equal_refits(n_rows, rate, alpha, max_count, train_weight):
    frame, y = policies(n_rows, rate)
    weights = np.arange(n_rows) % 2 + 1.0
    new = pd.DataFrame({"age": [0.3, 7, -30], "years": [2, 1, 1], "urban": [1, 0, 0]})
    model = PNMLRegressor(Poisson(alpha, max_count=max_count, exposure="years"))
    found = model.set_params(train_weight=train_weight).fit(frame, y, weights).assess(new)
    for place in range(3):
        options = {"weights": weights, "train_weight": train_weight}
        assert_equals_refits(found, place, model, frame, y, new.iloc[place], **options)
    np.testing.assert_array_equal(model.predict(new), found.mean)
    densities = found.log_density([2, 0, max_count + 1])
    np.testing.assert_array_equal(
        densities, [found.log_proba[0, 2], found.log_proba[1, 0], -np.inf]
    )


@pytest.mark.parametrize("size", [1, 5])
def test_rows_and_groups_left_out_equal_refits(size):
    frame, y = policies(30)
    model = PNMLRegressor(Poisson(exposure="years")).fit(frame, y)
    assert model.max_count_ == 2 * y.max() + 10
    found = model.assess_loo(groups=np.arange(30) // size)
    assert_equals_refits(found, 0, model, frame[size:], y[size:], frame.iloc[0])


@pytest.mark.parametrize(("rate", "level"), [(1, 0.9), (8, 0.8)])
def test_conformal_intervals_equal_those_of_refits(rate, level):
    frame, y = policies(43, rate)
    new, frame, y = frame[:3], frame[3:], y[3:]
    model = PNMLRegressor(Poisson(exposure="years")).fit(frame, y)
    counts = np.arange(model.max_count_ + 1)
    for place, ends in enumerate(model.predict_interval(new, confidence_level=level)):
        means = np.exp(refits(model, frame, y, new.iloc[place], counts)) @ counts
        deviances = kl_div(np.c_[np.tile(y, (len(counts), 1)), counts], means)
        inside = counts[(deviances >= deviances[:, -1:]).mean(axis=1) > 1 - level]
        np.testing.assert_array_equal(ends, [inside.min(), inside.max()])


def test_the_plain_fit_is_scikit_learns_and_no_training_weight_fits_any_count():
    frame, y = policies(50)
    model = PNMLRegressor(Poisson(5.0, max_count=200), train_weight=np.inf).fit(frame, y)
    plain = PoissonRegressor(alpha=5 / 50, solver="newton-cholesky", tol=1e-12).fit(frame, y)
    np.testing.assert_allclose(model.predict(frame), plain.predict(frame), rtol=1e-8)
    np.testing.assert_allclose(
        np.r_[model.coef_, model.intercept_], np.r_[plain.coef_, plain.intercept_]
    )
    free = model.set_params(train_weight=0).assess(frame[:1])
    best = poisson.logpmf(np.arange(90), np.arange(90))
    np.testing.assert_allclose(free.log_proba[0, :90] + free.regret, best, atol=1e-8)


def test_counts_in_the_thousands_take_few_refits():
    frame, y = policies(60, 1000)
    model = PNMLRegressor(Poisson(exposure="years")).fit(frame[1:], y[1:])
    found, counts = model.assess(frame[:1]), np.array([1, y[0], y[0] + 77, 2 * y[0]])
    expected = refits(model, frame[1:], y[1:], frame.iloc[0], counts)[np.arange(4), -1, counts]
    np.testing.assert_allclose(found.log_proba[0, counts] + found.regret, expected, 1e-5, 1e-4)


def test_an_exposure_alone_and_counts_that_are_all_zero():
    years = np.array([[1.0], [2.0], [5.0]])
    model = PNMLRegressor(Poisson(max_count=60, exposure=0)).fit(years, [0, 0, 0])
    found, counts = model.assess([[2.0]]), np.arange(8)
    expected = poisson.logpmf(counts, counts * 2 / 10)  # the rate is the total over the exposure
    np.testing.assert_allclose(found.log_proba[0, :8] + found.regret, expected, atol=1e-5)
    assert found.converged.all()


def test_a_saved_model_keeps_its_exposure_column(tmp_path):
    frame, y = policies(20)
    model = PNMLRegressor(Poisson(exposure="years")).fit(frame, y)
    pnml.save(model, tmp_path / "m.pnml")
    loaded = pnml.load(tmp_path / "m.pnml")
    pd.testing.assert_frame_equal(loaded.assess(frame).to_frame(), model.assess(frame).to_frame())


def test_a_row_that_outgrows_the_chosen_limit_is_reported():
    frame, y = policies(20)
    model = PNMLRegressor(Poisson(exposure="years")).fit(frame, y)
    with pytest.warns(UserWarning, match="1 of 2 rows.*Raise max_count"):
        model.predict(frame[:2].assign(years=[1, 500]))


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, [1, -2, 0], "counts, but -2 is negative"),
        ({}, [1, 2.5, 0], "2.5 is not a whole number.*exposure"),
        ({}, [1, 1e9, 0], "counts up to 100,000"),
        ({"max_count": 3}, [1, 4, 0], "4, above max_count=3"),
        ({"max_count": 2.5}, [1, 1, 0], "max_count must be"),
        ({"alpha": -1}, [1, 1, 0], "alpha must be"),
        ({"alpha": 0}, [0, 0, 3], "alpha=0 no best fit"),
        ({"exposure": "days"}, [1, 1, 0], r"not among the columns \['x'\]"),
        ({"exposure": 1}, [1, 1, 0], "no position among 1"),
        ({"exposure": "x"}, [1, 1, 0], "exposure must be above 0"),
    ],
)
def test_bad_input_is_named(options, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        PNMLRegressor(Poisson(**options)).fit(pd.DataFrame({"x": [0, 0, 1]}), y)


def test_it_is_no_classifier():
    with pytest.raises(TypeError, match="Use PNMLRegressor"):
        PNMLClassifier(Poisson()).fit([[0], [1]], [0, 1])
