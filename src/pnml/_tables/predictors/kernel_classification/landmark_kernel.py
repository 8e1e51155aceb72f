"""The logistic model on a large table's kernel, as a linear model on its leading components.

The last two features are the intercept and the row's own feature. That one is 0 on the training
rows. On a new row it holds what the components leave over, and what strangeness adds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.devices import PerDevice
from pnml._core.refits import Refits
from pnml._features.kernel.function import Points, TableKernel
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.basis import DenseBasis
from pnml._solvers.glm.curvature import ExactCurvature
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.newton import minimise
from pnml._solvers.glm.objective import Objective
from pnml._solvers.glm.solver import Solver
from pnml._tables.predictors.kernel_classification.landmark_features import Components
from pnml._tables.predictors.kernel_classification.own_feature import OwnFeature
from pnml._tables.predictors.kernel_classification.prior import Laplace, Prior
from pnml._tables.predictors.kernel_classification.quick_folds import held_out_by_folds
from pnml._tables.rows import NewRows, TrainingRows

_HESSIAN_WORK = 6e9  # rows times the square of the parameters
_MOST_CELLS = 1.2e7  # rows times components
_FEWEST_COMPONENTS, _MOST_PARAMETERS = 32, 1200
# A component is left out if all the rows together could remove only this share of its variance.
_LEAST_LEARNED = 0.05


@dataclass(frozen=True, eq=False)
class LandmarkKernel:
    """`objective` has features that are scaled by `scales`, so that each has about unit length."""

    training: TrainingRows
    components: Components
    prior: Prior
    scales: FloatArray
    leftover: FloatArray
    objective: Objective
    parameters: FloatArray

    @classmethod
    def of(cls, training: TrainingRows, kernel: TableKernel, prior: Prior, most: int) -> Self:
        """A fit on up to `most` components."""
        return cls._unfitted(training, Components.fit(kernel, training.cells, most), prior).at(
            prior
        )

    @classmethod
    def restore(
        cls, training: TrainingRows, kernel: TableKernel, prior: Prior, state: dict[str, Any]
    ) -> Self:
        components = Components.restore(kernel, training.cells, state["components"])
        return replace(cls._unfitted(training, components, prior), parameters=state["parameters"])

    @classmethod
    def _unfitted(cls, training: TrainingRows, components: Components, prior: Prior) -> Self:
        features, leftover = components.of(training.cells)
        features[:, -2] = 1.0
        scales = np.r_[1 / np.sqrt(training.counts.sum() * np.r_[components.variances, 1.0]), 1.0]
        features *= scales
        objective = Objective(
            likelihood=Softmax(len(prior.base_rates)),
            features=features,
            offsets=_relative(prior.offset(training.offset, len(leftover))),
            labels=training.targets,
            weights=training.counts.astype(np.float64),
            penalty=_penalty(scales, prior),
        )
        start = np.zeros(objective.shape)
        return cls(training, components, prior, scales, leftover, objective, start)

    @property
    def kernel(self) -> TableKernel:
        return self.components.kernel

    def at(self, prior: Prior, *, exactly: bool = False) -> Self:
        """The fit under another prior, started from this one. Every fit here is exact."""
        offsets = _relative(prior.offset(self.training.offset, len(self.leftover)))
        objective = replace(self.objective, offsets=offsets, penalty=_penalty(self.scales, prior))
        is_near = prior.offset_weight == self.prior.offset_weight
        minimum = minimise(objective, self.parameters * is_near)
        if not minimum.converged:
            raise ValueError("The fit on the training data did not converge. Give C a value.")
        return replace(self, prior=prior, objective=objective, parameters=minimum.parameters)

    def extended(self, training: TrainingRows, rows: IntArray) -> Self:
        """The fit to a table, of which this one's rows are those at `rows`.

        It drops the components about which even the whole table would teach next to nothing.
        """
        proba = np.exp(self.objective.likelihood.log_probabilities(self._logits))
        curvature = (proba * (1 - proba)).mean(axis=0).max() * training.counts.sum()
        learned = self.prior.C * curvature * self.components.variances > _LEAST_LEARNED
        components = self.components.leading(max(int(learned.sum()), _FEWEST_COMPONENTS))
        found = self._unfitted(
            training, replace(components, rows=rows[components.rows]), self.prior
        )
        kept = np.r_[: len(found.scales) - 2, -2, -1]
        start = (self.parameters * self.scales)[:, kept] / found.scales
        return replace(found, parameters=start).at(self.prior)

    def held_out(self, *, with_covariances: bool = True) -> Laplace:
        splits = list(self.training.holdout.splits(self.training.targets))
        own = self.prior.C * self.leftover if with_covariances else None
        return held_out_by_folds(self.objective, self.parameters, splits or self._halves(), own)

    def refit(
        self, rows: NewRows, own: OwnFeature, train_weights: tuple[float, ...]
    ) -> dict[float, Refits]:
        features, leftover = self.components.of(rows.cells)
        features[:, -2] = 1.0
        features *= self.scales
        offsets = _relative(self.prior.offset(rows.offset, len(leftover)))
        solver = self._solver if rows.device is None else self._on_devices[rows.device]
        return self._refit(
            solver, features, offsets, leftover, rows.strangeness, own, train_weights
        )

    def refit_left_out(
        self, strangeness: FloatArray, own: OwnFeature, train_weights: tuple[float, ...]
    ) -> Iterator[tuple[IntArray, dict[float, Refits]]]:
        """The refits of every training row without its fold, in parts with their positions."""
        training, objective = self.training, self.objective
        splits = list(training.holdout.splits(training.targets, every_row=True))
        for rest, held in splits or self._halves():
            solver = self._solver.without(np.setdiff1d(np.arange(len(strangeness)), rest))
            for rows in np.array_split(held, -(-len(held) // solver.rows_per_slice(2**28))):
                given = objective.features[rows], objective.offsets[rows], self.leftover[rows]
                yield rows, self._refit(solver, *given, strangeness[rows], own, train_weights)

    def expansion(self) -> tuple[Points, FloatArray]:
        """Rows and weights such that ``kernel.between(new, rows) @ weights`` are the logits."""
        weights = self.components.projection @ (self.parameters * self.scales)[:, :-2].T
        return self.components.points, np.pad(weights, ((0, 0), (1, 0)))

    def state(self) -> dict[str, Any]:
        return {"components": self.components.state(), "parameters": self.parameters}

    @cached_property
    def _logits(self) -> FloatArray:
        return self.objective.logits(self.parameters)

    @cached_property
    def _solver(self) -> Solver:
        width, features = len(self.scales), self.objective.features
        basis = DenseBasis(
            centre=np.zeros(width),
            scale=None,
            span=None,
            whitening=np.eye(width),
            intercept=0.0,
            C=self.prior.C,
            spectral_norm=float(np.sqrt(self.objective.weights @ np.vecdot(features, features))),
        )
        fit = Fit(
            basis=basis,
            objective=self.objective,
            parameters=self.parameters,
            next_step=np.zeros_like(self.parameters),
            logits=self._logits,
            curvature=ExactCurvature(self.objective, self.objective.row_hessians(self._logits)),
        )
        return Solver(fit)

    @cached_property
    def _on_devices(self) -> PerDevice[Solver]:
        return PerDevice(partial(Solver, self._solver.fit, self._solver.tol))

    def _refit(
        self,
        solver: Solver,
        features: FloatArray,
        offsets: FloatArray,
        leftover: FloatArray,
        strangeness: FloatArray,
        own: OwnFeature,
        train_weights: tuple[float, ...],
    ) -> dict[float, Refits]:
        logits = features @ solver.fit.parameters.T + offsets
        features[:, -1] = np.sqrt(self.prior.C * leftover + own.variance(strangeness, logits))
        return {weight: solver.refit(features, weight, offsets) for weight in train_weights}

    def _halves(self) -> list[tuple[IntArray, IntArray]]:
        """What is held out of a table that is all one group."""
        even, odd = (np.arange(first, len(self.leftover), 2) for first in (0, 1))
        return [(even, odd), (odd, even)]


def affordable_components(training: TrainingRows) -> int:
    """As many as keep time and memory about linear in the rows."""
    assert training.classes is not None
    n_rows, n_logits = len(training.counts), len(training.classes) - 1
    n_parameters = min(np.sqrt(_HESSIAN_WORK / n_rows), _MOST_PARAMETERS)
    return max(int(min(n_parameters / n_logits, _MOST_CELLS / n_rows)), _FEWEST_COMPONENTS)


def _penalty(scales: FloatArray, prior: Prior) -> FloatArray:
    variances = np.r_[np.full(len(scales) - 2, prior.C), prior.intercept, 1.0]
    penalty: FloatArray = scales**2 / variances
    return penalty


def _relative(logits: FloatArray) -> FloatArray:
    return logits[:, 1:] - logits[:, :1]
