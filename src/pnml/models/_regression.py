"""The interface behind the regressor: a model makes a genie, and a genie refits."""

from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from pnml._core.arrays import FloatArray, LabelArray
from pnml._solvers.ridge.spectrum import TrainingFit


class RegressionSet(NamedTuple):
    """Validated training data: finite float64 rows and targets, and their sample weights."""

    X: FloatArray
    y: FloatArray
    weights: FloatArray
    feature_names: LabelArray | None = None

    def weighted(self) -> "RegressionSet":
        """The rows whose weight is above zero."""
        if (kept := self.weights > 0).all():
            return self
        return self._replace(X=self.X[kept], y=self.y[kept], weights=self.weights[kept])


class RegressionGenie(ABC):
    """Frozen, picklable training state. One genie serves every lambda and every sigma."""

    alpha: float
    training_fit: TrainingFit
    width: int  # how many numbers `refit` holds in one array for each row

    @abstractmethod
    def predict(self, X: FloatArray) -> FloatArray:
        """The prediction of the plain fit."""

    @abstractmethod
    def refit(self, X: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The plain prediction and the leverage, which together fix the refit to every target."""

    @abstractmethod
    def influence(self, X: FloatArray) -> FloatArray:
        """How far each row's prediction follows each training target, per unit of its weight."""


class RegressionModel(BaseEstimator, ABC):  # type: ignore[misc]
    """A hypothesis class for a numeric target. It holds hyperparameters only."""

    accepts_sparse: ClassVar[bool] = False
    _takes_raw_rows: ClassVar[bool] = False

    alpha: Any

    @abstractmethod
    def make_genie(self, training: RegressionSet) -> Any:
        """Check the hyperparameters and do, once, all the work that needs no new row."""

    def _takes_a_vector(self) -> bool:
        return False


class GaussianModel(RegressionModel):
    """A model with Gaussian noise. Its genie is a `RegressionGenie`, and refits in closed form."""

    sigma: float | None
    fit_intercept: bool

    def _checked_alphas(self) -> FloatArray | None:
        """The candidates for alpha, after a check of the hyperparameters that all of them have."""
        if self.sigma is not None and not is_positive(self.sigma):
            raise ValueError(f"sigma must be a positive number or None, not {self.sigma!r}.")
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise ValueError(f"fit_intercept must be True or False, not {self.fit_intercept!r}.")
        if self.alpha is None:
            return None
        alphas = np.atleast_1d(np.asarray(self.alpha, dtype=object)).tolist()
        if not alphas or not all(alpha == 0 or is_positive(alpha) for alpha in alphas):
            raise ValueError(
                "alpha must be a finite number that is not negative, a list of them to choose "
                f"from, or None, not {self.alpha!r}."
            )
        return np.array(alphas, dtype=np.float64)


def is_positive(value: Any) -> bool:
    """Whether `value` is a finite number above zero."""
    return isinstance(value, Real) and 0 < float(value) < np.inf
