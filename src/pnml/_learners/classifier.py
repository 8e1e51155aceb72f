"""pNML for any model class, as a scikit-learn classifier."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray, Rows
from pnml._core.assessment import Assessment, index_of, normalise
from pnml._core.refits import Refits
from pnml._learners.batching import gather_refits, map_slices
from pnml.models._base import Model, TrainingSet


class PNMLClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predictive normalized maximum likelihood.

    For each new row the model is refitted once per label, with the row added under that label.
    The probabilities that the refits give their own labels are normalised; the log of the
    normaliser is the regret.

    Parameters
    ----------
    model : Model, default=None
        The hypothesis class, from `pnml.models`. None means ``Logistic()``.
    train_weight : float, default=1.0
        Weight of the training data against the new row: lambda in Fogel and Feder.
        1 is pNML, 0 ignores the training data, and infinity is the plain fit.
    n_jobs : int, default=None
        Workers that share the rows, as in joblib.
    progress : bool, default=False
        Show a progress bar on standard error.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        train_weight: float = 1.0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.model = model
        self.train_weight = train_weight
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep the training data and do the work that all refits share."""
        check_scalar(self.train_weight, "train_weight", Real, min_val=0)
        if np.isnan(self.train_weight):
            raise ValueError("train_weight is NaN; it must be between 0 and infinity.")
        model = self._resolved_model()
        index = index_of(X)
        X, labels = validate_data(
            self, X, y, accept_sparse=model._accepts_sparse and "csr", dtype=np.float64, copy=True
        )
        check_classification_targets(labels)
        weights = np.ones(len(labels))
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, copy=True)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The training data have only one class.")
        self._training = TrainingSet(X=X, y=codes, weights=weights, classes=self.classes_)
        self._index = index
        self._genie = model.make_genie(self._training)
        return self

    def assess(self, X: Rows) -> Assessment:
        """Probabilities, genie and regret for each row, from one round of refits."""
        rows = self._validated(X)
        work = partial(self._genie.refit, train_weight=self.train_weight)
        return self._assessment(work, rows, index_of(X))

    def assess_loo(self) -> Assessment:
        """The same as `assess` for each training row, given all the others."""
        check_is_fitted(self)
        return self._assessment(self._left_out, np.arange(len(self._training.y)), self._index)

    def predict(self, X: Rows) -> LabelArray:
        """The most probable label of each row."""
        return self.assess(X).prediction

    def predict_proba(self, X: Rows) -> FloatArray:
        """pNML probabilities, one column for each of ``classes_``."""
        return self.assess(X).proba

    def predict_log_proba(self, X: Rows) -> FloatArray:
        """Logarithm of `predict_proba`."""
        return self.assess(X).log_proba

    def score_samples(self, X: Rows) -> FloatArray:
        """Minus the regret: higher where the training data say more about the row."""
        return -self.assess(X).regret

    def predict_set(
        self, X: Rows, *, confidence_level: float = 0.9, per_class: bool = False
    ) -> BoolArray:
        """Full conformal prediction sets, as a mask of shape (rows, classes)."""
        rows = self._validated(X)
        work = partial(
            self._genie._conformal_set, significance=1 - confidence_level, per_class=per_class
        )
        sets = np.empty((rows.shape[0], len(self.classes_)), dtype=bool)
        for part, mask in map_slices(
            work, rows, self._genie, n_jobs=self.n_jobs, progress=self.progress
        ):
            if mask is None:
                raise ValueError("This model's refits carry no coverage guarantee.")
            sets[part] = mask
        return sets

    def _resolved_model(self) -> Model:
        if self.model is None:
            from pnml.models._logistic import Logistic

            return Logistic()
        model: Model = self.model
        return model

    def _validated(self, X: Rows) -> Rows:
        check_is_fitted(self)
        sparse = self._resolved_model()._accepts_sparse and "csr"
        return validate_data(self, X, reset=False, accept_sparse=sparse, dtype=np.float64)

    def _left_out(self, rows: IntArray) -> Refits:
        refits = self._genie._refit_left_out(rows, self.train_weight)
        if refits is not None:
            return refits
        training, parts = self._training, []
        for position, row in enumerate(rows):
            keep = np.arange(len(training.y)) != row
            rest = replace(
                training, X=training.X[keep], y=training.y[keep], weights=training.weights[keep]
            )
            genie = self._resolved_model().make_genie(rest)
            one = genie.refit(training.X[row : row + 1], self.train_weight)
            parts.append((slice(position, position + 1), one))
        return gather_refits(parts, (len(rows), len(self.classes_)))

    def _assessment(self, work: Any, rows: Rows, index: Any) -> Assessment:
        parts = map_slices(work, rows, self._genie, n_jobs=self.n_jobs, progress=self.progress)
        refits = gather_refits(parts, (rows.shape[0], len(self.classes_)))
        assessment = normalise(refits, self.classes_, index)
        if not assessment.converged.all():
            warnings.warn(
                f"{np.count_nonzero(~assessment.converged)} refits did not converge.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return assessment
