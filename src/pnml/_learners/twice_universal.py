"""pNML over several model classes at once: eq. 27 to 30 of Fogel and Feder."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from pnml._core.arrays import FloatArray, Rows
from pnml._core.assessment import Assessment, index_of, log_normaliser, normalise
from pnml._core.refits import Refits
from pnml._learners import diagnostics
from pnml._learners.assessing import AssessingClassifier
from pnml._learners.classifier import PNMLClassifier
from pnml._learners.fitting import all_or_nothing
from pnml.models._base import Model

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False)
class TwiceUniversalAssessment(Assessment):
    """An `Assessment` against the best of several models.

    `genie` is the largest of the models' genies. The regret against it depends on the label:
    `regret` is that of the worst label, and `label_regret` gives that of a known one.

    Attributes
    ----------
    model_regret : array of shape (rows, models)
        The regret of each model's own pNML.
    overhead : array of shape (rows,)
        The price of not knowing which model to use (eq. 30): no label's log-loss is further than
        this above the best model's. At most the log of the number of models, or of labels.
    """

    model_regret: FloatArray
    overhead: FloatArray

    @property
    def bound(self) -> FloatArray:
        """The largest model regret plus the overhead, which no label's regret exceeds."""
        bound: FloatArray = self.model_regret.max(axis=1) + self.overhead
        return bound

    def to_frame(self) -> pd.DataFrame:
        """Return the usual columns, then ``regret_<position>``, ``overhead`` and ``bound``."""
        regrets = {f"regret_{place}": column for place, column in enumerate(self.model_regret.T)}
        return super().to_frame().assign(**regrets, overhead=self.overhead, bound=self.bound)


class TwiceUniversalClassifier(AssessingClassifier):
    """A second round of normalised maximum likelihood, over the pNML of several models.

    Each label gets the largest probability that any model's pNML gives it, and these are
    normalised again.

    Parameters
    ----------
    models : list
        Anything that `PNMLClassifier` takes as its model.
    train_weight, classes, n_jobs, progress
        As in `PNMLClassifier`, for every model.

    Attributes
    ----------
    estimators_ : list of PNMLClassifier
        One for each model, fitted.
    classes_ : array of shape (classes,)
        The labels, sorted.
    """

    def __init__(
        self,
        models: Sequence[Any],
        *,
        train_weight: float = 1.0,
        classes: ArrayLike | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.models = models
        self.train_weight = train_weight
        self.classes = classes
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit every model to the same data."""
        if not isinstance(self.models, list | tuple) or not self.models:
            raise ValueError(f"models must be a list of one model or more, not {self.models!r}.")
        with all_or_nothing(self):
            members = [PNMLClassifier(model, **self._options()) for model in self.models]
            X = _as_table(X, [member._resolved_model() for member in members])
            self._adopt([member.fit(X, y, sample_weight) for member in members])
        return self

    def assess(self, X: Rows) -> TwiceUniversalAssessment:
        """Probabilities, each model's regret, the overhead and the bound for each row."""
        members = self._members()
        rows = _as_table(X, [member._model for member in members])
        refits = [member._refits(member._validated(rows)) for member in members]
        return self._combined(refits, index_of(X))

    def assess_loo(self) -> TwiceUniversalAssessment:
        """The same as `assess` for each row that `fit` was given, from all the others."""
        refits = [member._left_out_refits() for member in self._members()]
        return self._combined(refits, self.estimators_[0]._index)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.models, list | tuple):
            members = [get_tags(PNMLClassifier(model)) for model in self.models]
            tags.input_tags.sparse = all(own.input_tags.sparse for own in members)
            tags.input_tags.allow_nan = all(own.input_tags.allow_nan for own in members)
            kinds = [own.classifier_tags for own in members]
            tags.classifier_tags.multi_class = all(own.multi_class for own in kinds)
            tags.classifier_tags.poor_score = any(own.poor_score for own in kinds)
        return tags

    def _saved_state(self) -> dict[str, Any]:
        return {"estimators": self.estimators_}

    def _restore(self, state: dict[str, Any]) -> None:
        self._adopt(state["estimators"])

    def _adopt(self, estimators: list[PNMLClassifier]) -> None:
        self.estimators_ = estimators
        self.classes_ = estimators[0].classes_
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(estimators[0], name):
                setattr(self, name, getattr(estimators[0], name))

    def _options(self) -> dict[str, Any]:
        names = ("train_weight", "classes", "n_jobs", "progress")
        return {name: getattr(self, name) for name in names}

    def _members(self) -> list[PNMLClassifier]:
        """The fitted estimators under the present options, which set_params may have changed."""
        check_is_fitted(self)
        members = [copy(member) for member in self.estimators_]
        for member in members:
            member.__dict__.update(self._options())
        return members

    def _combined(self, refits: list[Refits], index: Any) -> TwiceUniversalAssessment:
        parts = [normalise(table, self.classes_) for table in refits]
        best = np.max([part.log_proba for part in parts], axis=0)
        overhead = log_normaliser(best)
        log_proba = best - overhead[:, None]
        log_genie = np.max([part.log_genie for part in parts], axis=0)
        with np.errstate(invalid="ignore"):  # a label that every model rules out has no regret
            regret = np.fmax.reduce(log_genie - log_proba, axis=1)
        assessment = TwiceUniversalAssessment(
            classes=self.classes_,
            log_proba=log_proba,
            log_genie=log_genie,
            regret=regret,
            converged=np.all([part.converged for part in parts], axis=0),
            index=index,
            model_regret=np.column_stack([part.regret for part in parts]),
            overhead=overhead,
        )
        diagnostics.warn_if_unconverged(assessment)
        for part, member in zip(parts, self.estimators_, strict=True):
            diagnostics.warn_if_saturated(part, member._left_out, self.train_weight)
        return assessment


def _as_table(X: Rows, models: list[Model]) -> Rows:
    """A vector that one model reads as a column is a column for all of them."""
    if not any(model._takes_a_vector() for model in models) or np.ndim(X) != 1:
        return X
    return X.to_frame(0) if hasattr(X, "iloc") else np.asanyarray(X).reshape(-1, 1)
