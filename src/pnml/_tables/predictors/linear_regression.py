"""`TableRegressor` with a given alpha: ridge regression on the standardised columns."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.exceptions import CoverageWarning
from pnml._core.regression import RegressionAssessment
from pnml._features.layout import Cells
from pnml._features.linear import LinearFeatures
from pnml._learners import diagnostics
from pnml._learners.regressor import PNMLRegressor
from pnml._tables.joining import joined
from pnml._tables.predictors.linear_folds import (
    are_independent,
    by_folds,
    counted_in_groups,
    fold_features,
    has_plain_rows,
)
from pnml._tables.predictors.protocol import Coverage
from pnml._tables.regression_assessment import TableRegressionAssessment
from pnml._tables.rows import NewRows, TrainingRows
from pnml._tables.targets.bounds import bounds_of
from pnml._validation.calibration import conformal_quantile
from pnml._validation.thresholds import fewest_scores
from pnml.models._linear import Linear

_TRAIN_WEIGHTS = (1.0, 2.0, 4.0)


@dataclass(frozen=True, eq=False)
class LinearRegressor:
    """`model` gives regret and intervals at lambda = 1, and the spread at `train_weight`.

    Predictions and intervals are cut off at the `bounds` that the user gave.
    """

    training: TrainingRows
    encoding: LinearFeatures
    model: PNMLRegressor
    train_weight: float
    bounds: tuple[float, float]

    @cached_property
    def tuning(self) -> pd.DataFrame:
        chosen = {"view": "linear", "alpha": self.penalty, "train_weight": self.train_weight}
        errors = (self._left_out.mean - self._targets)[self._validated]
        return pd.DataFrame([chosen | {"loss": np.sqrt(np.mean(errors**2))}])

    @property
    def penalty(self) -> float:
        return float(self.model.alpha_)

    def features(self, cells: Cells) -> FloatArray:
        return self.encoding.of(cells)

    def parts(self, cells: Cells) -> FloatArray:
        return self.encoding.parts(cells, lambda features: self.model.predict(features)[:, None])

    def predict(self, rows: NewRows) -> FloatArray:
        return self.model.predict(self.encoding.of(rows.cells)).clip(*self.bounds)

    def assess(self, rows: NewRows, coverage: Coverage | None) -> TableRegressionAssessment:
        features = self.encoding.of(rows.cells)
        tuned = self._tuned(self.model).assess(features)
        ends = None if coverage is None else self._intervals(self.model, features, tuned, coverage)
        found = self._bounded(with_intervals(tuned, self.model.assess(features).regret, ends))
        return counted_in_groups(found, self.training)

    def assess_left_out(
        self, strangeness: FloatArray, coverage: Coverage | None
    ) -> TableRegressionAssessment:
        training, tuned = self.training, self._left_out

        def regret(rest: IntArray, held: IntArray) -> FloatArray:
            known, new, weight = fold_features(training, rest, held)
            return self._fit(known, rest, weight).assess(new).regret

        def intervals(rest: IntArray, held: IntArray) -> FloatArray:
            assert coverage is not None
            model, part = self._fit(self._features[rest], rest), joined([tuned], held)
            return self._intervals(model, self._features[held], part, coverage)

        ends = None if coverage is None else by_folds(training, intervals)
        found = self._bounded(with_intervals(tuned, by_folds(training, regret), ends))
        distinct: TableRegressionAssessment = joined([found], training.positions)
        return counted_in_groups(distinct, training)

    def state(self) -> dict[str, Any]:
        return {
            "alpha": self.penalty,
            "train_weight": self.train_weight,
            "bounds": list(self.bounds),
        }

    def _bounded(self, found: TableRegressionAssessment) -> TableRegressionAssessment:
        values = {name: getattr(found, name) for name in ("mean", "lower", "upper")}
        cut = {name: part.clip(*self.bounds) for name, part in values.items() if part is not None}
        return replace(found, **cut)

    @cached_property
    def _features(self) -> FloatArray:
        return self.encoding.of(self.training.cells)[self.training.order]

    @property
    def _targets(self) -> FloatArray:
        return self.training.targets[self.training.order]

    @property
    def _validated(self) -> IntArray:
        return np.flatnonzero(self.training.holdout.validated[self.training.order])

    @cached_property
    def _left_out(self) -> RegressionAssessment:
        """The distribution of each of the user's rows, from a fit without its group."""
        if has_plain_rows(self.training):
            return self._tuned(self.model).assess_loo()

        def held_out(rest: IntArray, held: IntArray) -> RegressionAssessment:
            return self._tuned(self._fit(self._features[rest], rest)).assess(self._features[held])

        found: RegressionAssessment = by_folds(self.training, held_out)
        return found

    def _intervals(
        self,
        model: PNMLRegressor,
        features: FloatArray,
        tuned: RegressionAssessment,
        coverage: Coverage,
    ) -> FloatArray:
        level = coverage.confidence_level
        if are_independent(self.training):
            return model.predict_interval(features, confidence_level=level)
        # Full conformal intervals would compare a new group with groups that the fit has seen.
        rows, left_out = self._validated, self._left_out
        errors = np.abs(self._targets - left_out.mean) * np.exp(-left_out.regret / 2)
        groups = self.training.holdout.groups[self.training.order[rows]]
        limit = conformal_quantile(errors[rows], np.ones(len(rows)), groups, level)
        if np.isinf(limit):
            diagnostics.warn(
                f"Confidence of {100 * level:.10g}% needs {fewest_scores(1 - level)} held-out "
                "groups of equal size, and there are fewer: every interval is infinite. Lower "
                "confidence_level or add rows.",
                CoverageWarning,
            )
        reach = np.where(np.isinf(tuned.regret), np.inf, limit) * np.exp(tuned.regret / 2)
        return np.column_stack([tuned.mean - reach, tuned.mean + reach])

    def _tuned(self, model: PNMLRegressor) -> PNMLRegressor:
        return copy(model).set_params(train_weight=self.train_weight)

    def _fit(self, features: FloatArray, rows: IntArray, weight: float = 1.0) -> PNMLRegressor:
        return PNMLRegressor(Linear(self.penalty)).fit(features, self._targets[rows], weight)

    def _left_out_density(self) -> float:
        left_out = self._left_out
        if are_independent(self.training):
            left_out = self._tuned(self.model).assess_loo()
        densities = left_out.log_density(self._targets)[self._validated]
        return round(float(densities[np.isfinite(densities)].sum()), 6)


def fit(
    training: TrainingRows, *, alpha: float, train_weight: float | None, bounds: Any = None
) -> LinearRegressor:
    """Fit, and take the lambda with the highest left-out density, unless it is given."""
    ends = bounds_of(training.targets, (None, None) if bounds is None else bounds)[:2]
    untuned = restore(training, {"alpha": alpha, "train_weight": 1.0, "bounds": ends})
    weights = _TRAIN_WEIGHTS if train_weight is None else [float(train_weight)]
    trials = (replace(untuned, train_weight=weight) for weight in weights)
    return max(trials, key=LinearRegressor._left_out_density)


def restore(training: TrainingRows, state: dict[str, Any]) -> LinearRegressor:
    cells, targets = training.cells.take(training.order), training.targets[training.order]
    encoding = LinearFeatures(cells)
    model = PNMLRegressor(Linear(state["alpha"])).fit(encoding.of(cells), targets)
    return LinearRegressor(training, encoding, model, state["train_weight"], tuple(state["bounds"]))


def with_intervals(
    tuned: RegressionAssessment, regret: FloatArray, ends: FloatArray | None
) -> TableRegressionAssessment:
    """A Gaussian at the tuned lambda, with the regret at lambda = 1 and the ends of intervals."""
    lower, upper = (None, None) if ends is None else ends.T
    return TableRegressionAssessment(
        mean=tuned.mean,
        std=tuned.std,
        regret=regret,
        lower=lower,
        upper=upper,
    )
