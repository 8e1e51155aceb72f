"""Picking, joining and comparing rows without changing what holds them."""

import pickle
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from pnml._core.arrays import IntArray, Rows


def as_rows(X: Any, *, copy: bool = False) -> Rows:
    """`X` in a form that the functions below take. Frames keep names, dtypes and gaps."""
    if sparse.issparse(X):
        return X.tocsr(copy=copy)
    if hasattr(X, "iloc"):
        return X.copy() if copy else X
    if _is_polars(X):
        return X.clone()
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    array = np.array(X, copy=copy or None)
    if array.dtype.kind == "U" and not isinstance(X, np.ndarray):
        return np.array(X, dtype=object)  # or numbers that stand beside text would become text
    return array


def take(X: Rows, positions: IntArray | slice) -> Rows:
    """The rows at these positions."""
    return X.iloc[positions] if hasattr(X, "iloc") else X[positions]


def append_row(X: Rows, row: Rows) -> Rows:
    """`X` with one more row, in the container and, where the row allows, the dtypes of `X`."""
    if sparse.issparse(X):
        return sparse.vstack([X, type(X)(row)], format="csr")
    if sparse.issparse(row):
        row = row.toarray()
    if hasattr(X, "iloc"):
        return _append_pandas(X, row)
    if _is_polars(X):
        return _append_polars(X, row)
    return np.concatenate([X, np.asarray(row)])


def distinct_rows(X: Rows) -> tuple[IntArray, IntArray]:
    """Where each distinct row first appears, and for every row which of those it equals."""
    seen: dict[Any, int] = {}
    inverse = np.array([seen.setdefault(key, len(seen)) for key in _row_keys(X)])
    return np.unique(inverse, return_index=True)[1], inverse


def symmetric_order(X: Rows, y: IntArray) -> IntArray:
    """A shuffle that puts the same labelled rows in the same order, however they arrive."""
    keys = list(zip(_row_keys(X), y.tolist(), strict=True))
    by_content = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    return by_content[np.random.default_rng(0).permutation(len(keys))]


def _row_keys(X: Rows) -> Iterable[Any]:
    if sparse.issparse(X):
        bounds = zip(X.indptr[:-1], X.indptr[1:], strict=True)
        return ((X.indices[a:b].tobytes(), X.data[a:b].tobytes()) for a, b in bounds)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return (row.tobytes() for row in X)
    if len(X.shape) == 1:
        cells = ((cell,) for cell in X)
    elif hasattr(X, "iloc"):
        cells = X.itertuples(index=False, name=None)
    else:
        cells = X.iter_rows() if _is_polars(X) else X
    # Cells may be unhashable, and NaN differs from itself; their pickles have neither fault.
    return (tuple(map(pickle.dumps, row)) for row in cells)


def _is_polars(X: Any) -> bool:
    return type(X).__module__.startswith("polars") and hasattr(X, "shape")


def _append_pandas(X: Rows, row: Rows) -> Rows:
    import pandas as pd

    if X.ndim == 1:
        row = row if hasattr(row, "iloc") else pd.Series(np.asarray(row))
        return _append_column(X, row)
    if not hasattr(row, "iloc"):
        row = pd.DataFrame(row.rows() if _is_polars(row) else row).infer_objects()
    row = row.set_axis(X.columns, axis=1)
    if X.dtypes.equals(row.dtypes):
        return pd.concat([X, row], ignore_index=True)
    columns = [_append_column(X.iloc[:, j], row.iloc[:, j]) for j in range(X.shape[1])]
    return pd.concat(columns, axis=1).set_axis(X.columns, axis=1)


def _append_column(column: Rows, cell: Rows) -> Rows:
    import pandas as pd

    value = cell.iloc[0]
    if isinstance(column.dtype, pd.CategoricalDtype) and pd.notna(value):
        if value not in column.cat.categories:
            column = column.cat.add_categories([value])
    elif pd.isna(value) and column.dtype != cell.dtype:
        # A lone gap has no type of its own, so it takes the column's way of writing one.
        return column.reset_index(drop=True).reindex(range(len(column) + 1))
    try:
        converted = cell.astype(object).astype(column.dtype)
        # A float is rounded as its column is; anything else must come through unchanged.
        if column.dtype.kind == "f" or converted.iloc[0] == value:
            cell = converted
    except (TypeError, ValueError, OverflowError):
        pass  # pandas finds a dtype that holds both
    return pd.concat([column, cell], ignore_index=True).rename(column.name)


def _append_polars(X: Rows, row: Rows) -> Rows:
    import polars as pl

    if len(X.shape) == 1:
        return _append_polars(X.to_frame(), pl.DataFrame({X.name: list(row)})).to_series()
    if not _is_polars(row):
        row = pl.from_pandas(row) if hasattr(row, "iloc") else pl.from_numpy(row, orient="row")
    row = row.rename(dict(zip(row.columns, X.columns, strict=True)))
    for name, dtype in X.schema.items():
        if row.schema[name] == dtype:
            continue
        value = row[name][0]
        if dtype == pl.Enum and value is not None and value not in dtype.categories:
            dtype = pl.Enum([*dtype.categories, value])
            X = X.with_columns(X[name].cast(pl.String).cast(dtype))
        converted = pl.Series(name, [value]).cast(dtype, strict=False)
        if converted[0] == value or (dtype.is_float() and converted[0] is not None):
            row = row.with_columns(converted)
    return pl.concat([X, row], how="vertical_relaxed")
