"""Which label is predicted, when the user sets the probability that some labels need."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray
from pnml._core.assessment import label_positions


@dataclass(frozen=True, eq=False)
class Decision:
    """`thresholds` has one probability for each class, and NaN where none was given.

    A label that reaches its threshold is predicted. Of several, it is the one that passes its own
    by the largest factor. If none does, it is the likeliest of the labels that have no threshold.
    """

    thresholds: FloatArray

    @classmethod
    def of(cls, threshold: Any, classes: LabelArray) -> Self | None:
        """Check the user's `threshold`. None stands for the most probable label."""
        if threshold is None or (isinstance(threshold, Mapping) and not threshold):
            return None
        if not isinstance(threshold, Mapping):
            if len(classes) > 2 or not isinstance(threshold, Real):
                example = {classes.tolist()[-1]: 0.1}
                raise ValueError(
                    f"threshold must say which label it is for, as in {example}, not {threshold!r}."
                )
            threshold = {classes[1]: threshold}
        thresholds = np.full(len(classes), np.nan)
        for label, probability in threshold.items():
            if not (isinstance(probability, Real) and 0 <= float(probability) <= 1):
                raise ValueError(
                    f"The threshold of {label!r} must be a probability, such as 0.1, not "
                    f"{probability!r}."
                )
            try:
                thresholds[label_positions(np.array([label], dtype=object), classes)] = probability
            except ValueError as error:
                raise ValueError(f"threshold names an unknown label. {error}") from None
        return cls(thresholds)

    def predicted(self, proba: FloatArray) -> IntArray:
        """The position of each row's prediction among the classes."""
        positions: IntArray = self._merit(proba).argmax(axis=1)
        return positions

    def possible(self, lower: FloatArray, upper: FloatArray) -> BoolArray:
        """The labels that would be predicted at some probabilities between these ends."""
        reachable: BoolArray = self._merit(upper) >= self._merit(lower).max(axis=1, keepdims=True)
        return reachable

    def _merit(self, proba: FloatArray) -> FloatArray:
        """Above 2 for a label that reaches its threshold, and below 0 for one that falls short."""
        factor = proba / np.maximum(self.thresholds, 1e-300)
        with_threshold = np.where(proba >= self.thresholds, 2 + factor, factor - 2)
        return np.where(np.isnan(self.thresholds), proba, with_threshold)
