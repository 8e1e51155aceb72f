"""How raw columns are read, and what must not matter."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from pnml import ColumnWarning, TableClassifier
from pnml._features.cells import amounts, categories, kind_of, range_text
from pnml._features.layout import Layout
from pnml._tables.suspicions import column_suspicions
from pnml._tables.task import infer_task
from tests._tables.clinic import NEW, OUTCOME, TRAIN, TYPICAL, assert_same_answers, targets_for

ODD = pd.concat([NEW, TYPICAL.assign(albumin=35.0), TYPICAL.assign(site="Z", dose=6.0)])


def refitted(model, change):
    return clone(model).fit(change(TRAIN), targets_for(model)).assess(change(ODD))


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(albumin=t.albumin * 1e-20, age=t.age * 1e9, dose=t.dose * 1e-12),
        lambda t: t.assign(albumin=273.15 - 1.8 * t.albumin, dose=t.dose + 32),
        lambda t: t.assign(seen=(t.seen - pd.Timestamp("1900")).dt.total_seconds()),
        lambda t: t.assign(seen=t.seen - pd.Timestamp("2020")),
    ],
    ids=["scaled", "shifted and reversed", "date as seconds", "date as duration"],
)
def test_units_change_no_answer(model, change):
    assert_same_answers(refitted(model, change), model.assess(ODD), atol=2e-4, ignore=["reason"])


def test_column_order_changes_not_even_the_rounding(model):
    found = refitted(model, lambda table: table.iloc[:, ::-1])
    assert_same_answers(found, model.assess(ODD), atol=0)
    assert_same_answers(model.assess(ODD.iloc[:, ::-1].assign(extra=1)), found, atol=0)


def test_nor_does_the_order_of_unnamed_columns_change_an_answer(model):
    found = refitted(model, lambda table: table.iloc[:, ::-1].to_numpy())
    assert_same_answers(found, model.assess(ODD), atol=2e-4, ignore=["reason"])


@pytest.mark.parametrize(
    "change",
    [
        pd.DataFrame.convert_dtypes,
        lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
        lambda t: t.astype(object),
        lambda t: t.astype({"site": "category"}).assign(seen=t.seen.dt.tz_localize("UTC")),
        pl.from_pandas,
        lambda t: pl.from_pandas(t).cast({"site": pl.Categorical, "seen": pl.Date}),
    ],
    ids=["nullable", "arrow", "objects", "category and zone", "polars", "polars types"],
)
def test_the_container_changes_no_answer(classifier, regressor, change):
    assert_same_answers(refitted(regressor, change), regressor.assess(ODD))
    assert_same_answers(classifier.assess(change(ODD)), classifier.assess(ODD))


def test_a_row_is_answered_alike_alone_and_in_any_block(model, monkeypatch):
    together = model.assess(ODD)
    assert together.to_frame().index.equals(ODD.index)
    monkeypatch.setattr("pnml._tables.blocks._CELLS_PER_BLOCK", 1)
    assert_same_answers(model.assess(ODD), together, atol=2e-4)


def test_the_callers_frame_is_neither_changed_nor_shared():
    table = TRAIN.copy()
    model = TableClassifier(C=1.0).fit(table, OUTCOME)
    pd.testing.assert_frame_equal(table, TRAIN)
    before = model.assess_loo()
    table.iloc[:, 0] = 0.0
    assert_same_answers(model.assess_loo(), before)


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([decimal.Decimal("1.5"), None], "number", [1.5, np.nan]),
        (pd.array([3, None], dtype="Int8"), "number", [3, np.nan]),
        ([datetime.date(1970, 1, 3), None], "date", [2, np.nan]),
        (pd.to_datetime(["1970-01-01 13:00+01:00"]), "date", [0.5]),
        (pd.period_range("1970-02", periods=1, freq="M"), "date", [31]),
        ([datetime.timedelta(hours=36), None], "duration", [1.5, np.nan]),
    ],
)
def test_amounts(values, kind, expected):
    column = pd.Series(values)
    assert kind_of(column) == kind
    assert_allclose(amounts(column, kind), expected)


def test_a_gap_does_not_rename_whole_numbers():
    assert categories(pd.Series([1.0, np.nan, 2.5]))[1] == ["1", "2.5", None]
    assert categories(pd.Series([1, True, "a"]))[1] == ["1", "True", "a"]


def test_a_column_of_gaps_fits_any_kind(model):
    as_none = model.assess(TYPICAL.assign(age=None, seen=None, site=None))
    assert_same_answers(as_none, model.assess(TYPICAL.assign(age=np.nan, seen=pd.NaT, site=pd.NA)))


def test_gaps_can_predict():
    table = pd.DataFrame({"test": np.where(OUTCOME == "ill", np.nan, np.arange(60) % 7)})
    assert TableClassifier().fit(table, OUTCOME).predict(table).tolist() == OUTCOME.tolist()


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [(2, 4.6, "2.0 to 4.6"), (1, 8, "1 to 8"), (3, 3, "3"), (1e-9, 2e7, "1e-09 to 20000000")],
)
def test_ranges_read_well(low, high, text):
    assert range_text(low, high, "number") == text


def test_an_id_is_reported_and_left_out(model):
    table = TRAIN.assign(code=[f"P{row}" for row in range(60)])
    with pytest.warns(ColumnWarning, match="'code' looks like an id") as caught:
        with_id = clone(model).fit(table, targets_for(model))
    assert caught[0].filename == __file__
    assert with_id.id_columns_ == ["code"]
    assert_same_answers(with_id.assess(ODD), model.assess(ODD), atol=0)


@pytest.mark.parametrize(
    ("name", "values", "note"),
    [
        ("patient_id", np.arange(30) * 7, "looks like an id; left out"),
        ("Patient No.", np.arange(30) * 7, "looks like an id; left out"),
        ("Unnamed: 0", np.arange(30), "looks like an id; left out"),
        ("id", np.arange(30).astype(str), "looks like an id; left out"),
        ("code", [f"{row:03}" for row in range(30)], "looks like an id; left out"),
        ("day", np.arange(30), "looks like an id; kept"),
        ("weight", [*map(str, np.arange(29) / 2), "n/a"], "numbers held as text"),
        ("weight", (np.arange(30) % 15).astype(str), "numbers held as text"),
        ("lipid", np.arange(30) * 7, None),
        ("sample", np.arange(30) / 7, None),
        ("site_id", np.arange(30) % 3, None),
    ],
)
def test_suspicious_columns(name, values, note):
    table = pd.DataFrame({name: values, "other": 1.0})
    notes = [each.note for each in column_suspicions(Layout.of(table), table)]
    assert notes == ([note] if note else [])


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b", None], "classification"),
        ([True, False], "classification"),
        ([0.5, 1.5, 0.5], "classification"),
        ([1, 2, 3] * 3, "classification"),
        ([1, 2, 3, 4], "regression"),
        ([1, 2, 2.5] * 9, "regression"),
        (np.arange(200) % 11, "regression"),
    ],
)
def test_the_task_is_inferred(y, task):
    assert infer_task(y).name == task


def test_dates_are_no_target():
    with pytest.raises(ValueError, match="holds dates"):
        infer_task(TRAIN["seen"])
