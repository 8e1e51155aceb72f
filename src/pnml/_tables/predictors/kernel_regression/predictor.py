"""The fitted model, and its answers for new rows and for left-out training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray
from pnml._core.exceptions import CoverageWarning
from pnml._features.layout import Cells
from pnml._learners import diagnostics
from pnml._solvers.ridge.moments import RidgeFit
from pnml._tables.offsets.source import OffsetParts
from pnml._tables.predictors.kernel_explanation import kernel_parts
from pnml._tables.predictors.kernel_regression.basis import MOST_FOR_WHOLE_KERNEL
from pnml._tables.predictors.kernel_regression.calibration import Calibration, Forecast, Smearing
from pnml._tables.predictors.kernel_regression.intervals import FullConformal
from pnml._tables.predictors.kernel_regression.left_out import MOST_ROWS_AT_ONCE, left_out_forecast
from pnml._tables.predictors.kernel_regression.noise import NoiseScale
from pnml._tables.predictors.kernel_regression.specification import Specification
from pnml._tables.predictors.kernel_regression.validation import splits_of
from pnml._tables.predictors.kernel_regression.wandering import Wandering
from pnml._tables.predictors.protocol import Coverage
from pnml._tables.regression_assessment import TableRegressionAssessment
from pnml._tables.rows import NewRows, TrainingRows
from pnml._tables.targets.bounds import Bounds
from pnml._tables.targets.distribution import TransformedGaussian
from pnml._validation.thresholds import fewest_scores


@dataclass(frozen=True, kw_only=True, eq=False)
class KernelRegressor:
    """`scales` is the size of each training row's noise, and `loss` the held-out RMSE."""

    training: TrainingRows
    bounds: Bounds
    specification: Specification
    ridge: RidgeFit
    noise: NoiseScale | None
    scales: FloatArray
    smearing: Smearing
    wandering: Wandering
    calibration: Calibration
    loss: float

    @cached_property
    def tuning(self) -> pd.DataFrame:
        chosen = {
            "view": "curved" if self.specification.basis.kernel.joint_variance else "linear",
            "alpha": self.penalty,
            "train_weight": self.calibration.train_weight,
            "loss": self.loss,
            "transform": self.specification.transform.name,
        }
        return pd.DataFrame([chosen])

    @property
    def penalty(self) -> float:
        return self.specification.alpha

    def features(self, cells: Cells) -> FloatArray:
        features, leftover = self.specification.basis.of(cells)
        return np.column_stack([features, np.sqrt(leftover)])

    @property
    def uses_offset(self) -> bool:
        return self.training.offset is not None

    def parts(self, cells: Cells, offset: OffsetParts | None = None) -> FloatArray:
        """The parts of the score, stretched so that they sum to the prediction less a constant."""
        landmarks, transform = self.specification.basis.landmarks, self.specification.transform
        duals = self.ridge.coefficients[: len(landmarks.whitener)] @ landmarks.whitener
        parts = kernel_parts(landmarks.kernel, cells, landmarks.points, duals[:, None])[:, :, 0]
        forecast = self._forecast(cells, None if offset is None else offset.values)[0]
        if offset is not None:  # from the target's units to scores, along the secant
            run = offset.parts.sum(axis=(1, 2))
            run[np.abs(run) < 1e-6 * transform.unit] = 1e-6 * transform.unit
            rise = forecast.location - self._forecast(cells, offset.values - run)[0].location
            parts += offset.parts[:, :, 0] * (rise / run)[:, None]
        moved = parts.sum(axis=1)
        start, is_still = forecast.location - moved, np.abs(moved) < 1e-6
        run = np.where(is_still, 1e-6, moved)
        parts *= ((transform.values(start + run) - transform.values(start)) / run)[:, None]
        # The mean of a skewed distribution lies beyond its median, by what no one column sets.
        missing = self.smearing.means(forecast, transform) - transform.values(start)
        missing -= parts.sum(axis=1)
        sizes = np.abs(parts) + 1e-300 * (landmarks.kernel.relevances > 0)
        parts += sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300) * missing[:, None]
        return parts[:, :, None]

    def predict(self, rows: NewRows) -> FloatArray:
        forecast = self._forecast(rows.cells, rows.offset)[0]
        return self.smearing.means(forecast, self.specification.transform)

    def assess(self, rows: NewRows, coverage: Coverage | None) -> TableRegressionAssessment:
        plain, whitened = self._forecast(rows.cells, rows.offset)
        forecast = self.wandering.added_to(plain, rows.cells)
        return self._assessment(plain, forecast, rows.strangeness, coverage, whitened)

    def assess_left_out(
        self, strangeness: FloatArray, coverage: Coverage | None
    ) -> TableRegressionAssessment:
        return self._assessment(self._left_out, self._left_out, strangeness, coverage, None)

    def state(self) -> dict[str, Any]:
        is_quick_to_fit = len(self.scales) <= MOST_ROWS_AT_ONCE
        return {
            "bounds": self.bounds._asdict(),
            "specification": self.specification.state(),
            "ridge": None if is_quick_to_fit else self.ridge._asdict(),
            "noise": None if self.noise is None else self.noise.state(),
            "scales": self.scales,
            "smearing": self.smearing._asdict(),
            "wandering": self.wandering._asdict(),
            "calibration": dict(vars(self.calibration)),
            "loss": self.loss,
        }

    def _forecast(self, cells: Cells, offset: FloatArray | None) -> tuple[Forecast, FloatArray]:
        features, leftover, baseline = self.specification.encode(cells, offset)
        location, whitened = self.ridge.predict(features) + baseline, self.ridge.whitened(features)
        scales = np.ones(len(location)) if self.noise is None else self.noise.of(cells, location)
        variance = self.ridge.leverage(whitened)
        return self.specification.forecast(location, variance, leftover, scales), whitened

    def _assessment(
        self,
        plain: Forecast,
        forecast: Forecast,
        strangeness: FloatArray,
        coverage: Coverage | None,
        whitened: FloatArray | None,
    ) -> TableRegressionAssessment:
        """The `plain` forecast gives the means, so that doubt about a row never moves its own."""
        transform = self.specification.transform
        means = self.smearing.means(plain, transform)
        forecast = self.calibration.with_own_feature(forecast, strangeness)
        scale, lower, upper = self.calibration.scale(forecast), None, None
        if coverage is not None:
            reach = self._reach(forecast, whitened, coverage.confidence_level)
            ends = transform.values(forecast.location[:, None] + reach * [-1, 1])
            lower, upper = self.bounds.narrowed(ends, means).T
        return TableRegressionAssessment(
            mean=means,
            std=TransformedGaussian(transform, forecast.location, scale).std(),
            regret=np.log1p(forecast.leverage),
            lower=lower,
            upper=upper,
            _transform=transform,
            _location=forecast.location,
            _scale=scale,
        )

    def _reach(self, forecast: Forecast, whitened: FloatArray | None, level: float) -> FloatArray:
        limit = self.calibration.limit(level)
        if np.isinf(limit):
            diagnostics.warn(
                f"Confidence of {100 * level:.10g}% needs {fewest_scores(1 - level)} held-out "
                "rows, or groups of equal size, and there are fewer: every interval is infinite, "
                "or runs to the target's bounds. Lower confidence_level or add rows.",
                CoverageWarning,
            )
        elif whitened is not None and self._full_conformal is not None:
            reach = self._full_conformal.reach(whitened, forecast, level)
            return self.calibration.inflation * reach
        return self.calibration.inflation * limit * forecast.spread[:, None]

    @cached_property
    def _full_conformal(self) -> FullConformal | None:
        """None unless a refit would treat a new row just as it treats the training rows. None
        too for a large table, whose left-out errors give the same intervals at less cost."""
        training, specification = self.training, self.specification
        rows = np.arange(len(self.scales))
        if len(rows) > MOST_FOR_WHOLE_KERNEL or np.ptp(training.counts):
            return None
        if splits_of(training.holdout) or not specification.is_weighted:
            return None
        encoded = specification.encode(training.cells, training.offset)
        columns, noise = specification.labelled(training, rows, encoded, self.scales)
        return FullConformal.of(self.ridge, columns[:, :-1], columns[:, -1], noise.weights)

    @cached_property
    def _left_out(self) -> Forecast:
        return left_out_forecast(self.specification, self.training, self.ridge, self.scales)


def restore(training: TrainingRows, state: dict[str, Any]) -> KernelRegressor:
    """The inverse of `KernelRegressor.state`."""
    specification = Specification.from_state(state["specification"], training.cells)
    scales, ridge, noise = state["scales"], state["ridge"], state["noise"]
    return KernelRegressor(
        training=training,
        bounds=Bounds(**state["bounds"]),
        specification=specification,
        ridge=(
            specification.fit(training, np.arange(len(scales)), scales)
            if ridge is None
            else RidgeFit(**ridge)
        ),
        noise=None if noise is None else NoiseScale.from_state(noise),
        scales=scales,
        smearing=Smearing(**state["smearing"]),
        wandering=Wandering(**state["wandering"]),
        calibration=Calibration(**state["calibration"]),
        loss=state["loss"],
    )
