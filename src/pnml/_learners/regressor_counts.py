"""What the regressor does for a model of counts, whose refits are a table as a classifier's are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._core.counts import CountAssessment, count_pnml
from pnml._learners import diagnostics
from pnml._learners.batching import gather_refits, map_slices
from pnml._learners.left_out import LeftOut
from pnml.models._base import TrainingSet
from pnml.models._regression import RegressionSet


@dataclass(frozen=True, eq=False)
class CountRegression:
    """`batching` holds the regressor's ``n_jobs`` and ``progress``."""

    model: Any
    genie: Any
    given: RegressionSet

    @property
    def alpha(self) -> float:
        return float(self.model.alpha)

    def assess(self, X: FloatArray, weight: float, index: Any, **batching: Any) -> CountAssessment:
        self._warn_near_limit(X)
        work = partial(self.genie.refit, train_weight=weight)
        parts = map_slices(work, X, self.genie, **batching)
        return _reported(gather_refits(parts, (len(X), self.genie.max_count + 1)), weight, index)

    def assess_left_out(
        self, groups: Any, weight: float, index: Any, **batching: Any
    ) -> CountAssessment:
        kept, counts = self.given.weighted(), np.arange(self.genie.max_count + 1)
        training = TrainingSet(X=kept.X, y=kept.y.astype(int), weights=kept.weights, classes=counts)
        left_out = LeftOut(self.model, training, self.genie)
        refits = left_out.table(self.given.X, self.given.weights, groups, weight, **batching)
        return _reported(refits, weight, index)

    def predict(self, X: FloatArray, weight: float, **batching: Any) -> FloatArray:
        work = partial(_means, self.genie, weight)
        mean, converged = self._filled(work, X, batching).T
        diagnostics.warn_if_unconverged(SimpleNamespace(converged=converged[:, None] > 0))
        return np.ascontiguousarray(mean)

    def intervals(
        self, X: FloatArray, significance: float, conformity: str, **batching: Any
    ) -> FloatArray:
        if conformity != "studentized":
            raise ValueError("Counts are scored by their deviance residuals. Leave conformity out.")
        work = partial(self.genie.conformal_interval, significance=significance)
        return self._filled(work, X, batching)

    def _filled(self, work: Callable[..., FloatArray], X: FloatArray, batching: Any) -> FloatArray:
        """Two numbers for each row, so that no table of all the rows and counts is held."""
        self._warn_near_limit(X)
        found = np.empty((len(X), 2))
        for part, values in map_slices(work, X, self.genie, **batching):
            found[part] = values
        return found

    def _warn_near_limit(self, X: FloatArray) -> None:
        if self.model.max_count is not None:
            return  # the user's own limit may be a true one
        with np.errstate(all="ignore"):
            rates, limit = np.exp(self.genie.log_rates(X)), self.genie.max_count
        if n_near := np.count_nonzero(rates + 3 * np.sqrt(rates) > limit):
            diagnostics.warn(
                f"{n_near} of {len(X)} rows expect a count near or above {limit}, the limit chosen "
                "from the training counts, so their answers are too low. Raise max_count.",
                UserWarning,
            )


def _means(genie: Any, weight: float, X: FloatArray) -> FloatArray:
    found = count_pnml(genie.refit(X, weight), weight, None)
    return np.column_stack([found.mean, found.converged.all(axis=1)])


def _reported(refits: Any, weight: float, index: Any) -> CountAssessment:
    diagnostics.warn_if_unconverged(refits)
    return count_pnml(refits, weight, index)
