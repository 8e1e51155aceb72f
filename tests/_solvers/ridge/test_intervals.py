import numpy as np
import pytest

from pnml import CoverageWarning, PNMLRegressor
from pnml.models import Kernel, Linear
from tests.regression_oracle import conformal_p_values

RNG = np.random.default_rng(0)
X, Y, NEW = RNG.normal(size=(19, 3)), RNG.standard_t(3, 19), RNG.normal(size=(5, 3))
every_score = pytest.mark.parametrize("conformity", ["studentized", "residual"])
MODELS = [Linear(0), Linear(0.5), Linear(2, fit_intercept=False), Kernel(0.1), Kernel(1, gamma=2)]


def problem(seed):
    """Training rows with heavy tails, ties or many columns, and new rows near and far."""
    rng = np.random.default_rng(seed)
    width = (1, 3, 6, 25)[seed % 4]
    rows, y = rng.standard_t(2, (23, width)), rng.standard_t(3, 19)
    if seed % 3 == 0:
        rows, y = rows.round(), y.round()
    return rows[:19], y, np.vstack([rows[19:] * [[1], [1], [5], [40]], rows[0]])


def assert_equals_brute_force(model, rows, y, new, conformity, level):
    fitted = PNMLRegressor(model).fit(rows, y)
    ends = fitted.predict_interval(new, confidence_level=level, conformity=conformity)
    beyond = np.geomspace(1e-5, 1e4, 300)
    for row, mean, interval in zip(new, fitted.predict(new), ends, strict=True):

        def conforms(targets, row=row):
            p_values = conformal_p_values(model, rows, y, row, targets, conformity)
            return p_values > 1 - level + 1e-12

        for side, end in zip((-1, 1), interval, strict=True):
            if np.isinf(end):
                assert conforms([mean + side * 1e9]).all()
            elif end != pytest.approx(mean, abs=1e-9):
                assert conforms([end - 1e-6 * (end - mean)]).all()
                assert not conforms(end + beyond * (end - mean)).any()
                if conformity == "studentized":
                    assert conforms(np.linspace(mean, end, 50)[1:-1]).all()
            else:
                assert not conforms(end + side * beyond).any()


@every_score
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_intervals_equal_brute_force(model, conformity):
    for seed in range(12):
        rows, y, new = problem(seed)
        if model.alpha or rows.shape[1] < len(rows):
            level = (0.5, 0.8, 0.9, 0.95, 0.62)[seed % 5]
            assert_equals_brute_force(model, rows, y, new, conformity, level)


@every_score
def test_a_category_with_one_row(conformity):
    rows = np.column_stack([X, np.arange(19) == 0])
    new = np.column_stack([NEW, [0, 0, 0, 1, 1]])
    for level in (0.8, 0.95):
        assert_equals_brute_force(Linear(0), rows, Y, new, conformity, level)


@every_score
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_of_any_twenty_rows_eighteen_are_covered_by_the_others(model, conformity):
    """The guarantee itself, which for one set of rows needs no chance."""
    rows, y = np.vstack([X, 30 * NEW[0]]), np.r_[Y, 3.0]
    covered = 0
    for held in np.eye(20, dtype=bool):
        fitted = PNMLRegressor(model).fit(rows[~held], y[~held])
        ((lower, upper),) = fitted.predict_interval(rows[held], conformity=conformity)
        covered += lower <= y[held].item() <= upper
    assert covered == 18 if conformity == "studentized" else covered >= 18


@every_score
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_whole_weights_count_rows(model, conformity):
    counts, new = np.arange(19) % 4, np.vstack([NEW, 20 * NEW])
    weighted = PNMLRegressor(model).fit(X, Y, counts)
    repeated = PNMLRegressor(model).fit(X.repeat(counts, axis=0), Y.repeat(counts))
    np.testing.assert_allclose(
        weighted.predict_interval(new, conformity=conformity),
        repeated.predict_interval(new, conformity=conformity),
    )


@every_score
def test_intervals_nest_and_ignore_train_weight(conformity):
    def ends(level, **options):
        fitted = PNMLRegressor(**options).fit(X, Y)
        return fitted.predict_interval(NEW, confidence_level=level, conformity=conformity)

    widening = np.diff([ends(level) for level in (1e-20, 0.5, 0.8, 0.95)], axis=0)
    assert (widening * [-1, 1] > 0).all()
    np.testing.assert_array_equal(ends(0.9, train_weight=5), ends(0.9))


@every_score
def test_an_interval_is_infinite_where_regret_is(conformity):
    fitted = PNMLRegressor(Linear(0)).fit(X * [1, 1, 0], Y)
    ends = fitted.predict_interval([[0, 0, 0], [0, 0, 1]], conformity=conformity)
    assert np.isfinite(ends[0]).all()
    assert ends[1].tolist() == [-np.inf, np.inf]


def test_too_few_rows_are_reported():
    with pytest.warns(CoverageWarning, match="95% needs 19 rows, but there are 18"):
        ends = PNMLRegressor().fit(X[1:], Y[1:]).predict_interval(NEW, confidence_level=0.95)
    assert (ends == [-np.inf, np.inf]).all()


def test_refusals():
    with pytest.raises(ValueError, match="no coverage guarantee under fractional"):
        PNMLRegressor().fit(X, Y, np.full(19, 0.5)).predict_interval(NEW)
    with pytest.raises(ValueError, match="conformity must"):
        PNMLRegressor().fit(X, Y).predict_interval(NEW, conformity="rank")
    with pytest.raises(ValueError, match="between 0 and 1"):
        PNMLRegressor().fit(X, Y).predict_interval(NEW, confidence_level=90)
