"""The result that users of a classifier hold."""

from __future__ import annotations

from dataclasses import dataclass, fields
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray, Rows
from pnml._core.refits import Refits

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False)
class Assessment:
    """Probabilities and regret for a set of rows. Logarithms are natural.

    Attributes
    ----------
    classes : array of shape (classes,)
        The labels, in the order of the columns below.
    log_proba : array of shape (rows, classes)
        Logarithm of `proba`, accurate where the probability itself would round to zero.
    log_genie : array of shape (rows, classes)
        Logarithm of `genie`.
    regret : array of shape (rows,)
        Log of the summed genie: 0 where the training data settle the answer, and
        ln(classes) where the model could be made to give any answer.
    converged : bool array of shape (rows, classes)
        Which refits reached their tolerance.
    index : pandas.Index or None
        The index of the frame that was assessed, if it had one.
    """

    classes: LabelArray
    log_proba: FloatArray
    log_genie: FloatArray
    regret: FloatArray
    converged: BoolArray
    index: Any = None

    @property
    def proba(self) -> FloatArray:
        """The probability of each label, of shape (rows, classes)."""
        return np.exp(self.log_proba)

    @property
    def genie(self) -> FloatArray:
        """The probability of each label after a refit that favours it."""
        return np.exp(self.log_genie)

    @property
    def prediction(self) -> LabelArray:
        """The most probable label of each row."""
        labels: LabelArray = self.classes[self.log_proba.argmax(axis=1)]
        return labels

    def to_frame(self) -> pd.DataFrame:
        """Return the columns ``prediction``, ``p_<label>`` and ``regret``."""
        import pandas as pd

        probabilities = {
            f"p_{label}": column for label, column in zip(self.classes, self.proba.T, strict=True)
        }
        columns = {"prediction": self.prediction, **probabilities, "regret": self.regret}
        return pd.DataFrame(columns, index=self.index)

    def log_loss(self, y: ArrayLike) -> FloatArray:
        """Minus the log-probability of each row's known label."""
        return -self._at_labels(self.log_proba, y)

    def label_regret(self, y: ArrayLike, *, proba: ArrayLike | None = None) -> FloatArray:
        """Each row's loss beyond that of the genie that knew its label (Fogel and Feder, eq. 2).

        Parameters
        ----------
        y : array of shape (rows,)
            The true labels.
        proba : array of shape (rows, classes), optional
            Another predictor's probabilities, to be judged against the same genie. By default
            these probabilities are judged; pNML's regret is the same whatever the label.
        """
        log_genie = self._at_labels(self.log_genie, y)
        with np.errstate(divide="ignore", invalid="ignore"):
            if proba is None:
                log_proba = self._at_labels(self.log_proba, y)
            else:
                log_proba = np.log(self._at_labels(self._distributions(proba), y))
            regret = log_genie - log_proba
        # Where both rule the label out, pNML's ratio is still its normaliser.
        return np.where(np.isnan(regret), self.regret if proba is None else 0.0, regret)

    def suspect_labels(self, y: ArrayLike) -> pd.DataFrame:
        """Rank the rows by how strongly the probabilities speak against their labels.

        Returns
        -------
        pandas.DataFrame
            The most suspect row first, under its own index. Columns: ``label``, ``prediction``,
            ``p_label`` (the probability of the given label), ``regret``, and ``suspicion``: the
            log-odds of the best other label against the given one.
        """
        import pandas as pd

        codes = self._codes(y)
        given = codes[:, None] == np.arange(len(self.classes))
        own = self.log_proba[given]
        columns = {
            "label": self.classes[codes],
            "prediction": self.prediction,
            "p_label": np.exp(own),
            "regret": self.regret,
            "suspicion": np.where(given, -np.inf, self.log_proba).max(axis=1) - own,
        }
        frame = pd.DataFrame(columns, index=self.index)
        return frame.sort_values("suspicion", ascending=False, kind="stable")

    def _at_labels(self, table: FloatArray, y: ArrayLike) -> FloatArray:
        return table[np.arange(len(table)), self._codes(y)]

    def _codes(self, y: ArrayLike) -> IntArray:
        labels = np.asarray(y)
        if labels.shape != self.regret.shape:
            raise ValueError(
                f"y has shape {labels.shape}; it needs one label for each of the "
                f"{len(self.regret)} rows."
            )
        return label_positions(labels, self.classes)

    def _distributions(self, proba: ArrayLike) -> FloatArray:
        table = np.asarray(proba, dtype=np.float64)
        if table.shape != self.log_proba.shape:
            raise ValueError(f"proba has shape {table.shape}, not {self.log_proba.shape}.")
        if not ((table >= 0).all() and np.allclose(table.sum(axis=1), 1, atol=1e-4)):
            raise ValueError("Each row of proba must be non-negative and sum to one.")
        return table


def label_positions(labels: LabelArray, classes: LabelArray) -> IntArray:
    """Each label's position in `classes`."""
    positions = {label: position for position, label in enumerate(_keys(classes))}
    try:
        return np.array([positions[label] for label in _keys(labels)], dtype=np.intp)
    except KeyError as error:
        raise ValueError(f"The label {error} is not among the classes {list(positions)}.") from None


def _keys(labels: LabelArray) -> list[Any]:
    """Labels as Python values. NumPy's own for a time is a date or an integer, by its unit."""
    if labels.dtype.kind in "Mm" or (labels.size and isinstance(labels[0], date | np.datetime64)):
        import pandas as pd

        return list(pd.Index(labels) if labels.dtype.kind in "Mm" else map(pd.Timestamp, labels))
    return list(labels.tolist())


def log_normaliser(log_values: FloatArray) -> FloatArray:
    """Row-wise log-sum-exp that keeps the relative precision of a result near zero."""
    rows = np.arange(len(log_values))
    top = log_values.argmax(axis=1)
    peak = log_values[rows, top]
    rest = np.exp(log_values - peak[:, None])
    rest[rows, top] = 0.0
    total: FloatArray = peak + np.log1p(rest.sum(axis=1))
    return total


def normalise(refits: Refits, classes: LabelArray, index: Any = None) -> Assessment:
    """Turn a genie table into pNML probabilities and regret."""
    values = {field.name: getattr(refits, field.name) for field in fields(refits)}
    if refits.converged is None:
        values["converged"] = np.ones(refits.log_genie.shape, dtype=bool)
    with np.errstate(invalid="ignore"):
        regret = log_normaliser(refits.log_genie)
    log_proba = refits.log_genie - regret[:, None]
    if np.isnan(regret).any():
        # An algorithm that is no exact fit may give every label probability 0, favouring none.
        ruled_out = np.isneginf(refits.log_genie).all(axis=1)
        regret[ruled_out], log_proba[ruled_out] = -np.inf, -np.log(len(classes))
    kind: type[Assessment] = refits._assessment_type or Assessment
    return kind(classes=classes, log_proba=log_proba, regret=regret, index=index, **values)


def index_of(X: Rows) -> Any:
    """The index of a pandas frame or series; None for anything else."""
    return X.index if hasattr(X, "iloc") else None
