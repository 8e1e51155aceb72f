"""From a raw table with a numeric target to predictions, intervals and verdicts."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from pnml._core.arrays import FloatArray, Rows
from pnml._core.assessment import index_of
from pnml._core.regression import RegressionAssessment
from pnml._features.linear import Encoded
from pnml._learners.regressor import PNMLRegressor
from pnml._learners.regressor_inputs import checked_targets
from pnml._tables.estimator import TableEstimator
from pnml._tables.joining import joined
from pnml._tables.verdicts import TableRegressionAssessment, judged
from pnml.models._linear import Linear

_TUNED_CHOICES = 2  # the view and alpha


class TableRegressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """pNML for a raw table with a numeric target. See `TableClassifier` for what the two share.

    Predictions and intervals come from the ridge fit with the least leave-one-out error.

    Parameters
    ----------
    alpha : float, default=None
        The penalty on standardised columns. If given, one linear model gives predictions, regret
        and intervals. None tunes it, together with the shape of the model.
    train_weight : float, default=None
        Lambda for the spread of the Gaussian, ``assess(X).std``. None tunes it.
    confidence_level : float, default=0.9
        How often an interval should hold the true target.
    false_alarm_rate : float, default=0.05
        The share of rows like the training rows that may be called unfamiliar.
    n_jobs : int, default=None
        Threads that share new rows, as in joblib.

    Attributes
    ----------
    tuning_ : pandas.DataFrame
        The chosen fit, in one row: ``view``, ``alpha``, ``train_weight`` and ``loss`` (the root
        mean squared error on left-out rows).
    regret_threshold_, id_columns_, n_features_in_, feature_names_in_
        As in `TableClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> from pnml import TableRegressor
    >>> table = pd.DataFrame({"dose": range(12), "site": list("ABABABABABAB")})
    >>> model = TableRegressor().fit(table, [1, 3, 2, 5, 4, 7, 7, 9, 8, 11, 10, 13])
    >>> model.assess(pd.DataFrame({"dose": [5, 5], "site": ["A", "Z"]})).reason.tolist()
    ['', "site is 'Z'; never seen in training"]
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        train_weight: float | None = None,
        confidence_level: float = 0.9,
        false_alarm_rate: float = 0.05,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.train_weight = train_weight
        self.confidence_level = confidence_level
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs

    def assess(self, X: Rows) -> TableRegressionAssessment:
        """Prediction, interval, regret, verdict and reason for each row."""
        frame, parts, ends = self._matched(X), [], []
        for rows in self._blocks(frame):
            features = self._chosen_features(rows)
            parts.append(self._assess_block(rows, features))
            ends.append(self._intervals(self._model, features, self.confidence_level))
        whole = joined(parts)
        reasons = self._unfamiliar(frame, whole.regret, self._familiarity)
        lower, upper = np.concatenate(ends).T
        fields = vars(whole) | judged(reasons) | {"index": index_of(X)}
        return TableRegressionAssessment(lower=lower, upper=upper, **fields)

    def assess_loo(self) -> TableRegressionAssessment:
        """The same as `assess` for each training row, from the others and with the same tuning.

        Predictions leave out one row at a time. Beyond 44 rows, regret and intervals leave out
        one of five or more folds at a time.
        """
        check_is_fitted(self)
        held_out, reasons = self._assess_held_out()
        features = self._training_features()[self._view]
        ends = np.empty((len(features), 2))
        for rest, held in self._folds():
            model = clone(self._model).fit(features[rest], self._targets[rest])
            ends[held] = self._intervals(model, features[held], self.confidence_level)
        fields = vars(self._model.assess_loo()) | judged(reasons)
        fields |= {"regret": held_out.regret, "index": self._index}
        return TableRegressionAssessment(lower=ends[:, 0], upper=ends[:, 1], **fields)

    def predict(self, X: Rows) -> FloatArray:
        """The predicted target of each row."""
        blocks = map(self._chosen_features, self._blocks(self._matched(X)))
        return np.concatenate([self._parallel(self._model).predict(rows) for rows in blocks])

    def predict_interval(self, X: Rows, *, confidence_level: float | None = None) -> FloatArray:
        """Full conformal intervals, as an array of shape (rows, 2).

        The level defaults to the estimator's own. Coverage is approximate, because the training
        rows alone set the encoding and the tuning. To make up for the tuning, intervals from n
        rows are widened by a factor of 1 + 2 / n unless alpha is given.
        """
        level = self.confidence_level if confidence_level is None else confidence_level
        blocks = map(self._chosen_features, self._blocks(self._matched(X)))
        return np.concatenate([self._intervals(self._model, rows, level) for rows in blocks])

    def _intervals(self, model: PNMLRegressor, features: FloatArray, level: float) -> FloatArray:
        ends: FloatArray = self._parallel(model).predict_interval(features, confidence_level=level)
        if self._given_penalty is not None:
            return ends
        # As in Mallows's Cp, each thing tuned on n rows makes their errors look 1 / n too small.
        beyond = (ends - model.predict(features)[:, None]) * _TUNED_CHOICES / len(self._targets)
        widened: FloatArray = ends + beyond
        return widened

    def _checked_targets(self, y: Any) -> FloatArray:
        return checked_targets(y, "TableClassifier")

    def _penalty(self) -> float | None:
        if self.alpha is None:
            return None
        if not (isinstance(self.alpha, Real) and 0 <= float(self.alpha) < np.inf):
            raise ValueError(
                f"alpha must be a number from 0 up, or None to tune it, not {self.alpha!r}."
            )
        return float(self.alpha)

    def _regret_estimator(self, penalty: float) -> PNMLRegressor:
        return PNMLRegressor(Linear(penalty))

    def _tune(self, tuning: pd.DataFrame | None = None) -> None:
        views = self._training_features()
        self.tuning_ = self._best_fit(views) if tuning is None else tuning
        best = self.tuning_.iloc[0]
        self._view = best["view"]
        model = PNMLRegressor(Linear(best["alpha"]), train_weight=best["train_weight"])
        self._model = model.fit(views[self._view], self._targets)

    def _best_fit(self, views: dict[str, FloatArray]) -> pd.DataFrame:
        y = self._targets
        fits = {
            name: PNMLRegressor(Linear(self._given_penalty)).fit(views[name], y) for name in views
        }
        errors = {name: np.mean((fit.assess_loo().mean - y) ** 2) for name, fit in fits.items()}
        view = next(name for name in errors if errors[name] <= min(errors.values()) * (1 + 1e-6))
        train_weight = self.train_weight
        if train_weight is None:
            train_weight = max((1.0, 2.0, 4.0), key=lambda weight: _density(fits[view], weight, y))
        chosen = {"view": view, "alpha": fits[view].alpha_, "train_weight": float(train_weight)}
        return pd.DataFrame([chosen | {"loss": np.sqrt(errors[view])}])

    def _assess_plainly(self, frame: pd.DataFrame) -> RegressionAssessment:
        blocks = self._blocks(frame)
        return joined([self._assess_block(rows, self._chosen_features(rows)) for rows in blocks])

    def _assess_block(self, rows: Encoded, features: FloatArray) -> RegressionAssessment:
        predicted: RegressionAssessment = self._parallel(self._model).assess(features)
        return replace(predicted, regret=self._judge(rows).regret)

    def _ranking_model(self) -> tuple[str, float]:
        return self._view, self._model.alpha_

    def _doubt(self, assessment: RegressionAssessment) -> FloatArray:
        return np.ones(len(assessment.mean))

    def _chosen_features(self, rows: Encoded) -> FloatArray:
        return self._features(rows, [self._view])[self._view]


def _density(fit: PNMLRegressor, train_weight: float, y: FloatArray) -> float:
    densities = fit.set_params(train_weight=train_weight).assess_loo().log_density(y)
    return round(float(densities[np.isfinite(densities)].sum()), 6)
