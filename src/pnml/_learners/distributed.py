"""Work on each part of a Dask collection, with fitted state that travels once to each worker."""

import math
import pickle
from collections.abc import Callable
from typing import Any
from uuid import uuid4

import cloudpickle
import dask.array as da
import dask.config
import dask.dataframe as dd
import pandas as pd
from dask.delayed import delayed

from pnml._core.arrays import Rows

Work = Callable[[Any, Rows], pd.DataFrame]


def map_partitions(function: Work, state: Any, rows: Any, *, meta: pd.DataFrame) -> Any:
    """A lazy frame of ``function(state, part)`` for each part of a Dask frame, series or array.

    `function` returns one row for each that it is given, under the same index, and never sees an
    empty part. `meta` gives the result's columns and their types. An array's rows are numbered.
    """
    meta = meta.iloc[:0]
    # A task, where scattered data would be lost with the worker that held them. Pickling now
    # also keeps a later fit of the same estimator from changing the lazy result.
    shared = delayed(pickle.loads)(cloudpickle.dumps(state), dask_key_name=f"pnml-state-{uuid4()}")
    if isinstance(rows, da.Array):
        return _map_blocks(function, shared, rows, meta.reset_index(drop=True))
    if not isinstance(rows, dd.DataFrame | dd.Series):
        raise TypeError(f"X must be a Dask frame or array, not a {type(rows).__name__}.")
    meta = meta.set_axis(rows._meta.index)
    return rows.map_partitions(  # type: ignore[no-untyped-call]
        _on_part,
        shared,
        function,
        meta.dtypes.to_dict(),
        meta=meta,
        token="pnml-assess",
        transform_divisions=False,
    )


def _map_blocks(function: Work, shared: Any, array: Any, meta: pd.DataFrame) -> Any:
    if array.ndim == 0:
        raise ValueError("X is a single number, but rows are needed.")
    whole_rows = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    frames, starts = [], [0]
    for block, length in zip(whole_rows.to_delayed().ravel(), array.chunks[0], strict=True):
        if length == 0:  # its division would repeat the next one's
            continue
        frame = delayed(_on_part)(block, shared, function, meta.dtypes.to_dict())
        frames.append(delayed(_numbered)(frame, starts[-1]))
        starts.append(starts[-1] + (delayed(len)(frame) if math.isnan(length) else length))
    if not frames:
        return dd.from_pandas(meta, npartitions=1)
    divisions = None if math.isnan(array.shape[0]) else (*starts[:-1], starts[-1] - 1)
    with dask.config.set({"dataframe.convert-string": False}):  # it would turn dates into text
        return dd.from_delayed(frames, meta=meta, divisions=divisions, verify_meta=False)


def _on_part(part: Rows, state: Any, function: Work, dtypes: dict[Any, Any]) -> pd.DataFrame:
    if part.shape[0] == 0:
        empty = pd.DataFrame(columns=list(dtypes), index=getattr(part, "index", None))
        return empty.astype(dtypes)
    return function(state, _with_plain_gaps(part)).astype(dtypes)


def _with_plain_gaps(part: Rows) -> Rows:
    """Dask marks gaps in text with NA, which scikit-learn's encoders would take for a category
    that they never saw. Mark them with NaN, as pandas does."""
    if not isinstance(part, pd.DataFrame):
        return part
    part = part.copy(deep=False)
    for place, (_, column) in enumerate(list(part.items())):
        if isinstance(column.dtype, pd.StringDtype) and column.dtype.na_value is pd.NA:
            part.isetitem(place, column.to_numpy(dtype=object, na_value=math.nan))
    return part


def _numbered(frame: pd.DataFrame, start: int) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(start, start + len(frame)))
