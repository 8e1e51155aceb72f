"""What the regressor does for a Gaussian model, whose refits have a closed form."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.base import clone

from pnml._core.arrays import FloatArray, Rows
from pnml._core.regression import RegressionAssessment, gaussian_pnml, widening
from pnml._learners.batching import map_slices
from pnml._learners.groups import larger_groups
from pnml._solvers.ridge.intervals import residual_reach, studentized_reach
from pnml.models._regression import GaussianModel, RegressionGenie, RegressionSet

CONFORMITIES = {"studentized": studentized_reach, "residual": residual_reach}


class GaussianRegression:
    """`weight` is lambda, and `batching` holds the regressor's ``n_jobs`` and ``progress``."""

    def __init__(
        self, model: GaussianModel, genie: RegressionGenie, given: RegressionSet, weight: float
    ) -> None:
        self.model, self.genie, self.given, self.alpha = model, genie, given, genie.alpha
        self._weights = given.weights[given.weights > 0]
        self._sigmas: dict[float, float] = {}
        self._sigmas = {weight or 1.0: self.sigma(weight)}

    def sigma(self, weight: float) -> float:
        """The model's noise level, or the one that maximises the leave-one-out density."""
        if self.model.sigma is not None:
            return float(self.model.sigma)
        weight = weight or 1.0  # at 0 no sigma is best
        if weight in self._sigmas:
            return self._sigmas[weight]
        fit = self.genie.training_fit
        excess = widening(fit.left_out_leverage, weight)
        usable = excess < np.inf
        if not usable.any():
            return math.inf
        errors = fit.left_out_residual[usable] / (1 + excess[usable])
        return math.sqrt(np.average(errors**2, weights=self._weights[usable]))

    def assess(
        self, X: FloatArray, weight: float, index: Any, **batching: Any
    ) -> RegressionAssessment:
        mean, leverage = _refits(self.genie, X, batching)
        return gaussian_pnml(
            mean, leverage, sigma=self.sigma(weight), train_weight=weight, index=index
        )

    def assess_left_out(
        self, groups: Any, weight: float, index: Any, **batching: Any
    ) -> RegressionAssessment:
        given, fit, present = self.given, self.genie.training_fit, self.given.weights > 0
        mean, leverage = table = np.empty((2, len(given.y)))
        table[:, present] = given.y[present] - fit.left_out_residual, fit.left_out_leverage
        if not present.all():
            table[:, ~present] = _refits(self.genie, given.X[~present], batching)
        for rows in larger_groups(groups, given.weights):
            weights = given.weights.copy()
            weights[rows] = 0.0
            model = clone(self.model).set_params(alpha=self.alpha)
            rest = model.make_genie(given._replace(weights=weights).weighted())
            table[:, rows] = _refits(rest, given.X[rows], batching | {"progress": False})
        return gaussian_pnml(
            mean, leverage, sigma=self.sigma(weight), train_weight=weight, index=index
        )

    def predict(self, X: FloatArray, weight: float, **batching: Any) -> FloatArray:
        return _Job(partial(_means, self.genie), self.genie.width).fill(
            X, np.empty(len(X)), batching
        )

    def intervals(
        self, X: FloatArray, significance: float, conformity: str, **batching: Any
    ) -> FloatArray:
        # The p-value of a target is one more than this count, over one more than all the rows.
        total = self._weights.sum()
        needed = int(min(significance * (total + 1), total))
        ends = np.full((len(X), 2), [-np.inf, np.inf])
        if needed == 0:
            return ends
        work = partial(_intervals, self.genie, CONFORMITIES[conformity], self._weights, needed)
        return _Job(work, max(self.genie.width, len(self._weights))).fill(X, ends, batching)


@dataclass(frozen=True)
class _Job:
    """Work that holds a few arrays of `width` numbers a row, and so knows its size of slice."""

    work: Callable[[FloatArray], FloatArray]
    width: int
    _workers: ClassVar[Literal["threads"]] = "threads"

    def __call__(self, rows: Rows) -> FloatArray:
        with np.errstate(over="ignore", invalid="ignore"):  # _check_no_overflow reports them
            return self.work(np.asarray(rows, dtype=np.float64))

    def fill(self, rows: Rows, out: FloatArray, batching: dict[str, Any]) -> FloatArray:
        job: Any = self
        for part, values in map_slices(job, rows, job, **batching):
            out[part] = values
        return out

    def _rows_per_slice(self, memory: int) -> int:
        # Narrow slices stay in the cache; wide ones need enough rows for a fast matrix product.
        fastest = max(2**16 // self.width, 512)
        return max(1, min(fastest, memory // (16 * 8 * self.width)))


def _refits(genie: RegressionGenie, rows: FloatArray, batching: dict[str, Any]) -> FloatArray:
    """A line of means and one of leverages."""
    job = _Job(partial(_refit_table, genie), genie.width)
    return job.fill(rows, np.empty((2, len(rows))).T, batching).T


def _means(genie: RegressionGenie, rows: FloatArray) -> FloatArray:
    """The prediction of the plain fit."""
    mean = genie.predict(rows)
    _check_no_overflow(mean)
    return mean


def _refit_table(genie: RegressionGenie, rows: FloatArray) -> FloatArray:
    """A column of means and one of leverages."""
    mean, leverage = genie.refit(rows)
    _check_no_overflow(np.where(np.isnan(leverage), np.nan, mean))
    return np.column_stack([mean, leverage])


def _intervals(
    genie: RegressionGenie, reach_of: Any, weights: FloatArray, needed: int, rows: FloatArray
) -> FloatArray:
    """A column of lower ends and one of upper ends."""
    mean, leverage = _refit_table(genie, rows).T
    bounded = leverage < np.inf
    reach = np.full((len(rows), 2), np.inf)
    if bounded.any():
        influence = genie.influence(rows[bounded])
        reach[bounded] = reach_of(genie.training_fit, weights, influence, leverage[bounded], needed)
    ends: FloatArray = mean[:, None] + reach * [-1, 1]
    return ends


def _check_no_overflow(values: FloatArray) -> None:
    if not np.isfinite(values).all():
        raise ValueError("A row of X is so large that its prediction overflows. Check its units.")
