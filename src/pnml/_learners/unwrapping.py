"""The pnml estimator inside scikit-learn's wrappers, and what those do to its rows and answers."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from pnml._core.arrays import FloatArray, Rows
from pnml._core.assessment import index_of
from pnml._learners.target_units import TargetUnits, TransformedAssessment
from pnml.models._algorithm import is_search


@dataclass(frozen=True, eq=False)
class Unwrapped:
    """A pnml estimator, `final`, that answers as the wrappers around it would.

    Rows pass through `transformers`. A numeric answer goes back through `targets`, innermost
    first. `threshold` is a label and the probability from which it is predicted.
    """

    final: Any
    transformers: tuple[Any, ...] = ()
    targets: tuple[TargetUnits, ...] = ()
    threshold: tuple[Any, float] | None = None

    def rows(self, X: Rows) -> Rows:
        """The rows as `final` takes them."""
        rows = X
        for transformer in self.transformers:
            rows = transformer.transform(rows)
        return rows

    def assess(self, X: Rows) -> Any:
        final = self.final
        takes_threshold = hasattr(final, "threshold")
        if self.threshold is not None and takes_threshold:
            # Its sets and verdicts depend on the threshold too.
            final = copy(final).set_params(threshold=dict([self.threshold]))
        assessment = final.assess(self.rows(X))
        if self.transformers:
            _check_same_rows(X, len(assessment.regret))
            assessment = replace(assessment, index=index_of(X))
        if self.threshold is not None and not takes_threshold:
            label, threshold = self.threshold
            positive = int(assessment.classes[1] == label)
            chosen = np.where(assessment.proba[:, positive] >= threshold, positive, 1 - positive)
            assessment = replace(assessment, _predicted=chosen)
        for units in self.targets:
            assessment = TransformedAssessment.of(assessment, units)
        return assessment

    def confidence_level(self, given: float | None) -> float:
        """The level that was given, or else the estimator's own, or else 0.9."""
        return getattr(self.final, "confidence_level", 0.9) if given is None else given

    def predict_interval(self, X: Rows, *, confidence_level: float) -> FloatArray:
        """Conformal intervals, which a monotone transform of the target keeps valid."""
        rows = self.rows(X)
        ends: FloatArray = self.final.predict_interval(rows, confidence_level=confidence_level)
        centre: Any = self.final.predict(rows) if self.targets else None
        for units in self.targets:
            centre, ends = units.inverse(centre), units.interval(centre, ends)
        return ends


def unwrap(estimator: Any) -> Unwrapped:
    """Look through Pipelines, searches, target transforms and thresholds, however nested."""
    if isinstance(estimator, FrozenEstimator):
        return unwrap(estimator.estimator)
    if isinstance(estimator, Pipeline):
        *steps, last = (step for _, step in estimator.steps)
        inner = unwrap(last)
        return replace(inner, transformers=(*filter(_transforms, steps), *inner.transformers))
    if isinstance(estimator, TransformedTargetRegressor):
        check_is_fitted(estimator)
        inner = unwrap(estimator.regressor_)
        return replace(inner, targets=(*inner.targets, TargetUnits(estimator.transformer_)))
    if isinstance(estimator, FixedThresholdClassifier | TunedThresholdClassifierCV):
        inner = unwrap(getattr(estimator, "estimator_", estimator.estimator))
        return replace(inner, threshold=_threshold(estimator))
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_)
    if hasattr(estimator, "assess"):
        check_is_fitted(estimator)
        return Unwrapped(estimator)
    if is_search(estimator):
        check_is_fitted(estimator)
        raise ValueError(
            f"This {type(estimator).__name__} kept no fitted estimator to assess with. Fit it "
            "with refit=True."
        )
    raise TypeError(
        "assess needs a pnml estimator, alone or inside Pipelines, searches, target transforms "
        f"and thresholds, but it reached {estimator!r:.80}. To get regret from a scikit-learn "
        "classifier, fit it as PNMLClassifier(classifier)."
    )


def _transforms(step: Any) -> bool:
    # imbalanced-learn's samplers act on training rows only.
    return not (step is None or isinstance(step, str) or hasattr(step, "fit_resample"))


def _threshold(wrapper: Any) -> tuple[Any, float]:
    """The label that a threshold classifier takes as positive, and its threshold."""
    if isinstance(wrapper, TunedThresholdClassifierCV):
        check_is_fitted(wrapper)
    classes = wrapper.classes_
    if len(classes) != 2:
        raise ValueError(f"{type(wrapper).__name__} needs two classes, but has {len(classes)}.")
    if isinstance(wrapper, FixedThresholdClassifier):
        label = classes[1] if wrapper.pos_label is None else wrapper.pos_label
        if label not in classes.tolist():
            raise ValueError(f"pos_label={label!r} is not among the classes {classes.tolist()}.")
        return label, 0.5 if wrapper.threshold == "auto" else float(wrapper.threshold)
    # The positive label is private to the scorer, but it is what a threshold of 0 always predicts.
    probe, rows = copy(wrapper), np.zeros((2, 1))
    probe.estimator_, probe.best_threshold_ = DummyClassifier().fit(rows, classes), 0.0
    return probe.predict(rows)[0], float(wrapper.best_threshold_)


def _check_same_rows(X: Rows, n_assessed: int) -> None:
    if hasattr(X, "shape") and X.shape[0] != n_assessed:
        raise ValueError(
            f"The Pipeline turned {X.shape[0]} rows into {n_assessed}, so the results cannot be "
            "matched to them. Filter the rows before the Pipeline."
        )
