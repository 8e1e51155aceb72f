import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from pnml._core.rows import append_row, as_rows, distinct_rows

TRAIN = pd.DataFrame(
    {
        "text": ["a", None],
        "grade": pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
        "count": pd.array([1, None], dtype="Int64"),
        "whole": [1, 2],
        "single": np.array([0.5, np.nan], dtype=np.float32),
        "day": pd.to_datetime(["2020-01-01", None]),
        "flag": [True, False],
    },
    index=[7, 7],
)


def test_a_row_typed_on_its_own_takes_the_training_dtypes():
    cells = [np.nan, "high", 3.0, 4.0, 0.25, None, True]
    joined = append_row(TRAIN, pd.DataFrame([cells], columns=TRAIN.columns))
    assert joined.dtypes.equals(TRAIN.dtypes)
    pd.testing.assert_frame_equal(joined[:2], TRAIN.reset_index(drop=True))
    assert joined.iloc[2].dropna().tolist() == ["high", 3, 4, 0.25, True]


@pytest.mark.parametrize(
    ("column", "value"), [("grade", "other"), ("whole", 2.5), ("count", 2.5), ("flag", 2)]
)
def test_a_value_that_the_dtype_cannot_hold_is_kept(column, value):
    joined = append_row(TRAIN[[column]], pd.DataFrame({column: [value]}))
    assert joined[column].iloc[[0, 2]].tolist() == [TRAIN[column].iloc[0], value]
    assert column != "grade" or joined[column].cat.categories.tolist() == ["low", "high", "other"]


def test_polars_keeps_its_schema():
    grade = pl.Series(["low", "high"], dtype=pl.Enum(["low", "high"]))
    train = pl.DataFrame({"text": ["a", None], "grade": grade, "whole": [1, 2]})
    joined = append_row(train, pl.DataFrame({"text": [None], "grade": ["low"], "whole": [3.0]}))
    assert joined.schema == train.schema
    assert joined.row(2) == (None, "low", 3)
    joined = append_row(train, pl.DataFrame({"text": ["b"], "grade": ["other"], "whole": [2.5]}))
    assert joined.rows() == [("a", "low", 1), (None, "high", 2), ("b", "other", 2.5)]


def test_a_list_keeps_numbers_beside_text():
    assert append_row(as_rows([["a", 1.5]]), as_rows([["long", 2]])).tolist() == [
        ["a", 1.5],
        ["long", 2],
    ]


def test_distinct_rows_with_gaps():
    first, copies = distinct_rows(TRAIN.iloc[[1, 0, 1, 1, 0]])
    assert_array_equal(first, [0, 1])
    assert_array_equal(copies, [0, 1, 0, 0, 1])
