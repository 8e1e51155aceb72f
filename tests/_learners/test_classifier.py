import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from pnml import PNMLClassifier, PNMLRegressor
from pnml.models import Logistic, Threshold
from tests.models import brute_force

y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 2)) + 2 * y[:, None]
FRAME = pd.DataFrame(X, columns=["a", "b"], index=np.arange(40) + 100)


@pytest.fixture(scope="module")
def expected():
    return PNMLClassifier().fit(X, y).predict_proba(X[:3])


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        sparse.coo_array,
        pd.DataFrame,
        pl.DataFrame,
        lambda X: X.astype(np.float32),
        lambda X: pd.DataFrame(X, columns=["a", "b"], dtype="Float64"),
    ],
)
def test_kinds_of_rows(convert, expected):
    found = PNMLClassifier().fit(convert(X), y).predict_proba(convert(X[:3]))
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    "pair",
    [
        ("no", "yes"),
        (False, True),
        (-1.0, 4.0),
        (b"no", b"yes"),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
    ],
)
@pytest.mark.parametrize(
    "convert", [list, np.array, pd.Series, pd.array, pd.Categorical, pl.Series]
)
def test_kinds_of_label(pair, convert, expected):
    labels = convert([pair[code] for code in y])
    found = PNMLClassifier().fit(X, labels).assess(X[:3])
    assert found.classes.tolist() == list(pair)
    assert_allclose(found.proba, expected)
    assert_allclose(found.log_loss(labels[:3]), -np.log(expected[range(3), y[:3]]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.where(X > 3, np.nan, X)}, "NaN"),
        ({"X": np.where(X > 3, np.inf, X)}, "infinity"),
        ({"X": X[:0], "y": y[:0]}, "0 sample"),
        ({"y": y[1:]}, "X has 40 rows, but y has 39"),
        ({"y": y * 0}, "only one class"),
        ({"y": X[:, 0]}, "continuous"),
        (
            {"y": ["a", "b", "a", np.nan] * 10},
            "10 of its labels are missing, the first at position 3",
        ),
        ({"y": pd.array([True, False, True, None] * 10)}, "labels are missing"),
        ({"y": pl.Series(["a", "b", "a", None] * 10)}, "labels are missing"),
        ({"y": ["1", 1] * 20}, "mix int and str"),
        ({"sample_weight": y - 0.5}, "negative at position 0"),
        ({"sample_weight": np.where(y, np.nan, 1)}, "sample_weight contains NaN"),
        ({"sample_weight": np.where(y, np.inf, 1)}, "sample_weight contains infinity"),
        ({"sample_weight": np.ones(39)}, "each of the 40 rows"),
        ({"sample_weight": np.zeros(40)}, "weight is zero"),
        ({"sample_weight": y}, "only one class"),
    ],
)
def test_bad_training_data_leave_the_earlier_fit(arguments, message, expected):
    fitted = PNMLClassifier().fit(FRAME, y)
    with pytest.raises(ValueError, match=message):
        fitted.fit(**{"X": X, "y": y, **arguments})
    assert_allclose(fitted.predict_proba(FRAME[:3]), expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            FRAME.assign(b=np.where(y, np.nan, 0)),
            "NaN, first at row 1, column 'b'.*TableClassifier",
        ),
        (FRAME.assign(a=np.inf), "infinity, first at row 0, column 'a'"),
        (FRAME.assign(a="high"), "holds text.*'high'.*TableClassifier"),
        (FRAME.assign(a=pd.Timestamp("2020")), "holds dates.*TableClassifier"),
        (sparse.csr_array([[1, 0], [0, 0], [0, np.nan]]), "NaN, first at row 2, column 1"),
        (FRAME[["b", "a"]], "same order"),
        (FRAME[["a"]], "now missing"),
        (FRAME[:0], "0 sample"),
        (np.ones((1, 3)), "3 features"),
        (np.array([[np.nan, 0]]), "NaN"),
        (np.ones(2), "Reshape"),
    ],
)
def test_bad_new_rows(rows, message):
    fitted = PNMLClassifier().fit(FRAME if hasattr(rows, "iloc") else X, y)
    with pytest.raises(ValueError, match=message):
        fitted.assess(rows)


DAYS = np.datetime64("2020-01-01") + np.arange(40)


@pytest.mark.parametrize(
    "rows",
    [
        DAYS,
        (DAYS - DAYS[0])[:, None],
        pd.Series(DAYS).dt.tz_localize("UTC"),
        pd.DataFrame({"day": DAYS}),
        pl.DataFrame({"day": DAYS, "a": X[:, 0]}),
    ],
)
def test_times_are_not_counted_in_an_arbitrary_unit(rows):
    with pytest.raises(ValueError, match="holds dates or durations"):
        PNMLClassifier(Threshold()).fit(rows, y)
    with pytest.raises(ValueError, match="holds dates or durations"):
        PNMLClassifier(Threshold()).fit(X[:, 0], y).assess(rows)


@pytest.mark.parametrize("estimator", [PNMLClassifier(), PNMLRegressor()])
def test_values_under_a_mask_are_not_used(estimator):
    with pytest.raises(ValueError, match="X has masked values"):
        estimator.fit(np.ma.masked_greater(X, 2), y)
    with pytest.raises(ValueError, match="y has masked values"):
        estimator.fit(X, np.ma.array(y, mask=X[:, 0] > 2))
    assert_allclose(estimator.fit(np.ma.array(X), y).predict(X), estimator.fit(X, y).predict(X))


@pytest.mark.parametrize(
    "convert",
    [lambda days: days.astype("M8[ns]"), np.ndarray.tolist, list, lambda d: list(pd.Index(d))],
)
def test_dates_as_labels_match_in_any_unit(convert, expected):
    for trained, asked in [(DAYS[y], convert(DAYS[y[:3]])), (convert(DAYS[y]), DAYS[y[:3]])]:
        found = PNMLClassifier().fit(X, trained).assess(X[:3])
        assert_allclose(found.log_loss(asked), -np.log(expected[range(3), y[:3]]))


@pytest.mark.parametrize("train_weight", [-1, np.nan, "1", None])
def test_bad_train_weight(train_weight):
    with pytest.raises(ValueError, match="from 0 to infinity"):
        PNMLClassifier(train_weight=train_weight).fit(X, y)
    with pytest.raises(ValueError, match="from 0 to infinity"):
        PNMLClassifier().fit(X, y).set_params(train_weight=train_weight).assess(X)


@pytest.mark.parametrize("method", ["assess_loo", "suspect_labels"])
def test_unfitted(method):
    with pytest.raises(NotFittedError):
        getattr(PNMLClassifier(), method)()


def test_later_changes_to_data_or_model_do_not_reach_the_fit():
    rows, labels, model = X.copy(), y.copy(), Logistic()
    fitted = PNMLClassifier(model).fit(rows, labels)
    before = fitted.suspect_labels()
    rows[:], labels[:], model.C = 0, 0, 1e-3
    pd.testing.assert_frame_equal(fitted.suspect_labels(), before)


def test_a_row_of_weight_zero_is_absent_and_still_gets_an_answer():
    labels, weights = np.append(2, y[1:]), np.append(0, np.ones(39))
    fitted = PNMLClassifier().fit(FRAME, labels, weights)
    without = PNMLClassifier().fit(X[1:], y[1:])
    found = fitted.assess_loo()
    assert_array_equal(fitted.classes_, [0, 1])
    assert found.to_frame().index.equals(FRAME.index)
    assert_allclose(
        found.genie, np.vstack([without.assess(X[:1]).genie, without.assess_loo().genie])
    )
    assert sorted(fitted.suspect_labels().index) == FRAME.index[1:].tolist()


def test_a_declared_class_without_rows():
    found = PNMLClassifier(classes=[2, 1, 0]).fit(X, y).assess(X[:2])
    expected = [
        brute_force.logistic(np.vstack([X, row]), np.append(y, 2), np.ones(41), 3)[-1, 2]
        for row in X[:2]
    ]
    assert_allclose(found.genie[:, 2], expected, atol=1e-4)
    with pytest.raises(ValueError, match="label 0 is not among the classes"):
        PNMLClassifier(classes=[1, 2]).fit(X, y)


def test_a_flipped_label_is_the_first_suspect():
    clearest = int(X.sum(axis=1).argmax())
    labels = np.where(np.arange(40) == clearest, 0, y)
    first = PNMLClassifier().fit(FRAME, labels).suspect_labels().iloc[0]
    assert (first.name, first["label"], first["prediction"]) == (100 + clearest, 0, 1)


@pytest.mark.parametrize("model", [None, Logistic()])
def test_searching_the_model(model):
    grid = {"model__C": [1e-4, 1], "train_weight": [0.01, 4]}
    search = GridSearchCV(PNMLClassifier(model), grid, scoring="neg_log_loss", cv=2).fit(X, y)
    assert search.best_params_ == {"model__C": 1, "train_weight": 4}
    scores = cross_val_score(
        PNMLClassifier(model, train_weight=4), X, y, scoring="neg_log_loss", cv=2
    )
    assert scores.mean() == pytest.approx(search.best_score_)
