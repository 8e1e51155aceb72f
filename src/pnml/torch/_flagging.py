"""Turning regret into a flag, at a chosen rate of false alarms."""

import math
from abc import abstractmethod
from numbers import Integral, Real
from typing import Any, Self

from sklearn.exceptions import NotFittedError

from pnml._core.arrays import BoolArray
from pnml._core.assessment import Assessment
from pnml._learners.assessing import AssessingClassifier
from pnml._learners.diagnostics import warn
from pnml._validation.thresholds import false_alarm_threshold, fewest_scores
from pnml.torch._loaders import is_reordered


class FlaggingClassifier(AssessingClassifier):
    """What every estimator for networks does with its assessments."""

    threshold_: float

    @abstractmethod
    def _assess(self, inputs: Any) -> Assessment:
        """`assess`, for a caller to whom the order of the rows is nothing."""

    def assess(self, inputs: Any) -> Assessment:
        """Probabilities, genie and regret for each input, in the order that they come."""
        if is_reordered(inputs):
            warn(
                "The loader shuffles, reorders or drops rows, so the results will not line up "
                "with its dataset. Use no shuffle, sampler or drop_last.",
                UserWarning,
            )
        return self._assess(inputs)

    def calibrate(self, inputs: Any, *, false_alarm_rate: float = 0.05) -> Self:
        """Set ``threshold_``, the regret above which `flag` marks an input.

        A new input that is exchangeable with these is flagged with probability at most
        `false_alarm_rate`. A new `fit` discards the threshold.

        Parameters
        ----------
        inputs : as for `assess`
            Ordinary inputs that neither `fit` nor the network's training saw.
        false_alarm_rate : float, default=0.05
            A rate r needs at least 1 / r - 1 inputs.
        """
        if not isinstance(false_alarm_rate, Real) or not 0 < false_alarm_rate < 1:
            raise ValueError(
                f"false_alarm_rate must lie between 0 and 1, such as 0.05: {false_alarm_rate!r}."
            )
        regret, needed = self._assess(inputs).regret, fewest_scores(false_alarm_rate)
        if len(regret) < needed:
            raise ValueError(
                f"A false-alarm rate of {false_alarm_rate:g} needs at least {needed} held-out "
                f"inputs, not {len(regret)}."
            )
        self.threshold_ = false_alarm_threshold(regret, false_alarm_rate, at_most=True)
        return self

    def flag(self, inputs: Any) -> BoolArray:
        """Which inputs have more regret than ``threshold_``, and so should not be trusted."""
        if not hasattr(self, "threshold_"):
            raise NotFittedError("There is no threshold yet. Call calibrate on held-out inputs.")
        return self.assess(inputs).regret > self.threshold_

    def _forget_threshold(self) -> None:
        if hasattr(self, "threshold_"):
            del self.threshold_


def require_positive(counts: dict[str, Any], amounts: dict[str, Any]) -> None:
    """Refuse, by name, a count that is not whole or an amount that is not finite."""
    for name, value in (counts | amounts).items():
        kind, word = (Integral, "whole") if name in counts else (Real, "finite")
        if not isinstance(value, kind) or not 0 < float(value) < math.inf:
            raise ValueError(f"{name} must be a {word} number above 0, not {value!r}.")
