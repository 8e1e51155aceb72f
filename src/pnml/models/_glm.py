"""A generalised linear model with any likelihood, and the genie of all such classifiers."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_scalar

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml._core.devices import check_device
from pnml._likelihoods.base import Likelihood
from pnml._likelihoods.checking import check_formulas
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.fit import Fit, fit_glm
from pnml._solvers.glm.solver import Solver
from pnml.models._base import Genie, Model, Refits, TrainingSet

__all__ = ["GLM", "GLMGenie", "Likelihood", "check_positive", "glm_genie"]


class GLM(Model):
    """A generalised linear model with a ridge penalty, for a `Likelihood` of your own.

    It gets the bulk refits, prediction sets and fast leave-one-out of `Logistic`. Labels reach the
    likelihood as their positions in ``classes_``. Sparse input is accepted.

    Parameters
    ----------
    likelihood : Likelihood
        Its formulas are checked against each other when the model is fitted.
    C : float, default=1.0
        Inverse strength of the penalty: the fit minimises the summed loss plus the squared
        coefficients over 2C.
    tol : float, default=1e-4
        How far each genie probability may lie from that of an exact refit.
    fit_intercept : bool, default=True
        Whether each logit has an unpenalised intercept.
    """

    accepts_sparse: ClassVar[bool] = True

    def __init__(
        self,
        likelihood: Likelihood,
        C: float = 1.0,
        *,
        tol: float = 1e-4,
        fit_intercept: bool = True,
    ) -> None:
        self.likelihood = likelihood
        self.C = C
        self.tol = tol
        self.fit_intercept = fit_intercept

    def make_genie(self, training: TrainingSet) -> Genie:
        """Check the likelihood, fit the training rows, and prepare what all refits share."""
        if not isinstance(self.likelihood, Likelihood):
            raise TypeError(
                f"likelihood must be a pnml.models.Likelihood, not {self.likelihood!r}."
            )
        if self.likelihood.n_labels != len(training.classes):
            raise ValueError(
                f"The likelihood has {self.likelihood.n_labels} labels, but there are "
                f"{len(training.classes)} classes. Name every possible label in `classes`."
            )
        check_formulas(self.likelihood)
        return glm_genie(self.likelihood, training, self.C, self.tol, self.fit_intercept)


def glm_genie(
    likelihood: Likelihood,
    training: TrainingSet,
    C: float,
    tol: float,
    fit_intercept: bool,
    device: Any = None,
) -> "GLMGenie":
    check_positive(C, "C")
    check_positive(tol, "tol")
    check_scalar(fit_intercept, "fit_intercept", (bool, np.bool_))
    check_device(device)
    rows = training.X, training.y, training.weights
    fit = fit_glm(likelihood, *rows, C=float(C), fit_intercept=bool(fit_intercept))
    return GLMGenie(Solver(fit, float(tol), device))


def check_positive(value: float, name: str) -> None:
    """Refuse all but a number above 0, which may be infinite."""
    check_scalar(value, name, Real)
    if not value > 0:
        raise ValueError(f"{name} must be positive; got {value}.")


@dataclass(frozen=True, eq=False)
class GLMGenie(Genie):
    solver: Solver

    @property
    def fit(self) -> Fit:
        return self.solver.fit

    def refit(self, X: Rows, train_weight: float) -> Refits:
        return self.solver.refit(X, train_weight)

    def refit_left_out(self, rows: IntArray, train_weight: float) -> Refits:
        return self.solver.refit_left_out(rows, train_weight)

    def conformal_set(self, X: Rows, significance: float, per_class: bool) -> BoolArray:
        found = self.solver.conformal(X, per_class=per_class, significance=significance, tol=np.inf)
        return found[1] > significance

    def coefficients(self) -> tuple[FloatArray, FloatArray]:
        """Weights and intercepts. A softmax has a line for each class, centred over them."""
        table = np.column_stack(self.fit.coefficients())
        if isinstance(self.fit.likelihood, Softmax) and len(table) > 1:
            table = np.vstack([np.zeros(table.shape[1]), table])
            table -= table.mean(axis=0)
        return table[:, :-1], table[:, -1]

    def _without(self, rows: IntArray) -> "GLMGenie":
        return GLMGenie(self.solver.without(rows))

    def _rows_per_slice(self, memory: int) -> int:
        return self.solver.rows_per_slice(memory)
