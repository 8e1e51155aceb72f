"""One raw column as numbers or as names of categories, and back as text for people."""

from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pnml._core.arrays import FloatArray, IntArray, LabelArray

Kind = Literal["number", "date", "duration", "category", "text", "id"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta"], "duration"),
}
_DAY = pd.Timedelta(days=1)
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


def kind_of(column: pd.Series) -> Kind:
    """The kind that a column's values have. With no values it is a category: the gap."""
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {column.name!r}.")
    filled = column.dropna()
    return _KINDS.get(infer_dtype(filled), "category") if len(filled) else "category"


def amounts(column: pd.Series, kind: Kind) -> FloatArray:
    """A column of numbers as floats, or one of dates or durations as days. A gap is NaN."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if kind_of(column) != kind:
        for row, value in column.dropna().items():
            if kind_of(pd.Series([value], name=column.name)) != kind:
                raise ValueError(
                    f"Column {column.name!r} held {kind}s in training, but row {row} has "
                    f"{value!r}. Convert the column, with gaps as NaN or None."
                )
        if column.isna().all():
            return np.full(len(column), np.nan)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if kind == "date":
        column = (pd.to_datetime(column, utc=True) - _EPOCH) / _DAY
    elif kind == "duration":
        column = pd.to_timedelta(column) / _DAY
    values: FloatArray = column.to_numpy(dtype=np.float64, na_value=np.nan)
    return values


def categories(column: pd.Series) -> tuple[IntArray, list[str | None]]:
    """Each cell's position in a list of names, in which None is the gap."""
    if column.dtype == object and infer_dtype(column) != "string":
        column = column.map(_name, na_action="ignore")  # or 1 and True would be one value
    positions, values = pd.factorize(column)
    names: list[str | None] = [_name(value) for value in values]
    if (positions < 0).any():
        return np.where(positions < 0, len(names), positions), [*names, None]
    return positions, names


def _name(value: Any) -> str:
    # One gap turns a column of whole numbers into floats, which must not rename them.
    whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    return str(int(value)) if whole else str(value)


def as_text(values: FloatArray, kind: Kind, *, digits: int = 6) -> LabelArray:
    """`amounts` as a person would write them. Each distinct value is formatted once."""
    distinct, positions = np.unique(values, return_inverse=True)
    if kind == "date":
        moments = np.round(distinct * 86400).astype("datetime64[s]")
        texts = [text.removesuffix("T00:00:00").replace("T", " ") for text in moments.astype(str)]
    else:
        unit = " days" if kind == "duration" else ""
        texts = [_number(value, digits) + unit for value in distinct.tolist()]
    written: LabelArray = np.array(texts, dtype=object)[positions]
    return written


def range_text(low: float, high: float, kind: Kind) -> str:
    """Such as "2.0 to 4.6", or one value if the two are written alike."""
    first, last = as_text(np.array([low, high]), kind)
    if first == last:
        return str(first)
    if kind == "number" and "e" not in first + last and ("." in first) != ("." in last):
        first, last = (end if "." in end else f"{end}.0" for end in (first, last))
    return f"{first} to {last}"


def _number(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"
