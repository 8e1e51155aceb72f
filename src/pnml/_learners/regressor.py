"""pNML for a numeric target, as a scikit-learn regressor."""

import math
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from pnml._core.arrays import FloatArray, Rows
from pnml._core.assessment import index_of
from pnml._core.exceptions import CoverageWarning
from pnml._core.regression import RegressionAssessment
from pnml._learners import diagnostics, inputs
from pnml._learners.alignment import warn_if_misaligned
from pnml._learners.fitting import all_or_nothing
from pnml._learners.regressor_counts import CountRegression
from pnml._learners.regressor_gaussian import CONFORMITIES, GaussianRegression
from pnml._learners.regressor_inputs import check_units, checked_targets
from pnml.models._linear import Linear
from pnml.models._regression import GaussianModel, RegressionModel, RegressionSet


class PNMLRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predictive normalized maximum likelihood for a real target, or for a count.

    For each new row the model is refitted once per possible target. The densities that the refits
    give their own targets are normalised; the log of the normaliser is the regret. For `Linear`
    and `Kernel` the result is a Gaussian around the plain prediction, in closed form. For `Poisson`
    it is a probability for each count.

    Parameters
    ----------
    model : Linear, Kernel or Poisson, default=None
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
        The noise level of a Gaussian model, likewise. Infinite if no training row can be predicted
        from the others.
    max_count_ : int
        For `Poisson`, the largest count allowed, as given or as chosen.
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
        rows = self._validated(X)
        return self._fitted.assess(rows, self._train_weight(), index_of(X), **self._batching())

    def assess_loo(self, *, groups: ArrayLike | None = None) -> RegressionAssessment:
        """The same as `assess` for each row that `fit` was given, from all the others.

        `alpha_`, `sigma_` and `max_count_` stay as they are. A row is left out with all of its
        weight.

        Parameters
        ----------
        groups : array of shape (rows,), optional
            A group for each of those rows, such as its patient. A row is then assessed from the
            other groups only. That costs up to one fit for each group of several rows.
        """
        check_is_fitted(self)
        weight = self._train_weight()
        return self._fitted.assess_left_out(groups, weight, self._index, **self._batching())

    def predict(self, X: Rows) -> FloatArray:
        """The mean of each row's distribution. For a Gaussian model that is the plain fit's."""
        rows = self._validated(X)
        return self._fitted.predict(rows, self._train_weight(), **self._batching())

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
        rows. An interval is infinite where regret is. One of counts includes both ends, and stops
        at `max_count_`.

        Parameters
        ----------
        X : array or frame of shape (rows, features)
        confidence_level : float, default=0.9
            A level c needs at least c / (1 - c) training rows to give a finite interval.
        conformity : {"studentized", "residual"}, default="studentized"
            How a refit scores its rows: by the size of the residual over the square root of one
            less the row's hat value, or by the size of the residual alone. The second can give a
            set with holes, which the interval then spans. `Poisson` takes only the first, which
            for it is the size of the deviance residual.

        Returns
        -------
        array of shape (rows, 2)
            The lower and upper ends.
        """
        rows = self._validated(X)
        significance = diagnostics.checked_significance(confidence_level)
        if conformity not in CONFORMITIES:
            raise ValueError(
                f"conformity must be one of {tuple(CONFORMITIES)}, not {conformity!r}."
            )
        weights = self._given.weights
        if (weights % 1).any():
            raise ValueError(
                "Conformal intervals have no coverage guarantee under fractional sample weights. "
                "Fit without weights, or with whole numbers that count repeated rows, or take "
                "the model's own intervals from assess(X).interval()."
            )
        if significance * (weights.sum() + 1) < 1:
            diagnostics.warn(
                f"Confidence of {100 * confidence_level:.10g}% needs "
                f"{math.ceil(1 / significance - 1)} rows, but there are {weights.sum():.0f}: every "
                "interval is infinite, or holds every count. Lower confidence_level or add rows.",
                CoverageWarning,
            )
        return self._fitted.intervals(rows, significance, conformity, **self._batching())

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``model__alpha`` and its like reach the default model too."""
        if params.get("model", self.model) is None and any("model__" in name for name in params):
            params["model"] = Linear()
        super().set_params(**params)
        return self

    def _saved_state(self) -> dict[str, Any]:
        X, y, weights, _ = self._given
        return {
            "model": clone(self._model).set_params(alpha=self.alpha_),
            "X": X,
            "y": y,
            "sample_weight": weights,
            "feature_names": getattr(self, "feature_names_in_", None),
            "index": self._index,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        names = state["feature_names"]
        self._fit(state["model"], state["X"], state["y"], state["sample_weight"], names)
        self._index = state["index"]

    @property
    def sigma_(self) -> float:
        """The noise level: the model's, or the one that maximises the leave-one-out density."""
        check_is_fitted(self)
        if not isinstance(self._fitted, GaussianRegression):
            raise AttributeError(f"{self._model!r} has no noise level.")
        return self._fitted.sigma(self._train_weight())

    @property
    def max_count_(self) -> int:
        """The largest count that a `Poisson` model allows."""
        check_is_fitted(self)
        if not isinstance(self._fitted, CountRegression):
            raise AttributeError(f"{self._model!r} is no model of counts.")
        return int(self._fitted.genie.max_count)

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
        if not hasattr(self._fitted.genie, "coefficients"):
            raise AttributeError(f"{self._model!r} is not linear, so it has no coefficients.")
        found: tuple[FloatArray, float] = self._fitted.genie.coefficients()
        return found

    def _fit(
        self, model: Any, X: Rows, y: Any, sample_weight: ArrayLike | None, names: Any = None
    ) -> Self:
        """`names` are those of the columns of a saved array."""
        if not isinstance(model, RegressionModel):
            raise ValueError(f"model must be pnml.models.Linear, Kernel or Poisson, not {model!r}.")
        train_weight = self._train_weight()
        if y is None:
            raise ValueError("PNMLRegressor requires y to be passed, but the target y is None.")
        warn_if_misaligned(X, y=y, sample_weight=sample_weight)
        with all_or_nothing(self):
            rows, y = inputs.checked_rows(self, model, X, fitting=True), checked_targets(y)
            if len(y) != len(rows):
                raise ValueError(f"X has {len(rows)} rows, but y has {len(y)} targets.")
            check_units(rows, "X")
            check_units(y, "y")
            if names is not None:
                self.feature_names_in_ = names
            weights = inputs.checked_weights(sample_weight, len(y))
            self._given = RegressionSet(rows, y, weights, getattr(self, "feature_names_in_", None))
            self._index = index_of(X)
            self._model: RegressionModel = clone(model)
            genie = self._model.make_genie(self._given.weighted())
            self._fitted: GaussianRegression | CountRegression
            if isinstance(self._model, GaussianModel):
                self._fitted = GaussianRegression(self._model, genie, self._given, train_weight)
            else:
                self._fitted = CountRegression(self._model, genie, self._given)
            self.alpha_ = self._fitted.alpha
        return self

    def _validated(self, X: Rows) -> FloatArray:
        check_is_fitted(self)
        rows: FloatArray = inputs.checked_rows(self, self._model, X, fitting=False)
        return rows

    def _train_weight(self) -> float:
        # Read at each call: a genie serves every lambda, so set_params needs no new fit.
        return inputs.checked_train_weight(self.train_weight)

    def _batching(self) -> dict[str, Any]:
        return {"n_jobs": self.n_jobs, "progress": self.progress}
