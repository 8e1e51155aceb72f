"""Checks on the arguments of the theory functions."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pnml._core.arrays import FloatArray, IntArray


def distributions(values: ArrayLike, name: str, *axes: str | int) -> FloatArray:
    """Probabilities that sum to one along the last axis. An axis is a name or a required length."""
    table = np.asarray(values, dtype=np.float64)
    if table.ndim != len(axes) or any(
        length == 0 or (not isinstance(axis, str) and length != axis)
        for length, axis in zip(table.shape, axes, strict=True)
    ):
        expected = ", ".join(map(str, axes))
        raise ValueError(f"{name} must have shape ({expected}), but has shape {table.shape}.")
    if not (table >= 0).all():
        raise ValueError(f"{name} holds a negative or missing probability.")
    totals = table.sum(axis=-1, keepdims=True)
    # Wide enough for probabilities that were computed in single precision.
    if (wrong := np.argwhere(abs(totals - 1) > 1e-5)).size:
        place = wrong[0].tolist()
        raise ValueError(
            f"{name}{place[:-1] or ''} sums to {totals[tuple(place)]:.6g}, but a distribution "
            "must sum to 1."
        )
    normalised: FloatArray = table / totals
    return normalised


def whole_number(value: Any, name: str, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def tolerance(tol: Any) -> float:
    if not isinstance(tol, Real) or not 0 < float(tol) < np.inf:
        raise ValueError(f"tol must be a positive number, not {tol!r}.")
    return float(tol)


def codes(values: ArrayLike, name: str, *, below: int | None = None) -> IntArray:
    """A vector of whole numbers from 0 upwards."""
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be a vector or one column, but has shape {array.shape}.")
    allowed = "0, 1, ..." if below is None else f"from 0 to {below - 1}"
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold whole numbers {allowed}, not text or other objects.")
    valid = (array >= 0) & (array < (below or 2**31)) & (array == np.floor(array.astype(float)))
    if not valid.all():
        raise ValueError(f"{name} must hold whole numbers {allowed}, but holds {array[~valid][0]}.")
    return array.astype(np.intp)


def labels(y: ArrayLike, length: int, n_classes: int | None) -> IntArray:
    """`y` as `length` labels."""
    checked = codes(y, "y", below=n_classes)
    if len(checked) != length:
        raise ValueError(f"y has {len(checked)} labels, but {length} are needed.")
    return checked


def number_of_labels(y: ArrayLike) -> int:
    """How many labels `y` implies. Labels 1 and 2 must not pass for two out of three."""
    present = np.unique(codes(y, "y"))
    size = int(present.max(initial=1)) + 1
    if size > max(2, len(present)):
        raise ValueError(
            f"Labels count from 0, but y reaches {size - 1} with only {len(present)} distinct "
            "ones. Number them 0, 1, ..., or give n_classes."
        )
    return size
