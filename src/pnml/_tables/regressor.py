"""From a raw table with a numeric target to predictions, intervals and verdicts."""

from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from pnml._core.arrays import FloatArray, Rows
from pnml._learners.regressor_inputs import checked_targets
from pnml._tables.estimator import TableEstimator
from pnml._tables.fitting import Settings
from pnml._tables.regression_assessment import TableRegressionAssessment


class TableRegressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """pNML for a raw table with a numeric target. See `TableClassifier` for what the two share.

    One ridge model on a learned kernel, fitted to a tuned transform of the target, gives the
    predictions, the regret and the intervals.

    Parameters
    ----------
    alpha : float, default=None
        The penalty on standardised columns. If given, the model is linear in the target as it is,
        as `models.Linear` is. None learns a kernel and a transform.
    train_weight : float, default=None
        Lambda for the spread of the distribution, ``assess(X).std``. None tunes it.
    confidence_level : float, default=0.9
        How often an interval should hold the true target.
    false_alarm_rate : float, default=0.05
        The share of rows like the training rows that may be called unfamiliar.
    n_jobs : int, default=None
        Threads that share new rows, and that grow a large table's trees, as in joblib.
    group : str or False, default=None
    time : str, default=None
        The columns of subjects and of times, as in `TableClassifier`.
    bounds : (low, high), default=None
        The least and the greatest value that the target can take, either of which may be None.
        By default positive targets, counts and shares are recognised, unless `alpha` is given.
    base : model, default=None
        Your own model with ``predict``, fitted or not, as in `TableClassifier`.
    encoder : str, model or function, default=None
        A sentence encoder for the columns of free text, as in `TableClassifier`.

    Attributes
    ----------
    tuning_ : pandas.DataFrame
        The chosen fit, in one row: ``view``, ``alpha``, ``train_weight``, ``loss`` (the root
        mean squared error on left-out rows) and, unless `alpha` was given, ``transform``.
    importances_, regret_threshold_, growing_columns_
        As in `TableClassifier`.
    base_ : model
        The fitted `base`, if one was given.
    id_columns_, n_features_in_, feature_names_in_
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
        group: str | Literal[False] | None = None,
        time: str | None = None,
        bounds: tuple[float | None, float | None] | None = None,
        base: Any = None,
        encoder: Any = None,
    ) -> None:
        self.alpha = alpha
        self.train_weight = train_weight
        self.confidence_level = confidence_level
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs
        self.group = group
        self.time = time
        self.base = base
        self.encoder = encoder
        self.bounds = bounds

    def assess(self, X: Rows) -> TableRegressionAssessment:
        """Prediction, interval, regret, evidence, verdict and reason for each row."""
        found: TableRegressionAssessment = self._assess(X)
        return found

    def assess_loo(self) -> TableRegressionAssessment:
        """The same as `assess` for each training row, from a fit without the row's group.

        The kernel and the tuning stay those of the whole table, so this is slightly optimistic.
        """
        found: TableRegressionAssessment = self._fitted().assess_left_out(self._request())
        return found

    def predict(self, X: Rows) -> FloatArray:
        """The predicted target of each row."""
        return self._fitted().predict(self._matched(X), self.n_jobs)

    def predict_interval(self, X: Rows, *, confidence_level: float | None = None) -> FloatArray:
        """Conformal intervals, as an array of shape (rows, 2).

        The level defaults to the estimator's own. Coverage is approximate, because the training
        rows alone set the encoding and the tuning.
        """
        coverage = self._coverage(confidence_level)
        found = self._fitted().answers(self._matched(X), coverage, self.n_jobs)
        return np.column_stack([found.lower, found.upper])

    def explain(self, X: Rows) -> pd.DataFrame:
        """Each column's part in each row's prediction, in the target's units.

        A row's parts sum to how far its prediction lies above the mean of the training rows'. They
        describe the model, and not causes.

        Returns
        -------
        pandas.DataFrame
            A row for each row of `X`, and a column for each column seen in `fit`.
        """
        frame = self._matched(X)
        return self._fitted().explainer.parts(frame, np.zeros(len(frame), np.intp), self.n_jobs)

    def _checked_targets(self, y: Any) -> FloatArray:
        return checked_targets(y, "TableClassifier")

    def _settings(self) -> Settings:
        alpha = self.alpha
        if alpha is not None and not (isinstance(alpha, Real) and 0 <= float(alpha) < np.inf):
            raise ValueError(
                f"alpha must be a number from 0 up, or None to tune it, not {alpha!r}."
            )
        alpha = None if alpha is None else float(alpha)
        return Settings(
            False,
            alpha,
            self.train_weight,
            self.group,
            self.time,
            self.bounds,
            base=self.base,
            n_jobs=self.n_jobs,
            encoder=self.encoder,
        )
