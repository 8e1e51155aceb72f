"""The logistic model on a table's kernel, fitted at one C and refitted for new rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.devices import PerDevice
from pnml._core.refits import Refits
from pnml._features.kernel.function import Points, TableKernel
from pnml._solvers.dual.fit import fit_dual
from pnml._solvers.dual.posterior import Posterior
from pnml._solvers.dual.problem import DualFit, DualProblem
from pnml._solvers.dual.span import DeviceRefits
from pnml._tables.predictors.kernel_classification.own_feature import OwnFeature
from pnml._tables.predictors.kernel_classification.prior import Laplace, Prior
from pnml._tables.rows import NewRows, TrainingRows

_SEARCH_TOL, _FINAL_TOL = 1e-2, 1e-8


@dataclass(frozen=True, eq=False)
class WholeKernel:
    """The fit in the dual, with the whole Gram matrix of the training rows."""

    training: TrainingRows
    kernel: TableKernel
    prior: Prior
    points: Points
    fit: DualFit

    @classmethod
    def of(
        cls,
        training: TrainingRows,
        kernel: TableKernel,
        prior: Prior,
        state: dict[str, Any] | None = None,
    ) -> Self:
        """A rough fit for a search to start from, or the saved one."""
        assert training.classes is not None
        points = kernel.prepare(training.cells)
        problem = DualProblem(
            gram=prior.C * kernel.gram(points, training.holdout.groups) + prior.intercept,
            labels=training.targets,
            weights=training.counts.astype(np.float64),
            n_classes=len(training.classes),
            offset=prior.offset(training.offset, len(training.counts)),
            fit_intercept=False,
        )
        if state is None:
            return cls(training, kernel, prior, points, fit_dual(problem, tol=_SEARCH_TOL))
        fit = DualFit(problem, state["coefficients"], np.zeros(problem.n_classes - 1))
        return cls(training, kernel, prior, points, fit)

    def at(self, prior: Prior, *, exactly: bool = False) -> Self:
        """The fit at another C or weight of the offset, started from this one."""
        gram = (self.fit.problem.gram - self.prior.intercept) * (prior.C / self.prior.C)
        offset = prior.offset(self.training.offset, len(gram))
        problem = replace(self.fit.problem, gram=gram + prior.intercept, offset=offset)
        fit = fit_dual(problem, start=self.fit, tol=_FINAL_TOL if exactly else _SEARCH_TOL)
        found = replace(self, prior=prior, fit=fit)
        # A loaded model builds its Gram matrix afresh, and must not differ even by rounding.
        return self.of(self.training, self.kernel, found.prior, found.state()) if exactly else found

    def held_out(self, *, with_covariances: bool = True) -> Laplace:
        """The quick estimate by which settings are compared. Here covariances come free."""
        holdout = self.training.holdout
        if holdout.times is None and holdout.n_groups > 1:
            return Laplace(
                np.arange(len(holdout.groups)), *self._posterior.laplace_left_out(holdout.groups)
            )
        parts = [
            (held, *self._without(rest).laplace(*self._as_new(rest, held)))
            for rest, held in holdout.splits(self.training.targets)
        ]
        return Laplace(*map(np.concatenate, zip(*parts, strict=True)))

    def refit(
        self, rows: NewRows, own: OwnFeature, train_weights: tuple[float, ...]
    ) -> dict[float, Refits]:
        cross, variance = self.kernel.against(rows.cells, self.points, may_compile=True)
        for values in cross, variance:
            values *= self.prior.C
            values += self.prior.intercept
        offset = self.prior.offset(rows.offset, len(cross))
        variance += own.variance(rows.strangeness, self.fit.logits(cross, offset))
        if rows.device is not None:
            refits = self._on_devices[rows.device]
            return {each: refits.refit(cross, variance, offset, each) for each in train_weights}
        return self._posterior.refit(cross, variance, offset, train_weights=train_weights).refits

    def refit_left_out(
        self, strangeness: FloatArray, own: OwnFeature, train_weights: tuple[float, ...]
    ) -> list[tuple[IntArray, dict[float, Refits]]]:
        """The refits of every training row without its group, in parts with their positions."""
        holdout = self.training.holdout
        extra = own.variance(strangeness, self.fit.training_logits().T)
        if holdout.times is None:
            found = self._posterior.refit_left_out(
                holdout.groups, None, extra, train_weights=train_weights
            )
            return [(np.arange(len(extra)), found.refits)]
        parts = []
        for rest, held in holdout.splits(self.training.targets, every_row=True):
            cross, variance, offset = self._as_new(rest, held)
            found = self._without(rest).refit(
                cross, variance + extra[held], offset, train_weights=train_weights
            )
            parts.append((held, found.refits))
        return parts

    def expansion(self) -> tuple[Points, FloatArray]:
        """Rows and weights such that ``kernel.between(new, rows) @ weights`` are the logits."""
        n_rows = len(self.training.counts)
        weights = self.fit.logits(np.eye(n_rows), np.zeros((n_rows, len(self.prior.base_rates))))
        return self.points, self.prior.C * np.pad(weights, ((0, 0), (1, 0)))

    def state(self) -> dict[str, Any]:
        return {"coefficients": self.fit.coefficients}

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self.fit)

    @cached_property
    def _on_devices(self) -> PerDevice[DeviceRefits]:
        return PerDevice(partial(DeviceRefits, self.fit.problem))

    def _without(self, rest: IntArray) -> Posterior:
        others = np.setdiff1d(np.arange(len(self.training.counts)), rest)
        return Posterior(fit_dual(self.fit.problem.without(others)))

    def _as_new(self, rest: IntArray, held: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        problem = self.fit.problem
        assert problem.offset is not None
        return problem.gram[np.ix_(held, rest)], problem.gram[held, held], problem.offset[held]
