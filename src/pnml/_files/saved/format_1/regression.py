"""The regressor: one ridge fit for predictions and intervals, and one for regret."""

import pandas as pd
from sklearn.base import clone

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._files.saved.format_1.predictor import FrozenPredictor
from pnml._learners.regressor import PNMLRegressor
from pnml._tables.predictors.linear_folds import by_folds
from pnml._tables.predictors.linear_regression import with_intervals
from pnml._tables.predictors.protocol import Coverage
from pnml._tables.regression_assessment import TableRegressionAssessment
from pnml._tables.rows import NewRows, TrainingRows
from pnml.models._linear import Linear

_TUNED_CHOICES = 2  # the view and alpha


class FrozenRegressor(FrozenPredictor):
    def __init__(self, training: TrainingRows, given: float | None, tuning: pd.DataFrame) -> None:
        super().__init__(training, given, tuning)
        best = tuning.iloc[0]
        model = PNMLRegressor(Linear(best["alpha"]), train_weight=best["train_weight"])
        self.view, self.penalty = best["view"], best["alpha"]
        self._model = model.fit(self.training_views[self.view], self.y)

    def predict(self, rows: NewRows) -> FloatArray:
        return self._model.predict(self.features(rows.cells))

    def plain_scores(self, cells: Cells) -> FloatArray:
        return self._model.predict(self.features(cells))[:, None]

    def assess(self, rows: NewRows, coverage: Coverage | None) -> TableRegressionAssessment:
        features = self.features(rows.cells)
        regret = self.regret_model.assess(self.regret_features(rows.cells)).regret
        ends = None if coverage is None else self._intervals(self._model, features, coverage)
        return with_intervals(self._model.assess(features), regret, ends)

    def assess_left_out(
        self, strangeness: FloatArray, coverage: Coverage | None
    ) -> TableRegressionAssessment:
        features = self.training_views[self.view]

        def intervals(rest: IntArray, held: IntArray) -> FloatArray:
            assert coverage is not None
            model = clone(self._model).fit(features[rest], self.y[rest])
            return self._intervals(model, features[held], coverage)

        ends = None if coverage is None else by_folds(self.training, intervals)
        return with_intervals(self._model.assess_loo(), self.held_out_regret().regret, ends)

    def regret_estimator(self, penalty: float) -> PNMLRegressor:
        return PNMLRegressor(Linear(penalty))

    def _intervals(
        self, model: PNMLRegressor, features: FloatArray, coverage: Coverage
    ) -> FloatArray:
        ends = model.predict_interval(features, confidence_level=coverage.confidence_level)
        if self.given is not None:
            return ends
        # As in Mallows's Cp, each thing tuned on n rows makes their errors look 1 / n too small.
        beyond = (ends - model.predict(features)[:, None]) * _TUNED_CHOICES / len(self.y)
        widened: FloatArray = ends + beyond
        return widened
