"""Checks on what users give a classifier."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from pnml._core.arrays import FloatArray, LabelArray, Rows
from pnml._core.rows import as_rows
from pnml.models._base import Model

# New rows of these types are widened a slice at a time, so that no full copy is made.
_KEPT_DTYPES = (np.float64, np.float32, np.int64, np.int32, np.uint8)
_RAW_TABLE_REMEDY = (
    "Encode and impute the columns first, or use pnml.TableClassifier or pnml.TableRegressor, "
    "which take text, dates and gaps."
)


def checked_rows(estimator: Any, model: Model, X: Rows, *, fitting: bool) -> Rows:
    """`X` as `model` takes it. Fitting makes a copy, and records the width and column names."""
    if hasattr(X, "__dask_graph__") and hasattr(X, "divisions"):
        raise TypeError(
            "X is a Dask frame. Call X.compute() to bring it into memory, or assess it lazily "
            "with pnml.assess(fitted_estimator, X)."
        )
    refuse_masked(X, "X")
    if model._takes_raw_rows:
        return _raw_rows(estimator, X, fitting)
    if not fitting and (clean := _plainly_clean(estimator, X)) is not None:
        return clean
    if _holds_times(X):  # NumPy would count them in whichever unit each array happens to use
        raise ValueError(f"X holds dates or durations, not numbers. {_RAW_TABLE_REMEDY}")
    if model._takes_a_vector() and np.ndim(X) == 1:
        X = np.asarray(X).reshape(-1, 1)
    try:
        rows = validate_data(
            estimator,
            X,
            reset=fitting,
            copy=fitting,
            dtype=np.float64 if fitting else _KEPT_DTYPES,
            order="C" if fitting else None,
            accept_sparse=model.accepts_sparse and "csr",
            ensure_all_finite=False,
        )
    except ValueError as error:
        if "could not convert string" not in str(error):
            raise
        raise ValueError(f"X holds text ({error}). {_RAW_TABLE_REMEDY}") from None
    _require_finite(rows, getattr(estimator, "feature_names_in_", None))
    return rows


def checked_labels(y: Any, name: str = "y") -> LabelArray:
    """`y` as a vector of labels of one sortable type, none of them missing."""
    refuse_masked(y, name)
    # Left to itself, NumPy would turn a list's gaps and numbers into text.
    labels = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    if labels.dtype.kind in "OfMm":
        from pandas import isna

        if (gaps := np.flatnonzero(isna(labels))).size:
            raise ValueError(
                f"Input {name} contains NaN: {gaps.size} of its labels are missing, the first at "
                f"position {gaps[0]}. Leave those rows out."
            )
    if labels.dtype == object:
        kinds = set(map(type, labels))
        if all(issubclass(kind, Real | np.bool_) for kind in kinds):
            labels = np.array(labels.tolist())
        elif len(kinds) > 1 and not all(issubclass(kind, str) for kind in kinds):
            names = " and ".join(sorted(kind.__name__ for kind in kinds))
            raise ValueError(f"The labels in {name} mix {names}. Convert them to one type.")
    if labels.dtype.kind in "fc":
        check_array(labels, ensure_2d=False, ensure_min_samples=0, input_name=name)
        if (labels % 1).any():
            check_classification_targets(labels)
    return labels


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> FloatArray:
    """One finite, non-negative weight for each row, not all of them zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights: FloatArray = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; it needs one weight for each of the "
            f"{n_rows} rows."
        )
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative at position {np.argmax(weights < 0)}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero, which leaves no training data.")
    return weights


def checked_train_weight(train_weight: Any) -> float:
    """Lambda as a float from 0 to infinity."""
    if not isinstance(train_weight, Real) or not float(train_weight) >= 0:
        raise ValueError(f"train_weight must be a number from 0 to infinity, not {train_weight!r}.")
    return 0.0 if train_weight < 1e-300 else float(train_weight)  # whose inverse would overflow


def refuse_masked(values: Any, name: str) -> None:
    """Converting a masked array would silently use the values under its mask."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Fill them in, or leave those rows out.")


def _holds_times(X: Rows) -> bool:
    """Whether an array, or any pandas or polars column, holds dates or durations."""
    dtypes = [X.dtype] if hasattr(X, "dtype") else set(getattr(X, "dtypes", ()))
    return any(
        dtype.is_temporal()
        if hasattr(dtype, "is_temporal")
        else getattr(dtype, "kind", None) in ("M", "m")
        for dtype in dtypes
    )


def _require_finite(rows: Rows, names: LabelArray | None) -> None:
    values = rows.data if sparse.issparse(rows) else rows
    with np.errstate(over="ignore", invalid="ignore"):
        # A finite sum settles it without an array as large as the rows.
        if np.isfinite(values.sum()) or np.isfinite(values).all():
            return
    first = np.isfinite(values).argmin()
    if sparse.issparse(rows):
        row, column = np.searchsorted(rows.indptr, first, side="right") - 1, rows.indices[first]
    else:
        row, column = divmod(first, rows.shape[1])
    place = f"row {row}, column {column if names is None else repr(names[column])}"
    if np.isnan(rows[row, column]):
        raise ValueError(f"Input X contains NaN, first at {place}. {_RAW_TABLE_REMEDY}")
    raise ValueError(f"Input X contains infinity, first at {place}.")


def _raw_rows(estimator: Any, X: Rows, fitting: bool) -> Rows:
    rows = as_rows(X, copy=fitting)
    if len(rows.shape) == 0 or rows.shape[0] == 0:
        raise ValueError(f"X has shape {rows.shape}, but at least one row is needed.")
    if len(rows.shape) == 1 and not fitting and hasattr(estimator, "n_features_in_"):
        raise ValueError(
            f"X is a vector, but the training rows had {estimator.n_features_in_} columns. "
            "Reshape your data: one row is X.reshape(1, -1), or frame.iloc[[position]]."
        )
    if fitting and get_tags(estimator).input_tags.pairwise:
        raise ValueError("A precomputed kernel or distance matrix cannot take a new row.")
    return validate_data(estimator, rows, reset=fitting, skip_check_array=True)


def _plainly_clean(estimator: Any, X: Rows) -> Rows | None:
    """A few finite numbers in the right columns, for which scikit-learn's checks would cost more
    than the refits. None for anything else, which those checks then judge."""
    names = getattr(estimator, "feature_names_in_", None)
    is_array = type(X) is np.ndarray
    if not (is_array or hasattr(X, "iloc")) or X.ndim != 2 or not 0 < X.size <= 2**16:
        return None
    if is_array != (names is None) or X.shape[1] != estimator.n_features_in_:
        return None
    if names is not None and X.columns.tolist() != names.tolist():
        return None
    values = X if is_array else X.to_numpy()
    return values if values.dtype.kind in "biuf" and np.isfinite(values).all() else None
