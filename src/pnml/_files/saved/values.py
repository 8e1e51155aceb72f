"""The values that a saved model may hold, each as a tag and its simpler parts.

Saved files hold these tags and this order of parts, so none may change or go.
docs/saved-models.md lists them.
"""

import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from scipy import sparse

from pnml._files.saved.frames import frame_of, frame_parts

Parts = tuple[str, list[Any]]

# Arrays of these kinds are plain bytes. NumPy would pickle any other.
PLAIN_KINDS = "biufcmMSU"


def take_apart(value: Any) -> Parts | None:
    """The tag and parts from which `BUILDERS` makes `value` again. None if there are none."""
    for kind, split in _SPLITTERS:
        if isinstance(value, kind):
            return split(value)
    if sparse.issparse(value):
        rows = value.tocsr()
        return "csr", [rows.data, rows.indices, rows.indptr, list(rows.shape)]
    return None


def _objects_parts(array: Any) -> Parts | None:
    if array.dtype.kind not in "OT":
        return None
    return "objects", [list(array.shape), array.ravel().tolist()]


def _objects(shape: list[int], items: list[Any]) -> Any:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _csr(data: Any, indices: Any, pointers: Any, shape: list[int]) -> Any:
    rows = sparse.csr_array((data, indices, pointers), shape=tuple(shape))
    rows.check_format(full_check=True)  # compiled code trusts these positions
    return rows


def _zone_name(moment: dt.datetime) -> str | None:
    return getattr(moment.tzinfo, "key", None)


def _in_zone(moment: dt.datetime, zone: str | None) -> dt.datetime:
    return moment if zone is None else moment.astimezone(ZoneInfo(zone))


def _cells(column: Any) -> Any:
    """The values of a Series or Index, as a NumPy array where that loses nothing."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _extension_parts(array: Any) -> Parts:
    name, cells = str(array.dtype), array.astype(object)
    try:
        pd.api.types.pandas_dtype(name)
    except (TypeError, NotImplementedError):  # pandas cannot read every name that it writes
        name = "object"
    return "extension", [name, list(cells)]


def _extension(name: str, cells: list[Any]) -> Any:
    objects = _objects([len(cells)], cells)
    if name == "object":
        return objects
    # Before pandas 3, "str" means NumPy's text, in which a gap would become the word "nan".
    dtype = pd.api.types.pandas_dtype(name)
    return objects if isinstance(dtype, np.dtype) else pd.array(objects, dtype=dtype)


def _frame(columns: list[Any], names: pd.Index, index: pd.Index) -> pd.DataFrame:
    series = {place: _series(cells, None, None) for place, cells in enumerate(columns)}
    frame = pd.DataFrame(series) if series else pd.DataFrame(index=index)
    return frame.set_axis(names, axis=1).set_axis(index)


def _series(cells: Any, index: pd.Index | None, name: Any) -> pd.Series:
    return pd.Series(cells, index=index, name=name, dtype=cells.dtype)


def _multi_index(levels: list[pd.Index], codes: list[Any], names: list[Any]) -> pd.MultiIndex:
    return pd.MultiIndex(levels=levels, codes=codes, names=names)


def _non_finite(name: str) -> float:
    return {"inf": math.inf, "-inf": -math.inf, "nan": math.nan}[name]


# A subclass comes before its base.
_SPLITTERS: list[tuple[Any, Callable[[Any], Parts | None]]] = [
    (np.generic, lambda v: ("scalar", [np.asarray(v)])),
    (float, lambda v: ("float", [repr(v)])),
    (tuple, lambda v: ("tuple", list(v))),
    (dict, lambda v: ("dict", [list(item) for item in v.items()])),
    (range, lambda v: ("range", [v.start, v.stop, v.step])),
    (bytes, lambda v: ("bytes", [v.hex()])),
    (Decimal, lambda v: ("decimal", [str(v)])),
    (UUID, lambda v: ("uuid", [str(v)])),
    (type(pd.NA), lambda v: ("NA", [])),
    (type(pd.NaT), lambda v: ("NaT", [])),
    (pd.Timestamp, lambda v: ("timestamp", [v.isoformat(), v.unit, _zone_name(v)])),
    (dt.datetime, lambda v: ("datetime", [v.isoformat(), _zone_name(v)])),
    (dt.date, lambda v: ("date", [v.isoformat()])),
    (dt.time, lambda v: ("time", [v.isoformat()])),
    (pd.Timedelta, lambda v: ("duration", [int(v.to_timedelta64().astype(np.int64)), v.unit])),
    (dt.timedelta, lambda v: ("timedelta", [v.days, v.seconds, v.microseconds])),
    (pd.Period, lambda v: ("period", [v.ordinal, v.freqstr])),
    (pd.Interval, lambda v: ("interval", [v.left, v.right, v.closed])),
    (np.ndarray, _objects_parts),
    (pd.Categorical, lambda v: ("categorical", [v.codes, v.categories, v.ordered])),
    (ExtensionArray, _extension_parts),
    (pd.RangeIndex, lambda v: ("range_index", [v.start, v.stop, v.step, v.name])),
    (pd.MultiIndex, lambda v: ("multi_index", [list(v.levels), list(v.codes), list(v.names)])),
    (pd.Index, lambda v: ("index", [_cells(v), v.name])),
    (pd.Series, lambda v: ("series", [_cells(v), v.index, v.name])),
    (pd.DataFrame, lambda v: ("arrow_frame", frame_parts(v))),
]

BUILDERS: dict[str, Callable[..., Any]] = {
    "scalar": lambda array: array[()],
    "float": _non_finite,
    "tuple": lambda *items: items,
    "dict": lambda *items: dict(items),
    "range": range,
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "uuid": UUID,
    "NA": lambda: pd.NA,
    "NaT": lambda: pd.NaT,
    "timestamp": lambda text, unit, zone: _in_zone(pd.Timestamp(text).as_unit(unit), zone),
    "datetime": lambda text, zone: _in_zone(dt.datetime.fromisoformat(text), zone),
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "duration": lambda count, unit: pd.Timedelta(np.timedelta64(count, unit)),
    "timedelta": dt.timedelta,
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "interval": pd.Interval,
    "objects": _objects,
    "csr": _csr,
    "categorical": pd.Categorical.from_codes,
    "extension": _extension,
    "range_index": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "multi_index": _multi_index,
    "index": lambda cells, name: pd.Index(cells, cells.dtype, name=name, tupleize_cols=False),
    "series": _series,
    "frame": _frame,  # only format 1 wrote these
    "arrow_frame": frame_of,
}
