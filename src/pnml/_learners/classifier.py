"""pNML for any model class, as a scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray, Rows
from pnml._core.assessment import Assessment, index_of, label_positions, normalise
from pnml._core.refits import Refits
from pnml._core.rows import distinct_rows, take
from pnml._learners import diagnostics, inputs
from pnml._learners.alignment import warn_if_misaligned
from pnml._learners.assessing import AssessingClassifier
from pnml._learners.batching import checked_table, gather_refits, map_slices, take_refits
from pnml._learners.fitting import all_or_nothing
from pnml._learners.left_out import LeftOut
from pnml.models._base import Genie, Model, TrainingSet
from pnml.models._wrapped import Wrapped

if TYPE_CHECKING:
    import pandas as pd


class GivenData(NamedTuple):
    """The arguments of `fit` once checked, rows of weight zero included."""

    X: Rows
    y: LabelArray
    sample_weight: FloatArray


class PNMLClassifier(AssessingClassifier):
    """Predictive normalized maximum likelihood.

    For each new row the model is refitted once per label, with the row added under that label.
    The probabilities that the refits give their own labels are normalised; the log of the
    normaliser is the regret.

    Parameters
    ----------
    model : Model or scikit-learn classifier, default=None
        A hypothesis class from `pnml.models`, or any classifier or Pipeline that has
        ``predict_proba``, which is then refitted from scratch. None means ``Logistic()``.
    train_weight : float, default=1.0
        Weight of the training data against the new row: lambda in Fogel and Feder.
        1 is pNML, 0 ignores the training data, and infinity is the plain fit.
    classes : list, default=None
        Every possible label, when some may be missing from the training data.
    n_jobs : int, default=None
        Workers that share the rows, as in joblib.
    progress : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : array of shape (features,)
        Their names, if all were strings.

    Examples
    --------
    >>> from pnml import PNMLClassifier
    >>> X, y = [[1], [2], [3], [4], [5], [6], [7], [8]], [0, 0, 1, 0, 1, 0, 1, 1]
    >>> PNMLClassifier().fit(X, y).assess([[4.5], [80]]).regret.round(2)
    array([0.13, 0.66])
    """

    def __init__(
        self,
        model: Any = None,
        *,
        train_weight: float = 1.0,
        classes: ArrayLike | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.model = model
        self.train_weight = train_weight
        self.classes = classes
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep the training data and do the work that all refits share.

        A row of weight 2 counts as two rows, and a row of weight 0 as none. A failed call leaves
        an earlier fit as it was.
        """
        model = self._resolved_model()
        if isinstance(self.model, PNMLClassifier):
            raise TypeError("A PNMLClassifier is not a model. Pass its `model` in its place.")
        if y is None:
            raise ValueError("PNMLClassifier requires y to be passed, but the target y is None.")
        with all_or_nothing(self):
            rows = inputs.checked_rows(self, model, X, fitting=True)
            labels = inputs.checked_labels(y)
            if len(labels) != rows.shape[0]:
                raise ValueError(f"X has {rows.shape[0]} rows, but y has {len(labels)} labels.")
            weights = inputs.checked_weights(sample_weight, len(labels))
            warn_if_misaligned(X, y=y, sample_weight=sample_weight)
            self._given = GivenData(rows, labels.copy(), weights)
            self._index = index_of(X)
            self._training = self._training_set()
            self.classes_ = self._training.classes
            self._model: Model = clone(model)  # so that set_params cannot change it under the genie
            self._model._check_training(self._training)
            self._genie: Genie = self._model.make_genie(self._training)
            self._left_out = LeftOut(self._model, self._training, self._genie)
            self._train_weight()
        return self

    def assess(self, X: Rows) -> Assessment:
        """Probabilities, genie and regret for each row, from one round of refits."""
        return self._reported(self._refits(self._validated(X)), index_of(X))

    def assess_loo(self, *, groups: ArrayLike | None = None) -> Assessment:
        """The same as `assess` for each row that `fit` was given, from all the others.

        A row is left out with all of its weight. The mean regret is eq. 14 of Fogel and Feder.
        For an exact fit that is also their eq. 5, or a bound on it where several fits tie.

        Parameters
        ----------
        groups : array of shape (rows,), optional
            A group for each of those rows, such as its patient. A row is then assessed from the
            other groups only. That costs up to one fit for each group of several rows.
        """
        self._check_fitted()
        return self._reported(self._left_out_refits(groups), self._index)

    def suspect_labels(self) -> pd.DataFrame:
        """Rank the training rows, the most probably mislabelled first.

        This is `Assessment.suspect_labels` of `assess_loo`. It omits a row of weight zero whose
        label no other row has.
        """
        from pandas import RangeIndex

        self._check_fitted()
        known = np.flatnonzero(np.isin(self._given.y, self.classes_))
        index = RangeIndex(len(self._given.y)) if self._index is None else self._index
        assessment = self._reported(take_refits(self._left_out_refits(), known), index[known])
        return assessment.suspect_labels(self._given.y[known])

    def predict_set(
        self, X: Rows, *, confidence_level: float = 0.9, per_class: bool = False
    ) -> BoolArray:
        """Full conformal prediction sets, from the refits at ``train_weight=1``.

        If training rows and new rows are exchangeable, a set holds the true label with
        probability at least `confidence_level`. That is exact if all that learns from data is
        inside `model`, and approximate if the training rows also chose a scaling or a
        hyperparameter. A set is empty where no label conforms.

        Parameters
        ----------
        X : array or frame of shape (rows, features)
        confidence_level : float, default=0.9
            A level c needs at least c / (1 - c) training rows to leave any label out.
        per_class : bool, default=False
            Hold the level within each class, so that a rare class is covered too. Each class
            then needs that many rows.

        Returns
        -------
        bool array of shape (rows, classes)
            Which of ``classes_`` are in each row's set.
        """
        rows = self._validated(X)
        significance = diagnostics.checked_significance(confidence_level)
        if (self._training.weights % 1).any():
            raise ValueError(
                "Prediction sets have no coverage guarantee under fractional sample weights. "
                "Fit without weights, or with whole numbers that count repeated rows."
            )
        rows, copies = self._without_repeats(rows)
        work = partial(self._genie.conformal_set, significance=significance, per_class=per_class)
        sets = np.empty((rows.shape[0], len(self.classes_)), dtype=bool)
        for part, mask in self._map(work, rows):
            if mask is None:
                raise ValueError(
                    f"{self._model!r} gives no prediction sets: the coverage guarantee needs "
                    "refits that treat the new row like any training row, as Logistic's do."
                )
            sets[part] = checked_table(mask, "conformal_set", "b", sets[part].shape)
        diagnostics.warn_if_too_few_rows(self._training, significance, per_class)
        if 2 * np.count_nonzero(sets.all(axis=1)) >= len(sets):
            diagnostics.warn_if_memorising(self._left_out)
        return sets if copies is None else sets[copies]

    @property
    def coef_(self) -> FloatArray:
        """The plain fit's weights in the columns' own units, for `Logistic` and `GLM`.

        As in scikit-learn, the shape is (1, features) for two classes, and otherwise
        (classes, features). A `GLM` has a line for each logit.
        """
        return self._coefficients()[0]

    @property
    def intercept_(self) -> FloatArray:
        """The plain fit's intercepts, one for each line of `coef_`."""
        return self._coefficients()[1]

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``model__C`` and its like reach the default model too."""
        if params.get("model", self.model) is None and any("model__" in name for name in params):
            params["model"] = _default_model()
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        self._resolved_model()._amend_tags(tags)
        return tags

    def _saved_state(self) -> dict[str, Any]:
        return {
            "model": self._model,
            "classes": self.classes_,
            "feature_names": getattr(self, "feature_names_in_", None),
            "index": self._index,
            **self._given._asdict(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        # Fit as the original was fitted, which set_params may have changed since.
        options = {"model": self.model, "classes": self.classes, "train_weight": self.train_weight}
        self.__dict__.update(model=state["model"], classes=state["classes"], train_weight=1.0)
        self.fit(state["X"], state["y"], state["sample_weight"])
        self.__dict__.update(options, _index=state["index"])
        if state["feature_names"] is not None:
            self.feature_names_in_ = np.asarray(state["feature_names"], dtype=object)

    def _resolved_model(self) -> Model:
        if self.model is None:
            return _default_model()
        return self.model if isinstance(self.model, Model) else Wrapped(self.model)

    def _training_set(self) -> TrainingSet:
        X, labels, weights = self._given
        if not weights.all():
            present = np.flatnonzero(weights)
            X, labels, weights = take(X, present), labels[present], weights[present]
        codes: IntArray
        classes, codes = np.unique(labels, return_inverse=True)
        if self.classes is not None:
            declared = np.unique(inputs.checked_labels(self.classes, "classes"))
            classes, codes = declared, label_positions(classes, declared)[codes]
        if len(classes) < 2:
            raise ValueError(
                f"The training data have only one class, {classes.tolist()[0]!r}. Add rows of "
                "another with a weight above zero, or name every possible label in `classes`."
            )
        if len(classes) > 2 and not get_tags(self).classifier_tags.multi_class:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} classes, and "
                f"{self.model!r} takes two."
            )
        return TrainingSet(X=X, y=codes, weights=weights, classes=classes)

    def _train_weight(self) -> float:
        # Read at each call: a genie serves every lambda, so set_params needs no new fit.
        train_weight = inputs.checked_train_weight(self.train_weight)
        self._model._check_train_weight(train_weight)
        return train_weight

    def _check_fitted(self) -> None:
        if not hasattr(self, "_genie"):  # check_is_fitted alone is slow beside a one-row call
            check_is_fitted(self)

    def _validated(self, X: Rows) -> Rows:
        self._check_fitted()
        return inputs.checked_rows(self, self._model, X, fitting=False)

    def _without_repeats(self, rows: Rows) -> tuple[Rows, Any]:
        if not self._genie._costly:
            return rows, None
        first, copies = distinct_rows(rows)
        return take(rows, first), copies

    def _map(self, work: Callable[[Rows], Any], rows: Rows) -> Iterator[tuple[slice, Any]]:
        if not self._model._takes_raw_rows:
            work = partial(_on_float64, work)
        return map_slices(work, rows, self._genie, n_jobs=self.n_jobs, progress=self.progress)

    def _refits(self, rows: Rows) -> Refits:
        train_weight = self._train_weight()
        if self._genie._costly and train_weight in (0, np.inf):
            return self._genie.refit(rows, train_weight)  # neither end refits anything
        rows, copies = self._without_repeats(rows)
        parts = self._map(partial(self._genie.refit, train_weight=train_weight), rows)
        refits = gather_refits(parts, (rows.shape[0], len(self.classes_)))
        return refits if copies is None else take_refits(refits, copies)

    def _left_out_refits(self, groups: ArrayLike | None = None) -> Refits:
        X, _, weights = self._given
        batching = {"n_jobs": self.n_jobs, "progress": self.progress}
        return self._left_out.table(X, weights, groups, self._train_weight(), **batching)

    def _coefficients(self) -> tuple[FloatArray, FloatArray]:
        self._check_fitted()
        if not hasattr(self._genie, "coefficients"):
            raise AttributeError(f"{self._model!r} is not linear, so it has no coefficients.")
        found: tuple[FloatArray, FloatArray] = self._genie.coefficients()
        return found

    def _reported(self, refits: Refits, index: Any) -> Assessment:
        train_weight = self._train_weight() if self._model._has_evidence() else None
        assessment = normalise(refits, self.classes_, index, train_weight=train_weight)
        diagnostics.warn_if_unconverged(assessment)
        diagnostics.warn_if_saturated(assessment, self._left_out, self.train_weight)
        return assessment


def _default_model() -> Model:
    from pnml.models._logistic import Logistic  # late, because it loads a compiler

    return Logistic()


def _on_float64(work: Callable[[Rows], Any], rows: Rows) -> Any:
    if isinstance(rows, np.ndarray):
        return work(np.ascontiguousarray(rows, dtype=np.float64))
    return work(rows.astype(np.float64, copy=False))
