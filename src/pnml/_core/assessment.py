"""The result that users of a classifier hold."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray, Rows
from pnml._core.evidence import check_confidence_level, class_evidence, jeffreys_interval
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
    evidence : array of shape (rows,) or None
        How many training rows like this one the answer rests on: that many copies of the row
        would give the same regret. It is large for a very sure row, where each row says little,
        and NaN where a wrapped estimator gave a negative regret. It is None where regret does
        not come from refits with one more row: for a region of parameters, for several models
        at once, and at a `train_weight` of 0 or infinity.
    """

    classes: LabelArray
    log_proba: FloatArray
    log_genie: FloatArray
    regret: FloatArray
    converged: BoolArray
    index: Any = None
    evidence: FloatArray | None = None
    # The position in `classes` of each row's prediction, where a threshold has decided it.
    _predicted: IntArray | None = field(default=None, repr=False)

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
        """The most probable label of each row, unless a threshold says otherwise."""
        chosen = self.log_proba.argmax(axis=1) if self._predicted is None else self._predicted
        labels: LabelArray = self.classes[chosen]
        return labels

    def proba_interval(self, confidence_level: float = 0.9) -> FloatArray:
        """Where each label's true probability may lie, given the row's `evidence`.

        This is Jeffreys' interval for a share of that many rows, or of fewer where the model
        rules some labels out. It always holds `proba`. It shows the doubt that comes from having
        few rows, and not that of having chosen the wrong model.

        Parameters
        ----------
        confidence_level : float, default=0.9

        Returns
        -------
        array of shape (rows, classes, 2)
            The lower and upper ends.

        Examples
        --------
        >>> from pnml import PNMLClassifier
        >>> from pnml.models import Multinomial
        >>> model = PNMLClassifier(Multinomial()).fit([[0]] * 20, [0] * 15 + [1] * 5)
        >>> assessment = model.assess([[0]])
        >>> assessment.evidence.round()
        array([20.])
        >>> assessment.proba_interval()[0, 1].round(2)
        array([0.12, 0.43])
        """
        check_confidence_level(confidence_level)
        if self.evidence is None:
            raise ValueError(
                "proba_interval needs evidence, which this assessment lacks. Evidence comes from "
                "one model's refits with one more row, at a train_weight above 0 and below "
                "infinity. For a region of parameters, `genie` is the largest probability."
            )
        ends = jeffreys_interval(self.genie, self.regret, self.evidence, confidence_level)
        lower, upper = np.minimum(ends[..., 0], self.proba), np.maximum(ends[..., 1], self.proba)
        return np.stack([lower, upper], axis=-1)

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


def normalise(
    refits: Refits, classes: LabelArray, index: Any = None, *, train_weight: float | None = None
) -> Assessment:
    """Turn a genie table into pNML probabilities and regret.

    Evidence needs `train_weight`: how many times the new row's weight each training row had.
    """
    values = {each.name: getattr(refits, each.name) for each in fields(refits)}
    if refits.converged is None:
        values["converged"] = np.ones(refits.log_genie.shape, dtype=bool)
    with np.errstate(invalid="ignore"):
        regret = log_normaliser(refits.log_genie)
    log_proba = refits.log_genie - regret[:, None]
    if np.isnan(regret).any():
        # An algorithm that is no exact fit may give every label probability 0, favouring none.
        ruled_out = np.isneginf(refits.log_genie).all(axis=1)
        regret[ruled_out], log_proba[ruled_out] = -np.inf, -np.log(len(classes))
    if train_weight is not None and refits._assessment_type is None:
        values["evidence"] = class_evidence(regret, len(classes), train_weight)
    kind: type[Assessment] = refits._assessment_type or Assessment
    return kind(classes=classes, log_proba=log_proba, regret=regret, index=index, **values)


def index_of(X: Rows) -> Any:
    """The index of a pandas frame or series; None for anything else."""
    return X.index if hasattr(X, "iloc") else None
