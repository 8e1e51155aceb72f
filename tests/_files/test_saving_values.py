"""Every kind of value that labels, indexes and raw columns bring comes back as it was."""

import datetime as dt
import enum
import json
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from pnml._files.saved.archive import load_with_columns
from pnml._files.saved.tree import from_tree, to_tree
from tests._files.format_fixtures import FOLDER

PARIS = ZoneInfo("Europe/Paris")

SCALARS = [
    *(None, True, 3, 2**80, 0.1, -0.0, float("inf"), float("-inf"), float("nan")),
    *("", "é\0\ud800", b"\xff", (), (1, ("a", None)), [[], {}], range(1, 9, 2)),
    *({"a": 1}, {"$array": ["x"]}, {"a": 1, "$b": 2}, {1: "a", (2, 3): None}),
    *(np.float64(0.1), np.float32("nan"), np.uint8(3), np.True_, np.str_("a"), np.str_("")),
    *(np.datetime64("2020-01-01"), np.timedelta64(3, "h"), Decimal("1.10"), UUID(int=5)),
    *(dt.date(2020, 2, 29), dt.time(1, 2, 3), dt.timedelta(-1, 2, 3), dt.datetime(2020, 1, 1, 5)),
    dt.datetime(2020, 10, 25, 2, 30, tzinfo=PARIS, fold=1),
    dt.datetime(2020, 1, 1, tzinfo=dt.UTC),
    *(pd.NA, pd.NaT, pd.Timestamp("2020-01-01 00:00:00.000000001"), pd.Timedelta("1 day 3ns")),
    *(pd.Timestamp("2020-07-01", tz=PARIS), pd.Period("2020Q3"), pd.Interval(0.5, np.inf)),
]
COLUMNS = {
    "float": [0.5, np.nan, np.inf],
    "small": np.array([1, 2, 3], dtype=np.int8),
    "bool": [True, False, True],
    "nullable int": pd.array([2**62 + 1, None, 3], dtype="Int64"),
    "nullable bool": pd.array([True, None, False]),
    "text": ["a", None, "nan"],
    "string": pd.array(["a", None, ""], dtype="string"),
    "object text": pd.Series(["a", None, "b"], dtype=object),
    "mixed": ["a", 1, (2, 3)],
    "category": pd.Categorical(["b", None, "a"], categories=["b", "unused", "a"], ordered=True),
    "bins": pd.cut([1, 5, 9], 2),
    "date": pd.to_datetime(["2020-01-01", None, "2021-01-01"]),
    "zoned": pd.to_datetime(["2020-01-01", None, "2021-07-01"]).tz_localize(PARIS),
    "duration": pd.to_timedelta([1, None, 3], unit="D"),
    "period": pd.PeriodIndex(["2020-01", None, "2020-03"], freq="M"),
    "arrow": pd.array([1, None, 3], dtype="int32[pyarrow]"),
    "arrow date": pd.array([dt.date(2020, 1, 1), None, None], dtype=pd.ArrowDtype(pa.date32())),
    "sparse": pd.arrays.SparseArray([0, 0, 3]),
}


def round_trip(value):
    arrays = {}
    text = json.dumps(to_tree(value, arrays), allow_nan=False)
    return from_tree(json.loads(text), arrays.__getitem__)


@pytest.mark.parametrize("value", SCALARS, ids=ascii)
def test_a_scalar_keeps_its_type_and_value(value):
    back = round_trip(value)
    assert (type(back), repr(back)) == (type(value), repr(value))


@given(
    st.recursive(
        st.none() | st.integers() | st.floats() | st.text("$a\0é") | st.dates(),
        lambda inner: (
            st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text("$a"), inner)
        ),
        max_leaves=10,
    )
)
def test_nested_values(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.arange(10, dtype=">i2")[::3],
        np.empty((0, 4)),
        np.array(3.0),
        np.array(["a", "bé"]),
        np.array(["2020-01-01", "NaT"], dtype="M8[D]"),
        np.array([[None, "a"], [1, 2.5]], dtype=object),
        np.fromiter([(1, 2), (3, 4)], dtype=object),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_an_array_keeps_its_shape_and_dtype(array):
    np.testing.assert_array_equal(round_trip(array), array, strict=True)


def test_equal_arrays_are_stored_once_and_others_apart():
    arrays = {}
    to_tree([np.zeros(4), np.zeros(4), np.zeros((2, 2)), np.zeros(4, dtype=np.int64)], arrays)
    assert len(arrays) == 3


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_keeps_its_dtype_and_gaps(name):
    series = pd.Series(COLUMNS[name], name=name).set_axis([7, 7, 2])
    pd.testing.assert_series_equal(round_trip(series), series, check_exact=True)
    index = pd.Index(series)
    pd.testing.assert_index_equal(round_trip(index), index, exact=True)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).iloc[:0],
        pd.DataFrame(COLUMNS).set_index(["text", "zoned"]),
        pd.DataFrame([[1, 2.5]], columns=["same", "same"], index=pd.RangeIndex(4, 5, name="n")),
        pd.DataFrame(index=["no", "columns"]),
    ],
)
def test_a_frame_comes_back(frame):
    pd.testing.assert_frame_equal(round_trip(frame), frame, check_exact=True)


def test_a_file_in_format_1_gives_every_kind_of_value():
    _, (scalars, frame, indexed) = load_with_columns(FOLDER / "values.pnml")
    assert list(map(repr, scalars)) == list(map(repr, SCALARS))
    pd.testing.assert_frame_equal(frame, pd.DataFrame(COLUMNS), check_exact=True)
    pd.testing.assert_frame_equal(indexed, frame.set_index(["text", "zoned"]), check_exact=True)


def test_a_dtype_whose_name_pandas_cannot_read_keeps_its_values():
    prices = pd.Series([Decimal("1.10"), None], dtype=pd.ArrowDtype(pa.decimal128(5, 2)))
    assert round_trip(prices).tolist() == [Decimal("1.10"), pd.NA]


def test_sparse_rows_stay_sparse():
    rows = sparse.random_array((5, 7), density=0.3, rng=0)
    back = round_trip(rows)
    assert back.format == "csr"
    np.testing.assert_array_equal(back.toarray(), rows.toarray())


def test_sparse_positions_outside_the_matrix_are_refused():
    arrays = {}
    tree = to_tree(sparse.csr_array(np.eye(3)), arrays)
    tree["$csr"][3] = [3, 2]
    with pytest.raises(ValueError, match="indices"):
        from_tree(tree, arrays.__getitem__)


def test_lookalikes_come_back_as_equal_plain_values():
    colour = enum.StrEnum("Colour", ["red"])
    assert type(round_trip(colour.red)) is str
    assert round_trip(colour.red) == colour.red
    assert round_trip(pl.Series(["a", "b"])).tolist() == ["a", "b"]
    assert round_trip(np.array(["a"], dtype=np.dtypes.StringDType())).tolist() == ["a"]


@pytest.mark.parametrize("value", [len, {1}, Fraction(1, 3), np.zeros(1, dtype="f8,i8"), object()])
def test_anything_else_is_refused_by_name(value):
    with pytest.raises(ValueError, match=f"cannot hold the {type(value).__name__}"):
        to_tree([value], {})
