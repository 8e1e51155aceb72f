"""Checks that only a regressor makes on its training data."""

from typing import Any

import numpy as np
from pandas import isna
from sklearn.utils import check_array, column_or_1d

from pnml._core.arrays import FloatArray
from pnml._learners.inputs import refuse_masked

# Sums of squares overflow beyond this, and vanish below its inverse.
_LARGEST = 1e100


def checked_targets(y: Any, classifier: str = "PNMLClassifier") -> FloatArray:
    """`y` as a new vector of finite floats."""
    refuse_masked(y, "y")
    given = np.asarray(y)
    try:
        if given.dtype.kind in "Mm":  # NumPy would count them in a unit that nobody chose
            raise TypeError("it holds dates or durations")
        if given.dtype.kind in "OSU":
            y = np.where(isna(given), np.nan, given.astype(object)).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"y must hold numbers ({error}). To predict labels, use {classifier}."
        ) from None
    y = check_array(y, ensure_2d=False, dtype=np.float64, copy=True, input_name="y")
    targets: FloatArray = column_or_1d(y, warn=True)
    return targets


def check_units(values: FloatArray, name: str) -> None:
    """Refuse values whose squares cannot be held."""
    size = max(values.max(), -values.min())
    if size > _LARGEST or 0 < size < 1 / _LARGEST:
        raise ValueError(
            f"The values of {name} reach {size:g}, which cannot be squared. Change their units."
        )
