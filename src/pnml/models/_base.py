"""The one interface behind every classifier: a model makes a genie, and a genie refits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

from sklearn.base import BaseEstimator

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray, Rows
from pnml._core.refits import Refits
from pnml._core.rows import take

__all__ = ["Genie", "Model", "Refits", "TrainingSet"]


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingSet:
    """Validated training data.

    Attributes
    ----------
    X : array of shape (rows, features)
        Finite float64 values.
    y : int array of shape (rows,)
        Each row's position in `classes`.
    weights : array of shape (rows,)
        Positive sample weights.
    classes : array of shape (classes,)
        The labels. When a row is left out, its class stays here even if it has no other row.
    """

    X: Rows
    y: IntArray
    weights: FloatArray
    classes: LabelArray

    def _subset(self, rows: IntArray) -> Self:
        return replace(self, X=take(self.X, rows), y=self.y[rows], weights=self.weights[rows])


class Genie(ABC):
    """Frozen, picklable training state that refits the model for each new row and label."""

    # Whether slices of rows run faster in threads (the work releases the GIL) or in processes.
    _workers: ClassVar[Literal["threads", "processes"]] = "threads"
    # Whether a refit costs so much that it pays to look for repeated rows first.
    _costly: ClassVar[bool] = False

    @abstractmethod
    def refit(self, X: Rows, train_weight: float) -> Refits:
        """Refit once per row of `X` and label, weighting the training data by `train_weight`.

        `train_weight` is the paper's lambda, and may be 0 or infinity.
        """

    def refit_left_out(self, rows: IntArray, train_weight: float) -> Refits | None:
        """`refit` for the training rows at the positions `rows`, each given the others.

        Override this to make ``assess_loo`` and ``suspect_labels`` fast. A row is left out with
        all of its weight. None, the default, has them make a new genie for each row.
        """
        return None

    def conformal_set(self, X: Rows, significance: float, per_class: bool) -> BoolArray | None:
        """Which labels have a full conformal p-value above `significance`, at train_weight 1.

        Override this to give the model ``predict_set``. The result has shape (rows, classes). With
        `per_class`, a label is compared only with the training rows that have it. None, the
        default, means that this model's refits carry no coverage guarantee.
        """
        return None

    def _without(self, rows: IntArray) -> "Genie | None":
        """The genie of all but these training rows, if there is a faster way than a new one."""
        return None

    def _memorises(self) -> bool | None:
        """Whether the model fits any label at a typical row.

        None means that leave-one-out on a few rows is the way to tell.
        """
        return None

    def _rows_per_slice(self, memory: int) -> int:
        """How many rows one call should take, to stay brief and within `memory` bytes."""
        return max(1, min(2**16, memory // 1024))


class Model(BaseEstimator, ABC):  # type: ignore[misc]
    """A hypothesis class. It holds hyperparameters only, so that a search can vary them.

    Attributes
    ----------
    accepts_sparse : bool
        Set it to True in a subclass whose genie takes SciPy's CSR matrices as rows.
    """

    accepts_sparse: ClassVar[bool] = False
    # Whether rows reach the genie as the user gave them, and not as finite floats.
    _takes_raw_rows: ClassVar[bool] = False
    # What to tell a user whose regret is saturated. None if that is no fault for this model.
    _saturation_remedy: ClassVar[str | None] = (
        "Use a stronger penalty (a smaller C) on standardised columns, fewer columns, or more rows."
    )

    @abstractmethod
    def make_genie(self, training: TrainingSet) -> Genie:
        """Check the hyperparameters and do, once, all the work that needs no new row."""

    def _takes_a_vector(self) -> bool:
        """Whether a one-dimensional X is read as one column."""
        return False

    def _amend_tags(self, tags: Any) -> None:
        """Say, in a classifier's scikit-learn tags, what input it takes with this model."""
        tags.input_tags.sparse = self.accepts_sparse

    def _check_train_weight(self, train_weight: float) -> None:
        """Raise ValueError if this model has no refit for that weight."""
        return

    def _has_evidence(self) -> bool:
        """Whether a refit weighs the training rows against one more, so that regret counts rows."""
        return True

    def _check_training(self, training: TrainingSet) -> None:
        """Raise ValueError for data that `fit` must refuse, though leave-one-out may meet them."""
        return
