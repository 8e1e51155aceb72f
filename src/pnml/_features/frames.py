"""Whatever holds the user's rows, as a pandas frame whose columns have the training names."""

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from pnml._core.arrays import Rows
from pnml._features.layout import Layout


def as_frame(X: Rows) -> pd.DataFrame:
    """A pandas frame from any frame or array. Only a pandas frame brings its own index."""
    if hasattr(type(X), "collect"):
        raise ValueError("X is a lazy frame, but its rows are needed. Pass X.collect().")
    if not isinstance(X, pd.DataFrame) and hasattr(X, "columns") and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, pd.Series):
        raise ValueError(
            "X is a Series, but a table is needed. One row is frame.iloc[[position]], and one "
            "column is frame[[name]]."
        )
    if isinstance(X, pd.DataFrame):
        if not X.shape[1]:
            raise ValueError("X has no columns to predict from.")
        return X
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # or one word would turn all the numbers into text
    values = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
    return pd.DataFrame(values).infer_objects()


def has_names(frame: pd.DataFrame) -> bool:
    """Whether the columns have names, and not merely positions."""
    return list(frame.columns) != list(range(frame.shape[1]))


def named_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with text for every name. Positions become x0, x1 and so on."""
    prefix = "" if has_names(frame) else "x"
    names = pd.Index([f"{prefix}{name}" for name in frame.columns], dtype=object)
    if names.has_duplicates:
        raise ValueError(f"X has two columns named {names[names.duplicated()][0]!r}. Rename one.")
    return frame.set_axis(names, axis=1)


def matched(X: Rows, layout: Layout, by_name: bool, estimator: str) -> pd.DataFrame:
    """New rows under the layout's names. Where either side has no names, positions decide."""
    frame = as_frame(X)
    if not len(frame):
        raise ValueError("X has no rows, but at least one is needed.")
    # Columns numbered from 0 are names too, once they are shuffled.
    if not by_name and set(frame.columns) == set(range(frame.shape[1])):
        frame = frame.sort_index(axis=1)
    if by_name and has_names(frame):
        frame = named_columns(frame)
        if missing := [column.name for column in layout.used if column.name not in frame]:
            listed = ", ".join(map(repr, missing[:5])) + (", ..." if len(missing) > 5 else "")
            raise ValueError(f"X lacks columns that the model was fitted on: {listed}.")
        return frame
    if frame.shape[1] != len(layout.columns):
        raise ValueError(
            f"X has {frame.shape[1]} features, but {estimator} is expecting "
            f"{len(layout.columns)} features as input."
        )
    return frame.set_axis([column.name for column in layout.columns], axis=1)
