"""Asking a model from any library for its answers, in the form of rows that it expects."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from pnml._core.arrays import FloatArray, LabelArray, Rows
from pnml._features.frames import as_frame, has_names, named_columns

_SUM_TOLERANCE = 1e-3


class RowForm(NamedTuple):
    """How the user held the rows: the container, and the columns that their model gets.

    `names` are the layout's names for those columns, and `labels` the user's own.
    """

    container: Literal["array", "pandas", "polars"]
    names: list[str]
    labels: list[Any]

    @classmethod
    def of(cls, X: Rows, model: Any, group: str | None) -> Self:
        """A model that knows its columns gets those. Any other gets all but `group`."""
        frame = as_frame(X)
        labels = dict(zip(named_columns(frame).columns, frame.columns.tolist(), strict=True))
        names = [name for name in labels if name != group]
        known = getattr(model, "feature_names_in_", None)
        if known is not None and has_names(frame) and set(map(str, known)) <= labels.keys():
            names = [str(name) for name in known]
        container: Any = "pandas" if hasattr(X, "columns") else "array"
        if type(X).__module__.partition(".")[0] == "polars":
            container = "polars"
        return cls(container, names, [labels[name] for name in names])

    def rows(self, frame: pd.DataFrame) -> Rows:
        if missing := [name for name in self.names if name not in frame]:
            raise ValueError(f"X lacks the column {missing[0]!r}, which base was given in fit.")
        chosen = frame if list(frame.columns) == self.names else frame[self.names]
        if self.container == "array":
            return chosen.to_numpy()
        if self.container == "polars":
            import polars

            return polars.from_pandas(chosen)
        return chosen if self.labels == self.names else chosen.set_axis(self.labels, axis=1)


def check_model(model: Any, classifies: bool) -> None:
    """Refuse what cannot be a base."""
    needed = "predict_proba" if classifies else "predict"
    if isinstance(model, type) or not hasattr(model, needed):
        remedy = " Wrap it in scikit-learn's CalibratedClassifierCV." * hasattr(model, "fit")
        raise TypeError(
            f"base must be a model with {needed}, not {model!r:.80}."
            + remedy * (classifies and not isinstance(model, type))
        )
    if not classifies and hasattr(model, "predict_proba") and _is_a_classifier(model):
        raise TypeError("base is a classifier, whose labels are not amounts. Use TableClassifier.")


def is_fitted(model: Any) -> bool:
    """An object that follows none of the usual conventions is taken to be ready."""
    if callable(getattr(model, "is_fitted", None)):  # CatBoost
        return bool(model.is_fitted())
    if not (hasattr(model, "fit") and isinstance(model, BaseEstimator)):
        return True
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def numbers(model: Any, rows: Rows) -> FloatArray:
    found = np.asarray(model.predict(rows), dtype=np.float64)
    if found.shape not in ((len(rows),), (len(rows), 1)):
        raise ValueError(
            f"base.predict gave the shape {found.shape}, and not one number for each of "
            f"{len(rows)} rows."
        )
    if not np.isfinite(found).all():
        raise ValueError("base.predict gave a value that is NaN or infinite.")
    return found.ravel()


def probabilities(model: Any, rows: Rows, classes: LabelArray) -> FloatArray:
    """A column for each of `classes`. A class that the model does not know has probability 0."""
    found = np.asarray(model.predict_proba(rows), dtype=np.float64)
    known = known_classes(model, classes)
    if found.shape != (len(rows), len(known)):
        raise ValueError(
            f"base.predict_proba gave the shape {found.shape}, and not a column for each of "
            f"{len(known)} classes in each of {len(rows)} rows."
        )
    if not ((found >= 0).all() and (np.abs(found.sum(axis=1) - 1) <= _SUM_TOLERANCE).all()):
        raise ValueError("base.predict_proba gave values that are not probabilities summing to 1.")
    columns = [known.index(label) if label in known else -1 for label in classes.tolist()]
    return np.pad(found, ((0, 0), (0, 1)))[:, columns]


def known_classes(model: Any, classes: LabelArray) -> list[Any]:
    """A model that does not name its classes is taken to have ours, sorted."""
    known: list[Any] = np.asarray(getattr(model, "classes_", classes)).tolist()
    return known


def _is_a_classifier(model: Any) -> bool:
    return not isinstance(model, BaseEstimator) or bool(is_classifier(model))
