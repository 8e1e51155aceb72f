"""pNML for Gaussian regression models, as a scikit-learn regressor."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from pnml._core.arrays import FloatArray, Rows
from pnml._core.assessment import index_of
from pnml._core.exceptions import CoverageWarning
from pnml._core.regression import RegressionAssessment, gaussian_pnml, widening
from pnml._learners import diagnostics, inputs
from pnml._learners.alignment import warn_if_misaligned
from pnml._learners.batching import map_slices
from pnml._learners.fitting import all_or_nothing
from pnml._learners.regressor_inputs import check_units, checked_targets
from pnml._learners.regressor_slices import Job, intervals, means, refit_table
from pnml._solvers.ridge.intervals import residual_reach, studentized_reach
from pnml.models._linear import Linear
from pnml.models._regression import RegressionModel, RegressionSet

_CONFORMITIES = {"studentized": studentized_reach, "residual": residual_reach}


class PNMLRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predictive normalized maximum likelihood for a real target, in closed form.

    For each new row the model is refitted once per possible target. The densities that the refits
    give their own targets normalise to a Gaussian around the plain prediction; the log of the
    normaliser is the regret.

    Parameters
    ----------
    model : Linear or Kernel, default=None
        The hypothesis class, from `pnml.models`. None means ``Linear()``.
    train_weight : float, default=1.0
        Weight of the training data against the new row: lambda in Fogel and Feder.
        1 is pNML, 0 ignores the training data, and infinity is the plain fit.
    n_jobs : int, default=None
        Threads that share the rows, as in joblib.
    progress : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    alpha_ : float
        The model's penalty, as given or as chosen by leave-one-out.
    sigma_ : float
        The noise level, likewise. Infinite if no training row can be predicted from the others.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : array of shape (features,)
        Their names, if all were strings.

    Examples
    --------
    >>> from pnml import PNMLRegressor
    >>> X, y = [[0], [1], [2], [3], [5]], [0.5, 1.0, 2.5, 2.5, 5.5]
    >>> PNMLRegressor().fit(X, y).assess([[2], [10]]).regret.round(2)
    array([0.18, 1.62])
    """

    def __init__(
        self,
        model: RegressionModel | None = None,
        *,
        train_weight: float = 1.0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.model = model
        self.train_weight = train_weight
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model, and choose by leave-one-out what it leaves open.

        A row of weight 2 counts as two rows that are left out together, and a row of weight 0 as
        none. A failed call leaves an earlier fit as it was.
        """
        return self._fit(Linear() if self.model is None else self.model, X, y, sample_weight)

    def assess(self, X: Rows) -> RegressionAssessment:
        """Mean, standard deviation and regret for each row."""
        mean, leverage = self._refits(self._validated(X))
        return self._assessment(mean, leverage, index_of(X))

    def assess_loo(self) -> RegressionAssessment:
        """The same as `assess` for each row that `fit` was given, from all the others.

        `alpha_` and `sigma_` stay as they are. A row is left out with all of its weight.
        """
        check_is_fitted(self)
        X, y, weights = self._given
        fit, present = self._genie.training_fit, weights > 0
        mean, leverage = np.empty((2, len(y)))
        mean[present], leverage[present] = y[present] - fit.left_out_residual, fit.left_out_leverage
        if not present.all():
            mean[~present], leverage[~present] = self._refits(X[~present])
        return self._assessment(mean, leverage, self._index)

    def predict(self, X: Rows) -> FloatArray:
        """The mean of each row's distribution, which is the prediction of the plain fit."""
        rows = self._validated(X)
        return self._map(partial(means, self._genie), rows, np.empty(len(rows)), self._genie.width)

    def score_samples(self, X: Rows) -> FloatArray:
        """Minus the regret: higher where the training data say more about the row."""
        return -self.assess(X).regret

    def predict_interval(
        self, X: Rows, *, confidence_level: float = 0.9, conformity: str = "studentized"
    ) -> FloatArray:
        """Full conformal prediction intervals, from the refits at ``train_weight=1``.

        If training rows and new rows are exchangeable, an interval holds the true target with
        probability at least `confidence_level`, whether or not the model is right. That is exact
        for a given alpha, and approximate where alpha or a scaling was chosen from the training
        rows. An interval is infinite where regret is.

        Parameters
        ----------
        X : array or frame of shape (rows, features)
        confidence_level : float, default=0.9
            A level c needs at least c / (1 - c) training rows to give a finite interval.
        conformity : {"studentized", "residual"}, default="studentized"
            How a refit scores its rows: by the size of the residual over the square root of one
            less the row's hat value, or by the size of the residual alone. The second can give a
            set with holes, which the interval then spans.

        Returns
        -------
        array of shape (rows, 2)
            The lower and upper ends.
        """
        rows = self._validated(X)
        significance = diagnostics.checked_significance(confidence_level)
        if conformity not in _CONFORMITIES:
            raise ValueError(
                f"conformity must be one of {tuple(_CONFORMITIES)}, not {conformity!r}."
            )
        weights = self._given.weights[self._given.weights > 0]
        if (weights % 1).any():
            raise ValueError(
                "Conformal intervals have no coverage guarantee under fractional sample weights. "
                "Fit without weights, or with whole numbers that count repeated rows, or take "
                "the model's own intervals from assess(X).interval()."
            )
        # The p-value of a target is one more than this count, over one more than all the rows.
        needed = int(min(significance * (weights.sum() + 1), weights.sum()))
        ends = np.full((len(rows), 2), [-np.inf, np.inf])
        if needed == 0:
            diagnostics.warn(
                f"Confidence of {100 * confidence_level:.10g}% needs "
                f"{math.ceil(1 / significance - 1)} rows, but there are {weights.sum():.0f}: every "
                "interval is infinite. Lower confidence_level or add rows.",
                CoverageWarning,
            )
            return ends
        work = partial(intervals, self._genie, _CONFORMITIES[conformity], weights, needed)
        return self._map(work, rows, ends, max(self._genie.width, len(weights)))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``model__alpha`` and its like reach the default model too."""
        if params.get("model", self.model) is None and any("model__" in name for name in params):
            params["model"] = Linear()
        super().set_params(**params)
        return self

    def _saved_state(self) -> dict[str, Any]:
        X, y, weights = self._given
        return {
            "model": clone(self._model).set_params(alpha=self.alpha_),
            "X": X,
            "y": y,
            "sample_weight": weights,
            "feature_names": getattr(self, "feature_names_in_", None),
            "index": self._index,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._fit(state["model"], state["X"], state["y"], state["sample_weight"])
        self._index = state["index"]
        if state["feature_names"] is not None:
            self.feature_names_in_ = state["feature_names"]

    @property
    def sigma_(self) -> float:
        """The noise level: the model's, or the one that maximises the leave-one-out density."""
        check_is_fitted(self)
        if self._model.sigma is not None:
            return float(self._model.sigma)
        # A genie serves every lambda, so set_params needs no new fit. At 0 no sigma is best.
        train_weight = inputs.checked_train_weight(self.train_weight) or 1.0
        if train_weight == self._fitted_sigma[0]:
            return self._fitted_sigma[1]
        return self._left_out_sigma(train_weight)

    @property
    def coef_(self) -> FloatArray:
        """The plain fit's weight for each column. A model with a kernel has none."""
        return self._coefficients()[0]

    @property
    def intercept_(self) -> float:
        """The plain fit's intercept. A model with a kernel has none."""
        return self._coefficients()[1]

    def _coefficients(self) -> tuple[FloatArray, float]:
        check_is_fitted(self)
        if not hasattr(self._genie, "coefficients"):
            raise AttributeError(f"{self._model!r} is not linear, so it has no coefficients.")
        found: tuple[FloatArray, float] = self._genie.coefficients()
        return found

    def _fit(self, model: Any, X: Rows, y: Any, sample_weight: ArrayLike | None) -> Self:
        if not isinstance(model, RegressionModel):
            raise ValueError(f"model must be pnml.models.Linear or Kernel, not {model!r}.")
        train_weight = inputs.checked_train_weight(self.train_weight) or 1.0
        if y is None:
            raise ValueError("PNMLRegressor requires y to be passed, but the target y is None.")
        warn_if_misaligned(X, y=y, sample_weight=sample_weight)
        with all_or_nothing(self):
            rows, y = inputs.checked_rows(self, model, X, fitting=True), checked_targets(y)
            if len(y) != len(rows):
                raise ValueError(f"X has {len(rows)} rows, but y has {len(y)} targets.")
            check_units(rows, "X")
            check_units(y, "y")
            weights = inputs.checked_weights(sample_weight, len(y))
            self._given = training = RegressionSet(rows, y, weights)
            if not weights.all():
                training = RegressionSet(*(part[weights > 0] for part in training))
            self._index = index_of(X)
            self._model: RegressionModel = clone(model)
            self._genie = self._model.make_genie(training)
            self.alpha_ = self._genie.alpha
            self._fitted_sigma = (train_weight, self._left_out_sigma(train_weight))
        return self

    def _left_out_sigma(self, train_weight: float) -> float:
        fit, weights = self._genie.training_fit, self._given.weights[self._given.weights > 0]
        excess = widening(fit.left_out_leverage, train_weight)
        usable = excess < np.inf
        if not usable.any():
            return math.inf
        errors = fit.left_out_residual[usable] / (1 + excess[usable])
        return math.sqrt(np.average(errors**2, weights=weights[usable]))

    def _validated(self, X: Rows) -> FloatArray:
        check_is_fitted(self)
        rows: FloatArray = inputs.checked_rows(self, self._model, X, fitting=False)
        return rows

    def _refits(self, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        table = np.empty((2, len(rows)))
        self._map(partial(refit_table, self._genie), rows, table.T, self._genie.width)
        return table[0], table[1]

    def _assessment(
        self, mean: FloatArray, leverage: FloatArray, index: Any
    ) -> RegressionAssessment:
        train_weight = inputs.checked_train_weight(self.train_weight)
        return gaussian_pnml(
            mean, leverage, sigma=self.sigma_, train_weight=train_weight, index=index
        )

    def _map(
        self, work: Callable[[FloatArray], FloatArray], rows: Rows, out: FloatArray, width: int
    ) -> FloatArray:
        job: Any = Job(work, width)
        for part, values in map_slices(job, rows, job, n_jobs=self.n_jobs, progress=self.progress):
            out[part] = values
        return out
