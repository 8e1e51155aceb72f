"""Checking what a Display is given, and finding what it needs in an estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pnml._core.arrays import FloatArray, LabelArray
from pnml._learners.unwrapping import unwrap


def numbers(values: ArrayLike, name: str, *, allow_infinite: bool = False) -> FloatArray:
    """One number for each row."""
    array = np.asarray(values, dtype=np.float64)
    if array.ndim != 1 or not len(array):
        raise ValueError(f"{name} needs one number for each row, but has shape {array.shape}.")
    if np.isnan(array).any():
        raise ValueError(f"{name} contains NaN.")
    if np.isinf(array).any() and not allow_infinite:
        raise ValueError(f"{name} contains infinity.")
    return array


def labels(values: ArrayLike, name: str) -> LabelArray:
    """One label for each row."""
    import pandas as pd

    array = np.asarray(values)
    if array.ndim != 1 or not len(array):
        raise ValueError(f"{name} needs one label for each row, but has shape {array.shape}.")
    if pd.isna(array).any():
        raise ValueError(f"{name} has missing labels. Leave those rows out.")
    return array


def intervals(values: ArrayLike, n_steps: int) -> FloatArray:
    ends = np.asarray(values, dtype=np.float64)
    if ends.shape != (n_steps, 2) or not (ends[:, 0] <= ends[:, 1]).all():
        raise ValueError(
            f"interval needs a lower and then an upper end for each of the {n_steps} steps."
        )
    return ends


def check_same_length(**arrays: Any) -> None:
    """Raise ValueError unless all have as many rows."""
    if len({len(array) for array in arrays.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise ValueError(f"The numbers of rows differ: {sizes}.")


def final_estimator(estimator: Any) -> Any:
    """The pnml estimator inside any Pipelines, searches and other wrappers."""
    return unwrap(estimator).final


def regret_threshold(estimator: Any) -> float | None:
    """The regret that few of a table estimator's own rows exceed. None for any other."""
    return getattr(final_estimator(estimator), "regret_threshold_", None)
