"""The classifier: an average of logistic fits, one more for the sets, and one for regret."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._core.assessment import Assessment, normalise
from pnml._features.layout import Cells
from pnml._features.linear import total_variance
from pnml._files.saved.format_1.predictor import FrozenPredictor
from pnml._learners.classifier import PNMLClassifier
from pnml._tables.assessment import TableAssessment
from pnml._tables.predictors.linear_folds import by_folds
from pnml._tables.predictors.protocol import Coverage
from pnml._tables.rows import NewRows, TrainingRows
from pnml.models._logistic import Logistic

_SET_VIEWS = ["tamed", "linear", "curved"]
_LEAST_SET_FREEDOM = 5.0


class _QuietLogistic(Logistic):
    # Regret is not read from these fits, so it is no fault if theirs is saturated.
    _saturation_remedy: ClassVar[None] = None


class FrozenClassifier(FrozenPredictor):
    def __init__(self, training: TrainingRows, given: float | None, tuning: pd.DataFrame) -> None:
        super().__init__(training, given, tuning)
        self._members = [
            (row.view, self._fit(row.view, row.C).set_params(train_weight=row.train_weight))
            for row in tuning.itertuples()
        ]
        self.view = min(tuning["view"], key=_SET_VIEWS.index)
        strongest = float(tuning["C"][tuning["view"] == self.view].min())
        least = _LEAST_SET_FREEDOM / total_variance(self.training_views[self.view])
        self._set_C = max(strongest, least) if given is None else given
        self.penalty = 1 / self._set_C
        self._set_model = self._fit(self.view, self._set_C)

    def predict(self, rows: NewRows) -> FloatArray:
        if self.given is not None:  # regret costs refits, but shows if C is too large
            self.regret_model.assess(self.regret_features(rows.cells))
        return self.plain_scores(rows.cells)

    def plain_scores(self, cells: Cells) -> FloatArray:
        return self._averaged(cells).log_proba

    def assess(self, rows: NewRows, coverage: Coverage | None) -> TableAssessment:
        regret = self.regret_model.assess(self.regret_features(rows.cells))
        features, sets = self.features(rows.cells), None
        if coverage is not None:
            sets = self._set_model.predict_set(features, **coverage._asdict())
        found = TableAssessment._of(regret, self._averaged(rows.cells), sets)
        # This regret is a distance, so evidence is read from the fit that gives the sets.
        return replace(found, evidence=self._set_model.assess(features).evidence)

    def assess_left_out(
        self, strangeness: FloatArray, coverage: Coverage | None
    ) -> TableAssessment:
        def sets(rest: IntArray, held: IntArray) -> BoolArray:
            assert coverage is not None
            features = self.training_views[self.view][held]
            return self._fit(self.view, self._set_C, rest).predict_set(
                features, **coverage._asdict()
            )

        averaged = self._average(member.assess_loo() for _, member in self._members)
        found = None if coverage is None else by_folds(self.training, sets)
        whole = TableAssessment._of(self.held_out_regret(), averaged, found)
        return replace(whole, evidence=self._set_model.assess_loo().evidence)

    def regret_estimator(self, penalty: float) -> PNMLClassifier:
        return PNMLClassifier(Logistic(penalty), classes=self.training.classes)

    def assess_quietly(self, model: Any, features: FloatArray) -> Assessment:
        return normalise(model._refits(features), model.classes_, train_weight=1.0)

    def _fit(self, view: str, C: float, rows: IntArray | slice = slice(None)) -> PNMLClassifier:
        estimator = PNMLClassifier(_QuietLogistic(C), classes=self.training.classes)
        return estimator.fit(self.training_views[view][rows], self.y[rows])

    def _averaged(self, cells: Cells) -> Assessment:
        features = self.views(cells, {view for view, _ in self._members})
        return self._average(member.assess(features[view]) for view, member in self._members)

    def _average(self, parts: Iterable[Assessment]) -> Assessment:
        log_mean: Any = -np.inf
        converged: Any = True
        for part, weight in zip(parts, self.tuning["weight"], strict=True):
            log_mean = np.logaddexp(log_mean, part.log_proba + np.log(weight))
            converged = converged & part.converged
        return replace(part, log_proba=log_mean, converged=converged)
