"""Rows that run along one or two columns of a table, and are typical in the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import sparse
from sklearn.utils import check_scalar

from pnml._core.arrays import FloatArray, Rows
from pnml._core.rows import as_rows

_MOST_CATEGORIES = 12


@dataclass(frozen=True, eq=False)
class Sweep:
    """`rows` run through `grid` with the first column fastest. `points` are the table's own."""

    names: list[str]
    grid: list[FloatArray]
    rows: Rows
    points: FloatArray

    @property
    def is_slice(self) -> bool:
        return len(self.rows.shape) == 2 and self.rows.shape[1] > len(self.grid)

    def note_other_columns(self, ax: Axes) -> None:
        """Say that the plot is a slice, since the rows marked on it need not lie in that slice."""
        if self.is_slice:
            note = "Other columns held at typical values"
            ax.set_title(note, loc="right", fontsize="small", color="0.35")


def sweep(X: Rows, features: Any, *, most: int, resolution: int, margin: float) -> Sweep:
    """Vary `features` over their range in `X`, widened on each side by a share `margin` of it."""
    check_scalar(resolution, "grid_resolution", Integral, min_val=2)
    if not 0 <= check_scalar(margin, "margin", Real) < np.inf:
        raise ValueError(f"margin must be finite and at least 0, not {margin}.")
    table = _Table(X)
    positions = _positions(table.frame.columns, features, most)
    names = [table.name(position) for position in positions]
    points = np.column_stack(
        [_numbers(table.frame.iloc[:, j], name) for j, name in zip(positions, names, strict=True)]
    )
    grid = [_steps(column, resolution, margin) for column in points.T]
    varied = {j: values.ravel() for j, values in zip(positions, np.meshgrid(*grid), strict=True)}
    return Sweep(names, grid, table.rows_like(table.typical_row(), varied), points)


def sweep_values(X: Rows, feature: Any, row: Rows | None, resolution: int) -> Sweep:
    """Vary one column of any kind over the values that it has in `X`, in `row` or a typical row.

    Numbers, dates and durations with too many values take even steps over their range instead.
    Anything else takes its commonest values.
    """
    check_scalar(resolution, "grid_resolution", Integral, min_val=2)
    table = _Table(X)
    (position,) = _positions(table.frame.columns, feature, 1)
    name, column = table.name(position), table.frame.iloc[:, position].dropna()
    if column.empty:
        raise ValueError(f"{name!r} has no values to plot along.")
    values = column.drop_duplicates()
    if column.dtype.kind not in "iufmM":
        values = values[values.isin(column.value_counts().index[:_MOST_CATEGORIES])]
        is_ordered = isinstance(column.dtype, pd.CategoricalDtype)
        values = values.sort_values(key=None if is_ordered else lambda cells: cells.astype(str))
    elif len(values) > resolution:
        low, high = values.min(), values.max()
        values = pd.Series(low + (high - low) * np.linspace(0, 1, resolution))
    else:
        values = values.sort_values()
    base = table.typical_row() if row is None else _Table(row).frame
    if len(base) != 1 or not base.columns.equals(table.frame.columns):
        raise ValueError("row must be a table of one row with the columns of X, such as X[:1].")
    rows = table.rows_like(base, {position: values.array})
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = values.dt.tz_localize(None)  # NumPy has no zones, so the axis shows local time
    elif values.dtype.kind == "O":
        values = values.astype(object)  # or categories that are numbers would be drawn as amounts
    return Sweep([name], [values.to_numpy()], rows, column.to_numpy())


class _Table:
    """Rows of any container as a pandas frame, and back in the form that an estimator was given."""

    def __init__(self, X: Rows) -> None:
        given = as_rows(X)
        if sparse.issparse(given):
            raise TypeError("This plot needs dense rows. Pass X.toarray(), or a sample of it.")
        frame = pd.DataFrame(given.to_pandas() if hasattr(given, "to_pandas") else given)
        self._is_array, self._is_vector = isinstance(given, np.ndarray), len(given.shape) == 1
        self.frame = frame.infer_objects() if self._is_array else frame

    def name(self, position: int) -> str:
        return f"Column {position}" if self._is_array else str(self.frame.columns[position])

    def typical_row(self) -> pd.DataFrame:
        return pd.concat([_typical(column) for _, column in self.frame.items()], axis=1)

    def rows_like(self, row: pd.DataFrame, varied: dict[int, Any]) -> Rows:
        """Copies of `row`, with these values in the columns at these positions."""
        n_rows = len(next(iter(varied.values())))
        rows = row.iloc[np.zeros(n_rows, dtype=np.intp)].reset_index(drop=True)
        for position, values in varied.items():
            rows.isetitem(position, values)
        if self._is_vector:
            rows = rows.iloc[:, 0]
        return rows.to_numpy() if self._is_array else rows


def _positions(columns: Any, features: Any, most: int) -> list[int]:
    wanted = "one column" if most == 1 else "one or two columns"
    if features is None:
        if len(columns) > most:
            raise ValueError(f"X has {len(columns)} columns. Name {wanted} to plot along.")
        return list(range(len(columns)))
    is_many = isinstance(features, Sequence | np.ndarray | pd.Index) and not isinstance(
        features, str
    )
    positions = [_position(columns, one) for one in (features if is_many else [features])]
    if not 0 < len(set(positions)) == len(positions) <= most:
        raise ValueError(f"Name {wanted} to plot along, each once, not {features!r}.")
    return positions


def _position(columns: Any, feature: Any) -> int:
    names = list(columns)
    if feature in names:
        return names.index(feature)
    if isinstance(feature, int | np.integer) and 0 <= feature < len(names):
        return int(feature)
    listed = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
    raise ValueError(f"X has no column {feature!r}. Its columns are {listed}.")


def _numbers(column: Any, name: str) -> FloatArray:
    if column.dtype.kind not in "iuf":
        raise ValueError(f"A plot runs along numbers, but {name!r} holds {column.dtype} values.")
    values: FloatArray = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if not np.isfinite(values).any():
        raise ValueError(f"{name!r} has no values to plot along.")
    return values


def _steps(values: FloatArray, resolution: int, margin: float) -> FloatArray:
    finite = values[np.isfinite(values)]
    low, high = finite.min(), finite.max()
    # A constant column has no range, and moving off it is just what the plot can show.
    beyond = margin * (high - low) if high > low else abs(low) or 1.0
    return np.linspace(low - beyond, high + beyond, resolution)


def _typical(column: Any) -> Any:
    """A cell of the column, so that its type is kept: the lower median, or the commonest."""
    present = column.dropna()
    if present.empty:
        cell = column.iloc[:1]
    elif column.dtype.kind in "iufmM":
        cell = present.sort_values().iloc[[(len(present) - 1) // 2]]
    else:
        codes = present.factorize()[0]
        cell = present.iloc[[np.argmax(codes == np.bincount(codes).argmax())]]
    return cell.reset_index(drop=True)
