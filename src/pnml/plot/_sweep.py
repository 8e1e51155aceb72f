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


@dataclass(frozen=True, eq=False)
class Sweep:
    """`rows` run through `grid` with the first column fastest. `points` are the table's own."""

    names: list[str]
    grid: list[FloatArray]
    rows: Rows
    points: FloatArray

    def note_other_columns(self, ax: Axes) -> None:
        """Say that the plot is a slice, since the rows marked on it need not lie in that slice."""
        if len(self.rows.shape) == 2 and self.rows.shape[1] > len(self.grid):
            note = "Other columns held at typical values"
            ax.set_title(note, loc="right", fontsize="small", color="0.35")


def sweep(X: Rows, features: Any, *, most: int, resolution: int, margin: float) -> Sweep:
    """Vary `features` over their range in `X`, widened on each side by a share `margin` of it."""
    check_scalar(resolution, "grid_resolution", Integral, min_val=2)
    if not 0 <= check_scalar(margin, "margin", Real) < np.inf:
        raise ValueError(f"margin must be finite and at least 0, not {margin}.")
    given = as_rows(X)
    if sparse.issparse(given):
        raise TypeError("This plot needs dense rows. Pass X.toarray(), or a sample of it.")
    table = pd.DataFrame(given.to_pandas() if hasattr(given, "to_pandas") else given)
    is_array = isinstance(given, np.ndarray)
    table = table.infer_objects() if is_array else table
    positions = _positions(table.columns, features, most)
    names = [f"Column {j}" if is_array else str(table.columns[j]) for j in positions]
    points = np.column_stack(
        [_numbers(table.iloc[:, j], name) for j, name in zip(positions, names, strict=True)]
    )
    grid = [_steps(column, resolution, margin) for column in points.T]

    typical = pd.concat([_typical(column) for _, column in table.items()], axis=1)
    rows = typical.iloc[np.zeros(resolution ** len(grid), dtype=np.intp)].reset_index(drop=True)
    for position, values in zip(positions, np.meshgrid(*grid), strict=True):
        rows.isetitem(position, values.ravel())
    if len(given.shape) == 1:
        rows = rows.iloc[:, 0]
    return Sweep(names, grid, rows.to_numpy() if is_array else rows, points)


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
